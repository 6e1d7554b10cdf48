package deletevet_test

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
)

// Before a delete, read the object and judge the markers that it has now.
func ExampleJudge() {
	const urn = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"
	for _, live := range []markers.Tags{
		{"plunge-stack": "shop/dev", "plunge-urn": "aws+3Asqs/queue:Queue::orders"},
		{"plunge-stack": "shop/prod", "plunge-urn": "aws+3Asqs/queue:Queue::orders"},
		{},
	} {
		verdict := deletevet.Judge(deletevet.Object{Stack: "shop/dev", URNs: []resource.URN{urn}, Markers: live})
		switch verdict.Action {
		case deletevet.Delete:
			fmt.Println("delete it:", verdict.Why)
		case deletevet.Forget:
			fmt.Println("drop its record:", verdict.Why)
		case deletevet.Refuse:
			fmt.Println("refuse:", verdict.Why)
		}
	}
	// Output:
	// delete it: its marker names this stack and resource
	// refuse: its marker names another stack
	// refuse: its type takes markers, but it carries none
}

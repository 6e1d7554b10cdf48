package autoname_test

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/markers"
)

// A queue that the program leaves unnamed gets the same name on every run, and another in each stack.
func Example() {
	// A real caller takes this from the provider's [markers.Catalog].
	queue := markers.Type{Native: "aws_sqs_queue", Placement: markers.AWSTags, Name: markers.NameInput{Path: "name"}}

	const findable = true
	rule, whyNot := autoname.RuleFor(markers.FamilyOf("aws:sqs/queue:Queue"), queue, findable)
	if whyNot != "" {
		fmt.Println("the provider names it, since", whyNot)
		return
	}
	for _, urn := range []resource.URN{
		"urn:pulumi:dev::shop::aws:sqs/queue:Queue::new orders",
		"urn:pulumi:prod::shop::aws:sqs/queue:Queue::new orders",
	} {
		name := rule.Name(urn, autoname.Hash(urn))
		fmt.Printf("%s: %s, and its replacement %s\n", urn.Stack(), name, autoname.SuccessorName(urn, name))
	}
	// Output:
	// dev: new-orders-fcf7686, and its replacement new-orders-d6b5328
	// prod: new-orders-91dd05b, and its replacement new-orders-f654b05
}

package markers_test

import (
	"fmt"
	"log"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/markers"
)

// Mark a resource's inputs before they go to its provider, and later read from the object who owns it.
func Example() {
	const urn = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"
	const resourceType = "aws:sqs/queue:Queue"

	// The catalog says where each type has its tags. This is the part about queues in the provider's reply to GetMapping.
	family := markers.FamilyOf(resourceType)
	catalog, err := family.Parse([]byte(`{
		"resources": {"aws_sqs_queue": {"tok": "aws:sqs/queue:Queue"}},
		"provider": {"resources": {"aws_sqs_queue": {"tags": {"type": 6, "optional": true}}}}}`))
	if err != nil {
		log.Fatal(err)
	}
	queue, _ := catalog.Type(resourceType)
	if queue.WhyNot != "" {
		log.Fatal(queue.WhyNot)
	}

	inputs, err := structpb.NewStruct(map[string]any{"tags": map[string]any{"team": "sales"}})
	if err != nil {
		log.Fatal(err)
	}
	const storeID = "0123456789ab"
	tags, whyNot := family.For(urn, storeID, queue.Placement, inputs, nil)
	if whyNot != "" {
		log.Fatal(whyNot)
	}
	queue.Placement.Write(inputs, tags)
	// AWS takes no value that begins with "aws:", so that colon is escaped.
	fmt.Println(inputs.AsMap()["tags"])

	// The object's outputs have the same tags.
	_, found := family.Find(inputs)
	fmt.Println(found.Resource())
	// Output:
	// map[plunge-stack:shop/dev plunge-store:0123456789ab plunge-urn:aws+3Asqs/queue:Queue::orders team:sales]
	// urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders
}

package records_test

import (
	"fmt"
	"log"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// Split an exported state into records, and assemble the state again from their bytes.
func Example() {
	stack := records.Stack{Project: "shop", Name: "dev"}
	exported, err := records.ParseDeployment(apitype.UntypedDeployment{Version: 3, Deployment: []byte(`{"resources": [
		{"urn": "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev", "type": "pulumi:pulumi:Stack", "outputs": {"url": "https://shop.example"}},
		{"urn": "urn:pulumi:dev::shop::my:index:Site::site", "type": "my:index:Site", "parent": "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev"}
	]}`)})
	if err != nil {
		log.Fatal(err)
	}

	store := map[string][]byte{}
	for _, state := range exported.Resources {
		for _, record := range records.ForResource(stack, state.URN, []*records.State{state}, nil) {
			if record.Kind == records.KindResource {
				record.Ownership = &records.Ownership{By: records.ByRecord, Why: "it has no object"}
			}
			key := record.KeyIn(stack)
			if store[key], err = record.Encode(); err != nil {
				log.Fatal(err)
			}
			fmt.Println(key)
		}
	}

	// The records may be read in any order.
	var all []*records.Record
	for key, body := range store {
		record, err := records.Decode(stack, key, body)
		if err != nil {
			log.Fatal(err)
		}
		all = append(all, record)
	}
	snapshot, err := records.Assemble(stack, all)
	if err != nil {
		log.Fatal(err)
	}
	for _, state := range snapshot.Resources {
		fmt.Println(state.URN.Name(), state.Outputs)
	}
	// Output:
	// stacks/shop/dev/resources/shop-dev-ee29bb2a59d4bd0308b45812d85e0896
	// stacks/shop/dev/outputs/url-28e5ebabd9d8f6e237df63da2b503785
	// stacks/shop/dev/resources/site-3e14343dbe7932d3ce4c325daa47943a
	// shop-dev map[url:https://shop.example]
	// site map[]
}

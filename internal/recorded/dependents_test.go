package recorded

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/records"
)

func TestWhatCountsAsADependent(t *testing.T) {
	type urns = []resource.URN
	for name, c := range map[string]struct {
		other       apitype.ResourceV3
		interrupted bool
		depends     bool
	}{
		"a sibling":                    {other: apitype.ResourceV3{Parent: "component"}},
		"a dependency":                 {other: apitype.ResourceV3{Dependencies: urns{"role"}}, depends: true},
		"an input":                     {other: apitype.ResourceV3{PropertyDependencies: map[resource.PropertyKey]urns{"name": {"role"}}}, depends: true},
		"a child":                      {other: apitype.ResourceV3{Parent: "role"}, depends: true},
		"deletedWith":                  {other: apitype.ResourceV3{DeletedWith: "role"}, depends: true},
		"an interrupted create":        {other: apitype.ResourceV3{Dependencies: urns{"role"}}, interrupted: true, depends: true},
		"an output of its component":   {other: apitype.ResourceV3{Dependencies: urns{"component"}}, depends: true},
		"an output of a custom parent": {other: apitype.ResourceV3{Dependencies: urns{"custom"}}},
	} {
		recordOf := func(state apitype.ResourceV3) *records.Record {
			return &records.Record{States: []*records.State{{ResourceV3: state}}}
		}
		other := recordOf(c.other)
		if c.interrupted {
			other = &records.Record{Pending: []records.Operation{{Resource: other.States[0]}}}
		}
		dependents := dependentsIn(map[resource.URN]*records.Record{
			"component": recordOf(apitype.ResourceV3{}),
			"custom":    recordOf(apitype.ResourceV3{Custom: true, Parent: "component"}),
			"role":      recordOf(apitype.ResourceV3{Custom: true, Parent: "custom"}),
			"other":     other,
		})
		assert.Equal(t, c.depends, len(dependents["role"]) > 0, name)
	}
}

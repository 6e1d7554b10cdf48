package recorded

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// WithoutRenamed leaves out the old record of each rename that has reached its new one.
func WithoutRenamed(all []*records.Record) []*records.Record {
	holdsState := map[resource.URN]bool{}
	for _, record := range all {
		holdsState[record.URN] = len(record.States) > 0
	}
	return slices.DeleteFunc(all, func(record *records.Record) bool { return holdsState[record.MovedTo] })
}

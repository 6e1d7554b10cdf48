package journal

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// ByURN groups a snapshot's states and pending operations by resource, with each resource's live state first. It gives a
// caller that has a whole snapshot, such as an imported one, the same form that [Journal.Changes] has.
func ByURN(snapshot *records.Snapshot) map[resource.URN]Resource {
	changed := map[resource.URN]Resource{}
	for _, state := range snapshot.Resources {
		now := changed[state.URN]
		if state.Delete {
			now.States = append(now.States, state)
		} else {
			now.States = slices.Insert(now.States, 0, state)
		}
		changed[state.URN] = now
	}
	for _, operation := range snapshot.Pending {
		now := changed[operation.Resource.URN]
		now.Pending = append(now.Pending, operation)
		changed[operation.Resource.URN] = now
	}
	return changed
}

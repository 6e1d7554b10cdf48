package runlog

import (
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/records"
)

// hasBothHalvesOfARename reports whether a state has the old and the new record of one object, as when it was listed while another run was
// renaming that. The old record keeps its edition when it is pointed at the new one, so the log's copy of it may lack that pointer. Both
// would then pass for resources of their own.
func hasBothHalvesOfARename(state State) bool {
	byCreation := map[time.Time][]*records.State{}
	for _, kept := range state {
		for _, is := range kept.States {
			if is.Created == nil || !is.Manages() {
				continue
			}
			created := is.Created.UTC()
			if slices.ContainsFunc(byCreation[created], func(was *records.State) bool { return was.URN != is.URN && sameobject.AfterRename(was, is) }) {
				return true
			}
			byCreation[created] = append(byCreation[created], is)
		}
	}
	return false
}

package steps

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// decided keeps an update's decisions for --report. The engine may make a call twice, so each is kept under a key.
type decided struct {
	binds parallel.Map[resource.URN, string]
	drift parallel.Map[string, protocol.Drift]
}

// NoteBind notes that a resource is bound to the object with that ID, or in a preview that it would be.
func (u *Update) NoteBind(urn resource.URN, id string) { u.decided.binds.Set(urn, id) }

// NoteDrift notes what the default refresh has found of a resource's object, and what it does about that.
func (u *Update) NoteDrift(urn resource.URN, finding protocol.DriftFinding, action protocol.DriftAction, properties ...string) {
	key := string(urn) + "\x00" + string(finding) + "\x00" + string(action)
	earlier, _ := u.decided.drift.Get(key)
	all := lists.AppendNew(slices.Clone(earlier.Properties), properties...)
	u.decided.drift.Set(key, protocol.Drift{URN: urn, Finding: finding, Action: action, Properties: all})
}

// Decisions returns what has been noted, in the order of the URNs. preview is the preview that the update follows, or nil.
// Its drift and its notes are included, since the update does not look for all of those again.
func (u *Update) Decisions(preview *Update) protocol.Decisions {
	decisions := protocol.Decisions{Stack: u.Stack.Name.String(), Notes: u.Notes()}
	binds, drift := u.decided.binds.Copy(), map[string]protocol.Drift{}
	if preview != nil {
		maps.Copy(drift, preview.decided.drift.Copy())
		decisions.Notes = lists.AppendNew(preview.Notes(), decisions.Notes...)
	}
	maps.Copy(drift, u.decided.drift.Copy())
	for _, urn := range slices.Sorted(maps.Keys(binds)) {
		decisions.Binds = append(decisions.Binds, protocol.Bind{URN: urn, ID: binds[urn]})
	}
	for _, key := range slices.Sorted(maps.Keys(drift)) {
		decisions.Drift = append(decisions.Drift, drift[key])
	}
	return decisions
}

// Package deletes works out what an update is going to delete, from the first deletes that the engine begins.
//
// The engine announces its deletes a few at a time. If each were vetted only as it came, a run could delete half of a stack before it
// met an object that is not its own. Knowing them all in advance lets a refused run delete nothing.
//
// The package works on values alone. It must not know the store, any provider or markers.
package deletes

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Progress is how far an update has got when some deletes begin.
type Progress struct {
	// All is the stack's states now, in the engine's order.
	All []journal.Listed
	// Current gives the URN that a resource has now, after the aliases that the program has shown so far.
	Current func(resource.URN) resource.URN

	// IsDestroy is set for `destroy`, and IsPartial for a command with --target or --exclude.
	IsDestroy, IsPartial bool
	// Previewed is what the update's preview would delete, if it had one.
	Previewed []*records.State

	// AwaitingResult lists the resources that the engine has checked, and that have no result yet.
	AwaitingResult []resource.URN
	// BeingReplaced lists the IDs of the objects whose Diff asked for a replacement that has no result yet.
	BeingReplaced []resource.ID
	// Stepped lists the URNs on which an operation other than a delete has begun, and Failed those on which one has failed.
	Stepped, Failed []resource.URN
}

// Forecast is what follows from the deletes that are beginning.
type Forecast struct {
	// Going are the states that the engine will delete. Those that are beginning may be among them.
	Going []*records.State
	// IsReplacement is set if the deletes are the first half of a replacement, in the middle of the program. Otherwise
	// they are the ordinary deletes at its end.
	IsReplacement bool
	// Staying has, by canonical ID, the live states that may stay.
	Staying map[string][]*records.State
	// IsFinal is set if no later delete can change the forecast.
	IsFinal bool
}

// Foresee returns what follows from the deletes that are beginning.
func Foresee(p Progress, beginning []*records.State) Forecast {
	var forecast Forecast
	if forecast.Going, forecast.IsReplacement = p.replacementAround(beginning); !forecast.IsReplacement {
		forecast.Going = p.leftOver(beginning)
	}
	surelyGoing := beginning
	// After a failed step the engine skips others, and sends no entry to say which. So any state may stay.
	if len(p.Failed) == 0 {
		surelyGoing, forecast.IsFinal = slices.Concat(forecast.Going, beginning), !forecast.IsReplacement
	}
	forecast.Staying = p.liveBesides(surelyGoing)
	return forecast
}

// replacementAround reports whether deletes belong to a delete-first replacement, and returns the states that go in it. The
// journal does not say so. But the replaced resource has been checked and has no result yet, and each delete is of it or of a dependent.
func (p Progress) replacementAround(beginning []*records.State) (going []*records.State, isReplacement bool) {
	awaiting, mayBeRenamed := setOf(p.AwaitingResult), p.typesThatMayBeRenamed()
	affected := recorded.References{}
	for _, listed := range p.All {
		state := listed.State
		if listed.Registered || state.PendingReplacement {
			continue
		}
		isDiffed := !state.Delete && state.ID != "" && slices.Contains(p.BeingReplaced, state.ID)
		isChecked := !state.Delete && awaiting[state.URN]
		if isDiffed || isChecked && p.anyDependsOn(beginning, state) {
			going = append(going, state)
		}
		if isDiffed || isChecked || !state.Delete && mayBeRenamed[state.Type] || affected.IsNeededBy(state) {
			affected.Add(state)
		}
	}
	return going, slices.ContainsFunc(beginning, func(state *records.State) bool { return affected[records.Reference(p.Current(state.URN))] })
}

// typesThatMayBeRenamed returns the types of the checked resources that have no state under their own URN. Check does not show an alias,
// so such a resource may be any of its type under a new name. That is enough to tell a replacement by, but not to say which state goes.
func (p Progress) typesThatMayBeRenamed() map[tokens.Type]bool {
	if len(p.Failed) > 0 {
		return nil
	}
	stateless := setOf(p.AwaitingResult)
	for _, listed := range p.All {
		delete(stateless, listed.URN)
	}
	types := map[tokens.Type]bool{}
	for urn := range stateless {
		types[urn.Type()] = true
	}
	return types
}

// anyDependsOn reports whether any of the states is target, or needs it, directly or not.
func (p Progress) anyDependsOn(states []*records.State, target *records.State) bool {
	reached := recorded.References{}
	reached.Add(target)
	for _, listed := range p.All {
		if reached.IsNeededBy(listed.State) {
			reached.Add(listed.State)
		}
	}
	return slices.ContainsFunc(states, func(state *records.State) bool { return reached[records.Reference(state.URN)] })
}

// leftOver returns all that the update will delete, given the first of its ordinary deletes. By then the journal has had an
// entry for each resource that stays, so those that go are the ones left over.
func (p Progress) leftOver(first []*records.State) []*records.State {
	// `destroy --run-program` registers every resource first, and then deletes it all the same.
	registeredGo := p.IsDestroy && slices.ContainsFunc(p.All, func(listed journal.Listed) bool {
		return listed.Registered && slices.ContainsFunc(first, func(state *records.State) bool { return recorded.KeyOf(state) == recorded.KeyOf(listed.State) })
	})
	if registeredGo && p.IsPartial {
		// Only the preview, if there was one, knows the targets.
		return p.Previewed
	}
	stepped, skipped := setOf(p.Stepped), recorded.References{}
	for _, urn := range p.Failed {
		skipped[records.Reference(urn)] = true
	}
	var going []*records.State
	for _, listed := range p.All {
		switch {
		case !listed.Registered && !listed.Delete && skipped.IsNeededBy(listed.State):
			skipped[records.Reference(listed.URN)] = true
		case listed.Delete:
			if !p.IsPartial || stepped[listed.URN] {
				going = append(going, listed.State)
			}
		case registeredGo, !listed.Registered && !stepped[listed.URN]:
			going = append(going, listed.State)
		}
	}
	return going
}

// liveBesides indexes, by canonical ID, the live states other than those that go.
func (p Progress) liveBesides(going []*records.State) map[string][]*records.State {
	goes := map[recorded.Key]bool{}
	for _, state := range going {
		key := recorded.KeyOf(state)
		key.URN = p.Current(key.URN)
		// A state that is waiting to be deleted may have the same key as the one that replaced it.
		goes[key] = goes[key] || !state.Delete
	}
	live := map[string][]*records.State{}
	for _, listed := range p.All {
		if recorded.IsLive(listed.State) && !goes[recorded.KeyOf(listed.State)] {
			live[listed.CanonicalID()] = append(live[listed.CanonicalID()], listed.State)
		}
	}
	return live
}

func setOf(urns []resource.URN) map[resource.URN]bool {
	set := make(map[resource.URN]bool, len(urns))
	for _, urn := range urns {
		set[urn] = true
	}
	return set
}

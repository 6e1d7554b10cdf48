// Package deletes works out what an update is going to delete, from the first deletes that Pulumi's engine begins.
//
// Before a delete, plunge checks that the object in the cloud belongs to this stack, and that the run keeps to guards such as
// --max-deletes. But the engine announces its deletes a few at a time, in the journal that it sends to the backend. If each were
// checked only as it came, a run could delete half of a stack before it met one that must be refused. Knowing them in advance
// lets the run be refused before the first.
//
// A state here is one entry in the stack's list of resources, and an object is the thing in the cloud that a state stands for.
//
// The package only predicts, from the values that it is given; its caller decides whether a delete is allowed. It must not know
// the store, any provider, or the markers (the tags that say which stack owns an object).
package deletes

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Progress is how far an update has got when some deletes begin.
type Progress struct {
	// All is the stack's states now, each under its current URN. Those that this update has kept, created or updated are marked
	// Registered. They are in the engine's order, in which a state comes after all that it depends on.
	All []journal.Listed
	// CurrentURN gives the URN that a resource has now, after the aliases that the program has shown so far. The engine may announce
	// a delete under the URN that the state had before.
	CurrentURN func(resource.URN) resource.URN

	// IsDestroy is set for `destroy`, and IsPartial for a command with --target or --exclude.
	IsDestroy, IsPartial bool
	// Previewed is what the update's preview would delete, if it had one.
	Previewed []*records.State

	// AwaitingResult lists the resources for which the engine has called the provider's Check, and whose step has no result in
	// the journal yet.
	AwaitingResult []resource.URN
	// BeingReplaced has the IDs of the objects whose Diff asked for a replacement that has no result yet. That includes the
	// dependents that the engine diffs to see which must go with a resource that is deleted before it is replaced. The keys are the
	// URNs under which those Diffs were made. For a resource that is being renamed, that is not its state's yet.
	BeingReplaced map[resource.URN]resource.ID
	// Deleting lists the resources whose delete began in an earlier batch, and has no result yet.
	Deleting []resource.URN
	// Stepped lists the URNs and aliases of the resources whose create, update, import or read has begun, whatever came of it.
	// Failed lists the resources whose create or update has failed. Deletes can still follow, under --continue-on-error.
	Stepped, Failed []resource.URN
}

// Forecast is what follows from the deletes that are beginning.
type Forecast struct {
	// Going are the states that the engine is expected to delete: those of the replacement if IsReplacement is set, and otherwise
	// those of the rest of the update. Those that are beginning may or may not be among them. The list can be incomplete, so each
	// delete must still be checked when it begins.
	Going []*records.State
	// IsReplacement is set if the deletes are the first half of a delete-before-replace, in the middle of the program. Otherwise
	// they are the ordinary deletes at its end, which include the old objects of the replacements that created first.
	IsReplacement bool
	// Staying has the live states that are not sure to go, by [records.CanonicalID]. A state is live if the stack manages its
	// object, and that is neither deleted nor waiting to be. Two states can stand for one object, so the caller looks here for
	// another with the same ID before it lets a delete reach the provider.
	Staying map[string][]*records.State
	// IsFinal is set if the forecast holds for the rest of the update, so that the caller need not ask again at later deletes.
	IsFinal bool
}

// Foresee returns what follows from the deletes that the engine has just announced. beginning holds their states, and must not
// be empty: it is only because a delete has begun that the states which the program has not registered can be taken to go.
func Foresee(p Progress, beginning []*records.State) Forecast {
	var forecast Forecast
	if forecast.Going, forecast.IsReplacement = p.replacementAround(beginning); !forecast.IsReplacement {
		forecast.Going = p.leftOver(beginning)
	}
	surelyGoing := beginning
	// After a failed step the engine skips others, and the journal does not say which. So any state may stay, unless its
	// delete has begun.
	if len(p.Failed) == 0 {
		surelyGoing, forecast.IsFinal = slices.Concat(p.surelyGoing(forecast, beginning), beginning), !forecast.IsReplacement
	}
	forecast.Staying = p.liveBesides(surelyGoing)
	return forecast
}

// surelyGoing leaves out the states that may not be part of a replacement after all. One that no Diff has named may only share the ID of one
// that goes. And a resource that the program has reached may be in a replacement of its own, which creates first and can yet fail.
func (p Progress) surelyGoing(forecast Forecast, beginning []*records.State) []*records.State {
	if !forecast.IsReplacement {
		return forecast.Going
	}
	isAwaited, isDeleting := setOf(p.AwaitingResult), setOf(p.Deleting)
	return slices.DeleteFunc(slices.Clone(forecast.Going), func(state *records.State) bool {
		return !isDeleting[state.URN] && (p.BeingReplaced[state.URN] == "" || isAwaited[state.URN] && !p.anyDependsOn(beginning, state))
	})
}

// replacementAround reports whether the deletes that are beginning belong to a delete-before-replace, and returns the states
// that are known to go in it. going means nothing if isReplacement is false.
//
// The journal announces such a delete like any other. What gives it away is that the replaced resource has been through Check
// and has no result yet, and that the delete is of that resource or of one that depends on it.
func (p Progress) replacementAround(beginning []*records.State) (going []*records.State, isReplacement bool) {
	awaiting, mayBeRenamed := setOf(p.AwaitingResult), p.typesThatMayBeRenamed()
	replacedIDs := setOf(slices.Collect(maps.Values(p.BeingReplaced)))
	// affected gathers the states that may be in the middle of a replacement, and all that depend on them.
	affected := recorded.References{}
	for _, listed := range p.All {
		state := listed.State
		// A registered state has had its step, and the object of one that is pending replacement has been deleted already.
		if listed.Registered || state.PendingReplacement {
			continue
		}
		diffReplaces := !state.Delete && state.ID != "" && replacedIDs[state.ID]
		isChecked := !state.Delete && awaiting[state.URN]
		// A replacement can be forced without a Diff that asks for it, as by --replace. But a checked resource may as well be in
		// the middle of an update, so it is taken to go only if it or a dependent is being deleted.
		if diffReplaces || isChecked && p.anyDependsOn(beginning, state) {
			going = append(going, state)
		}
		if diffReplaces || isChecked || !state.Delete && mayBeRenamed[state.Type] || affected.IsNeededBy(state) {
			affected.Add(state)
		}
	}
	return going, slices.ContainsFunc(beginning, func(state *records.State) bool { return affected[records.Reference(p.CurrentURN(state.URN))] })
}

// typesThatMayBeRenamed returns the types of the resources that await a result and have no state under their own URN. Check is
// not told of aliases, so such a resource may be new, or may be any old one of its type under a new name. That is enough to
// recognize a replacement, but not to say which state goes in it.
//
// It returns none after a failure. A new resource whose create was skipped awaits its result for ever, and would make the
// ordinary deletes of its type look like replacements.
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

// anyDependsOn reports whether any of the states has target's URN or depends on target, directly or through others. A resource
// depends on its parent and its provider too.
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

// leftOver returns all that the update will delete, given the first of its ordinary deletes. By then the engine has recorded a
// step for each resource that stays, even one that --target or --exclude leaves out, so those that go are the ones left over.
func (p Progress) leftOver(first []*records.State) []*records.State {
	// `destroy --run-program` registers every resource first, and then deletes it all the same. A whole destroy leaves nothing
	// either way. A partial one registers what it keeps too, so there the flag shows only by the delete of a state that is registered.
	deletesRegistered := p.IsDestroy && (!p.IsPartial || slices.ContainsFunc(p.All, func(listed journal.Listed) bool {
		return listed.Registered && slices.ContainsFunc(first, func(state *records.State) bool { return recorded.KeyOf(state) == recorded.KeyOf(listed.State) })
	}))
	if deletesRegistered && p.IsPartial {
		// The targets are registered just like the rest, so only the preview, if there was one, tells them apart.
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
			// The engine skips what depends on a failed step, so this state may be unregistered and yet still in the program.
			skipped[records.Reference(listed.URN)] = true
		case listed.Delete:
			// This is the old state of a replacement. A partial run deletes it only if its resource is a target, and the one sign
			// of that here is that the resource has had a step.
			if !p.IsPartial || stepped[listed.URN] {
				going = append(going, listed.State)
			}
		case deletesRegistered, !listed.Registered && !stepped[listed.URN]:
			// A state whose step has begun is still in the program, even if that step failed and left it unregistered.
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
		key.URN = p.CurrentURN(key.URN)
		// A state that is waiting to be deleted may have the same key as the one that replaced it, which must still count as staying.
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

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

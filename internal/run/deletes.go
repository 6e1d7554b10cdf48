package run

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file works out, from the operations that begin, what else the engine is going to delete.
// Vetting those at once is what lets a refused run delete nothing.

// importing is an operation type that apitype has no name for.
const importing apitype.OperationType = "importing"

// vetOperations checks operations that are about to begin, has the ledger claim all that
// they lead to deleting, and tells the Delete hook of the deletes among them.
func (u *Update) vetOperations(ctx context.Context, operations []records.Operation) error {
	if err := u.checkWrapped(operations); err != nil {
		return err
	}
	var toFollow, replaced, deletes []*records.State
	var renamed []*records.State
	for _, operation := range operations {
		state := operation.Resource
		u.session.secrets.includeStates(u.keys, state)
		if operation.Type == apitype.OperationTypeDeleting {
			deletes = append(deletes, state)
			continue
		}
		olds := u.replacedBy(state)
		if operation.Type == apitype.OperationTypeCreating || operation.Type == importing {
			replaced = append(replaced, olds...)
		}
		u.table.change(state.URN, func(r *row) { r.stepped = true })
		for _, alias := range state.Aliases {
			u.table.change(alias, func(r *row) { r.stepped = true })
		}
		if state.Manages() {
			renamed = append(renamed, state)
			u.noteStep(operation, olds)
		}
	}
	kept, replacing := u.kept, false
	if len(deletes) > 0 && kept == nil {
		all := u.journal.All()
		var going []*records.State
		if going, replacing = u.replacementAround(all, deletes); !replacing {
			going = u.notKept(all, deletes)
		}
		toFollow = append(toFollow, going...)
		// After a failed step the engine skips others, and sends no entry to say which. Any of them may stay.
		if len(u.failedSteps()) > 0 {
			going = nil
		}
		if kept = u.keptBesides(all, slices.Concat(going, deletes)); !replacing && len(u.failedSteps()) == 0 {
			u.kept = kept
		}
	}
	if err := u.guardSteps(deletes, toFollow, replaced, replacing); err != nil {
		return err
	}
	// The engine may start the old provider of a replacement only for the delete. If none can stand in, that is vetted then.
	vetNow := slices.DeleteFunc(slices.Clone(replaced), func(old *records.State) bool { return u.session.providerOf(old) == nil && u.standIn(old) == nil })
	if err := cmp.Or(u.checkProgramAge(replaced), u.vet(ctx, slices.Concat(deletes, toFollow, vetNow))); err != nil {
		return err
	}
	if err := u.noteRetained(ctx, deletes); err != nil {
		return err
	}
	for _, state := range slices.Concat(deletes, toFollow, replaced) {
		u.ledger.PlanRemoval(u.resourceKey(u.journal.Current(state.URN)))
	}
	for _, state := range renamed {
		for _, alias := range state.Aliases {
			u.ledger.PlanRename(u.resourceKey(u.journal.Current(alias)), u.resourceKey(state.URN))
		}
	}
	all := sync.OnceValue(u.journal.All)
	for _, state := range deletes {
		u.announce(state, kept, all)
	}
	return nil
}

// checkWrapped fails closed: a marked family's provider that went round the proxy gets no step.
func (u *Update) checkWrapped(operations []records.Operation) error {
	refused := refusal.New(refusal.UnwrappedProvider, "a provider was started without plunge, which can neither mark its objects nor vet its deletes")
	for _, operation := range operations {
		state := operation.Resource
		if err := u.checkEnvironment(state); err != nil {
			return err
		}
		if u.session.settings.NoMarkers || !state.Manages() || !markers.InFamily(state.Type) {
			continue
		}
		if p := u.session.providerOf(state); p == nil || !p.serves(u) {
			refused.About(string(state.URN), "provider", state.Provider)
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("If its plugin was installed just now, run the command again. Otherwise install it as an executable plugin, " +
		"and take it out of PULUMI_DEBUG_PROVIDERS.\nTo run it without markers or vetting, set: PLUNGE_MARKERS=false")
}

// checkEnvironment refuses a provider whose envVarMappings, and so perhaps whose credentials, went unapplied.
func (u *Update) checkEnvironment(state *records.State) error {
	urn, _ := state.ProviderURN()
	for _, configuration := range u.journal.States(urn) {
		if !mapsEnvironment(configuration) {
			continue
		}
		if p := u.session.providerOf(state); p != nil && p.plugin.Attached() {
			return refusal.New(refusal.UnwrappedProvider, "plunge cannot apply envVarMappings to a provider that has a path in Pulumi.yaml").
				About(string(urn), "plugin", p.plugin.Path()).
				WithFix("Install it with `plunge plugin install resource <name> <version> --file <path>`, and take its path out of Pulumi.yaml.")
		}
	}
	return nil
}

// replacedBy returns the live state that a step goes on from.
func (u *Update) replacedBy(state *records.State) []*records.State {
	var replaced []*records.State
	for _, urn := range append([]resource.URN{state.URN}, state.Aliases...) {
		for _, old := range u.journal.States(u.journal.Current(urn)) {
			if !old.Delete {
				replaced = append(replaced, old)
			}
		}
	}
	return replaced
}

// replacementAround reports whether deletes belong to a delete-first replacement, in the middle of the
// program, and returns the states that go in it. The journal does not say; but the replaced resource has
// been checked and has no result yet, and each delete is of it or of a dependent.
func (u *Update) replacementAround(all []journal.Listed, deletes []*records.State) (going []*records.State, replacing bool) {
	var replacedIDs []resource.ID
	for _, urn := range u.table.where(func(r row) bool { return r.replacesID != "" }) {
		replacedIDs = append(replacedIDs, u.table.row(urn).replacesID)
	}
	affected := map[records.Reference]bool{}
	// Check does not show an alias. So a resource that has no state under its own URN may be any of its type.
	// That is enough to tell a replacement by, but not to say which of them goes.
	mayBeRenamed := map[tokens.Type]bool{}
	for _, urn := range u.table.where(func(r row) bool { return r.awaitsResult }) {
		mayBeRenamed[urn.Type()] = mayBeRenamed[urn.Type()] || len(u.failedSteps()) == 0 && len(u.journal.States(urn)) == 0
	}
	for _, listed := range all {
		state := listed.State
		if listed.Registered || state.PendingReplacement {
			continue
		}
		checked := u.table.row(state.URN).awaitsResult
		diffed := !state.Delete && state.ID != "" && slices.Contains(replacedIDs, state.ID)
		root := checked && !state.Delete
		if diffed || root && dependOn(all, deletes, state) {
			going = append(going, state)
		}
		if diffed || root || mayBeRenamed[state.Type] && !state.Delete ||
			slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return affected[need] }) {
			for _, reference := range state.Provides() {
				affected[reference] = true
			}
		}
	}
	return going, slices.ContainsFunc(deletes, func(state *records.State) bool {
		return affected[records.Reference(u.journal.Current(state.URN))]
	})
}

// dependOn reports whether any of states is target, or needs it by some path.
func dependOn(all []journal.Listed, states []*records.State, target *records.State) bool {
	reached := map[records.Reference]bool{}
	for _, reference := range target.Provides() {
		reached[reference] = true
	}
	for _, listed := range all {
		if slices.ContainsFunc(listed.Needs(), func(need records.Reference) bool { return reached[need] }) {
			for _, reference := range listed.Provides() {
				reached[reference] = true
			}
		}
	}
	return slices.ContainsFunc(states, func(state *records.State) bool { return reached[records.Reference(state.URN)] })
}

// notKept returns all that the update will delete, given the first of its ordinary deletes.
// By then each resource that stays has had its entry.
func (u *Update) notKept(all []journal.Listed, first []*records.State) []*records.State {
	// `destroy --run-program` registers everything first, and then deletes it all the same.
	registeredGo := u.request.UpdateKind == apitype.DestroyUpdate && slices.ContainsFunc(all, func(listed journal.Listed) bool {
		return listed.Registered && slices.ContainsFunc(first, func(state *records.State) bool { return keyOf(state) == keyOf(listed.State) })
	})
	if registeredGo && u.targeted() {
		// Only the preview, if there was one, knows the targets.
		if u.preview == nil {
			return nil
		}
		return u.preview.plan.deletes
	}
	var going []*records.State
	skipped := u.failedSteps()
	for _, listed := range all {
		switch {
		case !listed.Registered && !listed.Delete && slices.ContainsFunc(listed.Needs(), func(need records.Reference) bool { return skipped[need] }):
			skipped[records.Reference(listed.URN)] = true
		case listed.Delete:
			if !u.targeted() || u.table.row(listed.URN).stepped {
				going = append(going, listed.State)
			}
		case registeredGo, !listed.Registered && !u.table.row(listed.URN).stepped:
			going = append(going, listed.State)
		}
	}
	return going
}

// keptBesides indexes by canonical ID the live objects other than those that go.
func (u *Update) keptBesides(all []journal.Listed, going []*records.State) map[resource.ID][]*records.State {
	goes := map[objectKey]bool{}
	for _, state := range going {
		key := keyOf(state)
		key.urn = u.journal.Current(key.urn)
		// A state that awaits deletion may have its key in common with the one that replaced it.
		goes[key] = goes[key] || !state.Delete
	}
	kept := map[resource.ID][]*records.State{}
	for _, listed := range all {
		if listed.Manages() && !listed.Delete && !listed.PendingReplacement && !goes[keyOf(listed.State)] {
			id := resource.ID(listed.CanonicalID())
			kept[id] = append(kept[id], listed.State)
		}
	}
	return kept
}

// announce lets the Delete hook go on with a state that has passed vetting. The engine calls no provider for any other.
func (u *Update) announce(state *records.State, kept map[resource.ID][]*records.State, all func() []journal.Listed) {
	announced := announcedDelete{going: u.managed(state)}
	if announced.vetted = u.table.object(keyOf(state)).vetted; announced.vetted == nil && !u.session.settings.NoMarkers && !u.table.object(keyOf(state)).goesWithAnother {
		return
	}
	if announced.vetted == nil && !u.session.settings.NoMarkers && callsDelete(state) {
		announced.unvetted, announced.all = u.newCandidate(state), all()
	}
	for _, other := range kept[resource.ID(state.CanonicalID())] {
		if itself := !state.Delete && other.URN == u.journal.Current(state.URN); !itself {
			announced.staying = append(announced.staying, u.managed(other))
		}
	}
	u.table.changeObject(keyOf(state), func(r *objectRow) { r.announced = &announced })
}

func (u *Update) failedSteps() map[records.Reference]bool {
	failed := map[records.Reference]bool{}
	for _, urn := range u.table.where(func(r row) bool { return r.failed }) {
		failed[records.Reference(urn)] = true
	}
	return failed
}

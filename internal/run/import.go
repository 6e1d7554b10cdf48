package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// Import makes snapshot a stack's state. It serves `stack import` and the `state` commands, and writes
// only what differs from the records as this process read them.
func (s *Session) Import(ctx context.Context, name records.Stack, snapshot *records.Snapshot) error {
	if i := slices.IndexFunc(snapshot.Resources, diy.IsStop); i >= 0 {
		return refusal.New(refusal.HandoverRefused, "this state is what stock Pulumi sees of a stack that plunge keeps, and has none of its resources").
			WithFix("Nothing was changed. Export the whole state with plunge, in that stack's store, and import that:\n  %s\n  %s",
				refusal.Command("plunge", "stack", "export", "--file", "state.json", "--stack", string(snapshot.Resources[i].ID)),
				commandOn(name, "stack import --file state.json"))
	}
	s.mu.Lock()
	o, sources := s.exported[name], slices.Collect(maps.Values(s.exported))
	s.mu.Unlock()
	if o == nil {
		var err error
		if o, err = s.open(ctx, name); err != nil {
			return err
		}
		sources = append(sources, o)
	}
	if o.secrets == nil && secrecy.HasKey(snapshot.Secrets) {
		o.secrets, o.keys.secrets = snapshot.Secrets, snapshot.Secrets
	}
	o.edited = true
	o.restoreLostParents(snapshot)
	if err := o.checkImportedSecrets(snapshot); err != nil {
		return err
	}
	if err := cmp.Or(o.checkStaysWhole(snapshot), o.checkFits(snapshot)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer o.ledger.Release(ctx)
	if err := o.takeFromStock(ctx); err != nil {
		return err
	}
	if s.settings.ReplacesState {
		if err := o.takeExclusive(ctx); err != nil {
			return err
		}
	}
	// The other command that imports a state is `refresh`, which is how the user clears such a create.
	if s.settings.ReplacesState || s.settings.Repairing {
		o.addOpenCreatesTo(snapshot)
	}
	before := o.holdings()
	// An object that is about to lose its record may be one that a `state move` has just given to another stack.
	o.removeNotesOfAllHeld(ctx, func(note *records.Record) bool { return note.MovedTo == "" })
	changed := byURN(snapshot)
	inherited := o.findMoves(changed, sources)
	last := func(urn resource.URN) *records.Record { return cmp.Or(o.recorded(urn), inherited[urn]) }
	if err := o.storeSnapshot(ctx, snapshot, changed, last); err != nil {
		return err
	}
	if s.settings.ReplacesState {
		o.warnOfDroppedRecords(before, snapshot)
	}
	return o.publish(ctx)
}

// warnOfDroppedRecords lists what a stack held before an import, and no longer does.
func (o *openStack) warnOfDroppedRecords(before holdings, snapshot *records.Snapshot) {
	imported, kept := byURN(snapshot), indexByID(snapshot.Resources)
	var list strings.Builder
	for _, urn := range slices.Sorted(maps.Keys(before.records)) {
		for _, state := range before.records[urn].States {
			if hasObject := state.Manages() && !state.PendingReplacement; hasObject && !kept.holdsObjectOf(state) {
				fmt.Fprintf(&list, "\n  %s\n    id:        %s\n    to import: %s", urn, state.ID, o.importCommand(urn, string(state.ID)))
			} else if !hasObject && len(imported[urn].States) == 0 {
				fmt.Fprintf(&list, "\n  %s", urn)
			}
		}
	}
	if list.Len() > 0 {
		o.session.warn("these resources are not in the imported state, so they have lost their records. No object was deleted. "+
			"The next `up` binds those that the program has and plunge can find; import or delete the others.%s", list.String())
	}
}

// storeSnapshot makes a snapshot, whose resources are in changed, all that the stack holds.
func (o *openStack) storeSnapshot(
	ctx context.Context, snapshot *records.Snapshot, changed map[resource.URN]journal.Resource, inherited func(resource.URN) *records.Record,
) error {
	o.addAbsent(changed)
	o.stageResources(changed, inherited)
	o.stageExtras(snapshot)
	if err := o.noteTakenOver(ctx); err != nil {
		return err
	}
	if err := o.ledger.Commit(ctx); err != nil {
		return err
	}
	o.removeNotesOfAllHeld(ctx, func(*records.Record) bool { return true })
	return nil
}

// hideLostParents takes each missing parent out of a snapshot, until [openStack.restoreLostParents].
func (o *openStack) hideLostParents(snapshot *records.Snapshot) {
	present := byURN(snapshot)
	o.lostParents = map[resource.URN]resource.URN{}
	for i, state := range snapshot.Resources {
		if state.Parent != "" && len(present[state.Parent].States) == 0 {
			hidden := *state
			o.lostParents[state.URN], hidden.Parent = state.Parent, ""
			snapshot.Resources[i] = &hidden
		}
	}
}

func (o *openStack) restoreLostParents(snapshot *records.Snapshot) {
	for _, state := range snapshot.Resources {
		state.Parent = cmp.Or(state.Parent, o.lostParents[state.URN])
	}
}

// checkStaysWhole refuses a snapshot with missing references, unless the stack is being repaired step by step.
func (o *openStack) checkStaysWhole(snapshot *records.Snapshot) error {
	if _, alreadyBroken := o.ledger.Snapshot(); alreadyBroken != nil {
		return nil //nolint:nilerr // that is what is being repaired
	}
	return checkWhole(o.name, snapshot)
}

func checkWhole(name records.Stack, snapshot *records.Snapshot) error {
	_, err := records.Assemble(name, []*records.Record{{Kind: records.KindResource, States: snapshot.Resources}})
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		refused.Cause = fmt.Sprintf("the state for stack %s refers to resources that it does not have", name)
		return refused.WithFix("Nothing was changed. Mend the state first: `pulumi state repair` drops such references.")
	}
	return err
}

func byURN(snapshot *records.Snapshot) map[resource.URN]journal.Resource {
	changed := map[resource.URN]journal.Resource{}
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

func (o *openStack) checkImportedSecrets(snapshot *records.Snapshot) error {
	if encrypted, _ := countSecrets(snapshot.Resources); encrypted == 0 || secrecy.SameKey(o.secrets, snapshot.Secrets) {
		return checkEncrypted(snapshot.Resources)
	}
	if !secrecy.HasKey(snapshot.Secrets) {
		return ServiceSecrets()
	}
	return refusal.New(refusal.SecretsMismatch, "the imported state's secrets are under another key than those of stack %s", o.name).
		About(o.name.Key(records.KindSecrets, "")).
		WithFix("Import it into a stack that was created with the state's own Pulumi.%s.yaml in place.", o.name.Name)
}

// findMoves fills in MovedFrom for each new URN whose object a stack that this process read had
// under another. It returns their records.
func (o *openStack) findMoves(changed map[resource.URN]journal.Resource, sources []*openStack) map[resource.URN]*records.Record {
	formerly := map[string][]*records.Record{}
	for _, source := range sources {
		for _, key := range source.ledger.Keys(records.KindResource) {
			record := source.ledger.Stored(key)
			if record == nil || len(record.States) == 0 || len(changed[record.URN].States) > 0 {
				continue
			}
			id := record.States[0].CanonicalID()
			formerly[id] = append(formerly[id], record)
		}
	}
	inherited := map[resource.URN]*records.Record{}
	for urn, now := range changed {
		if len(now.States) == 0 || o.ledger.Stored(o.resourceKey(urn)) != nil {
			continue
		}
		candidates := slices.DeleteFunc(slices.Clone(formerly[now.States[0].CanonicalID()]), func(record *records.Record) bool {
			return !sameObject(record.States[0], now.States[0])
		})
		if len(candidates) == 1 {
			now.MovedFrom = []resource.URN{candidates[0].URN}
			changed[urn], inherited[candidates[0].URN] = now, candidates[0]
		}
	}
	return inherited
}

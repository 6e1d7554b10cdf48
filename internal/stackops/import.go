package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Import makes snapshot a stack's state. The CLI asks for this in `stack import`, in the `state` commands, and when
// `refresh` clears pending creates. It writes only the records that differ from those that this command exported, or
// from the stored ones if it exported none. Only `stack import` takes the stack for itself.
func (c *Commands) Import(ctx context.Context, name records.Stack, snapshot *records.Snapshot) (err error) {
	if i := slices.IndexFunc(snapshot.Resources, diy.IsStopProvider); i >= 0 {
		return refusal.New(refusal.HandoverRefused, "this state is what stock Pulumi sees of a stack that plunge keeps, and has none of its resources").
			WithFix("Export the whole state with plunge, in that stack's store, and import that:\n  %s\n  %s",
				refusal.Command("plunge", "stack", "export", "--file", "state.json", "--stack", string(snapshot.Resources[i].ID)),
				advice.CommandOn(name, "stack import --file state.json"))
	}
	// `state move` exports two stacks, so a resource that is new here may come from any stack that this command has read.
	var sources []*stacks.Stack
	all := c.exported.Copy()
	for _, exported := range all {
		sources = append(sources, exported.stack)
	}
	stack := all[name].stack
	if stack == nil {
		if stack, err = c.store.Open(ctx, name); err != nil {
			return err
		}
		sources = append(sources, stack)
	}
	if stack.Keys.SecretsProvider == nil && secrecy.HasKey(snapshot.Secrets) {
		stack.Keys.SecretsProvider = snapshot.Secrets
	}
	for _, state := range snapshot.Resources {
		state.Parent = cmp.Or(state.Parent, all[name].lostParents[state.URN])
	}
	if err := checkImportedSecrets(stack, snapshot); err != nil {
		return err
	}
	if err := cmp.Or(checkStaysWhole(stack, snapshot), stack.CheckFits(snapshot)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer stack.Change(ctx, cmp.Or(c.store.Settings.Command, "stack import"))(&err)
	var dropped []*records.Record
	if c.store.Settings.ReplacesState {
		dropped, err = prepareToReplace(ctx, stack, snapshot)
	} else {
		err = stack.PrepareToChange(ctx)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(stack.CheckMayBecome(ctx, snapshot), checkMayLeaveSources(ctx, stack, sources, snapshot)); err != nil {
		return err
	}
	// `stack import` and the `state` commands must not lose an interrupted create. The only other command that imports a
	// state is `refresh`, which is how the user clears one on purpose.
	if c.store.Settings.ReplacesState || c.store.Settings.AllowsMissingReferences {
		addOpenCreatesTo(stack, snapshot)
	}
	if err := finishEarlierRenames(ctx, stack); err != nil {
		return err
	}
	before := stack.Index()
	// A stack keeps a note for each object that it has let go of, so that no later run takes the object back. Remove the
	// outdated notes, of objects that it has again, before this import can drop their records. A note with MovedTo stays:
	// `state move` has just written it while importing into the other stack, and this import is about to drop that
	// object's record.
	released.RemoveForRecorded(ctx, stack, func(note *records.Record) bool { return note.MovedTo == "" })
	changed := journal.ByURN(snapshot)
	inherited := matchFormerRecords(stack, changed, sources)
	last := func(urn resource.URN) *records.Record { return cmp.Or(stack.Record(urn), inherited[urn]) }
	origin := stacks.Origin{LastRecord: last, Edited: true, OtherURNs: otherURNsOf(stack.Owners(), changed, slices.AppendSeq(dropped, maps.Values(before.Records)))}
	if err := storeSnapshot(ctx, stack, snapshot, changed, origin); err != nil {
		return err
	}
	if c.store.Settings.ReplacesState {
		warnOfDroppedRecords(stack, before, snapshot)
	}
	if isBeingRestored(stack) {
		return endRestore(ctx, stack)
	}
	return stack.Publish(ctx)
}

// prepareToReplace gives `stack import` the stack to itself, and refuses a state that has another stack's objects. If the state brings
// objects back, it returns the records that may have had them since.
func prepareToReplace(ctx context.Context, stack *stacks.Stack, snapshot *records.Snapshot) ([]*records.Record, error) {
	if err := takeForImport(ctx, stack); err != nil {
		return nil, err
	}
	state := comeback{stack: stack, snapshot: snapshot, refusal: refusal.ImportRefused}
	returning := state.returning()
	if err := state.checkReturning(ctx, returning); err != nil || len(returning) == 0 {
		return nil, err
	}
	return latelyDroppedRecords(ctx, stack)
}

// warnOfDroppedRecords warns of each resource that had a record before an import and is not in the imported state. For
// one that has an object, it gives the command that imports the object again.
func warnOfDroppedRecords(stack *stacks.Stack, before recorded.Index, snapshot *records.Snapshot) {
	imported := journal.ByURN(snapshot)
	var list strings.Builder
	for _, state := range objectsLeftOut(before, snapshot) {
		fmt.Fprintf(&list, "\n  %s\n    id:        %s\n    to import: %s", state.URN, state.ID, stack.Advice().ImportCommand(state.URN, string(state.ID)))
	}
	for _, urn := range slices.Sorted(maps.Keys(before.Records)) {
		if len(imported[urn].States) == 0 && slices.ContainsFunc(before.Records[urn].States, func(state *records.State) bool { return !hasObject(state) }) {
			fmt.Fprintf(&list, "\n  %s", urn)
		}
	}
	if list.Len() > 0 {
		stack.Store.Report.Warn("these resources are not in the imported state, so they have lost their records. No object was deleted. "+
			"The next `up` binds those that the program has and plunge can find; import or delete the others.%s", list.String())
	}
}

func hasObject(state *records.State) bool { return state.Manages() && !state.PendingReplacement }

// objectsLeftOut lists the recorded states whose objects a snapshot lacks, in the order of their URNs.
func objectsLeftOut(before recorded.Index, snapshot *records.Snapshot) (left []*records.State) {
	kept := sameobject.NewIndex(snapshot.Resources)
	for _, urn := range slices.Sorted(maps.Keys(before.Records)) {
		for _, state := range before.Records[urn].States {
			if hasObject(state) && !kept.HoldsObjectOf(state) {
				left = append(left, state)
			}
		}
	}
	return left
}

// storeSnapshot writes a snapshot as the stack's records, and removes the records of whatever it lacks. changed must
// have all the snapshot's resources, by URN. If a resource comes from another stack, that stack gets a note that it has
// let go of the object. This stack loses any such note for an object that it now has. The checkpoint is left to the
// caller.
func storeSnapshot(ctx context.Context, stack *stacks.Stack, snapshot *records.Snapshot, changed map[resource.URN]journal.Resource, origin stacks.Origin) error {
	if err := releaseReplacedObjects(ctx, stack, snapshot); err != nil {
		return err
	}
	stack.AddAbsent(changed)
	// Some records take two writes. final has their second.
	final := keepReplacedProviders(stack, changed)
	if err := openRings(ctx, stack, snapshot, changed, final); err != nil {
		return err
	}
	stack.StageResources(changed, origin)
	stack.StageExtras(snapshot)
	if err := released.WriteForMovedIn(ctx, stack); err != nil {
		return err
	}
	if err := stack.Ledger.Commit(ctx); err != nil {
		return err
	}
	if len(final) > 0 {
		stack.StageResources(final, origin)
		if err := stack.Ledger.Commit(ctx); err != nil {
			return err
		}
	}
	released.RemoveForRecorded(ctx, stack, func(*records.Record) bool { return true })
	return nil
}

// keepReplacedProviders gives each provider in changed that loses an ID its stored state too, as one that awaits deletion. A reference
// to a provider has its ID, so the record must have both until each resource has changed over, as it does when the engine replaces a
// provider. It returns what those providers are to have in the end.
func keepReplacedProviders(stack *stacks.Stack, changed map[resource.URN]journal.Resource) map[resource.URN]journal.Resource {
	final := map[resource.URN]journal.Resource{}
	for urn, now := range changed {
		stored := stack.Record(urn)
		if stored == nil || len(now.States) == 0 || !now.States[0].IsProvider() {
			continue
		}
		both := now
		for _, old := range stored.States {
			if !recorded.HoldsID(&records.Record{States: now.States}, old.ID) {
				// It takes the new state's references, since the targets of its own may be about to go.
				kept := *now.States[0]
				kept.ID, kept.Inputs, kept.Outputs, kept.Delete = old.ID, old.Inputs, old.Outputs, true
				both.States = append(slices.Clip(both.States), &kept)
				changed[urn], final[urn] = both, journal.Resource{States: now.States, Pending: now.Pending}
			}
		}
	}
	return final
}

// checkStaysWhole refuses a snapshot that is not whole, unless the stored state is not whole either. A broken stack may
// need several commands to repair it, and each must be able to store its result.
func checkStaysWhole(stack *stacks.Stack, snapshot *records.Snapshot) error {
	if _, alreadyBroken := stack.Ledger.Snapshot(); alreadyBroken != nil {
		return nil //nolint:nilerr // that is what is being repaired
	}
	return checkWhole(stack.Name, snapshot)
}

// checkWhole refuses a snapshot in which a resource refers to one that is not there.
func checkWhole(name records.Stack, snapshot *records.Snapshot) error {
	_, err := records.Assemble(name, []*records.Record{{Kind: records.KindResource, States: snapshot.Resources}})
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		refused.Cause = fmt.Sprintf("the state for stack %s refers to resources that it does not have", name)
		return refused.WithFix("Repair the stack that the state comes from, and export it again: `pulumi state repair` drops such references.")
	}
	return err
}

// checkImportedSecrets refuses a snapshot that has a secret in plaintext, or secrets that are encrypted with another
// key than the stack's.
func checkImportedSecrets(stack *stacks.Stack, snapshot *records.Snapshot) error {
	if encrypted, _ := secrecy.Count(snapshot.Resources); encrypted == 0 || secrecy.SameKey(stack.Keys.SecretsProvider, snapshot.Secrets) {
		return secrecy.CheckEncrypted(snapshot.Resources)
	}
	if !secrecy.HasKey(snapshot.Secrets) {
		return secrecy.RefusePulumiCloudSecrets()
	}
	return refusal.New(refusal.SecretsMismatch, "the imported state's secrets are under another key than those of stack %s", stack.Name).
		About(stack.Name.Key(records.KindSecrets, "")).
		WithFix("Import it into a stack that was created with the state's own Pulumi.%s.yaml in place.", stack.Name.Name)
}

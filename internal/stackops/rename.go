package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/edit"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// The kinds of entry, in a stack's log, after which plunge no longer keeps the stack.
const kindEject, kindRemove = "stack eject", "stack rm"

// Rename gives a stack another name, or moves it to another project. It copies the state to a new stack with the URNs
// rewritten, and then removes the old stack. Running it again finishes a rename that was interrupted.
//
// The markers on the objects have the old names until the next update. So each new record lists its former URN, by
// which the object still counts as the stack's.
func (c *Commands) Rename(ctx context.Context, from, to records.Stack) (err error) {
	if err := cmp.Or(to.Check(), c.store.CheckServed(to)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	old, err := c.store.Open(ctx, from)
	if err != nil {
		return err
	}
	defer old.Change(ctx, "stack rename")(&err)
	old.Entry.Description.RenamedTo, old.Entry.Description.Message = &to, "to "+to.String()
	old.Ledger.RespectHold()
	move := stacks.Renaming(from, to)
	resumes := func(stack *stacks.Stack) bool { return stack.UnfinishedMove().IsFinishedBy(move) }
	// TakeExclusive refuses any stack that is in the middle of a move, even if that is an earlier try of this rename.
	if resumes(old) {
		err = old.TakeRecords(ctx)
	} else {
		err = old.TakeExclusive(ctx)
	}
	if err == nil {
		err = old.CheckMayLeave(ctx, "stack rename")
	}
	if err == nil && !resumes(old) {
		err = checkCanBeRenamed(old)
	}
	if err != nil {
		return err
	}

	header, err := c.store.ReadHeader(ctx, to)
	exists := err == nil
	if errors.Is(err, stacks.ErrNotFound) {
		header = &stacks.Header{Name: to}
	} else if err != nil {
		return err
	}
	if exists && !resumes(old) {
		return fmt.Errorf("stack %s %w", to, stacks.ErrExists)
	}
	header.Secrets = old.Keys.SecretsProvider
	renamed, err := c.store.OpenWithHeader(ctx, header)
	if err != nil {
		return err
	}
	// An earlier try that has only announced itself there may yet close the new stack, unless this one takes that stack first.
	if !exists || resumes(renamed) || renamed.Ledger.HasAnnouncedHandover() {
		err = copyTo(ctx, old, renamed, move)
	} else {
		err = checkIsCopy(ctx, renamed, old)
	}
	if err != nil {
		return err
	}
	return old.Remove(ctx)
}

func checkCanBeRenamed(stack *stacks.Stack) error {
	// The snapshot is what is copied. Unlike the stored states, its references lead past a resource's rename that is half done.
	snapshot, _ := stack.Snapshot()
	// An object that an interrupted create has made has the old stack name in its markers, and no run of the renamed
	// stack would look for that.
	return cmp.Or(checkNoOpenCreates(stack, "stack rename", isFoundByMarkers),
		checkNoRing(stack, snapshot.Resources, refusal.New(refusal.HandoverRefused, "stack %s cannot be renamed yet", stack.Name)))
}

// checkIsCopy is for an interrupted rename of old that finds an open stack under the new name. Either an earlier try has finished
// the copy, and only the removal of old is left, or someone has made another stack of that name since. It returns nil only if
// stack is known to be the copy. If no copy was ever finished, it also calls the rename off, which opens old again.
func checkIsCopy(ctx context.Context, stack, old *stacks.Stack) error {
	if holdsAllOf(stack, old) {
		return nil
	}
	move := old.UnfinishedMove()
	if wasCopied := len(move.Resources) > 0; !wasCopied {
		return errors.Join(fmt.Errorf("stack %s %w", stack.Name, stacks.ErrExists), old.RemoveRecords(ctx, records.KindHandover))
	}
	if isCopy, err := beganAsCopyOf(ctx, stack, old.Name); isCopy || err != nil {
		return err
	}
	// The old stack stays closed: some of its records may be gone, and the copy may live on under a third name.
	return refusal.New(refusal.HandoverRefused, "stack %s is not known to be the copy that the interrupted rename of %s made", stack.Name, old.Name).
		WithFix("Nothing was removed. To see the records that stack %s still has, run:\n  %s\n"+
			"To give those the new name, first rename or remove the stack that has it now, and then run:\n  %s",
			old.Name, advice.CommandOn(old.Name, "stack export"), move.Command)
}

// holdsAllOf reports whether stack has each of old's states, under its new URN. A stack that was only deployed from the same
// program has those URNs too, so the IDs and the times of creation are compared as well.
func holdsAllOf(stack, old *stacks.Stack) bool {
	snapshot, _ := old.Snapshot()
	formerly, err := renameStates(snapshot, old.Name, stack.Name)
	if err != nil {
		return false
	}
	for urn := range formerly {
		if stack.Record(urn) == nil {
			return false
		}
	}
	return !slices.ContainsFunc(snapshot.Resources, func(state *records.State) bool {
		return !slices.ContainsFunc(stack.Record(state.URN).States, func(copied *records.State) bool {
			return copied.CanonicalID() == state.CanonicalID() && timeOf(copied.Created).Equal(timeOf(state.Created))
		})
	})
}

// beganAsCopyOf reports whether a stack's log shows that the stack was made by a rename of from. A log belongs to a name and
// outlives the stack, so the search ends at the last run that gave the name to a stack or took it away. Without such an entry
// the answer is no.
func beganAsCopyOf(ctx context.Context, stack *stacks.Stack, from records.Stack) (bool, error) {
	for entry, err := range stack.Store.RunLog(stack.Name).Newest(ctx, storeio.ParallelReads) {
		switch {
		case err != nil:
			return false, fmt.Errorf("read the log of stack %s, to tell whether it is the copy of %s: %w", stack.Name, from, err)
		case entry.RenamedFrom != nil:
			return *entry.RenamedFrom == from, nil
		case entry.RenamedTo != nil, slices.Contains([]string{inspect.KindInit, inspect.KindAdopt, kindEject, kindRemove}, entry.Kind):
			return false, nil
		}
	}
	return false, nil
}

// copyTo copies a stack's state, tags and last configuration to renamed. Both stacks get a handover record first. That
// of renamed is removed when the copy is complete, and the other stays until the caller removes the old stack.
func copyTo(ctx context.Context, stack *stacks.Stack, renamed *stacks.Stack, move stacks.Move) (err error) {
	backend := stack.Store.Backend
	snapshot, err := stack.Snapshot()
	if err != nil {
		return err
	}
	formerly, err := renameStates(snapshot, stack.Name, renamed.Name)
	if err != nil {
		return err
	}
	defer renamed.Change(ctx, "stack rename")(&err)
	if err := renamed.TakeRecords(ctx); err != nil {
		return err
	}
	if !awaitsCopy(renamed, stack, move) {
		if !stack.UnfinishedMove().IsFinishedBy(move) {
			return fmt.Errorf("stack %s %w", renamed.Name, stacks.ErrExists)
		}
		// If this command has been paused, another try may have changed both stacks since it read the old one.
		if err := stack.Ledger.Confirm(ctx); err != nil {
			return err
		}
		if renamed.UnfinishedMove().IsFinishedBy(move) {
			if err := renamed.RemoveRecords(ctx, records.KindHandover); err != nil {
				return err
			}
		}
		return checkIsCopy(ctx, renamed, stack)
	}
	renamed.Entry.Description.RenamedFrom = &stack.Name
	renamed.Entry.Description.Message = fmt.Sprintf("from %s, whose log has the earlier runs", stack.Name)
	tags, err := stack.Store.ReadTags(ctx, stack.Name)
	for _, step := range []func() error{
		func() error { return stack.BeginMove(ctx, move) },
		func() error { return renamed.BeginMove(ctx, move) },
		func() error { return renamed.LockOutStock(ctx) },
		func() error { return backend.SetTags(ctx, renamed.Name, tags) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return err
	}
	if config := stack.Ledger.Stored(stack.Name.Key(records.KindConfig, "")); config != nil {
		renamed.Ledger.Stage(config.KeyIn(renamed.Name), config)
	}
	last := func(urn resource.URN) *records.Record {
		record := *stack.Record(formerly[urn])
		ownership := *record.Ownership
		ownership.Formerly = lists.AppendNew([]resource.URN{record.URN}, ownership.Formerly...)
		record.Ownership = &ownership
		return &record
	}
	if err := fillMovedStack(ctx, renamed, move, snapshot, journal.ByURN(snapshot), stacks.Origin{LastRecord: last}, renamed.Checkpoint); err != nil {
		return err
	}
	// Runs may change the new stack as soon as it is open, and its records then no longer show that it is the copy. So the old stack's
	// handover record says so first, by listing the root.
	move.Resources = []resource.URN{stack.Name.RootURN()}
	if err := stack.BeginMove(ctx, move); err != nil {
		return err
	}
	return renamed.RemoveRecords(ctx, records.KindHandover)
}

// awaitsCopy reports whether old's state is to be written to renamed, which the command has just taken for itself. It is not if an earlier try
// has finished that, or if someone has made another stack of that name meanwhile.
func awaitsCopy(renamed, old *stacks.Stack, move stacks.Move) bool {
	secrets := renamed.Ledger.Stored(renamed.Name.Key(records.KindSecrets, ""))
	if !renamed.UnfinishedMove().IsFinishedBy(move) {
		return renamed.IsAbsent()
	}
	wasCopied := old.UnfinishedMove().IsFinishedBy(move) && len(old.UnfinishedMove().Resources) > 0
	// `stack init` takes no lease, so it can come just before the write that closes the stack.
	return !wasCopied && (secrets == nil || secrecy.SameKey(secrets.Secrets, old.Keys.SecretsProvider))
}

// renameStates rewrites the URNs in a snapshot to those of another stack. It returns the old URN of each state and
// pending operation, by its new one.
func renameStates(snapshot *records.Snapshot, from, to records.Stack) (map[resource.URN]resource.URN, error) {
	// Pulumi's RenameStack changes states in place, and these are shared with the stack's ledger. So make a deep copy
	// first.
	deployment, err := snapshot.Deployment()
	if err != nil {
		return nil, err
	}
	own, err := records.ParseDeployment(deployment)
	if err != nil {
		return nil, err
	}
	*snapshot = *own
	states := snapshot.Resources
	for _, operation := range snapshot.Pending {
		states = append(states[:len(states):len(states)], operation.Resource)
	}
	var all apitype.DeploymentV3
	for _, state := range states {
		all.Resources = append(all.Resources, state.ResourceV3)
	}
	oldName, oldErr := tokens.ParseStackName(from.Name)
	newName, newErr := tokens.ParseStackName(to.Name)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	options := edit.RenameStackOptions{OldName: oldName, OldProject: tokens.PackageName(from.Project)}
	if err := edit.RenameStack(&all, newName, tokens.PackageName(to.Project), options); err != nil {
		return nil, err
	}
	formerly, names := map[resource.URN]resource.URN{}, map[resource.URN]resource.URN{}
	for i, state := range states {
		formerly[all.Resources[i].URN], names[state.URN] = state.URN, all.Resources[i].URN
		state.ResourceV3 = all.Resources[i]
	}
	for i, snippet := range snapshot.Snippets {
		snapshot.Snippets[i] = snippet.Renamed(names)
	}
	return formerly, nil
}

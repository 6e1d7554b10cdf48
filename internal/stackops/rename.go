package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/edit"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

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
		// An object that an interrupted create has made has the old stack name in its markers, and no run of the renamed
		// stack would look for that.
		err = checkNoOpenCreates(old, "stack rename", isFoundByMarkers)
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
	// If the new stack exists and has no handover record for this rename, then either an earlier try finished the copy,
	// and only the removal of the old stack is left, or someone else has taken the name since. In that case the rename is
	// called off.
	if !exists || resumes(renamed) {
		if err := copyTo(ctx, old, renamed, move); err != nil {
			return err
		}
	} else if isCopied := len(old.UnfinishedMove().Resources) > 0; !isCopied && !holdsAllOf(renamed, old) {
		return errors.Join(fmt.Errorf("stack %s %w", to, stacks.ErrExists), old.RemoveRecords(ctx, records.KindHandover))
	}
	return old.Remove(ctx)
}

// holdsAllOf reports whether stack has a record for each resource of old, under its new URN. That tells a finished copy
// from a stack that someone else has created under the new name, if the handover record does not say.
func holdsAllOf(stack *stacks.Stack, old *stacks.Stack) bool {
	snapshot, _ := old.Snapshot()
	formerly, err := renameStates(snapshot, old.Name, stack.Name)
	for urn := range formerly {
		if stack.Record(urn) == nil {
			return false
		}
	}
	return err == nil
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
	renamed.Entry.Description.RenamedFrom = &stack.Name
	renamed.Entry.Description.Message = fmt.Sprintf("from %s, whose log has the earlier runs", stack.Name)
	tags, err := stack.Store.ReadTags(ctx, stack.Name)
	for _, step := range []func() error{
		func() error { return renamed.TakeRecords(ctx) },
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

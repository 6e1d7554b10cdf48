package stackops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Eject carries out `plunge stack eject`. It writes a stack's whole state as an ordinary checkpoint, removes the
// records, and lets stock Pulumi use the stack again. The objects keep their markers. Running it again finishes an
// ejection that was interrupted. With DryRun it only returns the summary for the user, and warns of objects that stock
// Pulumi would replace.
func (c *Commands) Eject(ctx context.Context, request protocol.HandoverRequest) (_ protocol.Handover, err error) {
	name := request.Stack
	plan := protocol.Handover{Stack: name, From: inRecords, To: diy.CheckpointKey(name)}
	if err := name.Check(); err != nil {
		return plan, err
	}
	stack, err := c.store.Open(ctx, name)
	if err != nil {
		return plan, err
	}
	if stack.Checkpoint != nil {
		plan.To = stack.Checkpoint.Key
	}
	move := stacks.Ejection(name)
	snapshot, err := stateToEject(stack)
	if err != nil {
		return plan, err
	}
	plan.Resources = len(snapshot.Resources)
	plan.EncryptedSecrets, _ = secrecy.Count(snapshot.Resources)
	_, standing, err := c.store.Backend.Locks(ctx, name)
	// Nothing is left to do if the checkpoint is stock Pulumi's, and both plunge's standing lock and the records are
	// gone.
	plan.AlreadyDone = stack.StockWroteLast() && !standing && len(stack.Ledger.Stamp()) == 0
	if err == nil && !plan.AlreadyDone && request.DryRun {
		err = stack.CheckMayLeave(ctx, "stack eject")
	}
	if request.DryRun {
		warnOfUnmarking(ctx, stack, snapshot.Resources)
	}
	if err != nil || request.DryRun || plan.AlreadyDone {
		return plan, err
	}

	defer stack.Change(ctx, kindEject)(&err)
	stack.Ledger.RespectHold()
	if err := stack.TakeRecords(ctx); err != nil {
		return plan, err
	}
	if err := stack.CheckMayLeave(ctx, "stack eject"); err != nil {
		return plan, err
	}
	if err := stack.ClearDamagedCheckpoint(ctx); err != nil {
		return plan, err
	}
	// Another run may have changed the stack before this command had it to itself, so the state is worked out again.
	if stack.Checkpoint, err = c.store.Backend.Checkpoint(ctx, name); err != nil {
		return plan, err
	}
	if snapshot, err = stateToEject(stack); err != nil {
		return plan, err
	}
	// Once the checkpoint is written it is the stack's state, and the records are only a copy.
	if !stack.StockWroteLast() {
		if err := stack.BeginMove(ctx, move); err != nil {
			return plan, err
		}
		if err := c.store.Backend.HandBack(ctx, name, stack.Checkpoint, snapshot); err != nil {
			return plan, err
		}
	}
	// The handover record goes last, so that runs stay off the stack for as long as any part of the copy is left.
	for _, kinds := range [][]records.Kind{stacks.StateKinds, {records.KindSecrets}, {records.KindHandover}} {
		if err := stack.RemoveRecords(ctx, kinds...); err != nil {
			return plan, err
		}
	}
	return plan, c.store.Backend.UnlockForStock(ctx, name)
}

// stateToEject returns the state that stock Pulumi is to have. That is the checkpoint's if an earlier try has written
// it already, or if the stack is stock Pulumi's anyway. Otherwise it is that of the records.
func stateToEject(stack *stacks.Stack) (*records.Snapshot, error) {
	unfinished := stack.UnfinishedMove()
	resuming := unfinished.IsFinishedBy(stacks.Ejection(stack.Name))
	if stack.StockWroteLast() && (resuming || unfinished == nil && !stack.HasRecords()) {
		return stack.Checkpoint.Snapshot, nil
	}
	if !resuming {
		if err := stack.CheckOurs(); err != nil {
			return nil, err
		}
	}
	snapshot, err := stack.Snapshot()
	if stack.Checkpoint != nil {
		snapshot.Secrets = cmp.Or(snapshot.Secrets, stack.Checkpoint.Snapshot.Secrets)
	}
	return snapshot, err
}

// warnOfUnmarking warns of each object that stock Pulumi's next `up` would replace. The program does not have the
// markers, so that update takes them off. This replaces an object whose tags can be set only at its creation, or whose
// replaceOnChanges option covers them.
func warnOfUnmarking(ctx context.Context, stack *stacks.Stack, states []*records.State) {
	for _, state := range states {
		record := stack.Record(state.URN)
		if record == nil || record.Ownership.By != records.ByMarker || state.Delete {
			continue
		}
		holder := markers.FamilyOf(state.Type).Usual.Property
		if owners.ReasonOf(*record.Ownership) == owners.TagsFixedAtCreation ||
			slices.ContainsFunc(state.ReplaceOnChanges, func(rule string) bool { return marking.CoversMarkers(rule, strings.Split(holder, ".")) }) {
			stack.Store.Report.Notify(ctx, fmt.Sprintf("warning: stock Pulumi would replace %s to take its markers off. First add %q to its ignoreChanges.", state.URN, holder))
		}
	}
}

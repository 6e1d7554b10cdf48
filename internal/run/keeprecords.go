package run

import (
	"context"
	"fmt"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file takes a stack back after stock Pulumi has written its checkpoint. The records stay as they are, and
// so do the stack's tags and stock's history. Stock's checkpoint is backed up.

// keepRecordsFix is the advice for a stack that has both records and a checkpoint of stock Pulumi's.
func (h *header) keepRecordsFix() string {
	return fmt.Sprintf("To go on from the records, run the command below. It backs up stock's checkpoint, and lists the objects that only that holds.\n  %s\n"+
		"To go on from stock's state instead, first save it with stock Pulumi:\n  %s\nThen run the command above, and these:\n  %s\n  %s",
		h.command("stack adopt --keep-records"), h.stockCommand("stack export --file stock.json"),
		h.command("stack export --file records.json"), h.command("stack import --file stock.json"))
}

func (s *Session) keepRecords(ctx context.Context, request protocol.HandoverRequest) (protocol.Handover, error) {
	plan := protocol.Handover{Stack: request.Stack, From: inRecords, To: inRecords}
	if err := request.Stack.Check(); err != nil {
		return plan, err
	}
	o, err := s.open(ctx, request.Stack)
	if err != nil {
		return plan, err
	}
	if plan.AlreadyDone = !o.stockWroteLast(); plan.AlreadyDone {
		return plan, o.checkOurs()
	}
	if err := o.checkHasRecordsToKeep(); err != nil {
		return plan, err
	}
	// A state with missing references is still whole enough to compare.
	kept, _ := o.ledger.Snapshot()
	plan.Backup, plan.Digest, plan.Resources = o.checkpoint.BackupKey(o.name), o.checkpoint.Digest(), len(kept.Resources)
	plan.Secrets, _ = countSecrets(kept.Resources)
	plan.Unrecorded = objectsOnlyIn(o.checkpoint.Snapshot, kept)
	if _, err := o.checkStockLocks(ctx); err != nil || request.DryRun {
		return plan, err
	}

	defer o.ledger.Release(context.WithoutCancel(ctx))
	o.ledger.RespectHold()
	if err := o.ledger.Exclusive(ctx); err != nil {
		return plan, err
	}
	if err := o.checkHasRecordsToKeep(); err != nil {
		return plan, err
	}
	if err := o.keepStockOff(ctx); err != nil {
		return plan, err
	}
	if request.Confirmed != "" && request.Confirmed != plan.Digest {
		return plan, (&adoption{openStack: o}).changedMeanwhile()
	}
	if err := s.backend.BackUp(ctx, o.name, o.checkpoint); err != nil {
		return plan, err
	}
	// This fails if stock Pulumi has written the checkpoint again since it was read.
	return plan, o.publishOver(ctx, o.checkpoint, nil)
}

func (o *openStack) checkHasRecordsToKeep() error {
	if o.handover() != nil {
		return o.checkOurs()
	}
	if len(o.ledger.Keys(records.KindResource)) == 0 {
		return refusal.New(refusal.HandoverRefused, "stack %s has no records to keep, and its state is stock Pulumi's checkpoint", o.name).
			WithFix("Adopt that with: %s", o.command("stack adopt"))
	}
	return nil
}

func objectsOnlyIn(snapshot, other *records.Snapshot) (objects []protocol.ObjectID) {
	known := indexByID(other.Resources)
	for _, state := range snapshot.Resources {
		if state.Manages() && !known.holdsObjectOf(state) {
			objects = append(objects, protocol.ObjectID{URN: string(state.URN), ID: string(state.ID)})
		}
	}
	return objects
}

package run

import (
	"cmp"
	"context"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// Eject turns a stack's records back into a checkpoint, from which stock Pulumi carries on.
func (s *Session) Eject(ctx context.Context, request protocol.HandoverRequest) (protocol.Handover, error) {
	name := request.Stack
	plan := protocol.Handover{Stack: name, From: inRecords, To: diy.CheckpointKey(name)}
	if err := name.Check(); err != nil {
		return plan, err
	}
	o, err := s.open(ctx, name)
	if err != nil {
		return plan, err
	}
	if o.checkpoint != nil {
		plan.To = o.checkpoint.Key
	}
	resume := "plunge stack eject --stack " + diy.QualifiedName(name)
	snapshot, err := o.toEject(resume)
	if err != nil {
		return plan, err
	}
	plan.Resources = len(snapshot.Resources)
	plan.Secrets, _ = countSecrets(snapshot.Resources)
	_, standing, err := s.backend.Locks(ctx, name)
	plan.AlreadyDone = o.stockWroteLast() && !standing && len(o.ledger.Stamp()) == 0
	if request.DryRun {
		o.warnOfUnmarking(ctx, snapshot.Resources)
	}
	if err != nil || request.DryRun || plan.AlreadyDone {
		return plan, err
	}

	defer o.ledger.Release(context.WithoutCancel(ctx))
	o.ledger.RespectHold()
	if err := o.ledger.Exclusive(ctx); err != nil {
		return plan, err
	}
	if err := o.clearDamagedCheckpoint(ctx); err != nil {
		return plan, err
	}
	if o.checkpoint, err = s.backend.Checkpoint(ctx, name); err != nil {
		return plan, err
	}
	if snapshot, err = o.toEject(resume); err != nil {
		return plan, err
	}
	// Once the checkpoint is written it is the stack's state, and the records are only a copy.
	if !o.stockWroteLast() {
		if err := o.beginHandover(ctx, resume); err != nil {
			return plan, err
		}
		if err := s.backend.HandBack(ctx, name, o.checkpoint, snapshot); err != nil {
			return plan, err
		}
	}
	for _, kinds := range [][]records.Kind{stateKinds, {records.KindSecrets}, {records.KindHandover}} {
		if err := o.removeRecords(ctx, kinds...); err != nil {
			return plan, err
		}
	}
	return plan, s.backend.LetStockOn(ctx, name)
}

// toEject returns the state that stock Pulumi is to have.
func (o *openStack) toEject(resume string) (*records.Snapshot, error) {
	unfinished := o.handover()
	resuming := unfinished != nil && unfinished.Name == resume
	if o.stockWroteLast() && (resuming || unfinished == nil && len(o.ledger.Keys(records.KindResource)) == 0) {
		return o.checkpoint.Snapshot, nil
	}
	if !resuming {
		if err := o.checkOurs(); err != nil {
			return nil, err
		}
	}
	snapshot, err := o.snapshot()
	if o.checkpoint != nil {
		snapshot.Secrets = cmp.Or(snapshot.Secrets, o.checkpoint.Snapshot.Secrets)
	}
	return snapshot, err
}

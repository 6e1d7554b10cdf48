package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// writeMovedStack writes a whole state into the stack at the receiving end of an adoption, a rename or a restore, which this
// command must have to itself. It writes the handover record, the secrets record, the state's records and plunge's
// checkpoint, in that order, and then removes the handover record.
//
// resources and origin are as for [storeSnapshot]. old is the checkpoint that is to be replaced, or nil.
func writeMovedStack(
	ctx context.Context, stack *stacks.Stack, move stacks.Move, snapshot *records.Snapshot,
	resources map[resource.URN]journal.Resource, origin stacks.Origin, old *diy.Checkpoint,
) error {
	if err := fillMovedStack(ctx, stack, move, snapshot, resources, origin, old); err != nil {
		return err
	}
	return stack.RemoveRecords(ctx, records.KindHandover)
}

// fillMovedStack is [writeMovedStack], but leaves the stack closed.
func fillMovedStack(
	ctx context.Context, stack *stacks.Stack, move stacks.Move, snapshot *records.Snapshot,
	resources map[resource.URN]journal.Resource, origin stacks.Origin, old *diy.Checkpoint,
) error {
	if err := stack.Store.LoadID(ctx); err != nil {
		return err
	}
	if err := stack.BeginMove(ctx, move); err != nil {
		return err
	}
	if key := stack.Name.Key(records.KindSecrets, ""); stack.Keys.SecretsProvider != nil && stack.Ledger.Stored(key) == nil {
		stack.Ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: stack.Keys.SecretsProvider})
		if err := stack.Ledger.Commit(ctx); err != nil {
			return err
		}
	}
	if err := storeSnapshot(ctx, stack, snapshot, resources, origin); err != nil {
		return err
	}
	if err := stack.PublishOver(ctx, old, snapshot); err != nil {
		return err
	}
	stack.UpdateBundle(ctx)
	stack.UpdateIndex(ctx)
	return nil
}

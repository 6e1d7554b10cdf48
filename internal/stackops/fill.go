package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// fill writes a whole state into the records of a stack that is being adopted or renamed, and that this command has to itself.
// lastRecord returns the record that a resource had before the move. old is the checkpoint that is to be replaced, or nil.
func fill(
	ctx context.Context, stack *stacks.Stack, move stacks.Move, snapshot *records.Snapshot, lastRecord func(resource.URN) *records.Record, old *diy.Checkpoint,
) error {
	if err := stack.Store.LoadID(ctx); err != nil {
		return err
	}
	if err := stack.BeginMove(ctx, move); err != nil {
		return err
	}
	if key := stack.Name.Key(records.KindSecrets, ""); stack.Keys.Provider != nil && stack.Ledger.Stored(key) == nil {
		stack.Ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: stack.Keys.Provider})
		if err := stack.Ledger.Commit(ctx); err != nil {
			return err
		}
	}
	if err := storeSnapshot(ctx, stack, snapshot, journal.ByURN(snapshot), stacks.Origin{LastRecord: lastRecord}); err != nil {
		return err
	}
	if err := stack.PublishOver(ctx, old, snapshot); err != nil {
		return err
	}
	return stack.RemoveRecords(ctx, records.KindHandover)
}

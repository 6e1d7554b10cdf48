package run

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/records"
)

// This file writes a whole state into the records of a stack that is being adopted or renamed.

// positions stands in for earlier records, so that the stack keeps its order, and remembers the store that it was deployed from.
func (a *adoption) positions() func(resource.URN) *records.Record {
	earlier := map[resource.URN]*records.Record{}
	for i, state := range a.source.Resources {
		if earlier[state.URN] == nil {
			ownership, _ := a.session.classify(state)
			earlier[state.URN] = &records.Record{Position: i + 1, Ownership: &ownership}
		}
		if ownership, store := earlier[state.URN].Ownership, a.storeThatMarked(state); store != "" {
			ownership.FormerStores = lists.AppendNew(ownership.FormerStores, store)
		}
	}
	return func(urn resource.URN) *records.Record { return earlier[urn] }
}

// beginHandover writes the record that keeps runs off the stack. resume is the command that finishes the job.
func (o *openStack) beginHandover(ctx context.Context, resume string) error {
	o.ledger.Stage(o.name.Key(records.KindHandover, ""), &records.Record{Kind: records.KindHandover, Name: resume})
	return o.ledger.Commit(ctx)
}

// fill makes a snapshot the records of a stack that this run has to itself, under a handover of its own.
func (o *openStack) fill(
	ctx context.Context, resume string, snapshot *records.Snapshot, inherited func(resource.URN) *records.Record, old *diy.Checkpoint,
) error {
	if err := o.session.loadStoreID(ctx); err != nil {
		return err
	}
	if err := o.beginHandover(ctx, resume); err != nil {
		return err
	}
	if key := o.name.Key(records.KindSecrets, ""); o.secrets != nil && o.ledger.Stored(key) == nil {
		o.ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: o.secrets})
		if err := o.ledger.Commit(ctx); err != nil {
			return err
		}
	}
	if err := o.storeSnapshot(ctx, snapshot, byURN(snapshot), inherited); err != nil {
		return err
	}
	if err := o.publishOver(ctx, old, snapshot); err != nil {
		return err
	}
	return o.removeRecords(ctx, records.KindHandover)
}

package stackops

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file has the writes of a move of resources, in the order that makes it safe to kill.

func (m *ResourceMove) write(ctx context.Context) error {
	source, destination := m.source, m.Destination
	for _, stack := range []*stacks.Stack{source, destination} {
		if !m.isFenced(stack) {
			if err := stack.PrepareToChange(ctx); err != nil {
				return err
			}
		}
	}
	// This is the last step that can refuse the move, so it comes before the stacks are closed.
	copies, err := m.copies(ctx)
	if err != nil {
		return err
	}
	fence := m.fence
	fence.Resources = m.selection.Tops
	if m.isFenced(source) {
		fence = *source.UnfinishedMove()
	}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return source.BeginMove(ctx, fence) },
		func(ctx context.Context) error { return destination.BeginMove(ctx, m.fence) },
		m.copyExtensions,
		func(ctx context.Context) error { return m.writeCopies(ctx, copies) },
		m.removeOriginals,
		destination.Publish,
		source.Publish,
		func(ctx context.Context) error { return destination.RemoveRecords(ctx, records.KindHandover) },
		func(ctx context.Context) error { return source.RemoveRecords(ctx, records.KindHandover) },
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w\nThe move was cut short, and every object still has a record. Finish it with: %s", err, m.fence.Command)
		}
	}
	return nil
}

// copies returns the destination's new states, with their secrets under its key.
func (m *ResourceMove) copies(ctx context.Context) (*records.Snapshot, error) {
	if err := m.checkMayWriteNotes(); err != nil {
		return nil, err
	}
	from, to := m.source.Keys, m.Destination.Keys
	added := &records.Record{States: m.plan.Added}
	if len(added.Ciphertexts()) > 0 && !secrecy.SameKey(from.SecretsProvider, to.SecretsProvider) {
		if to.SecretsProvider == nil {
			secrets, err := m.Destination.Store.Job.NewSecrets(ctx, m.request.To)
			if err != nil {
				return nil, err
			}
			to.SecretsProvider = &secrets
		}
		var err error
		if added, err = to.Reencrypt(ctx, added, from); err != nil {
			return nil, m.refuseKeys(err)
		}
	}
	snapshot := &records.Snapshot{Resources: added.States}
	return snapshot, m.Destination.CheckFits(snapshot)
}

// checkMayWriteNotes refuses if an object still has the markers of an earlier stack that the command may not open. That stack gets
// a note too, which would fail once the two stacks are closed.
func (m *ResourceMove) checkMayWriteNotes() error {
	for _, old := range m.plan.Origins {
		for _, former := range m.source.Record(old).Ownership.Formerly {
			if err := m.source.Store.CheckServed(recorded.StackOf(former)); err != nil {
				return err
			}
		}
	}
	return nil
}

// stageCopies stages the destination's new records.
func (m *ResourceMove) stageCopies(copies *records.Snapshot) {
	m.Destination.StageResources(journal.ByURN(copies), stacks.Origin{LastRecord: m.recordToCarryOver, Edited: true})
}

// recordToCarryOver returns the source's record for one of the destination's new URNs, or nil. The object has its old markers
// until they are rewritten, so the record lists its old URN as a former one, by which the object counts as the destination's.
func (m *ResourceMove) recordToCarryOver(urn resource.URN) *records.Record {
	old, isCopy := m.plan.Origins[urn]
	if !isCopy {
		return nil
	}
	record := *m.source.Record(old)
	ownership := *record.Ownership
	// A state with a third stack's URN is only a copy of that stack's, and markers that name the URN are that stack's.
	if !m.source.Owners().IsForeign(old) {
		ownership.Formerly = lists.AppendNew([]resource.URN{old}, ownership.Formerly...)
	}
	// These two mean something only among the source's resources.
	ownership.ImportedAs, record.Position = "", 0
	record.Ownership = &ownership
	return &record
}

// copyExtensions gives the destination the provider extensions that its new states refer to.
func (m *ResourceMove) copyExtensions(ctx context.Context) error {
	for _, state := range m.plan.Added {
		if extension := m.source.Ledger.Stored(m.request.From.Key(records.KindExtension, string(state.ExtensionRef))); extension != nil {
			m.Destination.Ledger.Stage(extension.KeyIn(m.request.To), &records.Record{Kind: extension.Kind, Name: extension.Name, Value: extension.Value})
		}
	}
	return m.Destination.Ledger.Commit(ctx)
}

// writeCopies writes the destination's new records. The source first gets a note of each object, so that it never takes one back
// by its old markers.
func (m *ResourceMove) writeCopies(ctx context.Context, copies *records.Snapshot) error {
	m.stageCopies(copies)
	if err := released.WriteForMovedIn(ctx, m.Destination); err != nil {
		return err
	}
	if err := m.Destination.Ledger.Commit(ctx); err != nil {
		return err
	}
	released.RemoveForRecorded(ctx, m.Destination, func(*records.Record) bool { return true })
	return nil
}

// removeOriginals takes the moved resources, and the references to them, out of the source. The ledger removes each child before
// its parent, so whatever a kill leaves is still below one of the resources that the `handover` record lists.
func (m *ResourceMove) removeOriginals(ctx context.Context) error {
	changed := map[resource.URN]journal.Resource{}
	refersToMoved := func(state *records.State) bool {
		return slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return m.selection.Moving[resource.URN(need)] })
	}
	for urn, now := range journal.ByURN(&records.Snapshot{Resources: m.plan.Staying}) {
		if record := m.source.Record(urn); slices.ContainsFunc(record.States, refersToMoved) {
			changed[urn] = journal.Resource{States: now.States, Pending: record.Pending}
		}
	}
	for urn := range m.selection.Moving {
		// An interrupted create stays, since an object that it has made has the source's markers.
		creates := slices.DeleteFunc(slices.Clone(m.source.Record(urn).Pending), func(o records.Operation) bool { return !recorded.IsCreate(o) })
		changed[urn] = journal.Resource{Pending: creates}
	}
	m.source.StageResources(changed, stacks.Origin{LastRecord: m.source.Record, Edited: true})
	return m.source.Ledger.Commit(ctx)
}

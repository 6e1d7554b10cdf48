package session_test

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// writeLate adds a record for the queue a, as a write would that was held up until its stack had been removed.
func writeLate(t *testing.T, store *memstore.Store, record records.Record) {
	record.Kind, record.URN, record.Ownership = records.KindResource, queueURN("a"), &records.Ownership{By: records.ByRecord}
	body, err := record.Encode()
	require.NoError(t, err)
	_, err = diy.New(store).Records().Create(t.Context(), record.KeyIn(stack), body)
	require.NoError(t, err)
}

// lateCreate returns the reservation for a create of the queue a.
func lateCreate(inputs map[string]any) records.Record {
	queue := &records.State{ResourceV3: apitype.ResourceV3{URN: queueURN("a"), Type: queueURN("a").Type(), Custom: true, Inputs: inputs}}
	return records.Record{Pending: []records.Operation{{Type: apitype.OperationTypeCreating, Resource: queue, Run: "late"}}}
}

func TestAnAdoptionReplacesALateReservation(t *testing.T) {
	t.Parallel()
	source := deployedStack(t)
	snapshot, err := sessionOn(source).Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	deployment, err := snapshot.Deployment()
	require.NoError(t, err)
	store := newStack(t)
	require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, false))
	writeLate(t, store, lateCreate(nil))

	_, err = sessionOn(store).Stacks.Adopt(t.Context(), protocol.HandoverRequest{Stack: stack, File: convert[json.RawMessage](deployment), FileName: "state.json"})
	require.NoError(t, err)
	require.Equal(t, exported(t, source, stack), exported(t, store, stack))
	adopted, err := sessionOn(store).Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	require.Empty(t, adopted.Pending)
}

func TestAForcedRemovalClearsALateReservationThatIsUnderAnOldKey(t *testing.T) {
	t.Parallel()
	store := newStack(t)
	require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, false))
	writeLate(t, store, lateCreate(map[string]any{"password": map[string]any{sig.Key: sig.Secret, "ciphertext": "no key opens this"}}))
	require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), stack, nil))

	err := sessionOn(store).Stacks.RemoveStack(t.Context(), stack, false)
	require.True(t, refusal.Is(err, refusal.PendingCreate), "%v", err)
	require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, true))
	require.Nil(t, storedRecord(t, store, "a"))
}

func TestARemovedStackComesBackOnlyWithARecordThatHasAState(t *testing.T) {
	t.Parallel()
	urn := queueURN("a")
	queue := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: "a"}}
	for name, c := range map[string]struct {
		record records.Record
		exists bool
	}{
		"a reservation":  {record: records.Record{Claim: &records.Claim{Run: "late"}}},
		"a begun create": {record: lateCreate(nil)},
		"a component":    {record: records.Record{States: []*records.State{{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type()}}}}, exists: true},
		"an object":      {record: records.Record{States: []*records.State{queue}}, exists: true},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStack(t)
			require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, false))
			writeLate(t, store, c.record)

			listed, err := sessionOn(store).Store.List(t.Context(), "")
			require.NoError(t, err)
			_, describeErr := sessionOn(store).Store.Describe(t.Context(), stack)
			initErr := sessionOn(store.Clone()).Stacks.CreateStack(t.Context(), stack, nil)
			if c.exists {
				require.Equal(t, []records.Stack{stack}, listed)
				require.NoError(t, describeErr)
				require.ErrorIs(t, initErr, stacks.ErrExists)
				return
			}
			require.Empty(t, listed)
			require.ErrorIs(t, describeErr, stacks.ErrNotFound)
			require.NoError(t, initErr)

			another := records.Stack{Project: stack.Project, Name: "another"}
			require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), another, nil))
			require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), another, stack))
			require.Nil(t, storedRecord(t, store, "a"))
		})
	}
}

package session_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func TestARemovedStackComesBackOnlyWithARecordThatHasAState(t *testing.T) {
	t.Parallel()
	urn := queueURN("a")
	queue := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: "a"}}
	for name, c := range map[string]struct {
		record records.Record
		exists bool
	}{
		"a reservation":  {record: records.Record{Claim: &records.Claim{Run: "late"}}},
		"a begun create": {record: records.Record{Pending: []records.Operation{{Type: apitype.OperationTypeCreating, Resource: queue, Run: "late"}}}},
		"a component":    {record: records.Record{States: []*records.State{{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type()}}}}, exists: true},
		"an object":      {record: records.Record{States: []*records.State{queue}}, exists: true},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStack(t)
			require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, false))
			c.record.Kind, c.record.URN, c.record.Ownership = records.KindResource, urn, &records.Ownership{By: records.ByRecord}
			body, err := c.record.Encode()
			require.NoError(t, err)
			_, err = diy.New(store).Records().Create(t.Context(), c.record.KeyIn(stack), body)
			require.NoError(t, err)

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

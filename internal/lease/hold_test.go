package lease_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestTheFirstHoldStandsUntilItIsLifted(t *testing.T) {
	ctx, store := t.Context(), memstore.New()
	for i, reason := range []string{"first", "second"} {
		standing, placed, err := lease.PlaceHold(ctx, store, stack, records.Hold{Reason: reason, Runner: runner})
		require.NoError(t, err)
		require.Equal(t, i == 0, placed)
		require.Equal(t, "first", standing.Reason)
	}

	was, lifted, err := lease.LiftHold(ctx, store, stack)
	require.NoError(t, err)
	require.True(t, lifted)
	require.Equal(t, "first", was.Reason)
	hold, err := lease.ReadHold(ctx, store, stack)
	require.NoError(t, err)
	require.Nil(t, hold)
	_, lifted, err = lease.LiftHold(ctx, store, stack)
	require.NoError(t, err)
	require.False(t, lifted)
}

func TestADamagedHoldIsAnErrorAndCanBeLifted(t *testing.T) {
	ctx, store := t.Context(), memstore.New()
	_, err := store.Create(ctx, stack.HoldKey(), []byte("{"))
	require.NoError(t, err)
	_, err = lease.ReadHold(ctx, store, stack)
	require.True(t, refusal.Is(err, refusal.DamagedRecord))

	was, lifted, err := lease.LiftHold(ctx, store, stack)
	require.NoError(t, err)
	require.True(t, lifted)
	require.Nil(t, was)
}

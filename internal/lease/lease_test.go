package lease_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var (
	stack   = records.Stack{Project: "shop", Name: "dev"}
	runner  = records.Runner{User: "ada", Host: "laptop"}
	errDown = errors.New("the store is down")
)

// The ways in which a store's writes can behave.
const (
	healthy int32 = iota
	failing
	losingReplies
	slow
)

// faultyStore is a store in memory whose writes behave as mode says.
type faultyStore struct {
	*memstore.Store
	mode atomic.Int32
}

// onFakeClock runs a test with an empty store, on a clock that jumps ahead whenever everything waits.
func onFakeClock(t *testing.T, test func(t *testing.T, store *faultyStore)) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: memstore.New()}
		store.AroundWrite = func(_ string, apply func() error) error {
			switch store.mode.Load() {
			case failing:
				return errDown
			case losingReplies:
				return errors.Join(errDown, apply())
			case slow:
				time.Sleep(lease.Timeout)
			}
			return apply()
		}
		test(t, store)
	})
}

func acquire(t *testing.T, l *lease.Lease) *lease.Lease {
	require.NoError(t, l.Acquire(t.Context()))
	t.Cleanup(func() { l.Release(context.Background()) })
	return l
}

func startRun(t *testing.T, store stores.Store) *lease.Lease {
	return acquire(t, lease.New(store, stack, runner))
}

// leaveDeadRun writes a lease that nobody renews.
func leaveDeadRun(t *testing.T, store stores.Store, id string) {
	body, err := (&records.Record{Kind: records.KindRun, Name: id, Runner: &runner}).Encode()
	require.NoError(t, err)
	_, err = store.Create(t.Context(), stack.Key(records.KindRun, id), body)
	require.NoError(t, err)
}

func leased(t *testing.T, store stores.Store) []string {
	ids, err := lease.RunIDs(t.Context(), store, stack)
	require.NoError(t, err)
	return ids
}

func survey(t *testing.T, store stores.Store, notify func(string), named ...string) *lease.Tracker {
	tracker := lease.NewTracker(store, stack, notify, slog.New(slog.DiscardHandler))
	require.NoError(t, tracker.Survey(t.Context(), named))
	return tracker
}

func TestALeaseIsRenewedUntilItIsReleased(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := lease.New(store, stack, runner)
		require.Error(t, l.Confirm(t.Context()), "it is not acquired yet")
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, l.Acquire(ctx))
		cancel()

		time.Sleep(61 * time.Second)
		require.NoError(t, l.Confirm(t.Context()))
		require.Equal(t, 31, store.Writes(), "the first write and one every 2 seconds, and none for Confirm")
		require.Equal(t, []string{l.ID()}, leased(t, store))

		l.Release(t.Context())
		time.Sleep(time.Minute)
		require.Empty(t, leased(t, store))
		require.False(t, l.Active())
		require.Error(t, l.Confirm(t.Context()))
	})
}

func TestConfirmRenewsALeaseThatHasMissedItsRenewals(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := startRun(t, store)
		store.mode.Store(failing)
		time.Sleep(9 * time.Second)
		require.NoError(t, l.Confirm(t.Context()), "the last renewal is recent enough")
		time.Sleep(2 * time.Second)
		require.ErrorIs(t, l.Confirm(t.Context()), errDown)

		store.mode.Store(healthy)
		var steps sync.WaitGroup
		for range 8 {
			steps.Go(func() { assert.NoError(t, l.Confirm(t.Context())) })
		}
		steps.Wait()
		require.Greater(t, store.Writes(), 1)
	})
}

func TestConfirmDoesNotCountOnARenewalThatTookTooLong(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := startRun(t, store)
		store.mode.Store(slow)
		time.Sleep(11 * time.Second)
		require.ErrorContains(t, l.Confirm(t.Context()), "the store takes over")
	})
}

func TestALeaseOutlastsLostReplies(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := startRun(t, store)
		store.mode.Store(losingReplies)
		time.Sleep(15 * time.Second)
		store.mode.Store(healthy)
		require.NoError(t, l.Confirm(t.Context()))
	})
}

func TestReleaseRemovesALeaseWhoseAcquireSeemedToFail(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := lease.New(store, stack, runner)
		store.mode.Store(losingReplies)
		require.ErrorIs(t, l.Acquire(t.Context()), errDown)
		require.Len(t, leased(t, store), 1)
		l.Release(t.Context())
		require.Empty(t, leased(t, store))
	})
}

// The first try might have landed, and another run might have taken it for a dead run's since. But no run is known to have done so.
func TestALeaseThatIsCreatedOnlyAfterALongTimeIsGivenUpAndBlamedOnTheStore(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		tries := 0
		store.AroundWrite = func(_ string, apply func() error) error {
			if tries++; tries > 1 {
				return apply()
			}
			time.Sleep(lease.Timeout)
			return errDown
		}
		l := lease.New(store, stack, runner)
		err := l.Acquire(t.Context())
		require.ErrorContains(t, err, "the store took over")
		require.False(t, refusal.Is(err, refusal.RecordConflict))
		l.Release(t.Context())
		require.Empty(t, leased(t, store))
	})
}

func TestReleaseWaitsForARenewalThatIsOnItsWay(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		l := startRun(t, store)
		store.mode.Store(slow)
		time.Sleep(3 * time.Second)
		store.mode.Store(healthy)
		l.Release(t.Context())
		require.Equal(t, 3, store.Writes(), "the first write, the renewal and the delete")
		require.Empty(t, leased(t, store))
	})
}

func TestARunThatWasTakenOverStaysSo(t *testing.T) {
	for name, comesBack := range map[string]bool{"its lease is gone": false, "a delayed write has brought its lease back": true} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, store *faultyStore) {
				l := startRun(t, store)
				key := stack.Key(records.KindRun, l.ID())
				first, err := store.Get(t.Context(), key)
				require.NoError(t, err)
				require.NoError(t, store.Delete(t.Context(), key, first.Version))
				if comesBack {
					_, err = store.Create(t.Context(), key, first.Body)
					require.NoError(t, err)
				}
				writes := store.Writes()

				time.Sleep(lease.Timeout)
				require.True(t, refusal.Is(l.Confirm(t.Context()), refusal.RecordConflict))
				require.Equal(t, writes, store.Writes())
			})
		})
	}
}

package lease_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

func TestASurveyKnowsWhichOfTheNamedRunsHaveEnded(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		running := startRun(t, store)
		tracker := survey(t, store, nil, running.ID(), "finished")
		require.True(t, tracker.EndedBeforeSurvey("finished"))
		require.False(t, tracker.Ended(running.ID()))
		require.False(t, tracker.Ended("newer"), "a run that no record named may have started since")

		running.Release(t.Context())
		alive, err := tracker.Live(t.Context(), running.ID())
		require.NoError(t, err)
		require.Nil(t, alive)
		require.True(t, tracker.Ended(running.ID()))
		require.False(t, tracker.EndedBeforeSurvey(running.ID()))
	})
}

func TestARunIsAliveOnceItsLeaseIsNewOrRenewed(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		older := startRun(t, store)
		tracker := survey(t, store, func(text string) { t.Errorf("a healthy run caused the notice %q", text) })
		for _, run := range []*lease.Lease{startRun(t, store), older} {
			alive, err := tracker.Live(t.Context(), run.ID())
			require.NoError(t, err)
			require.Equal(t, lease.Blocker(stack, run.ID(), runner), alive)
		}
	})
}

func TestADeadRunLosesItsLeaseAfterTheTimeout(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		leaveDeadRun(t, store, "dead")
		time.Sleep(time.Hour)
		var notices []string
		tracker, began := survey(t, store, func(text string) { notices = append(notices, text) }), time.Now()
		alive, err := tracker.Live(t.Context(), "dead")
		require.NoError(t, err)
		require.Nil(t, alive)
		require.Equal(t, lease.Timeout, time.Since(began), "only the silence that this run has seen counts")
		require.Len(t, notices, 1)
		require.Empty(t, leased(t, store))
	})
}

func TestRemoveExpiredLeavesLeasesThatMayBeAlive(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		own, other := startRun(t, store), startRun(t, store)
		leaveDeadRun(t, store, "dead")
		tracker := survey(t, store, nil)
		time.Sleep(lease.Timeout - time.Second)
		tracker.RemoveExpired(t.Context(), own)
		require.Len(t, leased(t, store), 3)

		time.Sleep(time.Second)
		tracker.RemoveExpired(t.Context(), own)
		require.ElementsMatch(t, []string{own.ID(), other.ID()}, leased(t, store))
	})
}

func TestWhichRunsMayStart(t *testing.T) {
	type constructor func(stores.Store, records.Stack, records.Runner) *lease.Lease
	for name, test := range map[string]struct {
		first, second constructor
		refused       bool
	}{
		"two ordinary runs":                      {lease.New, lease.New, false},
		"an exclusive run after an ordinary one": {lease.New, lease.NewExclusive, true},
		"an ordinary run after an exclusive one": {lease.NewExclusive, lease.New, true},
		"two exclusive runs":                     {lease.NewExclusive, lease.NewExclusive, true},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, store *faultyStore) {
				first := acquire(t, test.first(store, stack, runner))
				tracker := survey(t, store, nil)
				second := acquire(t, test.second(store, stack, runner))
				err := tracker.CheckMayStart(t.Context(), second)
				if !test.refused {
					require.NoError(t, err)
					return
				}
				var refused *refusal.Error
				require.ErrorAs(t, err, &refused)
				require.Equal(t, []refusal.Blocker{*lease.Blocker(stack, first.ID(), runner)}, refused.Blockers)
				require.ErrorContains(t, err, "(run "+strings.TrimPrefix(first.ID(), "exclusive-")[:8]+")")

				first.Release(t.Context())
				require.NoError(t, tracker.CheckMayStart(t.Context(), second))
			})
		})
	}
}

func TestAwaitEndOutwaitsALiveRun(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		running := startRun(t, store)
		blocker := *lease.Blocker(stack, running.ID(), runner)
		ctx, cancel := context.WithTimeout(t.Context(), 3*lease.Timeout)
		defer cancel()
		require.ErrorIs(t, lease.AwaitEnd(ctx, store, blocker), context.DeadlineExceeded)

		running.Release(t.Context())
		require.NoError(t, lease.AwaitEnd(t.Context(), store, blocker))
	})
}

func TestWatchTellsLiveRunsFromSilentOnesAndRemovesNone(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		running := acquire(t, lease.NewExclusive(store, stack, runner))
		leaveDeadRun(t, store, "dead")
		runs, err := lease.Watch(t.Context(), store, stack, []string{running.ID(), "finished", "dead"}, 2*lease.Timeout)
		require.NoError(t, err)
		require.Equal(t, []lease.Run{{ID: "dead", Runner: runner}, {ID: running.ID(), Runner: runner, Exclusive: true, Renewed: true}}, runs)
		require.Len(t, leased(t, store), 2)
	})
}

func TestLeaseholdersSkipLitterAndReportEachDamagedLease(t *testing.T) {
	onFakeClock(t, func(t *testing.T, store *faultyStore) {
		leaveDeadRun(t, store, "whole")
		for _, name := range []string{".DS_Store", "whole~", "torn", "torn-too"} {
			_, err := store.Create(t.Context(), stack.RunsPrefix()+name, []byte("{"))
			require.NoError(t, err)
		}
		runs, err := lease.Leaseholders(t.Context(), store, stack)
		require.Equal(t, []refusal.Blocker{*lease.Blocker(stack, "whole", runner)}, runs)
		var refused *refusal.Error
		require.ErrorAs(t, err, &refused)
		require.Equal(t, refusal.DamagedRecord, refused.Name)
		require.Len(t, refused.Items, 2)
	})
}

package host

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/storeio"
)

// ask makes a request that the store answers after some time.
func ask(ctx context.Context, p *patience, takes time.Duration) error {
	err := p.around(ctx, storeio.Request{}, func(ctx context.Context) error {
		select {
		case <-time.After(takes):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return err
}

func TestOneSlowAnswerDoesNotFailAStoppingRun(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p := newPatience()
		require.NoError(t, ask(t.Context(), p, time.Hour), "the run has not been told to stop")
		p.runIsStopping()
		require.ErrorIs(t, ask(t.Context(), p, time.Hour), errStoppedWaiting)
		require.NoError(t, ask(t.Context(), p, 100*time.Millisecond), "the store is healthy again at once")
		require.NoError(t, ask(t.Context(), p, 2*time.Second))

		for range 2 {
			require.ErrorIs(t, ask(t.Context(), p, time.Hour), errStoppedWaiting)
		}
		time.Sleep(10 * time.Second)
		require.NoError(t, ask(t.Context(), p, 2*time.Second), "the outage ended while a create was running")
	})
}

// The clock is synctest's.
func TestAStoppingRunDoesNotWaitForEachRequestOfAnOutage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p, started := newPatience(), time.Now()
		p.runIsStopping()
		for range 100 {
			require.ErrorIs(t, ask(t.Context(), p, time.Hour), errStoppedWaiting)
		}
		require.Less(t, time.Since(started), 2*stoppingPatience)
	})
}

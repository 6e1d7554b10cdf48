package stacks_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// readingAhead deploys dev, and returns a command that has finished its first early reads, and the count of its requests since.
func (w *world) readingAhead(expected protocol.Expected) (*stacks.Store, *atomic.Int64) {
	w.t.Helper()
	w.deploy(root(map[string]any{"port": 80.0}), queue("a"))
	var requests atomic.Int64
	w.before = func(storeio.Request) error { requests.Add(1); return nil }
	w.settings.Expected = &expected
	command := w.command()
	command.ReadAhead(w.ctx)
	synctest.Wait()
	requests.Store(0)
	return command, &requests
}

func (w *world) describe(command *stacks.Store) {
	w.t.Helper()
	_, err := command.Describe(w.ctx, dev)
	require.NoError(w.t, err)
	synctest.Wait()
}

func (w *world) urnsForUpdate(command *stacks.Store) []resource.URN {
	w.t.Helper()
	stack, err := command.OpenForUpdate(w.ctx, dev)
	require.NoError(w.t, err)
	snapshot, err := stack.Snapshot()
	require.NoError(w.t, err)
	return urnsOf(snapshot)
}

func TestAnEarlyReadAnswersTheCLIOnce(t *testing.T) {
	runInWorld(t, "the outputs", func(t *testing.T, w *world) {
		command, requests := w.readingAhead(protocol.Expected{Stack: dev, OnlyOutputs: true})
		w.describe(command)
		snapshot, err := command.ReadOutputs(w.ctx, dev)
		require.NoError(t, err)
		require.Equal(t, map[string]any{"port": 80.0}, snapshot.Resources[0].Outputs)
		require.Zero(t, requests.Load())
		w.describe(command)
		require.NotZero(t, requests.Load())
	})
	runInWorld(t, "the records", func(t *testing.T, w *world) {
		command, requests := w.readingAhead(protocol.Expected{Stack: dev})
		w.describe(command)
		requests.Store(0)
		require.ElementsMatch(t, []resource.URN{dev.RootURN(), queueURN("a")}, w.urnsForUpdate(command))
		require.Zero(t, requests.Load())
	})
}

func TestARunDoesNotStartFromAnEarlyReadThatIsOutOfDate(t *testing.T) {
	addQueue := func(w *world, stack *stacks.Stack) {
		require.NoError(w.t, stack.PrepareToChange(w.ctx))
		w.commit(stack, queue("b"))
		stack.Ledger.Release(w.ctx)
	}
	runInWorld(t, "after the command's own write", func(t *testing.T, w *world) {
		command, _ := w.readingAhead(protocol.Expected{Stack: dev})
		w.describe(command)
		stack, err := command.Open(w.ctx, dev)
		require.NoError(t, err)
		addQueue(w, stack)
		require.Contains(t, w.urnsForUpdate(command), queueURN("b"))
	})
	runInWorld(t, "after a wait for the user", func(t *testing.T, w *world) {
		command, _ := w.readingAhead(protocol.Expected{Stack: dev})
		w.describe(command)
		addQueue(w, w.open())
		time.Sleep(time.Minute)
		require.Contains(t, w.urnsForUpdate(command), queueURN("b"))
	})
	runInWorld(t, "before the job has been told of the stack", func(t *testing.T, w *world) {
		command, _ := w.readingAhead(protocol.Expected{Stack: dev})
		addQueue(w, w.open())
		w.describe(command)
		require.Contains(t, w.urnsForUpdate(command), queueURN("b"))
	})
}

func TestAStackThatIsNotServedIsNotReadEarly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.before = func(request storeio.Request) error {
			t.Errorf("requested %s", request.Key)
			return nil
		}
		w.serves, w.settings.Expected = func(records.Stack) bool { return false }, &protocol.Expected{Stack: dev, OnlyOutputs: true}
		w.command().ReadAhead(w.ctx)
		synctest.Wait()
	})
}

package stacks_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

func TestOnlyAStackWhoseStateIsInRecordsMayBeChanged(t *testing.T) {
	t.Parallel()
	stock, empty, pending := holding(queue("stock")), holding(), records.Snapshot{Pending: creating("stock")}
	adopt, eject := stacks.Adoption(dev), stacks.Ejection(dev)
	for name, c := range map[string]struct {
		hasRecords  bool
		stockWrote  *records.Snapshot
		move        *stacks.Move
		keptByStock bool
		refused     refusal.Name
		state       []resource.URN
	}{
		"plunge's stack":                 {hasRecords: true, state: []resource.URN{queueURN("recorded")}},
		"an empty stock stack":           {stockWrote: &empty},
		"a stock stack":                  {stockWrote: &stock, keptByStock: true, refused: refusal.AdoptionRequired, state: urnsOf(&stock)},
		"a stock stack's pending create": {stockWrote: &pending, keptByStock: true, refused: refusal.AdoptionRequired},
		"records and a stock checkpoint": {
			hasRecords: true, stockWrote: &stock, refused: refusal.StockCheckpoint, state: []resource.URN{queueURN("recorded")},
		},
		"records and an empty stock checkpoint": {
			hasRecords: true, stockWrote: &empty, refused: refusal.StockCheckpoint, state: []resource.URN{queueURN("recorded")},
		},
		"half an adoption": {
			hasRecords: true, stockWrote: &stock, move: &adopt, keptByStock: true, refused: refusal.HandoverRefused, state: urnsOf(&stock),
		},
		"an ejection that has not written the checkpoint": {
			hasRecords: true, move: &eject, refused: refusal.HandoverRefused, state: []resource.URN{queueURN("recorded")},
		},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			if c.hasRecords {
				w.deploy(queue("recorded"))
			}
			if c.stockWrote != nil {
				w.stockWrites(*c.stockWrote)
			}
			if c.move != nil {
				w.beginMove(*c.move)
			}
			writes, stack := w.files.Writes(), w.open()
			require.Equal(t, c.keptByStock, stack.KeptByStock())
			require.Equal(t, c.state, w.storedURNs())
			requireRefusal(t, c.refused, stack.CheckOurs())
			if c.refused != "" {
				requireRefusal(t, c.refused, stack.PrepareToChange(w.ctx))
				requireRefusal(t, c.refused, stack.TakeExclusive(w.ctx))
			}
			require.Equal(t, writes, w.files.Writes())
		})
	}
}

func TestTheFirstChangeTakesOverAnEmptyStockStack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stock records.Snapshot
		salt  string
	}{
		"it keeps its secrets provider":               {holding(), "own"},
		"with none, it gets the configuration file's": {records.Snapshot{}, "in the file"},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.job.saltInFile = "in the file"
			w.stockWrites(c.stock)
			require.NoError(t, w.open().PrepareToChange(w.ctx))
			require.Contains(t, w.contents(""), standingLock)
			require.True(t, w.checkpoint().Ours)
			require.Equal(t, c.salt, saltOf(w.checkpoint().Snapshot.Secrets))
			require.Contains(t, w.contents("")[secretsKey], c.salt)
		})
	}
}

func TestAChangePutsBackWhatIsMissing(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"the lock": standingLock, "the checkpoint": checkpointKey, "the secrets record": secretsKey} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.deploy(root(map[string]any{"url": "a"}))
			w.remove(key)
			w.job.saltInFile = "other"
			require.NoError(t, w.open().PrepareToChange(w.ctx))
			require.Contains(t, w.contents(""), key)
			require.Equal(t, "own", saltOf(w.open().Keys.SecretsProvider))
			require.Equal(t, map[string]any{"url": "a"}, w.checkpoint().Snapshot.Resources[0].Outputs)
		})
	}
}

func TestAChangeIsRefusedIfStockPulumiHasDeployedSinceTheStackWasRead(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.stockWrites(holding())
		stack := w.open()
		w.stockWrites(holding(queue("stock")))
		requireRefusal(t, refusal.AdoptionRequired, stack.PrepareToChange(w.ctx))
		require.Equal(t, []resource.URN{queueURN("stock")}, urnsOf(w.checkpoint().Snapshot))
		require.Empty(t, w.contents(recordsPrefix))
	})
}

func TestAChangeDoesNotBringBackARemovedStack(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(queue("a"))
		stack := w.open()
		w.remove("")
		require.ErrorContains(t, stack.PrepareToChange(w.ctx), "removed or renamed")
		require.Empty(t, w.contents(""))
	})
}

func TestALockOfStockPulumisStopsAChange(t *testing.T) {
	t.Parallel()
	runInWorld(t, "held already", func(t *testing.T, w *world) {
		w.stockWrites(holding())
		w.put(stockLock, "{}")
		before := w.contents("")
		requireRefusal(t, refusal.StockCheckpoint, w.open().PrepareToChange(w.ctx))
		require.Equal(t, before, w.contents(""))
	})
	runInWorld(t, "taken at the same moment as plunge's", func(t *testing.T, w *world) {
		w.stockWrites(holding())
		w.before = func(request storeio.Request) error {
			if request.Operation == "create" && request.Key == standingLock {
				w.put(stockLock, "{}")
			}
			return nil
		}
		requireRefusal(t, refusal.StockCheckpoint, w.open().PrepareToChange(w.ctx))
		require.False(t, w.checkpoint().Ours)
	})
}

func TestADamagedCheckpointIsReplacedUnlessItMayHoldStockPulumisState(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		body    string
		arrange func(*world)
		refused refusal.Name
	}{
		"under plunge's lock":       {halfAFile, func(*world) {}, ""},
		"empty, with the lock gone": {"", func(w *world) { w.remove(standingLock) }, ""},
		"with the lock gone":        {halfAFile, func(w *world) { w.remove(standingLock) }, refusal.StockCheckpoint},
		"under stock Pulumi's lock": {"", func(w *world) { w.put(stockLock, "{}") }, refusal.StockCheckpoint},
		"during a move":             {halfAFile, func(w *world) { w.beginMove(stacks.Ejection(dev)) }, refusal.StockCheckpoint},
		"empty, during a move":      {"", func(w *world) { w.beginMove(stacks.Ejection(dev)) }, refusal.StockCheckpoint},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.deploy(queue("a"))
			w.put(checkpointKey, c.body)
			c.arrange(w)
			before, stack := w.contents(""), w.open()
			if c.refused != "" {
				requireRefusal(t, c.refused, stack.ClearDamagedCheckpoint(w.ctx))
				require.Equal(t, before, w.contents(""))
				return
			}
			require.NoError(t, stack.PrepareToChange(w.ctx))
			require.True(t, w.checkpoint().Ours)
			require.Equal(t, []string{c.body}, slices.Collect(maps.Values(w.contents(".pulumi/backups/shop/dev/"))))
		})
	}
}

func TestTheCheckpointHoldsOnlyTheRootAndItsOutputs(t *testing.T) {
	t.Parallel()
	runInWorld(t, "an ordinary root", func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "a"}), queue("a"))
		published := w.checkpoint().Snapshot
		require.Equal(t, []resource.URN{dev.RootURN()}, urnsOf(published))
		require.Equal(t, map[string]any{"url": "a"}, published.Resources[0].Outputs)
		require.Equal(t, "own", saltOf(published.Secrets))
	})
	runInWorld(t, "a root that would fail Pulumi's integrity check alone", func(t *testing.T, w *world) {
		dependent := root(nil)
		dependent.Dependencies = []resource.URN{queueURN("a")}
		w.deploy(dependent, queue("a"))
		require.Empty(t, w.checkpoint().Snapshot.Resources)
	})
}

func TestPublishWritesOnlyWhenTheCheckpointHasSomethingToGain(t *testing.T) {
	t.Parallel()
	runInWorld(t, "nothing has changed", func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "a"}))
		writes := w.files.Writes()
		require.NoError(t, w.open().Publish(w.ctx))
		require.Equal(t, writes, w.files.Writes())
	})
	runInWorld(t, "a changed resource moves the time of the last update", func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "a"}))
		time.Sleep(time.Hour)
		stack := w.open()
		w.commit(stack, queue("a"))
		require.NoError(t, stack.Publish(w.ctx))
		require.WithinDuration(t, time.Now(), w.checkpoint().Snapshot.Manifest.Time, 0)
		require.Equal(t, map[string]any{"url": "a"}, w.checkpoint().Snapshot.Resources[0].Outputs)
	})
	runInWorld(t, "a killed run did not publish its outputs", func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "a"}))
		w.commit(w.open(), root(map[string]any{"url": "b"}))
		require.NoError(t, w.open().Publish(w.ctx))
		require.Equal(t, map[string]any{"url": "b"}, w.checkpoint().Snapshot.Resources[0].Outputs)
	})
	runInWorld(t, "the checkpoint lacks the provider that stops stock Pulumi", func(t *testing.T, w *world) {
		w.deploy()
		w.put(checkpointKey, `{"version": 3, "checkpoint": {"stack": "organization/shop/dev"}, "plunge": "marked"}`)
		require.NoError(t, w.open().Publish(w.ctx))
		require.Contains(t, w.contents("")[checkpointKey], "pulumi:providers:plunge")
	})
}

func TestPublishKeepsTheOutputsThatAnotherRunHasWritten(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "old"}))
		slow, fast := w.open(), w.open()
		w.commit(slow, queue("a"))
		w.commit(fast, root(map[string]any{"url": "new"}))
		require.NoError(t, fast.Publish(w.ctx))
		require.NoError(t, slow.Publish(w.ctx))
		require.Equal(t, map[string]any{"url": "new"}, w.checkpoint().Snapshot.Resources[0].Outputs)
	})
}

func TestACheckpointThatStockPulumiWroteDuringARunIsNotOverwritten(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(root(nil))
		stack := w.open()
		w.commit(stack, queue("a"))
		w.stockWrites(holding(queue("stock")))
		requireRefusal(t, refusal.StockCheckpoint, stack.Publish(w.ctx))
		require.ErrorIs(t, stack.PublishOver(w.ctx, stack.Checkpoint, nil), stores.ErrConflict)
		require.Equal(t, []resource.URN{queueURN("stock")}, urnsOf(w.checkpoint().Snapshot))
	})
}

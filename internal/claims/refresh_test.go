package claims

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// countingReads counts the reads of one key.
type countingReads struct {
	stores.Store
	key   string
	reads atomic.Int64
}

func (s *countingReads) Get(ctx context.Context, key string) (stores.Object, error) {
	if key == s.key {
		s.reads.Add(1)
	}
	return s.Store.Get(ctx, key)
}

func TestARefreshOfManyRecordsReadsALiveRunsLeaseOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store, names := t.Context(), memstore.New(), strings.Split("abcdefgh", "")
		other, err := Read(ctx, store, testStack, Options{})
		require.NoError(t, err)
		defer other.Release(ctx)
		for _, name := range names {
			other.Stage(keyFor(name), queue(name))
		}
		require.NoError(t, other.Commit(ctx))
		for _, name := range names {
			updating := queue(name)
			updating.Pending = []records.Operation{{Type: apitype.OperationTypeUpdating, Resource: updating.States[0], Run: other.RunID()}}
			other.Stage(keyFor(name), updating)
		}
		require.NoError(t, other.Commit(ctx))

		counted := &countingReads{Store: store, key: testStack.Key(records.KindRun, other.RunID())}
		refresh, err := Read(ctx, counted, testStack, Options{})
		require.NoError(t, err)
		defer refresh.Release(ctx)
		refresh.SetFromUpdate()
		require.NoError(t, refresh.ensureLease(ctx))
		// The other run renews its lease meanwhile, so one read shows that it is alive.
		time.Sleep(3 * time.Second)
		counted.reads.Store(0)
		for _, name := range names {
			refresh.Stage(keyFor(name), withState(queue(name), func(s *records.State) { s.Inputs = map[string]any{"size": 2.0} }))
		}
		require.NoError(t, refresh.Commit(ctx))
		require.EqualValues(t, 1, counted.reads.Load())
		for _, name := range names {
			record, err := ReadOne(ctx, store, testStack, keyFor(name))
			require.NoError(t, err)
			require.Empty(t, record.States[0].Inputs)
		}
	})
}

package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// careless is a service that ignores the conditions of its writes.
type careless struct{ *memory }

func (c careless) Put(ctx context.Context, key string, body []byte, _ stores.Version) (stores.Version, error) {
	now, _ := c.Store.Get(ctx, key)
	return c.memory.Put(ctx, key, body, now.Version)
}

func TestTheProofsVerdictIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		ignoresDeletes, ignoresWrites bool
	}{
		"every condition is enforced":     {},
		"a delete's condition is ignored": {ignoresDeletes: true},
		"a write's condition is ignored":  {ignoresWrites: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := &memory{Store: memstore.New(), ignoresDeleteCondition: c.ignoresDeletes}
			bucket := &Bucket{Service: m, Custom: true}
			if c.ignoresWrites {
				bucket.Service = careless{m}
			}
			s := New(bucket, Options{Probes: "probes/", Use: func(string) Use { return Once }})
			for _, sendsRequests := range []bool{true, false} {
				tombstones, err := s.Prove(t.Context())
				require.Equal(t, c.ignoresDeletes, tombstones)
				require.Equal(t, c.ignoresWrites, refusal.Is(err, refusal.ContractRefused))
				require.Equal(t, c.ignoresWrites, err != nil)
				require.Equal(t, sendsRequests, m.requests.Swap(0) > 0)
			}
			left, err := m.List(t.Context(), "")
			require.NoError(t, err)
			require.Empty(t, left, "the scratch key is removed")
		})
	}
}

func TestCallsWaitForAProofThatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errBroken := errors.New("broken")
		firstAnswer := make(chan error)
		var asked atomic.Bool
		m := &memory{ignoresDeleteCondition: true, before: func(context.Context) error {
			if asked.Swap(true) {
				return nil
			}
			return <-firstAnswer
		}}
		s := over(m)
		create := func(ctx context.Context, key string) <-chan error {
			result := make(chan error, 1)
			go func() {
				_, err := s.Create(ctx, key, []byte("x"))
				result <- err
			}()
			synctest.Wait()
			return result
		}
		impatient, giveUp := context.WithCancel(t.Context())
		first, second, third := create(t.Context(), "a"), create(impatient, "b"), create(t.Context(), "c")
		assert.EqualValues(t, 1, m.requests.Load(), "nothing is written before the verdict")

		giveUp()
		assert.ErrorIs(t, <-second, context.Canceled, "a call can stop waiting")

		firstAnswer <- errBroken
		assert.ErrorIs(t, <-first, errBroken)
		assert.NoError(t, <-third, "an attempt that reached no verdict is made again")
	})
}

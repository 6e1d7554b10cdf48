package remote

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
)

// In a traced bucket a delete is two requests, and a create may fall on either side of the second.
func TestACreateMeetsATombstoneThatIsBeingRemoved(t *testing.T) {
	for removedBefore := int64(1); removedBefore <= 4; removedBefore++ {
		m := &memory{Store: memstore.New()}
		store := New(&Bucket{Service: m, NeedsTombstones: true}, Options{Use: func(string) Use { return Reused }})
		version, err := m.Create(t.Context(), "key", []byte(tombstone))
		require.NoError(t, err)
		m.before = func(ctx context.Context) error {
			if m.requests.Load() == removedBefore {
				_ = m.Store.Delete(ctx, "key", version)
			}
			return nil
		}
		_, err = store.Create(t.Context(), "key", []byte("new"))
		require.NoError(t, err, "removed before request %d", removedBefore)
		object, err := store.Get(t.Context(), "key")
		require.NoError(t, err)
		require.Equal(t, "new", string(object.Body))
	}
}

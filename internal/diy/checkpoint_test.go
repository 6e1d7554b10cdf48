package diy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/records"
)

func TestOfSeveralCheckpointsTheLastWrittenCounts(t *testing.T) {
	store, stack := memstore.New(), records.Stack{Project: "shop", Name: "dev"}
	for extension, year := range map[string]string{".json": "2024", ".json.gz": "2026", ".json.zst": "2025"} {
		key := baseKey(stack) + extension
		body, err := marshalerFor(key).Marshal(checkpointFile{Version: 3, Checkpoint: checkpointBody{
			Latest: []byte(`{"manifest": {"time": "` + year + `-01-01T00:00:00Z"}}`),
		}})
		require.NoError(t, err)
		_, err = store.Create(t.Context(), key, body)
		require.NoError(t, err)
	}
	checkpoint, err := New(store).Checkpoint(t.Context(), stack)
	require.NoError(t, err)
	require.Equal(t, ".pulumi/stacks/shop/dev.json.gz", checkpoint.Key)
}

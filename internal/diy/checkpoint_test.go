package diy

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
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

func stateOf(resourceType tokens.Type) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: resource.NewURN("dev", "shop", "", resourceType, "name"), Type: resourceType}}
}

// checkpointOf returns the bytes of the stack's checkpoint with those states.
func checkpointOf(t *testing.T, mark string, states ...*records.State) string {
	store := memstore.New()
	require.NoError(t, New(store).writeCheckpoint(t.Context(), dev, nil, &records.Snapshot{Resources: states}, mark))
	return contentOf(t, store)[devCheckpoint]
}

func TestWhoWroteACheckpoint(t *testing.T) {
	root, queue, stop := stateOf(resource.RootStackType), stateOf("a:b:Queue"), stopProvider(dev)
	for name, c := range map[string]struct {
		body           string
		ours, outdated bool
		resources      int
	}{
		"plunge":                         {checkpointOf(t, plungeMark, root, stop), true, false, 1},
		"plunge, without the stop":       {checkpointOf(t, plungeMark, root), true, true, 1},
		"stock, after it was stopped":    {checkpointOf(t, "", root, stop), true, true, 1},
		"stock":                          {checkpointOf(t, "", root, queue), false, false, 2},
		"stock, which added a resource":  {checkpointOf(t, "", root, stop, queue), false, false, 3},
		"stock, which renamed the stack": {checkpointOf(t, "", root, stopProvider(records.Stack{Project: "shop", Name: "old"})), false, false, 2},
		"stock, before the first update": {`{"version": 3, "checkpoint": {"stack": "organization/shop/dev"}}`, false, false, 0},
	} {
		checkpoint, err := New(storeWith(t, files{devCheckpoint: c.body})).Checkpoint(t.Context(), dev)
		require.NoError(t, err, name)
		require.Equal(t, c.ours, checkpoint.Ours, name)
		require.Equal(t, c.outdated, checkpoint.Outdated, name)
		require.Len(t, checkpoint.Snapshot.Resources, c.resources, name)
	}
}

func TestACheckpointIsWrittenOnlyOverTheOneThatWasRead(t *testing.T) {
	ctx, store := t.Context(), storeWith(t, files{devCheckpoint: checkpointOf(t, ""), devCheckpoint + attributesSuffix: "its checksum"})
	backend := New(store)
	read, err := backend.Checkpoint(ctx, dev)
	require.NoError(t, err)
	require.ErrorIs(t, backend.Publish(ctx, dev, nil, &records.Snapshot{}), stores.ErrConflict)

	require.NoError(t, backend.Publish(ctx, dev, read, &records.Snapshot{}))
	require.NotContains(t, contentOf(t, store), devCheckpoint+attributesSuffix)
	require.ErrorIs(t, backend.HandBack(ctx, dev, read, &records.Snapshot{}), stores.ErrConflict)

	read, err = backend.Checkpoint(ctx, dev)
	require.NoError(t, err)
	require.True(t, read.Ours)
	require.NoError(t, backend.HandBack(ctx, dev, read, &records.Snapshot{}))
	require.NotContains(t, contentOf(t, store)[devCheckpoint], "plunge")
}

func TestParseState(t *testing.T) {
	const resources = `{"resources": [{"urn": "urn:pulumi:dev::shop::a:b:Queue::name", "type": "a:b:Queue"}]}`
	for name, c := range map[string]struct{ body, refused string }{
		"an export":                 {body: `{"version": 3, "deployment": ` + resources + `}`},
		"an export of version 1":    {body: `{"version": 1, "deployment": ` + resources + `}`},
		"a checkpoint":              {body: checkpointOf(t, "", stateOf("a:b:Queue"))},
		"a checkpoint of version 2": {body: `{"version": 2, "checkpoint": {"latest": ` + resources + `}}`},
		"a later version":           {`{"version": 99, "deployment": ` + resources + `}`, "version 99"},
		"plunge's own checkpoint":   {checkpointOf(t, plungeMark), "plunge stack export"},
	} {
		snapshot, err := ParseState(t.Context(), []byte(c.body))
		if c.refused != "" {
			require.ErrorContains(t, err, c.refused, name)
			continue
		}
		require.NoError(t, err, name)
		require.Len(t, snapshot.Resources, 1, name)
		require.Equal(t, stateOf("a:b:Queue").URN, snapshot.Resources[0].URN, name)
	}
}

func TestADamagedCheckpointIsMovedWithItsBytes(t *testing.T) {
	for body, empty := range map[string]bool{"": true, "\x00\x00\n": true, `{"version": 3, "chec`: false} {
		store := storeWith(t, files{devCheckpoint: body, devCheckpoint + attributesSuffix: "its checksum"})
		damaged, err := New(store).DamagedCheckpoints(t.Context(), dev)
		require.NoError(t, err)
		require.Len(t, damaged, 1)
		require.Equal(t, devCheckpoint, damaged[0].Key())
		require.Equal(t, empty, damaged[0].IsEmpty())

		backup, err := New(store).MoveToBackups(t.Context(), dev, damaged[0])
		require.NoError(t, err)
		require.Equal(t, files{backup: body}, contentOf(t, store))
	}
	damaged, err := New(storeWith(t, files{devCheckpoint: checkpointOf(t, "")})).DamagedCheckpoints(t.Context(), dev)
	require.NoError(t, err)
	require.Empty(t, damaged)
}

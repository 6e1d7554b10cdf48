package diy

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var dev = records.Stack{Project: "shop", Name: "dev"}

const (
	devCheckpoint = ".pulumi/stacks/shop/dev.json"
	devSecrets    = ".pulumi/records/stacks/shop/dev/secrets"
)

// files is the content of a store, by key.
type files map[string]string

func storeWith(t *testing.T, content files) stores.Store {
	store := memstore.New()
	for key, body := range content {
		_, err := store.Create(t.Context(), key, []byte(body))
		require.NoError(t, err)
	}
	return store
}

func contentOf(t *testing.T, store stores.Store) files {
	entries, err := store.List(t.Context(), "")
	require.NoError(t, err)
	content := files{}
	for _, entry := range entries {
		object, err := store.Get(t.Context(), entry.Key)
		require.NoError(t, err)
		content[entry.Key] = string(object.Body)
	}
	return content
}

func TestCheckLayout(t *testing.T) {
	for name, c := range map[string]struct {
		content files
		want    string
	}{
		"an empty store":                  {},
		"projects, declared":              {content: files{metaKey: "version: 1"}},
		"projects, undeclared":            {content: files{devCheckpoint: "{}"}},
		"a checkpoint with no project":    {files{".pulumi/stacks/dev.json.gz": ""}, "LegacyLayoutError"},
		"the old layout, declared":        {files{metaKey: "version: 0"}, "LegacyLayoutError"},
		"a later layout":                  {files{metaKey: "version: 2"}, "upgrade plunge"},
		"a damaged file":                  {files{metaKey: "["}, "read .pulumi/meta.yaml"},
		"a damaged file, beside records":  {content: files{metaKey: "[", devSecrets: ""}},
		"an emptied file, beside records": {content: files{metaKey: "", devSecrets: ""}},
	} {
		err := New(storeWith(t, c.content)).CheckLayout(t.Context())
		if c.want == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestStacksAreFoundByTheirCheckpointsOrRecords(t *testing.T) {
	backend := New(storeWith(t, files{
		devCheckpoint: "", devCheckpoint + ".gz": "", devSecrets: "",
		".pulumi/stacks/shop2/prod.json.zst":                 "",
		".pulumi/records/stacks/shop/lost/resources/queue-1": "",
		// None of these shows a stack.
		".pulumi/stacks/shop/old.json.bak": "", ".pulumi/stacks/shop/old.pulumi-tags": "", ".pulumi/stacks/shop/bad name.json": "",
		".pulumi/records/stacks/shop/litter/resources/.DS_Store": "",
	}))
	lost, prod := records.Stack{Project: "shop", Name: "lost"}, records.Stack{Project: "shop2", Name: "prod"}
	for project, want := range map[string][]records.Stack{"": {dev, lost, prod}, "shop": {dev, lost}, "none": nil} {
		stacks, err := backend.Stacks(t.Context(), project, func(records.Stack) bool { return true })
		require.NoError(t, err)
		require.Equal(t, want, stacks, project)
	}
}

func TestTags(t *testing.T) {
	store := storeWith(t, nil)
	for _, tags := range []map[apitype.StackTagName]string{{"team": "sales"}, {"cost": "7"}, nil} {
		require.NoError(t, New(store).SetTags(t.Context(), dev, tags))
		read, err := New(store).Tags(t.Context(), dev)
		require.NoError(t, err)
		require.Equal(t, tags, read)
	}
	require.Empty(t, contentOf(t, store), "no tags need no file")
}

func TestPlungesLockIsToldFromStocks(t *testing.T) {
	const stocks = ".pulumi/locks/organization/shop/dev/1234.json"
	backend := New(storeWith(t, files{stocks: "", stocks + attributesSuffix: "", ".pulumi/locks/organization/shop/dev2/5678.json": ""}))
	for _, locked := range []bool{true, true, false, false} {
		change := backend.UnlockForStock
		if locked {
			change = backend.LockOutStock
		}
		require.NoError(t, change(t.Context(), dev))
		stock, standing, err := backend.Locks(t.Context(), dev)
		require.NoError(t, err)
		require.Equal(t, []string{stocks}, stock)
		require.Equal(t, locked, standing)
	}
}

func TestRemoveLeavesRecordsAndOtherStacks(t *testing.T) {
	store := storeWith(t, files{
		devCheckpoint: "", devCheckpoint + attributesSuffix: "", devCheckpoint + ".zst": "", ".pulumi/stacks/shop/dev.pulumi-tags": "", lockKey(dev): "",
		devSecrets: "kept", ".pulumi/stacks/shop/dev2.json": "kept",
	})
	require.NoError(t, New(store).Remove(t.Context(), dev))
	require.Equal(t, files{devSecrets: "kept", ".pulumi/stacks/shop/dev2.json": "kept"}, contentOf(t, store))
}

func TestOnlyANewStackIsRefused(t *testing.T) {
	errClosed := errors.New("closed")
	for want, content := range map[error]files{errClosed: nil, nil: {devSecrets: ""}} {
		err := New(storeWith(t, content)).RefusingNewStacks(errClosed).Publish(t.Context(), dev, nil, &records.Snapshot{})
		require.ErrorIs(t, err, want)
	}
}

func TestIdentity(t *testing.T) {
	for name, c := range map[string]struct {
		content files
		want    Identity
		refused refusal.Name
	}{
		// Objects are marked with this ID, so the way that it is derived must never change.
		"none stored":    {want: Identity{ID: "0552d338d183"}},
		"stored":         {content: files{identityKey: `{"format": 1, "id": "0123456789ab"}`}, want: Identity{ID: "0123456789ab", Stored: true}},
		"not an ID":      {content: files{identityKey: `{"format": 1, "id": "0123456789AB"}`}, refused: refusal.DamagedRecord},
		"not JSON":       {content: files{identityKey: ``}, refused: refusal.DamagedRecord},
		"a newer format": {content: files{identityKey: `{"format": 2, "id": 7}`}, refused: refusal.NewerRecordFormat},
	} {
		identity, err := New(storeWith(t, c.content)).WithLocation("s3://acme").Identity(t.Context())
		require.True(t, c.refused == "" && err == nil || refusal.Is(err, c.refused), "%s: %v", name, err)
		require.Equal(t, c.want, identity, name)
	}
}

func TestTheFirstIDThatIsStoredStands(t *testing.T) {
	backend := New(storeWith(t, nil))
	for _, id := range []string{"aaaaaaaaaaaa", "bbbbbbbbbbbb"} {
		identity, err := backend.StoreIdentity(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, Identity{ID: "aaaaaaaaaaaa", Stored: true}, identity)
	}
}

package claims_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// withoutStatesAt fails each write that would put a state at one key.
type withoutStatesAt struct {
	stores.Store
	key string
}

func (s withoutStatesAt) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if key == s.key && bytes.Contains(body, []byte(`"states"`)) {
		return "", errors.New("the store is down")
	}
	return s.Store.Update(ctx, key, body, seen)
}

func TestANewResourceDoesNotHideOneThatWasBeingRenamedToItsURN(t *testing.T) {
	store := withSite(t)
	queue := func(name string, id resource.ID) *records.Record {
		record := recordOf(resource.NewURN("dev", "shop", site.Type(), "aws:sqs/queue:Queue", name))
		record.States = []*records.State{{ResourceV3: apitype.ResourceV3{URN: record.URN, Type: record.URN.Type(), Custom: true, Parent: site, ID: id}}}
		return record
	}
	first := read(t, store)
	create(t, first, "old", "kept")
	first.Release(t.Context())
	renamed, other := queue("new", "kept"), queue("new", "another")
	from, to := keyOf(queue("old", "kept").URN), keyOf(renamed.URN)

	creating, renaming := read(t, store), read(t, withoutStatesAt{store, to})
	renaming.Stage(from, nil)
	renaming.Stage(to, renamed)
	renaming.StageMove(from, to)
	require.Error(t, renaming.Commit(t.Context()))
	renaming.Release(t.Context())
	require.Equal(t, renamed.URN, read(t, store).Stored(from).MovedTo)

	creating.Stage(to, other)
	err := creating.Commit(t.Context())
	require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
	snapshot, err := read(t, store).Snapshot()
	require.NoError(t, err)
	require.Len(t, snapshot.Resources, 2)
	require.EqualValues(t, "kept", snapshot.Resources[1].ID)
}

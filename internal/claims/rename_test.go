package claims_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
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

// queue returns the record of a child of the site.
func queue(name string, id resource.ID) *records.Record {
	record := recordOf(resource.NewURN("dev", "shop", site.Type(), "aws:sqs/queue:Queue", name))
	record.States = []*records.State{{ResourceV3: apitype.ResourceV3{URN: record.URN, Type: record.URN.Type(), Custom: true, Parent: site, ID: id}}}
	return record
}

func TestANewResourceDoesNotHideOneThatWasBeingRenamedToItsURN(t *testing.T) {
	t.Run("at once", func(t *testing.T) { createBesideUnfinishedRename(t, func(*claims.Ledger) {}) })
	t.Run("after another update", func(t *testing.T) {
		createBesideUnfinishedRename(t, func(l *claims.Ledger) { create(t, l, "third", "") })
	})
	t.Run("after a command that had the stack to itself", func(t *testing.T) {
		createBesideUnfinishedRename(t, func(l *claims.Ledger) { require.NoError(t, l.Exclusive(t.Context())) })
	})
}

// createBesideUnfinishedRename has one run fail half way through a rename, a second do something else, and a third, which has read the
// records before both, create another resource under the new URN.
func createBesideUnfinishedRename(t *testing.T, meanwhile func(*claims.Ledger)) {
	store := withSite(t)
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
	between := read(t, store)
	meanwhile(between)
	between.Release(t.Context())

	creating.Stage(to, other)
	err := creating.Commit(t.Context())
	require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
	snapshot, err := read(t, store).Snapshot()
	require.NoError(t, err)
	require.Len(t, snapshot.Resources, 2)
	require.EqualValues(t, "kept", snapshot.Resources[1].ID)
}

// stalling stops at the first write that points a record at another. That write can land later, and no record of a resource can be rewritten after it.
type stalling struct {
	stores.Store
	mu   sync.Mutex
	land func() error
}

func (s *stalling) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.land == nil && bytes.Contains(body, []byte(`"movedTo"`)) {
		s.land = func() error {
			_, err := s.Store.Update(context.WithoutCancel(ctx), key, body, seen)
			return err
		}
	}
	if s.land != nil && strings.Contains(key, "/resources/") {
		return "", errors.New("the store did not answer")
	}
	return s.Store.Update(ctx, key, body, seen)
}

func TestARenameThatIsOnItsWayCannotHideAResourceBehindANewOne(t *testing.T) {
	for name, test := range map[string]struct {
		// meanwhile comes between the rename and the create. It gets the function that lands the redirect.
		meanwhile func(*testing.T, stores.Store, func() error)
		isRefused bool
	}{
		"the redirect comes after the create":  {meanwhile: func(*testing.T, stores.Store, func() error) {}},
		"the redirect comes before the create": {isRefused: true, meanwhile: func(t *testing.T, _ stores.Store, land func() error) { require.NoError(t, land()) }},
		"a run that has not seen the redirect clears up": {isRefused: true, meanwhile: func(t *testing.T, store stores.Store, land func() error) {
			between := read(t, store)
			require.NoError(t, land())
			create(t, between, "third", "")
			between.Release(t.Context())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			store := withSite(t)
			first := read(t, store)
			create(t, first, "old", "kept")
			first.Release(t.Context())
			renamed := queue("new", "kept")
			from, to := keyOf(queue("old", "kept").URN), keyOf(renamed.URN)

			stalled := &stalling{Store: store}
			creating, renaming := read(t, store), read(t, stalled)
			renaming.Stage(from, nil)
			renaming.Stage(to, renamed)
			renaming.StageMove(from, to)
			require.Error(t, renaming.Commit(t.Context()))
			renaming.Release(t.Context())
			test.meanwhile(t, store, stalled.land)

			creating.Stage(to, queue("new", "another"))
			err := creating.Commit(t.Context())
			assert.Equal(t, test.isRefused, refusal.Is(err, refusal.RecordConflict), "%v", err)
			creating.Release(t.Context())
			assert.ErrorIs(t, stalled.land(), stores.ErrConflict)
			snapshot, err := read(t, store).Snapshot()
			require.NoError(t, err)
			require.True(t, slices.ContainsFunc(snapshot.Resources, func(state *records.State) bool { return state.ID == "kept" }), "the first queue is in the state")
		})
	}
}

// checked requires, after each write, that a reader of the store finds a whole state with the same objects in it.
type checked struct {
	stores.Store
	check func()
}

func (s checked) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	defer s.check()
	return s.Store.Update(ctx, key, body, seen)
}

func (s checked) Delete(ctx context.Context, key string, seen stores.Version) error {
	defer s.check()
	return s.Store.Delete(ctx, key, seen)
}

func TestRecordsThatReferToEachOtherCanBeRenamedTogether(t *testing.T) {
	t.Run("by an update", func(t *testing.T) { renameRing(t, false) })
	t.Run("by the recovery of its results", func(t *testing.T) { renameRing(t, true) })
}

func renameRing(t *testing.T, isExclusive bool) {
	// The second queue depends on the first. The first has been replaced, and its old object still depends on the second.
	ring := func(prefix string) (first, second *records.Record) {
		urn := func(name string) resource.URN {
			return resource.NewURN("dev", "shop", site.Type(), "aws:sqs/queue:Queue", prefix+name)
		}
		state := func(name string, id resource.ID, replaced bool, needs ...resource.URN) *records.State {
			return &records.State{ResourceV3: apitype.ResourceV3{
				URN: urn(name), Type: urn(name).Type(), Custom: true, Parent: site, ID: id, Delete: replaced, Dependencies: needs,
			}}
		}
		first, second = recordOf(urn("first")), recordOf(urn("second"))
		first.States = []*records.State{state("first", "live", false), state("first", "replaced", true, urn("second"))}
		second.States = []*records.State{state("second", "dependent", false, urn("first"))}
		return first, second
	}
	store := withSite(t)
	oldFirst, oldSecond := ring("old-")
	newFirst, newSecond := ring("new-")
	for _, record := range []*records.Record{oldFirst, oldSecond} {
		body, err := record.Encode()
		require.NoError(t, err)
		_, err = store.Create(t.Context(), keyOf(record.URN), body)
		require.NoError(t, err)
	}

	renaming := read(t, checked{store, func() {
		snapshot, err := read(t, store).Snapshot()
		if assert.NoError(t, err) {
			assert.Len(t, snapshot.Resources, 4)
		}
	}})
	if isExclusive {
		require.NoError(t, renaming.Exclusive(t.Context()))
	}
	for old, renamed := range map[*records.Record]*records.Record{oldFirst: newFirst, oldSecond: newSecond} {
		renaming.Stage(keyOf(old.URN), nil)
		renaming.Stage(keyOf(renamed.URN), renamed)
		renaming.StageMove(keyOf(old.URN), keyOf(renamed.URN))
	}
	require.NoError(t, renaming.Commit(t.Context()))
	renaming.Release(t.Context())

	after := read(t, store)
	require.Nil(t, after.Stored(keyOf(oldFirst.URN)))
	require.Nil(t, after.Stored(keyOf(oldSecond.URN)))
	require.Equal(t, []resource.URN{newSecond.URN}, after.Stored(keyOf(newFirst.URN)).States[1].Dependencies)
	require.Equal(t, []resource.URN{newFirst.URN}, after.Stored(keyOf(newSecond.URN)).States[0].Dependencies)
}

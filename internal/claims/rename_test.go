package claims_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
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

// renameKinds has the provider call that can come with a rename.
var renameKinds = map[string]apitype.OperationType{
	"a plain rename": "", "a rename with an update": apitype.OperationTypeUpdating, "a rename with a replacement": apitype.OperationTypeCreating,
}

var oldKey, newKey = keyOf(queue("old", "").URN), keyOf(queue("new", "").URN)

// withOldQueue returns a store that has the site, and the queue that is to be renamed.
func withOldQueue(t *testing.T) stores.Store {
	store := withSite(t)
	first := read(t, store)
	create(t, first, "old", "kept")
	first.Release(t.Context())
	return store
}

// failToRename has a run give the old queue a new URN, through a store that lets it get only half way.
func failToRename(t *testing.T, faulty stores.Store, call apitype.OperationType) {
	renaming, renamed := read(t, faulty), queue("new", "kept")
	if call != "" {
		begun, state := recordOf(renamed.URN), *renamed.States[0]
		state.Aliases = []resource.URN{queue("old", "").URN}
		begun.Pending = []records.Operation{{Type: call, Resource: &state, Run: renaming.RunID()}}
		renaming.PlanRename(oldKey, newKey)
		renaming.Stage(newKey, begun)
		require.NoError(t, renaming.Commit(t.Context()))
		renaming.StageResult(newKey)
	}
	if call == apitype.OperationTypeCreating {
		renamed.States[0].Delete = true
		renamed.States = append(queue("new", "replacement").States, renamed.States...)
	}
	renaming.Stage(oldKey, nil)
	renaming.Stage(newKey, renamed)
	renaming.StageMove(oldKey, newKey)
	require.Error(t, renaming.Commit(t.Context()))
	renaming.Release(t.Context())
}

// requireQueues requires that readers find a whole state, with queues of exactly those IDs.
func requireQueues(t *testing.T, store stores.Store, want ...resource.ID) {
	snapshot, err := read(t, store).Snapshot()
	require.NoError(t, err)
	var ids []resource.ID
	for _, state := range snapshot.Resources[1:] {
		ids = append(ids, state.ID)
	}
	require.ElementsMatch(t, want, ids)
}

// One run fails half way through a rename, a second does something else, and a third creates a different resource under the new URN.
func TestANewResourceDoesNotHideOneThatWasBeingRenamedToItsURN(t *testing.T) {
	for when, meanwhile := range map[string]func(*testing.T, *claims.Ledger){
		"at once":                   func(*testing.T, *claims.Ledger) {},
		"after another update":      func(t *testing.T, l *claims.Ledger) { create(t, l, "third", "") },
		"after a create has failed": func(t *testing.T, l *claims.Ledger) { create(t, l, "new", "") },
		"after a command that had the stack to itself": func(t *testing.T, l *claims.Ledger) { require.NoError(t, l.Exclusive(t.Context())) },
	} {
		for kind, call := range renameKinds {
			for _, hasSeenRename := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, %s, seen=%v", kind, when, hasSeenRename), func(t *testing.T) {
					store := withOldQueue(t)
					creating := read(t, store)
					failToRename(t, withoutStatesAt{store, newKey}, call)
					between := read(t, store)
					require.Equal(t, queue("new", "").URN, between.Stored(oldKey).MovedTo)
					meanwhile(t, between)
					between.Release(t.Context())
					if hasSeenRename {
						creating = read(t, store)
					}
					creating.SetFromUpdate()
					create(t, creating, "new", "another")
					requireQueues(t, store, "kept", "another")

					// The old record must not be taken for one that is left behind, and go with the new one.
					creating.Stage(newKey, nil)
					require.NoError(t, creating.Commit(t.Context()))
					requireQueues(t, store, "kept")
				})
			}
		}
	}
}

func TestAResourceCanBeChangedAfterAnotherHasGotTheURNThatItWasBeingRenamedTo(t *testing.T) {
	store := withOldQueue(t)
	failToRename(t, withoutStatesAt{store, newKey}, "")
	changing, creating := read(t, store), read(t, store)
	create(t, creating, "new", "another")
	creating.Release(t.Context())

	changing.Stage(oldKey, queue("old", "changed"))
	require.NoError(t, changing.Commit(t.Context()))
	requireQueues(t, store, "changed", "another")
}

func TestARenameThatIsOnlyAnnouncedHidesNothing(t *testing.T) {
	store := withOldQueue(t)
	failToRename(t, withoutStatesAt{store, newKey}, "")
	creating := read(t, store)
	create(t, creating, "new", "another")
	creating.Release(t.Context())

	renaming := read(t, updatesThrough{store, func(body []byte) error {
		if !bytes.Contains(body, []byte(`"withdraws"`)) {
			return errors.New("the store is down")
		}
		return nil
	}})
	require.NoError(t, renaming.Exclusive(t.Context()))
	renaming.Stage(oldKey, nil)
	renaming.Stage(newKey, queue("new", "kept"))
	renaming.StageMove(oldKey, newKey)
	require.Error(t, renaming.Commit(t.Context()))
	requireQueues(t, store, "kept", "another")
}

// withoutRemovalOf fails each removal of one key.
type withoutRemovalOf struct {
	stores.Store
	key string
}

func (s withoutRemovalOf) Delete(ctx context.Context, key string, seen stores.Version) error {
	if key == s.key {
		return errors.New("the store is down")
	}
	return s.Store.Delete(ctx, key, seen)
}

func TestAnOldRecordStaysHiddenWhenTheNewOneIsChanged(t *testing.T) {
	store := withOldQueue(t)
	failToRename(t, withoutRemovalOf{store, oldKey}, "")
	requireQueues(t, store, "kept")

	changing := read(t, store)
	changing.Stage(newKey, queue("new", "changed"))
	require.NoError(t, changing.Commit(t.Context()))
	require.NotNil(t, read(t, store).Stored(oldKey))
	requireQueues(t, store, "changed")
}

func TestAnImportPutsAResourceBackBeforeItGivesItsNewURNToAnother(t *testing.T) {
	store := withOldQueue(t)
	failToRename(t, withoutRemovalOf{store, oldKey}, "")
	importing := read(t, updatesThrough{store, func(body []byte) error {
		if bytes.Contains(body, []byte(`"kept"`)) && !bytes.Contains(body, []byte(`"withdraws"`)) {
			return errors.New("the store is down")
		}
		return nil
	}})
	require.NoError(t, importing.Exclusive(t.Context()))
	importing.Stage(oldKey, queue("old", "kept"))
	importing.Stage(newKey, queue("new", "another"))
	require.Error(t, importing.Commit(t.Context()))
	requireQueues(t, store, "kept")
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
	for kind, call := range renameKinds {
		for _, landsFirst := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, lands first=%v", kind, landsFirst), func(t *testing.T) {
				store := withOldQueue(t)
				stalled, creating := &stalling{Store: store}, read(t, store)
				failToRename(t, stalled, call)
				if landsFirst {
					require.NoError(t, stalled.land())
				}
				creating.SetFromUpdate()
				create(t, creating, "new", "another")
				if !landsFirst {
					require.NoError(t, stalled.land())
				}
				requireQueues(t, store, "kept", "another")
			})
		}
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

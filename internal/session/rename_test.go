package session_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// A rename that is killed once the new stack is open has only the old stack left to remove. By the time that it is run again,
// the new name may belong to another stack.
func TestAnInterruptedRenameRemovesTheOldStackOnlyIfItsCopyIsThere(t *testing.T) {
	t.Parallel()
	renamed := records.Stack{Project: "shop", Name: "prod"}
	type step func(*testing.T, *memstore.Store)
	// rewrite changes the copy's states, which another stack of that name gets too if there is one.
	var copied *records.Snapshot
	rewrite := func(change func([]*records.State) []*records.State) step {
		return func(t *testing.T, store *memstore.Store) {
			copied.Resources = change(copied.Resources)
			require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), renamed, copied))
		}
	}
	deleteOne := rewrite(func(states []*records.State) []*records.State { return states[:len(states)-1] })
	deployAgain := rewrite(func(states []*records.State) []*records.State {
		states[len(states)-1].ID = "another"
		return states
	})
	takeTheName := func(t *testing.T, store *memstore.Store) {
		require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), renamed, true))
		require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), renamed, nil))
	}
	loseTheLog := func(t *testing.T, store *memstore.Store) {
		entries, err := store.List(t.Context(), "")
		require.NoError(t, err)
		for _, entry := range entries {
			if strings.Contains(entry.Key, "/log/") {
				require.NoError(t, store.Delete(t.Context(), entry.Key, entry.Version))
			}
		}
	}
	for name, c := range map[string]struct {
		meanwhile []step
		finishes  bool
	}{
		"a changed copy":                      {[]step{deleteOne}, true},
		"a copy with no log":                  {[]step{loseTheLog}, true},
		"a changed copy with no log":          {[]step{deleteOne, loseTheLog}, false},
		"another stack":                       {[]step{takeTheName}, false},
		"another stack with no log":           {[]step{takeTheName, loseTheLog}, false},
		"another stack from the same program": {[]step{takeTheName, deployAgain}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := deployedStack(t)
				want := exported(t, store, stack)
				killRenameOnceCopied(t, store, renamed)
				var err error
				copied, err = sessionOn(store).Stacks.Export(t.Context(), renamed)
				require.NoError(t, err)
				for _, do := range c.meanwhile {
					do(t, store)
				}

				err = sessionOn(store).Stacks.Rename(t.Context(), stack, renamed)
				if !c.finishes {
					require.True(t, refusal.Is(err, refusal.HandoverRefused), "%v", err)
					require.Equal(t, want, exported(t, store, stack))
					// The refusal gives this as the way out.
					require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), renamed, true))
					err = sessionOn(store).Stacks.Rename(t.Context(), stack, renamed)
					require.Len(t, exported(t, store, renamed), len(want))
				}
				require.NoError(t, err)
				_, err = sessionOn(store).Stacks.Export(t.Context(), stack)
				require.ErrorIs(t, err, stacks.ErrNotFound)
			})
		})
	}
}

// Someone can make a stack of the new name at any moment until the rename has closed that name.
func TestARenameKeepsAStackThatIsMadeUnderTheNewNameMeanwhile(t *testing.T) {
	t.Parallel()
	renamed := records.Stack{Project: "shop", Name: "prod"}
	otherKey := &apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"another"}`)}
	for name, c := range map[string]struct {
		// The stack is made just before the nth write whose key has that prefix. The rename is killed after that write if kills is set.
		prefix         string
		n              int
		sameKey, kills bool
	}{
		"before it takes the new name":                {prefix: renamed.RunsPrefix(), n: 1},
		"with the same key":                           {prefix: renamed.RunsPrefix(), n: 1, sameKey: true},
		"before it announces that it closes the name": {prefix: renamed.Key(records.KindHandover, ""), n: 1, kills: true},
		"before it closes the name":                   {prefix: renamed.Key(records.KindHandover, ""), n: 2, kills: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, key, m := deployedStack(t), otherKey, &mover{}
				if m.store = store; c.sameKey {
					key = m.open(t, stack).Keys.SecretsProvider
				}
				want := exported(t, store, stack)
				var writes atomic.Int64
				var isKilled atomic.Bool
				store.AroundWrite = func(written string, apply func() error) error {
					if isKilled.Load() {
						return errCrashed
					}
					if strings.HasPrefix(written, diy.RecordsPrefix+c.prefix) && writes.Add(1) == int64(c.n) {
						require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), renamed, key))
						isKilled.Store(c.kills)
					}
					return apply()
				}
				require.Error(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed))
				store.AroundWrite = nil
				time.Sleep(time.Hour)

				require.ErrorIs(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed), stacks.ErrExists)
				require.Equal(t, want, exported(t, store, stack))
				require.False(t, m.open(t, renamed).HasRecords())
				require.Nil(t, m.open(t, stack).UnfinishedMove())
				require.Nil(t, m.open(t, renamed).UnfinishedMove())
			})
		})
	}
}

// A refresh's write can land late too, and leave the old stack without a state that has been copied.
func TestARenameIsFinishedThoughItsCopyHasMoreThanTheOldStack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		renamed := records.Stack{Project: "shop", Name: "prod"}
		store, move := deployedStack(t), stacks.Renaming(stack, renamed)
		killRenameOnceCopied(t, store, renamed)
		m := &mover{store: store}
		old, err := m.open(t, stack).Snapshot()
		require.NoError(t, err)
		removeKey(t, store, stack.Key(records.KindHandover, ""))
		removeKey(t, store, stack.Key(records.KindResource, string(old.Resources[len(old.Resources)-1].URN)))
		m.put(t, stack, move.Record())
		m.put(t, renamed, move.Record())
		want := exported(t, store, stack)

		require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed))
		require.Len(t, exported(t, store, renamed), len(want))
		_, err = sessionOn(store).Stacks.Export(t.Context(), stack)
		require.ErrorIs(t, err, stacks.ErrNotFound)
	})
}

func removeKey(t *testing.T, store *memstore.Store, key string) {
	object, err := store.Get(t.Context(), diy.RecordsPrefix+key)
	require.NoError(t, err)
	require.NoError(t, store.Delete(t.Context(), diy.RecordsPrefix+key, object.Version))
}

// killRenameOnceCopied lets a rename write until it has opened the new stack, and waits until its leases have run out.
func killRenameOnceCopied(t *testing.T, store *memstore.Store, renamed records.Stack) {
	handover := diy.RecordsPrefix + renamed.Key(records.KindHandover, "")
	var wasClosed, isKilled atomic.Bool
	store.AroundWrite = func(key string, apply func() error) error {
		if isKilled.Load() {
			return errCrashed
		}
		err := apply()
		if key == handover {
			_, missing := store.Get(t.Context(), handover)
			isKilled.Store(wasClosed.Swap(true) && missing != nil)
		}
		return err
	}
	require.Error(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed))
	store.AroundWrite = nil
	time.Sleep(time.Hour)
}

func TestALateWriteDoesNotCloseTheStackForWhichARenameWasCalledOff(t *testing.T) {
	t.Parallel()
	renamed := records.Stack{Project: "shop", Name: "prod"}
	store, writes := deployedStack(t), 0
	var land func() error
	store.AroundWrite = func(key string, apply func() error) error {
		if key == diy.RecordsPrefix+renamed.Key(records.KindHandover, "") {
			if writes++; writes == 2 {
				land = apply
				return errCrashed
			}
		}
		return apply()
	}
	require.Error(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed))
	require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), renamed, nil))
	require.ErrorIs(t, sessionOn(store).Stacks.Rename(t.Context(), stack, renamed), stacks.ErrExists)
	require.Error(t, land())
	require.Nil(t, (&mover{store: store}).open(t, renamed).UnfinishedMove())
}

// `state rename` is killed after each of its writes, and so is a second one, to the first name or to a third.
func TestRenamesOfAResourceThatAreCutShortLeaveItInOneRecord(t *testing.T) {
	t.Parallel()
	rename := func(t *testing.T, store *memstore.Store, to string, writes int64) (finished bool) {
		s := newSession(store, protocol.Settings{AllowsMissingReferences: true})
		snapshot, err := s.Stacks.Export(t.Context(), stack)
		require.NoError(t, err)
		require.Len(t, snapshot.Resources, 5)
		last := snapshot.Resources[4]
		snapshot.Resources[4] = last.Renamed(map[resource.URN]resource.URN{last.URN: last.URN.Rename(to)})
		var left atomic.Int64
		left.Store(writes)
		store.AroundWrite = func(key string, apply func() error) error {
			if strings.Contains(key, "/resources/") && left.Add(-1) < 0 {
				return errCrashed
			}
			return apply()
		}
		defer func() { store.AroundWrite = nil }()
		return s.Stacks.Import(t.Context(), stack, snapshot) == nil
	}
	for _, second := range []string{"c", "third"} {
		for first, isWhole := int64(0), false; !isWhole; first++ {
			once := deployedStack(t)
			isWhole = rename(t, once, "other", first)
			for writes, finished := int64(0), false; !finished; writes++ {
				require.Less(t, writes, int64(20))
				store := once.Clone()
				finished = rename(t, store, second, writes)
				snapshot, err := sessionOn(store).Stacks.Export(t.Context(), stack)
				require.NoError(t, err)
				require.Len(t, snapshot.Resources, 5, "after %d writes, and %d of a rename to %s", first, writes, second)
			}
		}
	}
}

package claims_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var handover = &records.Record{Kind: records.KindHandover, Name: "plunge stack eject"}

// failToClose has a command fail on one of its two writes of the handover record. It returns the function that lets that write land.
func failToClose(t *testing.T, store *memstore.Store, write int) (land func() error) {
	closing := read(t, store)
	require.NoError(t, closing.Exclusive(t.Context()))
	store.AroundWrite = func(key string, apply func() error) error {
		if key == handover.KeyIn(stack) {
			if write--; write == 0 {
				land = apply
				return errors.New("the store did not answer")
			}
		}
		return apply()
	}
	require.Error(t, closing.Close(t.Context(), handover))
	closing.Release(t.Context())
	return land
}

func isClosed(t *testing.T, store *memstore.Store) bool {
	alone, err := claims.ReadOne(t.Context(), store, stack, handover.KeyIn(stack))
	require.NoError(t, err)
	require.Equal(t, alone, read(t, store).Stored(handover.KeyIn(stack)))
	return alone != nil
}

func writeConfig(t *testing.T, l *claims.Ledger) error {
	l.Stage(stack.Key(records.KindConfig, ""), &records.Record{Kind: records.KindConfig})
	return l.Commit(t.Context())
}

func TestALateWriteCannotCloseAStackThatAnotherRunHasUsed(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, *claims.Ledger) error{
		"an update":                              writeConfig,
		"a command that has the stack to itself": func(t *testing.T, l *claims.Ledger) error { return l.Exclusive(t.Context()) },
	} {
		for write := 1; write <= 2; write++ {
			t.Run(fmt.Sprint(name, ", write ", write), func(t *testing.T) {
				store := memstore.New()
				land := failToClose(t, store, write)
				later := read(t, store)
				require.NoError(t, begin(t, later))
				later.Release(t.Context())

				require.Equal(t, write == 1, land() == nil, "only the announcement can land")
				require.False(t, isClosed(t, store))
				require.Empty(t, read(t, store).Stamp(), "a saved plan would be refused")

				next := read(t, store)
				require.NoError(t, next.Exclusive(t.Context()))
				require.NoError(t, next.Close(t.Context(), handover))
				next.Release(t.Context())
				require.True(t, isClosed(t, store))
			})
		}
	}
}

func TestARunIsRefusedIfItsStackIsClosedAfterItHasReadIt(t *testing.T) {
	for _, landsDuringRemoval := range []bool{false, true} {
		store := memstore.New()
		land := failToClose(t, store, 2)
		later := read(t, store)
		store.AroundWrite = func(key string, apply func() error) error {
			if key == handover.KeyIn(stack) {
				require.NoError(t, land())
			}
			return apply()
		}
		if !landsDuringRemoval {
			require.NoError(t, land())
		}
		err := writeConfig(t, later)
		require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
		require.True(t, isClosed(t, store))
	}
}

func TestALateRemovalCannotOpenAStackThatHasBeenClosedAgain(t *testing.T) {
	store, key := memstore.New(), handover.KeyIn(stack)
	closeStack := func() {
		l := read(t, store)
		require.NoError(t, l.Exclusive(t.Context()))
		require.NoError(t, l.Close(t.Context(), handover))
		l.Release(t.Context())
	}
	closeStack()
	seen, err := store.Get(t.Context(), key)
	require.NoError(t, err)
	closeStack()
	require.Error(t, store.Delete(t.Context(), key, seen.Version))
}

package session_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var repair = protocol.HoldRequest{Stack: stack, Reason: "a repair"}

// tapped calls before ahead of each request to a store.
type tapped struct {
	stores.Store
	before func(method, key string)
}

func (s tapped) Get(ctx context.Context, key string) (stores.Object, error) {
	s.before("get", key)
	return s.Store.Get(ctx, key)
}

func (s tapped) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	s.before("write", key)
	return s.Store.Create(ctx, key, body)
}

func (s tapped) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	s.before("write", key)
	return s.Store.Update(ctx, key, body, seen)
}

func recordVersions(t *testing.T, store *memstore.Store) []stores.Entry {
	entries, err := store.List(t.Context(), diy.RecordsPrefix+stack.Prefix())
	require.NoError(t, err)
	return entries
}

// Wherever in a run a hold is placed, the holder is told of the run, or the run changes nothing from then on.
func TestARunAndAHoldNeverMissEachOther(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]int{"an update": 2, "only a refresh": 1} {
		t.Run(name, func(t *testing.T) {
			var refused, told int
			for at, placed := int32(1), true; placed; at++ {
				r, store, objects := rand.New(rand.NewPCG(1, 1)), newStack(t), newCloud()
				p := program{resources: []spec{{key: "b", name: "b"}}}
				require.NoError(t, (&engine{ctx: t.Context(), rand: r, session: sessionOn(store), cloud: objects}).run(p))
				drifted := objects.get("id-001")
				drifted["value"], p.resources[0].value = 1.0, value
				objects.put("id-001", drifted)

				var requests, holdReads atomic.Int32
				var result protocol.HoldResult
				var then []stores.Entry
				var holdErr error
				watched := tapped{store, func(_, key string) {
					if strings.HasSuffix(key, stack.HoldKey()) {
						holdReads.Add(1)
					}
					if requests.Add(1) == at {
						result, holdErr = sessionOn(store).Stacks.Hold(t.Context(), repair)
						then = recordVersions(t, store)
					}
				}}
				err := (&engine{ctx: t.Context(), rand: r, session: newSession(watched, protocol.Settings{}), cloud: objects, refresh: true}).run(p)
				require.NoError(t, holdErr)
				require.LessOrEqual(t, holdReads.Load(), int32(2))
				placed = requests.Load() >= at
				if refusal.Is(err, refusal.StackHeld) {
					refused++
					require.Equal(t, drifted, objects.get("id-001"))
				} else {
					require.NoError(t, err)
				}
				if len(result.Runs) > 0 {
					told++
				}
				if placed && (err != nil || len(result.Runs) == 0) {
					require.Equal(t, then, recordVersions(t, store), "held at request %d", at)
				}
			}
			require.NotZero(t, refused)
			require.NotZero(t, told)
		})
	}
}

func TestAnUpdateWithAPreviewReadsTheHoldTwice(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	s := newSession(tapped{newStack(t), func(_, key string) {
		if strings.HasSuffix(key, stack.HoldKey()) {
			reads.Add(1)
		}
	}}, protocol.Settings{Applies: true})
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.JournalVersion, request.Program.Options.DryRun = journal.Version, true
	preview, _, err := s.Runs.Begin(t.Context(), stack, request)
	require.NoError(t, err)
	require.NoError(t, preview.Complete(t.Context(), apitype.UpdateStatusSucceeded))
	r := rand.New(rand.NewPCG(1, 1))
	require.NoError(t, (&engine{ctx: t.Context(), rand: r, session: s, cloud: newCloud()}).run(program{}.evolve(r, 12, false)))
	require.EqualValues(t, 2, reads.Load())
}

func TestHoldsInOddStates(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), deployedStack(t)
	hold := func() {
		_, err := sessionOn(store).Stacks.Hold(ctx, repair)
		require.NoError(t, err)
	}
	unhold := func() {
		result, err := sessionOn(store).Stacks.Unhold(ctx, stack)
		require.NoError(t, err)
		require.True(t, result.Lifted)
	}
	for _, reason := range []string{"", " ", "two\nlines", "\u009b31m", "\u202eturned", "\xff", strings.Repeat("x", 501)} {
		_, err := sessionOn(store).Stacks.Hold(ctx, protocol.HoldRequest{Stack: stack, Reason: reason})
		require.ErrorContains(t, err, "the reason ")
	}

	// A hold that cannot be read still holds, and can be lifted.
	_, err := store.Create(ctx, diy.RecordsPrefix+stack.HoldKey(), []byte("{"))
	require.NoError(t, err)
	require.ErrorContains(t, sessionOn(store).Stacks.RemoveStack(ctx, stack, true), "plunge unhold")
	unhold()
	_, err = sessionOn(store).Stacks.ConfirmHold(ctx, stack)
	require.ErrorContains(t, err, "lifted")

	// A stack of stock Pulumi's is kept from being adopted.
	_, err = sessionOn(store).Stacks.Eject(ctx, protocol.HandoverRequest{Stack: stack})
	require.NoError(t, err)
	hold()
	stock, err := sessionOn(store).Stacks.ConfirmHold(ctx, stack)
	require.NoError(t, err)
	require.True(t, stock)
	_, err = sessionOn(store).Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: stack})
	require.True(t, refusal.Is(err, refusal.StackHeld), "%v", err)
	unhold()
	_, err = sessionOn(store).Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: stack})
	require.NoError(t, err)

	// Results can be recovered under a hold.
	hold()
	unstored := protocol.Unstored{Format: 1, Stack: stack, Secrets: &passphrase}
	unstored.Run = "dead"
	_, err = sessionOn(store).Stacks.Recover(ctx, unstored)
	require.NoError(t, err)
	unhold()

	// A removal that was ahead of the hold leaves none behind.
	racing := tapped{store, func(method, key string) {
		if method == "write" && strings.HasSuffix(key, stack.HoldKey()) {
			require.NoError(t, sessionOn(store).Stacks.RemoveStack(ctx, stack, true))
		}
	}}
	_, err = newSession(racing, protocol.Settings{Runner: records.Runner{User: "late"}}).Stacks.Hold(ctx, repair)
	require.NoError(t, err)
	_, err = sessionOn(store).Stacks.ConfirmHold(ctx, stack)
	require.ErrorContains(t, err, "removed or renamed")
	require.NotContains(t, keysOf(t, store), diy.RecordsPrefix+stack.HoldKey())
}

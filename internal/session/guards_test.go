package session_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// For random changes, with aliases and both orders of replacement, each guard refuses just what it should.
func TestGuardsAgreeWithWhatTheCloudSees(t *testing.T) {
	t.Parallel()
	type seen struct {
		deletes, replacements int
		deletesFirst          bool
	}
	var replacing, deleting int
	// Seed 306 renames an object twice over.
	seeds := []uint64{306}
	for seed := range uint64(100) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		play := func(guards protocol.Guards) (cloudSaw seen, err error) {
			r, store, objects := rand.New(rand.NewPCG(seed, 2)), newStack(t), newCloud()
			p := program{}.evolve(r, 12, true)
			require.NoError(t, (&engine{ctx: t.Context(), rand: r, session: sessionOn(store), cloud: objects}).run(p))
			e := &engine{ctx: t.Context(), rand: r, session: newSession(store, protocol.Settings{Guards: guards, NoMarkers: seed%2 == 0}), cloud: objects}
			e.mutate = func(method string, old, _ *records.State, do func() string) error {
				if method == "Delete" {
					cloudSaw.deletes++
				} else if method == "Create" && old != nil {
					cloudSaw.replacements++
					cloudSaw.deletesFirst = cloudSaw.deletesFirst || objects.get(string(old.ID)) == nil
				}
				do()
				return nil
			}
			err = e.run(p.evolve(r, 8, true))
			return cloudSaw, err
		}
		free, err := play(protocol.Guards{})
		require.NoError(t, err)

		allowed, err := play(protocol.Guards{NoReplace: free.replacements == 0, MaxDeletes: &free.deletes})
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, free, allowed, "seed %d", seed)
		if free.replacements > 0 {
			replacing++
			stopped, err := play(protocol.Guards{NoReplace: true})
			require.True(t, refusal.Is(err, refusal.GuardRefused), "seed %d: %v", seed, err)
			require.Zero(t, stopped, "seed %d", seed)
		}
		if free.deletes > 0 {
			deleting++
			stopped, err := play(protocol.Guards{MaxDeletes: new(free.deletes - 1)})
			require.True(t, refusal.Is(err, refusal.GuardRefused), "seed %d: %v", seed, err)
			// With no preview, a replacement may delete before the rest is known.
			require.True(t, stopped.deletes == 0 || stopped.deletesFirst && stopped.deletes < free.deletes, "seed %d: %+v", seed, stopped)
		}
	}
	require.Greater(t, replacing, 20)
	require.Greater(t, deleting, replacing)
}

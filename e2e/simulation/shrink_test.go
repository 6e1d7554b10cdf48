package simulation

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASeedGivesTheSameHistoryEachTime(t *testing.T) {
	if testing.Short() {
		t.Skip("CI runs the short tests under the race detector, which shuffles goroutines")
	}
	for seed := range uint64(20) {
		var results [2]tally
		for i := range results {
			_, results[i] = playAlone(t, generate(seed, nil), nil)
		}
		require.Equal(t, results[0], results[1], "seed %d", seed)
	}
}

func TestShrinkingKeepsOnlyTheEventsThatMatter(t *testing.T) {
	isKilled := func(h *history) bool {
		return slices.ContainsFunc(h.race, func(c *command) bool { return c.faults.killedAt > 0 })
	}
	seed := uint64(0)
	for !isKilled(generate(seed, nil)) {
		seed++
	}
	left := generate(seed, shrink(seed, isKilled)).events
	require.Len(t, left, 2, "the command and its kill")
	require.Contains(t, left[1].text, "is killed")
}

package twin

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// oldestCLI is a setup that gives a side the oldest Pulumi that plunge runs. It must come before withNode.
func oldestCLI(s *side) { s.usePulumiIn(rig.Part(s.t, "oldest-pulumi")) }

func TestTheOldestCLI(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]func(*twin){
		"is the one that plunge claims": isTheClaimedMinimum,
		"the allowed differences":       allowedDifferences,
		"a saved plan":                  savedPlanWithDriftElsewhere,
		"a replacement":                 logGroupWithSkipDestroy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newTwin(t, oldestCLI, simulated))
		})
	}
}

func isTheClaimedMinimum(tw *twin) {
	want := "v" + protocol.MinimumCLI + "\n"
	require.Equal(tw.t, want, tw.stock.start("version")().stdout)
	require.Equal(tw.t, want, tw.onPlunge("run", "--", "pulumi", "version").stdout)
	readme, err := os.ReadFile("../../README.md")
	require.NoError(tw.t, err)
	require.Contains(tw.t, string(readme), "Pulumi "+protocol.MinimumCLI+" or later")
}

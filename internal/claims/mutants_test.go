package claims

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The simulation is worth something only if it fails without each safeguard. This builds it with one taken out.
func TestTheSimulationFailsWithoutEachSafeguard(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds and runs the simulation three times")
	}
	for name, mutant := range map[string]struct{ file, after, insert, promise string }{
		"the claim":           {"claim.go", "func (l *Ledger) claimant(raw *records.Record) string {", `return ""`, "P[12]"},
		"the order of writes": {"order.go", "func (l *Ledger) withdrawsNeededTarget(key string, wanted references) bool {", "return false", "P3"},
		"the reference check": {"check.go", "i intent, now map[string]stored) error {", "return nil", "P3"},
	} {
		t.Run(name, func(t *testing.T) {
			source, err := os.ReadFile(mutant.file)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), mutant.after))
			original, err := filepath.Abs(mutant.file)
			require.NoError(t, err)
			dir := t.TempDir()
			changed, overlay := filepath.Join(dir, mutant.file), filepath.Join(dir, "overlay.json")
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
			require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), mutant.after, mutant.after+"\n"+mutant.insert, 1)), 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "../session", "-run", "TestSimulation$").CombinedOutput()
			require.Error(t, err)
			require.Regexp(t, `seed \d+: `+mutant.promise+":", string(output))
		})
	}
}

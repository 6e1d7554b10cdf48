package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheHelpOfAPulumiCommandHasBothParts(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.ok("up", "--help").says("--target-dependents", "What plunge does by default", "PLUNGE_REFRESH=false", "--max-deletes N", "plunge up --yes")
	w.ok("help", "down").says("--exclude-protected", `as "plunge destroy"`)
	w.ok("help", "stores").says("s3:PutObject")
	require.Equal(t, w.stock("config", "--help").stdout, w.ok("config", "--help").stdout)
	require.Equal(t, w.stock("up", "--help").stdout, w.ok("run", "--", "pulumi", "up", "--help").stdout, "plunge's flags cannot stand there")
}

func TestCompletionDescribesAFlagWithoutBackquotes(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	for _, words := range [][]string{{"up", "--backend"}, {"up", "--max-deletes"}, {"stack", "recover", "--file"}} {
		offered := w.ok(append([]string{"__complete"}, words...)...).says(words[len(words)-1] + "\t").stdout
		require.NotContains(t, offered, "`")
	}
}

func TestCompletionCoversBothPrograms(t *testing.T) {
	t.Parallel()
	complete := func(w *world, line string) (offered []string) {
		for answer := range strings.Lines(w.ok(append([]string{"__complete"}, strings.Split(line, " ")...)...).stdout) {
			if word := strings.Fields(answer)[0]; !strings.HasPrefix(word, ":") {
				offered = append(offered, word)
			}
		}
		return offered
	}
	w := bareWorld(t)
	for line, want := range map[string]string{
		"log":                      "log login logout logs",
		"--backend x st":           "stack state status",
		"stack e":                  "eject export",
		"stack adopt --k":          "--keep-records",
		"config se":                "set set-all",
		"up --rep":                 "--replace --report",
		"up --max-deletes 3 --ye":  "--yes",
		"up --wait ":               "",
		"stack export --a":         "--at --allow-older-program",
		"run -- pulumi stack expo": "export",
		"run -- pulumi up --rep":   "--replace",
		"help st":                  "stack state status stores",
	} {
		assert.ElementsMatch(t, strings.Fields(want), complete(w, line), line)
	}
	require.ElementsMatch(t, []string{"stack", "status"}, complete(w.with("PATH=/nowhere"), "st"))
}

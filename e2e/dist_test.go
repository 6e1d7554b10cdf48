package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// checkLicenses requires that the text has a licence for Go, and for each module that the programs themselves say they link.
func checkLicenses(t *testing.T, text string, programs ...string) {
	t.Helper()
	var licensed []string
	for _, found := range regexp.MustCompile(`(?m)^=+\n(.+) \(.+\)\n=+\n\n--- .+\n\n.`).FindAllStringSubmatch(text, -1) {
		licensed = append(licensed, found[1])
	}
	require.Contains(t, licensed, "Go's runtime and standard library")
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		require.NoError(t, err)
		require.NotEmpty(t, info.Deps)
		for _, module := range info.Deps {
			require.Contains(t, licensed, module.Path+" "+module.Version)
		}
	}
}

// The go command here is a script that names packages as a cold build does, and then fails.
func TestDistShowsItsProgressAndABuildsError(t *testing.T) {
	t.Parallel()
	rig.SkipIfShort(t, "make")
	bin, dist := t.TempDir(), t.TempDir()
	sandbox.Write(t, bin, "go", `#!/bin/sh
[ "$1" = build ] || exit 0
case $GOFLAGS in *-v) seq 250 | sed 's|^|example.com/p|' >&2 ;; esac
echo 'a.go:1: it does not compile' >&2
exit 1
`)
	cmd := exec.Command("make", "-C", "..", "dist", "DIST="+dist, "VERSION="+releaseVersion)
	cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `dist: building .*\n.* 100 packages compiled.*\n.* 200 packages compiled.*\na.go:1: it does not compile\nmake`, string(output))
	require.Empty(t, files(t, dist))
}

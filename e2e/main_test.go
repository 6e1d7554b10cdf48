// Package e2e drives the built plunge with the stock Pulumi CLI, as a user would.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binaries holds plunge, the simulated cloud's provider and the Automation API program.
var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "e2e-bin-"); err != nil {
		panic(err)
	}
	// Another user runs a copy in one test.
	if err := os.Chmod(binaries, 0o755); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(binaries)
	os.Exit(code)
}

// build is `go install ./cmd/...`, as the README has it, with the test programs besides.
var build = sync.OnceValue(func() error {
	install := exec.Command("go", "install", "./cmd/...", "./e2e/simcloud/provider", "./e2e/programs/inline")
	install.Dir, install.Env = "..", append(os.Environ(), "GOBIN="+binaries)
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

func binary(name string) string { return filepath.Join(binaries, name) }

var parts sync.Map

// part returns the folder of a part of the rig. Without it the test is skipped, or under CI fails.
func part(t *testing.T, name string) string {
	t.Helper()
	find, _ := parts.LoadOrStore(name, sync.OnceValue(func() string {
		output, _ := exec.Command("rig/get", "--find", name).Output()
		return strings.TrimSpace(string(output))
	}))
	dir := find.(func() string)()
	if dir == "" {
		skip(t, "the rig has no "+name+"; e2e/rig/get "+name+" gets it")
	}
	return dir
}

// skip notes the test in PLUNGE_SKIP_LOG, which `make test` prints.
func skip(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	if log, err := os.OpenFile(os.Getenv("PLUNGE_SKIP_LOG"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintf(log, "  %s: %s\n", t.Name(), why)
		_ = log.Close()
	}
	t.Skip(why)
}

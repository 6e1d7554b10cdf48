// Package e2e drives the built plunge with the stock Pulumi CLI, as a user would.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// Package e2e drives the built plunge with the stock Pulumi CLI, as a user would.
package e2e

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// binaries are what the README's `go install ./cmd/...` gives, the simulated cloud's provider and the Automation API program.
var binaries sandbox.Binaries

func TestMain(m *testing.M) {
	// Under nohup, or in a script's background, these signals are ignored, and the commands of a test would inherit that.
	// They do not inherit a handler.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	binaries.RunTests(m, "./cmd/...", "./e2e/simcloud/provider", "./e2e/programs/inline")
}

func binary(name string) string { return binaries.Path(name) }

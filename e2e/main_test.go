// Package e2e drives the built plunge with the stock Pulumi CLI, as a user would.
package e2e

import (
	"testing"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// binaries are what the README's `go install ./cmd/...` gives, the simulated cloud's provider and the Automation API program.
var binaries sandbox.Binaries

func TestMain(m *testing.M) {
	binaries.RunTests(m, "./cmd/...", "./e2e/simcloud/provider", "./e2e/programs/inline")
}

func binary(name string) string { return binaries.Path(name) }

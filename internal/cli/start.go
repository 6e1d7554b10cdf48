package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// This file finds out how the user started plunge, so that the advice in a message works in the shell that they did it from.

const (
	// givenFlagsVariable lists the global flags that were given. Their variables alone would not tell a script's
	// `pulumi` which settings the user's shell lacks.
	givenFlagsVariable = "PLUNGE_INTERNAL_FLAGS"
	// startDirVariable is set under `plunge run`, to the folder that the user ran that in.
	startDirVariable = "PLUNGE_INTERNAL_START_DIR"
)

// start is what this process knows so far of how it was started. It is complete before a job begins.
var start refusal.Start

// noteGivenFlag is called for each global flag on the command line.
func noteGivenFlag(name string) error {
	if wasGiven(name) {
		return nil
	}
	return os.Setenv(givenFlagsVariable, strings.TrimSpace(os.Getenv(givenFlagsVariable)+" "+name))
}

func wasGiven(flag string) bool {
	return slices.Contains(strings.Fields(os.Getenv(givenFlagsVariable)), flag)
}

// noteRun is called if the user has typed `plunge run`, and not a short form of it.
func noteRun() error {
	start.Form = refusal.RunForm
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return os.Setenv(startDirVariable, cmp.Or(os.Getenv(startDirVariable), dir))
}

// noteStub is called if this process is a `pulumi`.
func noteStub() {
	if start.Form = refusal.WiredForm; os.Getenv(startDirVariable) != "" {
		start.Form = refusal.RunForm
	}
}

// noteStart brings [start] up to date, once the project has been found and again once the store has been chosen.
func (p *process) noteStart() {
	start.Variables = map[string]string{}
	for _, flag := range globalFlags {
		start.Variables[flag.name] = flag.variable
	}
	start.Stack, start.ConfigFile = cmp.Or(p.stack, p.invocation.Value("stack")), p.invocation.Value("config-file")
	start.PrivateNetwork = wasGiven("private-network")
	here, _ := os.Getwd()
	// An inline program's CLI runs in a temporary folder.
	inline := p.invocation.Value("client") != "" || p.invocation.Value("exec-kind") == "auto.inline"
	if p.project.WorkDir != cmp.Or(os.Getenv(startDirVariable), here) && !inline {
		start.Dir = p.project.WorkDir
	}
	if isFenced() {
		start.StockPath, _ = agent.StockPath()
		start.StockBackend = storeurl.Redact(stockBackendURL())
	}
	if p.choice.source == "" {
		return
	}
	start.StoreForStock = p.choice.url.ForStock()
	// An inline program may have named the store in its own settings.
	if wasGiven("backend") || inline {
		start.Backend = p.choice.url.String()
	}
}

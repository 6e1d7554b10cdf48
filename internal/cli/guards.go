package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

const (
	noReplaceVariable  = "PLUNGE_NO_REPLACE"
	maxDeletesVariable = "PLUNGE_MAX_DELETES"
	noDriftVariable    = "PLUNGE_NO_OVERWRITE_DRIFT"
)

func readGuards() (guards protocol.Guards, err error) {
	if guards.NoReplace, err = boolVariable(noReplaceVariable, false); err != nil {
		return guards, err
	}
	if guards.NoOverwriteDrift, err = boolVariable(noDriftVariable, false); err != nil {
		return guards, err
	}
	if text := strings.TrimSpace(os.Getenv(maxDeletesVariable)); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 0 {
			return guards, fmt.Errorf("--max-deletes or %s is %q; give a number of objects, 0 or more", maxDeletesVariable, text)
		}
		guards.MaxDeletes = &limit
	}
	return guards, nil
}

// guardsFence does for a script that has a guard what the fence of shellenv does for a shell.
const guardsFence = "file:///dev/null/this-pulumi-is-not-under-plunge/and-would-ignore-its-guards/run-the-pulumi-that-is-first-on-PATH"

// fenceOffOtherCLIs makes a CLI fail that a script with a guard starts other than through the stub.
func (p *process) fenceOffOtherCLIs() error {
	// Stock Pulumi cannot open a plunge+ URL either.
	if p.settings.Guards.IsZero() || isFenced() || storeurl.IsPlunge(os.Getenv(pulumiBackendVariable)) {
		return nil
	}
	return errors.Join(os.Setenv(fencedVariable, stockBackendURL()), os.Setenv(pulumiBackendVariable, guardsFence))
}

// runWithoutPlunge hands this process to the CLI, for a backend that a script has named, unless a guard would be lost.
func (p *process) runWithoutPlunge(backend string, args []string) error {
	if !p.settings.Guards.IsZero() && p.invocation.MayDelete() {
		return refusal.New(refusal.GuardRefused, "this pulumi is pointed at %s, where plunge cannot enforce its guards", storeurl.Redact(backend)).
			WithFix("To run this one command with no guard, put this before it: %s= %s= %s=", noReplaceVariable, maxDeletesVariable, noDriftVariable)
	}
	say("this pulumi is pointed at %s, so it runs without plunge", storeurl.Redact(backend))
	if err := os.Setenv(pulumiBackendVariable, stockBackendURL()); err != nil {
		return err
	}
	return p.pulumi.Exec(args)
}

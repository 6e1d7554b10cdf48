package cli

import (
	"errors"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// report prints the warnings, and returns what is to decide the exit code.
func (p *process) report(outcome protocol.Outcome) error {
	for _, warning := range outcome.Warnings {
		say("warning: %s", warning)
	}
	switch {
	case outcome.Refusal != nil && outcome.Failure != "":
		say("error: %s", outcome.Failure)
		return outcome.Refusal
	case outcome.Refusal != nil:
		return outcome.Refusal
	case outcome.Failure != "":
		return errors.New(outcome.Failure)
	}
	return nil
}

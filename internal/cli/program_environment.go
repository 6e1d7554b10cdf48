package cli

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/plunge-iac/plunge/internal/agent"
)

// A program may copy its environment into a resource's inputs, so nothing in it may change from run to run.
// A `pulumi` that the program starts must still run under plunge.

// ownHostVariable repeats the host's address if that is a plunge process, whose port and token last for one run.
const ownHostVariable = "PLUNGE_INTERNAL_OWN_HOST"

// forgetThisRun removes the variables that differ in each run. A `pulumi` that starts without them is its own host.
func forgetThisRun() error {
	names := []string{historyVariable, ownHostVariable}
	if own := os.Getenv(ownHostVariable); own != "" && own == os.Getenv(hostVariable) {
		names = append(names, hostVariable, tokenVariable)
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, os.Unsetenv(name))
	}
	return errors.Join(errs...)
}

// putStubOnPath makes `pulumi` mean plunge for the processes that this one starts. The folder is the same in each
// run, unless plunge's home cannot hold it.
func putStubOnPath(scratch *agent.Scratch) error {
	if home, err := plungeHome(); err == nil && agent.PutKeptStubOnPath(filepath.Join(home, "stubs")) == nil {
		return nil
	}
	return agent.PutStubOnPath(scratch)
}

// useProgramsHistory gives a `pulumi` that a program has started a folder for its last updates, which the
// Automation API reads back with another process. All the programs of one user share it.
func useProgramsHistory() error {
	if os.Getenv(historyVariable) != "" {
		return nil
	}
	home, err := plungeHome()
	if err != nil {
		return err
	}
	jobs := filepath.Join(home, "jobs")
	// In a home that cannot be written, every command but `stack history` still works.
	_ = os.MkdirAll(jobs, 0o700)
	return os.Setenv(historyVariable, filepath.Join(jobs, "programs"))
}

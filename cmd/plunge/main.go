// Command plunge wraps the stock Pulumi CLI. It stores a stack's state as one record for each resource, marks
// cloud objects with tags or labels that name their owner, and checks that owner before a change or a delete.
//
// The same binary also stands in for pulumi and for Pulumi's plugins, when it is started under one of their
// names. Started as plunged, it is the sidecar that holds the state store's credentials.
//
// This package's one job is to hand the process's arguments and environment to internal/cli, and to exit as
// that says. It must know nothing of commands, flags or state.
package main

import (
	"context"
	"os"

	"github.com/plunge-iac/plunge/internal/cli"
	_ "github.com/plunge-iac/plunge/internal/startup"           // Pauses the garbage collector, for a faster start.
	_ "github.com/plunge-iac/plunge/internal/startup/earlystub" // Runs a provider's stub before the libraries initialise.
	"github.com/plunge-iac/plunge/internal/startup/terminal"
)

func main() {
	// Importing terminal changed TERM, so that no library would query the terminal while it initialised.
	// The user's value must be back before the environment is read, or pulumi would inherit the wrong one.
	terminal.Restore()
	// Do ends the process, with an exit code or by the SIGINT, SIGTERM or SIGHUP that killed the wrapped command.
	cli.Main(context.Background(), os.Args, os.Environ()).Do()
}

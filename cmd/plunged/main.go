// Command plunged is plunge's sidecar: a server for CI jobs that have no credentials for the store, the place where
// plunge keeps the stacks' state. It holds those credentials, reads and writes the state for each job, and checks each
// delete before it goes ahead. Pulumi, the program and the providers still run in the job. See docs/ci.md.
//
// This package only starts the process. It must know nothing of flags, signals or serving, which it leaves to
// cli.Daemon: in the release archives and the image, plunged is a link to the plunge binary, so this main does not run.
package main

import (
	"context"
	"os"

	"github.com/plunge-iac/plunge/internal/cli"
	"github.com/plunge-iac/plunge/internal/startup/terminal"
)

func main() {
	// Importing terminal changed TERM, so that no library would query the terminal while it initialised.
	terminal.Restore()
	os.Exit(cli.Daemon(context.Background(), os.Args[1:], os.Environ()))
}

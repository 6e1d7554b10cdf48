// Command plunged is plunge's sidecar: it holds a store's credentials, and hosts the runs of jobs that have none.
package main

import (
	"context"
	"os"

	"github.com/plunge-iac/plunge/internal/cli"
	"github.com/plunge-iac/plunge/internal/startup/terminal"
)

func main() {
	terminal.Restore()
	os.Exit(cli.Daemon(context.Background(), os.Args[1:], os.Environ()))
}

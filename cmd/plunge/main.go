// Command plunge runs the stock Pulumi CLI with one record for each resource, markers on live
// objects, and vetted deletes. Under the name of the CLI or of a plugin, it is that one's stub.
package main

import (
	"context"
	"os"

	"github.com/plunge-iac/plunge/internal/cli"
	_ "github.com/plunge-iac/plunge/internal/startup"
	"github.com/plunge-iac/plunge/internal/startup/terminal"
)

func main() {
	terminal.Restore()
	cli.Main(context.Background(), os.Args, os.Environ()).Do()
}

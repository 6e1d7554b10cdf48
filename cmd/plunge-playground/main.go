// Command plunge-playground opens a shell in which Pulumi deploys to a simulated cloud, for docs/tutorial.md and the demo.
//
// Inside that shell, links to this program stand in for the AWS provider and for the cloud's own command line. It is a
// program of its own so that plunge itself has no simulated provider in it.
package main

import (
	"os"
	"path/filepath"

	"github.com/plunge-iac/plunge/e2e/playground"
	"github.com/plunge-iac/plunge/e2e/simcloud/plugin"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case playground.ProviderName:
		plugin.Main()
	case playground.CloudName:
		os.Exit(playground.Cloud(os.Args[1:]))
	default:
		os.Exit(playground.Main(os.Args[1:]))
	}
}

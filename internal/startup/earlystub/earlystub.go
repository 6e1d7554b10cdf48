// Package earlystub runs a provider's stub in place of the rest of the program, if plunge has been started under a provider's
// name. cmd/plunge imports it only for this side effect.
//
// Go initialises a package as soon as its imports are ready and no other such package sorts before it. So this one comes
// before the cloud SDKs and Pulumi's libraries, which all wait for net/http, and which take most of the time that plunge
// needs to start.
package earlystub

import (
	"os"

	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/startup/terminal"
)

func init() {
	if providerstub.Serves(os.Args[0]) {
		terminal.Restore()
		providerstub.Run(os.Args, os.Environ()).Do()
	}
}

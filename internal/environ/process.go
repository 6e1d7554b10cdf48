package environ

import (
	"errors"
	"os"
)

// Install makes e the environment of this process. It unsets every variable that e does not have.
//
// plunge's own code is handed its settings. But Pulumi's libraries take the user's home and passphrase from the process's
// environment, and the clouds' SDKs their credentials, and they cannot be given another. A plunge that a Pulumi program
// has started inherits the [Overlay] of the CLI above it, which those libraries must not see. So plunge undoes the
// overlay and installs the result.
func (e Env) Install() error {
	var errs []error
	for name := range Env(os.Environ()).All() {
		if _, kept := e.Lookup(name); !kept {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	for name, value := range e.All() {
		if now, isSet := os.LookupEnv(name); name != "" && (!isSet || now != value) {
			errs = append(errs, os.Setenv(name, value))
		}
	}
	return errors.Join(errs...)
}

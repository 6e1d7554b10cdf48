// Package terminal keeps the program's libraries away from the terminal while they initialise.
//
// Pulumi's packages import Bubble Tea, whose initialisation asks the terminal for its background colour. It discards
// whatever the user has typed while it looks for the answer, and waits five seconds for a terminal that gives none.
// It does not ask when TERM names a multiplexer, so this package says that it does until main begins.
//
// Go initialises a package once its imports are ready, in the order of their paths. This one must import nothing
// but os, which puts it before the packages that Bubble Tea needs.
package terminal

import "os"

const variable = "TERM"

var usersValue, wasSet = os.LookupEnv(variable)

// Setting a variable fails only for a name that is not valid.
func init() { _ = os.Setenv(variable, "screen") }

// Restore gives TERM the user's value back. It is the first thing that main does.
func Restore() {
	if wasSet {
		_ = os.Setenv(variable, usersValue)
	} else {
		_ = os.Unsetenv(variable)
	}
}

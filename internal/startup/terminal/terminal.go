// Package terminal keeps the program's libraries away from the terminal while they initialise.
//
// Pulumi's packages import Bubble Tea, whose initialisation asks the terminal for its background colour. It discards
// whatever the user has typed while it looks for the answer, and waits five seconds for a terminal that gives none.
// It does not ask when TERM names a multiplexer such as screen or tmux, so importing this package sets TERM to "screen"
// until main calls Restore.
//
// That works only if this package is initialised before Bubble Tea, so it must import nothing but os. Of the packages
// whose imports are ready, Go initialises the one whose path sorts first. Bubble Tea's path sorts before this one's,
// but it has to wait for standard packages such as os/signal, which need os too and sort after this one.
package terminal

import "os"

const variable = "TERM"

var usersValue, wasSet = os.LookupEnv(variable)

// Setting a variable fails only for a name that is not valid.
func init() { _ = os.Setenv(variable, "screen") }

// Restore gives TERM the user's value back. It must be the first thing that main does, or pulumi and
// every other child process would inherit TERM=screen.
func Restore() {
	if wasSet {
		_ = os.Setenv(variable, usersValue)
	} else {
		_ = os.Unsetenv(variable)
	}
}

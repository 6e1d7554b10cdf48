// Package console writes plunge's own lines to stderr while a Pulumi process may be using the same terminal.
//
// It knows nothing of what the lines are about.
package console

import (
	"fmt"
	"os"

	"golang.org/x/term"
)

// Notify prints a line at once, even while a CLI has the terminal.
func Notify(text string) error {
	// The CLI may have put the terminal in raw mode, where a new line needs its own return.
	end := "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		end = "\r\n"
	}
	_, err := fmt.Fprint(os.Stderr, "plunge: ", text, end)
	return err
}

// Package console writes plunge's own lines to stderr while a Pulumi process may be using the same terminal.
//
// It knows nothing of what the lines are about.
package console

import (
	"os"

	"golang.org/x/term"
)

// Notify prints text after the prefix "plunge: ", which tells it apart from Pulumi's output. It prints at once, even
// while `pulumi` is drawing its display on the terminal.
func Notify(text string) error { return Println("plunge: " + text) }

// Println prints one line with no prefix, in a single write, so that the lines of several processes do not mix.
func Println(line string) error {
	// `pulumi` may have put the terminal in raw mode, where a new line needs its own carriage return.
	end := "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		end = "\r\n"
	}
	_, err := os.Stderr.WriteString(line + end)
	return err
}

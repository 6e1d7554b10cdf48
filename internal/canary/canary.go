// Package canary lets any program that imports it run as a canary: a process that echoes its input until a signal
// kills it. A parent that keeps one in its process group can tell a signal to the group from a signal to itself.
//
// The package imports next to nothing, so that Go initialises it early and a canary starts without the program's libraries.
package canary

import "os"

// Name is the first argument, in place of the program's name, that starts a canary.
const Name = "plunge-canary"

// A canary is ready once it has echoed its first byte.
func init() {
	if len(os.Args) != 1 || os.Args[0] != Name {
		return
	}
	dieAtOnce()
	for ping := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(ping); err != nil {
			os.Exit(0)
		}
		if _, err := os.Stdout.Write(ping); err != nil {
			os.Exit(0)
		}
	}
}

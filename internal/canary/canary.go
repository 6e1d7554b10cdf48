// Package canary lets any program that imports it run as a canary: a process that echoes its input until the input
// ends or a signal kills it.
//
// Package child keeps a canary in the process group that plunge shares with pulumi, and sends it a byte when plunge
// gets a signal. If the byte comes back, the signal went to plunge alone and must be passed on. If not, it went to the
// whole group, as Ctrl-C does, and pulumi has it already. A second copy would make pulumi stop at once instead of
// cancelling cleanly.
//
// The package must know nothing of Pulumi or of the rest of plunge. It imports next to nothing, so that Go initialises
// it early and a canary does not wait for the init functions of the program's larger libraries.
package canary

import "os"

// Name is the os.Args[0] that makes the program run as a canary, provided that there are no other arguments.
const Name = "plunge-canary"

// init never returns in a canary, so main does not run. The first echo tells the parent that dieAtOnce has run, and so
// that the canary is ready for a signal.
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

package agent

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// The CLI knows the store only by the agent's loopback address. Where it would print that, this file prints the store.

// printsBackend reports whether the command's output names the backend.
func (v Invocation) printsBackend() bool {
	return v.Is("about") || v.Is("stack") && v.Word(1) == ""
}

// showStore puts the store's URL in place of the address in the command's output. Call finish when it has ended.
func (a *agent) showStore(cmd *exec.Cmd, address string) (finish func(), err error) {
	store := a.Store.String()
	if a.Invocation.PrintsJSON() {
		quoted, _ := json.Marshal(store)
		store = string(quoted[1 : len(quoted)-1])
	}
	var out io.Writer = os.Stdout
	open := os.Pipe
	if cmd.Stdout != nil {
		out = cmd.Stdout
	} else if term.IsTerminal(int(os.Stdout.Fd())) {
		// The CLI asks which stack to show only if it writes to a terminal.
		open = openTerminal
	}
	from, to, err := open()
	if err != nil {
		return nil, err
	}
	cmd.Stdout = to
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer from.Close()
		copyReplacing(out, from, address, store)
	}()
	return func() {
		_ = to.Close()
		<-copied
	}, nil
}

// openTerminal returns the two ends of a pseudo-terminal of this one's size, which passes output on unchanged.
func openTerminal() (from, to *os.File, err error) {
	if from, to, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	_, err = term.MakeRaw(int(to.Fd()))
	if err = errors.Join(err, pty.InheritSize(os.Stdout, to)); err != nil {
		return nil, nil, errors.Join(err, from.Close(), to.Close())
	}
	return from, to, nil
}

// restOfAddressWait is how long output that ends like the start of the address is held back, in case the rest follows. The
// wait is short because that output may be a keystroke that a prompt echoes.
const restOfAddressWait = 200 * time.Millisecond

// copyReplacing copies text as it comes, until it ends, with each old replaced.
func copyReplacing(to io.Writer, from io.Reader, old, replacement string) {
	chunks := make(chan string)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if chunks <- string(buffer[:n]); err != nil {
				return
			}
		}
	}()
	held := ""
	for open := true; open; {
		var chunk, ready string
		select {
		case chunk, open = <-chunks:
		case <-time.After(restOfAddressWait):
		}
		if ready, held = held+chunk, ""; chunk != "" {
			ready, held = cutUnfinished(ready, old)
		}
		if ready != "" {
			// If nobody reads the output, the CLI must still be able to finish.
			_, _ = io.WriteString(to, strings.ReplaceAll(ready, old, replacement))
		}
	}
}

// cutUnfinished splits off the end of text if that is the start of word.
func cutUnfinished(text, word string) (before, unfinished string) {
	for n := len(word) - 1; n > 0; n-- {
		if before, found := strings.CutSuffix(text, word[:n]); found {
			return before, word[:n]
		}
	}
	return text, ""
}

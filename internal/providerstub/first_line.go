package providerstub

import (
	"bytes"
	"io"
)

// FirstLine takes a provider's output, whose first line is its port. It gives Handle that line, with its end, and copies
// whatever follows to Rest.
type FirstLine struct {
	Handle func(line string)
	Rest   io.Writer

	pending []byte
	handled bool
}

func (f *FirstLine) Write(p []byte) (int, error) {
	rest := p
	if !f.handled {
		line, after, complete := bytes.Cut(p, []byte("\n"))
		if f.pending = append(f.pending, line...); !complete {
			return len(p), nil
		}
		f.handled, rest = true, after
		f.Handle(string(f.pending) + "\n")
	}
	_, err := f.Rest.Write(rest)
	return len(p), err
}

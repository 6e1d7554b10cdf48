package plugins

import (
	"strings"
	"sync"
)

// This file has the writers that take a provider's output.

const tailSize = 16 << 10

// tail keeps the end of a provider's output, for when it crashes.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailSize):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.text) < tailSize {
		return string(t.text)
	}
	// The first line has been cut, and the half of a secret that it may begin with would not be masked.
	_, whole, _ := strings.Cut(string(t.text), "\n")
	return whole
}

package host

import (
	"errors"
	"sync"
)

var errClosed = errors.New("the job has ended")

// callCounter counts the calls of one job that are being served, so that the host can wait for them when the job ends.
// The zero value is ready to use.
type callCounter struct {
	running sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

// begin counts a call until end is called. Once the job has ended it fails, so that a request which was still on its way
// cannot take a lease that nobody would give up.
func (c *callCounter) begin() (end func(), _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}
	c.running.Add(1)
	return c.running.Done, nil
}

// close turns new calls away, and waits for the others to end.
func (c *callCounter) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}

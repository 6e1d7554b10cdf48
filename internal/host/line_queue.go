package host

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
)

// maxQueuedLines bounds the memory that a job which has stopped printing can make its host use.
const maxQueuedLines = 1 << 16

// lineQueue passes the lines that are written to it on to a printer, without making the writer wait. The job's terminal can block,
// as when it is a pager. That must not hold up the renewal of a lease, or come between a delete and the check that has just allowed
// it.
type lineQueue struct {
	print   func(line string)
	tasks   chan func()
	ended   <-chan struct{}
	dropped atomic.Int64
}

// newLineQueue returns a queue that prints until ctx ends.
func newLineQueue(ctx context.Context, print func(line string)) *lineQueue {
	q := &lineQueue{print: print, tasks: make(chan func(), maxQueuedLines), ended: ctx.Done()}
	go func() {
		for {
			select {
			case task := <-q.tasks:
				task()
			case <-q.ended:
				return
			}
		}
	}()
	return q
}

// Write queues one line, or drops it if the queue is full.
func (q *lineQueue) Write(line []byte) (int, error) {
	text := strings.TrimSuffix(string(line), "\n")
	select {
	case q.tasks <- func() { q.print(text) }:
	default:
		q.dropped.Add(1)
	}
	return len(line), nil
}

// flush returns when the lines that have been written are printed. A nil queue has none.
func (q *lineQueue) flush() {
	if q == nil {
		return
	}
	flushed := make(chan struct{})
	select {
	case q.tasks <- func() { close(flushed) }:
	case <-q.ended:
	}
	select {
	case <-flushed:
	case <-q.ended:
	}
	if dropped := q.dropped.Swap(0); dropped > 0 {
		q.print(fmt.Sprintf("%d lines of the debug log were dropped, since they could not be printed fast enough", dropped))
	}
}

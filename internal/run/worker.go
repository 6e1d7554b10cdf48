package run

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// worker runs tasks one at a time, in the order in which they arrive. The CLI's requests come on many goroutines, and
// each hands the worker whatever needs the update's journal or ledger. The worker's goroutine exists only while it
// has tasks. The zero value is ready to use.
type worker struct {
	// mu guards the queue, and is never held during a task. The first task in the queue is the one that is running.
	mu    sync.Mutex
	queue []func()
}

// do has the worker run a task, and waits until it has. A task must not call do, since it would wait for itself.
func (w *worker) do(task func()) {
	finished := make(chan any, 1)
	w.mu.Lock()
	w.queue = append(w.queue, func() {
		defer func() {
			cause := recover()
			if cause != nil {
				cause = fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
			finished <- cause
		}()
		task()
	})
	if len(w.queue) == 1 {
		go w.drain(w.queue[0])
	}
	w.mu.Unlock()
	// A task's panic is raised again in the request that caused it, where the server can recover. On the worker's
	// goroutine it would end the process, which may be a daemon that serves other jobs too.
	if cause := <-finished; cause != nil {
		panic(cause)
	}
}

// drain runs task, which is the first in the queue, and then each later one until the queue is empty.
func (w *worker) drain(task func()) {
	for task != nil {
		task()
		w.mu.Lock()
		if task, w.queue = nil, w.queue[1:]; len(w.queue) > 0 {
			task = w.queue[0]
		}
		w.mu.Unlock()
	}
}

package run

import (
	"sync"
	"time"
)

// stallTime is how long a failed update may do nothing at all before its CLI is interrupted.
const stallTime = 3 * time.Second

// exitTime is how long the CLI may do nothing after that before it is interrupted again. It is longer because the
// engine gives its plugins 5 seconds each to exit.
const exitTime = 15 * time.Second

// stallWatch notices that an engine has nothing left to do, and yet does not end. It never interrupts a
// running step or a provider's call, so no result is lost. The zero value is ready to use.
type stallWatch struct {
	mu sync.Mutex
	// steps counts the operations that are running, and calls the provider calls and journal batches that are under
	// way.
	steps, calls int
	// stepsUnknown is set once a step may have ended unseen. Only the calls count then.
	stepsUnknown bool
	// timer is nil until the watch is started.
	timer *time.Timer
	// quiet is how long nothing has to happen before the next interrupt.
	quiet time.Duration
	// stopped is set by stop, and by the second interrupt. Nothing starts the watch again.
	stopped bool
}

// start has interrupt called once nothing has happened for a while. If the CLI does not end, it is called
// once more, which Pulumi takes to mean "stop now".
func (w *stallWatch) start(interrupt func(first bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil || w.stopped {
		return
	}
	first := true
	w.quiet = stallTime
	w.timer = time.AfterFunc(w.quiet, func() {
		w.mu.Lock()
		stalled, isFirst := !w.stopped && w.calls == 0 && (w.steps == 0 || w.stepsUnknown), first
		if stalled {
			w.quiet = exitTime
			w.timer.Reset(w.quiet)
			first, w.stopped = false, !first
		}
		w.mu.Unlock()
		if stalled {
			interrupt(isFirst)
		}
	})
}

func (w *stallWatch) stop() {
	w.change(func() { w.stopped = true })
}

func (w *stallWatch) setRunning(steps int) {
	w.change(func() { w.steps = steps })
}

// forgetSteps has the watch no longer wait for running steps, since their results may have been lost.
func (w *stallWatch) forgetSteps() {
	w.change(func() { w.stepsUnknown = true })
}

// busy notes a call that is under way, until done is called.
func (w *stallWatch) busy() (done func()) {
	w.change(func() { w.calls++ })
	return func() { w.change(func() { w.calls-- }) }
}

// change calls do under the lock. Every change counts as a sign of life, so the quiet time starts again.
func (w *stallWatch) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	if w.timer != nil && w.stopped {
		w.timer.Stop()
	} else if w.timer != nil {
		w.timer.Reset(w.quiet)
	}
}

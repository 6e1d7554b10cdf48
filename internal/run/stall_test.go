package run

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// The 3 and the 15 seconds are those of docs/concurrency.md.
func TestTheStallWatchInterruptsTwiceAndOnlyWhenNothingIsHappening(t *testing.T) {
	t.Parallel()
	pass := func(seconds time.Duration) { time.Sleep(seconds * time.Second) }
	for name, c := range map[string]struct {
		play func(w *stallWatch, start func())
		// want has the second at which each interrupt comes.
		want []float64
	}{
		"it is never started": {play: func(w *stallWatch, _ func()) { w.busy()() }},
		"nothing happens":     {play: func(_ *stallWatch, start func()) { start() }, want: []float64{3, 18}},
		"it is started twice": {want: []float64{3, 18}, play: func(_ *stallWatch, start func()) {
			start()
			pass(2)
			start()
		}},
		"a short call comes": {want: []float64{5, 20}, play: func(w *stallWatch, start func()) {
			start()
			pass(2)
			w.busy()()
		}},
		"a step runs for long": {want: []float64{103, 118}, play: func(w *stallWatch, start func()) {
			w.setRunning(1)
			start()
			pass(100)
			w.setRunning(0)
		}},
		"one call outlasts another": {want: []float64{103, 118}, play: func(w *stallWatch, start func()) {
			first, second := w.busy(), w.busy()
			start()
			pass(50)
			first()
			pass(50)
			second()
		}},
		"a step's result may be lost": {want: []float64{3, 18}, play: func(w *stallWatch, start func()) {
			w.forgetSteps()
			w.setRunning(1)
			start()
		}},
		"a call still counts after that": {want: []float64{103, 118}, play: func(w *stallWatch, start func()) {
			w.forgetSteps()
			done := w.busy()
			start()
			pass(100)
			done()
		}},
		"the CLI answers the first interrupt": {want: []float64{3, 25}, play: func(w *stallWatch, start func()) {
			start()
			pass(10)
			w.busy()()
		}},
		"something happens after the second": {want: []float64{3, 18}, play: func(w *stallWatch, start func()) {
			start()
			pass(20)
			w.busy()()
			start()
		}},
		"the run completes in time": {play: func(w *stallWatch, start func()) {
			start()
			pass(2)
			w.stop()
			w.busy()()
		}},
		"the run completes after the first interrupt": {want: []float64{3}, play: func(w *stallWatch, start func()) {
			start()
			pass(10)
			w.stop()
		}},
		"the run has completed already": {play: func(w *stallWatch, start func()) {
			w.stop()
			start()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				type interrupt struct {
					after   time.Duration
					isFirst bool
				}
				var w stallWatch
				began, interrupts := time.Now(), make(chan interrupt, 1000)
				c.play(&w, func() { w.start(func(isFirst bool) { interrupts <- interrupt{time.Since(began), isFirst} }) })
				pass(1000)

				var seconds []float64
				for len(interrupts) > 0 {
					next := <-interrupts
					require.Equal(t, len(seconds) == 0, next.isFirst)
					seconds = append(seconds, next.after.Seconds())
				}
				require.Equal(t, c.want, seconds)
			})
		})
	}
}

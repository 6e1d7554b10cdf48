package main

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fragileProvider crashes on one ID, either before it answers or some time afterwards.
type fragileProvider struct {
	fatal string
	after time.Duration

	mu      sync.Mutex
	crashAt time.Time
}

func (*fragileProvider) start() error { return nil }

func (p *fragileProvider) stop() { p.crashAt = time.Time{} }

func (p *fragileProvider) read(q question) (string, bool) {
	time.Sleep(50 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	if q.id == p.fatal && p.crashAt.IsZero() {
		p.crashAt = time.Now().Add(p.after)
	}
	if !p.crashAt.IsZero() && !time.Now().Before(p.crashAt) {
		return "ended", true
	}
	return "no " + q.id, false
}

func TestACrashIsBlamedOnTheReadThatCausedIt(t *testing.T) {
	var questions []question
	for i := range 100 {
		questions = append(questions, question{&terraformType{name: "sample"}, fmt.Sprint(i)})
	}
	for _, fatal := range []int{0, 50, 99} {
		for _, after := range []time.Duration{0, time.Millisecond, 60 * time.Millisecond} {
			synctest.Test(t, func(t *testing.T) {
				failures, crashes, err := readAll(&fragileProvider{fatal: questions[fatal].id, after: after}, questions)
				require.NoError(t, err)
				maps.DeleteFunc(crashes, func(_ question, crashed bool) bool { return !crashed })
				require.Equal(t, map[question]bool{questions[fatal]: true}, crashes, "read %d, after %s", fatal, after)
				for i, q := range questions {
					require.True(t, i == fatal || failures[q] == "no "+q.id, "read %d: %s", i, failures[q])
				}
			})
		}
	}
}

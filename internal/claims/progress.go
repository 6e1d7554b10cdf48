package claims

import (
	"fmt"
	"sync"
	"time"
)

// Progress is first shown after progressAfter, so that quick work shows none, and then at most every progressEvery.
const progressAfter, progressEvery = time.Second, 200 * time.Millisecond

// progress shows how many records a long read or write has done. A nil progress shows nothing.
type progress struct {
	show func(text string)
	verb string

	mu          sync.Mutex
	done, total int
	next        time.Time
	// showing is set during a call of show, so that other steps skip theirs if it is slow. shown is set once there has
	// been a call.
	showing, shown bool
}

func (l *Ledger) newProgress(verb string, total int) *progress {
	if l.options.Progress == nil {
		return nil
	}
	return &progress{show: l.options.Progress, verb: verb, total: total, next: time.Now().Add(progressAfter)}
}

// step counts one record. It is safe for concurrent use.
func (p *progress) step() {
	if p == nil {
		return
	}
	p.mu.Lock()
	p.done++
	done, due := p.done, !p.showing && time.Now().After(p.next)
	p.showing = p.showing || due
	p.mu.Unlock()
	if !due {
		return
	}
	p.show(fmt.Sprintf("%s records: %d of %d", p.verb, min(done, p.total), p.total))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next, p.showing, p.shown = time.Now().Add(progressEvery), false, true
}

// end clears the display. Call it after the last step has returned.
func (p *progress) end() {
	if p != nil && p.shown {
		p.show("")
	}
}

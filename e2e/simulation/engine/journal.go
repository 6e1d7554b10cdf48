package engine

import (
	"sync"

	"github.com/plunge-iac/plunge/internal/journal"
)

// sender sends the journal as the CLI does: one batch at a time, with one reply for all of a batch's entries.
type sender struct {
	host Host

	mu       sync.Mutex
	sequence int64
	// next is the batch that is gathering, or nil. last is the latest batch that has had an entry.
	next, last *batch
	isSending  bool
}

type batch struct {
	entries []*journal.Entry
	// reply is set when done is closed.
	reply error
	done  chan struct{}
}

func (b *batch) await() error {
	<-b.done
	return b.reply
}

// add puts an entry in the next batch, and does not wait for it to be sent.
func (s *sender) add(entry *journal.Entry) *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sequence++
	entry.Version, entry.SequenceID = 1, s.sequence
	if s.next == nil {
		s.next = &batch{done: make(chan struct{})}
		s.last = s.next
	}
	s.next.entries = append(s.next.entries, entry)
	if !s.isSending {
		s.isSending = true
		go s.send(s.next)
	}
	return s.next
}

func (s *sender) send(b *batch) {
	for b != nil {
		b.reply = s.host.Journal(func() []*journal.Entry {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.next = nil
			return b.entries
		})
		s.mu.Lock()
		close(b.done)
		b, s.isSending = s.next, s.next != nil
		s.mu.Unlock()
	}
}

// flush waits for the reply to every entry.
func (s *sender) flush() {
	s.mu.Lock()
	last := s.last
	s.mu.Unlock()
	if last != nil {
		_ = last.await()
	}
}

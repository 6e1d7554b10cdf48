package file

import "sync"

// sharedSync lets concurrent writers to a folder share one fsync. A sync counts for every change that was made before
// it began.
type sharedSync struct {
	// running is held during a sync, so that the next one waits, and more writers can join it.
	running sync.Mutex

	mu sync.Mutex
	// next is the sync that has yet to begin, if anyone waits for one.
	next func() error
}

// await returns the outcome of a call of do that began after await was called.
func (s *sharedSync) await(do func() error) error {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValue(func() error {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return do()
		})
	}
	next := s.next
	s.mu.Unlock()
	return next()
}

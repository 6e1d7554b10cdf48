// Package lease tells which runs are alive, and which may start.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Each machine measures these on its own clock; no two clocks are ever compared.
const (
	// Timeout is how long a lease must stand still before another run may remove it.
	Timeout = 20 * time.Second
	// trustTime is how long after a renewal a run counts on its lease. The rest of Timeout is margin.
	trustTime  = 10 * time.Second
	renewEvery = 2 * time.Second
)

// exclusivePrefix begins the ID of a run that needs the stack to itself.
const exclusivePrefix = "exclusive-"

// Lease is the record whose existence keeps a run's claims alive.
type Lease struct {
	store  stores.Store
	stack  records.Stack
	runner records.Runner
	id     string

	// renewed is when the last renewal that landed was sent. It is nil while the lease is not held.
	renewed atomic.Pointer[time.Time]
	// turn is held for a write of the lease, and guards the fields below.
	turn          chan struct{}
	version       stores.Version
	written, lost bool
	// unanswered holds the bodies sent since version was last known.
	unanswered   []string
	stopRenewing func()
}

// New returns a lease that is not yet written.
func New(store stores.Store, stack records.Stack, runner records.Runner) *Lease {
	return &Lease{store: store, stack: stack, runner: runner, id: strings.ToLower(rand.Text()), turn: make(chan struct{}, 1)}
}

// NewExclusive is [New] for a run that needs the stack to itself.
func NewExclusive(store stores.Store, stack records.Stack, runner records.Runner) *Lease {
	s := New(store, stack, runner)
	s.id = exclusivePrefix + s.id
	return s
}

// ID is the run's ID.
func (s *Lease) ID() string { return s.id }

// Exclusive reports whether the run needs the stack to itself.
func (s *Lease) Exclusive() bool { return isExclusive(s.id) }

func isExclusive(id string) bool { return strings.HasPrefix(id, exclusivePrefix) }

func (s *Lease) key() string { return s.stack.Key(records.KindRun, s.id) }

func (s *Lease) Active() bool { return s.renewed.Load() != nil }

// Acquire writes the lease, and keeps renewing it.
func (s *Lease) Acquire(ctx context.Context) error {
	if err := s.renew(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	s.stopRenewing = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		// A failure shows when the lease is next needed.
		for storeio.Sleep(ctx, renewEvery) == nil && !refusal.Is(s.renew(context.WithoutCancel(ctx)), refusal.RecordConflict) {
			continue
		}
	}()
	return nil
}

// Confirm returns nil only if no other run can have removed the lease, nor can for some seconds.
func (s *Lease) Confirm(ctx context.Context) error {
	if !s.Active() {
		return errors.New("this run has claimed nothing")
	}
	// A pause can fall inside a renewal, too.
	for attempt := 0; !s.trusted(); attempt++ {
		if err := s.renew(ctx); err != nil {
			return err
		}
		if attempt == 2 {
			return fmt.Errorf("the store takes over %s to renew this run's lease", trustTime)
		}
	}
	return nil
}

// trusted asks both clocks: the monotonic one stops while a machine sleeps, and the wall clock can be set back.
func (s *Lease) trusted() bool {
	renewed := s.renewed.Load()
	return renewed != nil && max(time.Since(*renewed), time.Since(renewed.Round(0))) < trustTime
}

func (s *Lease) renew(ctx context.Context) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	var err error
	for attempt := 0; attempt < 3 && !s.lost; attempt++ {
		sent := time.Now()
		var version stores.Version
		if version, err = s.write(ctx); err == nil {
			s.version, s.unanswered = version, nil
			s.renewed.Store(&sent)
			return nil
		}
		// Nobody else writes the lease, but a first write of ours that lands late can bring a removed one back.
		now, readErr := s.store.Get(ctx, s.key())
		if readErr == nil && slices.Contains(s.unanswered, string(now.Body)) {
			s.version, s.unanswered = now.Version, nil
		}
		s.lost = now.Version != s.version && (readErr == nil || errors.Is(readErr, stores.ErrNotFound))
	}
	if s.lost {
		return refusal.New(refusal.RecordConflict, "this run was silent for over %s, and another has taken over its claims on stack %s", Timeout, s.stack).
			WithFix("Run the command again.")
	}
	return fmt.Errorf("write this run's lease, %s: %w", s.key(), err)
}

func (s *Lease) write(ctx context.Context) (stores.Version, error) {
	body, err := (&records.Record{Kind: records.KindRun, Name: s.id, Runner: &s.runner}).Encode()
	if err != nil {
		return "", err
	}
	s.unanswered = append(s.unanswered, string(body))
	if s.written = true; s.version == "" {
		return s.store.Create(ctx, s.key(), body)
	}
	return s.store.Update(ctx, s.key(), body, s.version)
}

// Release removes the lease, and with it every claim of the run. If that fails, the lease runs out.
func (s *Lease) Release(ctx context.Context) {
	if s.stopRenewing != nil {
		s.stopRenewing()
	}
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.lost = true
	s.renewed.Store(nil)
	if !s.written || s.version != "" && s.store.Delete(ctx, s.key(), s.version) == nil {
		return
	}
	if now, err := s.store.Get(ctx, s.key()); err == nil {
		_ = s.store.Delete(ctx, s.key(), now.Version)
	}
}

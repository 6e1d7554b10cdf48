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
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// These are measured on the local clock only.
const (
	// Timeout is how long a run must see a lease unchanged before it may delete the lease.
	Timeout = 20 * time.Second
	// trustTime is how long after a renewal a run counts on its lease. The rest of Timeout is a margin for the provider
	// call that the run then starts.
	trustTime  = 10 * time.Second
	renewEvery = 2 * time.Second
)

// exclusivePrefix begins the ID of a run that needs the stack to itself. The ID is part of the lease's key, so a
// listing shows such a run without any lease being read.
const exclusivePrefix = "exclusive-"

// Lease is one run's own lease. It is used once: after [Lease.Release], or a failed [Lease.Acquire], the run needs a
// new one, with a new ID. One goroutine calls Acquire and then Release. The other methods are safe for concurrent use.
type Lease struct {
	store  stores.Store
	stack  records.Stack
	runner records.Runner
	id     string

	// renewed is when the last successful write of the lease was sent. It is nil unless the lease is active.
	renewed atomic.Pointer[time.Time]
	// requests asks the renewing goroutine for a renewal at once. That goroutine closes stopped when it ends.
	requests chan renewal
	stopped  chan struct{}
	// stop ends the renewing goroutine. It is nil until that has started.
	stop context.CancelFunc

	// The fields below need no lock, since they have one owner at a time: Acquire, then the renewing
	// goroutine, and Release once that has stopped.
	version stores.Version
	// written is set once a write has been sent, whether or not it landed. lost is set once another run has deleted the
	// lease.
	written, lost bool
	// unanswered has the bodies of the writes that were sent since version was last known. One of them may have landed
	// though it returned an error.
	unanswered []string
}

// renewal is a request to renew the lease now.
type renewal struct {
	ctx    context.Context
	result chan<- error
}

// New returns a lease with a new run ID. It writes nothing.
func New(store stores.Store, stack records.Stack, runner records.Runner) *Lease {
	return &Lease{
		store: store, stack: stack, runner: runner, id: strings.ToLower(rand.Text()),
		requests: make(chan renewal), stopped: make(chan struct{}),
	}
}

// NewExclusive is [New] for a run that needs the stack to itself, as one that imports or renames a stack does.
func NewExclusive(store stores.Store, stack records.Stack, runner records.Runner) *Lease {
	l := New(store, stack, runner)
	l.id = exclusivePrefix + l.id
	return l
}

// ID is the run's ID.
func (l *Lease) ID() string { return l.id }

// Exclusive reports whether the run needs the stack to itself.
func (l *Lease) Exclusive() bool { return isExclusive(l.id) }

func isExclusive(id string) bool { return strings.HasPrefix(id, exclusivePrefix) }

func (l *Lease) key() string { return l.stack.Key(records.KindRun, l.id) }

// Active reports whether the lease has been acquired and not yet released. Another run may still have deleted it: only
// [Lease.Confirm] tells that.
func (l *Lease) Active() bool { return l.renewed.Load() != nil }

// Acquire writes the lease, and keeps renewing it until [Lease.Release], even if ctx ends. Call Release after an error
// too, since the write may have landed.
func (l *Lease) Acquire(ctx context.Context) error {
	if err := l.renew(ctx); err != nil {
		return err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keepRenewing(ctx)
	return nil
}

// keepRenewing renews the lease at intervals and on request, until ctx ends or another run has removed the lease.
func (l *Lease) keepRenewing(ctx context.Context) {
	defer close(l.stopped)
	due := time.After(renewEvery)
	for !l.lost {
		select {
		case <-ctx.Done():
			return
		case request := <-l.requests:
			request.result <- l.renew(request.ctx)
		case <-due:
			// Release waits for this write rather than cancel it, so that it knows which version to delete.
			// If the write fails, Confirm tries again and reports the error.
			_ = l.renew(context.WithoutCancel(ctx))
			due = time.After(renewEvery)
		}
	}
}

// requestRenewal has the renewing goroutine renew the lease now, and waits for the result.
func (l *Lease) requestRenewal(ctx context.Context) error {
	result := make(chan error, 1)
	select {
	case l.requests <- renewal{ctx: ctx, result: result}:
		return <-result
	case <-l.stopped:
		return l.takenOver()
	}
}

// Confirm returns nil only if no other run can have deleted the lease, nor can in the next few seconds. Call it before a
// step that needs the run's claims to be still in force, such as having a provider change a resource. It sends nothing
// to the store if the lease was renewed recently, and otherwise renews it first. It fails if the lease is not active.
func (l *Lease) Confirm(ctx context.Context) error {
	if !l.Active() {
		return errors.New("this run has no lease, and so has reserved nothing")
	}
	// The process can be paused during a renewal too, so look at the time again after each.
	for attempt := 0; !l.recentlyRenewed(ctx); attempt++ {
		if err := l.requestRenewal(ctx); err != nil {
			return err
		}
		if attempt == 2 {
			return fmt.Errorf("the store takes over %s to renew this run's lease", trustTime)
		}
	}
	return nil
}

func (l *Lease) recentlyRenewed(ctx context.Context) bool {
	renewed := l.renewed.Load()
	return renewed != nil && isRecent(ctx, *renewed)
}

// isRecent reports whether a time is within trustTime. It asks both clocks, because the monotonic
// one stops while a machine sleeps, and the wall clock can be set back.
func isRecent(ctx context.Context, then time.Time) bool {
	now := localTime(ctx)
	return max(now.Sub(then), now.Sub(then.Round(0))) < trustTime
}

// renew writes the lease, with up to three tries. It returns a RecordConflictError if another run has deleted it.
func (l *Lease) renew(ctx context.Context) error {
	var err error
	began, createsAgain := localTime(ctx), false
	for attempt := 0; attempt < 3 && !l.lost; attempt++ {
		sent := localTime(ctx)
		// If the reply to a second create is lost too, the third try updates what that has created.
		createsAgain = createsAgain || attempt > 0 && l.version == ""
		var version stores.Version
		if version, err = l.write(ctx); err == nil {
			// The first try may have landed, and have been deleted since by a run that now counts this ID as ended.
			if createsAgain && !isRecent(ctx, began) {
				l.version, l.lost = version, true
				return fmt.Errorf("the store took over %s to accept this run's lease, so nothing was changed; run the command again", trustTime)
			}
			l.version, l.unanswered = version, nil
			l.renewed.Store(&sent)
			return nil
		}
		// The write may have landed though its reply was lost, so read the lease back. Only a body in unanswered proves
		// that. Any other change means that the lease was deleted, even if it is there now: a delayed copy of our first
		// write can create it again.
		now, readErr := l.store.Get(ctx, l.key())
		if readErr == nil && slices.Contains(l.unanswered, string(now.Body)) {
			l.version, l.unanswered = now.Version, nil
		}
		l.lost = now.Version != l.version && (readErr == nil || errors.Is(readErr, stores.ErrNotFound))
	}
	if l.lost {
		return l.takenOver()
	}
	return fmt.Errorf("write this run's lease, %s: %w", l.key(), err)
}

// takenOver is the error of a run whose lease is gone.
func (l *Lease) takenOver() error {
	return refusal.New(refusal.RecordConflict, "this run was silent for over %s, and another has taken over its reservations on stack %s", Timeout, l.stack).
		WithFix("Run the command again.")
}

// write sends one write of the lease. Each has a new write ID, so the version changes in every kind of store.
func (l *Lease) write(ctx context.Context) (stores.Version, error) {
	body, err := (&records.Record{Kind: records.KindRun, Name: l.id, Runner: &l.runner}).Encode()
	if err != nil {
		return "", err
	}
	l.unanswered = append(l.unanswered, string(body))
	if l.written = true; l.version == "" {
		return l.store.Create(ctx, l.key(), body)
	}
	return l.store.Update(ctx, l.key(), body, l.version)
}

// Release stops the renewals and deletes the lease, which ends every claim of the run. It reports no error, since a
// lease that stays behind expires by itself.
func (l *Lease) Release(ctx context.Context) {
	if l.stop != nil {
		l.stop()
		<-l.stopped
	}
	l.renewed.Store(nil)
	if !l.written || l.version != "" && l.store.Delete(ctx, l.key(), l.version) == nil {
		return
	}
	// A write whose reply was lost may have left the lease at a version that we do not know.
	if now, err := l.store.Get(ctx, l.key()); err == nil {
		_ = l.store.Delete(ctx, l.key(), now.Version)
	}
}

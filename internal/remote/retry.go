package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// firstContactPatience is how long to try a service that has never answered. It is short, since the address is
	// probably wrong.
	firstContactPatience = 5 * time.Second
	firstDelay           = 50 * time.Millisecond
	// longestDelay is the longest pause between two tries. It is short enough for several tries to renew a run's lease,
	// the record that shows that the run is still alive, before that expires.
	longestDelay = 2 * time.Second
	// keyInterval is added to the pause after throttling. Cloud Storage and R2 limit the writes to one key to one a
	// second.
	keyInterval = time.Second
	// firstTimeout is the time limit of the first try. It is multiplied by timeoutGrowth each time that it is reached,
	// since the object may be large.
	firstTimeout  = 15 * time.Second
	timeoutGrowth = 4
	// notifyAfter is how long an outage lasts before the user hears of it.
	notifyAfter = 3 * time.Second
	// coolOff is how long further calls fail at once, without a request, after one call has given up on an outage.
	coolOff = time.Second
)

// retrier tries calls again until the service has been failing for longer than patience. All its calls count from the
// start of the same outage, so that a run does not wait that long again for each record.
type retrier struct {
	patience time.Duration
	notify   func(text string)

	mu sync.Mutex
	// answered is set once the service is known to be reachable. Until then, firstContactPatience applies.
	answered bool
	// notified is set once the user has been told of the present outage.
	notified bool
	// downSince is when the present outage began, or zero if the last try was answered. failedAt is when the last try
	// failed.
	downSince, failedAt time.Time
	// gaveUp is the error of the call that gave up last in this outage, at gaveUpAt.
	gaveUp   error
	gaveUpAt time.Time
}

func isTemporary(err error) bool { return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBusy) }

// do calls try until it succeeds, fails in a way that is not temporary, or patience runs out. Each try has a time
// limit.
func (r *retrier) do(ctx context.Context, try func(context.Context) error) error {
	if err := errors.Join(ctx.Err(), r.coolingOff()); err != nil {
		return err
	}
	delays := &backoff.ExponentialBackOff{InitialInterval: firstDelay, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: longestDelay}
	began, timeout := time.Now(), firstTimeout
	for {
		sent := time.Now()
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := try(limited)
		timedOut := err != nil && limited.Err() != nil
		cancel()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if timedOut {
			err, timeout = fmt.Errorf("%w: no answer in %s", ErrUnavailable, timeout), timeout*timeoutGrowth
		}
		again, notice, final := r.recordTry(err, began, sent)
		if !again {
			return final
		}
		if notice != "" && r.notify != nil {
			r.notify(notice)
		}
		delay := delays.NextBackOff()
		if errors.Is(err, ErrBusy) {
			delay += keyInterval
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

func (r *retrier) coolingOff() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.gaveUpAt) < coolOff {
		return r.gaveUp
	}
	return nil
}

// recordTry notes the outcome of a try that was sent at sent, for a call that began at began. It says whether to try
// again, with a notice for the user if one is due, or else which error the call returns.
func (r *retrier) recordTry(err error, began, sent time.Time) (again bool, notice string, final error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isTemporary(err) {
		r.answered, r.notified, r.downSince, r.gaveUp = true, false, time.Time{}, nil
		return false, "", err
	}
	// If the last failure was long ago, and no call was made since, this counts as a new outage.
	if r.downSince.IsZero() || began.Sub(r.failedAt) > r.patience {
		r.downSince, r.gaveUp = sent, nil
	}
	r.failedAt = time.Now()
	patience := r.patience
	if !r.answered && !errors.Is(err, ErrBusy) {
		patience = min(patience, firstContactPatience)
	}
	waited := max(time.Since(began), time.Since(r.downSince))
	if waited < patience {
		if r.answered && !r.notified && time.Since(r.downSince) > notifyAfter {
			r.notified = true
			notice = fmt.Sprintf("%v; trying again for up to %s", err, patience)
		}
		return true, notice, nil
	}
	err = fmt.Errorf("%w (tried for %s)", err, waited.Round(time.Second))
	if time.Since(r.downSince) >= patience {
		r.gaveUp, r.gaveUpAt = err, time.Now()
	}
	return false, "", err
}

package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// ConditionalWrites is the name under which a failure of [Store.Prove] is reported. Unlike a bucket's setting, it
// cannot be waived.
const ConditionalWrites = "conditional_writes"

// proof is one attempt to check that the service enforces conditional writes.
type proof struct {
	// done is closed when the attempt has ended. The other fields may be read only after that.
	done chan struct{}
	// hasVerdict is false if the attempt failed for a reason that says nothing about the service, such as an outage.
	hasVerdict bool
	// refused is the refusal of a service that does not enforce the conditions, or nil.
	refused error
}

// Prove checks, on a scratch key, that the service enforces the conditions of a create and an update, and refuses
// one that does not. It reports whether deletes have to be made with tombstones.
//
// The verdict is kept for all later calls. A call that finds an attempt under way waits for it, and makes its own
// only if that one ends without a verdict.
func (s *Store) Prove(ctx context.Context) (tombstones bool, err error) {
	for {
		attempt := s.proof.Load()
		if attempt == nil {
			attempt = &proof{done: make(chan struct{})}
			if !s.proof.CompareAndSwap(nil, attempt) {
				continue
			}
			if err := s.attemptProof(ctx, attempt); err != nil {
				return false, fmt.Errorf("try the store's conditional writes: %w", err)
			}
		} else {
			select {
			case <-attempt.done:
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		if attempt.hasVerdict {
			return s.service.needed.Load(), attempt.refused
		}
	}
}

// attemptProof runs the checks and fills in the attempt. If it reaches no verdict, it makes way for another attempt.
func (s *Store) attemptProof(ctx context.Context, attempt *proof) error {
	defer func() {
		if !attempt.hasVerdict {
			s.proof.Store(nil)
		}
		close(attempt.done)
	}()
	err := s.checkConditions(ctx, s.options.Probes+strings.ToLower(rand.Text()))
	if err != nil && !refusal.Is(err, refusal.ContractRefused) {
		return err
	}
	attempt.hasVerdict, attempt.refused = true, err
	return nil
}

// checkConditions makes writes to a scratch key that must succeed, and writes that must conflict. It returns a refusal
// if the service gets one wrong. It turns tombstones on if only the condition of a delete is ignored.
func (s *Store) checkConditions(ctx context.Context, key string) error {
	// Each body is new, since a version may be a hash of it.
	write := func(seen stores.Version) (stores.Version, error) { return s.put(ctx, key, []byte(rand.Text()), seen) }
	first, err := write("")
	if err != nil {
		return wantedSuccess("a create", err)
	}
	erased := false
	defer func() {
		if !erased {
			// A failure here only leaves a scratch key, which nothing reads.
			_ = s.remove(context.WithoutCancel(ctx), s.bucket.Service, key, "")
		}
	}()
	if _, err := write(""); !stores.LostRace(err) {
		return wantedConflict("a create of a key that exists", err)
	}
	second, err := write(first)
	if (stores.LostRace(err) || errors.Is(err, ErrRejected)) && s.bucket.Respell != nil {
		s.bucket.Respell()
		second, err = write(first)
	}
	if err != nil {
		return wantedSuccess("an update at the present version", err)
	}
	if _, err := write(first); !stores.LostRace(err) {
		return wantedConflict("an update at an old version", err)
	}
	if now, err := s.Get(ctx, key); err != nil && !errors.Is(err, stores.ErrNotFound) {
		return err
	} else if now.Version != second {
		return refuseEndpoint("a read after a write does not give that write's version")
	}

	enforced, err := s.deletesConditionally(ctx, key, first, second)
	if err == nil && !enforced {
		s.service.needed.Store(true)
		err = s.remove(ctx, s.bucket.Service, key, "")
	}
	if err != nil && !stores.LostRace(err) {
		return err
	}
	_, err = write(second)
	if erased = stores.LostRace(err); !erased {
		return wantedConflict("an update of a key that has been deleted", err)
	}
	return nil
}

// deletesConditionally reports whether the service turns down a delete at an old version, and takes one at the present
// version. If it returns true, the key has been deleted.
func (s *Store) deletesConditionally(ctx context.Context, key string, old, present stores.Version) (bool, error) {
	err := s.remove(ctx, s.bucket.Service, key, old)
	if stores.LostRace(err) {
		if err = s.remove(ctx, s.bucket.Service, key, present); err == nil {
			return true, nil
		}
	}
	if stores.LostRace(err) || errors.Is(err, ErrRejected) {
		return false, nil
	}
	return false, err
}

// wantedSuccess handles the error of a write that should have succeeded. If the service turned it down, the endpoint is
// refused. Any other error is returned as it is.
func wantedSuccess(what string, err error) error {
	if stores.LostRace(err) || errors.Is(err, ErrRejected) {
		return refuseEndpoint("it does not take " + what + ": " + err.Error())
	}
	return err
}

// wantedConflict handles a write that should have met a conflict and did not. err is nil if it succeeded.
func wantedConflict(what string, err error) error {
	if err == nil {
		return refuseEndpoint("it lets " + what + " through")
	}
	return wantedSuccess(what+" for a conflict", err)
}

func refuseEndpoint(problem string) error {
	return refusal.New(refusal.ContractRefused, "the store's endpoint does not enforce conditional writes").
		About(ConditionalWrites, "problem", problem).
		WithFix("Runs would overwrite each other's records there, so this cannot be waived.\n" +
			"Upgrade the server, or use another store.")
}

package run

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps a session to the stacks that its host serves.

// Overseer limits and watches a session.
type Overseer interface {
	// Serves reports whether the session may read or change a stack.
	Serves(records.Stack) bool
	// Failed sees each refusal and each other error, perhaps more than once.
	Failed(error)
}

// Unwatched is the [Overseer] that a session starts with.
type Unwatched struct{}

func (Unwatched) Serves(records.Stack) bool { return true }
func (Unwatched) Failed(error)              {}

// Oversee has to come before any other call.
func (s *Session) Oversee(overseer Overseer) {
	s.overseer = overseer
	s.backend = s.backend.WrapRecords(func(store stores.Store) stores.Store { return servedRecords{store, s} })
}

// checkServed comes before a stack's DIY files are read.
func (s *Session) checkServed(name records.Stack) error {
	if s.overseer.Serves(name) {
		return nil
	}
	return refusal.New(refusal.StackNotAllowed, "this plunged does not serve stack %s", name).
		WithFix("Check the stack's name. To serve it, start plunged with: --allow-stack %s", refusal.Command(name.String()))
}

// servedRecords checks each key, so that no way to a record is missed: a run can write a note
// into any stack that an object's markers name.
type servedRecords struct {
	store   stores.Store
	session *Session
}

// check reads the stack from a key or a prefix, which begins <folder>/<project>/<stack>.
func (r servedRecords) check(key string) error {
	_, rest, _ := strings.Cut(strings.TrimPrefix(key, diy.RecordsPrefix), "/")
	project, rest, _ := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(rest, "/")
	return r.session.checkServed(records.Stack{Project: project, Name: name})
}

func (r servedRecords) Get(ctx context.Context, key string) (stores.Object, error) {
	if err := r.check(key); err != nil {
		return stores.Object{}, err
	}
	return r.store.Get(ctx, key)
}

func (r servedRecords) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	if err := r.check(key); err != nil {
		return "", err
	}
	return r.store.Create(ctx, key, body)
}

func (r servedRecords) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if err := r.check(key); err != nil {
		return "", err
	}
	return r.store.Update(ctx, key, body, seen)
}

func (r servedRecords) Delete(ctx context.Context, key string, seen stores.Version) error {
	if err := r.check(key); err != nil {
		return err
	}
	return r.store.Delete(ctx, key, seen)
}

func (r servedRecords) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	if err := r.check(prefix); err != nil {
		return nil, err
	}
	return r.store.List(ctx, prefix)
}

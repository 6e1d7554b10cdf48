package stacks

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps a command to the stacks that its host serves.

// CheckServed refuses a stack that is not served. It has to come before stock Pulumi's files for the stack are read.
func (s *Store) CheckServed(name records.Stack) error {
	if s.Serves(name) {
		return nil
	}
	return refusal.New(refusal.StackNotAllowed, "this plunged does not serve stack %s", name).
		WithFix("Check the stack's name. To serve it, start plunged with: --allow-stack %s", refusal.Command(name.String()))
}

// servedRecords checks each key, so that no way to a record is missed: a run can write a note
// into any stack that an object's markers name.
type servedRecords struct {
	store   stores.Store
	checker *Store
}

// check reads the stack from a key or a prefix, which begins <folder>/<project>/<stack>.
func (r servedRecords) check(key string) error {
	_, rest, _ := strings.Cut(strings.TrimPrefix(key, diy.RecordsPrefix), "/")
	project, rest, _ := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(rest, "/")
	return r.checker.CheckServed(records.Stack{Project: project, Name: name})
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

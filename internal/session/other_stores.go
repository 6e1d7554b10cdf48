package session

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file reaches the stacks that a session may not open: those that its project keeps in another store, and those of which it
// has been granted only the outputs. It can read their outputs, list them, and do nothing else.

// readOnly returns a backend that refuses every write with that error.
func readOnly(backend diy.Backend, refuse func() error) diy.Backend {
	return backend.WrapAll(func(store stores.Store) stores.Store {
		return storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
			if request.Operation != "get" && request.Operation != "list" {
				return refuse()
			}
			return send(ctx)
		})
	})
}

// viewOf returns a store in which nothing can be written, and only what allows is true of can be read. url is "" for the session's own.
func (s *Session) viewOf(ctx context.Context, url string, allows func(records.Stack) bool) (*stacks.Store, error) {
	open, _ := s.otherStores.GetOrSet(url, func() func() (diy.Backend, error) {
		return sync.OnceValues(func() (diy.Backend, error) {
			if url == "" {
				return s.options.Backend, nil
			}
			return s.options.OpenOther(context.WithoutCancel(ctx), url)
		})
	})
	backend, err := open()
	if err != nil {
		return nil, err
	}
	options := s.Store.Options
	options.Check = func(name records.Stack) error {
		if s.options.Settings.StackStores.Elsewhere(name) != url || !allows(name) {
			return s.Rights.RefuseStack(name)
		}
		return nil
	}
	return stacks.NewStore(readOnly(backend, func() error { return errors.New("only the outputs of this stack may be read") }), options), nil
}

// OutputsOnly returns a store from which to read a stack's outputs, if that is all that the session may do with it. It returns nil
// for any other stack, which [Session.Store] then opens or refuses.
func (s *Session) OutputsOnly(ctx context.Context, name records.Stack) (*stacks.Store, error) {
	if s.Store.Serves(name) || !s.Rights.ReadsOutputs(name) {
		return nil, nil
	}
	url := s.options.Settings.StackStores.Elsewhere(name)
	view, err := s.viewOf(ctx, url, s.Rights.ReadsOutputs)
	if err != nil {
		return nil, fmt.Errorf("read stack %s from the store that plunge.yaml names for it: %w", name, err)
	}
	return view, nil
}

// List lists a project's stacks, or those of all if project is empty, in the session's store and in the others that the project names.
// One of those that cannot be read is a warning, since a user may well have the rights to only some.
func (s *Session) List(ctx context.Context, project string) ([]*inspect.Summary, error) {
	all, err := s.Stacks.List(ctx, project)
	listed := map[string]bool{"": true}
	for _, other := range s.options.Settings.StackStores {
		projects, _, _ := strings.Cut(other.Stacks, "/")
		if isWanted, _ := path.Match(projects, project); err != nil || listed[other.Elsewhere] || project != "" && !isWanted || s.Rights.Level < access.Preview {
			continue
		}
		listed[other.Elsewhere] = true
		view, otherErr := s.viewOf(ctx, other.Elsewhere, s.Rights.Opens)
		var more []*inspect.Summary
		if otherErr == nil {
			more, otherErr = inspect.New(view).List(ctx, project)
		}
		if all = append(all, more...); otherErr != nil {
			s.Report.Warn("the stacks in %s are not listed: %v", storeurl.Redact(other.Elsewhere), otherErr)
		}
	}
	slices.SortFunc(all, func(a, b *inspect.Summary) int { return strings.Compare(a.Stack.String(), b.Stack.String()) })
	return all, err
}

// checkStack refuses a stack that the session may not open.
func (o Options) checkStack(name records.Stack) error {
	if !o.Rights.Opens(name) {
		return o.Rights.RefuseStack(name)
	}
	if url := o.Settings.StackStores.Elsewhere(name); url != "" {
		return storeurl.KeptElsewhere(name, url)
	}
	if o.Settings.StackStores.Of(name).IsUnlisted {
		return refusal.New(refusal.BackendMismatch, "plunge.yaml does not list stack %s, so later commands would not look for it in this command's store", name).
			WithFix("Nothing was changed. List the stack in plunge.yaml, or name it with --stack to use your usual store.")
	}
	return nil
}

// readsOutputsHere reports whether the session may read the outputs of a stack, and finds it in its own store.
func (o Options) readsOutputsHere(name records.Stack) bool {
	return o.Rights.ReadsOutputs(name) && o.Settings.StackStores.Elsewhere(name) == ""
}

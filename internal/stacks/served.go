package stacks

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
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

// checkKey stands in front of each request for a record, so that no way to one is missed: a run can write a note into any
// stack that an object's markers name. It reads the stack from the key, which begins <folder>/<project>/<stack>.
func (s *Store) checkKey(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
	_, rest, _ := strings.Cut(strings.TrimPrefix(request.Key, diy.RecordsPrefix), "/")
	project, rest, _ := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(rest, "/")
	if err := s.CheckServed(records.Stack{Project: project, Name: name}); err != nil {
		return err
	}
	return send(ctx)
}

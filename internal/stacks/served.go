package stacks

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/readers"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// This file limits a command to the stacks that [Options.Check] allows.

// CheckServed refuses a stack that is not served. Call it before using the stack's checkpoint, tags or locks, since
// only the requests for records are checked automatically.
func (s *Store) CheckServed(name records.Stack) error { return s.Check(name) }

// Serves reports whether the command may open a stack.
func (s *Store) Serves(name records.Stack) bool { return s.Check(name) == nil }

// mayRefer reports whether the command's stacks can have a StackReference to that stack of this store.
func (s *Store) mayRefer(name records.Stack) bool {
	return s.Serves(name) || s.ReadsOutputs != nil && s.ReadsOutputs(name)
}

// sendIfServed refuses a request for a record of a stack that is not served, and sends any other. Checking when a stack is
// opened would not be enough: a run may also write a record of another stack, to note that the stack has let go of an
// object. After [diy.RecordsPrefix], a record's key begins with <folder>/<project>/<stack>.
func (s *Store) sendIfServed(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
	key := strings.TrimPrefix(request.Key, diy.RecordsPrefix)
	_, rest, _ := strings.Cut(key, "/")
	project, rest, _ := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(rest, "/")
	owner := records.Stack{Project: project, Name: name}
	// An entry in the index of readers is kept under the stack that is read, but is written by the reader.
	if reader, isEntry := readers.ReaderAt(owner, key); isEntry && key == readers.Key(owner, reader) && s.Serves(reader) && s.mayRefer(owner) {
		return send(ctx)
	}
	if err := s.CheckServed(owner); err != nil {
		return err
	}
	return send(ctx)
}

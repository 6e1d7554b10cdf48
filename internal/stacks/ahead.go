package stacks

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// This file begins a read of the store while the CLI is still starting, or deriving the stack's key, and so hides the round
// trips. It is the same read that the CLI's request would have made. To use its result is like pausing the command for a
// moment after that read, which every command has to tolerate anyway.

// earlyReadLifetime is how long the result of an early read is used. A CLI that takes longer has waited for someone, perhaps
// for a passphrase, and gets a new read. On a busy machine the CLI takes several seconds by itself.
const earlyReadLifetime = 15 * time.Second

// earlyReads holds the reads of one kind that have begun and that nobody has asked for yet.
type earlyReads[T any] struct {
	byStack sync.Map
}

type earlyRead[T any] struct {
	// done is closed when the other fields are set.
	done   chan struct{}
	ended  time.Time
	result T
	err    error
}

// begin starts a read that outlasts the request during which it starts.
func (e *earlyReads[T]) begin(name records.Stack, read func() (T, error)) {
	early := &earlyRead[T]{done: make(chan struct{})}
	if _, hasBegun := e.byStack.LoadOrStore(name, early); hasBegun {
		return
	}
	go func() {
		defer func() {
			// A panic must fail only this command, since plunged serves other jobs in the same process.
			if cause := recover(); cause != nil {
				early.err = fmt.Errorf("plunge has a bug; please report this: %v\n%s", cause, debug.Stack())
			}
			early.ended = time.Now()
			close(early.done)
		}()
		early.result, early.err = read()
	}()
}

// takeOr returns, once, the result of a stack's early read. If there is none, or it is too old, it calls read.
func (e *earlyReads[T]) takeOr(name records.Stack, read func() (T, error)) (T, error) {
	if found, ok := e.byStack.LoadAndDelete(name); ok {
		early := found.(*earlyRead[T])
		if <-early.done; time.Since(early.ended) < earlyReadLifetime {
			return early.result, early.err
		}
	}
	return read()
}

func (e *earlyReads[T]) has(name records.Stack) bool {
	_, ok := e.byStack.Load(name)
	return ok
}

// ahead is a command's early reads.
type ahead struct {
	// session ends with the command. It is nil unless [Store.ReadAhead] has been called.
	session     context.Context
	description earlyReads[description]
	outputs     earlyReads[*records.Snapshot]
	stack       earlyReads[*Stack]
	// hasRunBegun is set once a run has asked for its stack. Any stack that the CLI asks about after that is a StackReference.
	hasRunBegun atomic.Bool
}

// dropOnWrite discards the early reads when the command writes to the store, since they might not show what it has written.
// Those of outputs stay: they are for a command that writes nothing, or for a stack that it only refers to.
func (a *ahead) dropOnWrite(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
	if request.Operation != "get" && request.Operation != "list" {
		defer a.drop()
	}
	return send(ctx)
}

func (a *ahead) drop() {
	a.description.byStack.Clear()
	a.stack.byStack.Clear()
}

// ReadAhead begins to read the stack that the job expects the CLI to ask for, if there is one. Call it before any other method.
// ctx must last as long as the command.
func (s *Store) ReadAhead(ctx context.Context) {
	expected := s.Settings.Expected
	if expected == nil || expected.Stack.Check() != nil || !s.Serves(expected.Stack) {
		return
	}
	s.ahead.session = ctx
	s.ahead.description.begin(expected.Stack, func() (description, error) { return s.readDescription(ctx, expected.Stack) })
	if expected.OnlyOutputs {
		s.readOutputsAhead(expected.Stack)
	}
}

func (s *Store) readOutputsAhead(name records.Stack) {
	s.ahead.outputs.begin(name, func() (*records.Snapshot, error) { return s.readOutputs(s.ahead.session, name) })
}

// beforeDescribe begins to read the outputs of a stack that a running program refers to, since the CLI asks for them next.
func (s *Store) beforeDescribe(name records.Stack) {
	if s.ahead.session != nil && s.ahead.hasRunBegun.Load() && name != s.Settings.Expected.Stack {
		s.readOutputsAhead(name)
	}
}

// afterDescribe begins to read the records of the stack that a run is about to begin on. That must wait until the job has been
// told of the stack, since the job then stores any results that an earlier run has saved.
func (s *Store) afterDescribe(header *Header) {
	expected := s.Settings.Expected
	if s.ahead.session != nil && !s.ahead.hasRunBegun.Load() && header.Name == expected.Stack && !expected.OnlyOutputs {
		s.ahead.stack.begin(header.Name, func() (*Stack, error) { return s.OpenWithHeader(s.ahead.session, header) })
	}
}

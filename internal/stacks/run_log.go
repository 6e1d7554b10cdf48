package stacks

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file gives each command that changes a stack its entry in the stack's log.

// RunLog returns a stack's log of runs. The stack need not exist.
func (s *Store) RunLog(name records.Stack) runlog.Log {
	return runlog.Log{Store: s.Backend.Records(), Stack: name}
}

func (s *Store) newLogWriter(name records.Stack, encrypt func(context.Context, string) (string, error)) *runlog.Writer {
	description := runlog.Description{Kind: s.Settings.Command, Started: time.Now().UTC(), Runner: s.Settings.Runner}
	return s.RunLog(name).NewWriter(description, runlog.Options{
		Retention: s.Settings.LogRetention, Conceal: s.Report.Conceal,
		Hide: func(ctx context.Context, old, next *records.Record) (*records.Record, error) {
			return secrecy.HideLike(old, next, func(plaintext string) (string, error) { return encrypt(ctx, plaintext) })
		},
	})
}

// NoteInLog logs a command that has changed something of a stack other than its records, such as a tag or a hold.
func (s *Store) NoteInLog(ctx context.Context, name records.Stack, kind, message string) {
	writer := s.newLogWriter(name, nil)
	writer.Description.Kind, writer.Description.Message = kind, message
	s.warnIfNotLogged(ctx, name, writer.Note(context.WithoutCancel(ctx)))
}

func (s *Store) warnIfNotLogged(ctx context.Context, name records.Stack, err error) {
	if err != nil {
		s.Report.Notify(ctx, fmt.Sprintf("warning: this run could not finish its entry in the log of stack %s, so `plunge restore` may not be able to go back past it: %v", name, err))
	}
}

// Change names the command that is about to change the stack, for the log. The command must call the returned function when it
// ends, with a pointer to its error. That is [Stack.End].
func (s *Stack) Change(ctx context.Context, kind string) (end func(*error)) {
	s.Entry.Description.Kind = cmp.Or(kind, s.Entry.Description.Kind)
	return func(err *error) { s.End(ctx, runlog.ResultOf(*err)) }
}

// End finishes the command's entry in the log and updates the index of readers, if it has written anything, and gives up its claims.
func (s *Stack) End(ctx context.Context, result runlog.Result) {
	ctx = context.WithoutCancel(ctx)
	defer s.Ledger.Release(ctx)
	if !s.Entry.HasBegun() {
		return
	}
	var pruning sync.WaitGroup
	defer pruning.Wait()
	// An interrupted restore needs its entries, however old they are, to be finished or undone.
	if s.UnfinishedMove() == nil {
		pruning.Go(func() {
			if err := s.Store.RunLog(s.Name).PruneIfDue(ctx, time.Now()); err != nil {
				s.Store.Log.DebugContext(ctx, "could not prune the stack's log")
			}
		})
	}
	now, err := s.Ledger.ViewNow(ctx)
	if err == nil {
		err = s.Entry.End(ctx, result, now)
	}
	s.Store.Log.DebugContext(ctx, "finished the run's entry in the log", "number", s.Entry.Number(), "failed", err != nil)
	s.Store.warnIfNotLogged(ctx, s.Name, err)
	s.updateIndex(ctx, now.IsShared)
}

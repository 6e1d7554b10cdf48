// Package outcome collects what the host has to tell the user about one command: warnings, the first refusal, and results
// that could not be stored. Every text leaves the host through it, with the stack's secrets masked.
//
// It must not know the store or any provider, and decides nothing.
package outcome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// Terminal is the job's terminal.
type Terminal interface {
	// Notify shows the user a line at once.
	Notify(ctx context.Context, text string)
	// Progress shows a line in place of the last one. With no text, it takes that line away.
	Progress(ctx context.Context, text string)
}

// Reporter collects one command's outcome. It is safe for concurrent use.
type Reporter struct {
	// Secrets are masked in every text. Whoever hands a secret to a provider has to add it here.
	Secrets keyring.Known

	terminal  Terminal
	onFailure func(error)
	log       *slog.Logger

	mu      sync.Mutex
	outcome protocol.Outcome
}

// New returns a reporter. onFailure is told of each refusal and each other error, perhaps more than once.
func New(terminal Terminal, onFailure func(error), log *slog.Logger) *Reporter {
	return &Reporter{terminal: terminal, onFailure: onFailure, log: log}
}

// Notify shows the user a line at once.
func (r *Reporter) Notify(ctx context.Context, text string) { r.terminal.Notify(ctx, r.Conceal(text)) }

// Progress shows how far a long read or write has got.
func (r *Reporter) Progress(ctx context.Context, text string) { r.terminal.Progress(ctx, text) }

// Warn adds a warning, which the job prints when the command has ended. An equal one is printed only once.
func (r *Reporter) Warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	r.Change(func(collected *protocol.Outcome) { collected.Warnings = lists.AppendNew(collected.Warnings, warning) })
}

// Fail notes an error, which may be nil, and returns it. The first refusal is the one that the job prints.
func (r *Reporter) Fail(err error) error {
	if err != nil {
		r.onFailure(r.ConcealError(err))
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		r.log.Debug("refused", "error", refused.Name, "why", refused.Cause, "items", len(refused.Items))
		r.Change(func(collected *protocol.Outcome) { collected.Refusal = cmp.Or(collected.Refusal, refused) })
	}
	return err
}

// Change lets a function add to the outcome. That function must not wait for anything.
func (r *Reporter) Change(change func(*protocol.Outcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.outcome)
}

// Outcome returns all that has been collected so far.
func (r *Reporter) Outcome() protocol.Outcome {
	r.mu.Lock()
	collected := r.outcome
	r.mu.Unlock()
	collected.Refusal, collected.Failure = collected.Refusal.Rewritten(r.Conceal), r.Conceal(collected.Failure)
	collected.Warnings = slices.Clone(collected.Warnings)
	for i, warning := range collected.Warnings {
		collected.Warnings[i] = r.Conceal(warning)
	}
	return collected
}

// Conceal masks the stack's secrets in a text that is about to be shown or logged.
func (r *Reporter) Conceal(text string) string {
	if text == "" {
		return ""
	}
	return r.Secrets.Mask(context.Background()).Conceal(text)
}

// ConcealError is [Reporter.Conceal] for an error, which may be nil. A refusal stays one, and a provider's error keeps its code and details.
func (r *Reporter) ConcealError(err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Rewritten(r.Conceal)
	}
	if err == nil || r.Conceal(err.Error()) == err.Error() {
		return err
	}
	if known, ok := status.FromError(err); ok {
		concealed := known.Proto()
		concealed.Message = r.Conceal(concealed.Message)
		return status.ErrorProto(concealed)
	}
	return errors.New(r.Conceal(err.Error()))
}

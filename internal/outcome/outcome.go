// Package outcome collects what the host has to tell the user about one command, and masks the stack's secrets in it.
//
// The host is the side of plunge that holds the store, where the stacks' state is kept. The job is the side that runs
// pulumi and has the user's terminal, perhaps on another machine. A [Reporter] passes urgent lines to the job at once. It
// keeps the rest in a [protocol.Outcome], which the job fetches when the command has ended: the warnings, the first
// refusal (a named error with which plunge declines to go on), and any results that could not be stored, for the job to save.
//
// The package must not know the store or any provider, and does not decide whether a command goes on.
package outcome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// Terminal is the user's terminal, which the host reaches through the job.
type Terminal interface {
	// Notify shows the user a line at once.
	Notify(ctx context.Context, text string)
	// Progress shows a line in place of the last line of progress. With no text, it takes that line away.
	Progress(ctx context.Context, text string)
}

// Reporter collects one command's outcome. It is safe for concurrent use.
type Reporter struct {
	// Secrets are the secrets to mask. A provider can quote in an error any secret that it has seen, so whoever hands one
	// to a provider has to add it here.
	Secrets keyring.KnownSecrets

	terminal  Terminal
	onFailure func(error)
	log       *slog.Logger

	mu sync.Mutex
	// outcome holds its texts unmasked. They are masked when they are read, so that a secret added in between is hidden too.
	outcome protocol.Outcome
}

// New returns a reporter that has collected nothing. onFailure gets each error that is passed to [Reporter.NoteError], masked,
// so that plunged, the host that runs as a server, can log and count refusals. It may get the same error more than once,
// and from several goroutines at a time. log is the debug log. No argument has a default.
func New(terminal Terminal, onFailure func(error), log *slog.Logger) *Reporter {
	return &Reporter{terminal: terminal, onFailure: onFailure, log: log}
}

// Notify shows the user a line at once, with its secrets masked.
func (r *Reporter) Notify(ctx context.Context, text string) { r.terminal.Notify(ctx, r.Conceal(text)) }

// Progress shows how far a long read or write has got, in place of the last such line. An empty text takes the line away.
// The text is not masked, so it must not have a secret in it.
func (r *Reporter) Progress(ctx context.Context, text string) { r.terminal.Progress(ctx, text) }

// Warn adds a warning, which the job prints when the command has ended. A warning with the same text as an earlier
// one is dropped.
func (r *Reporter) Warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	r.Change(func(collected *protocol.Outcome) { collected.Warnings = lists.AppendNew(collected.Warnings, warning) })
}

// NoteError notes an error, and returns it as it is, unmasked. It does not stop the command, and does nothing for nil.
//
// Every error goes to the onFailure function that [New] was given. Only the first that is or wraps a refusal is kept: the
// job prints that refusal in full when the command has ended, and takes its exit code from it. Any other error reaches
// the user only if the caller passes it on.
func (r *Reporter) NoteError(err error) error {
	if err != nil {
		r.onFailure(r.ConcealError(err))
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		r.log.Debug("refused", "error", refused.Name, "why", refused.Cause, "items", len(refused.Items))
		r.Change(func(collected *protocol.Outcome) { collected.Refusal = cmp.Or(collected.Refusal, refused) })
	}
	return err
}

// Change lets a function edit the outcome, which is how callers set the fields that have no method here. The function
// runs with the reporter's lock held, so it must not wait for anything, call the reporter, or keep the pointer.
func (r *Reporter) Change(change func(*protocol.Outcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.outcome)
}

// Outcome returns all that has been collected so far, and clears nothing. The warnings, the decisions, the readers at risk, the refusal and the text of the
// failure are masked copies. The other fields are not masked, and share memory with the reporter, so do not change them.
func (r *Reporter) Outcome() protocol.Outcome {
	r.mu.Lock()
	collected := r.outcome
	r.mu.Unlock()
	// Masking may wait for the job, so it is done without the lock.
	collected.Refusal, collected.Failure = collected.Refusal.Rewritten(r.Conceal), r.Conceal(collected.Failure)
	collected.Decisions = collected.Decisions.Rewritten(r.Conceal)
	collected.Warnings = slices.Clone(collected.Warnings)
	for i, warning := range collected.Warnings {
		collected.Warnings[i] = r.Conceal(warning)
	}
	collected.AtRisk = slices.Clone(collected.AtRisk)
	for i, risk := range collected.AtRisk {
		collected.AtRisk[i].Resource, collected.AtRisk[i].Uses = resource.URN(r.Conceal(string(risk.Resource))), r.Conceal(risk.Uses)
	}
	return collected
}

// Conceal masks the stack's secrets in a text that is about to be shown or logged. It may have to wait for the job to
// decrypt them, which can take a passphrase. An empty text needs no decrypting, so a command with nothing to say causes none.
func (r *Reporter) Conceal(text string) string {
	if text == "" {
		return ""
	}
	return r.Secrets.Mask(context.Background()).Conceal(text)
}

// ConcealError is [Reporter.Conceal] for an error, which may be nil.
//
// An error that is or wraps a refusal gives a masked copy of the refusal alone. Any other error that has no secret is returned as
// it is. A provider's gRPC error that has one keeps its code and its details, from which the engine learns of an object that was
// created but failed to initialize. Its message is masked, and so are the reasons for that failure. Any other error is replaced by
// its masked text, and no longer matches with [errors.Is].
func (r *Reporter) ConcealError(err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Rewritten(r.Conceal)
	}
	if err == nil {
		return nil
	}
	hasSecret := r.Conceal(err.Error()) != err.Error()
	known, isProviders := status.FromError(err)
	concealed := known.Proto()
	for _, detail := range concealed.Details {
		var state rpc.ErrorResourceInitFailed
		if detail.UnmarshalTo(&state) != nil {
			continue
		}
		reasons := slices.Clone(state.Reasons)
		for i, reason := range reasons {
			state.Reasons[i] = r.Conceal(reason)
		}
		if !slices.Equal(reasons, state.Reasons) && detail.MarshalFrom(&state) == nil {
			hasSecret = true
		}
	}
	switch {
	case !hasSecret:
		return err
	case isProviders:
		concealed.Message = r.Conceal(concealed.Message)
		return status.ErrorProto(concealed)
	}
	return errors.New(r.Conceal(err.Error()))
}

// Package run decides what one CLI process may do to a stack, and which check comes when.
// A step goes one way: begin, vet, claim, provider, commit.
package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Agent does what needs the job's files, keys or terminal.
type Agent interface {
	// StackOpened tells the job of a stack's secrets provider before the CLI looks for it.
	StackOpened(ctx context.Context, stack records.Stack, secrets apitype.SecretsProvidersV1) error
	// NewSecrets makes the default secrets provider for a stack.
	NewSecrets(ctx context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error)
	Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error)
	Encrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error)
	// Notify shows the user a line at once.
	Notify(ctx context.Context, text string)
	// Progress shows a line in place of the last one, or with no text takes that away.
	Progress(ctx context.Context, text string)
}

// Session is the host's side of one CLI process.
type Session struct {
	backend  diy.Backend
	agent    Agent
	settings protocol.Settings
	history  *protocol.History
	overseer Overseer
	identity storeIdentity
	secrets  knownSecrets
	// plugins is nil for a job that cannot start providers by itself.
	plugins PluginFinder

	mu sync.Mutex
	// exported is what the process last read of each stack. An import is compared with it.
	exported  map[records.Stack]*openStack
	updates   map[string]*Update
	current   *Update
	previewed *Update
	providers []*Provider
	catalogs  map[string]*catalogLoad
	outcome   protocol.Outcome
	// cachedHeaders spare a command the reads that the CLI's first question about a stack has made.
	cachedHeaders syncMap[records.Stack, cachedHeader]
}

// NewSession starts a session. history is that of the job's earlier sessions.
func NewSession(backend diy.Backend, agent Agent, settings protocol.Settings, history *protocol.History) *Session {
	s := &Session{
		backend: backend, settings: settings, history: history, overseer: Unwatched{},
		exported: map[records.Stack]*openStack{}, updates: map[string]*Update{}, catalogs: map[string]*catalogLoad{},
	}
	s.agent = concealingAgent{agent, s}
	s.plugins, _ = agent.(PluginFinder)
	return s
}

// Close ends the update of a CLI that did not live to complete it, and returns the outcome.
func (s *Session) Close(ctx context.Context) protocol.Outcome {
	if u := s.running(); u != nil {
		// Its errors are in the outcome.
		_ = u.Complete(ctx, apitype.UpdateStatusFailed)
	}
	s.mu.Lock()
	outcome := s.outcome
	s.mu.Unlock()
	outcome.Refusal, outcome.Failure = outcome.Refusal.Rewritten(s.Conceal), s.Conceal(outcome.Failure)
	outcome.Warnings = slices.Clone(outcome.Warnings)
	for i, warning := range outcome.Warnings {
		outcome.Warnings[i] = s.Conceal(warning)
	}
	return outcome
}

// AwaitEnd returns when another run has ended, or has died and lost its claims.
func (s *Session) AwaitEnd(ctx context.Context, blocker refusal.Blocker) error {
	return lease.AwaitEnd(ctx, s.backend.Records(), blocker)
}

// Report keeps the first refusal for the outcome. It returns err.
func (s *Session) Report(err error) error {
	if err != nil {
		s.overseer.Failed(s.ConcealError(err))
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.outcome.Refusal == nil {
			s.outcome.Refusal = refused
		}
	}
	return err
}

func (s *Session) warn(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(s.outcome.Warnings, warning) {
		s.outcome.Warnings = append(s.outcome.Warnings, warning)
	}
}

func (s *Session) notStored(text string, unstored *protocol.Unstored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcome.Failure = text
	if unstored != nil {
		s.outcome.Unstored = append(s.outcome.Unstored, *unstored)
	}
}

// running returns the update that has begun and not completed, or nil.
func (s *Session) running() *Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Update finds an update of this session by its ID.
func (s *Session) Update(id string) (*Update, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.updates[id]; u != nil {
		return u, nil
	}
	return nil, fmt.Errorf("update %s: %w", id, ErrNotFound)
}

func (s *Session) remember(stack records.Stack, info apitype.UpdateInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(s.outcome.Updates), func(past protocol.PastUpdate) bool { return past.Stack == stack })
	s.outcome.Updates = append(others, protocol.PastUpdate{Stack: stack, Info: info})
}

// LastUpdate returns the update of a stack that this job ran last.
func (s *Session) LastUpdate(stack records.Stack) (apitype.UpdateInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, past := range slices.Concat(s.outcome.Updates, s.history.Updates) {
		if past.Stack == stack {
			return past.Info, nil
		}
	}
	return apitype.UpdateInfo{}, protocol.NoHistory("stack history")
}

// StackName is the stack that the update is of.
func (u *Update) StackName() records.Stack { return u.name }

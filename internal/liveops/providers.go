package liveops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// storedProviders runs a stack's providers from their stored states. Each is started when it is first asked for, and lasts until
// ctx ends. It is safe for concurrent use.
type storedProviders struct {
	commands *Commands
	stack    *stacks.Stack
	ctx      context.Context
	// env, if set, returns more environment variables for a provider of that type. Set it before the first provider starts.
	env func(tokens.Type) []string
	// known has the providers' states that have been read, by provider reference. It is filled before any provider starts.
	known   map[records.Reference]*records.State
	started parallel.Map[string, func() (*provider.Instance, error)]
}

// providersOf returns a stack's providers, none of them started yet. It also registers the secrets in the stack's states, so
// that they are masked in what is reported. If the stack has no ledger, its records have not been read, and each provider's
// record is read when it is needed.
func (c *Commands) providersOf(ctx context.Context, stack *stacks.Stack) *storedProviders {
	providers := &storedProviders{commands: c, stack: stack, ctx: ctx, known: map[records.Reference]*records.State{}}
	if stack.Ledger == nil {
		return providers
	}
	for _, key := range stack.Ledger.Keys(records.KindResource) {
		states := stack.Ledger.Next(key).States
		c.store.Report.Secrets.IncludeStates(stack.Keys, states...)
		for _, state := range states {
			if state.IsProvider() {
				providers.known[recorded.ReferenceTo(state)] = state
			}
		}
	}
	return providers
}

// of returns the configured provider of a resource's state. For a provider's own state, it returns that provider.
func (s *storedProviders) of(state *records.State) (*provider.Instance, error) {
	reference := state.Provider
	if state.IsProvider() {
		reference = string(recorded.ReferenceTo(state))
	}
	start, _ := s.started.GetOrSet(reference, func() func() (*provider.Instance, error) {
		return sync.OnceValues(func() (*provider.Instance, error) {
			stored, err := s.stateFor(state)
			if err != nil {
				return nil, err
			}
			p, err := s.start(stored)
			// A missing plugin keeps its error's type, so that an audit can print the command that installs it.
			if _, isMissing := errors.AsType[*protocol.MissingPlugin](err); err != nil && !isMissing {
				err = errors.New(provider.Message(err))
			}
			if err != nil {
				return nil, fmt.Errorf("start %s: %w", stored.URN, err)
			}
			return p, nil
		})
	})
	return start()
}

// stateFor returns the state of a resource's provider. For a provider's own state, it returns that state.
func (s *storedProviders) stateFor(state *records.State) (*records.State, error) {
	if state.IsProvider() {
		return state, nil
	}
	if stored := s.known[records.Reference(state.Provider)]; stored != nil {
		return stored, nil
	}
	urn, id := state.ProviderURN()
	record, err := s.stack.ReadRecord(s.ctx, urn)
	if err != nil {
		return nil, err
	}
	if record != nil {
		for _, stored := range record.States {
			if string(stored.ID) == id {
				return stored, nil
			}
		}
	}
	return nil, fmt.Errorf("stack %s has no record of the provider %q", s.stack.Name, state.Provider)
}

func (s *storedProviders) start(stored *records.State) (*provider.Instance, error) {
	if s.commands.plugins == nil {
		return nil, errors.New("this job cannot start providers")
	}
	if err := s.stack.Store.LoadID(s.ctx); err != nil {
		return nil, err
	}
	var env []string
	if s.env != nil {
		env = s.env(stored.Type)
	}
	return s.commands.providers.StartStored(s.ctx, s.commands.plugins, stored, s.stack.Keys, env)
}

// readState reads a state's object, as a refresh would. What is secret in the state is secret in the answer.
func readState(ctx context.Context, keys *keyring.Keyring, p *provider.Instance, state *records.State) (*rpc.ReadResponse, error) {
	inputs, inputsErr := keys.WithSecrets(state.Inputs)
	outputs, err := keys.WithSecrets(state.Outputs)
	if err := cmp.Or(inputsErr, err); err != nil {
		return nil, err
	}
	sent := p.Sendable(inputs)
	if len(state.Inputs) == 0 {
		sent = nil
	}
	live, err := provider.Read(ctx, p.Client, state.URN, string(state.ID), p.Sendable(outputs), sent)
	if err != nil {
		return nil, errors.New(provider.Message(err))
	}
	props.KeepSecrets(live.Inputs, inputs)
	props.KeepSecrets(live.Properties, inputs)
	props.KeepSecrets(live.Properties, outputs)
	return live, nil
}

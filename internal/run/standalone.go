package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/providers"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// PluginFinder is an [Agent] that can run providers with no engine.
type PluginFinder interface {
	// FindPlugin starts no process: [Plugin.StartAgain] does.
	FindPlugin(ctx context.Context, spec protocol.PluginSpec) (Plugin, error)
}

// standalone runs a stack's providers from their stored states, for a command that has no engine and no program.
// Each is started when it is first asked for, and lasts until ctx ends. It is safe for concurrent use.
type standalone struct {
	*openStack
	ctx context.Context
	// env, if set before the first provider starts, gives variables for the processes of a provider's type.
	env func(tokens.Type) []string

	// known has, by reference, the providers' states that had been read at the start.
	known map[records.Reference]*records.State

	mu      sync.Mutex
	started map[string]func() (*Provider, error)
}

// readRecord reads one resource's record from the store, or returns nil.
func (o *openStack) readRecord(ctx context.Context, urn resource.URN) (*records.Record, error) {
	return claims.ReadOne(ctx, o.session.backend.Records(), o.name, o.resourceKey(urn))
}

func (o *openStack) standalone(ctx context.Context) *standalone {
	a := &standalone{openStack: o, ctx: ctx, known: map[records.Reference]*records.State{}, started: map[string]func() (*Provider, error){}}
	if o.ledger == nil {
		return a
	}
	for _, key := range o.ledger.Keys(records.KindResource) {
		o.session.secrets.includeStates(o.keys, o.ledger.Stored(key).States...)
		for _, state := range o.ledger.Stored(key).States {
			if state.IsProvider() {
				a.known[referenceTo(state)] = state
			}
		}
	}
	return a
}

func referenceTo(provider *records.State) records.Reference {
	return records.Reference(string(provider.URN) + "::" + string(provider.ID))
}

// providerOf returns the configured provider of a resource's state. For a provider's own state, it returns that provider.
func (a *standalone) providerOf(state *records.State) (*Provider, error) {
	reference := state.Provider
	if state.IsProvider() {
		reference = string(referenceTo(state))
	}
	a.mu.Lock()
	start := a.started[reference]
	if start == nil {
		start = sync.OnceValues(func() (*Provider, error) {
			stored, err := a.providerState(state)
			if err != nil {
				return nil, err
			}
			p, err := a.start(stored)
			if err != nil {
				return nil, fmt.Errorf("start %s: %s", stored.URN, describe(err))
			}
			return p, nil
		})
		a.started[reference] = start
	}
	a.mu.Unlock()
	return start()
}

func (a *standalone) providerState(state *records.State) (*records.State, error) {
	if state.IsProvider() {
		return state, nil
	}
	if stored := a.known[records.Reference(state.Provider)]; stored != nil {
		return stored, nil
	}
	urn, id := state.ProviderURN()
	record, err := a.readRecord(a.ctx, urn)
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
	return nil, fmt.Errorf("stack %s has no record of the provider %q", a.name, state.Provider)
}

func (a *standalone) start(stored *records.State) (*Provider, error) {
	finder := a.session.plugins
	if finder == nil {
		return nil, errors.New("this job cannot start providers")
	}
	if err := a.session.loadStoreID(a.ctx); err != nil {
		return nil, err
	}
	inputs, err := stack.DeserializeProperties(stored.Inputs, a.keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its configuration: %w", err)
	}
	spec, parameterizes, err := pluginOf(tokens.Package(stored.Type.Name()), inputs)
	if err != nil {
		return nil, err
	}
	if a.env != nil {
		spec.Env = a.env(stored.Type)
	}
	found, err := finder.FindPlugin(a.ctx, spec)
	if err != nil {
		return nil, err
	}
	p, dir := a.session.NewProvider(found), filepath.Dir(found.Path())
	p.handshake = &rpc.ProviderHandshakeRequest{RootDirectory: &dir, ProgramDirectory: &dir, ConfigureWithUrn: true}
	p.parameterizes = parameterizes
	p.configure, err = a.configuration(stored, &rpc.ConfigureRequest{
		Name: new(stored.URN.Name()), Type: new(string(stored.Type)),
		AcceptSecrets: true, AcceptResources: true, SendsOldInputs: true, SendsOldInputsToDelete: true,
	})
	if err != nil {
		return nil, err
	}
	client, acceptsSecrets, err := p.startConfigured(a.ctx)
	p.plugin, p.acceptsSecrets = runningPlugin{found, client}, acceptsSecrets
	return p, err
}

// runningPlugin is a plugin whose process the host has started.
type runningPlugin struct {
	Plugin
	client rpc.ResourceProviderClient
}

func (r runningPlugin) Client() rpc.ResourceProviderClient { return r.client }

// pluginOf reads from a provider's inputs what the engine does: its plugin, and the parameters that make that its package.
func pluginOf(pkg tokens.Package, inputs resource.PropertyMap) (protocol.PluginSpec, []*rpc.ParameterizeRequest, error) {
	name, nameErr := providers.GetProviderName(pkg, inputs)
	version, versionErr := providers.GetProviderVersion(inputs)
	url, urlErr := providers.GetProviderDownloadURL(inputs)
	mappings, mappingsErr := providers.GetEnvironmentVariableMappings(inputs)
	parameters, parametersErr := providers.GetProviderParameterization(pkg, inputs)
	spec := protocol.PluginSpec{Name: string(name), Version: version, DownloadURL: url, EnvMappings: mappings}
	if err := errors.Join(nameErr, versionErr, urlErr, mappingsErr, parametersErr); err != nil || parameters == nil {
		return spec, nil, err
	}
	return spec, []*rpc.ParameterizeRequest{{Parameters: &rpc.ParameterizeRequest_Value{Value: &rpc.ParameterizeRequest_ParametersValue{
		Name: parameters.Name, Version: parameters.Version.String(), Value: parameters.Value,
	}}}}, nil
}

// read reads a state's object, as a refresh would. What is secret in the state is secret in the reply.
func (a *standalone) read(ctx context.Context, p *Provider, state *records.State) (*rpc.ReadResponse, error) {
	inputs, inputsErr := a.withSecrets(state.Inputs)
	outputs, err := a.withSecrets(state.Outputs)
	if err := cmp.Or(inputsErr, err); err != nil {
		return nil, err
	}
	sent := p.sendable(inputs)
	if len(state.Inputs) == 0 {
		sent = nil
	}
	live, err := readObject(ctx, p.liveClient, state.URN, string(state.ID), p.sendable(outputs), sent)
	if err != nil {
		return nil, errors.New(describe(err))
	}
	props.KeepSecrets(live.Inputs, inputs)
	props.KeepSecrets(live.Properties, inputs)
	props.KeepSecrets(live.Properties, outputs)
	return live, nil
}

// withSecrets is [openStack.forProvider], with each secret still wrapped as one.
func (o *openStack) withSecrets(stored map[string]any) (*structpb.Struct, error) {
	return o.marshal(stored, plugin.MarshalOptions{ElideAssetContents: true, KeepSecrets: true})
}

func (o *openStack) marshal(stored map[string]any, options plugin.MarshalOptions) (*structpb.Struct, error) {
	properties, err := stack.DeserializeProperties(stored, o.keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its state: %w", err)
	}
	return plugin.MarshalProperties(properties, options)
}

// sendable unwraps the secrets for a provider that does not know them.
func (p *Provider) sendable(properties *structpb.Struct) *structpb.Struct {
	if p.acceptsSecrets {
		return properties
	}
	return props.Plain(properties)
}

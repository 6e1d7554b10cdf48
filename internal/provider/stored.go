package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/resource/deploy/providers"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// This file configures a provider from its stored state, where the engine has not started it or there is no engine.

// Finder finds plugins for a command that has no engine.
type Finder interface {
	// FindPlugin returns the installed plugin that fits spec. It starts no process. [Plugin.StartAgain] does that.
	FindPlugin(ctx context.Context, spec protocol.PluginSpec) (Plugin, error)
}

// StartStored starts and configures a provider from the stored state of its provider resource, as the engine would. The process gets env in
// addition to the job's environment, and lasts until ctx ends. [Set.All] and [Set.Of] do not find the instance.
func (s *Set) StartStored(ctx context.Context, finder Finder, stored *records.State, keys *keyring.Keyring, env []string) (*Instance, error) {
	inputs, err := stack.DeserializeProperties(stored.Inputs, keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its configuration: %w", err)
	}
	spec, parameterizes, err := pluginOf(tokens.Package(stored.Type.Name()), inputs)
	if err != nil {
		return nil, err
	}
	spec.Env = env
	found, err := finder.FindPlugin(ctx, spec)
	if err != nil {
		return nil, err
	}
	p, dir := s.New(found), filepath.Dir(found.Path())
	p.setup.handshake = &rpc.ProviderHandshakeRequest{RootDirectory: &dir, ProgramDirectory: &dir, ConfigureWithUrn: true}
	p.setup.parameterizes = parameterizes
	p.setup.configure = &rpc.ConfigureRequest{
		Name: new(stored.URN.Name()), Type: new(string(stored.Type)),
		AcceptSecrets: true, AcceptResources: true, SendsOldInputs: true, SendsOldInputsToDelete: true,
	}
	if err := fillConfiguration(p.setup.configure, stored, keys); err != nil {
		return nil, err
	}
	client, acceptsSecrets, err := p.start(ctx)
	p.Plugin, p.acceptsSecrets = runningPlugin{found, client}, acceptsSecrets
	return p, err
}

// StandInFor returns an instance that has this one's plugin, and the configuration in another provider's stored state. It stands in for
// that provider when the engine has not started it. This instance is not changed.
//
// Reach the result only with [Instance.SecondProcess]. Its [Instance.Client] is still this instance's process, which may be for another account.
func (p *Instance) StandInFor(stored *records.State, keys *keyring.Keyring) (*Instance, error) {
	other := p.set.New(p.Plugin)
	other.setup = p.currentSetup()
	other.setup.configure = proto.CloneOf(other.setup.configure)
	return other, fillConfiguration(other.setup.configure, stored, keys)
}

// fillConfiguration puts a stored provider's URN, ID and decrypted configuration in request.
func fillConfiguration(request *rpc.ConfigureRequest, stored *records.State, keys *keyring.Keyring) error {
	config, err := keys.Plain(stored.Inputs)
	if err != nil {
		return err
	}
	// The engine keeps its own settings for the plugin under this key, and does not send them to the provider.
	delete(config.Fields, "__internal")
	request.Args, request.Urn, request.Id = config, new(string(stored.URN)), new(string(stored.ID))
	request.Variables = variablesOf(stored.Type.Name(), config) //nolint:staticcheck // older providers read nothing else
	return nil
}

// variablesOf returns a configuration in its older form: strings by keys such as "aws:config:region", with any other value as JSON.
func variablesOf(pkg tokens.TypeName, config *structpb.Struct) map[string]string {
	variables := map[string]string{}
	for key, value := range config.Fields {
		if text, err := value.MarshalJSON(); err == nil && key != "version" {
			variables[string(pkg)+":config:"+key] = cmp.Or(value.GetStringValue(), string(text))
		}
	}
	return variables
}

// MapsEnvironment reports whether a provider resource has the envVarMappings option. Its process then gets environment variables, and so
// perhaps credentials, that other processes of the same plugin do not.
func MapsEnvironment(stored *records.State) bool {
	internal, _ := stored.Inputs["__internal"].(map[string]any)
	mappings, _ := internal["envVarMappings"].(map[string]any)
	return len(mappings) > 0
}

// runningPlugin is a plugin whose client is that of the process which [Set.StartStored] has started, since the engine has none.
type runningPlugin struct {
	Plugin
	client rpc.ResourceProviderClient
}

func (r runningPlugin) Client() rpc.ResourceProviderClient { return r.client }

// pluginOf reads from a provider resource's inputs, as the engine does, which plugin to start. For a parameterized package, it also returns
// the Parameterize call that makes the plugin serve that package.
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

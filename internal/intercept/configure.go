package intercept

import (
	"context"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// This file has the hooks for the calls that set a provider up.

// Handshake tells the provider the folder that its executable is in. The engine names another, since what it has started is a stub of
// plunge's that stands in for the provider. The request is kept, so that plunge can start a second process like this one.
func (p *Provider) Handshake(ctx context.Context, request *rpc.ProviderHandshakeRequest,
	next provider.Call[rpc.ProviderHandshakeRequest, rpc.ProviderHandshakeResponse],
) (*rpc.ProviderHandshakeResponse, error) {
	dir := filepath.Dir(p.Instance.Plugin.Path())
	request.RootDirectory, request.ProgramDirectory = &dir, &dir
	response, err := next(ctx, request)
	if err == nil {
		p.Instance.NoteHandshake(request)
	}
	return response, err
}

// Parameterize keeps the parameters that the provider has accepted, so that plunge can start a second process like this one.
func (p *Provider) Parameterize(ctx context.Context, request *rpc.ParameterizeRequest,
	next provider.Call[rpc.ParameterizeRequest, rpc.ParameterizeResponse],
) (*rpc.ParameterizeResponse, error) {
	response, err := next(ctx, request)
	if err == nil {
		p.Instance.NoteParameters(request)
	}
	return response, err
}

// CheckConfig refuses a provider configuration whose default tags would override a marker, or whose rules for ignoring tags would hide
// one. If it returns nil, the caller passes the call on. The engine checks only the configuration that the program gives. One that is in
// the state is never refused, so that a change to the program can mend it.
func (p *Provider) CheckConfig(urn resource.URN, config *structpb.Struct) error {
	u := p.running()
	if u == nil || !urn.IsValid() {
		return nil
	}
	u.noteChecked(urn, config)
	family := markers.FamilyOf(urn.Type())
	if family == nil || u.Settings.NoMarkers {
		return nil
	}
	refused := refusal.New(refusal.MarkerRefused, "a provider's configuration would keep the markers from its objects")
	for _, conflict := range family.Conflicts(config) {
		refused.About(string(urn), "cause", conflict)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return p.toEngine(refused.WithFix("Take those entries out. Other default tags and ignore rules are fine."))
}

// Configure keeps the configuration that the provider has accepted, and lets the default refresh start to read the provider's objects.
func (p *Provider) Configure(ctx context.Context, request *rpc.ConfigureRequest,
	next provider.Call[rpc.ConfigureRequest, rpc.ConfigureResponse],
) (*rpc.ConfigureResponse, error) {
	store, u := p.interceptor.store, p.running()
	// From here on, the provider may see any of the stack's secrets and quote it in an error, so they all have to be masked.
	store.Report.Secrets.IncludeProperties(request.Args)
	if u != nil {
		u.secretsIncluded.Do(func() {
			u.Report.Secrets.IncludeStates(u.Stack.Keys, u.Base.Resources...)
			u.Report.Secrets.IncludeConfig(u.Stack.Keys, u.Command.Config)
		})
	}
	// The store's ID has to be known before any marker is judged or written. That only happens through a configured provider, so this is
	// early enough.
	if urn := resource.URN(request.GetUrn()); urn.IsValid() && markers.FamilyOf(urn.Type()) != nil && !store.Settings.NoMarkers {
		if err := store.LoadID(ctx); err != nil {
			return nil, p.toEngine(err)
		}
	}
	response, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	if u == nil {
		p.Instance.NoteConfigured(request, "")
		return response, nil
	}
	p.Instance.NoteConfigured(request, u.ID)
	u.Refresh.ProviderConfigured(p.Instance)
	return response, nil
}

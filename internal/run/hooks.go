package run

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// next passes a call on to the provider.
type next[Request, Response any] = func(context.Context, *Request) (*Response, error)

// Cancel notes that the engine has told the provider to give up.
func (p *Provider) Cancel() { p.cancel() }

// Handshake tells the provider of its real folder, where the engine knows only the stub's.
func (p *Provider) Handshake(ctx context.Context, request *rpc.ProviderHandshakeRequest,
	next next[rpc.ProviderHandshakeRequest, rpc.ProviderHandshakeResponse],
) (*rpc.ProviderHandshakeResponse, error) {
	dir := filepath.Dir(p.plugin.Path())
	request.RootDirectory, request.ProgramDirectory = &dir, &dir
	response, err := next(ctx, request)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.handshake = request
	}
	return response, err
}

// Parameterize remembers the parameters.
func (p *Provider) Parameterize(ctx context.Context, request *rpc.ParameterizeRequest,
	next next[rpc.ParameterizeRequest, rpc.ParameterizeResponse],
) (*rpc.ParameterizeResponse, error) {
	response, err := next(ctx, request)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.parameterizes = append(p.parameterizes, request)
	}
	return response, err
}

// Configure remembers the configuration, and whose it is.
func (p *Provider) Configure(ctx context.Context, request *rpc.ConfigureRequest,
	next next[rpc.ConfigureRequest, rpc.ConfigureResponse],
) (*rpc.ConfigureResponse, error) {
	s, u := p.session, p.session.running()
	if s.secrets.includeProperties(request.Args); u != nil {
		u.includeSecrets()
	}
	// No marker is read or written but through a configured provider.
	if urn := resource.URN(request.GetUrn()); urn.IsValid() && markers.FamilyOf(urn.Type()) != nil && !s.settings.NoMarkers {
		if err := s.loadStoreID(ctx); err != nil {
			return nil, p.fail(err)
		}
	}
	response, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	p.configure, p.configuredIn = request, u
	p.mu.Unlock()
	s.mu.Lock()
	s.providers = append(s.providers, p)
	s.mu.Unlock()
	// A provider whose resources are all excluded may be one that cannot be reached.
	if u != nil && u.refreshesAll() && !u.targeted() {
		u.sweep(p, request.GetId())
	}
	return response, nil
}

// confirmClaims keeps a run that was paused, and has been taken over, from starting a call.
func (p *Provider) confirmClaims(ctx context.Context, u *Update) error {
	return p.fail(u.ledger.Confirm(ctx))
}

// fail returns what the engine is to hear of an error, which may be nil or a refusal.
func (p *Provider) fail(err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return p.refuse(refused)
	}
	return err
}

func outsideUpdate(urn string) *refusal.Error {
	return refusal.New(refusal.UnsupportedOnRecords, "a provider was asked for a change outside any update").About(urn).
		WithFix("plunge records and vets each change. Make it with `plunge up`, or with stock Pulumi.")
}

func (p *Provider) refuse(refused *refusal.Error) error {
	_ = p.session.Report(refused)
	// The engine can go past a failed step, so the refusal has to stick.
	if u := p.session.running(); u != nil {
		u.seen.refused.CompareAndSwap(nil, refused)
	}
	return status.Error(codes.PermissionDenied, refused.Headline())
}

package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// next passes a call on to the provider.
type next[Request, Response any] = func(context.Context, *Request) (*Response, error)

// Admit sees each call first. It gives the engine the failure that the default refresh held back.
func (p *Provider) Admit(method string) error {
	u := p.session.running()
	if u == nil || method == rpc.ResourceProvider_Cancel_FullMethodName {
		return nil
	}
	if over, failure := u.seen.excused(p); over && failure != nil {
		return status.Errorf(codes.FailedPrecondition, "%s\n(That was in the refresh that plunge runs first. --refresh=false skips it.)", describe(failure))
	}
	return nil
}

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

// CheckingConfig notes that the program has registered a provider.
func (p *Provider) CheckingConfig(urn string) {
	if u := p.session.running(); u != nil {
		u.seen.leaveRefresh()
		u.seen.unsettled.set(resource.URN(urn), true)
	}
}

// Configure remembers the configuration, and whose it is.
func (p *Provider) Configure(ctx context.Context, request *rpc.ConfigureRequest,
	next next[rpc.ConfigureRequest, rpc.ConfigureResponse],
) (*rpc.ConfigureResponse, error) {
	s, u := p.session, p.session.running()
	response, err := next(ctx, request)
	excused := err != nil && ctx.Err() == nil && u != nil && u.excuse(p, err)
	if err != nil && !excused {
		return nil, err
	}
	p.mu.Lock()
	p.configure, p.configuredIn, p.unconfigured = request, u, excused
	p.mu.Unlock()
	s.mu.Lock()
	s.providers = append(s.providers, p)
	s.mu.Unlock()
	if excused {
		// So that the states which Read hands back come through whole.
		return &rpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, SupportsPreview: true}, nil
	}
	return response, nil
}

// Check adds the markers to a resource's inputs, so the engine stores them and the create call writes them.
func (p *Provider) Check(ctx context.Context, request *rpc.CheckRequest,
	next next[rpc.CheckRequest, rpc.CheckResponse],
) (*rpc.CheckResponse, error) {
	if u := p.session.running(); u != nil {
		u.seen.leaveRefresh()
		u.seen.unsettled.set(resource.URN(request.Urn), true)
		p.mark(ctx, u, resource.URN(request.Urn), request.Olds, &request.News)
	}
	return next(ctx, request)
}

// mark puts a resource's markers in its inputs. Where it has none to give, those in olds stay.
func (p *Provider) mark(ctx context.Context, u *Update, urn resource.URN, olds *structpb.Struct, inputs **structpb.Struct) {
	s := p.session
	if !urn.IsValid() || !markers.InFamily(urn.Type()) {
		return
	}
	placement, tags := markers.Usual, markers.Usual.Read(olds)
	if !s.settings.NoMarkers && !s.recordOwned(urn.Type()) {
		if catalog, err := p.catalog(ctx, p.liveClient); err == nil {
			placement, tags, _ = s.markersFor(catalog, urn)
		} else if u.marked[urn] && !tags.Name(urn) {
			tags, _ = placement.For(urn)
		}
	}
	// `pulumi import` takes an object as it is. The next update marks it.
	if len(tags) == 0 || u.request.UpdateKind == apitype.ResourceImportUpdate {
		return
	}
	if *inputs == nil {
		*inputs = &structpb.Struct{}
	}
	placement.Write(*inputs, tags)
}

// Diff notes which objects are about to be replaced.
func (p *Provider) Diff(ctx context.Context, request *rpc.DiffRequest,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (*rpc.DiffResponse, error) {
	response, err := next(ctx, request)
	if u := p.session.running(); u != nil && err == nil && replaces(response) {
		// The engine also diffs in a refresh, only to show what has drifted.
		if over, _ := u.seen.excused(p); over {
			u.seen.replaces.set(resource.URN(request.Urn), resource.ID(request.Id))
		}
	}
	return response, err
}

func replaces(diff *rpc.DiffResponse) bool {
	replacing := []rpc.PropertyDiff_Kind{
		rpc.PropertyDiff_ADD_REPLACE, rpc.PropertyDiff_DELETE_REPLACE, rpc.PropertyDiff_UPDATE_REPLACE,
	}
	for _, property := range diff.DetailedDiff {
		if slices.Contains(replacing, property.GetKind()) {
			return true
		}
	}
	return len(diff.Replaces) > 0
}

// Create restores the markers, if a policy has dropped them since Check.
func (p *Provider) Create(ctx context.Context, request *rpc.CreateRequest,
	next next[rpc.CreateRequest, rpc.CreateResponse],
) (*rpc.CreateResponse, error) {
	if err := p.beforeWrite(ctx, request.Urn, request.Preview, &request.Properties); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

// Update restores the markers, if a policy has dropped them since Check.
func (p *Provider) Update(ctx context.Context, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	if err := p.beforeWrite(ctx, request.Urn, request.Preview, &request.News); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

func (p *Provider) beforeWrite(ctx context.Context, urn string, preview bool, inputs **structpb.Struct) error {
	u := p.session.running()
	if preview {
		return nil
	}
	if u == nil || u.dryRun() {
		return p.refuse(outsideUpdate(urn))
	}
	p.mark(ctx, u, resource.URN(urn), *inputs, inputs)
	return p.confirmClaims(ctx, u)
}

// confirmClaims keeps a run that was paused, and has been taken over, from starting a call.
func (p *Provider) confirmClaims(ctx context.Context, u *Update) error {
	err := u.ledger.Confirm(ctx)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return p.refuse(refused)
	}
	return err
}

// Read keeps the markers that it sees, so that vetting after a refresh needs no call of its own.
func (p *Provider) Read(ctx context.Context, request *rpc.ReadRequest,
	next next[rpc.ReadRequest, rpc.ReadResponse],
) (*rpc.ReadResponse, error) {
	u := p.session.running()
	if u == nil {
		return next(ctx, request)
	}
	unchanged := &rpc.ReadResponse{Id: request.Id, Properties: request.Properties, Inputs: request.Inputs}
	p.mu.Lock()
	unconfigured := p.unconfigured
	p.mu.Unlock()
	if unconfigured {
		return unchanged, nil
	}
	response, err := next(ctx, request)
	if err != nil {
		// An error with details still carries the object's state, which the engine wants.
		plain := ctx.Err() == nil && !slices.ContainsFunc(status.Convert(err).Details(), func(detail any) bool {
			_, partial := detail.(*rpc.ErrorResourceInitFailed)
			return partial
		})
		if plain && u.excuse(p, fmt.Errorf("refresh %s: %s", request.Urn, describe(err))) {
			return unchanged, nil
		}
		return nil, err
	}
	seen := sightingOf(response)
	for _, id := range []string{request.Id, response.Id} {
		u.seen.sightings.set(objectKey{providerID: p.identity().id, urn: resource.URN(request.Urn), id: resource.ID(id)}, seen)
	}
	u.inDefaultRefresh(p, func(tally *refreshTally) {
		if seen.gone {
			tally.gone++
		} else {
			tally.found++
		}
	})
	return response, nil
}

func sightingOf(response *rpc.ReadResponse) sighting {
	return sighting{gone: response.Id == "" || response.Properties == nil, markers: markers.Usual.Read(response.Properties)}
}

// Delete is the guard: it passes on no delete without this update's verdict on that provider and ID.
func (p *Provider) Delete(ctx context.Context, request *rpc.DeleteRequest,
	next next[rpc.DeleteRequest, emptypb.Empty],
) (*emptypb.Empty, error) {
	u := p.session.running()
	if u == nil || u.dryRun() {
		return nil, p.refuse(outsideUpdate(request.Urn))
	}
	verdict, _ := u.seen.grants.get(objectKey{providerID: p.identity().id, urn: resource.URN(request.Urn), id: resource.ID(request.Id)})
	switch verdict.Action {
	case deletevet.Delete:
		if err := p.confirmClaims(ctx, u); err != nil {
			return nil, err
		}
		return next(ctx, request)
	case deletevet.Forget:
		return &emptypb.Empty{}, nil
	default:
		return nil, p.refuse(refusal.New(refusal.DeleteRefused, "the engine asked for a delete that it had not announced").
			About(request.Urn, "id", request.Id).
			WithFix("Nothing was deleted. Please report this, with the version of Pulumi."))
	}
}

func outsideUpdate(urn string) *refusal.Error {
	return refusal.New(refusal.UnsupportedOnRecords, "a provider was asked for a change outside any update").About(urn).
		WithFix("plunge records and vets each change. Make it with `plunge up`, or with stock Pulumi.")
}

func (p *Provider) refuse(refused *refusal.Error) error {
	_ = p.session.Report(refused)
	return status.Error(codes.PermissionDenied, refused.Headline())
}

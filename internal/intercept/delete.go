package intercept

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/provider"
)

// Delete passes on only a delete that this update has vetted, for that provider and ID, on facts that are fresh.
func (p *Provider) Delete(ctx context.Context, request *rpc.DeleteRequest, next provider.Call[rpc.DeleteRequest, emptypb.Empty]) (_ *emptypb.Empty, err error) {
	defer func() { err = p.toEngine(err) }()
	u := p.running()
	if err := p.admit(ctx, u, request.Urn, false); err != nil {
		return nil, err
	}
	mayDelete, err := u.Deletes.MayDelete(ctx, p.Instance, resource.URN(request.Urn), resource.ID(request.Id))
	if err != nil {
		return nil, err
	}
	if !mayDelete {
		return &emptypb.Empty{}, nil
	}
	// A run that was paused, and whose claims another has taken over, must not start a call.
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

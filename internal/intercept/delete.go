package intercept

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/provider"
)

// Delete passes a delete on only if the engine has announced it in this update, for this provider and ID, and a last check still shows
// the object to be the resource's. If the object is gone, or another resource's state holds it too, Delete reports success without
// calling the provider, so that the engine only drops the state. Any other delete is refused.
func (p *Provider) Delete(ctx context.Context, request *rpc.DeleteRequest, next provider.Call[rpc.DeleteRequest, emptypb.Empty]) (_ *emptypb.Empty, err error) {
	defer func() { err = p.toEngine(err) }()
	u := p.running()
	if err := p.admit(ctx, u, request.Urn, false); err != nil {
		return nil, err
	}
	mayDelete, err := u.Final.MayDelete(ctx, p.Instance, resource.URN(request.Urn), resource.ID(request.Id))
	if err != nil {
		return nil, err
	}
	if !mayDelete {
		return &emptypb.Empty{}, nil
	}
	return whileLeased(u, next)(ctx, request)
}

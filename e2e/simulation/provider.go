package simulation

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simulation/engine"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

// mapping is the part of the AWS provider's Terraform mapping that describes the model's types.
const mapping = `{
	"resources": {
		"aws_sqs_queue": {"tok": "aws:sqs/queue:Queue", "fields": {"name": {"default": {"autonamed": true}}}},
		"aws_sns_topic": {"tok": "aws:sns/topic:Topic", "fields": {"name": {"default": {"autonamed": true}}}},
		"aws_iam_role": {"tok": "aws:iam/role:Role", "fields": {"name": {"default": {"autonamed": true}}}},
		"aws_vpc": {"tok": "aws:ec2/vpc:Vpc"},
		"aws_s3_bucket_policy": {"tok": "aws:s3/bucketPolicy:BucketPolicy"}
	},
	"provider": {"resources": {
		"aws_sqs_queue": {"tags": {"type": 6, "optional": true}, "name": {"type": 4, "optional": true, "forceNew": true}},
		"aws_sns_topic": {"tags": {"type": 6, "optional": true}, "name": {"type": 4, "optional": true, "forceNew": true}},
		"aws_iam_role": {"tags": {"type": 6, "optional": true}, "name": {"type": 4, "optional": true, "forceNew": true}},
		"aws_vpc": {"tags": {"type": 6, "optional": true}},
		"aws_s3_bucket_policy": {}
	}}
}`

var catalog = sync.OnceValues(func() (*markers.Catalog, error) { return markers.FamilyOf(queueType).Parse([]byte(mapping)) })

var errProviderDied = status.Error(codes.Unavailable, "error reading from server: EOF")

// plugin is one process of the provider, which imitates the bridged AWS provider.
type plugin struct {
	rpc.ResourceProviderClient
	*process
	// The world's mutex guards these. token is the one that it is configured with.
	isDead bool
	token  string
}

func (*plugin) Path() string                         { return "/plugins/aws" }
func (*plugin) Attached() bool                       { return false }
func (g *plugin) Client() rpc.ResourceProviderClient { return g }

func (g *plugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return &plugin{process: g.process}, "", nil
}

func (*plugin) Catalog(context.Context, protocol.CatalogKey) (*markers.Catalog, error) {
	return catalog()
}

func (*plugin) KeepCatalog(context.Context, protocol.CatalogKey, *markers.Catalog) {}

func (g *plugin) ListMarked(_ context.Context, request listers.Request) (listing listers.Listing, err error) {
	d := g.roll("index", "")
	if err = g.wait(d.upTo(100 * time.Millisecond)); err == nil {
		g.world.locked(func() { listing = g.world.cloud.index(request.Stack) })
	}
	return listing, err
}

func (*plugin) Handshake(context.Context, *rpc.ProviderHandshakeRequest, ...grpc.CallOption) (*rpc.ProviderHandshakeResponse, error) {
	return &rpc.ProviderHandshakeResponse{}, nil
}

func (g *plugin) Configure(_ context.Context, request *rpc.ConfigureRequest, _ ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	token := request.Args.Fields["token"]
	g.world.locked(func() { g.token = cmp.Or(token.GetStructValue().GetFields()["value"], token).GetStringValue() })
	return &rpc.ConfigureResponse{}, nil
}

func (*plugin) GetPluginInfo(context.Context, *emptypb.Empty, ...grpc.CallOption) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "7.0.0"}, nil
}

// alive fails if the provider or its process has died.
func (g *plugin) alive() (err error) {
	g.world.locked(func() {
		if g.isDead || g.isKilled {
			err = errProviderDied
		}
	})
	return err
}

// refusal is a cloud's error, which quotes a secret. It needs the mutex.
func (g *plugin) refusal() error {
	return status.Error(codes.Unknown, "the cloud said no to the token "+g.token)
}

func (g *plugin) Check(_ context.Context, request *rpc.CheckRequest, _ ...grpc.CallOption) (*rpc.CheckResponse, error) {
	urn, inputs := resource.URN(request.Urn), proto.CloneOf(request.News)
	if hasName(urn.Type()) && inputs.Fields["name"] == nil {
		name := cmp.Or(request.Olds.GetFields()["name"].GetStringValue(), request.Autonaming.GetProposedName())
		if name == "" {
			d := g.roll("name", request.Urn)
			name = fmt.Sprintf("%s-%07x", urn.Name(), d.below(1<<28))
		}
		inputs.Fields["name"] = structpb.NewStringValue(name)
	}
	return &rpc.CheckResponse{Inputs: inputs}, g.alive()
}

// replacesObject says, for each input, whether a change of it replaces the object.
var replacesObject = []struct {
	name     string
	replaces bool
}{{"name", true}, {"zone", true}, {"anchor", true}, {"value", false}, {"source", false}, {"password", false}, {"tags", false}}

func (g *plugin) Diff(_ context.Context, request *rpc.DiffRequest, _ ...grpc.CallOption) (*rpc.DiffResponse, error) {
	diff := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	for _, input := range replacesObject {
		old, next := request.Olds.GetFields()[input.name], request.News.GetFields()[input.name]
		if sameValue(old, next) {
			continue
		}
		if diff.Changes, diff.Diffs = rpc.DiffResponse_DIFF_SOME, append(diff.Diffs, input.name); input.replaces {
			diff.Replaces = append(diff.Replaces, input.name)
		}
	}
	return diff, g.alive()
}

// sameValue compares two strings or two sets of tags, either of which may be absent.
func sameValue(a, b *structpb.Value) bool {
	x, y := a.GetStructValue().GetFields(), b.GetStructValue().GetFields()
	for key, value := range x {
		if y[key].GetStringValue() != value.GetStringValue() {
			return false
		}
	}
	return len(x) == len(y) && a.GetStringValue() == b.GetStringValue()
}

func (o *object) outputs() *structpb.Struct {
	outputs := proto.CloneOf(o.properties)
	if o.arn != "" {
		outputs.Fields["arn"] = structpb.NewStringValue(o.arn)
	}
	return outputs
}

func (g *plugin) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (response *rpc.ReadResponse, err error) {
	d := g.roll("read", request.Urn)
	if err := cmp.Or(g.wait(d.upTo(30*time.Millisecond)), g.alive()); err != nil {
		return nil, errProviderDied
	}
	g.world.locked(func() {
		if o := g.world.cloud.objects[request.Id]; g.faults.flakyCloud && d.oneIn(20) {
			g.fault("failed read of an object")
			err = g.refusal()
		} else if response = (&rpc.ReadResponse{}); o != nil && o.kind == resource.URN(request.Urn).Type() {
			response = &rpc.ReadResponse{Id: o.id, Properties: o.outputs(), Inputs: proto.CloneOf(o.properties)}
			// A killed update has given the object a password that its state lacks. Only the provider can know that it is a secret.
			if known := request.Properties.GetFields(); len(known) > 0 && known["password"] == nil && o.text("password") != "" {
				secret := engine.ForConfigure(map[string]any{"password": engine.Secret{Value: o.text("password")}}).Fields["password"]
				response.Properties.Fields["password"], response.Inputs.Fields["password"] = secret, secret
			}
		}
	})
	if g.wait(d.upTo(10*time.Millisecond)) != nil {
		return nil, errProviderDied
	}
	return response, err
}

// change makes a call that changes the cloud. The cloud carries on with it, whatever becomes of its caller.
func (g *plugin) change(c call, do func(*dice) error) (err error) {
	if err := g.alive(); err != nil {
		return err
	}
	w, d := g.world, g.roll(c.method, string(c.urn))
	c.by = g.process
	// dies counts a moment, and reports whether the provider dies at it.
	dies := func() bool {
		g.moment()
		if g.providerMoments++; g.providerMoments == g.faults.providerDiesAt {
			g.isDead = true
			g.fault("provider dies")
		}
		return g.isDead
	}
	w.locked(func() {
		w.checkCall(&c)
		if w.calls[&c] = true; dies() {
			err = errProviderDied
		} else if g.faults.flakyCloud && d.oneIn(6) {
			g.fault("failed change of an object")
			err = g.refusal()
		}
	})
	defer w.locked(func() { delete(w.calls, &c) })
	if time.Sleep(d.upTo(200 * time.Millisecond)); err == nil {
		w.locked(func() {
			err = do(&d)
			dies()
		})
	}
	reply := 100 * time.Millisecond
	if g.faults.slowCloud {
		reply = time.Minute
	}
	if cmp.Or(g.wait(d.upTo(reply)), g.alive()) != nil {
		return errProviderDied
	}
	return err
}

func (g *plugin) Create(_ context.Context, request *rpc.CreateRequest, _ ...grpc.CallOption) (response *rpc.CreateResponse, _ error) {
	if request.Preview {
		return &rpc.CreateResponse{Properties: request.Properties}, g.alive()
	}
	cloud, urn, name := g.world.cloud, resource.URN(request.Urn), request.Properties.Fields["name"].GetStringValue()
	c := call{method: "Create", urn: urn}
	if name != "" {
		c.id, _ = cloud.addressOf(urn.Type(), name)
	}
	err := g.change(c, func(d *dice) error {
		o := cloud.objects[c.id]
		switch {
		case o != nil && o.kind == roleType:
			return status.Error(codes.Unknown, "EntityAlreadyExists: a role with that name exists")
		case o == nil:
			o = cloud.add(urn.Type(), name, d.upTo([]time.Duration{time.Second, maxLag}[d.below(2)]))
			o.creator, o.createdAs = g.process, urn
		case o.creator != nil && o.creator != g.process && o.creator.at == g.at && o.createdAs != urn && g.isRacing &&
			(o.recordedAt.IsZero() || o.recordedAt.After(g.trail.readAt)):
			o.racingURNs = []resource.URN{o.createdAs, urn}
		}
		o.set(proto.CloneOf(request.Properties), g.process)
		response = &rpc.CreateResponse{Id: o.id, Properties: o.outputs()}
		g.trace("has created %s", o.id)
		if g.faults.flakyCloud && d.oneIn(6) {
			g.fault("object that does not come up")
			partial, err := status.New(codes.Unknown, "the object did not come up").
				WithDetails(&rpc.ErrorResourceInitFailed{Id: o.id, Properties: o.outputs(), Reasons: []string{"it did not come up"}})
			return cmp.Or(err, partial.Err())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (g *plugin) Update(_ context.Context, request *rpc.UpdateRequest, _ ...grpc.CallOption) (response *rpc.UpdateResponse, _ error) {
	if request.Preview {
		outputs := proto.CloneOf(request.News)
		outputs.Fields["arn"] = structpb.NewStringValue(engine.Unknown)
		return &rpc.UpdateResponse{Properties: outputs}, g.alive()
	}
	err := g.change(call{method: "Update", urn: resource.URN(request.Urn), id: request.Id}, func(*dice) error {
		o := g.world.cloud.objects[request.Id]
		if o == nil {
			return status.Error(codes.Unknown, "NotFound: "+request.Id+" does not exist")
		}
		// What only a replacement can change stays as it is.
		properties := proto.CloneOf(request.News)
		for _, input := range replacesObject {
			if own := o.properties.Fields[input.name]; input.replaces && own != nil {
				properties.Fields[input.name] = own
			} else if input.replaces {
				delete(properties.Fields, input.name)
			}
		}
		o.set(properties, g.process)
		response = &rpc.UpdateResponse{Properties: o.outputs()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (g *plugin) Delete(_ context.Context, request *rpc.DeleteRequest, _ ...grpc.CallOption) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, g.change(call{method: "Delete", urn: resource.URN(request.Urn), id: request.Id}, func(d *dice) error {
		g.world.cloud.remove(request.Id, d.upTo(maxLag))
		return nil
	})
}

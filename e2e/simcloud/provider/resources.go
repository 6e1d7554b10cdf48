package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	component "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// defaultsKey is where the bridge lists what it has filled in. It has one in each map, too.
const defaultsKey = "__defaults"

func (s *server) Check(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	k, err := kindOf(request.Urn)
	if err != nil {
		return nil, err
	}
	inputs := withFields(request.News)
	if tags := plain(inputs.Fields["tags"]); tags != nil && (k.tags == 0 || k.tags == terraformList && tags.GetStructValue() != nil) {
		return &rpc.CheckResponse{Failures: []*rpc.CheckFailure{{Property: "tags", Reason: "Invalid or unknown key"}}}, nil
	}
	inputs.Fields[defaultsKey] = structpb.NewListValue(&structpb.ListValue{})
	return &rpc.CheckResponse{Inputs: inputs}, nil
}

func (*server) Diff(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return diff(request.Olds, request.News, []string{"name", "zone"}, []string{"value", "password", "tags"}), nil
}

func diff(olds, news *structpb.Struct, replacing, updating []string) *rpc.DiffResponse {
	response := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	for _, key := range slices.Concat(replacing, updating) {
		if proto.Equal(deepPlain(olds.GetFields()[key]), deepPlain(news.GetFields()[key])) {
			continue
		}
		response.Changes, response.Diffs = rpc.DiffResponse_DIFF_SOME, append(response.Diffs, key)
		if slices.Contains(replacing, key) {
			response.Replaces = append(response.Replaces, key)
		}
	}
	return response
}

func (s *server) Create(ctx context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if request.Preview {
		return &rpc.CreateResponse{Properties: request.Properties}, nil
	}
	if err := s.enter(ctx, "Create", request.Urn, ""); err != nil {
		return nil, err
	}
	object, err := s.create(request)
	if err != nil {
		return nil, err
	}
	outputs := outputsOf(object, request.Properties)
	if s.faulty("Create", request.Urn, simcloud.FailInit) {
		return nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, "the object did not come up"), &rpc.ErrorResourceInitFailed{
			Id: object.ID, Properties: outputs, Inputs: request.Properties, Reasons: []string{"an injected fault"},
		})
	}
	return &rpc.CreateResponse{Id: object.ID, Properties: outputs}, s.wait(ctx, "Create", request.Urn, simcloud.HoldReply)
}

func (s *server) create(request *rpc.CreateRequest) (simcloud.Object, error) {
	k, object, err := s.describe(request.Urn, text(request.Properties, "name"), request.Properties)
	if err == nil && object.ID == "" {
		object.ID, err = s.cloud.NewID(resource.URN(request.Urn).Name())
	}
	if err != nil {
		return object, err
	}
	if s.faulty("Create", request.Urn, simcloud.DropTags) {
		object.Tags = nil
	}
	return object, s.write(object, func(exists bool) error {
		if exists && !k.upserts {
			return fmt.Errorf("AlreadyExists: %s", object.ID)
		}
		return nil
	})
}

func (s *server) Update(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if request.Preview {
		outputs := withFields(request.News)
		outputs.Fields["arn"] = request.Olds.GetFields()["arn"]
		return &rpc.UpdateResponse{Properties: outputs}, nil
	}
	if err := s.enter(ctx, "Update", request.Urn, request.Id); err != nil {
		return nil, err
	}
	_, object, err := s.describe(request.Urn, request.Id, request.News)
	if err != nil {
		return nil, err
	}
	return &rpc.UpdateResponse{Properties: outputsOf(object, request.News)}, s.write(object, func(exists bool) error {
		if !exists {
			return fmt.Errorf("NotFound: %s", object.ID)
		}
		return nil
	})
}

func (s *server) write(object simcloud.Object, allow func(exists bool) error) error {
	unlock, err := s.cloud.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	existing, err := s.cloud.Get(object.Region, object.Kind, object.ID)
	if err := errors.Join(err, allow(existing != nil)); err != nil {
		return err
	}
	return s.cloud.Put(object)
}

func (s *server) Read(ctx context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	k, err := kindOf(request.Urn)
	if err := errors.Join(err, s.enter(ctx, "Read", request.Urn, request.Id)); err != nil {
		return nil, err
	}
	object, err := s.cloud.Get(s.region, k.terraform, request.Id)
	if err != nil || object == nil {
		return &rpc.ReadResponse{}, err
	}
	outputs := outputsOf(*object, request.Properties)
	// As in the bridge, the inputs come back with what is live in them, and not quite as Check left them.
	inputs := withFields(outputs)
	delete(inputs.Fields, "arn")
	return &rpc.ReadResponse{Id: object.ID, Properties: outputs, Inputs: inputs}, nil
}

func (s *server) Delete(ctx context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	k, err := kindOf(request.Urn)
	if err := errors.Join(err, s.enter(ctx, "Delete", request.Urn, request.Id)); err != nil {
		return nil, err
	}
	if err := s.cloud.Remove(simcloud.Object{Region: s.region, Kind: k.terraform, ID: request.Id}); err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, s.wait(ctx, "Delete", request.Urn, simcloud.HoldReply)
}

// describe is the object that inputs ask for.
func (s *server) describe(urn, id string, inputs *structpb.Struct) (kind, simcloud.Object, error) {
	k, err := kindOf(urn)
	object := simcloud.Object{
		Region: s.region, Kind: k.terraform, ID: id, Zone: text(inputs, "zone"), Value: text(inputs, "value"), Tags: map[string]string{},
	}
	for key, value := range plain(inputs.GetFields()["tags"]).GetStructValue().GetFields() {
		object.Tags[key] = plain(value).GetStringValue()
	}
	return k, object, errors.Join(err, simcloud.CheckTags(object.Tags, k.reservesValues))
}

// outputsOf is an object as properties. known has what the cloud does not tell, and what is secret.
func outputsOf(object simcloud.Object, known *structpb.Struct) *structpb.Struct {
	outputs := withFields(known)
	delete(outputs.Fields, defaultsKey)
	set := func(key string, live *structpb.Value, empty bool) {
		switch old := outputs.Fields[key]; {
		case old.GetListValue() != nil, proto.Equal(deepPlain(old), live):
		case empty:
			delete(outputs.Fields, key)
		case plain(old) != old:
			old.GetStructValue().Fields["value"] = live
		default:
			outputs.Fields[key] = live
		}
	}
	tags := withFields(nil)
	for key, value := range object.Tags {
		tags.Fields[key] = structpb.NewStringValue(value)
	}
	set("tags", structpb.NewStructValue(tags), len(object.Tags) == 0)
	set("zone", structpb.NewStringValue(object.Zone), object.Zone == "")
	set("value", structpb.NewStringValue(object.Value), object.Value == "")
	set("arn", structpb.NewStringValue(fmt.Sprintf("arn:sim:%s:%s:%s", object.Kind, object.Region, object.ID)), false)
	return outputs
}

// withFields returns a copy that can be added to.
func withFields(properties *structpb.Struct) *structpb.Struct {
	if len(properties.GetFields()) == 0 {
		return &structpb.Struct{Fields: map[string]*structpb.Value{}}
	}
	return proto.CloneOf(properties)
}

// plain looks inside a secret.
func plain(value *structpb.Value) *structpb.Value {
	if fields := value.GetStructValue().GetFields(); fields[sig.Key].GetStringValue() == sig.Secret {
		return plain(fields["value"])
	}
	return value
}

// deepPlain also looks inside a map's values, and takes an empty map for none.
func deepPlain(value *structpb.Value) *structpb.Value {
	if value = plain(value); value.GetStructValue() == nil {
		return value
	}
	inner := withFields(value.GetStructValue())
	for key := range inner.Fields {
		inner.Fields[key] = plain(inner.Fields[key])
	}
	if len(inner.Fields) == 0 {
		return nil
	}
	return structpb.NewStructValue(inner)
}

func text(properties *structpb.Struct, key string) string {
	return plain(properties.GetFields()[key]).GetStringValue()
}

// siteToken is a remote component, with one child from the aws package.
const siteToken = "index/site:Site"

func (s *server) Construct(ctx context.Context, request *rpc.ConstructRequest) (*rpc.ConstructResponse, error) {
	return component.Construct(ctx, request, s.host.EngineConn(), func(
		ctx *pulumi.Context, token, name string, inputs component.ConstructInputs, options pulumi.ResourceOption,
	) (*component.ConstructResult, error) {
		var site pulumi.ResourceState
		var child pulumi.CustomResourceState
		properties, err := inputs.Map()
		if err := errors.Join(err, ctx.RegisterComponentResource(token, name, &site, options)); err != nil {
			return nil, err
		}
		err = ctx.RegisterResource("aws:sqs/queue:Queue", name+"-jobs", properties, &child, pulumi.Parent(&site))
		return &component.ConstructResult{URN: site.URN()}, err
	})
}

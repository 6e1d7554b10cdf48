package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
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

// skipDestroy is the input that has a delete leave the object as it is.
const skipDestroy = "skipDestroy"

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
	if k.autonamed() && inputs.Fields["name"] == nil {
		name, err := autoname(k, request)
		if err != nil {
			return nil, err
		}
		inputs.Fields["name"] = structpb.NewStringValue(name)
	}
	return &rpc.CheckResponse{Inputs: inputs}, nil
}

// autoname does as the bridge: it keeps an existing name, and rejects a proposal that is too long.
func autoname(k kind, request *rpc.CheckRequest) (string, error) {
	if old := text(request.Olds, "name"); old != "" {
		return old, nil
	}
	if request.Autonaming == nil {
		return resource.NewUniqueName(request.RandomSeed, resource.URN(request.Urn).Name()+"-", 7, k.maxName, nil)
	}
	if name := request.Autonaming.ProposedName; len(name) > k.maxName {
		return "", fmt.Errorf("the name %s is longer than %d", name, k.maxName)
	}
	return request.Autonaming.ProposedName, nil
}

func (s *server) Diff(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	k, err := kindOf(request.Urn)
	replacing, updating := []string{"name", "zone"}, []string{"value", "password", skipDestroy, k.tagsProperty()}
	if k.frozen {
		replacing, updating = append(replacing, k.tagsProperty()), updating[:3]
	}
	response := diff(request.Olds, ignoring(request.IgnoreChanges, request.Olds, request.News), replacing, updating)
	// aws-native leaves it to the engine to say what has changed.
	if s.pkg == "aws-native" && response.Changes == rpc.DiffResponse_DIFF_SOME {
		response = &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_UNKNOWN, DeleteBeforeReplace: true}
	}
	return response, err
}

// ignoring gives news the old value of each property that the rules name.
func ignoring(rules []string, olds, news *structpb.Struct) *structpb.Struct {
	news = withFields(news)
	for _, key := range []string{"value", "zone", "tags", "labels"} {
		if slices.Contains(rules, key) || slices.Contains(rules, "*") {
			if news.Fields[key] = olds.GetFields()[key]; news.Fields[key] == nil {
				delete(news.Fields, key)
			}
		}
	}
	return news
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
	outputs := s.outputsOf(object, request.Properties)
	if s.faulty("Create", request.Urn, simcloud.FailInit) {
		return nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, "the object did not come up"), &rpc.ErrorResourceInitFailed{
			Id: object.ID, Properties: outputs, Inputs: request.Properties, Reasons: []string{"an injected fault"},
		})
	}
	return &rpc.CreateResponse{Id: object.ID, Properties: outputs}, s.wait(ctx, "Create", request.Urn, simcloud.HoldReply)
}

func (s *server) create(request *rpc.CreateRequest) (simcloud.Object, error) {
	k, object, err := s.describe(request.Urn, text(request.Properties, "name"), request.Properties)
	if err == nil && (object.ID == "" || k.serverID) {
		object.ID, err = s.cloud.NewID(resource.URN(request.Urn).Name())
	}
	if err != nil {
		return object, err
	}
	if s.faulty("Create", request.Urn, simcloud.DropTags) {
		object.Tags = nil
	}
	if len(object.Tags) > 0 && s.faulty("Create", request.Urn, simcloud.DenyTags) {
		return object, errors.New("AccessDenied: User: tester is not authorized to perform: iam:TagRole")
	}
	return object, s.write(k, object, func(exists bool) error {
		if exists && !k.upserts {
			return fmt.Errorf("AlreadyExists: %s", object.ID)
		}
		return nil
	})
}

func (s *server) Update(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if request.Preview {
		outputs := withFields(request.News)
		k, err := kindOf(request.Urn)
		if !k.vague && !k.hasNoARN {
			outputs.Fields["arn"] = request.Olds.GetFields()["arn"]
		}
		return &rpc.UpdateResponse{Properties: outputs}, err
	}
	if err := s.enter(ctx, "Update", request.Urn, request.Id); err != nil {
		return nil, err
	}
	request.News = ignoring(request.IgnoreChanges, request.Olds, request.News)
	k, object, err := s.describe(request.Urn, request.Id, request.News)
	if err != nil {
		return nil, err
	}
	return &rpc.UpdateResponse{Properties: s.outputsOf(object, request.News)}, s.write(k, object, func(exists bool) error {
		if !exists {
			return fmt.Errorf("NotFound: %s", object.ID)
		}
		return nil
	})
}

func (s *server) write(k kind, object simcloud.Object, allow func(exists bool) error) error {
	unlock, err := s.cloud.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	existing, err := s.cloud.Get(object.Region, object.Kind, object.ID)
	if err := errors.Join(err, allow(existing != nil)); err != nil {
		return err
	}
	if k.resubmits && existing != nil {
		object.Resubmissions = existing.Resubmissions + 1
	}
	return errors.Join(s.cloud.Put(object), s.spreadTags(k, object))
}

func (s *server) Read(ctx context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	k, err := kindOf(request.Urn)
	if err := errors.Join(err, s.enter(ctx, "Read", request.Urn, request.Id)); err != nil {
		return nil, err
	}
	id := request.Id
	if k.crashesOnARN && strings.HasPrefix(id, "arn:") {
		panic("index out of range")
	}
	// An import may go by an ARN, a URL or a path.
	if strings.HasPrefix(id, "arn:aws:") || strings.HasPrefix(id, "https://") || strings.HasPrefix(id, "projects/") {
		id = id[strings.LastIndexAny(id, ":/")+1:]
	}
	object, err := s.cloud.Get(s.regionOf(k, request.Properties), k.terraform, id)
	if err == nil && object == nil && k.strictImport && len(request.Properties.GetFields()) == 0 {
		err = errors.New("couldn't find resource")
	}
	if err != nil || object == nil {
		return &rpc.ReadResponse{}, err
	}
	outputs := s.outputsOf(*object, request.Properties)
	// As in the bridge, the inputs come back with what is live in them, and not quite as Check left them.
	inputs := withFields(outputs)
	delete(inputs.Fields, "arn")
	delete(inputs.Fields, effectiveLabels)
	return &rpc.ReadResponse{Id: object.ID, Properties: outputs, Inputs: inputs}, nil
}

func (s *server) Delete(ctx context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	k, err := kindOf(request.Urn)
	if err := errors.Join(err, s.enter(ctx, "Delete", request.Urn, request.Id)); err != nil {
		return nil, err
	}
	if plain(request.Properties.GetFields()[skipDestroy]).GetBoolValue() {
		return &emptypb.Empty{}, nil
	}
	object := simcloud.Object{Region: s.regionOf(k, request.Properties), Kind: k.terraform, ID: request.Id}
	all, err := s.cloud.Objects()
	if k.staysInUse && slices.ContainsFunc(all, func(user simcloud.Object) bool { return user.Value == arnOf(object) }) {
		return nil, fmt.Errorf("ResourceInUse: %s", object.ID)
	}
	if err := cmp.Or(err, s.cloud.Remove(object), s.removeNode(k, object)); err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, s.wait(ctx, "Delete", request.Urn, simcloud.HoldReply)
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

package intercept_test

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refresh"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// mapping is what the fake provider says of its AWS types.
const mapping = `{
	"provider": {"resources": {
		"aws_iam_role":   {"tags": {"type": 6, "optional": true}},
		"aws_iam_policy": {"tags": {"type": 6, "optional": true}},
		"aws_vpc":        {"tags": {"type": 6, "optional": true}},
		"aws_fixed":      {"tags": {"type": 6, "optional": true, "forceNew": true}},
		"aws_route":      {}
	}},
	"resources": {
		"aws_iam_role":   {"tok": "aws:iam/role:Role", "fields": {"name": {"default": {"autonamed": true}}}},
		"aws_iam_policy": {"tok": "aws:iam/policy:Policy"},
		"aws_vpc":        {"tok": "aws:ec2/vpc:Vpc"},
		"aws_fixed":      {"tok": "aws:test/fixed:Fixed"},
		"aws_route":      {"tok": "aws:ec2/route:Route"}
	}
}`

var (
	// A role takes markers and a stable name, which is its ID. A VPC takes only markers, and a route takes neither.
	role  = urnOf("aws:iam/role:Role", "app")
	vpc   = urnOf("aws:ec2/vpc:Vpc", "main")
	route = urnOf("aws:ec2/route:Route", "out")
	// The schema says that this one's tags cannot be changed.
	fixed = urnOf("aws:test/fixed:Fixed", "once")
	// An update of a Kubernetes object removes the fields that it leaves out. A widget is a custom resource.
	configMap = urnOf("kubernetes:core/v1:ConfigMap", "settings")
	widget    = urnOf("kubernetes:example.com/v1:Widget", "gadget")
	// plunge does not mark this provider's objects.
	pet = urnOf("random:index/randomPet:RandomPet", "rex")

	providerURN = urnOf("pulumi:providers:aws", "default")
	errInvalid  = status.Error(codes.Unknown, "the value is invalid")
)

const (
	providerID = "provider-1"
	otherStore = "0123456789ab"
	// oldID is the ID of a recorded object that has no name, and newID that of one which the fake provider creates.
	oldID, newID = "old-id", "new-id"
)

type obj = map[string]any

func urnOf(resourceType tokens.Type, name string) resource.URN {
	return resource.NewURN("dev", "shop", "", resourceType, name)
}

func structOf(values obj) *structpb.Struct {
	converted, err := structpb.NewStruct(values)
	if err != nil {
		panic(err)
	}
	return converted
}

func markersOf(urn resource.URN) markers.Tags {
	tags, _ := markers.FamilyOf(urn.Type()).Usual.For(urn) // No URN here is too long.
	return tags
}

// ofOtherStack returns the markers of the same resource in the stack shop/prod.
func ofOtherStack(urn resource.URN) markers.Tags {
	return markersOf(resource.NewURN("prod", "shop", "", urn.Type(), urn.Name()))
}

// marked returns a copy of a resource's properties that has those markers among its tags.
func marked(urn resource.URN, values obj, tags markers.Tags) obj {
	properties := structOf(values)
	if len(tags) > 0 {
		markers.FamilyOf(urn.Type()).Usual.Write(properties, tags)
	}
	return properties.AsMap()
}

func secret(text string) obj {
	return obj{resource.SigKey: resource.SecretSig, "value": text}
}

// notReady is the error by which a provider says that an object exists and is not ready.
func notReady(id string, values obj) error {
	failure, err := status.New(codes.Unknown, "not ready").WithDetails(&rpc.ErrorResourceInitFailed{Id: id, Properties: structOf(values), Inputs: structOf(values)})
	if err != nil {
		panic(err)
	}
	return failure.Err()
}

func partialStateIn(t *testing.T, err error) *rpc.ReadResponse {
	t.Helper()
	state, isPartial := provider.PartialState(nil, err)
	require.True(t, isPartial, "no state comes with the error %v", err)
	return state
}

// cloud is a provider in memory, whose outputs are its inputs. Its exported methods answer plunge's own calls, and the others
// stand for a hook's next.
type cloud struct {
	rpc.ResourceProviderClient
	// replacesFor lists the inputs that cannot be changed in place.
	replacesFor []string
	// onlyOutput names a property that a read does not return among the inputs.
	onlyOutput string
	// leavesDiffToEngine has each Diff answer DIFF_UNKNOWN.
	leavesDiffToEngine bool
	// rejects, if set, says which names fail a Check.
	rejects func(name string) bool
	// keeps, if set, changes what a create or an update stores.
	keeps func(values obj)
	// readsWait, if set, holds up each read until it is closed.
	readsWait                           chan struct{}
	schemaError, readError, changeError error
	// ownDiffError fails the Diff calls that plunge makes of its own accord.
	ownDiffError error

	mu      sync.Mutex
	objects map[string]obj
	// changes lists the real creates, updates and deletes that have been asked for.
	changes    []string
	lastUpdate *rpc.UpdateRequest
}

func (*cloud) GetPluginInfo(context.Context, *emptypb.Empty, ...grpc.CallOption) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (c *cloud) GetMapping(context.Context, *rpc.GetMappingRequest, ...grpc.CallOption) (*rpc.GetMappingResponse, error) {
	return &rpc.GetMappingResponse{Data: []byte(mapping)}, c.schemaError
}

func (*cloud) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (c *cloud) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	return c.read(ctx, request)
}

func (c *cloud) Diff(ctx context.Context, request *rpc.DiffRequest, _ ...grpc.CallOption) (*rpc.DiffResponse, error) {
	if c.ownDiffError != nil {
		return nil, c.ownDiffError
	}
	return c.diff(ctx, request)
}

func (c *cloud) check(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	inputs := request.News.AsMap()
	if resource.URN(request.Urn).Type() == role.Type() && inputs["name"] == nil {
		name := cmp.Or(request.Olds.GetFields()["name"].GetStringValue(), request.Autonaming.GetProposedName(), "app-random")
		if c.rejects != nil && c.rejects(name) {
			return &rpc.CheckResponse{Failures: []*rpc.CheckFailure{{Property: "name"}}}, nil
		}
		inputs["name"] = name
	}
	return &rpc.CheckResponse{Inputs: structOf(inputs)}, nil
}

func (c *cloud) diff(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	if c.leavesDiffToEngine {
		return &rpc.DiffResponse{}, nil
	}
	outputs, inputs, all := request.Olds.AsMap(), request.News.AsMap(), request.OldInputs.AsMap()
	maps.Copy(all, inputs)
	diff := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if reflect.DeepEqual(outputs[name], inputs[name]) || slices.Contains(request.IgnoreChanges, name) {
			continue
		}
		diff.Changes, diff.Diffs = rpc.DiffResponse_DIFF_SOME, append(diff.Diffs, name)
		if slices.Contains(c.replacesFor, name) {
			diff.Replaces = append(diff.Replaces, name)
		}
	}
	return diff, nil
}

func (c *cloud) read(_ context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	if c.readsWait != nil {
		<-c.readsWait
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readError != nil {
		return nil, c.readError
	}
	live, exists := c.objects[request.Id]
	if !exists {
		return &rpc.ReadResponse{}, nil
	}
	// The copy of the last inputs is only an output.
	inputs := structOf(live)
	delete(inputs.Fields, markers.InputsKey)
	delete(inputs.Fields, c.onlyOutput)
	return &rpc.ReadResponse{Id: request.Id, Properties: structOf(live), Inputs: inputs}, nil
}

// change stores an object's new values, or deletes the object if they are nil.
func (c *cloud) change(call, id string, values obj) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes = append(c.changes, call); c.changeError != nil {
		return c.changeError
	}
	if c.objects[id] = values; values == nil {
		delete(c.objects, id)
	} else if c.keeps != nil {
		c.keeps(values)
	}
	return nil
}

func (c *cloud) create(_ context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if request.Preview {
		return &rpc.CreateResponse{Properties: request.Properties}, nil
	}
	id, values := cmp.Or(request.Properties.Fields["name"].GetStringValue(), newID), request.Properties.AsMap()
	if err := c.change("create", id, values); err != nil {
		return nil, err
	}
	return &rpc.CreateResponse{Id: id, Properties: structOf(values)}, nil
}

func (c *cloud) update(_ context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if request.Preview {
		return &rpc.UpdateResponse{Properties: structOf(obj{"isPreview": true})}, nil
	}
	c.lastUpdate = proto.CloneOf(request)
	values := request.News.AsMap()
	if request.Olds.Fields[markers.InputsKey] != nil {
		values[markers.InputsKey] = request.News.AsMap()
	}
	if err := c.change("update", request.Id, values); err != nil {
		return nil, err
	}
	return &rpc.UpdateResponse{Properties: structOf(values)}, nil
}

func (c *cloud) delete(_ context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, c.change("delete", request.Id, nil)
}

type fakePlugin struct {
	provider.Plugin
	cloud *cloud
}

func (fakePlugin) Path() string                         { return "/plugins/aws/pulumi-resource-aws" }
func (p fakePlugin) Client() rpc.ResourceProviderClient { return p.cloud }
func (p fakePlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return p.cloud, "", nil
}
func (fakePlugin) Catalog(context.Context, protocol.CatalogKey) (*markers.Catalog, error) {
	return nil, nil
}
func (fakePlugin) KeepCatalog(context.Context, protocol.CatalogKey, *markers.Catalog) {}

type noTerminal struct{}

func (noTerminal) Notify(context.Context, string)   {}
func (noTerminal) Progress(context.Context, string) {}

// run is an update of the stack shop/dev, which holds its lease and has one configured provider. Its methods make the engine's calls.
type run struct {
	*intercept.Update
	t           *testing.T
	cloud       *cloud
	memory      *memstore.Store
	interceptor *intercept.Interceptor
	hooks       *intercept.Provider
	records     []*records.Record
}

func scenario(t *testing.T, name string, test func(t *testing.T, r *run)) {
	t.Run(name, func(t *testing.T) { withRun(t, test) })
}

// withRun runs a test on a new run, with a clock that time.Sleep moves at once.
func withRun(t *testing.T, test func(t *testing.T, r *run)) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{t: t, cloud: &cloud{objects: map[string]obj{}}, memory: memstore.New()}
		quiet := slog.New(slog.DiscardHandler)
		report := outcome.New(noTerminal{}, func(error) {}, quiet)
		store := stacks.NewStore(diy.New(r.memory), stacks.Options{Report: report, Log: quiet})
		stack, err := store.OpenWithHeader(t.Context(), &stacks.Header{Name: records.Stack{Project: "shop", Name: "dev"}})
		require.NoError(t, err)
		require.NoError(t, stack.Ledger.Exclusive(t.Context()))
		defer stack.Ledger.Release(t.Context())

		const noListers = true
		u := &steps.Update{
			ID: "update", Command: steps.Command{Kind: apitype.UpdateUpdate}, Stack: stack, Base: &records.Snapshot{}, Start: recorded.NewIndex(nil),
			Providers: provider.NewSet(report, quiet, noListers), Report: report, Log: quiet, Released: released.NotesOf(stack),
		}
		r.Update = &intercept.Update{
			Update: u, Refresh: refresh.New(u, nil),
			Final: &vetting.Final{Update: u, ChangedByOthers: func(context.Context) (vetting.ChangedRecords, error) { return nil, nil }},
		}
		defer r.Refresh.Stop()
		r.interceptor = intercept.New(store, u.Providers)
		r.interceptor.Begin(r.Update)
		r.configure(nil)
		test(t, r)
	})
}

// configure starts a provider process, which the later calls go to.
func (r *run) configure(config obj) {
	r.t.Helper()
	r.hooks = r.interceptor.NewProvider(fakePlugin{cloud: r.cloud})
	_, err := r.hooks.Configure(r.t.Context(), &rpc.ConfigureRequest{Urn: new(string(providerURN)), Id: new(providerID), Args: structOf(config)},
		answer[rpc.ConfigureRequest](&rpc.ConfigureResponse{}, nil))
	require.NoError(r.t, err)
}

// answer returns a next that always gives the same answer.
func answer[Request, Response any](response *Response, err error) provider.Call[Request, Response] {
	return func(context.Context, *Request) (*Response, error) { return response, err }
}

func (r *run) set(settings protocol.Settings) {
	r.Settings, r.Stack.Store.Settings = settings, settings
}

func (r *run) loseLease() { r.Stack.Ledger.Release(r.t.Context()) }

// own returns the three markers that a resource's object is to have.
func (r *run) own(urn resource.URN) markers.Tags {
	return markersOf(urn).WithStore(r.Stack.Store.Backend.LocationID())
}

// add records a resource whose inputs and outputs are values and those markers, and puts just such an object in the cloud.
func (r *run) add(urn resource.URN, values obj, tags markers.Tags) *records.State {
	name, _ := values["name"].(string)
	state := &records.State{ResourceV3: apitype.ResourceV3{
		URN: urn, Type: urn.Type(), Custom: true, ID: resource.ID(cmp.Or(name, oldID)), Provider: string(providerURN) + "::" + providerID,
		Inputs: marked(urn, values, tags), Outputs: marked(urn, values, tags),
	}}
	ownership := owners.Marked(markers.AWSTags)
	if len(tags) == 0 {
		ownership = &records.Ownership{By: records.ByRecord, Unchecked: true}
	}
	r.records = append(r.records, &records.Record{Kind: records.KindResource, URN: urn, Ownership: ownership, States: []*records.State{state}})
	r.Base.Resources, r.Start = append(r.Base.Resources, state), recorded.NewIndex(r.records)
	r.cloud.objects[string(state.ID)] = marked(urn, values, tags)
	return state
}

// begin does what package run does when the journal announces a resource's step. A preview has no journal.
func (r *run) begin(urn resource.URN, isImport bool) {
	if r.Command.IsPreview {
		return
	}
	begun := &steps.Begun{IsImport: isImport, Expected: r.ExpectedMarkers(urn)}
	if old := r.Start.Current(urn); old != nil {
		begun.Olds = []*records.State{old}
	}
	r.Table.Change(urn, func(row *steps.Row) { row.Begun = begun })
}

// check returns the inputs that the engine would store.
func (r *run) check(urn resource.URN, olds, news obj) obj {
	r.t.Helper()
	response, err := r.hooks.Check(r.t.Context(), &rpc.CheckRequest{Urn: string(urn), Olds: structOf(olds), News: structOf(news)}, r.cloud.check)
	require.NoError(r.t, err)
	require.Empty(r.t, response.Failures)
	return response.Inputs.AsMap()
}

func (r *run) tryDiff(old *records.State, inputs obj, ignoreChanges ...string) (*rpc.DiffResponse, error) {
	return r.hooks.Diff(r.t.Context(), &rpc.DiffRequest{
		Urn: string(old.URN), Id: string(old.ID), Olds: structOf(old.Outputs), OldInputs: structOf(old.Inputs), News: structOf(inputs), IgnoreChanges: ignoreChanges,
	}, r.cloud.diff)
}

// plan checks and diffs a recorded resource for which the program gives news.
func (r *run) plan(old *records.State, news obj, ignoreChanges ...string) (inputs obj, _ *rpc.DiffResponse) {
	r.t.Helper()
	inputs = r.check(old.URN, old.Inputs, news)
	diff, err := r.tryDiff(old, inputs, ignoreChanges...)
	require.NoError(r.t, err)
	return inputs, diff
}

func (r *run) create(urn resource.URN, inputs obj) (*rpc.CreateResponse, error) {
	r.begin(urn, false)
	return r.hooks.Create(r.t.Context(), &rpc.CreateRequest{Urn: string(urn), Properties: structOf(inputs), Preview: r.Command.IsPreview}, r.cloud.create)
}

func (r *run) update(old *records.State, inputs obj, ignoreChanges ...string) (*rpc.UpdateResponse, error) {
	r.begin(old.URN, false)
	return r.hooks.Update(r.t.Context(), &rpc.UpdateRequest{
		Urn: string(old.URN), Id: string(old.ID), Olds: structOf(old.Outputs), OldInputs: structOf(old.Inputs), News: structOf(inputs),
		IgnoreChanges: ignoreChanges, Preview: r.Command.IsPreview,
	}, r.cloud.update)
}

// refresh is the read that `pulumi refresh` makes.
func (r *run) refresh(old *records.State) (*rpc.ReadResponse, error) {
	return r.hooks.Read(r.t.Context(), provider.ReadRequest(old.URN, string(old.ID), structOf(old.Outputs), structOf(old.Inputs)), r.cloud.read)
}

// approve does what package vetting does when the engine announces a delete that has passed, on a read that is old by now.
func (r *run) approve(state *records.State) {
	vetted := &steps.DeleteCandidate{
		State: state, URN: state.URN, Ownership: r.Start.Ownership(state.URN), Object: r.ExpectedMarkers(state.URN), NeedsMarkers: true,
	}
	r.Table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) {
		object.Approved = &steps.ApprovedDelete{Going: steps.Managed{State: state}, Vetted: vetted}
	})
}

func (r *run) delete(urn resource.URN, id resource.ID) (*emptypb.Empty, error) {
	return r.hooks.Delete(r.t.Context(), &rpc.DeleteRequest{Urn: string(urn), Id: string(id)}, r.cloud.delete)
}

func (r *run) warnings() string {
	return strings.Join(slices.Concat(r.Report.Outcome().Warnings, r.Notes()), "\n")
}

// requireRefused requires that a call has failed with the first line of a refusal, that the whole is kept for the user, and that
// nothing in the cloud has been changed.
func (r *run) requireRefused(err error, name refusal.Name) {
	r.t.Helper()
	refused := r.Report.Outcome().Refusal
	require.NotNil(r.t, refused, "want a %s, got %v", name, err)
	require.Equal(r.t, name, refused.Name)
	require.Equal(r.t, codes.PermissionDenied, status.Code(err))
	require.Equal(r.t, refused.Headline(), provider.Message(err))
	require.Empty(r.t, r.cloud.changes)
}

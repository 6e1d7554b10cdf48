package binding

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const (
	inDev           = "urn:pulumi:dev::shop::"
	defaultProvider = resource.URN(inDev + "pulumi:providers:aws::default_7_0_0")
	otherStore      = "0123456789ab"
	arnPrefix       = "arn:aws:"
)

var (
	errDenied = errors.New("access denied")
	scope     = listers.Scope{Partition: "aws", Region: "eu-west-1", Account: "111122223333"}
)

// kind is a resource type, and what its objects' ARNs have between arnPrefix and their IDs.
type kind struct{ token, native, namePath, arn string }

var (
	// The cloud makes up a VPC's ID, so only a listing finds one.
	vpc = kind{"aws:ec2/vpc:Vpc", "aws_vpc", "", "ec2:eu-west-1:111122223333:vpc/"}
	// A log group's name is its ID, and its create fails if that is taken.
	logGroup = kind{"aws:cloudwatch/logGroup:LogGroup", "aws_cloudwatch_log_group", "name", "logs:eu-west-1:111122223333:log-group:"}
	// A cluster's name is its ID, and its create takes over an object that has it.
	cluster = kind{"aws:ecs/cluster:Cluster", "aws_ecs_cluster", "name", "ecs:eu-west-1:111122223333:cluster/"}
	// Listing instance profiles takes a call for each one in the account.
	profile = kind{"aws:iam/instanceProfile:InstanceProfile", "aws_iam_instance_profile", "name", "iam::111122223333:instance-profile/"}
	// No lister knows this type.
	unlisted = kind{"aws:new/widget:Widget", "aws_new_widget", "", "new:eu-west-1:111122223333:widget/"}
)

type values = map[string]any

// cloud is a provider, its lister and their objects, all in memory.
type cloud struct {
	rpc.ResourceProviderClient

	objects    map[string]*rpc.ReadResponse
	readErrors map[string]error
	reads      []string
	// crashesOn are IDs that the provider does not expect. processes counts those that were started besides the engine's.
	crashesOn []string
	processes int

	// The index shows nothing before indexedAt.
	index     []listers.Object
	indexedAt time.Time
	gaps      []listers.Gap
	listings  []listers.Request

	// unreported are the inputs that a read cannot tell, and keeps from the state that it is given.
	unreported []string
	// replacing are the inputs whose change replaces an object.
	replacing   []string
	diffError   error
	updateError error
	updates     []*rpc.UpdateRequest
}

func (c *cloud) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	if slices.Contains(c.crashesOn, request.Id) {
		panic("the engine's provider has crashed")
	}
	c.reads = append(c.reads, request.Id)
	if err := c.readErrors[request.Id]; err != nil {
		return nil, err
	}
	object := proto.CloneOf(c.objects[request.Id])
	if object == nil {
		return &rpc.ReadResponse{}, nil
	}
	for _, name := range c.unreported {
		if value := request.Properties.GetFields()[name]; value != nil {
			object.Inputs.Fields[name], object.Properties.Fields[name] = value, value
		}
	}
	// As with a bridged provider, a read by ID alone has defaults among its inputs.
	if request.Inputs == nil {
		object.Inputs.Fields["someDefault"] = structpb.NewBoolValue(true)
	}
	return object, nil
}

func (c *cloud) Diff(_ context.Context, request *rpc.DiffRequest, _ ...grpc.CallOption) (*rpc.DiffResponse, error) {
	diff := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	if !proto.Equal(request.OldInputs, request.News) {
		diff.Changes = rpc.DiffResponse_DIFF_SOME
	}
	for _, name := range c.replacing {
		if !proto.Equal(request.OldInputs.Fields[name], request.News.Fields[name]) {
			diff.Replaces = append(diff.Replaces, name)
		}
	}
	return diff, c.diffError
}

func (c *cloud) Update(_ context.Context, request *rpc.UpdateRequest, _ ...grpc.CallOption) (*rpc.UpdateResponse, error) {
	c.updates = append(c.updates, request)
	return &rpc.UpdateResponse{Properties: props.Plain(proto.CloneOf(request.News))}, c.updateError
}

type fakePlugin struct {
	provider.Plugin
	cloud *cloud
}

func (p fakePlugin) Client() rpc.ResourceProviderClient { return p.cloud }

// StartAgain starts a process that, unlike the engine's, may be asked for an ID on which it crashes.
func (p fakePlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	p.cloud.processes++
	return &secondProcess{cloud: p.cloud}, "", nil
}

type secondProcess struct {
	*cloud
	hasCrashed bool
}

func (*secondProcess) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (s *secondProcess) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	if s.hasCrashed = s.hasCrashed || slices.Contains(s.crashesOn, request.Id); s.hasCrashed {
		return nil, status.Error(codes.Unavailable, "error reading from server: EOF")
	}
	return s.cloud.Read(ctx, request)
}

func (p fakePlugin) ListMarked(_ context.Context, request listers.Request) (listers.Listing, error) {
	p.cloud.listings = append(p.cloud.listings, request)
	listing := listers.Listing{Scope: scope, Gaps: p.cloud.gaps}
	if !time.Now().Before(p.cloud.indexedAt) {
		listing.Objects = p.cloud.index
	}
	return listing, nil
}

type terminal struct{ lines []string }

func (t *terminal) Notify(_ context.Context, text string) { t.lines = append(t.lines, text) }
func (*terminal) Progress(context.Context, string)        {}

// flakyStore fails each Get with getError, if that is set.
type flakyStore struct {
	stores.Store
	getError error
}

func (s *flakyStore) Get(ctx context.Context, key string) (stores.Object, error) {
	if s.getError != nil {
		return stores.Object{}, s.getError
	}
	return s.Store.Get(ctx, key)
}

// world is an update of shop/dev that is about to create the resource "main". A test changes its fields, and then calls look.
type world struct {
	*cloud
	t        *testing.T
	kind     kind
	urn      resource.URN
	files    *flakyStore
	terminal terminal
	update   *steps.Update
	provider *provider.Instance

	plan    marking.Plan
	inputs  values
	begun   steps.Begun
	records []*records.Record
	request *rpc.CreateRequest
}

// inWorld runs a test with a fake clock, an empty cloud and an empty store. If the type has a name, the program sets it to "app".
func inWorld(t *testing.T, k kind, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, kind: k, urn: resource.URN(inDev + k.token + "::main"), files: &flakyStore{Store: memstore.New()}, inputs: values{},
			cloud: &cloud{objects: map[string]*rpc.ReadResponse{}, readErrors: map[string]error{}, replacing: []string{"name", "cidrBlock"}},
		}
		quiet := slog.New(slog.DiscardHandler)
		report := outcome.New(&w.terminal, func(error) {}, quiet)
		store := stacks.NewStore(diy.New(w.files).WithLocation("here"), stacks.Options{Report: report, Log: quiet})
		require.NoError(t, store.LoadID(t.Context()))
		stack, err := store.OpenWithHeader(t.Context(), &stacks.Header{Name: records.Stack{Project: "shop", Name: "dev"}})
		require.NoError(t, err)
		require.NoError(t, stack.Ledger.Exclusive(t.Context()))
		defer stack.Ledger.Release(t.Context())

		w.update = &steps.Update{
			Stack: stack, Released: released.NotesOf(stack), Report: report, Log: quiet, Providers: provider.NewSet(report, quiet, false), Settings: protocol.Settings{IndexWait: time.Minute},
		}
		w.provider = w.update.Providers.New(fakePlugin{cloud: w.cloud})
		w.provider.NoteConfigured(&rpc.ConfigureRequest{Urn: proto.String(string(defaultProvider))}, "update")
		w.plan = marking.Plan{
			Family: markers.FamilyOf(w.urn.Type()), Marked: true, Tags: w.markersOf(w.urn), Placement: markers.AWSTags,
			Described: markers.Type{Native: k.native, Placement: markers.AWSTags, Name: markers.NameInput{Path: k.namePath}},
		}
		if k.namePath != "" {
			w.name("app", records.NamedByProgram)
		}
		defer w.provider.Cancel()
		test(t, w)
	})
}

func runInWorld(t *testing.T, name string, k kind, test func(*testing.T, *world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { inWorld(t, k, test) })
}

// name gives the resource a name, as Check would.
func (w *world) name(name string, by records.Namer) string {
	w.inputs["name"] = name
	w.plan.Naming = marking.Naming{Autoname: records.Autoname{By: by, Name: name, PreventsDuplicate: by != records.NamedByProvider}}
	if by != records.NamedByProgram {
		w.plan.Naming.Generated = []string{"name"}
	}
	return name
}

func (w *world) stableName() string {
	return w.name("main-"+autoname.Hash(w.urn), records.NamedByPlunge)
}

// markersOf returns all three markers of a resource whose stack is in this store.
func (w *world) markersOf(urn resource.URN) markers.Tags {
	tags, err := markers.AWSTags.For(urn)
	require.NoError(w.t, err)
	return tags.WithStore(w.update.Stack.Store.ID())
}

func (w *world) own() markers.Tags     { return w.markersOf(w.urn) }
func (w *world) sibling() resource.URN { return resource.URN(inDev + w.kind.token + "::other") }
func (w *world) inProd() resource.URN {
	return resource.URN(strings.Replace(string(w.urn), ":dev:", ":prod:", 1))
}

func (w *world) properties(of values) *structpb.Struct {
	text, err := json.Marshal(of)
	require.NoError(w.t, err)
	converted := &structpb.Struct{}
	require.NoError(w.t, converted.UnmarshalJSON(text))
	return converted
}

// put makes an object that the index does not show.
func (w *world) put(id string, tags markers.Tags, more ...values) {
	inputs := values{"tags": tags}
	if w.kind.namePath != "" {
		inputs["name"] = id
	}
	for _, each := range more {
		maps.Copy(inputs, each)
	}
	object := &rpc.ReadResponse{Id: id, Inputs: w.properties(inputs), Properties: w.properties(inputs)}
	object.Properties.Fields["arn"] = structpb.NewStringValue(arnPrefix + w.kind.arn + id)
	w.objects[id] = object
}

// list has the index show an object with the resource's markers, whatever the cloud really has.
func (w *world) list(id string) {
	w.index = append(w.index, listers.Object{Ref: arnPrefix + w.kind.arn + id, Markers: w.own()})
}

// orphan makes a listed object that has the resource's markers.
func (w *world) orphan(id string, more ...values) {
	w.put(id, w.own(), more...)
	w.list(id)
}

// record gives a resource a record, whose state has that object.
func (w *world) record(urn resource.URN, id string) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: resource.ID(id)}}
	w.records = append(w.records, &records.Record{URN: urn, Ownership: &records.Ownership{}, States: []*records.State{state}})
	return state
}

// interrupt gives the resource an interrupted create with those inputs.
func (w *world) interrupt(inputs values) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: w.urn, Type: w.urn.Type(), Custom: true, Inputs: inputs}}
	w.begun.InterruptedCreates = append(w.begun.InterruptedCreates, records.Operation{Type: apitype.OperationTypeCreating, Resource: state})
	return state
}

// release stores a note that the resource has let go of an object.
func (w *world) release(object released.Object) {
	object.MarkedAs = w.urn
	require.NoError(w.t, released.Write(w.t.Context(), w.update.Stack.Store, []released.Object{object}))
}

// begin does what Check and the journal do ahead of a create.
func (w *world) begin() {
	u := w.update
	u.Start = recorded.NewIndex(w.records)
	if pending := w.begun.InterruptedCreates; len(pending) > 0 {
		if u.Start.Records[w.urn] == nil {
			u.Start.Records[w.urn] = &records.Record{URN: w.urn, Ownership: &records.Ownership{}}
		}
		u.Start.Records[w.urn].Pending = pending
	}
	w.begun.Expected = u.ExpectedMarkers(w.urn)
	u.Table.Change(w.urn, func(row *steps.Row) {
		if row.Marking = w.plan; !u.Command.IsPreview {
			row.Begun = &w.begun
		}
	})
	w.request = &rpc.CreateRequest{Urn: string(w.urn), Name: "main", Type: w.kind.token, Properties: w.properties(w.inputs), Preview: u.Command.IsPreview}
	w.plan.Write(&w.request.Properties)
}

func (w *world) look() *Search {
	w.t.Helper()
	w.begin()
	search, err := Look(w.t.Context(), w.update, w.provider, w.request)
	require.NoError(w.t, err)
	require.Empty(w.t, w.updates, "a search changes nothing")
	require.Equal(w.t, search.Finding, w.row().Finding)
	return search
}

// bind looks, and binds the object that there has to be.
func (w *world) bind() (*rpc.CreateResponse, error) {
	w.t.Helper()
	search := w.look()
	require.True(w.t, search.CanBind(), "refused: %v", search.Refused)
	return search.Bind(w.t.Context(), w.request)
}

func (w *world) row() steps.Row { return w.update.Table.Row(w.urn) }

// verdict says what the create is to do: "create", "bind <ID>", or the name of its refusal.
func verdict(search *Search) string {
	if search.CanBind() {
		return "bind " + search.ID
	}
	if refused, ok := errors.AsType[*refusal.Error](search.Refusal()); ok {
		return string(refused.Name)
	}
	return "create"
}

// facts lists the values that a refusal has under a label.
func facts(refused *refusal.Error, label string) (found []string) {
	for _, item := range refused.Items {
		for _, fact := range item.Facts {
			if fact.Label == label {
				found = append(found, fact.Value)
			}
		}
	}
	return found
}

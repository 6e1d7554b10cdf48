package vetting_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// The tests use Kubernetes types, since plunge can describe those without a provider's schema.
const (
	configMap tokens.Type = "kubernetes:core/v1:ConfigMap"
	// A custom resource is not marked until the program asks for an update of it.
	customResource tokens.Type = "kubernetes:example.com/v1:Widget"
	// A Helm release takes no markers.
	helmRelease  tokens.Type = "kubernetes:helm.sh/v3:Release"
	providerType tokens.Type = "pulumi:providers:kubernetes"

	otherStore = "0123456789ab"
	// stale is how long it takes until a read is too old to act on.
	stale = 3 * time.Second
)

var (
	stackName = records.Stack{Project: "shop", Name: "dev"}
	labels    = markers.Placement{Property: "metadata.labels", Digests: true}
	errDenied = errors.New("access denied")
)

func urnOf(name string) resource.URN { return resource.NewURN("dev", "shop", "", configMap, name) }

func markersOf(urn resource.URN) markers.Tags {
	tags, _ := labels.For(urn) // A digest is never too long.
	return tags
}

// The markers that the object of the resource "a" can have.
var (
	ownMarkers      = markersOf(urnOf("a"))
	ofOtherResource = markersOf(urnOf("b"))
	ofOtherStack    = markersOf(resource.NewURN("prod", "shop", "", configMap, "a"))
	ofOtherStore    = ownMarkers.WithStore(otherStore)
	halfOfTheOwn    = markers.Tags{markers.StackKey: ownMarkers.Stack()}
)

// object is what a cluster has under one ID.
type object struct {
	markers markers.Tags
	outputs map[string]any
	gone    bool
	err     error
}

// cloud has the objects of all clusters, by "<cluster>/<ID>".
type cloud struct {
	mu      sync.Mutex
	objects map[string]object
	reads   int
	// started has the context of each provider process that plunge has started for itself.
	started []context.Context
	diff    *rpc.DiffResponse
}

// process is a provider's process. Any call that it does not implement panics, so vetting cannot change an object unnoticed.
type process struct {
	rpc.ResourceProviderClient
	cloud   *cloud
	cluster string
}

func (p *process) Configure(_ context.Context, request *rpc.ConfigureRequest, _ ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	p.cluster = request.Args.Fields["cluster"].GetStringValue()
	return &rpc.ConfigureResponse{}, nil
}

func (p *process) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	p.cloud.reads++
	found, exists := p.cloud.objects[p.cluster+"/"+request.Id]
	if err := errors.Join(ctx.Err(), found.err); err != nil {
		return nil, err
	}
	if !exists || found.gone {
		return &rpc.ReadResponse{}, nil
	}
	tags := map[string]any{}
	for key, value := range found.markers {
		tags[key] = value
	}
	outputs := map[string]any{}
	maps.Copy(outputs, found.outputs)
	if len(tags) > 0 {
		outputs["metadata"] = map[string]any{"labels": tags}
	}
	properties, err := structpb.NewStruct(outputs)
	return &rpc.ReadResponse{Id: request.Id, Properties: properties}, err
}

func (p *process) Diff(context.Context, *rpc.DiffRequest, ...grpc.CallOption) (*rpc.DiffResponse, error) {
	if p.cloud.diff == nil {
		return nil, errDenied
	}
	return p.cloud.diff, nil
}

type plugin struct {
	provider.Plugin
	process *process
}

func (p plugin) Client() rpc.ResourceProviderClient { return p.process }

func (p plugin) StartAgain(ctx context.Context) (rpc.ResourceProviderClient, string, error) {
	c := p.process.cloud
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = append(c.started, ctx)
	return &process{cloud: c}, "", nil
}

type noTerminal struct{}

func (noTerminal) Notify(context.Context, string)   {}
func (noTerminal) Progress(context.Context, string) {}

// run is an update of the stack shop/dev, which holds its lease. The engine has started the provider for the cluster "main".
type run struct {
	*steps.Update
	t     *testing.T
	cloud *cloud
	log   bytes.Buffer
	main  *provider.Instance
	final *vetting.Final

	records []*records.Record
	// changed and listingError are the answer to the question of what other runs have changed.
	changed      vetting.ChangedRecords
	listingError error
}

// scenario runs a subtest on a new run, with a clock that time.Sleep moves at once.
func scenario(t *testing.T, name string, test func(t *testing.T, r *run)) {
	t.Run(name, func(t *testing.T) { withRun(t, test) })
}

func withRun(t *testing.T, test func(t *testing.T, r *run)) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{t: t, cloud: &cloud{objects: map[string]object{}}}
		quiet := slog.New(slog.DiscardHandler)
		report := outcome.New(noTerminal{}, func(error) {}, quiet)
		store := stacks.NewStore(diy.New(memstore.New()), stacks.Options{Report: report, Log: quiet})
		require.NoError(t, store.LoadID(t.Context()))
		stack, err := store.OpenWithHeader(t.Context(), &stacks.Header{Name: stackName})
		require.NoError(t, err)
		require.NoError(t, stack.Ledger.Exclusive(t.Context()))
		defer stack.Ledger.Release(t.Context())

		r.Update = &steps.Update{
			ID: "update", Command: steps.Command{Kind: apitype.UpdateUpdate}, Stack: stack, Base: &records.Snapshot{}, Report: report,
			Providers: provider.NewSet(report, quiet, true), Log: slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		}
		r.final = &vetting.Final{Update: r.Update, ChangedByOthers: func(context.Context) (vetting.ChangedRecords, error) { return r.changed, r.listingError }}
		r.main = r.startProvider(r.addProvider("main"))
		test(t, r)
	})
}

// record puts a state in the stack.
func (r *run) record(state *records.State, ownership *records.Ownership) {
	r.Base.Resources = append(r.Base.Resources, state)
	record := r.Stack.Record(state.URN)
	if record == nil {
		record = &records.Record{Kind: records.KindResource, URN: state.URN, Ownership: ownership}
		r.records = append(r.records, record)
	}
	record.States = append(record.States, state)
	r.Stack.Ledger.Stage(r.Stack.ResourceKey(state.URN), record)
	r.Start = recorded.NewIndex(r.records)
}

func providerState(cluster string) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: resource.NewURN("dev", "shop", "", providerType, cluster), Type: providerType, Custom: true, ID: resource.ID(cluster),
		Inputs: map[string]any{"cluster": cluster},
	}}
}

// addProvider records a provider whose name, ID and cluster are all the same.
func (r *run) addProvider(cluster string) *records.State {
	state := providerState(cluster)
	r.record(state, owners.ByRecord("a provider"))
	return state
}

// startProvider does what the engine does when it configures a provider.
func (r *run) startProvider(state *records.State) *provider.Instance {
	p := r.Providers.New(plugin{process: &process{cloud: r.cloud, cluster: string(state.ID)}})
	p.NoteConfigured(&rpc.ConfigureRequest{
		Urn: new(string(state.URN)), Id: new(string(state.ID)),
		Args: &structpb.Struct{Fields: map[string]*structpb.Value{"cluster": structpb.NewStringValue(string(state.ID))}},
	}, r.ID)
	return p
}

// newState returns the state of a config map in the cluster "main". Its ID is its name.
func newState(name string, edits ...func(*records.State)) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urnOf(name), Type: configMap, Custom: true, ID: resource.ID(name)}}
	inCluster("main")(state)
	for _, edit := range edits {
		edit(state)
	}
	return state
}

func inCluster(cluster string) func(*records.State) {
	return func(s *records.State) { s.Provider = string(recorded.ReferenceTo(providerState(cluster))) }
}

func ofType(resourceType tokens.Type) func(*records.State) {
	return func(s *records.State) {
		s.Type, s.URN = resourceType, resource.NewURN("dev", "shop", "", resourceType, s.URN.Name())
	}
}

func withID(id resource.ID) func(*records.State) { return func(s *records.State) { s.ID = id } }

func withUID(uid string) func(*records.State) {
	return func(s *records.State) { s.Outputs = map[string]any{"metadata": map[string]any{"uid": uid}} }
}

// add records a resource that is owned by its markers. It puts no object in the cloud.
func (r *run) add(name string, edits ...func(*records.State)) *records.State {
	return r.addOwned(owners.Marked(labels), name, edits...)
}

func (r *run) addOwned(ownership *records.Ownership, name string, edits ...func(*records.State)) *records.State {
	state := newState(name, edits...)
	r.record(state, ownership)
	return state
}

// unchecked is the ownership of a resource that has just been adopted from stock Pulumi.
func unchecked() *records.Ownership { return &records.Ownership{By: records.ByRecord, Unchecked: true} }

// put sets what the cloud has for a state, and returns the state.
func (r *run) put(state *records.State, live object) *records.State {
	_, cluster := state.ProviderURN()
	r.cloud.objects[cluster+"/"+string(state.ID)] = live
	return state
}

// refreshed notes that a refresh has just found those markers on a state's object.
func (r *run) refreshed(state *records.State, tags markers.Tags) {
	r.Table.ChangeObject(recorded.KeyOf(state), func(o *steps.Object) { o.LastRead = &provider.Observation{Markers: tags, ReadAt: time.Now()} })
}

func (r *run) recreated(state *records.State) {
	r.Table.ChangeObject(recorded.KeyOf(state), func(o *steps.Object) { o.Recreated = true })
}

func (r *run) early() vetting.Early {
	return vetting.Early{Update: r.Update, Journal: journal.New(r.Base)}
}

func (r *run) vet(states ...*records.State) error {
	return r.early().Vet(r.t.Context(), states, func(recorded.Key) bool { return false })
}

func (r *run) hasPassed(state *records.State) bool { return r.Table.ObjectOf(state).Vetted != nil }

// begin vets and approves deletes, as the run does when the engine begins them. Every other live state stays.
func (r *run) begin(going ...*records.State) {
	r.t.Helper()
	require.NoError(r.t, r.vet(going...))
	staying := map[string][]*records.State{}
	for _, state := range r.Base.Resources {
		if recorded.IsLive(state) && !slices.Contains(going, state) {
			staying[state.CanonicalID()] = append(staying[state.CanonicalID()], state)
		}
	}
	r.early().Approve(going, staying)
}

// The fates of a delete that is not refused.
const (
	deleted = "the provider deletes the object"
	dropped = "only the state is dropped"
)

// delete makes the last check of a delete, and returns its fate, or else the name of its refusal or the text of its error.
func (r *run) delete(state *records.State) string {
	r.t.Helper()
	mayDelete, err := r.final.MayDelete(r.t.Context(), r.Providers.Of(state), state.URN, state.ID)
	if err != nil {
		require.False(r.t, mayDelete, "a delete was allowed along with the error %v", err)
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			return string(refused.Name)
		}
		return err.Error()
	}
	if mayDelete {
		return deleted
	}
	return dropped
}

func (r *run) warnings() string {
	return strings.Join(slices.Concat(r.Report.Outcome().Warnings, r.Notes()), "\n")
}

func requireRefusal(t *testing.T, err error, name refusal.Name) *refusal.Error {
	t.Helper()
	refused, _ := errors.AsType[*refusal.Error](err)
	require.NotNil(t, refused, "want a %s, got %v", name, err)
	require.Equal(t, name, refused.Name)
	return refused
}

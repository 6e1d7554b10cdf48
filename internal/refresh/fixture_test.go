package refresh_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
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
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refresh"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

const (
	queue tokens.Type = "aws:sqs/queue:Queue"
	job   tokens.Type = "kubernetes:batch/v1:Job"
	// unfamiliar is a type of a provider that plunge knows nothing about.
	unfamiliar tokens.Type = "acme:index:Thing"

	providerURN = "urn:pulumi:dev::shop::pulumi:providers:aws::default"
)

var errDenied = errors.New("access denied")

type obj = map[string]any

func properties(values obj) *structpb.Struct {
	converted, err := structpb.NewStruct(values)
	if err != nil {
		panic(err)
	}
	return converted
}

func urnOf(name string) resource.URN { return resource.NewURN("dev", "shop", "", queue, name) }

// cloud has the live objects, and remembers what has been asked of it.
type cloud struct {
	mu sync.Mutex
	// objects and readErrors are keyed by ID.
	objects    map[string]*rpc.ReadResponse
	readErrors map[string]error
	// gate, if it is not nil, holds back each Read until it is closed.
	gate chan struct{}
	// reads has the IDs that plunge's own processes were asked for, and enginesReads those that the engine's was.
	reads, enginesReads []string
	started             []context.Context
}

// process is a provider's process. Any call that it does not implement panics, so the refresh cannot change an object unnoticed.
type process struct {
	rpc.ResourceProviderClient
	cloud *cloud
	log   *[]string
}

func (process) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (p process) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	c := p.cloud
	c.mu.Lock()
	*p.log = append(*p.log, request.Id)
	live, err, gate := proto.CloneOf(c.objects[request.Id]), c.readErrors[request.Id], c.gate
	c.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if live == nil {
		live = &rpc.ReadResponse{}
	}
	return live, err
}

type plugin struct {
	provider.Plugin
	cloud *cloud
}

func (p plugin) Client() rpc.ResourceProviderClient {
	return process{cloud: p.cloud, log: &p.cloud.enginesReads}
}

func (p plugin) StartAgain(ctx context.Context) (rpc.ResourceProviderClient, string, error) {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	p.cloud.started = append(p.cloud.started, ctx)
	return process{cloud: p.cloud, log: &p.cloud.reads}, "", nil
}

// diffInputs is a provider's Diff. It compares each input with the old output of the same name, and leaves ignoreChanges
// to the engine. A new zone replaces the object.
func diffInputs(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	response := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	for _, name := range props.Names(request.OldInputs, request.News) {
		if !proto.Equal(request.Olds.Fields[name], request.News.Fields[name]) {
			response.Changes, response.Diffs = rpc.DiffResponse_DIFF_SOME, append(response.Diffs, name)
			if name == "zone" {
				response.Replaces = []string{name}
			}
		}
	}
	return response, nil
}

// run is an update of the stack shop/dev, with the default refresh on. A test sets up its states and settings first,
// since the refresher is made when it is first used.
type run struct {
	*steps.Update
	t     *testing.T
	cloud *cloud
	// provider has the ID "main".
	provider *provider.Instance
	// next answers the Diff calls that the refresh makes.
	next      provider.Call[rpc.DiffRequest, rpc.DiffResponse]
	preview   *refresh.Refresher
	refresher func() *refresh.Refresher
}

// scenario runs a subtest on a new run, with a clock that time.Sleep moves at once.
func scenario(t *testing.T, name string, test func(t *testing.T, r *run)) {
	t.Run(name, func(t *testing.T) { withRun(t, test) })
}

func withRun(t *testing.T, test func(t *testing.T, r *run)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newRun(t, &cloud{objects: map[string]*rpc.ReadResponse{}, readErrors: map[string]error{}}))
	})
}

func newRun(t *testing.T, c *cloud) *run {
	quiet := slog.New(slog.DiscardHandler)
	report := outcome.New(nil, func(error) {}, quiet)
	store := stacks.NewStore(diy.New(memstore.New()), stacks.Options{Report: report, Log: quiet})
	stack, err := store.OpenWithHeader(t.Context(), &stacks.Header{Name: records.Stack{Project: "shop", Name: "dev"}})
	require.NoError(t, err)
	r := &run{t: t, cloud: c, next: diffInputs, Update: &steps.Update{
		Settings: protocol.Settings{Refresh: protocol.RefreshAll}, Stack: stack, Base: &records.Snapshot{}, Report: report, Log: quiet,
	}}
	r.provider = provider.NewSet(report, quiet, true).New(plugin{cloud: c})
	r.provider.NoteConfigured(&rpc.ConfigureRequest{Urn: new(providerURN), Id: new("main")}, "")
	r.refresher = sync.OnceValue(func() *refresh.Refresher {
		var all []*records.Record
		for _, state := range r.Base.Resources {
			all = append(all, &records.Record{URN: state.URN, States: []*records.State{state}})
		}
		r.Start = recorded.NewIndex(all)
		refresher := refresh.New(r.Update, r.preview)
		t.Cleanup(refresher.Stop)
		return refresher
	})
	return r
}

// edit changes a state before it is recorded.
type edit = func(*records.State)

func ofType(resourceType tokens.Type) edit {
	return func(s *records.State) {
		s.Type, s.URN = resourceType, resource.NewURN("dev", "shop", "", resourceType, s.URN.Name())
	}
}

// with sets inputs, and the outputs of the same names.
func with(values obj) edit {
	return func(s *records.State) {
		maps.Copy(s.Inputs, values)
		maps.Copy(s.Outputs, values)
	}
}

// takes has an input come from another resource.
func takes(input resource.PropertyKey, from string) edit {
	return func(s *records.State) {
		s.Dependencies = []resource.URN{urnOf(from)}
		s.PropertyDependencies = map[resource.PropertyKey][]resource.URN{input: s.Dependencies}
	}
}

func ofOtherProvider(s *records.State) { s.Provider = providerURN + "::other" }

func protected(s *records.State) { s.Protect = true }

func expiring(s *records.State) {
	ofType(job)(s)
	with(obj{"spec": obj{"ttlSecondsAfterFinished": 60.0}})(s)
}

// addGone records a queue whose ID is its name, and puts no object in the cloud.
func (r *run) addGone(name string, edits ...edit) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{
		URN: urnOf(name), Type: queue, Custom: true, ID: resource.ID(name), Provider: providerURN + "::main",
		Inputs: obj{"value": "1", "zone": "a"}, Outputs: obj{"value": "1", "zone": "a", "arn": "arn:" + name},
	}}
	for _, edit := range edits {
		edit(state)
	}
	r.Base.Resources = append(r.Base.Resources, state)
	return state
}

// add records a queue whose object matches its record.
func (r *run) add(name string, edits ...edit) *records.State {
	state := r.addGone(name, edits...)
	r.drift(state, nil)
	return state
}

// drift makes a state's object differ from its record in those properties. A nil removes one.
func (r *run) drift(state *records.State, changes obj) {
	outputs := changed(state.Outputs, changes)
	inputs := maps.Clone(outputs)
	maps.DeleteFunc(inputs, func(name string, _ any) bool { return name == "arn" || name == "status" || name == "tagsAll" })
	r.cloud.mu.Lock()
	defer r.cloud.mu.Unlock()
	r.cloud.objects[string(state.ID)] = &rpc.ReadResponse{Id: string(state.ID), Properties: properties(outputs), Inputs: properties(inputs)}
}

func changed(values, changes obj) obj {
	values = maps.Clone(values)
	maps.Copy(values, changes)
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	return values
}

// diffRequest is the engine's Diff for a state, where the program makes those changes to its inputs.
func diffRequest(state *records.State, program obj) *rpc.DiffRequest {
	return &rpc.DiffRequest{
		Urn: string(state.URN), Id: string(state.ID), IgnoreChanges: state.IgnoreChanges,
		Olds: properties(state.Outputs), OldInputs: properties(state.Inputs), News: properties(changed(state.Inputs, program)),
	}
}

func updateRequest(state *records.State, program obj) *rpc.UpdateRequest {
	diff := diffRequest(state, program)
	return &rpc.UpdateRequest{Urn: diff.Urn, Id: diff.Id, IgnoreChanges: diff.IgnoreChanges, Olds: diff.Olds, OldInputs: diff.OldInputs, News: diff.News}
}

// The steps that the engine can take after a Diff.
const (
	same    = "same"
	update  = "update"
	replace = "replace"
)

// diff does what package intercept does with a Diff call.
func (r *run) diff(request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	fromRecord, err := diffInputs(r.t.Context(), request)
	require.NoError(r.t, err)
	return r.refresher().Diff(r.t.Context(), r.provider, request, fromRecord, r.next)
}

// step returns the step that the engine would take for a state, where the program makes those changes to its inputs.
func (r *run) step(state *records.State, program obj) string {
	r.t.Helper()
	response, err := r.diff(diffRequest(state, program))
	require.NoError(r.t, err)
	switch {
	case len(response.Replaces) > 0:
		return replace
	case response.Changes == rpc.DiffResponse_DIFF_SOME:
		return update
	}
	return same
}

// showDrift returns the request that the provider gets for the repair which a Diff has planned.
func (r *run) showDrift(state *records.State, program obj) *rpc.UpdateRequest {
	r.t.Helper()
	request, repair := updateRequest(state, program), r.Table.Row(state.URN).Drift.Repair
	require.NotNil(r.t, repair)
	require.NoError(r.t, r.refresher().PrepareRepair(r.t.Context(), r.provider, request, *repair))
	return request
}

// read lists, in order, the IDs that plunge's own processes have been asked for, once nothing more can happen.
func (r *run) read() []string {
	synctest.Wait()
	r.cloud.mu.Lock()
	defer r.cloud.mu.Unlock()
	return slices.Sorted(slices.Values(r.cloud.reads))
}

// recreated lists, in order, the names of the resources whose old objects' deletes would be skipped.
func (r *run) recreated() (names []string) {
	for _, urn := range r.Table.Recreated() {
		names = append(names, urn.Name())
	}
	slices.Sort(names)
	return names
}

// requireSaid checks that the notes for the user have a text or, if it is empty, that there are none.
func (r *run) requireSaid(text string) {
	r.t.Helper()
	if text == "" {
		require.Empty(r.t, r.Notes())
	}
	require.Contains(r.t, strings.Join(r.Notes(), "\n"), text)
}

func requireRefused(t *testing.T, err error, name refusal.Name) *refusal.Error {
	t.Helper()
	var refused *refusal.Error
	require.ErrorAs(t, err, &refused)
	require.Equal(t, name, refused.Name)
	return refused
}

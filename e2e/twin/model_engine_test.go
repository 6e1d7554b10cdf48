package twin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/e2e/simulation/engine"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// The simulation is only as good as its model of the engine. This records the real CLI on generated programs, and gives the model the
// same state, the same registrations and the same answers from the provider. For each resource, the model must then make the same
// provider calls, journal entries and events. It must also be able to change the cloud in the order in which the CLI did.
func TestTheModelEngineDoesWhatTheCLIDoes(t *testing.T) {
	t.Parallel()
	for _, seed := range seedsToPlay() {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			s := newSide(t, false)
			simulated(s)
			for i, step := range generate(seed) {
				for _, name := range step.madeByHand {
					require.NoError(t, s.simcloud().Put(simcloud.Object{Region: region, Kind: "aws_sqs_queue", ID: name, Name: name}))
				}
				require.NoError(t, s.simcloud().SetRules(simcloud.Rules{Faults: step.faults}))
				s.write("Pulumi.yaml", encode(t, obj{"name": "shop", "runtime": "yaml", "resources": step.resources, "outputs": step.outputs}))
				if i == 0 {
					require.Zero(t, s.start("stack", "init", "dev")().code)
				}
				for _, actual := range s.record(step.args...) {
					decrypter := s.decrypter(actual.base.Secrets)
					synctest.Test(t, func(t *testing.T) { compareWithModel(t, actual, decrypter, step.args) })
				}
			}
		})
	}
}

func compareWithModel(t *testing.T, actual *recording, decrypter config.Decrypter, args []string) {
	r := &replay{t: t, actual: actual, decrypter: decrypter, answers: map[string][]answer{}, goals: map[resource.URN]*registration{}, calls: transcript{}}
	expected := transcript{}
	r.readCalls(expected)
	e, err := engine.New(optionsOf(args, actual), r, actual.base)
	require.NoError(t, err)
	r.engine = e
	err = e.Run(r.runProgram)
	what := fmt.Sprintf("%q, preview: %v", args, actual.isPreview)
	assert.Equal(t, actual.isFailed, err != nil, "%s: the model ends with: %v", what, err)
	// How far the other steps get before a failure stops them is a matter of chance.
	if actual.isFailed && (actual.isPreview || !slices.Contains(args, "--continue-on-error")) {
		return
	}
	assert.Equal(t, expected, r.calls, "the provider calls of %s", what)
	assert.Equal(t, describeEntries(actual.entries), describeEntries(r.entries), "the journal of %s", what)
	assert.Equal(t, describeEvents(actual.events), describeEvents(r.events), "the events of %s", what)
}

func optionsOf(args []string, actual *recording) engine.Options {
	options := engine.Options{IsPreview: actual.isPreview, IsDestroy: args[0] == "destroy"}
	for i, arg := range args {
		switch arg {
		case "--refresh":
			options.Refreshes = true
		case "--continue-on-error":
			options.ContinuesOnError = true
		case "--target-dependents", "--exclude-dependents":
			options.WithDependents = true
		case "--target":
			options.Targets = append(options.Targets, resource.URN(args[i+1]))
		case "--exclude":
			options.Excludes = append(options.Excludes, resource.URN(args[i+1]))
		case "--replace":
			options.Replaces = append(options.Replaces, resource.URN(args[i+1]))
		case "--exclude-protected":
			options.Targets = unprotected(actual.base)
		}
	}
	return options
}

// unprotected lists the resources that are not protected, and that no protected one needs.
func unprotected(base *records.Snapshot) (urns []resource.URN) {
	needed := map[records.Reference]bool{}
	for _, state := range slices.Backward(base.Resources) {
		if !state.Protect && !slices.ContainsFunc(state.Provides(), func(own records.Reference) bool { return needed[own] }) {
			urns = append(urns, state.URN)
			continue
		}
		for _, need := range state.Needs() {
			needed[need] = true
		}
	}
	return urns
}

// transcript has, for each URN, what was done in order.
type transcript map[string][]string

func (tr transcript) add(urn, format string, args ...any) {
	tr[urn] = append(tr[urn], fmt.Sprintf(format, args...))
}

func describeEvents(events []apitype.EngineEvent) transcript {
	slices.SortFunc(events, func(a, b apitype.EngineEvent) int { return a.Sequence - b.Sequence })
	described := transcript{}
	for _, event := range events {
		// A `replace` step only stands between the two halves of a replacement, and does nothing.
		if step := event.ResourcePreEvent; step != nil && step.Metadata.Op != apitype.OpReplace {
			described.add(step.Metadata.URN, "%s", step.Metadata.Op)
		}
	}
	return described
}

// describeEntries has a line for each step that has an operation or changes the state.
func describeEntries(entries []*journal.Entry) transcript {
	slices.SortFunc(entries, func(a, b *journal.Entry) int { return int(a.SequenceID - b.SequenceID) })
	described, begun := transcript{}, map[int64]*records.Operation{}
	for _, entry := range entries {
		operation := cmp.Or(begun[entry.OperationID], &records.Operation{})
		state := cmp.Or(entry.State, operation.Resource)
		if entry.Kind == apitype.JournalEntryKindBegin {
			begun[entry.OperationID] = entry.Operation
		} else if state != nil {
			var indexes []int64
			for _, index := range []*int64{entry.RemoveOld, entry.DeleteOld, entry.PendingReplacementOld} {
				indexes = append(indexes, *cmp.Or(index, new(int64(-1))))
			}
			described.add(string(state.URN), "%s: kind %d, ID %q, parent %s, provider %s, dependencies %s, removes, condemns and empties %v",
				operation.Type, entry.Kind, state.ID, state.Parent, state.Provider, slices.Sorted(slices.Values(state.Dependencies)), indexes)
		}
	}
	return described
}

// replay is the model engine's host, program and provider, and answers as the recording says.
type replay struct {
	t         *testing.T
	actual    *recording
	decrypter config.Decrypter
	engine    *engine.Engine
	// goals has the registrations that have begun.
	goals map[resource.URN]*registration

	mu sync.Mutex
	// answers has the provider's remaining answers, by method and URN.
	answers map[string][]answer
	calls   transcript
	entries []*journal.Entry
	events  []apitype.EngineEvent
}

// answer is a recorded call. One that changes the cloud waits until the one before it has been made.
type answer struct {
	recordedCall
	after, made chan struct{}
}

type registration struct {
	engine.Goal
	state *records.State
	done  chan struct{}
}

func unmarshal[M proto.Message](t *testing.T, body []byte, message M) M {
	assert.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, message))
	return message
}

// readCalls fills in the answers, and describes the calls that they answer.
func (r *replay) readCalls(described transcript) {
	var lastChange chan struct{}
	for _, call := range r.actual.calls {
		if !call.hasEnded() || !slices.Contains([]string{"Check", "Diff", "Create", "Read", "Update", "Delete"}, call.Method) {
			continue
		}
		request := parse[struct {
			Urn, ID string
			Preview bool
		}](r.t, string(call.Request))
		a := answer{recordedCall: call, made: make(chan struct{})}
		if !request.Preview && (call.Method == "Create" || call.Method == "Update" || call.Method == "Delete") {
			a.after, lastChange = lastChange, a.made
		}
		r.answers[call.Method+request.Urn] = append(r.answers[call.Method+request.Urn], a)
		described.add(request.Urn, "%s %s", call.Method, request.ID)
	}
}

func answerTo[M proto.Message](r *replay, method, urn, id string, response M) (M, error) {
	r.mu.Lock()
	r.calls.add(urn, "%s %s", method, id)
	left := r.answers[method+urn]
	if len(left) == 0 {
		r.mu.Unlock()
		return response, errors.New("the CLI made no such call")
	}
	r.answers[method+urn] = left[1:]
	r.mu.Unlock()
	a := left[0]
	defer close(a.made)
	if a.after != nil {
		select {
		case <-a.after:
		case <-time.After(time.Minute):
			r.t.Errorf("the model cannot change the cloud in the CLI's order: it waits at %s %s", method, urn)
		}
	}
	if len(a.Errors) > 0 {
		return response, r.failure(resource.URN(urn), a.Errors[0])
	}
	return unmarshal(r.t, a.Response, response), nil
}

// failure returns a call's error. The log lacks the details that say that an object was made and did not come up, so they are taken
// from the journal.
func (r *replay) failure(urn resource.URN, message string) error {
	failure := status.New(codes.Unknown, message)
	for _, entry := range r.actual.entries {
		if state := entry.State; state != nil && state.URN == urn && len(state.InitErrors) > 0 {
			partial, err := failure.WithDetails(&rpc.ErrorResourceInitFailed{Id: string(state.ID), Reasons: state.InitErrors})
			return cmp.Or(err, partial.Err())
		}
	}
	return failure.Err()
}

func (r *replay) Check(request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return answerTo(r, "Check", request.Urn, "", &rpc.CheckResponse{})
}

func (r *replay) Diff(request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return answerTo(r, "Diff", request.Urn, request.Id, &rpc.DiffResponse{})
}

func (r *replay) Create(request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	return answerTo(r, "Create", request.Urn, "", &rpc.CreateResponse{})
}

func (r *replay) Read(request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return answerTo(r, "Read", request.Urn, request.Id, &rpc.ReadResponse{})
}

func (r *replay) Update(request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	return answerTo(r, "Update", request.Urn, request.Id, &rpc.UpdateResponse{})
}

func (r *replay) Delete(request *rpc.DeleteRequest) error {
	_, err := answerTo(r, "Delete", request.Urn, request.Id, &emptypb.Empty{})
	return err
}

func (r *replay) CheckConfig(*records.State) error                  { return nil }
func (r *replay) Configure(*records.State) (engine.Provider, error) { return r, nil }
func (r *replay) Encrypt(string) string                             { return "" }
func (r *replay) Now() time.Time                                    { return time.Now() }

func (r *replay) Decrypt(ciphertext string) (string, error) {
	return r.decrypter.DecryptValue(r.t.Context(), ciphertext)
}

func (r *replay) DiffConfig(old, next *records.State) (changes, replaces bool) {
	replaces = old.Inputs["region"] != next.Inputs["region"]
	return replaces || !reflect.DeepEqual(old.Inputs["token"], next.Inputs["token"]), replaces
}

func (r *replay) NewProviderID(urn resource.URN) resource.ID {
	for _, entry := range r.actual.entries {
		if entry.State != nil && entry.State.URN == urn && entry.State.ID != "" {
			return entry.State.ID
		}
	}
	return ""
}

func (r *replay) Journal(take func() []*journal.Entry) error {
	batch := take()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, batch...)
	return nil
}

func (r *replay) Event(event apitype.EngineEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

// runProgram makes the recorded registrations, in the order in which they reached the CLI.
func (r *replay) runProgram() {
	for _, call := range r.actual.calls {
		switch {
		case call.hasEnded():
		case call.Method == "RegisterResource":
			// A remote component is registered a second time, by the provider that constructs it.
			if request := unmarshal(r.t, call.Request, &rpc.RegisterResourceRequest{}); !request.Remote {
				r.register(r.goalOf(request))
			}
		case call.Method == "ReadResource":
			read := unmarshal(r.t, call.Request, &rpc.ReadResourceRequest{})
			goal := r.goalOf(&rpc.RegisterResourceRequest{
				Type: read.Type, Name: read.Name, Parent: read.Parent, Custom: true, Provider: read.Provider, Dependencies: read.Dependencies,
			})
			goal.External, goal.ID = true, resource.ID(read.Id)
			r.register(goal)
		case call.Method == "RegisterResourceOutputs":
			outputs := unmarshal(r.t, call.Request, &rpc.RegisterResourceOutputsRequest{})
			<-r.goals[resource.URN(outputs.Urn)].done
			r.engine.RegisterOutputs(resource.URN(outputs.Urn), withSecrets(outputs.Outputs))
		}
	}
	for _, begun := range r.goals {
		<-begun.done
	}
}

// register begins a registration once those that it needs have returned, and lets it get as far as it can.
func (r *replay) register(goal engine.Goal) {
	if goal.Custom && goal.Provider == "" && !strings.HasPrefix(string(goal.Type), "pulumi:providers:") {
		goal.Provider = r.defaultProvider()
	}
	state := records.State{ResourceV3: goal.ResourceV3}
	provider, _ := state.ProviderURN()
	for _, need := range append([]resource.URN{provider, goal.Parent}, goal.Dependencies...) {
		if needed := r.goals[need]; needed != nil {
			<-needed.done
		}
	}
	begun := &registration{Goal: goal, done: make(chan struct{})}
	r.goals[goal.URN] = begun
	go func() {
		defer close(begun.done)
		begun.state = r.engine.Register(goal)
	}()
	synctest.Wait()
}

// defaultProvider registers the default provider when it is first needed, as the CLI does, and returns its reference.
func (r *replay) defaultProvider() string {
	goal := r.goalOf(&rpc.RegisterResourceRequest{Type: "pulumi:providers:aws", Name: "default", Custom: true})
	if r.goals[goal.URN] == nil {
		r.register(goal)
	}
	begun := r.goals[goal.URN]
	<-begun.done
	return string(goal.URN) + "::" + string(cmp.Or(begun.state, &records.State{}).ID)
}

func (r *replay) goalOf(request *rpc.RegisterResourceRequest) engine.Goal {
	goal := engine.Goal{ResourceV3: apitype.ResourceV3{
		Type: tokens.Type(request.Type), Custom: request.Custom, Parent: resource.URN(request.Parent), Provider: request.Provider,
		Inputs: withSecrets(request.Object), Dependencies: urnsOf(request.Dependencies), Aliases: urnsOf(request.AliasURNs),
		ImportID: resource.ID(request.ImportId), IgnoreChanges: request.IgnoreChanges, ReplaceOnChanges: request.ReplaceOnChanges,
		PropertyDependencies: map[resource.PropertyKey][]resource.URN{},
	}}
	// A child inherits these options, unless it sets them.
	parent := cmp.Or(r.goals[goal.Parent], &registration{})
	goal.Protect, goal.RetainOnDelete = *cmp.Or(request.Protect, &parent.Protect), *cmp.Or(request.RetainOnDelete, &parent.RetainOnDelete)
	goal.DeletedWith = cmp.Or(resource.URN(request.DeletedWith), parent.DeletedWith)
	qualifiedType := request.Type
	if parent.URN != "" && parent.Type != resource.RootStackType {
		qualifiedType = string(parent.URN.QualifiedType()) + "$" + request.Type
	}
	goal.URN = resource.URN(urn(qualifiedType, request.Name))
	for _, alias := range request.Aliases {
		goal.Aliases = append(goal.Aliases, resource.URN(alias.GetUrn()))
	}
	for name, dependencies := range request.PropertyDependencies {
		goal.PropertyDependencies[resource.PropertyKey(name)] = urnsOf(dependencies.Urns)
	}
	if request.DeleteBeforeReplace || request.DeleteBeforeReplaceDefined {
		goal.DeleteBeforeReplace = &request.DeleteBeforeReplace
	}
	return goal
}

func urnsOf(texts []string) (urns []resource.URN) {
	for _, text := range texts {
		urns = append(urns, resource.URN(text))
	}
	return urns
}

func withSecrets(sent *structpb.Struct) map[string]any {
	properties := sent.AsMap()
	for name, value := range maps.Clone(properties) {
		if object, _ := value.(map[string]any); object[sig.Key] == sig.Secret {
			properties[name] = engine.Secret{Value: object["value"]}
		}
	}
	return properties
}

package session_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

var (
	errCrashed = errors.New("the process is dead")
	errTimeout = errors.New("the store did not answer")
)

// seedsToPlay returns how many of a property test's seeds to play: all of them, or a tenth under -short.
func seedsToPlay(all int) int {
	if testing.Short() {
		return max(1, all/10)
	}
	return all
}

// engine is a small model of Pulumi's, which takes one step at a time: it turns a program into the provider calls and journal entries that
// the real one would make. It knows nothing of records. e2e/simulation has a fuller one, for races.
type engine struct {
	ctx     context.Context
	rand    *rand.Rand
	session *session.Session
	cloud   *cloud

	refresh, destroy bool
	// failOneIn is how often the cloud refuses a change; zero is never.
	failOneIn int
	// began and sent see the base and each batch with its reply. mutate wraps each call that reaches the cloud.
	began  func(*records.Snapshot)
	sent   func([]*journal.Entry, error)
	mutate func(method string, old, state *records.State, do func() string) error

	update    *run.Run
	olds      []*known
	byKey     map[string]*known
	providers map[string]*intercept.Provider
	batch     []*journal.Entry
	sequence  int64
}

// known is a state and how entries refer to it: by its index in the base, or by its operation.
type known struct {
	*records.State
	index, operation *int64
	done             bool
}

func (e *engine) run(p program) error {
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	if request.JournalVersion = journal.Version; e.destroy {
		request.UpdateKind = apitype.DestroyUpdate
	}
	update, base, err := e.session.Runs.Begin(e.ctx, stack, request)
	if err != nil {
		return err
	}
	revealMarkers(base)
	if e.began != nil {
		e.began(base)
	}
	e.update, e.byKey, e.providers = update, map[string]*known{}, map[string]*intercept.Provider{}
	e.setOlds(base.Resources)
	e.add(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSecretsManager, SecretsProvider: &passphrase}})
	status := apitype.UpdateStatusSucceeded
	if err = errors.Join(e.steps(p, base), e.flush()); err != nil {
		status = apitype.UpdateStatusFailed
	}
	if completion := update.Complete(e.ctx, status); completion != nil {
		return completion
	}
	return err
}

func (e *engine) setOlds(states []*records.State) {
	e.olds = nil
	for i, state := range states {
		e.olds = append(e.olds, &known{State: state, index: new(int64(i))})
	}
}

// revealMarkers puts the markers of a base back among its tags. The model calls the hooks itself, so no host does that for it.
func revealMarkers(base *records.Snapshot) {
	for _, state := range base.Resources {
		for _, properties := range []*map[string]any{&state.Inputs, &state.Outputs} {
			if (*properties)[markers.HiddenKey] != nil {
				revealed := toStruct(*properties)
				markers.Reveal(revealed)
				*properties = revealed.AsMap()
			}
		}
	}
}

func (e *engine) steps(p program, base *records.Snapshot) error {
	if chance(e.rand, 10) {
		// The engine rewrites the base when it migrates a default provider.
		e.add(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindWrite}, NewSnapshot: base})
	}
	if e.refresh && len(e.olds) > 0 {
		if err := e.refreshAll(); err != nil {
			return err
		}
	}
	if !e.destroy {
		if err := e.registerAll(p); err != nil {
			return err
		}
	}
	if err := e.deleteRest(); err != nil || e.destroy {
		return err
	}
	root := e.byKey["root"]
	finished := *root.State
	finished.Outputs = p.outputs
	return e.await(&journal.Entry{
		JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindOutputs, RemoveNew: root.operation}, State: &finished,
	})
}

func (e *engine) add(entry *journal.Entry) {
	e.sequence++
	entry.Version, entry.SequenceID = 1, e.sequence
	e.batch = append(e.batch, entry)
}

func (e *engine) await(entry *journal.Entry) error {
	e.add(entry)
	return e.flush()
}

func (e *engine) flush() error {
	batch := e.batch
	if e.batch = nil; len(batch) == 0 {
		return nil
	}
	err := e.update.Journal(e.ctx, batch)
	if e.sent != nil {
		e.sent(batch, err)
	}
	if err == nil && chance(e.rand, 10) {
		// The CLI sends a batch again when it loses the reply.
		return e.update.Journal(e.ctx, batch)
	}
	return err
}

// step begins an operation, calls the provider, and sends the result that finish fills in.
func (e *engine) step(kind apitype.OperationType, state *records.State, call func() error, finish func(*journal.Entry)) (*known, error) {
	id := e.sequence + 1
	begin := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindBegin, OperationID: id}}
	if e.add(begin); kind != "" {
		begin.Operation = &records.Operation{Type: kind, Resource: new(*state)}
		if err := e.flush(); err != nil {
			return nil, err
		}
	}
	result := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSuccess, OperationID: id}}
	if call != nil {
		if err := call(); err != nil {
			result.Kind = apitype.JournalEntryKindFailure
			return nil, errors.Join(err, e.await(result))
		}
	}
	finish(result)
	made := &known{State: state, operation: &id}
	// A result may share its batch with what comes next, as those of parallel steps do.
	if e.add(result); state.IsProvider() || chance(e.rand, 2) {
		return made, e.flush()
	}
	return made, nil
}

func (e *engine) provider(reference string) *intercept.Provider {
	urn, id := (&records.State{ResourceV3: apitype.ResourceV3{Provider: reference}}).ProviderURN()
	if e.providers[id] == nil {
		e.providers[id] = e.session.Interceptor.NewProvider(plugin{cloud: e.cloud})
		_, _ = e.providers[id].Configure(e.ctx, &rpc.ConfigureRequest{Urn: new(string(urn)), Id: &id},
			func(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
				return &rpc.ConfigureResponse{}, nil
			})
	}
	return e.providers[id]
}

func (e *engine) refreshAll() error {
	var left []*records.State
	present := map[resource.URN]bool{}
	for _, old := range e.olds {
		state := new(*old.State)
		if old.Manages() && !old.PendingReplacement {
			read, err := e.provider(old.Provider).Read(e.ctx, &rpc.ReadRequest{Id: string(old.ID), Urn: string(old.URN)},
				func(_ context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
					return e.cloud.read(request), nil
				})
			if err != nil {
				return err
			}
			if state.Outputs = read.Properties.AsMap(); read.Id == "" {
				state = nil
			}
		}
		_, err := e.step("", old.State, nil, func(result *journal.Entry) {
			result.Kind, result.IsRefresh, result.RemoveOld, result.State = apitype.JournalEntryKindRefreshSuccess, true, old.index, state
		})
		if err != nil {
			return err
		}
		if state != nil {
			pruned := *state
			pruned.Dependencies = slices.DeleteFunc(slices.Clone(state.Dependencies), func(urn resource.URN) bool { return !present[urn] })
			if !present[state.Parent] {
				pruned.Parent = ""
			}
			left, present[state.URN] = append(left, &pruned), true
		}
	}
	e.setOlds(left)
	return e.await(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindRebuiltBaseState}})
}

func (e *engine) registerAll(p program) error {
	root := apitype.ResourceV3{URN: stack.RootURN(), Type: resource.RootStackType, Inputs: map[string]any{"key": "root"}}
	provider := apitype.ResourceV3{
		URN: urnOf("", providerType, "default"), Type: providerType, Custom: true,
		Inputs: map[string]any{"key": "provider", "zone": float64(p.region), "value": float64(p.token), "secret": e.secret()},
	}
	for _, state := range []apitype.ResourceV3{root, provider} {
		if err := e.register(&records.State{ResourceV3: state}, false); err != nil {
			return err
		}
	}
	for _, s := range p.resources {
		if err := e.register(e.goal(s), s.deleteFirst); err != nil {
			return err
		}
	}
	return nil
}

// secret is the same plaintext each time, under new ciphertext.
func (e *engine) secret() map[string]any {
	return map[string]any{sig.Key: sig.Secret, "ciphertext": fmt.Sprint(`"hunter2"#`, e.rand.Int())}
}

func urnOf(parentType tokens.Type, token tokens.Type, name string) resource.URN {
	return resource.NewURN(tokens.QName(stack.Name), tokens.PackageName(stack.Project), parentType, token, name)
}

func (e *engine) goal(s spec) *records.State {
	state := apitype.ResourceV3{Type: queueType, Custom: true, External: s.read, Parent: stack.RootURN()}
	state.Inputs = map[string]any{"key": s.key, "value": float64(s.value), "zone": float64(s.zone)}
	if s.component {
		state.Type, state.Custom, state.Inputs = "my:index:Site", false, map[string]any{"key": s.key}
	} else {
		state.Provider = string(e.byKey["provider"].Provides()[1])
	}
	var parentType tokens.Type
	if s.parent != "" {
		state.Parent = e.byKey[s.parent].URN
		parentType = state.Parent.QualifiedType()
	}
	state.URN = urnOf(parentType, state.Type, s.name)
	for _, key := range s.deps {
		state.Dependencies = append(state.Dependencies, e.byKey[key].URN)
	}
	return &records.State{ResourceV3: state}
}

// oldFor finds the state that a goal takes over from, by its URN or else as an alias would.
func (e *engine) oldFor(goal *records.State) *known {
	var found *known
	for _, old := range e.olds {
		if !old.Delete && !old.done && old.Inputs["key"] == goal.Inputs["key"] && (found == nil || old.URN == goal.URN) {
			found = old
		}
	}
	if found != nil && found.URN != goal.URN {
		goal.Aliases = []resource.URN{found.URN}
	}
	return found
}

func (e *engine) register(goal *records.State, deleteFirst bool) (err error) {
	key, old := goal.Inputs["key"].(string), e.oldFor(goal)
	takeOver := func(result *journal.Entry) {
		if result.State = goal; old != nil {
			result.RemoveOld, old.done = old.index, true
		}
	}
	if goal.Manages() {
		if err := e.check(goal); err != nil {
			return err
		}
	}
	switch {
	case goal.External:
		goal.ID = "theirs"
		e.byKey[key], err = e.step(apitype.OperationTypeReading, goal, nil, takeOver)
	case old == nil || old.PendingReplacement:
		e.byKey[key], err = e.step(apitype.OperationTypeCreating, goal, e.create(old, goal), takeOver)
	case old.Inputs["zone"] != goal.Inputs["zone"] || providerID(old.State) != providerID(goal):
		e.byKey[key], err = e.replace(old, goal, deleteFirst, takeOver)
	case old.Inputs["value"] != goal.Inputs["value"] || goal.Manages() && !reflect.DeepEqual(old.Outputs, goal.Inputs):
		goal.ID = old.ID
		e.byKey[key], err = e.step(apitype.OperationTypeUpdating, goal, e.change(old, goal), takeOver)
	default:
		goal.ID, goal.Outputs = old.ID, old.Outputs
		e.byKey[key], err = e.step("", goal, nil, takeOver)
	}
	return err
}

func providerID(state *records.State) string {
	_, id := state.ProviderURN()
	return id
}

func (e *engine) check(goal *records.State) error {
	checked, err := e.provider(goal.Provider).Check(e.ctx, &rpc.CheckRequest{Urn: string(goal.URN), News: toStruct(goal.Inputs)},
		func(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
			return &rpc.CheckResponse{Inputs: request.News}, nil
		})
	goal.Inputs = checked.GetInputs().AsMap()
	return err
}

func (e *engine) replace(old *known, goal *records.State, deleteFirst bool, takeOver func(*journal.Entry)) (*known, error) {
	if !deleteFirst {
		return e.step(apitype.OperationTypeCreating, goal, e.create(old, goal), func(result *journal.Entry) {
			result.State, result.DeleteOld = goal, old.index
			old.State = new(*old.State)
			old.Delete = true
		})
	}
	_, _ = e.provider(goal.Provider).Diff(e.ctx, &rpc.DiffRequest{Urn: string(goal.URN), Id: string(old.ID)},
		func(context.Context, *rpc.DiffRequest) (*rpc.DiffResponse, error) {
			return &rpc.DiffResponse{Replaces: []string{"zone"}}, nil
		})
	e.provider(old.Provider)
	_, err := e.step(apitype.OperationTypeDeleting, old.State, e.remove(old), func(result *journal.Entry) {
		result.PendingReplacementOld = old.index
	})
	if err != nil {
		return nil, err
	}
	return e.step(apitype.OperationTypeCreating, goal, e.create(old, goal), takeOver)
}

func (e *engine) deleteRest() error {
	for _, old := range e.olds {
		if old.Manages() && !old.done && !old.PendingReplacement {
			e.provider(old.Provider)
		}
	}
	for _, old := range slices.Backward(e.olds) {
		kind, call := apitype.OperationTypeDeleting, e.remove(old)
		if old.PendingReplacement {
			kind, call = "", nil
		}
		if old.done {
			continue
		}
		if _, err := e.step(kind, old.State, call, func(result *journal.Entry) { result.RemoveOld = old.index }); err != nil {
			return err
		}
	}
	return nil
}

// reach is the part of a provider call that is past the proxy.
func (e *engine) reach(method string, old *known, state *records.State, do func() string) error {
	if e.failOneIn > 0 && chance(e.rand, e.failOneIn) {
		return errCloud
	}
	if e.mutate == nil {
		do()
		return nil
	}
	var before *records.State
	if old != nil {
		before = old.State
	}
	return e.mutate(method, before, state, do)
}

func (e *engine) create(old *known, goal *records.State) func() error {
	return func() error {
		if goal.IsProvider() {
			goal.ID = resource.ID(fmt.Sprint("provider-", e.rand.Uint32()))
		}
		if !goal.Manages() {
			return nil
		}
		_, err := e.provider(goal.Provider).Create(e.ctx, &rpc.CreateRequest{Urn: string(goal.URN), Properties: toStruct(goal.Inputs)},
			func(_ context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
				return nil, e.reach("Create", old, goal, func() string {
					goal.Outputs = request.Properties.AsMap()
					goal.ID = resource.ID(e.cloud.put("", maps.Clone(goal.Outputs)))
					return string(goal.ID)
				})
			})
		return err
	}
}

func (e *engine) change(old *known, goal *records.State) func() error {
	return func() error {
		if !goal.Manages() {
			return nil
		}
		_, err := e.provider(goal.Provider).Update(e.ctx, &rpc.UpdateRequest{Urn: string(goal.URN), Id: string(goal.ID), News: toStruct(goal.Inputs)},
			func(_ context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
				if e.cloud.get(request.Id) == nil {
					return nil, errCloud
				}
				return nil, e.reach("Update", old, goal, func() string {
					if goal.Outputs = request.News.AsMap(); e.cloud.get(request.Id) != nil {
						e.cloud.put(request.Id, maps.Clone(goal.Outputs))
					}
					return request.Id
				})
			})
		return err
	}
}

func (e *engine) remove(old *known) func() error {
	return func() error {
		if !old.Manages() {
			return nil
		}
		_, err := e.provider(old.Provider).Delete(e.ctx, &rpc.DeleteRequest{Urn: string(old.URN), Id: string(old.ID)},
			func(_ context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
				return nil, e.reach("Delete", old, old.State, func() string { return e.cloud.put(request.Id, nil) })
			})
		return err
	}
}

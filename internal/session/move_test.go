package session_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	siteType     = "my:index:Site"
	passwordType = "random:index:Password"
)

var (
	destination = records.Stack{Project: "queues", Name: "prod"}
	siteURN     = urnOf("", siteType, "site")
	jobsURN     = urnOf(siteType, queueType, "jobs")
	// moveOfSite takes the site, its two queues and its password, and one queue more. It names the site only as a parent.
	moveOfSite = protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{jobsURN, queueURN("alone")}, IncludeParents: true}
)

// mover is the store, the job and the provider of a move between two stacks that have different keys.
type mover struct {
	keyedAgent
	store    *memstore.Store
	cloud    *cloud
	settings protocol.Settings
	// step is called before each provider call, and after each Update has taken effect. An error stands for a kill.
	step func() error
}

func newMover(t *testing.T) *mover {
	m := &mover{store: newStack(t), cloud: newCloud(), step: func() error { return nil }}
	require.NoError(t, m.session().Stacks.CreateStack(t.Context(), destination, &newKey))
	ciphertext, _ := m.Encrypt(t.Context(), passphrase, `"hunter2"`)
	put := func(owner records.Owner, state apitype.ResourceV3) {
		state.Type = state.URN.Type()
		m.put(t, stack, &records.Record{Kind: records.KindResource, URN: state.URN, Ownership: &records.Ownership{By: owner}, States: []*records.State{{ResourceV3: state}}})
	}
	queue := func(urn, parent resource.URN, dependencies ...resource.URN) {
		properties := map[string]any{"tags": map[string]any{markers.StackKey: stack.String(), markers.URNKey: string(urn.QualifiedType()) + "::" + urn.Name()}}
		m.cloud.put(urn.Name(), properties)
		put(records.ByMarker, apitype.ResourceV3{
			URN: urn, Custom: true, ID: resource.ID(urn.Name()), Parent: parent, Dependencies: dependencies,
			Provider: string(auditedProvider.URN) + "::p", Inputs: properties, Outputs: properties,
		})
	}
	root, random := stack.RootURN(), urnOf("", "pulumi:providers:random", "default")
	put(records.ByRecord, apitype.ResourceV3{URN: root})
	put(records.ByRecord, auditedProvider.ResourceV3)
	put(records.ByRecord, apitype.ResourceV3{URN: random, Custom: true, ID: "r"})
	put(records.ByRecord, apitype.ResourceV3{URN: siteURN, Parent: root})
	m.put(t, stack, &records.Record{Kind: records.KindExtension, Name: "words", Value: map[string]any{"name": "words"}})
	m.cloud.put("password", map[string]any{})
	put(records.ByRecord, apitype.ResourceV3{
		URN: urnOf(siteType, passwordType, "password"), Custom: true, ID: "password", Parent: siteURN, Provider: string(random) + "::r", ExtensionRef: "words",
		Outputs: map[string]any{"result": map[string]any{sig.Key: sig.Secret, "ciphertext": ciphertext}},
	})
	queue(queueURN("base"), root)
	queue(queueURN("alone"), root)
	queue(jobsURN, siteURN, queueURN("base"))
	queue(urnOf(siteType, queueType, "retries"), siteURN, jobsURN)
	queue(queueURN("user"), root, jobsURN)
	return m
}

func (m *mover) put(t *testing.T, in records.Stack, record *records.Record) {
	body, err := record.Encode()
	require.NoError(t, err)
	_, err = m.store.Create(t.Context(), diy.RecordsPrefix+record.KeyIn(in), body)
	require.NoError(t, err)
}

func (m *mover) clone() *mover {
	copied := &mover{store: m.store.Clone(), cloud: newCloud(), step: m.step}
	copied.cloud.objects = maps.Clone(m.cloud.objects)
	return copied
}

func (m *mover) session() *session.Session { return startSession(diy.New(m.store), m, m.settings) }

func (m *mover) move(request protocol.MoveRequest) (report.Move, error) {
	move, err := m.session().Objects.PlanMove(context.Background(), request)
	if err != nil {
		return report.Move{}, err
	}
	err = move.Apply(context.Background())
	return move.Report, err
}

func (m *mover) open(t *testing.T, name records.Stack) *stacks.Stack {
	store := m.session().Store
	require.NoError(t, store.LoadID(t.Context()))
	opened, err := store.Open(t.Context(), name)
	require.NoError(t, err)
	return opened
}

func (m *mover) markersOn(id string) markers.Tags {
	_, tags := markers.FamilyOf(queueType).Find(toStruct(m.cloud.get(id)))
	return tags
}

// holders returns, by each object's ID, the stacks that have a record of it, and those of them whose run could delete it.
func (m *mover) holders(t *testing.T) (recordedIn, deletableBy map[string][]records.Stack) {
	recordedIn, deletableBy = map[string][]records.Stack{}, map[string][]records.Stack{}
	for _, name := range []records.Stack{stack, destination} {
		opened := m.open(t, name)
		snapshot, err := opened.Snapshot()
		require.NoError(t, err, "the records must be whole")
		for _, state := range slices.DeleteFunc(snapshot.Resources, func(state *records.State) bool { return !state.Manages() }) {
			id, ownership := string(state.ID), *opened.Record(state.URN).Ownership
			recordedIn[id] = append(recordedIn[id], name)
			object := opened.Owners().Expect(ownership, state.URN)
			object.Markers, object.RecordOwned = m.markersOn(id), opened.Owners().IsRecordOwned(state, ownership, nil)
			if opened.CheckOurs() == nil {
				require.Equal(t, deletevet.Delete, deletevet.Judge(object).Action, "a stack that can run must own what it has a record of: %s", state.URN)
				deletableBy[id] = append(deletableBy[id], name)
			}
		}
	}
	return recordedIn, deletableBy
}

// checkMoved requires all that [moveOfSite] is to leave.
func (m *mover) checkMoved(t *testing.T) {
	t.Helper()
	here, there := []records.Stack{stack}, []records.Stack{destination}
	want := map[string][]records.Stack{"base": here, "user": here, "alone": there, "jobs": there, "retries": there, "password": there}
	recordedIn, deletableBy := m.holders(t)
	require.Equal(t, want, recordedIn)
	require.Equal(t, want, deletableBy)
	require.Nil(t, m.open(t, stack).Record(siteURN))
	require.Empty(t, m.open(t, stack).Record(queueURN("user")).States[0].Dependencies)

	moved := m.open(t, destination)
	for _, state := range moved.Index().Objects[queueType] {
		require.True(t, m.markersOn(string(state.ID)).NamesResource(state.URN), state.URN)
		require.Empty(t, moved.Record(state.URN).Ownership.Formerly)
	}
	require.Equal(t, []resource.URN{movedURN(siteType, queueType, "jobs")}, moved.Record(movedURN(siteType, queueType, "retries")).States[0].Dependencies)
	require.NotNil(t, moved.Ledger.Stored(destination.Key(records.KindExtension, "words")))
	outputs, err := moved.Keys.Plain(moved.Record(movedURN(siteType, passwordType, "password")).States[0].Outputs)
	require.NoError(t, err, "the secret must be under the destination's key")
	require.Equal(t, "hunter2", outputs.AsMap()["result"])
}

func movedURN(parentType, token tokens.Type, name string) resource.URN {
	return resource.NewURN(tokens.QName(destination.Name), tokens.PackageName(destination.Project), parentType, token, name)
}

func (m *mover) FindPlugin(context.Context, protocol.PluginSpec) (provider.Plugin, error) {
	return taggingPlugin{plugin{cloud: m.cloud}, m}, nil
}

// taggingPlugin is a provider whose objects are their inputs.
type taggingPlugin struct {
	plugin
	mover *mover
}

func (p taggingPlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return p, "", nil
}

func (taggingPlugin) Handshake(context.Context, *rpc.ProviderHandshakeRequest, ...grpc.CallOption) (*rpc.ProviderHandshakeResponse, error) {
	return &rpc.ProviderHandshakeResponse{}, nil
}

func (p taggingPlugin) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	response := p.cloud.read(request)
	response.Inputs = proto.CloneOf(response.Properties)
	return response, p.mover.step()
}

func (p taggingPlugin) Check(_ context.Context, request *rpc.CheckRequest, _ ...grpc.CallOption) (*rpc.CheckResponse, error) {
	return &rpc.CheckResponse{Inputs: proto.CloneOf(request.News)}, p.mover.step()
}

func (p taggingPlugin) Diff(context.Context, *rpc.DiffRequest, ...grpc.CallOption) (*rpc.DiffResponse, error) {
	return &rpc.DiffResponse{}, p.mover.step()
}

func (p taggingPlugin) Update(_ context.Context, request *rpc.UpdateRequest, _ ...grpc.CallOption) (*rpc.UpdateResponse, error) {
	if err := p.mover.step(); err != nil {
		return nil, err
	}
	p.cloud.put(request.Id, request.News.AsMap())
	return &rpc.UpdateResponse{Properties: request.News}, p.mover.step()
}

func TestAMoveTakesRecordsAndMarkersAndIsInBothLogs(t *testing.T) {
	t.Parallel()
	m := newMover(t)
	writes := m.store.Writes()
	planned, err := m.session().Objects.PlanMove(t.Context(), moveOfSite)
	require.NoError(t, err)
	require.Equal(t, writes, m.store.Writes(), "a plan writes nothing")
	require.Equal(t, stack.String(), m.markersOn("jobs").Stack())
	require.Len(t, planned.Report.Resources, 5)
	require.Len(t, planned.Report.Markers, 3)
	require.ElementsMatch(t, []report.CutDependency{
		{URN: jobsURN, DependsOn: queueURN("base")}, {URN: queueURN("user"), DependsOn: jobsURN, DependencyMoves: true},
	}, planned.Report.Cut)

	require.NoError(t, planned.Apply(t.Context()))
	m.checkMoved(t)
	outline := func(name records.Stack) (lines []string) {
		listed, err := m.session().Stacks.Log(t.Context(), protocol.LogRequest{Stack: name, WithChanges: true})
		require.NoError(t, err)
		for _, run := range listed.Runs[:len(listed.Runs)-1] {
			lines = append(lines, fmt.Sprint(run.Kind, " ", run.Message, " ", run.Result, " ", run.Counts))
		}
		return lines
	}
	require.Equal(t, []string{"move to queues/prod succeeded map[delete:5 update:1]"}, outline(stack))
	require.Equal(t, []string{"claim the objects that were moved from shop/dev succeeded map[update:3]", "move from shop/dev succeeded map[create:8]"}, outline(destination))

	writes = m.store.Writes()
	again, err := m.move(moveOfSite)
	require.NoError(t, err)
	require.True(t, again.ChangesNothing())
	require.Equal(t, writes, m.store.Writes())

	// The providers are in the source already, and the objects get its markers again.
	back, err := m.move(protocol.MoveRequest{From: destination, To: stack, URNs: []resource.URN{destination.RootURN()}})
	require.NoError(t, err)
	require.True(t, back.Providers[0].IsThere && back.Providers[1].IsThere)
	require.True(t, m.markersOn("jobs").NamesResource(jobsURN))
	require.Empty(t, m.open(t, destination).Index().Objects[queueType])
}

func TestAMoveIsSafeToKillAtEveryWriteAndProviderCall(t *testing.T) {
	t.Parallel()
	start := newMover(t)
	// moveUntil lets that many writes and provider calls happen, and returns how many the move has tried.
	moveUntil := func(m *mover, limit int32) int32 {
		var steps atomic.Int32
		m.step = func() error {
			if steps.Add(1) > limit {
				return errCrashed
			}
			return nil
		}
		m.store.AroundWrite = func(_ string, apply func() error) error {
			if err := m.step(); err != nil {
				return err
			}
			return apply()
		}
		_, _ = m.move(moveOfSite)
		m.step, m.store.AroundWrite = start.step, nil
		return steps.Load()
	}
	var wasInBoth, hadOldMarkers bool
	for killAfter := range moveUntil(start.clone(), 1<<30) {
		t.Run(fmt.Sprint("after ", killAfter), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := start.clone()
				moveUntil(m, killAfter)
				recordedIn, deletableBy := m.holders(t)
				for id := range m.cloud.objects {
					require.NotEmpty(t, recordedIn[id], "%s has no record", id)
					require.LessOrEqual(t, len(deletableBy[id]), 1, "both stacks could delete %s", id)
					if len(recordedIn[id]) > 1 {
						wasInBoth = true
						require.Empty(t, deletableBy[id])
						require.ErrorContains(t, deploy(m.session(), m.cloud, program{}), "Finish it with: plunge move --stack organization/shop/dev --to organization/queues/prod")
					}
				}
				hadOldMarkers = hadOldMarkers || slices.Equal(deletableBy["jobs"], []records.Stack{destination}) && m.markersOn("jobs").OfStack(stack.String())

				_, err := m.move(moveOfSite)
				require.NoError(t, err)
				m.checkMoved(t)
			})
		})
	}
	require.True(t, wasInBoth && hadOldMarkers, "the kills must reach both halves of the move")
}

func TestAnotherMoveDoesNotFinishOneThatWasCutShort(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := newMover(t)
		m.store.AroundWrite = func(key string, apply func() error) error {
			if key == diy.RecordsPrefix+stack.Key(records.KindResource, string(siteURN)) {
				return errCrashed
			}
			return apply()
		}
		_, err := m.move(moveOfSite)
		require.ErrorContains(t, err, "Finish it with")
		m.store.AroundWrite = nil
		_, err = m.move(protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{queueURN("base")}})
		require.True(t, refusal.Is(err, refusal.HandoverRefused), err)

		// A cloud that cannot be reached must not keep the stacks closed.
		m.step = func() error { return errCloud }
		done, err := m.move(moveOfSite)
		require.NoError(t, err)
		require.Len(t, done.Unmarked, 3)
		_, deletableBy := m.holders(t)
		require.Equal(t, []records.Stack{destination}, deletableBy["jobs"])
	})
}

func TestAMoveIsCalledOffOnlyIfTheSourceHasAllItsResources(t *testing.T) {
	t.Parallel()
	request := protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{queueURN("alone"), queueURN("gone")}, Parent: movedURN("", siteType, "none")}
	for listed, staysClosed := range map[int]bool{1: false, 2: true} {
		m := newMover(t)
		fence := stacks.MovingResources(request)
		fence.Resources = request.URNs[:listed]
		m.put(t, stack, fence.Record())
		_, err := m.move(request)
		require.True(t, refusal.Is(err, refusal.MoveRefused), err)
		require.Equal(t, staysClosed, m.open(t, stack).UnfinishedMove() != nil)
	}
}

// The write with which a move closes its destination can land late, once a run has given that stack a resource of the same name.
func TestAMoveThatIsRunAgainDoesNotTakeAnotherObjectForItsCopy(t *testing.T) {
	t.Parallel()
	request := protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{queueURN("alone")}}
	for _, isSourceClosed := range []bool{true, false} {
		m := newMover(t)
		original := *m.open(t, stack).Record(queueURN("alone"))
		_, err := m.move(request)
		require.NoError(t, err)
		original.States = []*records.State{new(*original.States[0])}
		original.States[0].ID = "another"
		m.put(t, stack, &original)
		want := [][]string{exported(t, m.store, stack), exported(t, m.store, destination)}
		fence := stacks.MovingResources(request)
		m.put(t, destination, fence.Record())
		if fence.Resources = request.URNs; isSourceClosed {
			m.put(t, stack, fence.Record())
		}

		_, err = m.move(request)
		require.True(t, refusal.Is(err, refusal.MoveRefused), err)
		for i, name := range []records.Stack{stack, destination} {
			require.Equal(t, want[i], exported(t, m.store, name))
			require.Nil(t, m.open(t, name).UnfinishedMove())
		}
	}
}

func TestARefusedMoveChangesNothing(t *testing.T) {
	t.Parallel()
	hold := func(name records.Stack) func(*testing.T, *mover, *protocol.MoveRequest) {
		return func(t *testing.T, m *mover, _ *protocol.MoveRequest) {
			_, _, err := lease.PlaceHold(t.Context(), diy.New(m.store).Records(), name, records.Hold{Reason: "repair"})
			require.NoError(t, err)
		}
	}
	for name, c := range map[string]struct {
		prepare func(*testing.T, *mover, *protocol.MoveRequest)
		says    string
		// stateMoveWorks is set if `pulumi state move` goes ahead all the same.
		stateMoveWorks bool
	}{
		"a hold on the source":      {hold(stack), "StackHeldError: stack shop/dev", true},
		"a hold on the destination": {hold(destination), "StackHeldError: stack queues/prod", true},
		"no cloud": {func(_ *testing.T, m *mover, _ *protocol.MoveRequest) {
			m.step = func() error { return errCloud }
		}, "the cloud said no", true},
		"another owner's object": {func(_ *testing.T, m *mover, _ *protocol.MoveRequest) {
			m.cloud.put("jobs", map[string]any{"tags": map[string]any{markers.StackKey: "shop/other", markers.URNKey: queueType + "::jobs"}})
		}, "its marker names another stack", true},
		"a misspelt URN": {func(_ *testing.T, _ *mover, request *protocol.MoveRequest) {
			request.URNs = []resource.URN{jobsURN, "jobz"}
		}, "the source has no such resource", true},
		"a provider": {func(_ *testing.T, _ *mover, request *protocol.MoveRequest) {
			request.URNs = []resource.URN{auditedProvider.URN}
		}, "it is a provider", false},
		"an unfinished rename": {func(t *testing.T, m *mover, _ *protocol.MoveRequest) {
			old := *m.open(t, stack).Record(queueURN("alone"))
			old.URN, old.MovedTo = queueURN("formerly"), old.URN
			old.States = []*records.State{old.States[0].Renamed(map[resource.URN]resource.URN{old.MovedTo: old.URN})}
			m.put(t, stack, &old)
		}, "while it was renaming", false},
		"a snippet that refers to it": {func(t *testing.T, m *mover, _ *protocol.MoveRequest) {
			snippet := apitype.SnippetV1{UUID: "1", Name: "alarm", References: map[string]string{"jobs": string(jobsURN)}}
			m.put(t, stack, &records.Record{Kind: records.KindSnippet, Snippet: &records.Snippet{SnippetV1: snippet}})
		}, "the snippet alarm", false},
		"an interrupted create of the new URN": {func(t *testing.T, m *mover, _ *protocol.MoveRequest) {
			state := &records.State{ResourceV3: apitype.ResourceV3{URN: movedURN("", queueType, "alone"), Type: queueType, Custom: true}}
			m.put(t, destination, &records.Record{
				Kind: records.KindResource, URN: state.URN, Ownership: &records.Ownership{By: records.ByMarker},
				Pending: []records.Operation{{Type: apitype.OperationTypeCreating, Resource: state}},
			})
		}, "while it was creating", false},
		"no key of the source": {func(_ *testing.T, m *mover, _ *protocol.MoveRequest) { m.lacks = passphrase.Type }, "SecretsMismatchError", false},
		"no such stack":        {func(_ *testing.T, _ *mover, request *protocol.MoveRequest) { request.To.Name = "nope" }, "there is no stack queues/nope", false},
		"the same stack":       {func(_ *testing.T, _ *mover, request *protocol.MoveRequest) { request.To = stack }, "in stack shop/dev already", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, request := newMover(t), moveOfSite
			c.prepare(t, m, &request)
			writes, markersBefore := m.store.Writes(), m.markersOn("jobs")
			_, err := m.move(request)
			require.ErrorContains(t, err, c.says)
			require.Equal(t, writes, m.store.Writes())
			require.Equal(t, markersBefore, m.markersOn("jobs"))

			request.IsStateMove = true
			done, err := m.move(request)
			require.Equal(t, c.stateMoveWorks, err == nil, err)
			require.Equal(t, c.stateMoveWorks, m.open(t, stack).Record(jobsURN) == nil)
			if len(done.Unmarked) > 0 {
				require.Equal(t, markersBefore, m.markersOn("jobs"))
			}
		})
	}
}

func TestAMoveIsRefusedIfAStackChangesWhileTheUserIsAsked(t *testing.T) {
	t.Parallel()
	for name, c := range map[refusal.Name]func(*mover){
		refusal.StackHeld: func(m *mover) {
			_, _, err := lease.PlaceHold(t.Context(), diy.New(m.store).Records(), destination, records.Hold{Reason: "repair"})
			require.NoError(t, err)
		},
		refusal.RecordConflict: func(m *mover) {
			_, err := m.move(protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{queueURN("base")}})
			require.NoError(t, err)
		},
	} {
		m := newMover(t)
		planned, err := m.session().Objects.PlanMove(t.Context(), moveOfSite)
		require.NoError(t, err)
		c(m)
		err = planned.Apply(t.Context())
		require.True(t, refusal.Is(err, name), err)
		recordedIn, deletableBy := m.holders(t)
		require.Equal(t, []records.Stack{stack}, deletableBy["jobs"])
		require.Equal(t, recordedIn, deletableBy)

		m.settings.DuringHold = "repair"
		_, err = m.move(moveOfSite)
		require.NoError(t, err)
		require.Equal(t, destination, recorded.StackOf(m.markersOn("jobs").Resource()))
	}
}

func TestARestoreDoesNotTakeBackARecordOwnedObjectThatHasMoved(t *testing.T) {
	t.Parallel()
	m := newMover(t)
	_, err := m.move(protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{urnOf(siteType, passwordType, "password")}})
	require.NoError(t, err)
	beforeMove := protocol.Point{Run: 2, Before: true}
	_, err = restoreWith(m.session(), beforeMove)
	require.ErrorContains(t, err, "another stack has now")

	renamed := records.Stack{Project: "queues", Name: "live"}
	require.NoError(t, m.session().Stacks.Rename(t.Context(), destination, renamed))
	_, err = restoreWith(m.session(), beforeMove)
	require.ErrorContains(t, err, "queues/live")

	require.NoError(t, m.session().Stacks.RemoveStack(t.Context(), renamed, true))
	_, err = restoreWith(m.session(), beforeMove)
	require.NoError(t, err)
}

func TestAMoveDoesNotGetRoundTheRules(t *testing.T) {
	t.Parallel()
	everything := protocol.MoveRequest{From: stack, To: destination, URNs: []resource.URN{stack.RootURN()}}
	for says, rules := range map[string]records.Protection{
		"every object": {NoDestroy: true}, "limit on deletes is 5": {DeleteLimit: new(5)}, "must keep": {URNs: []resource.URN{queueURN("base")}},
	} {
		m := newMover(t)
		protect(t, m.store, rules)
		writes := m.store.Writes()
		_, err := m.move(everything)
		requireProtected(t, err, says)
		require.Equal(t, writes, m.store.Writes())
		_, err = m.move(moveOfSite)
		require.NoError(t, err)
	}
}

func TestAMoveThatItsGrantCouldNotFinishDoesNotBegin(t *testing.T) {
	t.Parallel()
	m, renamed := newMover(t), records.Stack{Project: "shop", Name: "prod"}
	require.NoError(t, m.session().Stacks.Rename(t.Context(), stack, renamed))
	rights := access.Rights{Level: access.Update, Stacks: access.Stacks{"*/prod"}}
	limited := session.New(session.Options{Backend: diy.New(m.store), Job: m, Rights: &rights})
	_, err := stackops.PlanMove(t.Context(), limited.Store, protocol.MoveRequest{From: renamed, To: destination, URNs: []resource.URN{renamed.RootURN()}})
	require.True(t, refusal.Is(err, refusal.StackNotAllowed), "%v", err)
}

func TestAnEarlierStateIsRefusedOnlyForObjectsThatHaveMoved(t *testing.T) {
	t.Parallel()
	m, ctx := newMover(t), t.Context()
	export := func() *records.Snapshot {
		snapshot, err := m.session().Stacks.Export(ctx, stack)
		require.NoError(t, err)
		return snapshot
	}
	beforeMove := export()
	_, err := m.move(moveOfSite)
	require.NoError(t, err)

	// A job that may not read the destination can drop and put back an object that has stayed.
	afterMove, smaller := export(), export()
	smaller.Resources = slices.DeleteFunc(smaller.Resources, func(state *records.State) bool { return state.URN == queueURN("user") })
	for _, snapshot := range []*records.Snapshot{smaller, afterMove} {
		rights := access.Rights{Level: access.Update, Stacks: access.Stacks{"shop/dev"}}
		limited := session.New(session.Options{Backend: diy.New(m.store), Job: m, Rights: &rights, Settings: protocol.Settings{ReplacesState: true}})
		require.NoError(t, limited.Stacks.Import(ctx, stack, snapshot))
	}

	// Stock Pulumi is given the state from before the move.
	_, err = m.session().Stacks.Eject(ctx, protocol.HandoverRequest{Stack: stack})
	require.NoError(t, err)
	checkpoint, err := m.store.Get(ctx, diy.CheckpointKey(stack))
	require.NoError(t, err)
	fields := convert[map[string]any](json.RawMessage(checkpoint.Body))
	fields["checkpoint"].(map[string]any)["latest"].(map[string]any)["resources"] = beforeMove.Resources
	_, err = m.store.Update(ctx, diy.CheckpointKey(stack), convert[json.RawMessage](fields), checkpoint.Version)
	require.NoError(t, err)
	_, err = m.session().Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: stack})
	require.True(t, refusal.Is(err, refusal.HandoverRefused), "%v", err)
	require.ErrorContains(t, err, "Password::password")
}

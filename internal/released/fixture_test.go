package released

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const (
	queueType = "aws:sqs/queue:Queue"
	topicType = "aws:sns/topic:Topic"
	groupType = "azure:management/group:Group"
	// groupID is an Azure path that plunge's first version did not put in lower case.
	groupID = "/providers/Microsoft.Management/managementGroups/G"

	// These are the folders of notes and of resource records, as docs/formats.md gives them.
	notesFolder     = "released/"
	resourcesFolder = "/resources/"
)

var (
	dev   = records.Stack{Project: "shop", Name: "dev"}
	stage = records.Stack{Project: "shop", Name: "stage"}
	prod  = records.Stack{Project: "shop", Name: "prod"}

	errDown = errors.New("the store is down")
)

func urnOf(stack records.Stack, resourceType tokens.Type, name string) resource.URN {
	return resource.NewURN(tokens.QName(stack.Name), tokens.PackageName(stack.Project), "", resourceType, name)
}

// queueIn returns the URN that the queue of these tests has in a stack.
func queueIn(stack records.Stack) resource.URN { return urnOf(stack, queueType, "queue") }

func stateOf(urn resource.URN, id resource.ID) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: id}}
}

func recordOf(states ...*records.State) *records.Record {
	return &records.Record{Kind: records.KindResource, URN: states[0].URN, States: states, Ownership: &records.Ownership{By: records.ByMarker}}
}

func retained(id resource.ID) Object { return Object{MarkedAs: queueIn(dev), ID: id} }

func jobsGivenAway() Object { return Object{MarkedAs: queueIn(dev), ID: "jobs", Unmarked: true} }

// moved returns the queue with the ID "jobs", on its way from one stack to another.
func moved(from, to records.Stack) Object {
	return Object{MarkedAs: queueIn(from), ID: "jobs", MovedTo: queueIn(to)}
}

type quietTerminal struct{}

func (quietTerminal) Notify(context.Context, string)   {}
func (quietTerminal) Progress(context.Context, string) {}

// world is a store in memory, and one command that uses it.
type world struct {
	t   *testing.T
	ctx context.Context
	// store is the command's view. direct reaches the same records as another run would, past the fields below.
	store  *stacks.Store
	direct stores.Store
	// unserved is a stack that the command may not use.
	unserved records.Stack

	mu sync.Mutex
	// before, if set, is called ahead of each request of the command. Its error fails the request.
	before   func(storeio.Request) error
	requests []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	backend, quiet := diy.New(memstore.New()), slog.New(slog.DiscardHandler)
	w := &world{t: t, ctx: t.Context(), direct: backend.Records()}
	w.store = stacks.NewStore(backend.WrapRecords(func(store stores.Store) stores.Store { return storeio.Wrap(store, w.around) }), stacks.Options{
		Report: outcome.New(quietTerminal{}, func(error) {}, quiet), Log: quiet,
		Check: func(stack records.Stack) error {
			if stack == w.unserved {
				return refusal.New(refusal.StackNotAllowed, "not served")
			}
			return nil
		},
	})
	return w
}

func (w *world) around(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, request.Operation)
	if w.before != nil {
		if err := w.before(request); err != nil {
			return err
		}
	}
	return send(ctx)
}

// on calls act ahead of each of the command's requests that has the operation, and a key with that part in it.
func (w *world) on(operation, keyPart string, act func() error) {
	w.before = func(request storeio.Request) error {
		if request.Operation == operation && strings.Contains(request.Key, keyPart) {
			return act()
		}
		return nil
	}
}

func (w *world) fail(operation, keyPart string) {
	w.on(operation, keyPart, func() error { return errDown })
}

// requestsOf returns the operations that the command sends to the store during act.
func (w *world) requestsOf(act func()) []string {
	w.requests = nil
	act()
	return w.requests
}

func (w *world) open(name records.Stack) *stacks.Stack {
	w.t.Helper()
	stack, err := w.store.OpenWithHeader(w.ctx, &stacks.Header{Name: name})
	require.NoError(w.t, err)
	return stack
}

func (w *world) write(objects ...Object) {
	w.t.Helper()
	require.NoError(w.t, Write(w.ctx, w.store, objects))
}

// put stores a record in the stack of its URN, in place of any other at its key.
func (w *world) put(record *records.Record) {
	w.t.Helper()
	body, err := record.Encode()
	require.NoError(w.t, err)
	w.putBytes(record.KeyIn(recorded.StackOf(record.URN)), body)
}

func (w *world) putBytes(key string, body []byte) {
	w.t.Helper()
	w.remove(key)
	_, err := w.direct.Create(w.ctx, key, body)
	require.NoError(w.t, err)
}

// remove deletes every key that has the prefix.
func (w *world) remove(prefix string) {
	w.t.Helper()
	for _, entry := range w.list(prefix) {
		require.NoError(w.t, w.direct.Delete(w.ctx, entry.Key, entry.Version))
	}
}

func (w *world) list(prefix string) []stores.Entry {
	w.t.Helper()
	entries, err := w.direct.List(w.ctx, prefix)
	require.NoError(w.t, err)
	return entries
}

// notes returns a stack's stored notes, each as the object that its name, less the type, and its URNs describe.
func (w *world) notes(stack records.Stack) (objects []Object) {
	w.t.Helper()
	for _, entry := range w.list(notesFolder + stack.String() + "/") {
		stored, err := w.direct.Get(w.ctx, entry.Key)
		require.NoError(w.t, err)
		note, err := records.Decode(stack, entry.Key, stored.Body)
		require.NoError(w.t, err)
		id, hasType := strings.CutPrefix(note.Name, string(note.URN.Type())+" ")
		require.True(w.t, hasType, note.Name)
		id, unmarked := strings.CutSuffix(id, " unmarked")
		objects = append(objects, Object{MarkedAs: note.URN, ID: resource.ID(id), MovedTo: note.MovedTo, Unmarked: unmarked})
	}
	return objects
}

func (w *world) warnings() []string { return w.store.Report.Outcome().Warnings }

// firstVersionNote returns the note of groupID as plunge's first version wrote it.
func firstVersionNote() *records.Record {
	return &records.Record{Kind: records.KindReleased, URN: urnOf(dev, groupType, "group"), Name: groupType + " " + groupID}
}

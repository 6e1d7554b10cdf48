package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

func newSession(store stores.Store, settings protocol.Settings) *session.Session {
	return startSession(diy.New(store), agent{}, settings)
}

func newStack(t *testing.T) *memstore.Store {
	store := memstore.New()
	require.NoError(t, newSession(store, protocol.Settings{}).Stacks.CreateStack(t.Context(), stack, nil))
	return store
}

// convert goes from our types to Pulumi's, as the wire does.
func convert[T any](from any) (to T) {
	body, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(body, &to)
	}
	if err != nil {
		panic(err)
	}
	return to
}

// assemble reads the stack afresh, and puts it to Pulumi's own integrity check.
func assemble(ctx context.Context, store *memstore.Store) (*apitype.DeploymentV3, error) {
	// As if every run had ended, so that their open operations show.
	copied := diy.New(store.Clone()).Records()
	leases, _ := copied.List(ctx, stack.RunsPrefix())
	for _, lease := range leases {
		_ = copied.Delete(ctx, lease.Key, lease.Version)
	}
	ledger, err := claims.Read(ctx, copied, stack, claims.Options{})
	if err != nil {
		return nil, err
	}
	assembled, err := ledger.Snapshot()
	deployment := convert[*apitype.DeploymentV3](assembled)
	return deployment, errors.Join(err, snapshot.VerifyIntegrity(deployment))
}

var nonce = regexp.MustCompile(`#\d+`)

// contents lists what a deployment holds, in no order of its own.
func contents(deployment *apitype.DeploymentV3) (lines []string) {
	add := func(value any) {
		body, _ := json.Marshal(value)
		lines = append(lines, nonce.ReplaceAllString(string(body), ""))
	}
	for _, state := range deployment.Resources {
		slices.Sort(state.Dependencies)
		add(state)
	}
	for _, operation := range deployment.PendingOperations {
		// Operations that reach no cloud are not stored.
		if (&records.State{ResourceV3: operation.Resource}).Manages() {
			add(operation)
		}
	}
	add(deployment.Snippets)
	add(deployment.Extensions)
	return slices.Sorted(slices.Values(lines))
}

// oracle feeds Pulumi's JournalReplayer.
type oracle struct {
	t       *testing.T
	base    *records.Snapshot
	entries []*journal.Entry
	// restarts is set where the one known departure applies: see Journal.rebase.
	restarts bool
}

func (o *oracle) deployment() *apitype.DeploymentV3 {
	// The replayer changes what it is given, so it gets fresh copies each time.
	replayer := backend.NewJournalReplayer(convert[*apitype.DeploymentV3](o.base))
	generate := func() *apitype.DeploymentV3 {
		generated, err := replayer.GenerateDeployment()
		require.NoError(o.t, err)
		return generated.Deployment
	}
	for _, entry := range o.entries {
		require.NoError(o.t, replayer.Add(convert[apitype.JournalEntry](entry)))
		if o.restarts && entry.Kind == apitype.JournalEntryKindRebuiltBaseState {
			replayer = backend.NewJournalReplayer(generate())
		}
	}
	return generate()
}

// After each batch the records equal what the replayer makes of the journal so far, and after each
// single write they pass the integrity check.
func TestRecordsEqualTheReplayers(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seedsToPlay(100)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, store, objects, renames := rand.New(rand.NewPCG(seed, 0)), newStack(t), newCloud(), seed%2 == 0
			var writing sync.Mutex
			store.AroundWrite = func(key string, apply func() error) error {
				writing.Lock()
				defer writing.Unlock()
				err := apply()
				_, broken := assemble(t.Context(), store)
				assert.NoError(t, broken, "after a write of %s", key)
				return err
			}
			p := program{}.evolve(r, 6, true)
			for round := range 5 {
				o := &oracle{t: t, restarts: renames}
				e := &engine{
					ctx: t.Context(), rand: r, session: newSession(store, protocol.Settings{}), cloud: objects,
					refresh: chance(r, 2), destroy: round == 4, failOneIn: 12,
					began: func(base *records.Snapshot) { o.base = base },
					sent: func(batch []*journal.Entry, err error) {
						require.NoError(t, err)
						o.entries = append(o.entries, batch...)
						stored, _ := assemble(t.Context(), store)
						require.Equal(t, contents(o.deployment()), contents(stored), "round %d", round)
					},
				}
				previous := p
				if err := e.run(p); !errors.Is(err, errCloud) {
					require.NoError(t, err)
				}
				if ids := slices.Sorted(maps.Keys(objects.objects)); len(ids) > 0 && chance(r, 3) {
					objects.put(ids[r.IntN(len(ids))], nil)
				}
				// A removed parent renames its children, so a history with no renames keeps its parents.
				for p = p.evolve(r, 4, renames); !renames && !sameParents(previous, p); {
					p = previous.evolve(r, 4, renames)
				}
			}
		})
	}
}

func sameParents(a, b program) bool {
	return !slices.ContainsFunc(b.resources, func(now spec) bool {
		return now.parent != "" && !slices.ContainsFunc(a.resources, func(was spec) bool { return was.key == now.key }) ||
			slices.ContainsFunc(a.resources, func(was spec) bool { return was.key == now.key && was.parent != now.parent })
	}) && !slices.ContainsFunc(a.resources, func(was spec) bool {
		return was.parent != "" && !slices.ContainsFunc(b.resources, func(now spec) bool { return now.key == was.key })
	})
}

// P6, though every secret has new ciphertext in each run.
func TestARunThatChangesNothingWritesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seedsToPlay(30)) {
		r, store, objects := rand.New(rand.NewPCG(seed, 1)), newStack(t), newCloud()
		p := program{}.evolve(r, 12, true)
		up := func(refresh bool) int {
			before := store.Writes()
			e := &engine{ctx: t.Context(), rand: r, session: newSession(store, protocol.Settings{}), cloud: objects, refresh: refresh}
			require.NoError(t, e.run(p))
			return store.Writes() - before
		}
		require.NotZero(t, up(false))
		require.Zero(t, up(false)+up(true), "seed %d", seed)
	}
}

// The entries that the model engine does not make.
func TestRareEntriesMeanWhatTheyDoToTheReplayer(t *testing.T) {
	t.Parallel()
	store, r := newStack(t), rand.New(rand.NewPCG(1, 2))
	p := program{resources: []spec{{key: "a", name: "a", component: true}, {key: "b", name: "b", parent: "a"}, {key: "c", name: "c", deps: []string{"b"}}}}
	require.NoError(t, (&engine{ctx: t.Context(), rand: r, session: newSession(store, protocol.Settings{}), cloud: newCloud()}).run(p))

	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.JournalVersion = journal.Version
	session := newSession(store, protocol.Settings{})
	update, base, err := session.Runs.Begin(t.Context(), stack, request)
	require.NoError(t, err)
	revealMarkers(base)
	at := func(name string) int64 {
		return int64(slices.IndexFunc(base.Resources, func(s *records.State) bool { return s.URN.Name() == name }))
	}
	moved, dependent := *base.Resources[at("b")], *base.Resources[at("c")]
	moved.URN, moved.ExtensionRef = moved.URN.Rename("migrated"), "ref"
	dependent.Dependencies = append(dependent.Dependencies[:0:0], moved.URN)
	migration := &journal.Entry{States: []*records.State{&moved}, BaseStatePatches: []journal.BasePatch{{Index: at("c"), State: &dependent}}}
	migration.Kind = apitype.JournalEntryKindStateMigration
	for i := range int64(len(base.Resources)) {
		item := apitype.JournalLayoutItem{BaseIndex: &i}
		if i == at("b") {
			item = apitype.JournalLayoutItem{StateIndex: new(int64(0))}
		}
		migration.Layout = append(migration.Layout, item)
	}
	snippets := func(uuids ...string) *journal.Entry {
		entry := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSnippets}}
		for _, uuid := range uuids {
			entry.Snippets = append(entry.Snippets, records.Snippet{SnippetV1: apitype.SnippetV1{UUID: uuid, Code: "x = 1"}})
		}
		return entry
	}
	o := &oracle{t: t, base: base}
	for i, entry := range []*journal.Entry{
		snippets("z", "a"), snippets("a"),
		{
			JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindExtensionParameterize, ExtensionRef: new(apitype.ExtensionRef("ref"))},
			Extension:    convert[any](apitype.Extension{Name: "n", Version: "1.0.0", Value: []byte("blob")}),
		},
		migration,
		// With --run-program, a refresh's drop is a success with no state.
		{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSuccess, IsRefresh: true, RemoveOld: new(at("b")), RequiresByteString: true}},
	} {
		entry.Version, entry.SequenceID = 2, int64(i+1)
		require.NoError(t, update.Journal(t.Context(), []*journal.Entry{entry}))
		o.entries = append(o.entries, entry)
		stored, err := assemble(t.Context(), store)
		require.NoError(t, err)
		require.Equal(t, contents(o.deployment()), contents(stored), entry.Kind)
	}
	require.NoError(t, update.Complete(t.Context(), apitype.UpdateStatusSucceeded))
	exported, err := session.Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	deployment, err := exported.Deployment()
	require.NoError(t, err)
	require.Equal(t, []string{"byteString", "snippets-prototype"}, deployment.Features)
}

// startSession gives the session whichever of the optional parts the job has.
func startSession(backend diy.Backend, job session.Job, settings protocol.Settings) *session.Session {
	options := session.Options{Backend: backend, Job: job, Settings: settings}
	options.Plugins, _ = job.(provider.Finder)
	if cli, ok := job.(interface{ InterruptStalled(context.Context) }); ok {
		options.Interrupt = cli.InterruptStalled
	}
	return session.New(options)
}

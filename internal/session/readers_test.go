package session_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

var webStack = records.Stack{Project: "web", Name: "dev"}

func serverOf(reader records.Stack) resource.URN {
	return resource.NewURN(tokens.QName(reader.Name), tokens.PackageName(reader.Project), "", "test:index:Server", "server")
}

// readerState has a server that takes value from the output "id" of the stack that it reads. With no such stack it has no reference.
func readerState(reader records.Stack, reads, value string) *records.Snapshot {
	root := apitype.ResourceV3{URN: reader.RootURN(), Type: resource.RootStackType}
	server := apitype.ResourceV3{URN: serverOf(reader), Type: "test:index:Server", Custom: true, ID: resource.ID("i-" + reader.Name), Inputs: map[string]any{"in": value}}
	states := []*records.State{{ResourceV3: root}}
	if reads != "" {
		const kind = "pulumi:pulumi:StackReference"
		reference := apitype.ResourceV3{
			URN: resource.NewURN(tokens.QName(reader.Name), tokens.PackageName(reader.Project), "", kind, "other"), Type: kind, Custom: true, External: true,
			ID: resource.ID(reads), Inputs: map[string]any{"name": reads}, Outputs: map[string]any{"outputs": map[string]any{"id": value, "spare": "unused"}},
		}
		server.PropertyDependencies = map[resource.PropertyKey][]resource.URN{"in": {reference.URN}}
		states = append(states, &records.State{ResourceV3: reference})
	}
	return &records.Snapshot{Secrets: &passphrase, Resources: append(states, &records.State{ResourceV3: server})}
}

func addReader(t *testing.T, store *memstore.Store, reader records.Stack, reads, value string) {
	t.Helper()
	require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), reader, nil))
	require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), reader, readerState(reader, reads, value)))
}

// indexIn lists the keys of the index of readers.
func indexIn(t *testing.T, store *memstore.Store) (keys []string) {
	for _, key := range keysOf(t, store) {
		if key, ok := strings.CutPrefix(key, diy.RecordsPrefix+"readers/"); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// listener is a job that keeps what it is shown, and a way to the store that keeps the requests.
type listener struct {
	agent
	mu                        sync.Mutex
	lines, progress, requests []string
	// delay is how long each request takes.
	delay time.Duration
}

func (l *listener) keep(list *[]string, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, text)
}

func (l *listener) Notify(_ context.Context, text string)   { l.keep(&l.lines, text) }
func (l *listener) Progress(_ context.Context, text string) { l.keep(&l.progress, text) }

func (l *listener) session(store stores.Store, settings protocol.Settings) *session.Session {
	return startSession(diy.New(storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
		l.keep(&l.requests, request.Operation+" "+strings.TrimPrefix(request.Key, diy.RecordsPrefix))
		time.Sleep(l.delay)
		return send(ctx)
	})), l, settings)
}

func (l *listener) requestsWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(l.requests), func(request string) bool { return !strings.Contains(request, text) })
}

// readStack is the stack with two queues, of which webStack uses the first.
type readStack struct {
	store   *memstore.Store
	objects *cloud
	id      string
}

func (r readStack) program(id any, queues ...spec) program {
	return program{resources: queues, outputs: map[string]any{"id": id, "spare": "unused"}}
}

var usedQueue, spareQueue = spec{key: "b", name: "b"}, spec{key: "c", name: "c"}

func newReadStack(t *testing.T) readStack {
	r := readStack{store: newStack(t), objects: newCloud()}
	require.NoError(t, deploy(sessionOn(r.store), r.objects, program{resources: []spec{usedQueue}}))
	for id := range r.objects.objects {
		r.id = id
	}
	require.NoError(t, deploy(sessionOn(r.store), r.objects, r.program(r.id, usedQueue, spareQueue)))
	addReader(t, r.store, webStack, stack.QualifiedName(), r.id)
	return r
}

func TestAnUpdateWarnsOfItsReadersOrIsRefusedBeforeTheStep(t *testing.T) {
	t.Parallel()
	queue := string(urnOf("", queueType, "b"))
	for name, c := range map[string]struct {
		next    func(readStack) program
		destroy bool
		want    []string
	}{
		"a delete":         {next: func(r readStack) program { return r.program(r.id, spareQueue) }, want: []string{"delete " + queue}},
		"a replacement":    {next: func(r readStack) program { return r.program(r.id, spec{key: "b", name: "b", zone: 1}, spareQueue) }, want: []string{"replace " + queue}},
		"a changed output": {next: func(r readStack) program { return r.program("other", usedQueue, spareQueue) }, want: []string{"change id"}},
		"a removed output": {next: func(r readStack) program { return r.program(nil, usedQueue, spareQueue) }, want: []string{"remove id"}},
		"a destroy":        {next: func(readStack) program { return program{} }, destroy: true, want: []string{"remove id", "delete " + queue}},
		"what nobody reads": {next: func(r readStack) program {
			return program{resources: []spec{usedQueue}, outputs: map[string]any{"id": r.id}}
		}},
	} {
		for _, noBreak := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", ", noBreak), func(t *testing.T) {
				r, job := newReadStack(t), &listener{}
				s := job.session(r.store, protocol.Settings{Guards: protocol.Guards{NoBreak: noBreak}})
				made := r.objects.made
				err := (&engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: s, cloud: r.objects, destroy: c.destroy}).run(c.next(r))
				var got []string
				for _, risk := range s.Close(t.Context()).AtRisk {
					require.Equal(t, []any{webStack, serverOf(webStack)}, []any{risk.Reader, risk.Resource})
					got = append(got, risk.Change+" "+risk.Uses)
				}
				require.Equal(t, c.want, got)
				require.Equal(t, []string{"get readers/shop/dev/web/dev"}, job.requestsWith("web/dev"), "the reader is never opened")
				if !noBreak || c.want == nil {
					require.NoError(t, err)
					require.Equal(t, len(c.want), strings.Count(strings.Join(job.lines, "\n"), "which stack web/dev uses in "+string(serverOf(webStack))))
					return
				}
				require.True(t, refusal.Is(err, refusal.GuardRefused), "%v", err)
				require.ErrorContains(t, err, string(serverOf(webStack)))
				require.Equal(t, []int{made, 2}, []int{r.objects.made, len(r.objects.objects)})
				outputs, err := sessionOn(r.store).Stacks.Outputs(t.Context(), stack)
				require.NoError(t, err)
				require.Equal(t, r.id, outputs.Outputs["id"])
			})
		}
	}
}

func TestARunsRequestsDoNotGrowWithTheStacks(t *testing.T) {
	t.Parallel()
	requestsAmong := func(others int, next func(readStack) program) (all int, ofIndex []string) {
		synctest.Test(t, func(t *testing.T) {
			r, job := newReadStack(t), &listener{}
			for i := range others {
				addReader(t, r.store, records.Stack{Project: "shop", Name: fmt.Sprint("dev", i)}, webStack.QualifiedName(), "x")
			}
			require.NoError(t, deploy(job.session(r.store, protocol.Settings{}), r.objects, next(r)))
			all, ofIndex = len(job.requests), job.requestsWith("readers/")
		})
		return all, ofIndex
	}
	deletes := func(r readStack) program { return r.program(nil, spareQueue) }
	few, ofIndex := requestsAmong(0, deletes)
	many, _ := requestsAmong(50, deletes)
	require.Equal(t, few, many)
	require.Equal(t, []string{"list readers/shop/dev/", "get readers/shop/dev/web/dev"}, ofIndex)

	_, ofIndex = requestsAmong(0, func(r readStack) program {
		p := r.program(r.id, spec{key: "b", name: "b", value: 1}, spareQueue, spec{key: "d", name: "d"})
		p.outputs["new"] = "x"
		return p
	})
	require.Empty(t, ofIndex, "a run that only creates, updates and adds outputs has no use for the index")
}

func TestTheIndexFollowsItsReader(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), newStack(t)
	const entry = "shop/dev/web/dev"
	then := func(err error, want ...string) {
		t.Helper()
		require.NoError(t, err)
		require.Equal(t, want, indexIn(t, store))
	}
	imports := func(s *session.Session, reads, value string) error {
		return s.Stacks.Import(ctx, webStack, readerState(webStack, reads, value))
	}
	addReader(t, store, webStack, stack.QualifiedName(), "q-1")
	then(nil, entry)

	job, renumbered := &listener{}, readerState(webStack, stack.QualifiedName(), "q-1")
	renumbered.Resources[2].ID = "i-2"
	then(job.session(store, protocol.Settings{}).Stacks.Import(ctx, webStack, renumbered), entry)
	require.Equal(t, []string{"get readers/" + entry}, job.requestsWith("readers/"), "an entry that is right is not written again")

	then(imports(sessionOn(store), "", "q-1"))
	then(imports(sessionOn(store), "organization/not/here", "q-1"))
	request := protocol.RestoreRequest{Stack: webStack, To: protocol.Point{Run: 2}}
	plan, err := sessionOn(store).Stacks.Restore(ctx, request)
	require.NoError(t, err)
	request.Confirmed = plan.Digest
	_, err = sessionOn(store).Stacks.Restore(ctx, request)
	then(err, entry)

	_, err = sessionOn(store).Stacks.Eject(ctx, protocol.HandoverRequest{Stack: webStack})
	then(err)
	_, err = sessionOn(store).Stacks.Reindex(ctx)
	then(err)
	_, err = sessionOn(store).Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: webStack})
	then(err, entry)

	renamed := records.Stack{Project: "web", Name: "prod"}
	then(sessionOn(store).Stacks.Rename(ctx, webStack, renamed), "shop/dev/web/prod")
	status, err := sessionOn(store).Stacks.StatusWithReaders(ctx, stack)
	require.NoError(t, err)
	require.Equal(t, []resource.URN{serverOf(renamed)}, status.Readers[0].Resources)
	then(sessionOn(store).Stacks.RemoveStack(ctx, renamed, true))
}

func TestTheLastOfTwoCommandsIndexesTheChangesOfBoth(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), newStack(t)
	addReader(t, store, webStack, stack.QualifiedName(), "q-1")
	slow := sessionOn(store)
	state, err := slow.Stacks.Export(ctx, webStack)
	require.NoError(t, err)
	require.NoError(t, sessionOn(store).Stacks.Import(ctx, webStack, readerState(webStack, stack.QualifiedName(), "q-2")))
	want, err := sessionOn(store).Store.Readers(ctx, stack)
	require.NoError(t, err)

	const kind = "test:index:Site"
	state.Resources = append(state.Resources, &records.State{ResourceV3: apitype.ResourceV3{URN: resource.NewURN("dev", "web", "", kind, "site"), Type: kind}})
	require.NoError(t, slow.Stacks.Import(ctx, webStack, state))
	got, err := sessionOn(store).Store.Readers(ctx, stack)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAHostThatServesOneStackKnowsItsReadersAndOpensNone(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), newReadStack(t)
	limited := func() *session.Session {
		return session.New(session.Options{Backend: diy.New(r.store), Job: agent{}, Rights: &access.Rights{Level: access.Admin, Stacks: access.Stacks{stack.String()}}})
	}
	found, err := limited().Stacks.Find(ctx, "server")
	require.NoError(t, err)
	require.Equal(t, []int{1, 0, 0}, []int{found.Searched, len(found.Matches), len(found.Failures)})
	result, err := limited().Stacks.Reindex(ctx)
	require.NoError(t, err)
	require.Equal(t, []int{0, 0}, []int{result.Changed, len(result.Failures)})
	s := limited()
	require.NoError(t, deploy(s, r.objects, r.program(r.id, spareQueue)))
	require.Len(t, s.Close(ctx).AtRisk, 1)
}

func TestAKilledMoveLeavesTheIndexRightOnceItIsFinished(t *testing.T) {
	t.Parallel()
	ctx, inRecords := context.Background(), newStack(t)
	addReader(t, inRecords, webStack, stack.QualifiedName(), "q-1")
	eject := func(store *memstore.Store) error {
		_, err := sessionOn(store).Stacks.Eject(ctx, protocol.HandoverRequest{Stack: webStack})
		return err
	}
	adopt := func(store *memstore.Store) error {
		_, err := sessionOn(store).Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: webStack})
		return err
	}
	killAtEveryWrite(t, inRecords, eject, func(t *testing.T, store *memstore.Store) {
		require.NoError(t, eject(store))
		require.Empty(t, indexIn(t, store))
	})
	require.NoError(t, eject(inRecords))
	killAtEveryWrite(t, inRecords, adopt, func(t *testing.T, store *memstore.Store) {
		require.NoError(t, adopt(store))
		require.Equal(t, []string{"shop/dev/web/dev"}, indexIn(t, store))
	})
}

func TestReindexMendsAnIndexThatCouldNotBeWrittenOrRead(t *testing.T) {
	t.Parallel()
	ctx, r, job := t.Context(), newReadStack(t), &listener{}
	missing, gone := records.Stack{Project: "web", Name: "missing"}, records.Stack{Project: "web", Name: "gone"}
	addReader(t, r.store, gone, stack.QualifiedName(), r.id)
	r.store.AroundWrite = func(key string, apply func() error) error {
		if strings.Contains(key, "/readers/") {
			return errTimeout
		}
		return apply()
	}
	addReader(t, r.store, missing, stack.QualifiedName(), r.id)
	require.NoError(t, job.session(r.store, protocol.Settings{}).Stacks.RemoveStack(ctx, gone, true))
	require.Contains(t, strings.Join(job.lines, "\n"), "plunge reindex")
	r.store.AroundWrite = nil
	const key = diy.RecordsPrefix + "readers/shop/dev/web/dev"
	stored, err := r.store.Get(ctx, key)
	require.NoError(t, err)
	_, err = r.store.Update(ctx, key, []byte("{"), stored.Version)
	require.NoError(t, err)

	next := r.program(r.id, usedQueue)
	err = deploy(newSession(r.store, protocol.Settings{Guards: protocol.Guards{NoBreak: true}}), r.objects, next)
	require.ErrorContains(t, err, "cannot tell which stacks use stack shop/dev: readers/shop/dev/web/dev is damaged")
	require.NoError(t, deploy(job.session(r.store, protocol.Settings{}), r.objects, next))
	require.Contains(t, strings.Join(job.lines, "\n"), "the index of readers cannot be read")

	for _, changes := range []int{3, 0} {
		result, err := sessionOn(r.store).Stacks.Reindex(ctx)
		require.NoError(t, err)
		require.Equal(t, changes, result.Changed)
		require.Equal(t, []string{"shop/dev/web/dev", "shop/dev/web/missing"}, indexIn(t, r.store))
	}
	mended, err := r.store.Get(ctx, key)
	require.NoError(t, err)
	require.Equal(t, stored.Body, mended.Body)
}

// The clock is the test's own, on which only a request takes time.
func TestFiveHundredStacksAreReadInParallelWithProgress(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 500 stacks")
	}
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), newStack(t)
		for i := range 499 {
			addReader(t, store, records.Stack{Project: "web", Name: fmt.Sprint("s", i)}, stack.QualifiedName(), "q-1")
		}
		for name, command := range map[string]func(*session.Session){
			"find": func(s *session.Session) {
				found, err := s.Stacks.Find(ctx, "i-s77")
				require.NoError(t, err)
				require.Len(t, found.Matches, 1)
				require.Equal(t, []any{"web/s77", 500}, []any{found.Matches[0].Stack, found.Searched})
			},
			"graph": func(s *session.Session) {
				graph, err := s.Stacks.Graph(ctx)
				require.NoError(t, err)
				require.Equal(t, 499, strings.Count(graph.Mermaid(), " --> s1\n"))
			},
			"reindex": func(s *session.Session) {
				result, err := s.Stacks.Reindex(ctx)
				require.NoError(t, err)
				require.Equal(t, []int{500, 0, 0}, []int{result.Stacks, result.Changed, len(result.Failures)})
			},
		} {
			job, start := &listener{delay: time.Millisecond}, time.Now()
			command(job.session(store, protocol.Settings{}))
			require.Less(t, time.Since(start), time.Duration(len(job.requests))*job.delay/10, name)
			require.Contains(t, strings.Join(job.progress, "\n"), " stacks: 250 of 500\n", name)
			require.Empty(t, job.progress[len(job.progress)-1], name)
		}
	})
}

func TestAReaderThatIsGrantedOnlyTheOutputsIsIndexed(t *testing.T) {
	t.Parallel()
	for _, outputs := range []access.Stacks{nil, {stack.String()}} {
		ctx, store := t.Context(), newStack(t)
		addReader(t, store, webStack, "organization/none/none", "q-0")
		rights := access.Rights{Level: access.Update, Stacks: access.Stacks{webStack.String()}, Outputs: outputs}
		limited := session.New(session.Options{Backend: diy.New(store), Job: agent{}, Rights: &rights})
		require.NoError(t, limited.Stacks.Import(ctx, webStack, readerState(webStack, stack.QualifiedName(), "q-1")))
		found, err := sessionOn(store).Store.Readers(ctx, stack)
		require.NoError(t, err)
		require.Len(t, found, len(outputs))
		_, err = limited.Store.Readers(ctx, stack)
		require.True(t, refusal.Is(err, refusal.StackNotAllowed), "%v", err)
	}
}

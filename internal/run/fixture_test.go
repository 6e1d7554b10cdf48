package run

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

const (
	queueType    = "aws:sqs/queue:Queue"
	providerType = "pulumi:providers:aws"
	providerID   = "provider-1"

	creating = apitype.OperationTypeCreating
	updating = apitype.OperationTypeUpdating
	deleting = apitype.OperationTypeDeleting

	continueOnError = "continue-on-error"
)

var (
	dev        = records.Stack{Project: "shop", Name: "dev"}
	passphrase = apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"v1:test"}`)}
	// unmarked turns markers off, so that a step needs no provider to read them.
	unmarked  = protocol.Settings{NoMarkers: true}
	errOutage = errors.New("the store is away")
)

// job stands in for the side that has the key and the terminal. It keeps the lines that the user is shown.
type job struct {
	mu    sync.Mutex
	lines []string
}

func (*job) StackOpened(context.Context, records.Stack, apitype.SecretsProvidersV1) error { return nil }

func (*job) NewSecrets(context.Context, records.Stack) (apitype.SecretsProvidersV1, error) {
	return passphrase, nil
}

func (*job) Decrypt(_ context.Context, _ apitype.SecretsProvidersV1, text string) (string, error) {
	return text, nil
}

func (*job) Encrypt(_ context.Context, _ apitype.SecretsProvidersV1, text string) (string, error) {
	return text, nil
}

func (*job) Progress(context.Context, string) {}

func (j *job) Notify(_ context.Context, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, text)
}

func (j *job) shown() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

// world is a store whose stack has a provider and the queues a and b. Time in it is synctest's.
type world struct {
	t     *testing.T
	store *memstore.Store
	// failing, if set, is a part of the keys whose writes fail.
	failing  atomic.Pointer[string]
	sequence int64
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, store: memstore.New()}
		w.store.AroundWrite = func(key string, apply func() error) error {
			if part := w.failing.Load(); part != nil && strings.Contains(key, *part) {
				return errOutage
			}
			return apply()
		}
		first := w.cli(unmarked)
		require.NoError(t, stackops.New(first.Store).CreateStack(t.Context(), dev, nil))
		w.create(providerState(), queue("a", "id-a"), queue("b", "id-b"))
		test(t, w)
	})
}

// create adds resources to the stack, in an update of its own.
func (w *world) create(states ...*records.State) {
	r := w.cli(unmarked).start(apitype.UpdateUpdate)
	for i, state := range states {
		w.send(r, w.begin(int64(i+1), creating, new(*state)))
		w.send(r, w.success(int64(i+1), state))
	}
	require.NoError(w.t, complete(r))
}

// cli is one CLI process.
type cli struct {
	*Runner
	t          *testing.T
	job        job
	interrupts atomic.Int32
}

func (w *world) cli(settings protocol.Settings) *cli {
	c, log := &cli{t: w.t}, slog.New(slog.DiscardHandler)
	settings.NoListers = true
	report := outcome.New(&c.job, func(error) {}, log)
	store := stacks.NewStore(diy.New(w.store), stacks.Options{
		Job: &c.job, Settings: settings, Report: report, Log: log,
	})
	providers := provider.NewSet(report, log, true)
	c.Runner = &Runner{
		Store: store, Providers: providers, Interceptor: intercept.New(store, providers),
		Interrupt: func(context.Context) { c.interrupts.Add(1) },
	}
	w.t.Cleanup(func() { c.Close(context.Background()) })
	return c
}

func request(kind apitype.UpdateKind, flags ...string) apitype.BeginUpdateRequest {
	request := apitype.BeginUpdateRequest{UpdateKind: kind}
	request.JournalVersion, request.Program.Metadata.Environment = journal.Version, map[string]string{}
	for _, flag := range flags {
		request.Program.Metadata.Environment["pulumi.flag."+flag] = "true"
	}
	return request
}

// previewOfUp is the request for the preview with which `up` starts.
func previewOfUp() apitype.BeginUpdateRequest {
	preview := request(apitype.UpdateUpdate)
	preview.Program.Options.DryRun = true
	return preview
}

func (c *cli) start(kind apitype.UpdateKind, flags ...string) *Run {
	return c.startWith(request(kind, flags...))
}

func (c *cli) startWith(request apitype.BeginUpdateRequest) *Run {
	c.t.Helper()
	r, _, err := c.Begin(c.t.Context(), dev, request)
	require.NoError(c.t, err)
	return r
}

func (c *cli) outcome() protocol.Outcome { return c.Store.Report.Outcome() }

func (c *cli) warnings() string { return strings.Join(c.outcome().Warnings, "\n") }

func complete(r *Run) error { return r.Complete(context.Background(), apitype.UpdateStatusSucceeded) }

// plugin is a provider's process, to which no call is made.
type plugin struct {
	provider.Plugin
	isAttached bool
}

func (p plugin) Attached() bool { return p.isAttached }

func (plugin) Path() string { return "bin/pulumi-resource-aws" }

// configure does what the provider hooks do when the engine configures the queues' provider during a run.
func configure(r *Run, p plugin) {
	r.update.Providers.New(p).NoteConfigured(&rpc.ConfigureRequest{Urn: new(string(providerState().URN)), Id: new(providerID)}, r.ID())
}

func urnOf(token tokens.Type, name string) resource.URN {
	return resource.NewURN("dev", "shop", "", token, name)
}

func queueURN(name string) resource.URN { return urnOf(queueType, name) }

func providerState() *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: urnOf(providerType, "default"), Type: providerType, Custom: true, ID: providerID}}
}

func queue(name string, id resource.ID) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: queueURN(name), Type: queueType, Custom: true, ID: id, Provider: string(providerState().URN) + "::" + providerID,
		Inputs: map[string]any{"name": name},
	}}
}

func component() *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: urnOf("my:index:Site", "site"), Type: "my:index:Site"}}
}

// position is where a run's starting state has a resource, or -1. Entries refer to old states by that.
func position(r *Run, name string) *int64 {
	return new(int64(slices.IndexFunc(r.update.Base.Resources, func(state *records.State) bool { return state.URN.Name() == name })))
}

func (w *world) entry(kind apitype.JournalEntryKind, operation int64, state *records.State) *journal.Entry {
	w.sequence++
	return &journal.Entry{JournalEntry: apitype.JournalEntry{Version: 1, Kind: kind, SequenceID: w.sequence, OperationID: operation}, State: state}
}

func (w *world) begin(operation int64, kind apitype.OperationType, state *records.State) *journal.Entry {
	entry := w.entry(apitype.JournalEntryKindBegin, operation, nil)
	entry.Operation = &records.Operation{Type: kind, Resource: state}
	return entry
}

func (w *world) success(operation int64, state *records.State) *journal.Entry {
	return w.entry(apitype.JournalEntryKindSuccess, operation, state)
}

// successOver is a result that takes the place of an old state, or only removes that if state is nil.
func (w *world) successOver(old *int64, operation int64, state *records.State) *journal.Entry {
	entry := w.success(operation, state)
	entry.RemoveOld = old
	return entry
}

func (w *world) failure(operation int64, state *records.State) *journal.Entry {
	return w.entry(apitype.JournalEntryKindFailure, operation, state)
}

// unknown is an entry of a kind that plunge does not know, and so fails the run.
func (w *world) unknown() *journal.Entry { return w.entry(99, 0, nil) }

func (w *world) reply(r *Run, entries ...*journal.Entry) error {
	return r.Journal(w.t.Context(), entries)
}

// send sends a batch that must be acknowledged.
func (w *world) send(r *Run, entries ...*journal.Entry) {
	w.t.Helper()
	require.NoError(w.t, w.reply(r, entries...))
}

// record reads a queue's record from the store. It returns nil if there is none.
func (w *world) record(name string) *records.Record {
	record, err := w.cli(unmarked).Store.ReadRecord(w.t.Context(), dev, records.KindResource, string(queueURN(name)))
	require.NoError(w.t, err)
	return record
}

func (w *world) storedIDs(name string) (ids []resource.ID) {
	if record := w.record(name); record != nil {
		for _, state := range record.States {
			ids = append(ids, state.ID)
		}
	}
	return ids
}

func (w *world) failWritesOf(name string) {
	w.failing.Store(new(dev.Key(records.KindResource, string(queueURN(name)))))
}

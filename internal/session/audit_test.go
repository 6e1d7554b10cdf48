package session_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// auditor is the store, the job and the provider of an audit. It logs each request, and fails the test at a write.
type auditor struct {
	agent
	stores.Store
	t      *testing.T
	memory *memstore.Store
	cloud  *cloud
	// onRead may fail a Read.
	onRead func() error

	mu  sync.Mutex
	log []string
}

var auditedProvider = records.State{ResourceV3: apitype.ResourceV3{
	URN: "urn:pulumi:dev::shop::" + providerType + "::default", Type: providerType, Custom: true, ID: "p",
}}

func newAuditor(t *testing.T) *auditor {
	a := &auditor{t: t, memory: newStack(t), cloud: newCloud(), onRead: func() error { return nil }}
	a.put(&records.Record{Kind: records.KindResource, URN: auditedProvider.URN, Ownership: &records.Ownership{By: records.ByRecord}, States: []*records.State{&auditedProvider}})
	return a
}

func (a *auditor) put(record *records.Record) {
	body, err := record.Encode()
	require.NoError(a.t, err)
	key := diy.RecordsPrefix + record.KeyIn(stack)
	if old, absent := a.memory.Get(context.Background(), key); absent != nil {
		_, err = a.memory.Create(context.Background(), key, body)
	} else {
		_, err = a.memory.Update(context.Background(), key, body, old.Version)
	}
	require.NoError(a.t, err)
}

// queue makes an object and its record. The cloud returns a secret as plain text.
func (a *auditor) queue(name string, secret bool) *records.Record {
	urn := resource.URN("urn:pulumi:dev::shop::" + queueType + "::" + name)
	properties := func(value any) map[string]any {
		return map[string]any{"value": value, "tags": map[string]any{markers.StackKey: "shop/dev", markers.URNKey: queueType + "::" + name}}
	}
	stored := properties("hunter2")
	if a.cloud.put(name, properties("hunter2")); secret {
		stored = properties(map[string]any{sig.Key: sig.Secret, "ciphertext": `"hunter2"#1`})
	}
	record := &records.Record{Kind: records.KindResource, URN: urn, Ownership: &records.Ownership{By: records.ByMarker}, States: []*records.State{{ResourceV3: apitype.ResourceV3{
		URN: urn, Type: queueType, Custom: true, ID: resource.ID(name), Provider: string(auditedProvider.URN) + "::p", Inputs: stored, Outputs: stored,
	}}}}
	a.put(record)
	return record
}

func (a *auditor) drift(id string) {
	object := a.cloud.get(id)
	object["value"] = "hunter3"
	a.cloud.put(id, object)
}

func (a *auditor) audit(urn resource.URN) report.Audit {
	a.log = nil
	found, err := startSession(diy.New(a), a, protocol.Settings{}).Objects.Audit(a.t.Context(), protocol.AuditRequest{Stack: stack, Resource: urn})
	require.NoError(a.t, err)
	return found
}

func (a *auditor) note(request string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.log = append(a.log, request)
}

// Get and List are all that the store has: a write would panic.
func (a *auditor) Get(ctx context.Context, key string) (stores.Object, error) {
	name, _, _ := strings.Cut(strings.TrimPrefix(key, diy.RecordsPrefix+stack.Prefix()), "-")
	a.note("get " + name)
	return a.memory.Get(ctx, key)
}

func (a *auditor) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	a.note("list " + prefix)
	return a.memory.List(ctx, prefix)
}

func (a *auditor) FindPlugin(context.Context, protocol.PluginSpec) (provider.Plugin, error) {
	return auditedPlugin{plugin{cloud: a.cloud}, a}, nil
}

type auditedPlugin struct {
	plugin
	*auditor
}

func (p auditedPlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return rpc.NewResourceProviderClient(p), "", nil
}

func (p auditedPlugin) ListMarked(context.Context, listers.Request) (listing listers.Listing, _ error) {
	p.note("ListMarked")
	return listing, nil
}

func (auditedPlugin) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.New("an audit needs no stream")
}

// Invoke sees each call, whatever its method.
func (p auditedPlugin) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	p.note(strings.TrimPrefix(method, "/pulumirpc.ResourceProvider/"))
	switch request := request.(type) {
	case *rpc.ReadRequest:
		live := p.plugin.cloud.read(request)
		live.Inputs = live.Properties
		proto.Merge(reply.(proto.Message), live)
		return p.onRead()
	case *rpc.GetMappingRequest:
		mapping, _ := p.GetMapping(ctx, request)
		proto.Merge(reply.(proto.Message), mapping)
	case *rpc.DiffRequest:
		return status.Error(codes.Unimplemented, "")
	}
	return nil
}

func TestAuditingOneResourceCostsTwoRecordsAndOneRead(t *testing.T) {
	t.Parallel()
	a := newAuditor(t)
	open, sealed := a.queue("open", false), a.queue("sealed", true)
	const record, provider, storeID = "get resources/open", "get resources/default", "get .pulumi/plunge"

	require.Equal(t, report.Clean, a.audit(open.URN).Result)
	require.Equal(t, []string{record, provider, storeID, "Handshake", "Configure", "Read"}, a.log)

	require.Equal(t, report.Clean, a.audit(sealed.URN).Result)
	require.Equal(t, []string{"get resources/sealed", provider, "get secrets", storeID, "Handshake", "Configure", "Read"}, a.log)

	// A finding is put to the provider, and stands only if the record has stood still.
	a.drift("open")
	require.Equal(t, report.Findings, a.audit(open.URN).Result)
	require.Equal(t, []string{record, provider, storeID, "Handshake", "Configure", "Read", "Diff", record}, a.log)

	a.drift("sealed")
	require.Equal(t, []report.Property{{Path: "value", Secret: true}}, a.audit(sealed.URN).Objects[0].Properties)
	a.onRead = func() error { return errors.New("the value hunter2 is invalid") }
	require.Equal(t, "the value [secret] is invalid", a.audit(sealed.URN).Objects[0].Detail)
}

func TestAuditTellsALiveRunFromADeadOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := newAuditor(t)
		record := a.queue("a", false)
		a.drift("a")
		state := func() report.State { return a.audit("").Objects[0].State }

		// A run begins and ends between the reading of the record and of the object.
		a.onRead = func() error { a.put(record); return nil }
		require.Equal(t, report.Changing, state())
		a.onRead = func() error { return nil }
		require.Equal(t, report.Drifted, state())

		// Its clock is a year out, and it is slow to renew.
		other := &records.Record{Kind: records.KindRun, Name: "other", Runner: &records.Runner{Started: time.Now().AddDate(-1, 0, 0)}}
		record.Claim, record.Pending = &records.Claim{Run: "other"}, []records.Operation{{Type: apitype.OperationTypeUpdating, Resource: record.States[0], Run: "other"}}
		a.put(other)
		a.put(record)
		time.AfterFunc(lease.Timeout-time.Second, func() { a.put(other) })
		require.Equal(t, report.Changing, state())

		began := time.Now()
		require.Equal(t, report.Drifted, state())
		require.GreaterOrEqual(t, time.Since(began), lease.Timeout)
	})
}

func TestAuditDoubtsWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	a := newAuditor(t)
	for _, name := range []string{"a", "b", "c"} {
		a.queue(name, false)
		a.cloud.put(name, nil)
	}
	interruptedCreates := a.queue("d", false)
	interruptedCreates.States, interruptedCreates.Pending = nil, []records.Operation{{Type: apitype.OperationTypeCreating, Resource: interruptedCreates.States[0], Run: "ended"}}
	a.put(interruptedCreates)
	found := a.audit("")
	require.Equal(t, 3, found.Counts[report.Gone])
	require.Contains(t, found.Objects[0].Detail, "the right account")
	require.Equal(t, report.Unknown, found.Objects[3].State)
	require.Contains(t, found.Objects[3].Detail, "a run ended while creating it")
	require.Len(t, slices.DeleteFunc(a.log, func(request string) bool { return request != "Configure" && request != "ListMarked" }), 2)
}

func TestStatusAndAuditOfAHalfReplacedResource(t *testing.T) {
	t.Parallel()
	a := newAuditor(t)
	record := a.queue("a", false)
	old := *record.States[0]
	old.ID, old.Delete = "old", true
	// A refresh has found the markers gone.
	record.States[0].Outputs = nil
	record.States = append(record.States, &old)
	record.States[0].Modified = new(time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC))
	record.Claim = &records.Claim{Run: "ended", Runner: records.Runner{User: "ana", Host: "laptop"}}
	a.put(record)
	found, err := startSession(diy.New(a), nil, protocol.Settings{}).Stacks.Status(t.Context(), stack)
	require.NoError(t, err)
	require.Equal(t, report.Counts{Resources: 2, Unmarked: 1, PendingDeletes: 1}, found.Counts)
	require.Contains(t, found.Text(report.Screen{}), "pending: the delete of old")
	require.Contains(t, found.Text(report.Screen{}), "Last changed 2026-03-04 05:06 UTC, by ana@laptop.")

	gone := a.audit(record.URN).Objects[1]
	require.Equal(t, []any{report.Gone, "old", true, 1}, []any{gone.State, gone.ID, gone.PendingDelete, len(gone.Remedies)})
}

package session_test

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

// script is an update whose requests a test sends one by one, through the HTTP backend.
type script struct {
	t        *testing.T
	store    *memstore.Store
	session  *session.Session
	handler  http.Handler
	update   *run.Run
	base     *records.Snapshot
	provider *intercept.Provider
	sequence int64
}

// twoQueues is a stack that has the queues a and b.
func twoQueues(t *testing.T) (*memstore.Store, *cloud) {
	store, objects := newStack(t), newCloud()
	p := program{resources: []spec{{key: "a", name: "a"}, {key: "b", name: "b"}}}
	require.NoError(t, (&engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: sessionOn(store), cloud: objects}).run(p))
	return store, objects
}

func newScript(t *testing.T, store *memstore.Store, objects *cloud, job session.Job, flags ...string) *script {
	s := &script{t: t, store: store, session: startSession(diy.New(store), job, protocol.Settings{})}
	s.handler, _ = backend.NewHandler(s.session, backend.Caller{Changed: func(backend.Change) {}})
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.JournalVersion, request.Program.Metadata.Environment = journal.Version, map[string]string{}
	for _, flag := range flags {
		request.Program.Metadata.Environment["pulumi.flag."+flag] = "true"
	}
	var err error
	s.update, s.base, err = s.session.Runs.Begin(t.Context(), stack, request)
	require.NoError(t, err)
	e := &engine{ctx: t.Context(), session: s.session, cloud: objects, providers: map[string]*intercept.Provider{}}
	s.provider = e.provider(s.old("a").Provider)
	return s
}

func queueURN(name string) resource.URN { return urnOf("", queueType, name) }

func (s *script) index(name string) *int64 {
	for i, state := range s.base.Resources {
		if state.URN.Name() == name {
			return new(int64(i))
		}
	}
	panic("no state " + name)
}

func (s *script) old(name string) *records.State { return new(*s.base.Resources[*s.index(name)]) }

// queue is the state of a new queue. It has no ID until it is created.
func (s *script) queue(name string, id resource.ID) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: queueURN(name), Type: queueType, Custom: true, ID: id, Provider: s.old("a").Provider, Inputs: map[string]any{"key": name},
	}}
}

func (s *script) entry(kind apitype.JournalEntryKind, operation int64, state *records.State) *journal.Entry {
	s.sequence++
	return &journal.Entry{JournalEntry: apitype.JournalEntry{Version: 1, Kind: kind, SequenceID: s.sequence, OperationID: operation}, State: state}
}

func (s *script) begin(operation int64, kind apitype.OperationType, state *records.State) *journal.Entry {
	entry := s.entry(apitype.JournalEntryKindBegin, operation, nil)
	entry.Operation = &records.Operation{Type: kind, Resource: state}
	return entry
}

func (s *script) beginCreate(operation int64, name string) *journal.Entry {
	return s.begin(operation, apitype.OperationTypeCreating, s.queue(name, ""))
}

func (s *script) success(operation int64, state *records.State) *journal.Entry {
	return s.entry(apitype.JournalEntryKindSuccess, operation, state)
}

// request reports whether the backend accepted it.
func (s *script) request(method, path string, body any) bool {
	encoded, err := json.Marshal(body)
	require.NoError(s.t, err)
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, httptest.NewRequestWithContext(s.t.Context(), method, "/api/stacks/organization/shop/dev"+path, bytes.NewReader(encoded)))
	return response.Code == http.StatusOK
}

func (s *script) send(entries ...any) bool {
	return s.request("PATCH", "/update/"+s.update.ID()+"/journalentries", map[string]any{"entries": entries})
}

// end completes the update, and returns its error and its warnings.
func (s *script) end() ([]string, error) {
	err := s.update.Complete(context.Background(), apitype.UpdateStatusSucceeded)
	return s.session.Close(context.Background()).Warnings, err
}

// storedRecord returns nil for a queue that has no record.
func storedRecord(t *testing.T, store *memstore.Store, name string) *records.Record {
	record, err := claims.ReadOne(t.Context(), diy.New(store).Records(), stack, stack.Key(records.KindResource, string(queueURN(name))))
	require.NoError(t, err)
	return record
}

func storedIDs(t *testing.T, store *memstore.Store, name string) (ids []resource.ID) {
	if record := storedRecord(t, store, name); record != nil {
		for _, state := range record.States {
			ids = append(ids, state.ID)
		}
	}
	return ids
}

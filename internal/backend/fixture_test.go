package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

const (
	shopPath = "/api/stacks/organization/shop"
	devPath  = shopPath + "/dev"
	token    = "the-job's-token"

	creating = apitype.OperationTypeCreating
	deleting = apitype.OperationTypeDeleting
)

var (
	dev        = records.Stack{Project: "shop", Name: "dev"}
	passphrase = apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"v1:test"}`)}
	errOutage  = errors.New("the store is away")
)

// job stands in for the side that has the key and the terminal.
type job struct{}

func (job) StackOpened(context.Context, records.Stack, apitype.SecretsProvidersV1) error { return nil }

func (job) NewSecrets(context.Context, records.Stack) (apitype.SecretsProvidersV1, error) {
	return passphrase, nil
}

func (job) Decrypt(_ context.Context, _ apitype.SecretsProvidersV1, text string) (string, error) {
	return text, nil
}

func (job) Encrypt(_ context.Context, _ apitype.SecretsProvidersV1, text string) (string, error) {
	return text, nil
}

func (job) Notify(context.Context, string) {}

func (job) Progress(context.Context, string) {}

// world is a store whose stack shop/dev has the resource "old". Time in it is synctest's.
type world struct {
	t     *testing.T
	store *memstore.Store
	// isDown makes each write fail.
	isDown atomic.Bool
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, store: memstore.New()}
		w.store.AroundWrite = func(_ string, apply func() error) error {
			if w.isDown.Load() {
				return errOutage
			}
			return apply()
		}
		c := w.cli()
		c.ok("POST", shopPath, apitype.CreateStackRequest{StackName: "dev"})
		c.ok("POST", devPath+"/import", w.deployment(state("old")))
		test(t, w)
	})
}

func (w *world) deployment(states ...*records.State) apitype.UntypedDeployment {
	deployment, err := (&records.Snapshot{Secrets: &passphrase, Resources: states}).Deployment()
	require.NoError(w.t, err)
	return deployment
}

// export reads the stack at a path as a new CLI process would.
func (w *world) export(path string) *records.Snapshot {
	w.t.Helper()
	snapshot, err := records.ParseDeployment(ask[apitype.UntypedDeployment](w.cli(), "GET", path+"/export", nil))
	require.NoError(w.t, err)
	return snapshot
}

// stored names the resources of shop/dev.
func (w *world) stored() (names []string) {
	w.t.Helper()
	for _, state := range w.export(devPath).Resources {
		names = append(names, state.URN.Name())
	}
	return names
}

// listed names the stacks that `stack ls` would show for a query.
func (w *world) listed(query string) (names []string) {
	w.t.Helper()
	for _, stack := range ask[apitype.ListStacksResponse](w.cli(), "GET", "/api/user/stacks?"+query, nil).Stacks {
		names = append(names, stack.ProjectName+"/"+stack.StackName)
	}
	return names
}

// cli is one CLI process. Its requests go straight to the handler, one at a time.
type cli struct {
	t       *testing.T
	session *session.Session
	handler http.Handler
	ended   func()
	changes []Change
}

func (w *world) cli() *cli { return w.cliWith(protocol.Settings{}) }

func (w *world) cliWith(settings protocol.Settings) *cli {
	settings.NoMarkers, settings.NoListers = true, true
	c := &cli{t: w.t, session: session.New(session.Options{Backend: diy.New(w.store), Job: job{}, Settings: settings})}
	c.handler, c.ended = NewHandler(c.session, Caller{User: "ada", Token: token, Changed: func(change Change) { c.changes = append(c.changes, change) }})
	w.t.Cleanup(func() { c.session.Close(context.Background()) })
	return c
}

// send sends a string as it is, and any other body as JSON.
func (c *cli) send(method, path string, body any) *httptest.ResponseRecorder {
	encoded, err := json.Marshal(body)
	require.NoError(c.t, err)
	if text, ok := body.(string); ok {
		encoded = []byte(text)
	}
	response := httptest.NewRecorder()
	c.handler.ServeHTTP(response, httptest.NewRequestWithContext(c.t.Context(), method, path, bytes.NewReader(encoded)))
	return response
}

// ok sends a request that must succeed, and returns the reply's body.
func (c *cli) ok(method, path string, body any) []byte {
	c.t.Helper()
	response := c.send(method, path, body)
	require.Equal(c.t, http.StatusOK, response.Code, response.Body.String())
	return response.Body.Bytes()
}

func ask[Reply any](c *cli, method, path string, body any) (reply Reply) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal(c.ok(method, path, body), &reply))
	return reply
}

// fails sends a request that must fail with a status, and returns the message. The CLI takes the status from the body.
func (c *cli) fails(status int, method, path string, body any) string {
	c.t.Helper()
	response := c.send(method, path, body)
	require.Equal(c.t, status, response.Code, response.Body.String())
	var failure apitype.ErrorResponse
	require.NoError(c.t, json.Unmarshal(response.Body.Bytes(), &failure))
	require.Equal(c.t, status, failure.Code)
	return failure.Message
}

// refused sends a request that must be refused. The CLI gets one line, and the job the whole refusal.
func (c *cli) refused(name refusal.Name, method, path string, body any) {
	c.t.Helper()
	message := c.fails(http.StatusUnprocessableEntity, method, path, body)
	require.True(c.t, strings.HasPrefix(message, string(name)+": "), message)
	require.NotContains(c.t, message, "\n")
	forJob := c.session.Report.Outcome().Refusal
	require.NotNil(c.t, forJob)
	require.Equal(c.t, name, forJob.Name)
}

func updateRequest() apitype.BeginUpdateRequest {
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.JournalVersion = journal.Version
	return request
}

// start begins an update of shop/dev, and returns its path.
func (c *cli) start(request apitype.BeginUpdateRequest) string {
	c.t.Helper()
	return devPath + "/update/" + ask[apitype.BeginUpdateResponse](c, "POST", devPath+"/begin-update", request).UpdateID
}

var engineSucceeded = apitype.CompleteUpdateRequest{Status: apitype.UpdateStatusSucceeded}

// state is that of a component, whose steps need no provider.
func state(name string) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: resource.NewURN("dev", "shop", "", "my:index:Site", name), Type: "my:index:Site"}}
}

// entry has a sequence number that follows from its operation and its kind.
func entry(kind apitype.JournalEntryKind, operation int64, state *records.State) *journal.Entry {
	return &journal.Entry{JournalEntry: apitype.JournalEntry{Version: 1, Kind: kind, SequenceID: 100*operation + int64(kind), OperationID: operation}, State: state}
}

func begin(operation int64, kind apitype.OperationType, name string) *journal.Entry {
	begun := entry(apitype.JournalEntryKindBegin, operation, nil)
	begun.Operation = &records.Operation{Type: kind, Resource: state(name)}
	return begun
}

func success(operation int64, name string) *journal.Entry {
	return entry(apitype.JournalEntryKindSuccess, operation, state(name))
}

func batch(entries ...any) any { return map[string]any{"entries": entries} }

func stepChange(operation, name string, result Result) Change {
	return Change{Stack: dev, Operation: operation, URN: state(name).URN, Result: result}
}

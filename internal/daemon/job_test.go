package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

const token = "a-token-for-the-tests"

func start(t *testing.T, dir string, allowed ...string) *Daemon {
	return startWith(t, Config{
		Stores: []storeurl.URL{storeurl.ForDirectory(dir)}, Grants: []grants.Grant{{Rights: access.Everything, Token: token}}, Allowed: allowed,
	})
}

func startWith(t *testing.T, config Config) *Daemon {
	config.Listen, config.Log = "127.0.0.1:0", slog.New(slog.NewJSONHandler(io.Discard, nil))
	d, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { d.Stop(context.Background(), 0) })
	return d
}

func (d *Daemon) endpoint() link.Endpoint { return link.Endpoint{Address: d.Address(), Token: token} }

// job is the job's end of a link, with no CLI.
type job struct {
	t *testing.T
	*link.Link
	backend *http.Transport
}

// connect opens a link. provider is the address of its one provider process, if it has one.
func connect(t *testing.T, d *Daemon, provider string) job { return connectWith(t, d, token, provider) }

func connectWith(t *testing.T, d *Daemon, token, provider string) job {
	conn, err := link.Endpoint{Address: d.Address(), Token: token}.Connect(t.Context())
	require.NoError(t, err)
	l, err := link.New(conn, true)
	require.NoError(t, err)
	link.StackOpened.Handle(l, func(context.Context, link.StackSecrets) (link.None, error) { return link.None{}, nil })
	link.NewSecrets.Handle(l, func(context.Context, records.Stack) (apitype.SecretsProvidersV1, error) {
		return apitype.SecretsProvidersV1{Type: "passphrase", State: json.RawMessage(`{"salt":"v1:a"}`)}, nil
	})
	link.Dial.HandleTunnel(l, func(context.Context, link.Process) (link.None, func(net.Conn), error) {
		process, err := net.Dial("tcp", provider)
		return link.None{}, func(host net.Conn) { link.Splice(process, host) }, err
	})
	go l.Serve(t.Context())
	return job{t, l, &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		_, tunnel, err := link.Backend.Tunnel(ctx, l, link.None{})
		return tunnel, err
	}}}
}

func (j job) greet(d *Daemon) job {
	_, err := link.Hello.Call(j.t.Context(), j.Link, link.Greeting{Protocol: link.Protocol, Revision: link.Revision, Store: d.stores[0].url.String()})
	require.NoError(j.t, err)
	return j
}

func (j job) send(method, path string, body []byte, header http.Header) (status int, reply string) {
	request, err := http.NewRequestWithContext(j.t.Context(), method, "http://plunge/api"+path, bytes.NewReader(body))
	require.NoError(j.t, err)
	if header != nil {
		request.Header = header
	}
	response, err := j.backend.RoundTrip(request)
	require.NoError(j.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(j.t, err)
	return response.StatusCode, string(text)
}

func (j job) ok(method, path, body string) string {
	status, reply := j.send(method, path, []byte(body), nil)
	require.Equal(j.t, http.StatusOK, status, reply)
	return reply
}

const stacks = "/stacks/organization/"

// begin returns the path of a new update.
func (j job) begin(stack string) string {
	request, err := json.Marshal(apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate, StartUpdateRequest: apitype.StartUpdateRequest{JournalVersion: 1}})
	require.NoError(j.t, err)
	var begun apitype.BeginUpdateResponse
	require.NoError(j.t, json.Unmarshal([]byte(j.ok("POST", stacks+stack+"/begin-update", string(request))), &begun))
	return stacks + stack + "/update/" + begun.UpdateID
}

package daemon

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestEveryRouteButTheHealthChecksNeedsTheToken(t *testing.T) {
	d := start(t, t.TempDir())
	status := func(route, authorization string) int {
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+d.Address()+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", authorization)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	for route, withToken := range map[string]int{
		"GET /metrics": 200, "GET " + link.DescriptionPath: 200, "POST " + link.ExaminePath: 200,
		"GET " + link.Path: 404, "GET /api/user": 404, "GET /debug/pprof/": 404, "POST /healthz": 404,
	} {
		for _, wrong := range []string{"", "Bearer", "Bearer " + token[1:], "Bearer " + token + "x"} {
			require.Equal(t, http.StatusUnauthorized, status(route, wrong), route)
		}
		require.Equal(t, withToken, status(route, "Bearer "+token), route)
	}
	_, err := link.Endpoint{Address: d.Address(), Token: "wrong"}.Connect(t.Context())
	require.ErrorIs(t, err, link.ErrToken)
	require.Equal(t, []int{200, 200}, []int{status("GET /healthz", ""), status("GET /readyz", "")})
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, status("GET /healthz", strings.Repeat("x", 2*maxHeaderBytes)))
}

// The daemon does not count on a job having checked these for itself.
func TestAGreetingThatCannotWork(t *testing.T) {
	d := start(t, t.TempDir())
	j := connect(t, d, "")
	defer j.Close()
	_, err := link.Hello.Call(t.Context(), j.Link, link.Greeting{Protocol: 1, Store: d.stores[0].url.String()})
	require.True(t, refusal.Is(err, refusal.VersionMismatch), "%v", err)
	for _, other := range []string{"", "plunge+file://" + t.TempDir(), d.stores[0].url.String() + "?prefix=inner/"} {
		_, err = link.Hello.Call(t.Context(), j.Link, link.Greeting{Protocol: link.Protocol, Revision: link.Revision, Store: other})
		require.True(t, refusal.Is(err, refusal.BackendMismatch), err)
	}
	_, err = link.Backend.Call(t.Context(), j.Link, link.None{})
	require.ErrorContains(t, err, "has not said hello")
}

func TestNoRouteLeadsToAStackThatIsNotAllowed(t *testing.T) {
	dir := t.TempDir()
	all := start(t, dir)
	owner := connect(t, all, "").greet(all)
	defer owner.Close()
	for _, name := range []string{"dev", "prod"} {
		owner.ok("POST", stacks+"shop", `{"stackName": "`+name+`"}`)
	}
	owner.ok("POST", stacks+"hidden", `{"stackName": "dev"}`)
	export := owner.ok("GET", stacks+"shop/prod/export", "")

	d := start(t, dir, "shop/d*")
	j := connect(t, d, "").greet(d)
	defer j.Close()
	for route, body := range map[string]string{
		"POST shop": `{"stackName": "new"}`, "GET shop/prod": "", "DELETE shop/prod?force=true": "", "PATCH shop/prod/tags": "{}",
		"GET shop/prod/export": "", "POST shop/prod/import": export, "GET shop/prod/updates/latest": "", "POST shop/prod/begin-update": "{}",
		"POST shop/prod/rename": `{"newName": "dev2"}`, "POST shop/dev/rename": `{"newProject": "hidden"}`, "GET shop/absent": "",
	} {
		method, path, _ := strings.Cut(route, " ")
		_, reply := j.send(method, stacks+path, []byte(body), nil)
		require.Contains(t, reply, "StackNotAllowedError", route)
	}
	listed := j.ok("GET", "/user/stacks", "")
	require.Equal(t, 1, strings.Count(listed, "stackName"), listed)
	status, _ := j.send("HEAD", stacks+"hidden", nil, nil)
	require.Equal(t, http.StatusNotFound, status)

	prod, ctx := records.Stack{Project: "shop", Name: "prod"}, t.Context()
	unstored := protocol.Unstored{Format: 1, Stack: prod}
	unstored.Run = "r"
	refused := func(_ any, err error) {
		t.Helper()
		require.True(t, refusal.Is(err, refusal.StackNotAllowed), err)
	}
	refused(link.Adopt.Call(ctx, j.Link, protocol.HandoverRequest{Stack: prod}))
	refused(link.Eject.Call(ctx, j.Link, protocol.HandoverRequest{Stack: prod}))
	refused(link.Recover.Call(ctx, j.Link, unstored))
	refused(link.AwaitEnd.Call(ctx, j.Link, refusal.Blocker{Project: "shop", Stack: "prod", Run: "r"}))
	j.ok("GET", stacks+"shop/dev", "")
}

func TestRequestsPastTheLimits(t *testing.T) {
	d := start(t, t.TempDir())
	j := connect(t, d, "").greet(d)
	defer j.Close()
	j.ok("POST", stacks+"shop", `{"stackName": "dev"}`)
	pack := func(text string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text)
		require.NoError(t, w.Close())
		return packed.Bytes()
	}
	bomb := append(pack(`{"a":"`), bytes.Repeat(pack(strings.Repeat("a", 1<<20)), limits.Size>>20)...)
	status, reply := j.send("POST", stacks+"shop/dev/import", bomb, http.Header{"Content-Encoding": {"gzip"}})
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	require.Contains(t, reply, "limit of 1024 MiB")

	deep := strings.Repeat("[", limits.Nesting+1)
	_, err := link.Adopt.Call(t.Context(), j.Link, protocol.HandoverRequest{File: pack(deep), FileName: "state.json.gz"})
	require.ErrorContains(t, err, fmt.Sprintf("limit of %d levels", limits.Nesting))

	// The CLI ignores the reply to some entries, so the update has to fail by itself.
	update := j.begin("shop/dev")
	status, _ = j.send("PATCH", update+"/journalentries", []byte(deep), nil)
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	_, reply = j.send("POST", update+"/complete", []byte(`{"status": "succeeded"}`), nil)
	require.Contains(t, reply, fmt.Sprintf("limit of %d levels", limits.Nesting))

	for range MaxLinks - 1 {
		defer connect(t, d, "").Close()
	}
	_, err = d.endpoint().Connect(t.Context())
	require.ErrorIs(t, err, link.ErrNotYet)
	require.ErrorContains(t, err, "limit of 256 runs")
}

package daemon

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/link"
)

type provider struct {
	rpc.UnimplementedResourceProviderServer
}

func (provider) Create(_ context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	return &rpc.CreateResponse{Id: request.Name}, nil
}

// deploy makes a stack, claims a resource and has it created. Unless it dies there, it stores the result and ends.
func (j job) deploy(name string, dies bool) {
	t, ctx := j.t, j.t.Context()
	defer j.Close()
	j.ok("POST", stacks+"shop", `{"stackName": "`+name+`"}`)
	update := j.begin("shop/" + name)
	urn := "urn:pulumi:" + name + "::shop::test:index:Thing::a"
	state := fmt.Sprintf(`"urn": %q, "type": "test:index:Thing", "custom": true, "inputs": {"text": %q}`, urn, strings.Repeat("x", 16<<10))
	j.ok("PATCH", update+"/journalentries",
		`{"entries": [{"version": 1, "kind": 0, "sequenceID": 1, "operationID": 1, "operation": {"type": "creating", "resource": {`+state+`}}}]}`)

	engine, err := grpc.NewClient("passthrough:///plunge", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			_, tunnel, err := link.Engine.Tunnel(ctx, j.Link, link.Plugin{Path: "provider", Process: 1})
			return tunnel, err
		}))
	require.NoError(t, err)
	defer engine.Close()
	created, err := rpc.NewResourceProviderClient(engine).Create(ctx, &rpc.CreateRequest{Urn: urn, Name: name})
	require.NoError(t, err)
	require.Equal(t, name, created.Id)
	if dies {
		require.NoError(t, j.Close())
		return
	}
	j.ok("PATCH", update+"/journalentries", `{"entries": [{"version": 1, "kind": 1, "sequenceID": 2, "operationID": 1, "state": {"id": "`+name+`", `+state+`}}]}`)
	j.ok("POST", update+"/complete", `{"status": "succeeded"}`)
	require.Contains(t, j.ok("GET", stacks+"shop/"+name+"/export", ""), `"id":"`+name+`"`)
	outcome, err := link.Finish.Call(ctx, j.Link, link.None{})
	require.NoError(t, err)
	require.Empty(t, outcome.Failure)
}

// usage is the whole process's, so it counts the jobs' side too.
type usage struct{ goroutines, files, heapKiB int }

func measure(t *testing.T) usage {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	return usage{runtime.NumGoroutine(), len(open), int(memory.HeapAlloc >> 10)}
}

func TestFiveHundredJobsLeaveNothingBehind(t *testing.T) {
	rig.SkipIfShort(t, "five hundred runs")
	const warmUp, jobs = 20, 500
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	rpc.RegisterResourceProviderServer(server, provider{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	dir := t.TempDir()
	d := start(t, dir)
	idle := measure(t)

	run := func(from, to int) usage {
		for i := from; i < to; i++ {
			connect(t, d, listener.Addr().String()).greet(d).deploy(fmt.Sprint("job", i), i%10 == 0)
		}
		for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > idle.goroutines && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
		return measure(t)
	}
	before, after := run(0, warmUp), run(warmUp, warmUp+jobs)
	t.Logf("after %d jobs: %+v; after %d more: %+v", warmUp, before, jobs, after)
	require.LessOrEqual(t, after.goroutines, idle.goroutines)
	require.LessOrEqual(t, after.files, before.files)
	require.Less(t, after.heapKiB-before.heapKiB, jobs, "a KiB for each job")

	stored, _ := filepath.Glob(dir + "/.pulumi/records/stacks/shop/*/resources/a-*")
	require.Len(t, stored, warmUp+jobs)
	leases, _ := filepath.Glob(dir + "/.pulumi/records/runs/*/*/*")
	require.Empty(t, leases)
}

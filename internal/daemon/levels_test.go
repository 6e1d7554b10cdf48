package daemon

import (
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// The three tables below say, apart from the code, which level each request needs. A request that is not in the code's own table
// is refused at every level, and one that is there and not here fails these tests.

var levelsOfCalls = map[access.Level]string{
	access.Outputs: "hello backend stopping finish conceal identify-store has-written",
	access.Preview: "engine await-end can-recover status overview audit plan-remarking list-runs show-run diff read-key list-stacks find graph show-protection plan-progress plan-move",
	access.Update:  "adopt recover apply-remarking restore hold confirm-hold apply-move reindex",
	access.Admin:   "unhold eject set-aside prune-log change-key change-protection",
}

// In these, S stands for a stack's path and P for a project's.
var levelsOfRoutes = map[access.Level][]string{
	access.Outputs: {
		"/", "GET /api/user", "GET /api/user/organizations/default", "GET /api/capabilities", "GET /api/user/stacks", "HEAD P", "GET S", "GET S/outputs",
		"GET S/export/{version}", "POST S/encrypt", "POST S/decrypt", "POST S/batch-encrypt", "POST S/batch-decrypt",
		"POST S/update", "POST S/preview", "POST S/refresh", "POST S/destroy",
	},
	access.Preview: {
		"GET S/export", "GET S/updates", "GET S/updates/latest", "POST S/begin-update", "POST S/update/{update}/events/batch",
		"POST S/update/{update}/renew_lease", "POST S/update/{update}/complete",
	},
	access.Update: {
		"POST P", "PATCH S/tags", "POST S/rename", "POST S/import", "GET S/update/finished", "PATCH S/update/{update}/journalentries", "DELETE S",
	},
}

var levelsOfDaemonRoutes = map[string]access.Level{
	"GET " + link.Path: access.Outputs, "GET " + link.DescriptionPath: access.Outputs, "GET /metrics": access.Outputs, "POST " + link.ExaminePath: access.Preview,
}

var (
	allLevels = []access.Level{access.Outputs, access.Preview, access.Update, access.Admin}
	dev       = records.Stack{Project: "shop", Name: "dev"}
)

// withLevel starts a daemon on a store with the stacks shop/dev, network/dev and hidden/dev. Its one token has a level on the first,
// and the outputs of the second.
func withLevel(t *testing.T, level access.Level) (_ *Daemon, dir string) {
	dir = t.TempDir()
	all := start(t, dir)
	owner := connect(t, all, "").greet(all)
	defer owner.Close()
	for _, project := range []string{"shop", "network", "hidden"} {
		owner.ok("POST", stacks+project, `{"stackName": "dev"}`)
	}
	rights := access.Rights{Identity: "pipeline", Level: level, Stacks: access.Stacks{"shop/*"}, Outputs: access.Stacks{"network/dev"}}
	return startWith(t, Config{Stores: []storeurl.URL{storeurl.ForDirectory(dir)}, Grants: []grants.Grant{{Rights: rights, Token: token}}}), dir
}

func filesIn(t *testing.T, dir, naming string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(strings.TrimPrefix(path, dir), naming) && !strings.Contains(path, "/.plunge/") {
			body, _ := os.ReadFile(path)
			files[path] = string(body)
		}
		return err
	}))
	return files
}

// aboutStack is an argument that most calls and routes can read, as asking to change that stack.
func aboutStack(project string) json.RawMessage {
	return json.RawMessage(strings.ReplaceAll(`{"stack": {"project": "X", "name": "dev"}, "project": "X", "name": "dev", "reason": "r", "all": true,
		"stackName": "new", "newName": "renamed", "updateKind": "update", "journalVersion": 1, "version": 3, "deployment": {}}`, "X", project))
}

func TestEveryCallAtEveryLevel(t *testing.T) {
	want := map[string]access.Level{}
	for level, names := range levelsOfCalls {
		for name := range strings.FieldsSeq(names) {
			want[name] = level
		}
	}
	require.Equal(t, want, access.Calls)
	for _, level := range allLevels {
		d, dir := withLevel(t, level)
		own, others := filesIn(t, dir, "shop"), []map[string]string{filesIn(t, dir, "network"), filesIn(t, dir, "hidden")}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			for _, project := range []string{"hidden", "network", "shop"} {
				j := connect(t, d, "").greet(d)
				_, err := link.Method[json.RawMessage, json.RawMessage](name).Call(t.Context(), j.Link, aboutStack(project))
				require.Equal(t, level < want[name], refusal.Is(err, refusal.NotGranted), "%s at %s: %v", name, level, err)
				if err != nil {
					require.NotContains(t, err.Error(), "does not know", name)
				}
				_ = j.Close()
			}
		}
		d.host.Wait()
		require.Equal(t, level < access.Update, maps.Equal(own, filesIn(t, dir, "shop")), "whether %s leaves its own stack as it was", level)
		require.Equal(t, others, []map[string]string{filesIn(t, dir, "network"), filesIn(t, dir, "hidden")}, level)
	}
}

func TestEveryRouteAtEveryLevel(t *testing.T) {
	const projectPath = "/api/stacks/{organization}/{project}"
	patternOf := strings.NewReplacer(" S", " "+projectPath+"/{stack}", " P", " "+projectPath).Replace
	want := map[string]access.Level{}
	for level, routes := range levelsOfRoutes {
		for _, route := range routes {
			want[patternOf(route)] = level
		}
	}
	require.Equal(t, want, access.Routes)
	for _, level := range allLevels {
		d, dir := withLevel(t, level)
		own, others := filesIn(t, dir, "shop"), []map[string]string{filesIn(t, dir, "network"), filesIn(t, dir, "hidden")}
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(want))) {
			for _, project := range []string{"hidden", "network", "shop"} {
				method, path, _ := strings.Cut(pattern, " /api")
				if pattern == "/" {
					method, path = "GET", "/unknown"
				}
				path = strings.NewReplacer("{organization}", "organization", "{project}", project, "{stack}", "dev", "{update}", "u", "{version}", "1").Replace(path)
				needs := want[pattern]
				if strings.HasSuffix(path, "begin-update") {
					needs = access.Update
				}
				j := connect(t, d, "").greet(d)
				status, reply := j.send(method, path, aboutStack(project), nil)
				require.Equal(t, level < needs, strings.Contains(reply, string(refusal.NotGranted)), "%s at %s: %s", pattern, level, reply)
				if isRead := strings.HasSuffix(path, "/dev") || strings.HasSuffix(path, "/outputs"); method == "GET" && isRead && project != "shop" {
					require.Equal(t, project == "network", status == http.StatusOK, "%s of %s at %s: %s", pattern, project, level, reply)
				} else if strings.Contains(path, project) && project != "shop" && !strings.HasSuffix(path, "/finished") {
					require.NotEqual(t, http.StatusOK, status, "%s of %s at %s: %s", pattern, project, level, reply)
				}
				_ = j.Close()
			}
		}
		d.host.Wait()
		require.Equal(t, level < access.Update, maps.Equal(own, filesIn(t, dir, "shop")), "whether %s leaves its own stack as it was", level)
		require.Equal(t, others, []map[string]string{filesIn(t, dir, "network"), filesIn(t, dir, "hidden")}, level)
	}
}

func TestEveryRouteOfTheDaemonAtEveryLevel(t *testing.T) {
	for _, level := range allLevels {
		d, _ := withLevel(t, level)
		require.ElementsMatch(t, slices.Collect(maps.Keys(levelsOfDaemonRoutes)), slices.Collect(maps.Keys(d.privateRoutes(t.Context()))))
		for route, needs := range levelsOfDaemonRoutes {
			method, path, _ := strings.Cut(route, " ")
			request, err := http.NewRequestWithContext(t.Context(), method, "http://"+d.Address()+path, nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
			require.NoError(t, err)
			require.Equal(t, level < needs, response.StatusCode == http.StatusForbidden, "%s at %s", route, level)
			if level < needs {
				reply, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				require.Contains(t, string(reply), "Use a token that has that level")
			}
			require.NoError(t, response.Body.Close())
		}
	}
}

func TestWhatAJobSaysOfItselfGivesItNothing(t *testing.T) {
	d, _ := withLevel(t, access.Update)
	greet := func(settings protocol.Settings) (job, error) {
		j := connect(t, d, "")
		t.Cleanup(func() { _ = j.Close() })
		_, err := link.Hello.Call(t.Context(), j.Link, link.Greeting{Protocol: link.Protocol, Revision: link.Revision, Store: d.stores[0].url.String(), Settings: settings, Changes: true})
		return j, err
	}
	_, err := greet(protocol.Settings{DuringHold: "a repair"})
	require.True(t, refusal.Is(err, refusal.NotGranted), "%v", err)

	_, err = greet(protocol.Settings{LogRetention: time.Second})
	require.True(t, refusal.Is(err, refusal.NotGranted), "%v", err)

	// A store that the project names is not opened, nor made, unless the operator has listed it.
	unlisted := filepath.Join(t.TempDir(), "unlisted")
	j, err := greet(protocol.Settings{
		Runner:      records.Runner{User: "ada", Identity: "an admin"},
		StackStores: protocol.StackStores{{Stacks: "network/*", Elsewhere: "plunge+file://" + unlisted + "?create_dir=true"}},
	})
	require.NoError(t, err)
	_, reply := j.send("GET", stacks+"network/dev/outputs", nil, nil)
	require.Contains(t, reply, "plunged serves only")
	j.ok("GET", "/user/stacks", "")
	require.NoDirExists(t, unlisted)

	j.ok("PATCH", stacks+"shop/dev/tags", `{"team": "a"}`)
	listed, err := link.ListRuns.Call(t.Context(), j.Link, protocol.LogRequest{Stack: dev, Limit: 1})
	require.NoError(t, err)
	require.Equal(t, records.Runner{User: "ada", Identity: "pipeline"}, listed.Runs[0].By)
}

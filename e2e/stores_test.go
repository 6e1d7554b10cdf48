package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// served is a world whose store is on a server, behind a proxy.
type served struct {
	*world
	proxy  *rig.Proxy
	access rig.Access
}

// on has the simulated cloud's provider as aws, and no stack yet.
func on(t *testing.T, server rig.Store) served {
	t.Helper()
	s := served{proxy: rig.NewProxy(t, server.Server)}
	s.access = server.Via(s.proxy.URL, strings.ToLower(filepath.Base(t.Name())))
	s.world = bareWorld(t).with(s.access.Env...).with("PLUNGE_BACKEND_URL=" + s.access.URL)
	s.install("aws", "1.0.0")
	return s
}

// stock runs Pulumi without plunge, on the store's inner URL.
func (s served) stock(args ...string) result {
	return s.with("PULUMI_BACKEND_URL="+s.access.Inner).spawn(filepath.Join(rig.Part(s.t, "pulumi"), "pulumi"), args...).wait()
}

// onServers are the tests that share a server with its main job.
var onServers = map[string]map[string]func(*testing.T, rig.Store){
	"moto": {
		"Faults": testThroughFaults, "ReadOnly": testReadOnlyCredentials, "CredentialsExpire": testCredentialsExpire,
		"Outage": testAShortOutage, "Adopt": testAdoptInABucket, "Doctor": testDoctor, "IgnoredCondition": testAnIgnoredCondition,
	},
	"gcs":      {"Adopt": testAdoptInABucket},
	"azurite":  {"Adopt": testAdoptInABucket},
	"postgres": {"StockLogin": testAStockLoginToPostgres, "Password": testAPasswordInAPostgresURL},
}

func TestStores(t *testing.T) {
	t.Parallel()
	for name, start := range rig.Stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "kubernetes" {
				testKubernetes(t)
				return
			}
			server := start(t)
			together(t, "MainJob", func(t *testing.T) { testMainJob(t, server) })
			together(t, "GoingBack", func(t *testing.T) { testGoingBack(t, server) })
			for name, test := range onServers[name] {
				together(t, name, func(t *testing.T) { test(t, server) })
			}
		})
	}
}

func together(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func testMainJob(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.ok("stack", "init", "dev")
	program := func(value string) obj {
		return obj{"a": res(queue, obj{"value": value}), "b": res(queue, obj{"value": "${a.arn}", "password": obj{"fn::secret": "hunter2"}})}
	}
	outputs := obj{"outputs": obj{"arn": "${a.arn}"}}
	s.program(program("one"), outputs)
	s.up()
	require.Equal(t, []string{"a-1", "b-1"}, s.ids())
	s.stock("stack", "ls").exits(0).says("dev")
	s.stock("up", "--yes", "--skip-preview", "--stack", "dev").fails().says("run-it-with-plunge")

	s.proxy.Take()
	s.ok("preview", "--expect-no-changes")
	s.ok("stack", "output", "arn").says("a-1")
	require.Empty(t, rig.Writes(s.proxy.Take()))

	// Two runs race for a, with no preview so that they meet at the claim. The one that gets it is killed inside its call.
	s.program(program("two"), outputs)
	s.faults(hold("Update", "a"))
	calls := s.watch()
	racers := []*process{s.start("up", "--yes", "--skip-preview"), s.start("up", "--yes", "--skip-preview")}
	ended := make(chan int, len(racers))
	results := make([]result, len(racers))
	for i, racer := range racers {
		go func() {
			results[i] = racer.wait()
			ended <- i
		}()
	}
	loser := <-ended
	results[loser].exits(41).says("RecordConflictError", s.urn(queue, "a"))
	s.awaitCall(calls, "Update a")
	racers[1-loser].signalGroup(syscall.SIGKILL)
	<-ended
	s.endOrphanedLanguageHost()
	require.Equal(t, []string{"Update a"}, calls(mutations...))
	s.faults()

	s.up().says("seems to have died")
	require.Equal(t, "two", s.objects()["a-1"].Value)
	s.ok("destroy", "--yes", "--remove")
	require.Empty(t, s.ids())
	require.Equal(t, "[]", strings.TrimSpace(s.stock("stack", "ls", "--json").exits(0).stdout))
}

func testThroughFaults(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.ok("stack", "init", "dev")
	s.program(obj{"a": res(queue), "b": res(queue), "c": res(queue, obj{"value": "${a.arn}"}), "d": res(queue, obj{"value": "${c.arn}"})})
	flaky, _ := rig.Flaky()
	s.proxy.Set(flaky)
	calls := s.watch()
	s.up()
	s.proxy.Set(nil)
	require.Equal(t, []string{"Create a", "Create b", "Create c", "Create d"}, calls(mutations...))
	state := s.export()
	require.Len(t, state.Resources, 6)
	require.Empty(t, state.PendingOperations)

	s.proxy.Set(flaky)
	s.ok("destroy", "--yes")
	s.proxy.Set(nil)
	require.Empty(t, s.ids())
	require.Empty(t, s.export().Resources)
}

func testReadOnlyCredentials(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.ok("stack", "init", "dev")
	s.program(obj{"a": res(queue)}, obj{"outputs": obj{"arn": "${a.arn}"}})
	s.up()
	reader := s.in("reader", "reader")
	reader.program(obj{"shop": res("pulumi:pulumi:StackReference", obj{"name": "organization/shop/dev"})}, obj{"outputs": obj{"seen": `${shop.outputs["arn"]}`}})
	reader.ok("stack", "init", "dev")

	asksForSettings := func(r *http.Request) bool {
		query := r.URL.Query()
		return query.Has("versioning") || query.Has("lifecycle") || query.Has("publicAccessBlock")
	}
	s.proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodGet || asksForSettings(r) {
			rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	})
	s.proxy.Take()
	s.program(obj{"a": res(queue), "b": res(queue)})
	s.ok("preview").says("1 to create", "warning: the bucket's versioning, lifecycle, public_access_block could not be read")
	require.Equal(t, "arn:sim:aws_sqs_queue:"+s.objects()["a-1"].Region+":a-1\n", s.ok("stack", "output", "arn").stdout)
	reader.ok("preview").says("a-1")
	s.plunge("up", "--yes").refused("ContractRefusedError").says("s3:GetBucketVersioning", "PLUNGE_ALLOW_INSECURE=versioning,lifecycle,public_access_block")
	s.plunge("stack", "tag", "set", "team", "blue").refused("ContractRefusedError")
	require.Empty(t, rig.Writes(s.proxy.Take()))

	require.Equal(t, "warning", s.doctor(0)["lifecycle"].Status)
	s.with("PLUNGE_ALLOW_INSECURE=Versioning, lifecycle ,PUBLIC_ACCESS_BLOCK").plunge("up", "--yes").fails().says("refused the credentials")
	s.checkAdvice(refusal.ContractRefused, "plunge stack tag set team blue", func(a *advice) {
		// From here on these credentials may write, and still cannot read the bucket's settings.
		s.proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if asksForSettings(r) {
				rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
			} else {
				pass.ServeHTTP(w, r)
			}
		})
		a.set("in the store's URL, or set")
	})
	s.with("PLUNGE_ALLOW_INSECURE=versionning").plunge("stack", "ls").exits(1).says(`"versionning"`, "versioning, lifecycle")
	require.Equal(t, []string{"a-1"}, s.ids())
}

// insideACreate starts an update, and returns when its first object exists and the reply is held.
func (s served) insideACreate() *process {
	s.ok("stack", "init", "dev")
	s.program(obj{"first": res(queue, obj{"password": obj{"fn::secret": "hunter2"}}), "second": res(queue, obj{"value": "${first.arn}"})})
	run := s.inside(simcloud.Fault{Method: "Create", Name: "first", Effect: simcloud.HoldReply}, "up", "--continue-on-error")
	eventually(s.t, "the create", func() bool { return len(s.ids()) == 1 })
	return run
}

// pulumi/pulumi 19452.
func testCredentialsExpire(t *testing.T, server rig.Store) {
	s := on(t, server)
	run := s.insideACreate()
	s.proxy.Set(rig.S3Error(http.StatusBadRequest, "ExpiredToken"))
	s.faults()
	failed := run.wait().fails().says("was not stored", "ExpiredToken", s.urn(queue, "first"), "id: first-1")
	require.Equal(t, []string{"first-1"}, s.ids(), "no other call has started")
	for _, saved := range files(t, filepath.Join(s.home, ".plunge/unstored")) {
		require.Contains(t, saved, "ciphertext")
		require.NotContains(t, saved, "hunter2")
	}

	s.proxy.Set(nil)
	lines := strings.Split(strings.TrimSpace(failed.stderr), "\n")
	recovery := s.in("anywhere", "").with("PLUNGE_BACKEND_URL")
	recovery.spawn("/bin/sh", "-c", lines[len(lines)-1]).wait().exits(0).says("Records written: 1")
	recovery.spawn("/bin/sh", "-c", lines[len(lines)-1]).wait().exits(0).says("Records written: 0")
	calls := s.watch()
	require.NotContains(t, s.up().all(), "warning")
	require.Equal(t, []string{"Create second"}, calls(mutations...))
}

func testAShortOutage(t *testing.T, server rig.Store) {
	s := on(t, server)
	run := s.insideACreate()
	s.proxy.Set(rig.Reset)
	s.proxy.Take()
	s.faults()
	tries := 0
	eventually(t, "the result to be tried again", func() bool {
		for _, r := range rig.Writes(s.proxy.Take()) {
			if strings.Contains(r.URL.Path, "/resources/first-") {
				tries++
			}
		}
		return tries > 3
	})
	run.await("trying again for up to 1m0s")
	require.Equal(t, []string{"first-1"}, s.ids(), "no other call starts meanwhile")
	s.proxy.Set(nil)
	run.wait().exits(0)
	require.Equal(t, []string{"first-1", "second-1"}, s.ids())
	require.NoDirExists(t, filepath.Join(s.home, ".plunge/unstored"))

	// This one lasts.
	s.program(obj{})
	impatient := s.with("PLUNGE_STORE_TIMEOUT=1s")
	run = impatient.inside(simcloud.Fault{Method: "Delete", Name: "second", Effect: simcloud.HoldReply}, "up")
	s.proxy.Set(rig.Answer(http.StatusServiceUnavailable, ""))
	s.faults()
	run.wait().fails().says("was not stored", "503", "plunge stack recover")
	require.Equal(t, []string{"first-1"}, s.ids())
}

func testAdoptInABucket(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.world = s.with("PLUNGE_BACKEND_URL", "PULUMI_BACKEND_URL="+s.access.Inner, "PULUMI_DIY_BACKEND_GZIP=true")
	s.program(obj{"a": res(queue)}, obj{"outputs": obj{"arn": "${a.arn}"}})
	s.stock("stack", "init", "dev").exits(0)
	s.stock("up", "--yes", "--skip-preview").exits(0)
	s.stock("stack", "tag", "set", "team", "blue").exits(0)
	s.plunge("up").refused("BackendMismatchError").says("--backend", "plunge+"+s.access.Inner)

	_, waivers, _ := strings.Cut(s.access.URL, "allow_insecure=")
	s.with("PLUNGE_ALLOW_INSECURE="+waivers).ok("stack", "adopt", "--yes").says("dev.json.gz", "put plunge+ before the URL in PULUMI_BACKEND_URL")
	s.ok("login", s.access.URL)
	s.ok("stack", "tag", "get", "team").says("blue")
	s.up()
	s.stock("stack", "output", "arn").exits(0).says("a-1")
	s.ok("stack", "eject", "--yes", "--backend", s.access.URL)
	s.stock("destroy", "--yes", "--skip-preview").exits(0)
	require.Empty(t, s.ids())
}

// minio/minio 21677.
func testAnIgnoredCondition(t *testing.T, server rig.Store) {
	s := on(t, server)
	s.proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		r.Header.Del("If-Match")
		pass.ServeHTTP(w, r)
	})
	s.plunge("stack", "init", "dev").refused("ContractRefusedError").says("conditional_writes", "an update at an old version")
	writes := rig.Writes(s.proxy.Take())
	require.NotEmpty(t, writes)
	for _, r := range writes {
		require.Contains(t, r.URL.Path, "/.pulumi/records/probes/")
	}
}

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestSidecarHoldsTheStoresCredentials(t *testing.T) {
	t.Parallel()
	proxy := rig.NewProxy(t, rig.MotoStore(t).Server)
	bucket := "plunge+s3://" + rig.Bucket + "?endpoint=" + proxy.URL + "&region=us-east-1&s3ForcePathStyle=true"
	credentials := []string{"AWS_ACCESS_KEY_ID=daemon", "AWS_SECRET_ACCESS_KEY=the-stores-secret", "AWS_EC2_METADATA_DISABLED=true"}
	// moto would take any credentials, so the job has none at all.
	w := bareWorld(t).withoutAWS()
	w.install("aws", "1.0.0")
	w.plunge("stack", "ls", "--backend", bucket).refused("EmulatorCredentialsError")

	// The job starts first, and there is no token yet.
	port, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, port.Close())
	address, tokenFile := port.Addr().String(), filepath.Join(w.root, "run/plunge/token")
	job := w.with("PLUNGE_BACKEND_URL", "PULUMI_PROVIDER_PROXY="+address, "PLUNGE_TOKEN_FILE="+tokenFile, "PLUNGE_CONNECT_TIMEOUT=3m")
	early := job.start("stack", "init", "dev")
	early.await("waiting for plunged at " + address)
	d := listening(w.elsewhereWith(credentials...).spawn(binary("plunged"), "--listen", address, "--backend", bucket, "--token-file", tokenFile))
	early.wait().exits(0)
	info, err := os.Stat(tokenFile)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	job.program(obj{"a": res(queue, obj{"value": obj{"fn::secret": "hunter2"}}), "b": res(queue)})
	job.ok("run", "--", "pulumi", "up", "--yes")
	require.Equal(t, job.ownMarkers("shop/dev", queue+"::a"), w.objects()["a-1"].Tags)
	job.ok("whoami", "-v").says("s3://"+rig.Bucket, "Backend from: plunged at "+address)
	job.ok("login", bucket)
	checks := job.doctor(0)
	require.Equal(t, []string{"ok", "ok", "ok"}, []string{checks["plunged"].Status, checks["write"].Status, checks["versioning"].Status})
	require.NoFileExists(t, filepath.Join(w.home, ".plunge/login"))
	require.NoDirExists(t, filepath.Join(w.home, ".plunge/store"))

	tags := w.objects()["b-1"].Tags
	w.setTags("b-1", nil)
	job.plunge("destroy", "--yes").refused("DeleteRefusedError")
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	w.setTags("b-1", tags)
	job.ok("destroy", "--yes")
	require.Empty(t, w.ids())

	require.Equal(t, []string{
		"shop/dev create a succeeded", "shop/dev create b succeeded", "shop/dev delete a succeeded", "shop/dev delete b succeeded", "shop/dev stack init succeeded",
	}, d.changes())
	refusals := d.lines("refusal")
	require.Len(t, refusals, 1)
	require.Equal(t, []string{"DeleteRefusedError", w.urn(queue, "b")}, append([]string{refusals[0].Name}, refusals[0].Subjects...))
	token := strings.TrimSpace(files(t, w.root+"/run")["plunge/token"])
	_, metrics := d.get("/metrics", token)
	require.Contains(t, metrics, `plunged_refusals_total{name="DeleteRefusedError"} 1`)
	require.Contains(t, metrics, `plunged_changes_total{operation="stack init",result="succeeded"} 1`)
	d.signal(syscall.SIGTERM)
	said := d.wait().exits(0).all() + metrics
	for _, secret := range []string{"hunter2", "correct horse", "the-stores-secret", token} {
		require.NotContains(t, said, secret)
	}

	// Only the daemon can waive a check. Its next start takes the token that is there.
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Query().Has("versioning") {
			rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	})
	settings := append(credentials, "PLUNGE_BACKEND_URL="+bucket, "PLUNGE_TOKEN", "PLUNGE_TOKEN_FILE="+tokenFile)
	proxy.Take()
	waiving := job.with("PULUMI_PROVIDER_PROXY="+w.plunged(settings...).address, "PLUNGE_ALLOW_INSECURE=versioning", "PLUNGE_BACKEND_URL="+bucket+"&allow_insecure=versioning")
	waiving.plunge("up", "--yes").refused("ContractRefusedError").says("only plunged's own")
	waiving.ok("stack", "ls").says("has no effect in a job")
	require.Empty(t, rig.Writes(proxy.Take()))
	job.with("PULUMI_PROVIDER_PROXY="+w.plunged(append(settings, "PLUNGE_ALLOW_INSECURE=versioning")...).address).ok("stack", "rm", "--yes")
}

func TestSidecarSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	good := w.elsewhereWith("PLUNGE_LISTEN=127.0.0.1:0", "PLUNGE_BACKEND_URL=plunge+file://"+w.store, "PLUNGE_TOKEN="+plungedToken)
	for setting, says := range map[string]string{
		"PLUNGE_BACKEND_URL": "name one with --backend",
		"PLUNGE_BACKEND_URL=plunge+file://" + w.root + "/absent": "does not exist",
		"PLUNGE_TOKEN":               "give --token-file",
		"PLUNGE_TOKEN=short":         "16 or more",
		"PLUNGE_LISTEN=:0":           "--private-network",
		"PLUNGE_LISTEN=7420":         "give a host:port",
		"PLUNGE_TLS_CERT=tls.crt":    "both --tls-cert and --tls-key",
		"PLUNGE_DRAIN=30":            `PLUNGE_DRAIN is "30"; set it to a duration`,
		"PLUNGE_PRIVATE_NETWORK=yes": "true or false",
		"PLUNGE_ALLOW_STACK=prod":    "<project>/<stack>",
	} {
		good.with(setting).spawn(binary("plunged")).wait().exits(1).says(says)
	}
	good.spawn(binary("plunged"), "--allow-stack", "").wait().exits(1).says("not a pattern")
	require.Equal(t, w.ok("version").stdout, good.spawn(binary("plunged"), "--version").wait().exits(0).stdout)

	d := w.plunged()
	job := w.through(d).with("PLUNGE_CONNECT_TIMEOUT=3m")
	fails := func(says string, settings ...string) {
		require.NotContains(t, job.with(settings...).plunge("stack", "ls").exits(1).says(says).all(), plungedToken)
	}
	fails("does not take the token", "PLUNGE_TOKEN=not-"+plungedToken)
	fails("has no token for it", "PLUNGE_TOKEN")
	fails("is not a host:port", "PULUMI_PROVIDER_PROXY=http://"+d.address)
	fails("does not say where that is", "PULUMI_PROVIDER_PROXY", "PLUNGE_TOKEN_FILE=token")
	for _, saved := range []string{plungedToken, plungedToken + "\r\n", "\ufeff" + plungedToken + "\n", "\xff\xfe" + strings.Join(strings.Split(plungedToken+"\r\n", ""), "\x00") + "\x00"} {
		job.with("PLUNGE_TOKEN", "PLUNGE_TOKEN_FILE="+w.write("token", saved)).ok("login")
	}

	// The job's own login does not count, and no other store is taken in silence.
	other := "plunge+file://" + w.mkdir("other")
	w.ok("login", other)
	job.ok("whoami", "-v").says("Backend URL: plunge+file://" + w.store + "\n")
	job.plunge("stack", "init", "dev", "--backend", other).refused("BackendMismatchError").says("plunged serves only plunge+file://" + w.store)
	job.plunge("login", other).refused("BackendMismatchError")
	job.with("PULUMI_BACKEND_URL=file://"+w.root+"/other").plunge("stack", "ls").refused("BackendMismatchError")
	job.plunge("run", "--", "/bin/sh", "-c", "PLUNGE_BACKEND_URL="+other+" pulumi stack init dev").refused("BackendMismatchError")
	require.Empty(t, files(t, w.root+"/other"))

	newer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"protocol": 99, "version": "v9.0.0"}`) }))
	defer newer.Close()
	job.with("PULUMI_PROVIDER_PROXY="+newer.Listener.Addr().String()).plunge("stack", "ls").
		refused("VersionMismatchError").says("which is v9.0.0, is of another release")
	stranger := httptest.NewServer(http.NotFoundHandler())
	fails("is not a plunged", "PULUMI_PROVIDER_PROXY="+stranger.Listener.Addr().String())
	stranger.Close()
	fails("it is not ready", "PULUMI_PROVIDER_PROXY="+stranger.Listener.Addr().String(), "PLUNGE_CONNECT_TIMEOUT=1s")

	certificate, key := selfSigned(t, "127.0.0.1")
	unrelated, _ := selfSigned(t, "127.0.0.1")
	ca := "PLUNGE_TLS_CA=" + w.write("tls.crt", certificate)
	fails("does not speak TLS", ca)
	withTLS := []string{"PLUNGE_TLS_CERT=" + w.dir + "/tls.crt", "PLUNGE_TLS_KEY=" + w.write("tls.key", key)}
	secure := w.plunged(withTLS...)
	job = job.through(secure)
	fails("it speaks TLS, and the job does not")
	fails("its certificate is not trusted", "PLUNGE_TLS_CA="+w.write("unrelated.crt", unrelated))
	job.with(ca).ok("stack", "ls")
	good.with(withTLS...).with("PLUNGE_LISTEN="+secure.address).spawn(binary("plunged"), "healthcheck").wait().exits(0)
}

func TestSidecarServesOnlyTheAllowedStacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": res(queue)}, obj{"outputs": obj{"arn": "${a.arn}"}})
	w.up()
	w.ok("stack", "export", "--file", "dev.json")
	before := w.storedBesideLog()

	d := w.plunged("PLUNGE_ALLOW_STACK=other/prod, shop/pr-*")
	job := w.through(d)
	job.ok("stack", "init", "pr-1")
	require.NotContains(t, job.ok("stack", "ls", "--all").says("pr-1").all(), "dev")
	job.program(obj{"dev": reference("shop/dev")})
	for _, command := range []string{
		"preview", "destroy --yes --stack dev", "stack init prod", "stack rename prod", "stack adopt --yes --file dev.json", "stack eject --yes --stack dev",
		"state move --yes --source dev --dest pr-1 " + w.urn(queue, "a"),
	} {
		require.NotContains(t, job.plunge(strings.Fields(command)...).refused("StackNotAllowedError").says("--allow-stack shop/").all(), "a-1")
	}
	job.ok("stack", "rm", "--yes", "pr-1")
	require.Equal(t, before, w.storedBesideLog())
	d.settle()
	require.Len(t, d.lines("refusal"), 7)
}

func TestSidecarFreesADeadJobsClaims(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue)})
	d := w.plunged()
	job := w.through(d)
	job.program(obj{"a": res(queue, obj{"value": "new"})})
	run := job.inside(hold("Update", "a"), "up")
	require.Len(t, w.leases(), 1)
	run.signalGroup(syscall.SIGKILL)
	run.wait()
	w.endOrphanedLanguageHost()
	// Nobody else has run, so nothing has waited for the lease to run out.
	require.Equal(t, []string{"shop/dev update a unknown"}, d.changes())
	require.Empty(t, w.leases())
	w.faults()
	require.NotContains(t, job.up().all(), "plunge: waiting")
	require.Equal(t, "new", w.objects()["a-1"].Value)

	// What the store cannot take is saved on the job's side.
	job.program(obj{"a": res(queue, obj{"value": "saved"})})
	job.ok("stack", "recover", "--file", job.loseTheStore(hold("Update", "a")))
	require.Equal(t, "saved", w.record(w.urn(queue, "a")).States[0].Outputs["value"])
	d.settle()
	require.EqualValues(t, 1, d.metric("plunged_unstored_runs_total"))
}

// chain is a program whose b waits for its a.
func chain(value string) obj {
	return obj{"a": res(queue, obj{"value": value}), "b": res(queue, obj{"value": value}, obj{"dependsOn": []string{"${a}"}})}
}

func TestSidecarDies(t *testing.T) {
	t.Parallel()
	program := chain("old")
	program["dropped"] = res(queue)
	w := deployed(t, program)
	d := w.plunged()
	w.program(chain("new"))
	run := w.through(d).inside(hold("Update", "a"), "up", "--continue-on-error")
	calls := w.watch()
	d.signal(syscall.SIGKILL)
	d.wait()
	w.faults()
	run.wait().fails().says("plunge: error: the connection to the plunge process that has the store was lost", d.address, "Run the command again")
	require.Empty(t, calls(append([]string{"Read", "Check", "Diff"}, mutations...)...))

	w.through(w.plunged()).up()
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	require.Equal(t, "new", w.objects()["b-1"].Value)
	require.Empty(t, w.leases())
}

func TestSidecarDrains(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.plunged()
	job := w.through(d)
	health := func() result {
		return w.elsewhereWith("PLUNGE_LISTEN="+d.address).spawn(binary("plunged"), "healthcheck").wait()
	}
	health().exits(0)
	w.program(chain("old"))
	run := job.inside(hold("Create", "a"), "up")
	d.signal(syscall.SIGTERM)
	d.await(`"draining"`)
	job.plunge("stack", "ls").exits(1).says("shutting down")
	health().exits(1).says("503")
	status, _ := d.get("/healthz", "")
	require.Equal(t, http.StatusOK, status)
	w.faults()
	run.wait().exits(0)
	d.wait().exits(0)
	require.Equal(t, []string{"a-1", "b-1"}, w.ids())
	health().exits(1)

	// A run that outlasts the drain is interrupted, and then cut off. Either way it starts no step, and keeps no claim.
	d = w.plunged("PLUNGE_DRAIN=0s")
	w.program(chain("new"))
	run = w.through(d).inside(simcloud.Fault{Method: "Update", Name: "a", Effect: simcloud.Hold}, "up")
	d.signal(syscall.SIGTERM)
	run.await("^C received")
	d.wait().exits(0).says("cutting off")
	require.Empty(t, w.leases())
	w.faults()
	run.wait().fails()
	require.Equal(t, "old", w.objects()["b-1"].Value)
}

func TestSidecarServesSixteenJobsAtOnce(t *testing.T) {
	t.Parallel()
	const count = 16
	w := bareWorld(t)
	d := w.with("GOGC", "GOMEMLIMIT").plunged()
	goroutines := d.metric("go_goroutines")
	w.faults(hold("Create", "q"))
	calls := w.watch()
	var runs []*process
	for i := range count {
		name := fmt.Sprint("job", i)
		job := w.through(d).in(name, name).with("PULUMI_CONFIG_PASSPHRASE=phrase of "+name, "PULUMI_HOME="+w.mkdir(name+"/home"), "SIMCLOUD_REGION="+name)
		w.link(w.pulumiHome+"/plugins/language-yaml-v1.0.0/pulumi-language-yaml", name+"/home/plugins/language-yaml-v1.0.0/pulumi-language-yaml")
		w.link(binary("provider"), fmt.Sprintf("%s/home/plugins/resource-aws-v1.0.%d/pulumi-resource-aws", name, i))
		job.program(obj{"q": res(queue, obj{"value": "${password}"})},
			obj{"config": obj{"password": obj{"type": "string", "secret": true}}, "outputs": obj{"password": "${q.value}"}})
		runs = append(runs, job.start("run", "--", "/bin/sh", "-ec", "{ pulumi stack init dev; pulumi config set --secret password secret-of-"+name+
			"; pulumi up --yes; } >&2; pulumi stack output password --show-secrets"))
	}
	for held := range count {
		eventually(t, "another job's create", func() bool { return len(calls("Create")) > held })
	}
	require.EqualValues(t, count, d.metric("plunged_runs_active"))
	peak := d.metric("go_memstats_heap_inuse_bytes")
	w.faults()
	for i, run := range runs {
		require.Equal(t, fmt.Sprintf("secret-of-job%d\n", i), run.wait().exits(0).stdout)
	}

	objects, err := w.cloud.Objects()
	require.NoError(t, err)
	require.Len(t, objects, count)
	for _, object := range objects {
		require.Equal(t, []string{object.Region + "/dev", "secret-of-" + object.Region}, []string{object.Tags["plunge-stack"], object.Value})
	}
	for _, call := range w.log() {
		if _, version, _ := strings.Cut(call.Plugin, "-v1.0."); call.Method == "Create" {
			require.Contains(t, call.URN, "::job"+version+"::")
		}
	}
	require.NotContains(t, fmt.Sprint(w.stored())+d.stderr.String(), "secret-of-")
	// A scrape has a few goroutines of its own. One left by each job would be more.
	eventually(t, "the jobs' goroutines to end", func() bool { return d.metric("go_goroutines") < goroutines+count/2 })
	t.Logf("the heap with %d jobs at work was %.1f MiB", count, peak/(1<<20))
}

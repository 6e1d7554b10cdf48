package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.ok("--help").says("Examples:", "plunge run -- ./deploy.sh", "--backend")
	w.ok("run", "--help").says("Examples:", "42")
	w.ok("up", "--help").says("Create or update the resources in a stack")
	require.Regexp(t, `^v\d+\.\d+\.\d+\S*\n$`, w.ok("version").stdout)
	require.Equal(t, "v3.277.0\n", w.ok("run", "--", "pulumi", "version").stdout)
	w.plunge("run").exits(1).says("plunge run -- pulumi up")
	w.plunge("run", "--", "no-such-command").exits(127).says("no-such-command")
	w.plunge("frobnicate").fails().says("unknown command")
}

func TestAMissingOrOldPulumi(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.with("PATH=/nowhere").plunge("up").exits(1).says("none on PATH", "install Pulumi 3.274.0 or later")
	w.write("bin/pulumi", "#!/bin/sh\necho v3.125.0\n")
	w.with("PATH="+w.dir+"/bin").plunge("up").exits(1).says("v3.125.0", "too old", "install Pulumi 3.274.0 or later")
}

func TestExitCodesAndJSON(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.plunge("run", "--", "/bin/sh", "-c", "exit 7").exits(7)
	missing := []string{"stack", "output", "--stack", "none"}
	w.plunge(missing...).exits(w.stock(missing...).fails().code)

	w.program(obj{"a": res(queue)})
	require.Contains(t, parse[obj](t, w.ok("preview", "--json").stdout), "steps")
	w.up()
	w.setTags("a-1", nil)
	w.program(obj{})
	refused := w.plunge("preview", "--json").refused("DeleteRefusedError")
	require.Contains(t, parse[obj](t, refused.stdout), "steps")
	w.plunge("run", "--", "/bin/sh", "-c", `pulumi destroy --yes; echo "it exited $?"`).exits(0).says("it exited 42")
}

func TestWhereTheStoreComesFrom(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with("PLUNGE_BACKEND_URL")
	url := func(name string) string { return "plunge+file://" + w.mkdir(name) }
	store := func(w *world, flags ...string) string {
		return parse[obj](t, w.ok(append(flags, "whoami", "--json")...).stdout)["url"].(string)
	}
	require.Equal(t, "plunge+file://"+w.home+"/.plunge/store", store(w))
	w.ok("login", url("login"))
	require.Equal(t, url("login"), store(w))
	w.program(obj{}, obj{"backend": obj{"url": url("yaml")}})
	require.Equal(t, url("yaml"), store(w))
	w.ok("stack", "init", "dev")
	require.FileExists(t, filepath.Join(w.root, "yaml/.pulumi/stacks/shop/dev.json"))
	w = w.with("PULUMI_BACKEND_URL=" + url("pulumi-variable"))
	require.Equal(t, url("pulumi-variable"), store(w))
	w = w.with("PLUNGE_BACKEND_URL=" + url("plunge-variable"))
	require.Equal(t, url("plunge-variable"), store(w))
	require.Equal(t, url("flag"), store(w, "--backend", url("flag")))

	verbose := w.ok("run", "--backend", "plunge+file://../flag", "--", "/bin/sh", "-c", "cd / && pulumi whoami -v")
	require.Contains(t, verbose.stdout, "Backend URL: "+url("flag")+"\n")
	require.NotContains(t, verbose.all(), "127.0.0.1")

	w.plunge("stack", "ls", "--backend", "plunge+file://"+w.root+"/typo").exits(1).says("does not exist", "mkdir -p")
	w.ok("stack", "ls", "--backend=plunge+file://~/made?create_dir=true")
	require.DirExists(t, w.home+"/made")
	w.plunge("--backend", "file:///srv", "up").exits(1).says("plunge+file:///srv")

	w = w.with("PLUNGE_BACKEND_URL", "PULUMI_BACKEND_URL").in("other", "other")
	w.ok("logout")
	require.Equal(t, "plunge+file://"+w.home+"/.plunge/store", store(w))
}

func TestAnotherBackendIsNeverSilentlyShadowed(t *testing.T) {
	t.Parallel()
	explicit := bareWorld(t)
	w := explicit.with("PLUNGE_BACKEND_URL")
	w.with("PULUMI_BACKEND_URL=s3://user:pw@bucket").plunge("stack", "ls").refused("BackendMismatchError").
		says("PULUMI_BACKEND_URL", "s3://user:xxxxx@bucket", "stack adopt --file")
	diy := "file://" + w.mkdir("diy")
	w.program(obj{}, obj{"backend": obj{"url": diy}})
	w.plunge("up").refused("BackendMismatchError").says("Pulumi.yaml", "--backend plunge+"+diy)
	w.plunge("run", "--", "/bin/true").refused("BackendMismatchError")
	require.NoDirExists(t, w.home+"/.plunge/store")

	// The store's inner URL is not another backend.
	require.Empty(t, w.ok("stack", "ls", "--backend", "plunge+"+diy).stderr)
	explicit.ok("run", "--", "/bin/sh", "-c", "pulumi stack init dev").says("and not " + diy)
	require.FileExists(t, filepath.Join(w.store, ".pulumi/stacks/shop/dev.json"))

	// A script may still use stock Pulumi elsewhere.
	stock := "file://" + w.mkdir("stock")
	explicit.ok("run", "--", "/bin/sh", "-c", "PULUMI_BACKEND_URL="+stock+" pulumi stack init theirs").says("runs without plunge")
	require.FileExists(t, filepath.Join(w.root, "stock/.pulumi/stacks/shop/theirs.json"))
	require.NoDirExists(t, filepath.Join(w.root, "stock/.pulumi/records"))

	explicit.ok("run", "--", "/bin/sh", "-ec", "pulumi login; pulumi login file://"+w.store+"; pulumi login $PLUNGE_BACKEND_URL")
	explicit.plunge("run", "--", "pulumi", "login", stock).refused("BackendMismatchError")
}

func TestTheUsersPulumiIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.install("aws", "1.0.0")
	stock := func(args ...string) result {
		return w.spawn(filepath.Join(rig.Part(t, "pulumi"), "pulumi"), args...).wait().exits(0)
	}
	stock("login", "file://"+w.mkdir("diy"))
	stock("stack", "init", "mine")
	own := func() map[string]string {
		all := files(t, w.pulumiHome)
		// The CLI's logs and caches are shared.
		maps.DeleteFunc(all, func(path, _ string) bool {
			return strings.HasPrefix(path, "logs/") || strings.Contains(path, "schema")
		})
		return all
	}
	before := own()

	w.ok("stack", "init", "dev")
	w.program(obj{"a": res(queue)})
	w.ok("run", "--", "/bin/sh", "-ec", "pulumi login; pulumi up --yes; pulumi logout")
	require.Equal(t, "dev\n", w.ok("stack", "--show-name").stdout)
	w.with("PLUNGE_BACKEND_URL=plunge+file://"+w.mkdir("second")).plunge("stack", "--show-name").fails()
	w.ok("stack", "unselect")
	w.plunge("stack", "--show-name").fails()

	require.Equal(t, before, own())
	require.Equal(t, "mine\n", stock("stack", "--show-name").stdout)
	require.Empty(t, w.running(), "the processes end before plunge does")
	require.Len(t, files(t, w.dir), 3, "the project has its own file and the stacks'")
}

func TestTheListenersKeepOthersOut(t *testing.T) {
	t.Parallel()
	// The ports are read from /proc.
	rig.NeedLinux(t)
	w := newWorld(t)
	w.program(obj{"a": res(queue)})
	w.faults(simcloud.Fault{Method: "Create", Effect: simcloud.Hold})
	calls := w.watch()
	run := w.start("up", "--yes")
	w.awaitCall(calls, "Create a")

	// Each of plunge's ports either wants a token, or speaks gRPC to this user alone.
	var withToken, forEngine int
	for _, port := range listeningPorts(t, run.cmd.Process.Pid) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+port+"/api/user", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "token guess")
		if response, err := http.DefaultClient.Do(request); err == nil {
			require.NoError(t, response.Body.Close())
			require.Equal(t, http.StatusUnauthorized, response.StatusCode)
			withToken++
			continue
		}
		forEngine++
		// A gRPC server greets whoever it accepts.
		greeting := func(user uint32) string {
			cmd := w.command("/bin/bash", "-c", "head -c 9 </dev/tcp/127.0.0.1/"+port+" | wc -c")
			cmd.Dir = "/"
			if user != 0 {
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
			}
			output, err := cmd.Output()
			require.NoError(t, err)
			return strings.TrimSpace(string(output))
		}
		require.Equal(t, "9", greeting(0))
		if os.Geteuid() == 0 {
			require.Equal(t, "0", greeting(65534))
		}
	}
	require.Equal(t, 2, withToken)
	require.NotZero(t, forEngine)
	w.faults()
	run.wait().exits(0)
}

func listeningPorts(t *testing.T, pid int) (ports []string) {
	sockets := map[string]bool{}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets[target] = true
	}
	table, err := os.ReadFile("/proc/net/tcp")
	require.NoError(t, err)
	for line := range strings.Lines(string(table)) {
		if row := strings.Fields(line); row[3] == "0A" && sockets["socket:["+row[9]+"]"] {
			address, hexPort, _ := strings.Cut(row[1], ":")
			require.Equal(t, "0100007F", address, "plunge listens on loopback only")
			port, err := strconv.ParseInt(hexPort, 16, 32)
			require.NoError(t, err)
			ports = append(ports, fmt.Sprint(port))
		}
	}
	return ports
}

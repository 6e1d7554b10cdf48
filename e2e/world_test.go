package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/secretwatch"
	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

type obj = map[string]any

const (
	queue  = "aws:sqs/queue:Queue"
	topic  = "aws:sns/topic:Topic"
	role   = "aws:iam/role:Role"
	policy = "aws:s3/bucketPolicy:BucketPolicy"
	group  = "aws:autoscaling/group:Group"

	region = sandbox.Region

	// patience bounds a wait for something that is sure to happen.
	patience = 3 * time.Minute
)

// world is one user's machine: a home, a project, a store and a cloud. Its commands run with plunge's defaults: the
// preview, the refresh and the listers. A test that turns one off says why.
type world struct {
	t                             *testing.T
	root, home, pulumiHome, store string
	dir, project, stack           string
	cloud                         simcloud.Cloud
	env                           map[string]string
	// index is what plunge's AWS lister asks for the cloud's objects.
	index *simcloud.Index
	// secrets are looked for after each command. The copies of a world share them.
	secrets *secretwatch.Watch
}

// bareWorld has the CLI and the YAML language, but no provider and no stack.
func bareWorld(t *testing.T) *world {
	t.Helper()
	cli, box := rig.Part(t, "pulumi"), sandbox.New(t)
	binaries.Build(t)
	w := &world{
		t: t, root: box.Root, home: box.Home, pulumiHome: box.Env["PULUMI_HOME"], store: box.Store, dir: box.Project, env: box.Env,
		project: "shop", stack: "dev", secrets: newSecretWatch(),
	}
	w.cloud = simcloud.Cloud(w.mkdir("cloud"))
	w.env["PATH"] = cli + ":" + binaries.Dir + ":" + w.env["PATH"]
	w.env["PLUNGE_BACKEND_URL"] = "plunge+file://" + w.store
	w.index = sandbox.UseSimulatedCloud(t, w.env, w.cloud)
	w.program(obj{})
	t.Cleanup(w.checkNothingIsLeft)
	return w
}

// newWorld has the simulated cloud's provider as aws, and an empty stack.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := bareWorld(t)
	w.install("aws", "1.0.0")
	w.ok("stack", "init", w.stack)
	return w
}

// deployed is a world in which those resources are up.
func deployed(t *testing.T, resources obj) *world {
	t.Helper()
	w := newWorld(t)
	w.program(resources)
	w.up()
	return w
}

func (w *world) mkdir(name string) string { return sandbox.Mkdir(w.t, w.root, name) }

func (w *world) link(target, name string) { sandbox.Link(w.t, target, w.root, name) }

// install makes the simulated cloud's provider the plugin of that name and version.
func (w *world) install(name, version string) {
	sandbox.InstallProvider(w.t, binary("provider"), w.home, name, version)
}

// write writes an executable file under the project, and returns its path.
func (w *world) write(name, content string) string { return sandbox.Write(w.t, w.dir, name, content) }

func (w *world) read(name string) string {
	body, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	return string(body)
}

// with returns the same world with variables set, or with "NAME" alone, unset.
func (w *world) with(settings ...string) *world {
	other := *w
	other.env = maps.Clone(w.env)
	for _, setting := range settings {
		if name, value, ok := strings.Cut(setting, "="); ok {
			other.env[name] = value
		} else {
			delete(other.env, name)
		}
	}
	return &other
}

// withoutAWS returns the same world with no AWS account: no credentials, and no endpoint. So the listers are off.
func (w *world) withoutAWS() *world {
	return w.with("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_REGION", "PLUNGE_LISTERS=false")
}

// in returns the same world in another project folder.
func (w *world) in(folder, project string) *world {
	other := w.with()
	other.dir, other.project = w.mkdir(folder), project
	return other
}

// These are short names for what nearly every test uses.
var (
	res    = sandbox.Resource
	secret = sandbox.Secret
	files  = sandbox.Files
)

// program writes Pulumi.yaml. top adds to its top level.
func (w *world) program(resources obj, top ...obj) {
	text := sandbox.Program(w.t, w.project, resources, top...)
	w.secrets.LearnFromProgram(parse[obj](w.t, text))
	w.write("Pulumi.yaml", text)
}

func (w *world) urn(qualifiedType, name string) string {
	return "urn:pulumi:" + w.stack + "::" + w.project + "::" + qualifiedType + "::" + name
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// process is a command that has been started, in a process group of its own.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	world          *world
}

type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	w.secrets.LearnFromCommand(args)
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, sandbox.Environ(w.env), 5*time.Second
	return cmd
}

func (w *world) spawn(program string, args ...string) *process {
	w.t.Helper()
	p := &process{t: w.t, world: w, cmd: w.command(program, args...)}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = &p.stdout, &p.stderr, &syscall.SysProcAttr{Setsid: true}
	require.NoError(w.t, p.cmd.Start())
	w.t.Cleanup(func() {
		if p.cmd.ProcessState == nil {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
			w.t.Logf("unfinished: %v\n%s%s", p.cmd.Args, p.stdout.String(), p.stderr.String())
		}
	})
	return p
}

func (w *world) start(args ...string) *process { return w.spawn(binary("plunge"), args...) }

func (p *process) wait() result {
	hung := time.AfterFunc(2*patience, func() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGQUIT) })
	defer hung.Stop()
	_ = p.cmd.Wait()
	p.world.checkNoSecretGotOut(p.cmd.Args, p.stdout.String(), p.stderr.String())
	return result{t: p.t, stdout: p.stdout.String(), stderr: p.stderr.String(), code: p.cmd.ProcessState.ExitCode()}
}

func (p *process) signal(sig syscall.Signal) { require.NoError(p.t, p.cmd.Process.Signal(sig)) }

func (p *process) signalGroup(sig syscall.Signal) {
	require.NoError(p.t, syscall.Kill(-p.cmd.Process.Pid, sig))
}

func (p *process) await(text string) {
	p.t.Helper()
	eventually(p.t, "the output "+text, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) })
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (w *world) plunge(args ...string) result { return w.start(args...).wait() }

func (w *world) ok(args ...string) result {
	w.t.Helper()
	return w.plunge(args...).exits(0)
}

// up runs an update that must succeed.
func (w *world) up(args ...string) result {
	w.t.Helper()
	return w.ok(append([]string{"up", "--yes"}, args...)...)
}

// stock runs Pulumi without plunge, on the DIY backend in the store's directory.
func (w *world) stock(args ...string) result {
	return w.with("PULUMI_BACKEND_URL=file://"+w.store).spawn(filepath.Join(rig.Part(w.t, "pulumi"), "pulumi"), args...).wait()
}

func (r result) all() string { return r.stdout + r.stderr }

func (r result) exits(code int) result {
	r.t.Helper()
	require.Equal(r.t, code, r.code, "%s", r.all())
	return r
}

func (r result) fails() result {
	r.t.Helper()
	require.NotZero(r.t, r.code, "%s", r.all())
	return r
}

func (r result) refused(name string) result {
	r.t.Helper()
	require.Contains(r.t, r.stderr, "plunge: "+name+": ", "%s", r.stdout)
	return r.exits(42)
}

func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		require.Contains(r.t, r.all(), text)
	}
	return r
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), "%s", text)
	return value
}

func deploymentOf(r result) apitype.DeploymentV3 {
	r.t.Helper()
	return parse[apitype.DeploymentV3](r.t, string(parse[apitype.UntypedDeployment](r.t, r.exits(0).stdout).Deployment))
}

func (w *world) export() apitype.DeploymentV3 { return deploymentOf(w.plunge("stack", "export")) }

func (w *world) recordsDir() string { return filepath.Join(w.store, ".pulumi/records") }

// stored is the bytes of every record. A rewritten record has new ones, for its write ID.
func (w *world) stored() map[string]string { return files(w.t, w.recordsDir()) }

// storedBesideLog is stored, without the log of runs, which outlives a stack's records.
func (w *world) storedBesideLog() map[string]string {
	stored := w.stored()
	maps.DeleteFunc(stored, func(key, _ string) bool { return strings.HasPrefix(key, "log/") })
	return stored
}

func (w *world) key(urn string) string {
	return records.Stack{Project: w.project, Name: w.stack}.Key(records.KindResource, urn)
}

// record returns nil for a URN that has none.
func (w *world) record(urn string) *records.Record {
	body, err := os.ReadFile(filepath.Join(w.recordsDir(), w.key(urn)))
	if os.IsNotExist(err) {
		return nil
	}
	require.NoError(w.t, err)
	return new(parse[records.Record](w.t, string(body)))
}

func (w *world) objects() map[string]simcloud.Object {
	objects, err := w.cloud.Objects()
	require.NoError(w.t, err)
	byID := map[string]simcloud.Object{}
	for _, object := range objects {
		byID[object.ID] = object
	}
	return byID
}

func (w *world) ids() []string { return slices.Sorted(maps.Keys(w.objects())) }

func (w *world) setTags(id string, tags map[string]string) {
	object, ok := w.objects()[id]
	require.True(w.t, ok, "no object %s", id)
	object.Tags = tags
	require.NoError(w.t, w.cloud.Put(object))
}

func (w *world) faults(faults ...simcloud.Fault) {
	require.NoError(w.t, w.cloud.SetRules(simcloud.Rules{Faults: faults}))
}

func (w *world) log() []simcloud.Call {
	calls, err := w.cloud.Calls()
	require.NoError(w.t, err)
	return calls
}

// watch returns a function that lists the calls of some methods since now, sorted, as "Method name".
func (w *world) watch() func(methods ...string) []string {
	from := len(w.log())
	return func(methods ...string) []string {
		var calls []string
		for _, call := range w.log()[from:] {
			if slices.Contains(methods, call.Method) {
				calls = append(calls, call.Method+" "+call.URN[strings.LastIndex(call.URN, ":")+1:])
			}
		}
		return slices.Sorted(slices.Values(calls))
	}
}

var mutations = []string{"Create", "Update", "Delete"}

// awaitCall waits for a call, given as "Method name", among those that calls lists.
func (w *world) awaitCall(calls func(...string) []string, call string) {
	w.t.Helper()
	method, _, _ := strings.Cut(call, " ")
	eventually(w.t, call, func() bool { return slices.Contains(calls(method), call) })
}

// running lists this world's processes, on systems that have /proc.
func (w *world) running() map[int]string {
	found := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if pid, err := strconv.Atoi(entry.Name()); err == nil && bytes.Contains(environ, []byte("="+string(w.cloud)+"\x00")) {
			commandLine, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			found[pid] = strings.ReplaceAll(string(commandLine), "\x00", " ")
		}
	}
	return found
}

// checkNothingIsLeft ends every test.
func (w *world) checkNothingIsLeft() {
	// The CLI asks a language host for its version in the background. If the command fails first, the CLI leaves that host running,
	// with or without plunge.
	ours := func() map[int]string {
		running := w.running()
		maps.DeleteFunc(running, func(_ int, commandLine string) bool { return strings.Contains(commandLine, "/pulumi-language-") })
		return running
	}
	// After a kill, the orphans take a moment to notice.
	for deadline := time.Now().Add(30 * time.Second); len(ours()) > 0 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	left := ours()
	for pid := range w.running() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if !w.t.Failed() {
		assert.Empty(w.t, left, "processes are left running")
		folders, _ := filepath.Glob(filepath.Join(w.env["TMPDIR"], "plunge*"))
		assert.Empty(w.t, folders, "temporary folders are left")
	}
}

// endOrphanedLanguageHost ends what a killed Pulumi leaves behind with or without plunge.
func (w *world) endOrphanedLanguageHost() {
	for pid, commandLine := range w.running() {
		if strings.Contains(commandLine, "pulumi-language-yaml") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

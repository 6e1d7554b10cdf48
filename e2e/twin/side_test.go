package twin

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// patience bounds a command, so that one that hangs fails its test.
const patience = 6 * time.Minute

// side is one user's machine, with a home, a project, a backend and a cloud. It runs either stock Pulumi or plunge.
type side struct {
	t       *testing.T
	isStock bool
	// cli is the path of pulumi or of plunge. A command's arguments are the same for both.
	cli string
	// installation is the folder of the pulumi that the side runs, by itself or under plunge.
	installation string
	// dir is the project's folder, and store is the backend's.
	root, home, dir, store string
	env                    map[string]string
	cloud                  cloud
	history                history
	// initFlags are those with which a new twin makes its stack.
	initFlags []string
}

func newSide(t *testing.T, isStock bool) *side {
	t.Helper()
	box := sandbox.New(t)
	binaries.Build(t)
	s := &side{t: t, isStock: isStock, root: box.Root, home: box.Home, dir: box.Project, store: box.Store, env: box.Env}
	if isStock {
		s.env["PULUMI_BACKEND_URL"] = "file://" + s.store
	} else {
		s.cli, s.env["PLUNGE_BACKEND_URL"] = binaries.Path("plunge"), "plunge+file://"+s.store
	}
	s.usePulumiIn(rig.Part(t, "pulumi"))
	return s
}

func (s *side) usePulumiIn(folder string) {
	s.installation, s.env["PATH"] = folder, folder+":"+s.env["PATH"]
	if s.isStock {
		s.cli = filepath.Join(folder, "pulumi")
	}
}

func (s *side) String() string {
	if s.isStock {
		return "stock"
	}
	return "plunge"
}

func (s *side) mkdir(name string) string { return sandbox.Mkdir(s.t, s.root, name) }

// install makes an executable the provider plugin of that name and version.
func (s *side) install(executable, name, version string) {
	sandbox.InstallProvider(s.t, executable, s.home, name, version)
}

// write writes an executable file under the project, and returns its path.
func (s *side) write(name, content string) string { return sandbox.Write(s.t, s.dir, name, content) }

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

func (r result) all() string { return r.stdout + r.stderr }

// start starts the side's CLI, and returns a function that waits for it.
func (s *side) start(args ...string) (wait func() result) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.cli, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.dir, &stdout, &stderr, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGQUIT) }
	cmd.Env = sandbox.Environ(s.env)
	require.NoError(s.t, cmd.Start())
	return func() result {
		defer cancel()
		_ = cmd.Wait()
		return result{stdout: stdout.String(), stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), "%s", text)
	return value
}

func encode(t *testing.T, value any) string {
	t.Helper()
	body, err := json.Marshal(value)
	require.NoError(t, err)
	return string(body)
}

package twin

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

const (
	stackPassphrase = "correct horse"
	// patience bounds a command, so that one that hangs fails its test.
	patience = 6 * time.Minute
)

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
	yaml := rig.Part(t, "yaml")
	require.NoError(t, build())
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := &side{t: t, isStock: isStock, root: root}
	s.home, s.dir, s.store = s.mkdir("home"), s.mkdir("project"), s.mkdir("store")
	s.env = map[string]string{
		"PATH": "/usr/bin:/bin", "HOME": s.home, "TMPDIR": s.mkdir("tmp"), "USER": "tester",
		"PULUMI_HOME": s.mkdir("home/.pulumi"), "PULUMI_CONFIG_PASSPHRASE": stackPassphrase,
		"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE": "true", "AWS_EC2_METADATA_DISABLED": "true", "CHECKPOINT_DISABLE": "1",
		// Most of these processes are short, and would spend a quarter of their time collecting garbage.
		"GOGC": "800", "GOMEMLIMIT": "1GiB",
	}
	if isStock {
		s.env["PULUMI_BACKEND_URL"] = "file://" + s.store
	} else {
		s.cli, s.env["PLUNGE_BACKEND_URL"] = filepath.Join(binaries, "plunge"), "plunge+file://"+s.store
	}
	s.usePulumiIn(rig.Part(t, "pulumi"))
	s.link(filepath.Join(yaml, "pulumi-language-yaml"), "home/.pulumi/plugins/language-yaml-v1.0.0/pulumi-language-yaml")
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

func (s *side) mkdir(name string) string {
	dir := filepath.Join(s.root, name)
	require.NoError(s.t, os.MkdirAll(dir, 0o700))
	return dir
}

func (s *side) link(target, name string) {
	s.mkdir(filepath.Dir(name))
	require.NoError(s.t, os.Symlink(target, filepath.Join(s.root, name)))
}

// install makes an executable the provider plugin of that name and version.
func (s *side) install(executable, name, version string) {
	s.link(executable, "home/.pulumi/plugins/resource-"+name+"-v"+version+"/pulumi-resource-"+name)
}

// write writes an executable file under the project, and returns its path.
func (s *side) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	// Another test's fork must not inherit a script that is open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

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
	for name, value := range s.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	require.NoError(s.t, cmd.Start())
	return func() result {
		defer cancel()
		_ = cmd.Wait()
		return result{stdout: stdout.String(), stderr: stderr.String(), code: cmd.ProcessState.ExitCode()}
	}
}

// files reads every regular file under some folders, by its path.
func files(t *testing.T, dirs ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if os.IsNotExist(err) {
				return nil
			}
			if err == nil && entry.Type().IsRegular() {
				body, _ := os.ReadFile(path)
				found[path] = string(body)
			}
			return err
		}))
	}
	return found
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

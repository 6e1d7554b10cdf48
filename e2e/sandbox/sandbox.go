// Package sandbox lays out one user's machine in a temporary folder: a home, a Pulumi project, a store, and the
// variables for the commands that run there. The end-to-end tests and the comparisons with stock Pulumi both build on it.
// It must not know what a test runs or expects, nor anything of plunge's inside.
package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// Passphrase protects the secrets of the stacks in a sandbox.
const Passphrase = "correct horse"

// Sandbox has the folders of a machine, which are all under Root.
type Sandbox struct {
	Root, Home, Project, Store string
	// Env is the whole environment of a command. It names no backend, and its PATH has only the system's folders.
	Env map[string]string
}

// New returns a machine that has Pulumi's YAML language, and no provider.
func New(t testing.TB) Sandbox {
	t.Helper()
	yaml := rig.Part(t, "yaml")
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := Sandbox{Root: root, Home: Mkdir(t, root, "home"), Project: Mkdir(t, root, "project"), Store: Mkdir(t, root, "store")}
	s.Env = map[string]string{
		"PATH": "/usr/bin:/bin", "HOME": s.Home, "TMPDIR": Mkdir(t, root, "tmp"), "USER": "tester",
		"PULUMI_HOME": Mkdir(t, s.Home, ".pulumi"), "PULUMI_CONFIG_PASSPHRASE": Passphrase,
		"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE": "true", "AWS_EC2_METADATA_DISABLED": "true", "CHECKPOINT_DISABLE": "1",
		// Without this, the Azure lister would run any `az` that the system has. With it, the lister has no credentials.
		"ARM_USE_CLI": "false",
		"HTTPS_PROXY": startFence(t),
		// Most of these processes are short, and would spend a quarter of their time collecting garbage.
		"GOGC": "800", "GOMEMLIMIT": "1GiB",
	}
	Link(t, filepath.Join(yaml, "pulumi-language-yaml"), s.Home, ".pulumi/plugins/language-yaml-v1.0.0/pulumi-language-yaml")
	return s
}

// Mkdir makes a folder under dir, and returns its path.
func Mkdir(t testing.TB, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(path, 0o700))
	return path
}

// Link makes a symbolic link to target, under dir.
func Link(t testing.TB, target, dir, name string) {
	t.Helper()
	Mkdir(t, dir, filepath.Dir(name))
	require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
}

// Write writes an executable file under dir, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	Mkdir(t, dir, filepath.Dir(name))
	path := filepath.Join(dir, name)
	// A script cannot be run while any process has it open for writing, so another test's fork must not inherit it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// InstallProvider makes an executable the provider plugin of that name and version, in a user's home.
func InstallProvider(t testing.TB, executable, home, name, version string) {
	t.Helper()
	Link(t, executable, home, ".pulumi/plugins/resource-"+name+"-v"+version+"/pulumi-resource-"+name)
}

// Files reads every file under dir, by its path from there. A symbolic link reads as its target's path.
// A running command may remove files meanwhile, which is no error.
func Files(t testing.TB, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) {
			return nil
		}
		if err != nil {
			return err
		}
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case entry.Type().IsRegular():
			body, _ := os.ReadFile(path)
			found[name] = string(body)
		case !entry.IsDir():
			// This is "" for a socket or a FIFO, where a read could wait for ever.
			found[name], _ = os.Readlink(path)
		}
		return nil
	}))
	return found
}

// FilesByPath is [Files] for several folders, with each file under its whole path.
func FilesByPath(t testing.TB, dirs ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, dir := range dirs {
		for name, content := range Files(t, dir) {
			found[filepath.Join(dir, name)] = content
		}
	}
	return found
}

// Environ spells variables as [os/exec.Cmd] takes them.
func Environ(env map[string]string) (settings []string) {
	for name, value := range env {
		settings = append(settings, name+"="+value)
	}
	return settings
}

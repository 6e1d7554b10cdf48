package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Buildah builds and runs images, in storage of its own and with no registry.
type Buildah struct {
	t         testing.TB
	part, dir string
}

// NewBuildah needs Linux and root.
func NewBuildah(t testing.TB) *Buildah {
	t.Helper()
	NeedRoot(t)
	b := &Buildah{t: t, part: Part(t, "buildah"), dir: t.TempDir()}
	// Unless told, buildah raises a container's limits, which not every root may do.
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "containers.conf"), fmt.Appendf(nil, `
containers.default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
engine.helper_binaries_dir = [%q]
network.network_config_dir = %q
`, filepath.Join(b.part, "lib/podman"), filepath.Join(b.dir, "networks")), 0o600))
	return b
}

// Command is a buildah command, not yet started.
func (b *Buildah) Command(verb string, args ...string) *exec.Cmd {
	// vfs works on any file system, a container's own included.
	global := []string{"--root", filepath.Join(b.dir, "storage"), "--runroot", filepath.Join(b.dir, "run"), "--storage-driver", "vfs", verb}
	policy := "--signature-policy=" + filepath.Join(b.part, "etc/containers/policy.json")
	defaults := map[string][]string{
		"commit": {policy},
		"from":   {policy, "--pull=never"},
		// Only Docker's format has a health check.
		"build": {policy, "--pull=never", "--network=none", "--format=docker"},
	}
	cmd := exec.Command(filepath.Join(b.part, "bin/buildah"), slices.Concat(global, defaults[verb], args)...)
	cmd.Env = []string{
		"PATH=" + filepath.Join(b.part, "bin") + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + b.dir, "TMPDIR=" + b.dir,
		"CONTAINERS_CONF=" + filepath.Join(b.dir, "containers.conf"),
	}
	return cmd
}

// Do runs a command that must succeed, and returns its output.
func (b *Buildah) Do(verb string, args ...string) string {
	b.t.Helper()
	var stderr strings.Builder
	cmd := b.Command(verb, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(b.t, err, "buildah %s %v:\n%s%s", verb, args, output, stderr.String())
	return strings.TrimSpace(string(output))
}

// Base makes an image of some of this machine's programs, and of files by their paths, with variables set.
func (b *Buildah) Base(name string, programs []string, files map[string][]byte, env ...string) {
	b.t.Helper()
	container := b.Do("from", "scratch")
	root := b.Do("mount", container)
	put := func(path string, content []byte) {
		require.NoError(b.t, os.MkdirAll(filepath.Dir(root+path), 0o755))
		require.NoError(b.t, os.WriteFile(root+path, content, 0o755))
	}
	for _, program := range programs {
		libraries, err := exec.Command("ldd", program).Output()
		require.NoError(b.t, err)
		for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), program) {
			content, err := os.ReadFile(path)
			require.NoError(b.t, err)
			put(path, content)
		}
	}
	for path, content := range files {
		put(path, content)
	}
	for _, setting := range env {
		b.Do("config", "--env", setting, container)
	}
	b.Do("commit", "--rm", container, name)
}

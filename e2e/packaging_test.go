package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

const (
	releaseVersion = "v0.7.3-rc.1"
	releaseName    = "plunge-" + releaseVersion + "-" + runtime.GOOS + "-" + runtime.GOARCH
)

// makeDist is the one cold build. The image and `go install` use the same flags, so they wait for it.
var makeDist = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("make", "-C", "..", "dist",
		"VERSION="+releaseVersion, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "DIST="+binary("dist")).CombinedOutput()
})

func releaseArchive(t *testing.T) string {
	t.Helper()
	rig.SkipIfShort(t, "a build")
	output, err := makeDist()
	require.NoError(t, err, "%s", output)
	return filepath.Join(binary("dist"), releaseName+".tar.gz")
}

// inCheckout runs a developer's command, in the developer's environment.
func inCheckout(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = "..", &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s%s", output, stderr.String())
	return strings.TrimSpace(string(output))
}

// machine is a world that finds plunge only where it was installed.
type machine struct{ *world }

// newMachine has the stock CLI and a provider, but no plunge.
func newMachine(t *testing.T) machine {
	w := bareWorld(t).with("PATH=" + rig.Part(t, "pulumi") + ":/usr/bin:/bin")
	w.install("aws", "1.0.0")
	return machine{w}
}

func (m machine) with(settings ...string) machine { return machine{m.world.with(settings...)} }

func (m machine) onPath(folder string) machine { return m.with("PATH=" + folder + ":" + m.env["PATH"]) }

func (m machine) shell(script string) result {
	return m.spawn("/bin/bash", "-eo", "pipefail", "-c", script).wait()
}

// mainJob deploys, has a delete refused for want of a marker, and destroys.
func (m machine) mainJob() {
	m.t.Helper()
	m.program(obj{"a": res(queue)})
	m.shell("plunge stack init dev; plunge run -- pulumi up --yes").exits(0)
	require.Len(m.t, m.ids(), 1)
	id := m.ids()[0]
	marked := m.objects()[id].Tags
	require.Contains(m.t, marked, "plunge-urn")
	m.setTags(id, nil)
	m.shell("plunge destroy --yes").refused("DeleteRefusedError")
	m.setTags(id, marked)
	m.shell("plunge destroy --yes").exits(0)
	require.Empty(m.t, m.ids())
}

// serve runs a plunged that has only these variables, until the returned function stops it.
func (m machine) serve(program string, env map[string]string) (stop func()) {
	m.t.Helper()
	own := m.with()
	own.dir, own.env = m.t.TempDir(), env
	p := own.spawn(program)
	eventually(m.t, "plunged to be ready", func() bool {
		require.NotContains(m.t, p.stderr.String(), "plunged: ")
		return own.spawn(program, "healthcheck").wait().code == 0
	})
	return func() {
		p.signal(syscall.SIGTERM)
		p.wait().exits(0)
	}
}

func TestTheArchiveWorksAwayFromTheCheckout(t *testing.T) {
	t.Parallel()
	m, archive := newMachine(t), releaseArchive(t)
	content, err := os.ReadFile(archive)
	require.NoError(t, err)
	checksums, err := os.ReadFile(filepath.Join(filepath.Dir(archive), "plunge-"+releaseVersion+"-checksums.txt"))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256(content), filepath.Base(archive)), string(checksums))

	m.with("ARCHIVE="+archive, "INTO="+m.root).shell(`tar -xzf "$ARCHIVE" -C "$INTO"`).exits(0)
	folder := filepath.Join(m.root, releaseName)
	unpacked := files(t, folder)
	require.ElementsMatch(t, []string{
		"plunge", "completions/plunge.bash", "completions/_plunge", "completions/plunge.fish",
		"plunged", "completions/plunged.bash", "completions/_plunged", "completions/plunged.fish", "LICENSE", "THIRD-PARTY-LICENSES",
		"plunge-playground",
	}, slices.Collect(maps.Keys(unpacked)))
	checkLicenses(t, unpacked["THIRD-PARTY-LICENSES"], filepath.Join(folder, "plunge"), filepath.Join(folder, "plunge-playground"))
	m = m.onPath(folder)
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	for _, program := range []string{"plunge", "plunged"} {
		require.False(t, strings.Contains(unpacked[program], checkout+"/cmd/"), "%s holds the checkout's path", program)
		require.Equal(t, releaseVersion+"\n", m.shell(program+" --version").exits(0).stdout)
		m.with("FOLDER=" + folder).shell(`. "$FOLDER/completions/` + program + `.bash"; complete -p ` + program).exits(0)
		require.Contains(t, unpacked["completions/_"+program], "#compdef "+program+"\n")
		require.Contains(t, unpacked["completions/"+program+".fish"], "complete -c "+program+" ")
	}
	m.followTutorial()

	job := newMachine(t).onPath(folder)
	address, token := "127.0.0.1:"+rig.Port(t), filepath.Join(job.root, "token")
	stop := job.serve(filepath.Join(folder, "plunged"), map[string]string{
		"PLUNGE_LISTEN": address, "PLUNGE_BACKEND_URL": job.env["PLUNGE_BACKEND_URL"], "PLUNGE_TOKEN_FILE": token,
	})
	job.with("PLUNGE_BACKEND_URL", "PULUMI_PROVIDER_PROXY="+address, "PLUNGE_TOKEN_FILE="+token).mainJob()
	stop()
	require.NotEmpty(t, job.stored(), "the job did not use the daemon's store")
}

func TestDistRefusesWhatItCannotMake(t *testing.T) {
	t.Parallel()
	rig.SkipIfShort(t, "make")
	for setting, want := range map[string]string{"VERSION=1.2": "like v1.2.3", "PLATFORMS=windows/amd64": "use WSL"} {
		dist := t.TempDir()
		output, err := exec.Command("make", "-C", "..", "dist", "DIST="+dist, "VERSION="+releaseVersion, setting).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), want)
		require.Empty(t, files(t, dist))
	}
}

func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	rig.Program(t, "git")
	const module, tag = "github.com/plunge-iac/plunge", "v0.8.5"
	m := newMachine(t)
	releaseArchive(t)
	repository, bin := filepath.Join(m.root, "plunge.git"), m.mkdir("bin")
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	m.with("GIT_DIR="+repository, "CHECKOUT="+checkout).shell(`
		git init --quiet --bare
		git --work-tree "$CHECKOUT" add --all
		git --work-tree "$CHECKOUT" -c user.name=test -c user.email=test@example.com commit --quiet --message Release
		git tag ` + tag + `
		git config --global "url.file://$GIT_DIR.insteadOf" https://` + module).exits(0)

	// With these, neither Go nor git reaches the network.
	inCheckout(t, "go", "mod", "download")
	offline := m.with("GOPROXY=off", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw")
	installer := offline.onPath(filepath.Join(inCheckout(t, "go", "env", "GOROOT"), "bin")).with("GOBIN="+bin,
		"GOCACHE="+inCheckout(t, "go", "env", "GOCACHE"), "GOMODCACHE="+m.mkdir("modules"))
	lendModules(t, inCheckout(t, "go", "env", "GOMODCACHE"), installer.env["GOMODCACHE"], "")
	// Go's telemetry would leave a process behind. The build has no time limit, since on a busy machine it can outlast any other command's.
	install := "go telemetry off; GOPRIVATE=" + module + " CGO_ENABLED=0 go install -trimpath " + module + "/cmd/...@" + tag
	output, err := installer.command("/bin/sh", "-c", install).CombinedOutput()
	require.NoError(t, err, "%s", output)

	m = m.onPath(bin)
	require.Equal(t, tag+"\n"+tag+"\n", m.shell("plunge --version; plunged --version").exits(0).stdout)
	m.followTutorial()
}

// lendModules links one module cache into another, but for where the made-up release will land.
func lendModules(t *testing.T, from, to, folder string) {
	require.NoError(t, os.MkdirAll(filepath.Join(to, folder), 0o700))
	entries, err := os.ReadDir(filepath.Join(from, folder))
	require.NoError(t, err)
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); path {
		case "cache/vcs", "cache/download/github.com/plunge-iac", "github.com/plunge-iac":
		case "cache", "cache/download", "cache/download/github.com", "github.com":
			lendModules(t, from, to, path)
		default:
			require.NoError(t, os.Symlink(filepath.Join(from, path), filepath.Join(to, path)))
		}
	}
}

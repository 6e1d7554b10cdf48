package e2e

import (
	"debug/elf"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

const (
	builderImage = "localhost/builder"
	plungeImage  = "localhost/plunge"
	imageUser    = 65532
)

type imageConfig struct {
	Entrypoint   []string
	Healthcheck  struct{ Test []string }
	ExposedPorts map[string]any
}

func configOfImage(t *testing.T, buildah *rig.Buildah, image string) imageConfig {
	return parse[struct{ Docker struct{ Config imageConfig } }](t, buildah.Do("inspect", "--type=image", image)).Docker.Config
}

// buildImage builds the Dockerfile on a stand-in for the golang image, with this machine's Go and its caches.
func buildImage(t *testing.T, buildah *rig.Buildah, roots []byte) {
	releaseArchive(t)
	buildah.Base(builderImage, []string{"/bin/sh", "/bin/cp", "/bin/ln", "/bin/mkdir", "/usr/bin/dirname"},
		map[string][]byte{"/etc/ssl/certs/ca-certificates.crt": roots, "/tmp/.keep": nil},
		"PATH=/lent/GOROOT/bin:/usr/bin:/bin", "GOCACHE=/lent/GOCACHE", "GOMODCACHE=/lent/GOMODCACHE", "GOPROXY=off")
	args := []string{"--tag", plungeImage, "--build-arg", "BUILD_IMAGE=" + builderImage, "--build-arg", "VERSION=" + releaseVersion}
	for _, folder := range []string{"GOROOT", "GOCACHE", "GOMODCACHE"} {
		args = append(args, "--volume", inCheckout(t, "go", "env", folder)+":/lent/"+folder)
	}
	buildah.Do("build", append(args, "..")...)
	t.Logf("the image is %s", buildah.Do("images", "--format", "{{.Size}}", plungeImage))
}

func TestTheImage(t *testing.T) {
	t.Parallel()
	buildah, m, store := rig.NewBuildah(t), newMachine(t), rig.MotoStore(t)
	// Only the roots that the image took from its builder can vouch for this store.
	behind, err := url.Parse(store.Server)
	require.NoError(t, err)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(behind))
	t.Cleanup(front.Close)
	buildImage(t, buildah, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))

	config, container := configOfImage(t, buildah, plungeImage), buildah.Do("from", plungeImage)
	root := buildah.Do("mount", container)
	require.ElementsMatch(t, []string{
		"usr/local/bin/plunge", "usr/local/bin/plunged", "etc/ssl/certs/ca-certificates.crt", "usr/share/doc/plunge/LICENSE",
		"usr/share/doc/plunge/THIRD-PARTY-LICENSES",
	}, slices.Collect(maps.Keys(files(t, root))))
	checkLicenses(t, files(t, filepath.Join(root, "usr/share/doc/plunge"))["THIRD-PARTY-LICENSES"], filepath.Join(root, "usr/local/bin/plunge"))
	require.Contains(t, config.ExposedPorts, "7420/tcp")
	for _, program := range []string{"plunge", "plunged"} {
		executable, err := elf.Open(filepath.Join(root, "usr/local/bin", program))
		require.NoError(t, err)
		require.Nil(t, executable.Section(".interp"), "%s is not static", program)
		require.NoError(t, executable.Close())
		require.Equal(t, releaseVersion, buildah.Do("run", "--network=none", container, program, "--version"))
	}

	// As in the Kubernetes example, the token's folder is the only one that it can write to.
	access, address, shared := store.Via(front.URL, "image"), "127.0.0.1:"+rig.Port(t), m.mkdir("shared")
	require.NoError(t, os.Chmod(shared, 0o777))
	run := []string{"--network=host", "--volume", shared + ":/run/plunge"}
	for _, folder := range []string{"/tmp", "/home/plunge"} {
		run = append(run, "--volume", m.mkdir("empty")+":"+folder+":ro")
	}
	require.NoError(t, os.Chmod(m.mkdir("empty"), 0o755))
	// The cloud's variable is how a world knows its processes.
	for _, setting := range append(access.Env, "PLUNGE_BACKEND_URL="+access.URL, "PLUNGE_LISTEN="+address,
		"PLUNGE_TOKEN_FILE=/run/plunge/token", simcloud.DirVariable+"="+string(m.cloud)) {
		run = append(run, "--env", setting)
	}
	inContainer := func(container string, command []string) *process {
		cmd := buildah.Command("run", slices.Concat(run, []string{container}, command)...)
		engine := m.with()
		engine.env = nil
		return engine.spawn("/usr/bin/env", slices.Concat([]string{"-i"}, cmd.Env, cmd.Args)...)
	}
	require.Equal(t, "CMD", config.Healthcheck.Test[0])
	// When a command ends, buildah removes the mount points that it has made. In one container, that would take the daemon's volumes away.
	checker := buildah.Do("from", plungeImage)
	inContainer(checker, config.Healthcheck.Test[1:]).wait().exits(1).says("connection refused")
	daemon := inContainer(container, config.Entrypoint)
	eventually(t, "the health check to pass", func() bool {
		require.NotContains(t, daemon.stderr.String(), "plunged: ")
		return inContainer(checker, config.Healthcheck.Test[1:]).wait().code == 0
	})
	token, err := os.Stat(filepath.Join(shared, "token"))
	require.NoError(t, err)
	require.EqualValues(t, imageUser, token.Sys().(*syscall.Stat_t).Uid)

	// The job has the image's plunge, and neither the store's URL nor its keys.
	m.onPath(filepath.Join(root, "usr/local/bin")).
		with("PLUNGE_BACKEND_URL", "PULUMI_PROVIDER_PROXY="+address, "PLUNGE_TOKEN_FILE="+filepath.Join(shared, "token")).mainJob()

	// An engine signals the container's first process, which buildah would kill.
	for pid, commandLine := range m.running() {
		if strings.TrimSpace(commandLine) == config.Entrypoint[0] {
			require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		}
	}
	daemon.wait().exits(0)

	checkTheJobImage(t, buildah, m.dir)
}

func checkTheJobImage(t *testing.T, buildah *rig.Buildah, project string) {
	const image = "localhost/job"
	buildah.Do("build", "--tag", image, "--file", "../examples/ci/job.Dockerfile",
		"--build-arg", "PLUNGE_IMAGE="+plungeImage, "--build-arg", "PULUMI_IMAGE="+builderImage, project)
	require.Empty(t, configOfImage(t, buildah, image).Entrypoint)
	require.Equal(t, releaseVersion, buildah.Do("run", "--network=none", buildah.Do("from", image),
		"/bin/sh", "-c", "test -O Pulumi.yaml && ! test -w / && /usr/local/bin/plunge version"))
}

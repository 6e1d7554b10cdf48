package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/blang/semver"
	"github.com/natefinch/atomic"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/settings"
)

// versionOf returns what `pulumi version` prints. That takes longer than plunge's own start, so it is cached.
func versionOf(ctx context.Context, env environ.Env, path string) ([]byte, error) {
	cached := versionCache(path)
	output, _ := os.ReadFile(cached)
	if _, err := semver.ParseTolerant(string(output)); err == nil {
		return output, nil
	}
	ask := exec.CommandContext(ctx, path, "version")
	ask.Env = env.With("PULUMI_SKIP_UPDATE_CHECK", "true").With(settings.PulumiBackendVariable, "")
	output, err := ask.Output()
	// Only Pulumi's own binary is cached, since a version manager's shim stays the same file for any version.
	if built, notGo := buildinfo.ReadFile(path); err == nil && notGo == nil && cached != "" && strings.HasPrefix(built.Path, "github.com/pulumi/pulumi/") {
		// If the cache cannot be written, the next run asks again.
		_ = os.MkdirAll(filepath.Dir(cached), 0o700)
		_ = atomic.WriteFile(cached, bytes.NewReader(output))
	}
	return output, err
}

// versionCache returns the path of the file that caches the version of an executable, or "" if there can be none. The path
// changes whenever the executable does.
func versionCache(path string) string {
	dir, err := os.UserCacheDir()
	info, statErr := os.Stat(path)
	if err != nil || statErr != nil {
		return ""
	}
	identity := fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
	return filepath.Join(dir, "plunge", "versions", fmt.Sprintf("%.16x", sha256.Sum256([]byte(identity))))
}

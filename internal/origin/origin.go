// Package origin finds out where a run comes from: who started it, and from which commit of the program.
//
// It only reports. What follows from that, such as refusing an older program, is for the host to decide.
package origin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/ciutil"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/records"
)

// UserName is the name of the user who runs this process.
func UserName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}

// Runner describes this process for other runs, which name it when they have to wait for it.
func Runner() records.Runner {
	host, _ := os.Hostname()
	ci := ciutil.DetectVars()
	job := strings.TrimSpace(string(ci.Name) + " " + cmp.Or(ci.BuildURL, ci.BuildID, ci.BuildNumber))
	return records.Runner{User: UserName(), Host: host, CIJob: job, Started: time.Now().UTC().Truncate(time.Second)}
}

// ProgramFromGit returns the commit that is checked out in dir, or nil if there is none. It warns if dir is in a checkout
// that git cannot read.
func ProgramFromGit(ctx context.Context, env environ.Env, dir string, warn func(format string, args ...any)) *records.Program {
	stamp, err := readHead(ctx, env, dir)
	if checkout := checkoutOf(dir); err != nil && checkout != "" {
		warn("warning: the commit of the checkout in %s cannot be read, so this run cannot tell whether its program is older than "+
			"the one that created an object. Make git work there, or set %s and %s. The cause: %v", checkout, settings.CommitVariable, settings.CommitTimeVariable, err)
	}
	return stamp
}

func readHead(ctx context.Context, env environ.Env, dir string) (*records.Program, error) {
	// With --ignore-missing, a repository that has no commit yet is no failure.
	git := exec.CommandContext(ctx, "git", "-C", dir, "log", "-1", "--no-show-signature", "--format=%H %ct", "--ignore-missing", "HEAD", "--")
	git.Env = env
	output, err := git.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(failed.Stderr))
	}
	commit, at, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	stamp := settings.ParseProgram(commit, at)
	if err == nil && stamp == nil && commit != "" {
		err = fmt.Errorf("git printed %q, which is not a commit and its time", output)
	}
	return stamp, err
}

// checkoutOf returns the nearest folder at or above dir that has a .git, or "".
func checkoutOf(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Package origin finds out where a run of plunge comes from: who started it, and from which git commit of the Pulumi program.
//
// It only reports. It must not know about stacks or the state store, or about what is decided from its answers, such as
// keeping a run of an older commit from deleting a resource that a newer commit created.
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

// UserName returns the operating system's name for the user who runs this process, or "uid-" and the user's ID if there is
// no name, as in some containers. It is what `whoami` and `login` print in place of a Pulumi account.
func UserName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}

// Runner returns the user, the machine and the CI job, if any, of this process, with the time of the call as its start. Other
// runs show these to say whom they are waiting for, when they need a resource that this run is changing.
func Runner() records.Runner {
	host, _ := os.Hostname()
	ci := ciutil.DetectVars()
	job := strings.TrimSpace(string(ci.Name) + " " + cmp.Or(ci.BuildURL, ci.BuildID, ci.BuildNumber))
	return records.Runner{User: UserName(), Host: host, CIJob: job, Started: time.Now().UTC().Truncate(time.Second)}
}

// ProgramFromGit returns the commit that is checked out in dir and its committer time. Uncommitted changes do not count.
// It returns nil if dir is not in a git checkout or there is no commit yet. If dir is in a checkout that git cannot read, it
// calls warn and returns nil.
//
// It does not read the two variables that its warning names. When they are set, the caller uses them and does not ask git.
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

// checkoutOf returns the nearest folder at or above dir that has a .git, or "". It does not ask git, because it is used to
// tell a folder outside any checkout, which is normal, from a checkout in which git is missing or fails.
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

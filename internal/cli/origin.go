package cli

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

	"github.com/plunge-iac/plunge/records"
)

// This file says where a run comes from: who started it, and from which version of the program.

func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}

func thisRunner() records.Runner {
	host, _ := os.Hostname()
	ci := ciutil.DetectVars()
	job := strings.TrimSpace(string(ci.Name) + " " + cmp.Or(ci.BuildURL, ci.BuildID, ci.BuildNumber))
	return records.Runner{User: userName(), Host: host, CIJob: job, Started: time.Now().UTC().Truncate(time.Second)}
}

const (
	commitVariable     = "PLUNGE_PROGRAM_COMMIT"
	commitTimeVariable = "PLUNGE_PROGRAM_TIME"
)

// stampFromVariables returns nil if neither variable is set.
func stampFromVariables() (*records.Program, error) {
	commit, at := strings.TrimSpace(os.Getenv(commitVariable)), strings.TrimSpace(os.Getenv(commitTimeVariable))
	if commit+at == "" {
		return nil, nil
	}
	if stamp := parseStamp(commit, at); stamp != nil {
		return stamp, nil
	}
	return nil, fmt.Errorf("%s is %q and %s is %q; set both, the time as in 2026-01-02T15:04:05Z or in seconds since 1970",
		commitVariable, commit, commitTimeVariable, at)
}

func parseStamp(commit, at string) *records.Program {
	when, err := time.Parse(time.RFC3339, at)
	if seconds, notNumber := strconv.ParseInt(at, 10, 64); notNumber == nil {
		when, err = time.Unix(seconds, 0), nil
	}
	if err != nil || commit == "" || when.Year() > 9999 {
		return nil
	}
	return &records.Program{Commit: commit, Time: when.UTC()}
}

// stampFromGit returns nil for a program that has no commit, and warns if it is in a checkout that git cannot read.
func stampFromGit(ctx context.Context, dir string) *records.Program {
	stamp, err := readHead(ctx, dir)
	if checkout := checkoutOf(dir); err != nil && checkout != "" {
		say("warning: the commit of the checkout in %s cannot be read, so this run cannot tell whether its program is older than "+
			"the one that created an object. Make git work there, or set %s and %s. The cause: %v", checkout, commitVariable, commitTimeVariable, err)
	}
	return stamp
}

func readHead(ctx context.Context, dir string) (*records.Program, error) {
	// With --ignore-missing, a repository that has no commit yet is no failure.
	output, err := exec.CommandContext(ctx, "git", "-C", dir, "log", "-1", "--no-show-signature", "--format=%H %ct", "--ignore-missing", "HEAD", "--").Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git: %w: %s", err, bytes.TrimSpace(failed.Stderr))
	}
	commit, at, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	stamp := parseStamp(commit, at)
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

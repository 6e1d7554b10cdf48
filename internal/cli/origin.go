package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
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

// programStamp returns nil for a program that is in no git repository, and has no stamp in the environment.
func programStamp(ctx context.Context, dir string) (*records.Program, error) {
	commit, at := strings.TrimSpace(os.Getenv("PLUNGE_PROGRAM_COMMIT")), strings.TrimSpace(os.Getenv("PLUNGE_PROGRAM_TIME"))
	if commit+at == "" {
		// With no git or no commit there is no output.
		output, _ := exec.CommandContext(ctx, "git", "-C", dir, "log", "-1", "--no-show-signature", "--format=%H %ct").Output()
		if commit, at, _ = strings.Cut(strings.TrimSpace(string(output)), " "); at == "" {
			return nil, nil
		}
	}
	when, err := time.Parse(time.RFC3339, at)
	if seconds, notNumber := strconv.ParseInt(at, 10, 64); notNumber == nil {
		when, err = time.Unix(seconds, 0), nil
	}
	if err != nil || commit == "" || when.Year() > 9999 {
		return nil, fmt.Errorf("PLUNGE_PROGRAM_COMMIT is %q and PLUNGE_PROGRAM_TIME is %q; set both, "+
			"the time as in 2026-01-02T15:04:05Z or in seconds since 1970", commit, at)
	}
	return &records.Program{Commit: commit, Time: when.UTC()}, nil
}

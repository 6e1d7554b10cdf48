package agent

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// lookForCLIsEvery is well below the time that the CLI takes to run any program.
const lookForCLIsEvery = 100 * time.Millisecond

// AwaitOtherCLI returns the path of the first Pulumi CLI that a descendant of this process runs on a stack without
// plunge, so that the user can be warned of a script that bypasses it. It returns "" when ctx ends, or at its first
// look on a system that has no /proc.
func AwaitOtherCLI(ctx context.Context) string {
	descends := map[int]bool{}
	for {
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(lookForCLIsEvery):
		}
		processes, err := procfs.AllProcs()
		if err != nil {
			return ""
		}
		descends = findDescendants(processes, descends)
		for _, process := range processes {
			if !descends[process.PID] {
				continue
			}
			if path, found := otherCLI(process); found {
				return path
			}
		}
	}
}

// findDescendants says of each process whether it descends from this one. It asks only about those that were not
// known before, which is cheaper, and remembers one whose parent has since ended.
func findDescendants(processes procfs.Procs, known map[int]bool) map[int]bool {
	now := map[int]bool{os.Getpid(): true}
	var descends func(pid int) bool
	descends = func(pid int) bool {
		answer, ok := now[pid]
		if !ok {
			answer, ok = known[pid]
		}
		if !ok {
			if process, err := procfs.NewProc(pid); err == nil {
				stat, err := process.Stat()
				answer = err == nil && descends(stat.PPID)
			}
		}
		now[pid] = answer
		return answer
	}
	for _, process := range processes {
		descends(process.PID)
	}
	return now
}

// otherCLI reports whether a process is a CLI that works on a stack, and that no agent has started.
func otherCLI(process procfs.Proc) (path string, found bool) {
	// A stub's executable is plunge. A process that cannot be read has ended, or is another user's.
	path, _ = process.Executable()
	if filepath.Base(path) != "pulumi" || stubs.IsStub(path) {
		return "", false
	}
	variables, _ := process.Environ()
	args, _ := process.CmdLine()
	if len(variables) == 0 || len(args) == 0 || environ.Env(variables).HasOverlay() {
		return "", false
	}
	command := Parse(variables, args[1:])
	return path, command.UsesStacks() && !command.NeedsNoBackend() && !command.isAny("login", "logout", "whoami")
}

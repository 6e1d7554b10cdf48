package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// patience bounds a wait for something that is sure to happen.
const patience = 6 * time.Minute

// process is a command in a session of its own. The session holds all that the command starts, and nothing else, so the
// soak never sends a signal to a process that is not its own.
type process struct {
	site *site
	cmd  *exec.Cmd
	// log is the file that has its output.
	log string
	// hung is set if it had to be stopped, after it had taken longer than any command should.
	hung atomic.Bool
}

func (s *site) start(label, dir string, env map[string]string, program string, args ...string) *process {
	p := &process{site: s, cmd: exec.Command(program, args...), log: filepath.Join(s.logs, fmt.Sprintf("%04d-%s.log", s.started.Add(1), label))}
	log, err := os.Create(p.log)
	require.NoError(s.t, err)
	defer log.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, sandbox.Environ(env), log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(s.t, p.cmd.Start())
	return p
}

// wait returns the exit code, which is -1 after a signal. It then ends what the command has left running, as a CI runner does.
func (p *process) wait() int {
	if p.cmd.ProcessState == nil {
		overdue := time.AfterFunc(patience, func() {
			p.hung.Store(true)
			// A Go program answers this signal with its stacks, and exits.
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGQUIT)
		})
		defer overdue.Stop()
		_ = p.cmd.Wait()
		p.killAll()
		p.site.cpu.Add(int64(p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()))
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// includes reports whether the process with that ID is the command, or was started by it.
func (p *process) includes(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == p.cmd.Process.Pid
}

// kill kills those of the session's processes whose executable matches, and reports whether there was one.
func (p *process) kill(matches func(executable string) bool) (found bool) {
	all, _ := procfs.AllProcs()
	for _, candidate := range all {
		if !p.includes(candidate.PID) {
			continue
		}
		// A process that has ended already has no executable.
		if executable, _ := candidate.Executable(); executable != "" && matches(executable) {
			found = syscall.Kill(candidate.PID, syscall.SIGKILL) == nil || found
		}
	}
	return found
}

// killAll kills the whole session, and reports whether anything in it was running.
func (p *process) killAll() (found bool) {
	// A process may start another just before it dies.
	for p.kill(func(string) bool { return true }) {
		found = true
	}
	return found
}

// killProgram kills the session's processes whose executable has that name.
func (p *process) killProgram(name string) bool {
	return p.kill(func(executable string) bool { return filepath.Base(executable) == name })
}

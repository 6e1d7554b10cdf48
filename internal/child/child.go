// Package child starts the processes that plunge runs, passes signals on to them, and ends plunge as they have ended.
//
// It knows nothing of what a process is for, be it Pulumi, a script or a provider.
package child

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// Exit is how a command ended.
type Exit struct {
	Code int
	// Signal is set if one killed it.
	Signal syscall.Signal
}

// Do ends this process as the command ended. If SIGINT, SIGTERM or SIGHUP killed the command, this process dies of the
// same signal. Otherwise it exits with Code.
func (e Exit) Do() {
	if e.Signal == syscall.SIGINT || e.Signal == syscall.SIGTERM || e.Signal == syscall.SIGHUP {
		// A shell script that runs plunge stops at Ctrl-C only if plunge dies of the signal. An exit code is not enough.
		signal.Reset(e.Signal)
		runtime.LockOSThread()
		raise(e.Signal)
	}
	os.Exit(e.Code)
}

// KilledBy is the exit of a process that a signal has killed, with the code that a shell reports for it.
func KilledBy(sig syscall.Signal) Exit { return Exit{Code: 128 + int(sig), Signal: sig} }

// ExitOf says how a process has ended.
func ExitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return KilledBy(status.Signal())
	}
	return Exit{Code: state.ExitCode()}
}

// Start starts a command that is killed if this process dies, on the systems that can do that. done is closed when the
// command has ended, and its ProcessState is set.
func Start(cmd *exec.Cmd) (done <-chan struct{}, err error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	dieWithParent(cmd.SysProcAttr)
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// Linux kills the child when the thread that started it ends, so that thread is kept until the child has ended.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
		close(ended)
	}()
	return ended, <-started
}

// StopGrace is how long a process gets between an interrupt and a kill.
const StopGrace = 2 * time.Second

// Stop sends SIGINT to target, which is a process ID or a negated process group ID, and waits for done, the channel from
// [Start]. It sends SIGKILL if that takes longer than [StopGrace]. A group gets SIGKILL in either case, since other members
// may outlive the command. If this process is in that group, it dies too.
func Stop(target int, done <-chan struct{}) {
	_ = syscall.Kill(target, syscall.SIGINT)
	select {
	case <-done:
		if target > 0 {
			return
		}
	case <-time.After(StopGrace):
	}
	_ = syscall.Kill(target, syscall.SIGKILL)
	<-done
}

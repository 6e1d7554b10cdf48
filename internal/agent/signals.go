package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/plunge-iac/plunge/internal/canary"
)

// Exit is how a command ended.
type Exit struct {
	Code int
	// Signal is set if one killed it.
	Signal syscall.Signal
}

// Do ends this process in the same way.
func (e Exit) Do() {
	if e.Signal == syscall.SIGINT || e.Signal == syscall.SIGTERM || e.Signal == syscall.SIGHUP {
		// A shell stops its script only if the child died of the signal.
		signal.Reset(e.Signal)
		runtime.LockOSThread()
		raise(e.Signal)
	}
	os.Exit(e.Code)
}

func killedBy(sig syscall.Signal) Exit { return Exit{Code: 128 + int(sig), Signal: sig} }

func exitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return killedBy(status.Signal())
	}
	return Exit{Code: state.ExitCode()}
}

// Signals sees to it that each signal meant for plunge reaches its child exactly once. Pulumi takes a
// second one to mean "stop now".
//
// The child shares our process group, so that the terminal, Ctrl-Z and pipelines work as under stock.
// A signal to the group has then reached it already, and one to plunge alone has not. A handler cannot
// tell which it got, so a canary sits in the group too: it dies of the first kind only.
type Signals struct {
	caught chan os.Signal
	// Injected takes signals from elsewhere, which are always passed on.
	Injected chan syscall.Signal
	// stalled takes plunge's own requests to interrupt the child, which do not count as received signals.
	stalled chan struct{}
	// Forwarded is the last signal that was passed on, or zero.
	Forwarded syscall.Signal
	// Received is set once any signal has come.
	Received bool
	canary   *canaryProcess
}

// CatchSignals keeps signals from ending this process before it has cleaned up.
func CatchSignals() *Signals {
	s := &Signals{caught: make(chan os.Signal, 8), Injected: make(chan syscall.Signal, 8), stalled: make(chan struct{})}
	signal.Notify(s.caught, syscall.SIGINT, syscall.SIGTERM)
	// Under nohup it must stay ignored, for the child to inherit that.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(s.caught, syscall.SIGHUP)
	}
	return s
}

// Run runs a command on this process's terminal, unless a signal has come already.
func (s *Signals) Run(cmd *exec.Cmd) (Exit, error) {
	if cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr; cmd.Stdout == nil {
		cmd.Stdout = os.Stdout
	}
	s.canary = startCanary()
	defer func() { s.canary.stop() }()
	select {
	case sig := <-s.caught:
		return killedBy(sig.(syscall.Signal)), nil
	default:
	}
	done, err := start(cmd)
	if err != nil {
		return Exit{}, err
	}
	s.relay(done, func(sig syscall.Signal) { _ = cmd.Process.Signal(sig) })
	return exitOf(cmd.ProcessState), nil
}

// Interruptible returns a context that a signal ends, for while there is no child to pass one to.
func (s *Signals) Interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		select {
		case <-s.caught:
		case <-s.Injected:
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		<-done
	}
}

// Relay passes on the signals that came to this process alone, until done is closed.
func (s *Signals) Relay(done <-chan struct{}, forward func(syscall.Signal)) {
	s.canary = startCanary()
	defer func() { s.canary.stop() }()
	s.relay(done, forward)
}

func (s *Signals) relay(done <-chan struct{}, forward func(syscall.Signal)) {
	for {
		select {
		case <-done:
			return
		case <-s.stalled:
			forward(syscall.SIGINT)
		case sig := <-s.Injected:
			s.Received = true
			forward(sig)
		case sig := <-s.caught:
			s.Received = true
			if s.canary == nil || s.canary.alive() {
				s.Forwarded = sig.(syscall.Signal)
				forward(s.Forwarded)
			} else {
				s.canary.stop()
				s.canary = startCanary()
			}
		}
	}
}

// start starts a command that, where the system can see to it, does not outlive this process.
// done is closed when it has ended, and its ProcessState is set.
func start(cmd *exec.Cmd) (done <-chan struct{}, err error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	dieWithParent(cmd.SysProcAttr)
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// The kernel's idea of the parent is the thread that started the child.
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

// canaryProcess is this program run again, to echo for as long as no signal has killed it.
type canaryProcess struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out io.Reader
}

// startCanary returns nil, with a warning, if it cannot start one. Every signal is then passed on.
func startCanary() *canaryProcess {
	self, err := os.Executable()
	c := &canaryProcess{cmd: &exec.Cmd{Path: self, Args: []string{canary.Name}}}
	var inErr, outErr error
	c.in, inErr = c.cmd.StdinPipe()
	c.out, outErr = c.cmd.StdoutPipe()
	if err = errors.Join(err, inErr, outErr); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		_ = Notify("warning: one Ctrl-C may reach Pulumi twice and stop it at once, since plunge could not start a helper process: " + err.Error())
		return nil
	}
	// Wait until it is ready. If a signal kills it first, the next look finds it dead.
	c.alive()
	return c
}

func (c *canaryProcess) alive() bool {
	ping := []byte{'.'}
	_, err := c.in.Write(ping)
	if err == nil {
		_, err = io.ReadFull(c.out, ping)
	}
	return err == nil
}

func (c *canaryProcess) stop() {
	if c != nil {
		_ = errors.Join(c.in.Close(), c.cmd.Wait())
	}
}

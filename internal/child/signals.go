package child

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Signals sees to it that each signal meant for plunge reaches its child exactly once. Pulumi takes a
// second one to mean "stop now".
//
// The child shares our process group, so that the terminal, Ctrl-Z and pipelines work as with plain pulumi.
// A signal to the group has then reached it already, and one to plunge alone has not. A handler cannot
// tell which it got, so a helper process, the canary, sits in the group too. If the canary has died, the
// signal went to the group and is not passed on.
type Signals struct {
	caught chan os.Signal
	// Injected takes signals that plunge's own code delivers on the user's behalf, such as one that an enclosing
	// `plunge run` has caught. The child cannot have had them already, so they are always passed on.
	Injected chan syscall.Signal
	// stalled takes plunge's own requests to interrupt the child, which do not count as received signals.
	stalled chan struct{}
	// Forwarded is the last signal that was sent to plunge alone and passed on, or zero. Injected signals do not count.
	Forwarded syscall.Signal
	// Received is set once Run or Relay has handled a caught or injected signal while waiting, whether or not it was
	// passed on. It tells a caller that the user wants to stop, so that the command is not tried again.
	Received bool
	canary   *canaryProcess
}

// CatchSignals keeps signals from ending this process before it has cleaned up. The caller must call [Signals.Close].
func CatchSignals() *Signals {
	s := &Signals{caught: make(chan os.Signal, 8), Injected: make(chan syscall.Signal, 8), stalled: make(chan struct{})}
	NotifyOfStop(s.caught)
	return s
}

// Close ends the canary. Signals are still caught afterwards.
func (s *Signals) Close() { s.canary.stop() }

// ensureCanary starts a canary unless one is alive. One serves a whole command, since each takes some milliseconds to start.
func (s *Signals) ensureCanary() {
	if s.canary == nil || !s.canary.alive() {
		s.canary.stop()
		s.canary = startCanary()
	}
}

// NotifyOfStop sends to a channel the signals that ask this process to stop.
func NotifyOfStop(signals chan<- os.Signal) {
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// Under nohup it must stay ignored, for the child to inherit that.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// Run runs a command with this process's stdin and stderr, and its stdout unless cmd has one, and passes signals on until
// the command ends. If a caught signal is waiting already, Run starts no command and reports it as killed by that signal.
func (s *Signals) Run(cmd *exec.Cmd) (Exit, error) {
	if cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr; cmd.Stdout == nil {
		cmd.Stdout = os.Stdout
	}
	s.ensureCanary()
	select {
	case sig := <-s.caught:
		return KilledBy(sig.(syscall.Signal)), nil
	default:
	}
	done, err := Start(cmd)
	if err != nil {
		return Exit{}, err
	}
	s.relay(done, func(sig syscall.Signal) { _ = cmd.Process.Signal(sig) })
	return ExitOf(cmd.ProcessState), nil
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

// Relay handles signals as Run does, but for processes that Run did not start, such as a pulumi that a script has left
// running. It calls forward for each signal that the process group has not had already, until done is closed.
func (s *Signals) Relay(done <-chan struct{}, forward func(syscall.Signal)) {
	s.ensureCanary()
	s.relay(done, forward)
}

// relay calls forward for each signal that the child has not had already, until done is closed.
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
				s.ensureCanary()
			}
		}
	}
}

// Caught delivers the signals that this process gets, to a caller that waits for something else while no child runs.
func (s *Signals) Caught() <-chan os.Signal { return s.caught }

// InterruptStalled has Run or Relay send SIGINT to a child that plunge has found would otherwise wait for ever. The user did
// not ask for it, so it does not set Received. It blocks until the request is taken or ctx ends.
func (s *Signals) InterruptStalled(ctx context.Context) {
	select {
	case s.stalled <- struct{}{}:
	case <-ctx.Done():
	}
}

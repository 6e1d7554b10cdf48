// Package host routes each call that a job makes to the code that answers it.
//
// plunge has two sides. The job runs the pulumi CLI and the providers, and has the cloud's credentials and the secrets key. The
// host has the state store, and makes every decision. They are one process under `plunge up`, and two with the plunged daemon. A
// link is the connection between them. It is for one CLI process, or for one of plunge's own commands that runs no CLI.
//
// For each link, this package opens the store and starts a [session.Session]. It gives the CLI's HTTP requests to package backend,
// which stands in for Pulumi Cloud. It passes the engine's provider calls through package intercept, and then back over the link to
// the real provider. plunge's own commands, such as `status` and `adopt`, go to the session.
//
// The job may be on another machine, so this package must not know the job's files, environment, terminal or keys. It asks over the
// link for whatever needs them. Nor does it know how a link is made or authenticated, or which kinds of store exist.
package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/records"
)

// Open opens the state store for a job, given the job's first message. The job shows the warnings, which are about the store, to
// the user.
type Open func(context.Context, link.Greeting) (backend diy.Backend, warnings []string, err error)

// Host serves any number of links at once.
type Host struct {
	open Open

	mu    sync.Mutex
	idle  *sync.Cond
	links map[*link.Link]bool
}

// New returns a host that calls open for each job that greets it.
func New(open Open) *Host {
	h := &Host{open: open, links: map[*link.Link]bool{}}
	h.idle = sync.NewCond(&h.mu)
	return h
}

// Serve answers one job's calls on conn, which the caller must have authenticated, until the connection closes. It then waits for
// the calls that are under way, and ends any update that the CLI has left unfinished. The overseer must not be nil; see
// [Unwatched].
func (h *Host) Serve(ctx context.Context, conn io.ReadWriteCloser, overseer Overseer) {
	var outcome protocol.Outcome
	defer func() { overseer.Ended(outcome) }()
	l, err := link.New(conn, false)
	if err != nil {
		_ = conn.Close()
		return
	}
	defer l.Close()
	l.OnError = overseer.Failed
	l.Admit = func(method string) error { return overseer.Rights().CheckRequest(access.Calls, method) }
	h.mu.Lock()
	h.links[l] = true
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.links, l)
		h.idle.Broadcast()
	}()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j := &job{host: h, link: l, overseer: overseer, requests: link.NewListener(), patience: newPatience()}
	defer j.requests.Close()
	link.Hello.Handle(l, func(_ context.Context, greeting link.Greeting) (link.Welcome, error) {
		warnings, err := j.greet(ctx, greeting)
		return link.Welcome{Warnings: warnings}, err
	})
	link.Backend.HandleTunnel(l, func(context.Context, link.None) (link.None, func(net.Conn), error) {
		if j.session.Load() == nil {
			return link.None{}, nil, errNoHello
		}
		return link.None{}, j.requests.Hand, nil
	})
	link.Engine.HandleTunnel(l, func(_ context.Context, plugin link.Plugin) (link.None, func(net.Conn), error) {
		if j.session.Load() == nil {
			return link.None{}, nil, errNoHello
		}
		return link.None{}, func(engine net.Conn) { j.serveEngine(ctx, plugin, engine) }, nil
	})
	link.Stopping.Handle(l, func(context.Context, link.None) (link.None, error) {
		j.patience.runIsStopping()
		return link.None{}, nil
	})
	link.Finish.Handle(l, func(context.Context, link.None) (protocol.Outcome, error) { return j.finish(ctx), nil })
	link.HasWritten.Handle(l, func(context.Context, link.None) (bool, error) { return j.writes.hasWritten(), nil })
	serveSession(j, link.Conceal, func(s *session.Session, _ context.Context, text string) (string, error) {
		return s.Report.Conceal(text), nil
	})
	serveStacks(j, link.Adopt, j.handover("adopt", (*stackops.Commands).Adopt))
	serveStacks(j, link.Eject, j.handover("eject", (*stackops.Commands).Eject))
	serveStacks(j, link.Recover, func(s *stackops.Commands, ctx context.Context, unstored protocol.Unstored) (protocol.Recovered, error) {
		done, err := s.Recover(ctx, unstored)
		overseer.Changed(backend.StackChange(unstored.Stack, "recover", err))
		return done, err
	})
	serveStacks(j, link.SetAside, func(s *stackops.Commands, ctx context.Context, request protocol.AsideRequest) ([]protocol.Damage, error) {
		damage, err := s.SetAside(ctx, request)
		if len(request.Confirmed) > 0 {
			overseer.Changed(backend.StackChange(request.Stack, "set-aside", err))
		}
		return damage, err
	})
	serveStacks(j, link.AwaitEnd, func(s *stackops.Commands, ctx context.Context, blocker refusal.Blocker) (link.None, error) {
		return link.None{}, s.AwaitEnd(ctx, blocker)
	})
	serveStacks(j, link.PlanProgress, (*stackops.Commands).PlanProgress)
	j.serveInspection()
	j.serveAcrossStacks()
	j.serveOwnership()
	j.serveMove()
	j.serveHolds()
	j.serveProtection()
	j.serveRunLog()
	j.serveKeyChange()
	l.Serve(ctx)
	// The link has closed. A request that is still being served may hold a lease in the store, so it gets to give that up first.
	j.calls.close()
	// A job that was killed, or that ran no CLI, has not called Finish.
	outcome = j.finish(ctx)
	if j.cliEnded != nil {
		j.cliEnded()
	}
}

// Wait returns when no link is open.
func (h *Host) Wait() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.links) > 0 {
		h.idle.Wait()
	}
}

// Signal asks each connected job to pass a signal on to its pulumi CLI. It does not wait for their answers.
func (h *Host) Signal(ctx context.Context, signal int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.links {
		// A job that does not answer is ending already.
		go func() { _, _ = link.Signal.Call(ctx, l, signal) }()
	}
}

var errNoHello = errors.New("the job has not said hello")

// job is the host's state for one link. It implements [session.Job] and provider.Finder by calling the job at the other end.
type job struct {
	host     *Host
	link     *link.Link
	overseer Overseer
	// requests hands the CLI's HTTP connections, which come through the link, to the server that greet starts.
	requests *link.Listener
	patience *patience
	// session is nil until the job has said hello.
	session atomic.Pointer[session.Session]
	// debugLines is nil unless the job has asked for the debug log.
	debugLines atomic.Pointer[lineQueue]
	calls      callCounter
	spares     spares
	writes     writeCounter
	// cliEnded tells the overseer of each step that the CLI began and left without a result. It is nil until the job has said hello.
	cliEnded func()

	mu sync.Mutex
	// instances are the providers that the engine has connected to and has not closed for good. It may connect to one again.
	instances []*instance
}

// greet answers Hello, the job's first call. It opens the store, starts the session, and begins to serve the CLI's HTTP requests.
func (j *job) greet(ctx context.Context, greeting link.Greeting) (warnings []string, err error) {
	if greeting.Protocol != link.Protocol || greeting.Revision != link.Revision {
		return nil, link.Mismatch("the job's plunge")
	}
	rights := j.overseer.Rights()
	greeting.Settings.Runner.Identity = rights.Identity
	j.overseer.Greeted(greeting.Settings.Runner)
	if err := checkGreeting(rights, greeting); err != nil {
		return nil, err
	}
	store, warnings, err := j.open(ctx, greeting)
	if err != nil {
		return nil, err
	}
	end, err := j.calls.begin()
	if err != nil {
		return nil, err
	}
	defer end()
	log := j.debugLog(ctx, greeting.Settings)
	started := session.New(session.Options{
		Backend: logStoreRequests(ctx, store, log).WrapAll(j.writes.watch).WrapRecords(j.patience.limit), Job: j, Settings: greeting.Settings, History: greeting.History,
		Plugins: j, Interrupt: j.InterruptStalled, Rights: &rights, OnFailure: j.overseer.Failed, Log: log,
		OpenOther: func(ctx context.Context, url string) (diy.Backend, error) {
			// Only outputs are read there, so a warning about the bucket's settings is none of this command's business.
			other, _, err := j.open(ctx, link.Greeting{Store: url, Waivers: greeting.Waivers})
			return logStoreRequests(ctx, other, log), err
		},
	})
	started.Store.ReadAhead(ctx)
	if !j.session.CompareAndSwap(nil, started) {
		return nil, errors.New("the job has said hello twice")
	}
	shim, ended := backend.NewHandler(started, backend.Caller{User: greeting.Settings.Runner.User, Token: greeting.Token, Changed: j.overseer.Changed})
	j.cliEnded = ended
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			end, err := j.calls.begin()
			if err != nil {
				http.Error(w, err.Error(), http.StatusGone)
				return
			}
			defer end()
			shim.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Hour,
	}
	go func() { _ = server.Serve(j.requests) }()
	return warnings, nil
}

// checkGreeting refuses at once a command that the job's level will not allow.
func checkGreeting(rights access.Rights, greeting link.Greeting) error {
	switch {
	case greeting.Settings.DuringHold != "":
		return rights.Check(access.Admin, protocol.DuringHoldVariable+", which lets a run past a hold,")
	case greeting.Changes && cmp.Or(greeting.Settings.LogRetention, runlog.DefaultRetention) < runlog.DefaultRetention:
		return rights.Check(access.Admin, "a PLUNGE_LOG_RETENTION below the default, which would let a run leave the log early,")
	case greeting.Changes:
		return rights.Check(access.Update, "changing a stack")
	}
	return nil
}

func (j *job) open(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
	if err := j.overseer.CheckStore(greeting.Store); err != nil {
		return diy.Backend{}, nil, err
	}
	return j.host.open(ctx, greeting)
}

// finish ends any update that the CLI has not completed, and returns what the user is to be told. It runs when the job calls
// Finish, and again when the link closes.
func (j *job) finish(ctx context.Context) protocol.Outcome {
	if s := j.session.Load(); s != nil {
		defer j.debugLines.Load().flush()
		outcome := s.Close(ctx)
		outcome.HasWritten = j.writes.hasWritten()
		return outcome
	}
	return protocol.Outcome{}
}

func (j *job) StackOpened(ctx context.Context, stack records.Stack, secrets apitype.SecretsProvidersV1) error {
	_, err := link.StackOpened.Call(ctx, j.link, link.StackSecrets{Stack: stack, Secrets: secrets})
	return err
}

func (j *job) NewSecrets(ctx context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error) {
	return link.NewSecrets.Call(ctx, j.link, stack)
}

func (j *job) Decrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	return link.Decrypt.Call(ctx, j.link, link.Secret{Secrets: secrets, Text: ciphertext})
}

func (j *job) Encrypt(ctx context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error) {
	return link.Encrypt.Call(ctx, j.link, link.Secret{Secrets: secrets, Text: plaintext})
}

func (j *job) Notify(ctx context.Context, text string) {
	// A job that has gone needs no telling.
	_, _ = link.Notify.Call(ctx, j.link, text)
}

func (j *job) Progress(ctx context.Context, text string) {
	_, _ = link.Progress.Call(ctx, j.link, text)
}

type handoverFunc = func(*stackops.Commands, context.Context, protocol.HandoverRequest) (protocol.Handover, error)

// handover wraps adopt or eject, which move a stack from stock Pulumi to plunge and back, so that the overseer is told of it. The
// overseer is not told of a dry run, or of a stack that had been moved already.
func (j *job) handover(command string, do handoverFunc) handoverFunc {
	return func(s *stackops.Commands, ctx context.Context, request protocol.HandoverRequest) (protocol.Handover, error) {
		plan, err := do(s, ctx, request)
		if !request.DryRun && !plan.AlreadyDone {
			j.overseer.Changed(backend.StackChange(cmp.Or(plan.Stack, request.Stack), command, err))
		}
		return plan, err
	}
}

// serveSession has handle answer one of the link's methods, with the job's session. The call fails if the job has not said hello,
// or has ended. [Host.Serve] waits for a call that has begun.
func serveSession[Argument, Result any](j *job, method link.Method[Argument, Result], handle func(*session.Session, context.Context, Argument) (Result, error)) {
	method.Handle(j.link, func(ctx context.Context, argument Argument) (result Result, err error) {
		s := j.session.Load()
		if s == nil {
			return result, errNoHello
		}
		end, err := j.calls.begin()
		if err != nil {
			return result, err
		}
		defer end()
		// The job may end as soon as it has the answer, so the debug log must be printed before that.
		defer j.debugLines.Load().flush()
		return handle(s, ctx, argument)
	})
}

// serveStacks is [serveSession] for a command that needs only the store.
func serveStacks[Argument, Result any](j *job, method link.Method[Argument, Result], handle func(*stackops.Commands, context.Context, Argument) (Result, error)) {
	serveSession(j, method, func(s *session.Session, ctx context.Context, argument Argument) (Result, error) {
		return handle(s.Stacks, ctx, argument)
	})
}

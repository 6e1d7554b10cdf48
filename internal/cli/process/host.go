package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/host"
	"github.com/plunge-iac/plunge/internal/hostconn"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// This file gives a job its host, and the temporary files and settings that its child processes need.

// withHost calls job with a host to talk to, a temporary folder, and plunge's `pulumi` first on PATH. If no host has been
// found, this process becomes the host, and returns only when every command that uses it has ended.
func (p *Process) withHost(ctx context.Context, job func(context.Context) (child.Exit, error)) (exit child.Exit, err error) {
	p.noteStart()
	p.Log.Debug("using a store", "store", p.Choice.URL.String(), "from", p.Choice.Source, "overriddenBackends", len(p.Choice.Overridden),
		"newStacksAllowed", p.Choice.NoNewStacks == nil)
	p.signals = child.CatchSignals()
	defer p.signals.Close()
	if p.scratch, err = agent.NewScratch(); err != nil {
		return exit, err
	}
	defer func() {
		if err := p.scratch.Close(); err != nil {
			p.Say("warning: plunge could not remove its temporary folder. No stack is affected, and you can delete the folder yourself. The cause: %v", err)
		}
	}()
	if err := p.putStubOnPath(); err != nil {
		return exit, err
	}
	// The Pulumi processes of one job share a history folder. Each leaves its last update there for `pulumi stack history`,
	// which the Automation API runs after every update.
	if history := p.Settings.Inherited.History; history != "" {
		noteStubUsed(history)
	} else {
		p.Settings = p.Settings.WithHistory(p.scratch.History())
	}
	if p.host != nil {
		exit, err = job(ctx)
		return exit, explainLoss(err, p.host.Address)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := host.New(p.storeOpener())
	if p.host, err = hostconn.Serve(ctx, p.Version, func(conn io.ReadWriteCloser) { h.Serve(ctx, conn, host.Unwatched{}) }); err != nil {
		return exit, err
	}
	p.Log.Debug("using this process as the host", "why", settings.HostVariable+" is not set", "address", p.host.Address)
	p.Settings = p.Settings.WithOwnHost(p.host.Address, p.host.Token)
	exit, err = job(ctx)

	// A script may leave a Pulumi behind, which needs its host to the end. A signal that was meant for
	// this process, and ended the script, is then meant for that Pulumi.
	if exit.Signal != 0 && exit.Signal == p.signals.Forwarded {
		h.Signal(ctx, int(exit.Signal))
	}
	idle := make(chan struct{})
	go func() {
		h.Wait()
		close(idle)
	}()
	p.signals.Relay(idle, func(sig syscall.Signal) { h.Signal(ctx, int(sig)) })
	return exit, err
}

// putStubOnPath makes `pulumi` mean plunge for the processes that this one starts. A program may copy PATH into a
// resource's inputs, so the stub's folder is the same in each run, unless plunge's home cannot hold it.
func (p *Process) putStubOnPath() error {
	var dir string
	home, err := p.Settings.Home.Get()
	if err == nil && !strings.ContainsRune(string(home), filepath.ListSeparator) {
		dir, err = stubs.LastingPulumiStub(home.Stubs())
	}
	if err != nil || dir == "" {
		if dir, err = p.scratch.PulumiStub(); err != nil {
			return err
		}
	}
	if path := p.Settings.Env.Path(); len(path) < 2 || path[0] != dir {
		p.Settings = p.Settings.WithFirstOnPath(dir)
	}
	return nil
}

// NewOpener returns an opener of stores that has the user's settings.
func (a *App) NewOpener() *storeurl.Opener {
	return &storeurl.Opener{Options: a.Settings.Store, Notify: func(text string) { _ = console.Notify(text) }}
}

// storeOpener returns the function by which this process's own host opens a store. The greeting is the first
// message on each link, and names the store that the command wants.
func (p *Process) storeOpener() func(context.Context, link.Greeting) (diy.Backend, []string, error) {
	opener, choice := p.NewOpener(), p.Choice
	return func(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
		url, err := storeurl.Parse(greeting.Store, "/")
		if err != nil {
			return diy.Backend{}, nil, err
		}
		backend, warnings, err := opener.Open(ctx, url, storeurl.Request{Waivers: greeting.Waivers, Changes: greeting.Changes})
		if err == nil && choice.NoNewStacks != nil && url.Place() == choice.URL.Place() {
			backend = backend.RefusingNewStacks(choice.NoNewStacks)
		}
		return backend, warnings, err
	}
}

// errorWithResults is the error of a run that failed before the results of its provider calls were all stored. results is
// the message that tells the user about those.
type errorWithResults struct {
	cause   error
	results string
}

func (e errorWithResults) Error() string { return e.cause.Error() + "\n" + e.results }

// explainLoss tells the user what to do if err says that the connection to the host at address was lost. It leaves any
// other error as it is.
func explainLoss(err error, address string) error {
	if both, ok := errors.AsType[errorWithResults](err); ok {
		return errorWithResults{explainLoss(both.cause, address), both.results}
	}
	if !errors.Is(err, link.ErrLost) {
		return err
	}
	return fmt.Errorf("%w\nThe plunged or `plunge run` at %s has stopped, or cannot be reached, so no further step was started. "+ //nolint:staticcheck // these are sentences
		"Run the command again when it is back.", err, address)
}

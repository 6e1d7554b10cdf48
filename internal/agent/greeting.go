package agent

import (
	"cmp"
	"context"
	"syscall"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// greeting is the job's first call to the host, which has it open the store. That takes a bucket several round trips.
type greeting struct {
	// answered is closed once the host has answered. err may be read only after that.
	answered chan struct{}
	err      error
}

// hasSucceeded reports whether the host has opened the store by now.
func (g *greeting) hasSucceeded() bool { return g.isAnswered() && g.err == nil }

func (g *greeting) isAnswered() bool {
	select {
	case <-g.answered:
		return true
	default:
		return false
	}
}

// greet asks the host to open the store, and does not wait for the answer.
func (a *agent) greet(ctx context.Context) {
	sent := a.Invocation.describeTo(a.HostSettings)
	sent.CLIVersion = a.Pulumi.Version
	a.Log.Debug("greeting the host", "changesStore", a.Invocation.changes(), "defaultRefresh", cmp.Or(sent.Refresh, "off"),
		"markers", !sent.NoMarkers, "listers", !sent.NoListers, "guarded", !sent.Guards.IsZero(), "programHasCommit", sent.Program != nil)
	var history protocol.History
	if a.Invocation.Is("stack", "history") {
		history = a.readHistory()
	}
	go func() {
		defer close(a.greeting.answered)
		var welcome link.Welcome
		welcome, a.greeting.err = link.Hello.Call(ctx, a.link, link.Greeting{
			Protocol: link.Protocol, Revision: link.Revision, Store: a.Store.WithPassword(), Token: a.token, Settings: sent,
			Waivers: a.Settings.Waivers, Changes: a.Invocation.changes(), History: history,
		})
		for _, warning := range welcome.Warnings {
			a.warn("%s", warning)
		}
	}()
}

// interrupted is the error of a session that a signal has kept from opening.
type interrupted struct{ signal syscall.Signal }

func (interrupted) Error() string { return "interrupted while opening the store" }

// awaitStore waits for the host to open the store, or for a signal: a store may take long to answer.
func (a *agent) awaitStore() error {
	select {
	case <-a.greeting.answered:
		return a.greeting.err
	case sig := <-a.Signals.Caught():
		return interrupted{sig.(syscall.Signal)}
	}
}

// checkStoreWasOpened returns the host's answer when the CLI has ended, which one that was started early may do before there is any.
func (a *agent) checkStoreWasOpened(exit child.Exit) error {
	switch {
	case a.greeting.isAnswered():
		return a.greeting.err
	case exit.Signal != 0 || a.Signals.Received:
		return interrupted{cmp.Or(exit.Signal, syscall.SIGINT)}
	}
	return a.awaitStore()
}

// untilRefused returns a context that ends only if the host fails to open the store. A CLI that was started before the answer
// is killed by it, while its first request is still held back.
func (g *greeting) untilRefused(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		if <-g.answered; g.err != nil {
			cancel()
		}
	}()
	return ctx
}

// awaitSuccess returns when the host has opened the store, or ctx has ended.
func (g *greeting) awaitSuccess(ctx context.Context) error {
	select {
	case <-g.answered:
	case <-ctx.Done():
	}
	if g.hasSucceeded() {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}

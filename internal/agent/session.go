package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/unstored"
)

// This file opens the link to the host, and answers the host's calls.

// connect opens a link to the host, and returns the agent for that one session.
func (j Job) connect(ctx context.Context) (*agent, error) {
	// Each session has a folder of its own, since a command may be run again.
	dir, err := os.MkdirTemp(j.Scratch.dir, "")
	if err != nil {
		return nil, err
	}
	j.Scratch = &Scratch{dir: dir}
	conn, err := j.Connect(ctx)
	if err != nil {
		return nil, err
	}
	l, err := link.New(conn, true)
	if err != nil {
		return nil, err
	}
	return &agent{
		Job: j, link: l, token: rand.Text(), overlay: environ.Overlay{}, witness: unstored.NewWitness(l.Closed),
		keys: &keys{project: j.Project, configFile: j.Invocation.Value("config-file")}, greeting: greeting{answered: make(chan struct{})},
	}, nil
}

// serveHost starts to answer the host's calls, and greets it. The session is open once [agent.awaitStore] has succeeded.
func (a *agent) serveHost(ctx context.Context) error {
	k := a.keys
	if mustAskForPassphrase(a.Settings.Env, a.Invocation) {
		k.prompter = a.Prompter
		fifo := filepath.Join(a.Scratch.dir, "passphrase")
		if err := k.prompter.serve(fifo, func() { a.Signals.Injected <- syscall.SIGINT }); err != nil {
			return err
		}
		a.overlay.Set("PULUMI_CONFIG_PASSPHRASE_FILE", fifo)
	}
	k.handle(a.link)
	link.StackOpened.Handle(a.link, a.stackOpened)
	link.Signal.Handle(a.link, func(_ context.Context, sig int) (link.None, error) {
		a.stopping.Store(true)
		a.Signals.Injected <- syscall.Signal(sig)
		return link.None{}, nil
	})
	link.InterruptStalled.Handle(a.link, func(ctx context.Context, _ link.None) (link.None, error) {
		a.Signals.InterruptStalled(ctx)
		return link.None{}, nil
	})
	link.Notify.Handle(a.link, func(_ context.Context, text string) (link.None, error) {
		return link.None{}, console.Notify(a.Start.Adapt(text))
	})
	link.Log.Handle(a.link, func(_ context.Context, line string) (link.None, error) { return link.None{}, console.Println(line) })
	link.Progress.Handle(a.link, a.showProgress)
	go a.link.Serve(ctx)
	a.greet(ctx)
	return nil
}

// showProgress shows a line of the host's in place of the last one. It prints nothing unless stderr is a terminal.
func (a *agent) showProgress(_ context.Context, text string) (link.None, error) {
	return link.None{}, a.ShowProgress(text)
}

// ShowProgress shows a line in place of the last one, if stderr is a terminal. An empty text takes the line away.
func (j Job) ShowProgress(text string) (err error) {
	const clearLine = "\r\x1b[K"
	if text != "" {
		text = "plunge: " + text
	}
	if term.IsTerminal(int(os.Stderr.Fd())) && j.Settings.Env.Get("TERM") != "dumb" {
		_, err = fmt.Fprint(os.Stderr, clearLine, text)
	}
	return err
}

package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/host"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// These two lead a job's stubs to its host.
const (
	hostVariable  = "PULUMI_PROVIDER_PROXY"
	tokenVariable = "PLUNGE_TOKEN"
)

// The exit codes that a shell gives a command which it cannot start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func newRunCommand(exit *child.Exit) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- <command> [args...]",
		Short: "Run pulumi, a script or an Automation API program under plunge",
		Long: `Run a command with plunge's "pulumi" first on its PATH. Each Pulumi process that it starts
keeps its state in the store, and has its objects marked and its deletes vetted.

The exit code is the command's own; or 40 for a saved plan that no longer applies, 41 for a
conflict that a rerun may clear, and 42 for any other refusal.`,
		Example: `  plunge run -- pulumi up --yes
  plunge run -- ./deploy.sh production
  plunge run --backend plunge+file:///srv/state -- node automation.js`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("there is no command to run; try: plunge run -- pulumi up")
			}
			if cmd.Flags().Changed("wait") && filepath.Base(args[0]) == "pulumi" && !agent.Parse(args[1:]).CanRunAgain() {
				say("warning: --wait cannot run this command again after a conflict. It can run a `stack import` that has its state in --file.")
			}
			*exit, err = runCommand(cmd.Context(), args)
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func runCommand(ctx context.Context, args []string) (child.Exit, error) {
	isPulumi := filepath.Base(args[0]) == "pulumi"
	if isPulumi && args[0] != "pulumi" {
		if err := putFirstOnPath(args[0]); err != nil {
			return child.Exit{Code: exitNotFound}, err
		}
	}
	var pulumiArgs []string
	if isPulumi {
		pulumiArgs = args[1:]
	}
	p, err := newProcess(ctx, pulumiArgs, !isPulumi)
	if err != nil {
		return child.Exit{}, err
	}
	if isPulumi && p.invocation.NeedsNoBackend() {
		return child.Exit{}, p.pulumi.Exec(p.invocation.Args)
	}
	if err := p.chooseStore(ctx); err != nil {
		return child.Exit{}, err
	}
	return p.withHost(ctx, func(ctx context.Context) (child.Exit, error) {
		if isPulumi {
			return p.runPulumi(ctx)
		}
		return p.runScript(ctx, args)
	})
}

// putFirstOnPath makes a CLI that was named by its path the one that plunge finds.
func putFirstOnPath(pulumi string) error {
	found, err := exec.LookPath(pulumi)
	if err == nil {
		found, err = filepath.Abs(found)
	}
	if err != nil {
		return err
	}
	return os.Setenv("PATH", filepath.Dir(found)+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// runStub is plunge under the name `pulumi`, started by a script.
func runStub(ctx context.Context, args []string) (child.Exit, error) {
	if err := useProgramsHistory(); err != nil {
		return child.Exit{}, err
	}
	if isFenced() {
		// No `plunge run` has made the choices for it, and it has not been pointed elsewhere.
		return runCommand(ctx, append([]string{"pulumi"}, args...))
	}
	p, err := newProcess(ctx, args, false)
	if err != nil {
		return child.Exit{}, err
	}
	if p.invocation.NeedsNoBackend() {
		return child.Exit{}, p.pulumi.Exec(p.invocation.Args)
	}
	if p.host, err = findHost(ctx); err != nil {
		return child.Exit{}, err
	}
	if other := p.turnedToBackend(); other != "" {
		return child.Exit{}, p.runWithoutPlunge(other, args)
	}
	if p.choice, err = p.storeChoice(); err != nil {
		return child.Exit{}, err
	}
	return p.withHost(ctx, p.runPulumi)
}

// withHost runs a job. Unless the environment names a host, this process is the host.
func (p *process) withHost(ctx context.Context, job func(context.Context) (child.Exit, error)) (exit child.Exit, err error) {
	p.noteStart()
	p.signals = child.CatchSignals()
	if p.scratch, err = agent.NewScratch(); err != nil {
		return exit, err
	}
	defer func() {
		if err := p.scratch.Close(); err != nil {
			say("warning: %v", err)
		}
	}()
	if err := putStubOnPath(p.scratch); err != nil {
		return exit, err
	}
	if os.Getenv(historyVariable) != "" {
		noteUse()
	} else if err := os.Setenv(historyVariable, p.scratch.History()); err != nil {
		return exit, err
	}
	if p.host != nil {
		exit, err = job(ctx)
		return exit, p.host.explainLoss(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := host.New(p.openStore)
	if p.host, err = serveHost(ctx, h); err != nil {
		return exit, err
	}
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

// opener holds the stores that this process has opened.
var opener = storeurl.Opener{Notify: func(text string) { _ = console.Notify(text) }}

func (p *process) openStore(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
	url, err := storeurl.Parse(greeting.Store, "/")
	if err != nil {
		return diy.Backend{}, nil, err
	}
	backend, warnings, err := opener.Open(ctx, url, storeurl.Request{Waivers: greeting.Waivers, Changes: greeting.Changes})
	if err == nil && p.choice.noNewStacks != nil && url.Place() == p.choice.url.Place() {
		backend = backend.RefusingNewStacks(p.choice.noNewStacks)
	}
	return backend, warnings, err
}

// ask runs a command of plunge's own, which needs a host and no CLI.
func (p *process) ask(ctx context.Context, command func(context.Context, agent.Job) error) error {
	if err := p.readVariables(); err != nil {
		return err
	}
	if err := p.chooseStore(ctx); err != nil {
		return err
	}
	_, err := p.withHost(ctx, func(ctx context.Context) (child.Exit, error) {
		ctx, stop := p.signals.Interruptible(ctx)
		defer stop()
		job, err := p.job()
		if err == nil {
			err = p.askWaiting(ctx, job, command)
		}
		return child.Exit{}, err
	})
	return err
}

func serveHost(ctx context.Context, h *host.Host) (*contact, error) {
	listener, err := link.ListenOnLoopback(ctx)
	if err != nil {
		return nil, err
	}
	own := &contact{
		Endpoint:    link.Endpoint{Address: listener.Addr().String(), Token: rand.Text()},
		Description: link.Description{Protocol: link.Protocol, Revision: link.Revision, Version: buildVersion()},
		serve:       func(conn io.ReadWriteCloser) { h.Serve(ctx, conn, host.Unwatched{}) },
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+link.DescriptionPath, own.Description)
	mux.Handle(link.Path, link.Acceptor(own.serve))
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if link.Authorized(r, own.Token) {
				mux.ServeHTTP(w, r)
			} else {
				http.Error(w, "this needs the plunge host's token", http.StatusUnauthorized)
			}
		}),
		ReadHeaderTimeout: time.Minute,
	}
	go func() { _ = server.Serve(listener) }()
	return own, errors.Join(os.Setenv(hostVariable, own.Address), os.Setenv(ownHostVariable, own.Address),
		os.Setenv(tokenVariable, own.Token), os.Unsetenv(caVariable))
}

func (p *process) runScript(ctx context.Context, args []string) (child.Exit, error) {
	if err := errors.Join(os.Setenv(jobDirVariable, p.project.WorkDir), p.fenceOffOtherCLIs()); err != nil {
		return child.Exit{}, err
	}
	ended := watchForBypass(ctx, args[0])
	exit, err := p.signals.Run(exec.Command(args[0], args[1:]...))
	ended(err == nil && exit.Code == 0)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return child.Exit{Code: exitNotFound}, fmt.Errorf("there is no command %q", args[0])
	}
	if err != nil {
		exit.Code = exitCannotRun
	}
	return exit, err
}

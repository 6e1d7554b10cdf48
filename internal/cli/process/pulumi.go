package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/origin"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storechoice"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// runPulumi runs one Pulumi command under plunge. It answers the few that are about the backend itself.
func (p *Process) runPulumi(ctx context.Context) (child.Exit, error) {
	switch {
	case p.invocation.Is("whoami"):
		return child.Exit{}, p.whoami(ctx)
	case p.invocation.Is("login"):
		return child.Exit{}, p.answerLogin(ctx)
	case p.invocation.Is("cancel"):
		p.answerCancel(ctx)
		return child.Exit{}, nil
	case p.invocation.Is("logout"):
		// The user's own Pulumi login is not this job's to end.
		fmt.Println("Logged out of", p.Choice.URL)
		return child.Exit{}, nil
	}
	if err := p.invocation.CheckAllowed(); err != nil {
		// The advice may have a command for stock Pulumi, which does not know the stack that plunge has selected.
		if job, err := p.Job(); err == nil {
			p.Start.Stack = cmp.Or(p.Start.Stack, p.SelectedStack(job))
		}
		return child.Exit{}, err
	}
	job, err := p.Job()
	if err != nil {
		return child.Exit{}, err
	}
	if p.invocation.Is("stack", "change-secrets-provider") {
		return child.Exit{}, p.changeKey(ctx, job)
	}
	if p.invocation.Is("state", "move") {
		return child.Exit{}, p.stateMove(ctx, job)
	}
	if !p.at.IsZero() {
		return p.exportEarlier(ctx, job)
	}
	if stack, err := ParseStackName(cmp.Or(p.invocation.Value("stack"), p.SelectedStack(job)), p.Project); err == nil && p.invocation.BeginsWithStack() {
		job.HostSettings.Expected = &protocol.Expected{Stack: stack, OnlyOutputs: p.invocation.Is("stack", "output")}
	}
	return p.runWaiting(ctx, job)
}

// Report prints the warnings of a run, and returns the error that decides its exit code.
func (p *Process) Report(outcome protocol.Outcome) error {
	for _, warning := range outcome.Warnings {
		p.Say("warning: %s", warning)
	}
	switch {
	case outcome.Refusal != nil && outcome.Failure != "":
		p.Say("error: %s", outcome.Failure)
		return outcome.Refusal
	case outcome.Refusal != nil:
		return outcome.Refusal
	case outcome.Failure != "":
		return errors.New(outcome.Failure)
	}
	return nil
}

// reachStore has the host open the store, since the host's credentials are those that count.
func (p *Process) reachStore(ctx context.Context) error {
	job, err := p.Job()
	if err != nil {
		return err
	}
	return job.Ask(ctx, func(*link.Link) error { return nil })
}

// whoami is answered here, since the CLI knows the store only by a loopback address.
func (p *Process) whoami(ctx context.Context) error {
	if err := p.reachStore(ctx); err != nil {
		return err
	}
	switch {
	case p.invocation.PrintsJSON():
		return PrintJSON(struct {
			User string `json:"user"`
			URL  string `json:"url"`
		}{origin.UserName(), p.Choice.URL.String()})
	case p.invocation.IsOn("verbose"):
		fmt.Printf("User: %s\nOrganizations: \nBackend URL: %s\nBackend from: %s\n", origin.UserName(), p.Choice.URL, p.Choice.Source)
	default:
		fmt.Println(origin.UserName())
	}
	return nil
}

// answerLogin lets a script's `pulumi login` succeed if it is for the store that is in use.
func (p *Process) answerLogin(ctx context.Context) error {
	target := p.invocation.Word(1)
	if url := p.invocation.Value("cloud-url"); url != "" {
		target = url
	}
	if p.invocation.IsOn("local") {
		target = "file://~"
	}
	if settings.IsFence(target) {
		// The script has passed on PULUMI_BACKEND_URL, which plunge had replaced with a URL that stock Pulumi cannot open.
		// It means the value that the user had set.
		target = p.Settings.StockBackend
	}
	if target != "" && !p.Choice.URL.Matches(target, p.Project.WorkDir) {
		return refusal.New(refusal.BackendMismatch, "`pulumi login %s` names another backend than this run's store, %s",
			storeurl.Redact(target), p.Choice.URL).
			WithFix("%s", storechoice.HowToMoveFrom(target))
	}
	if err := p.reachStore(ctx); err != nil {
		return err
	}
	fmt.Printf("Logged in to %s as %s\n", p.Choice.URL, origin.UserName())
	return nil
}

package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// process is what one plunge process has found out about its command.
type process struct {
	pulumi     agent.Pulumi
	invocation agent.Invocation
	project    projects.Project
	// host is nil until one is found, or this process becomes it.
	host     *contact
	choice   storeChoice
	settings protocol.Settings
	// at is the time of `stack export --at`.
	at   time.Time
	wait time.Duration
	// stack is the --stack of a command of plunge's own.
	stack string
	// adoptsExport is set for `stack adopt --file`.
	adoptsExport bool

	scratch *agent.Scratch
	signals *child.Signals
}

func newProcess(ctx context.Context, pulumiArgs []string, isScript bool) (*process, error) {
	invocation, err := agent.Read(ctx, pulumiArgs)
	if err != nil {
		return nil, err
	}
	p := &process{invocation: invocation}
	if err := p.takeAt(); err != nil {
		return nil, err
	}
	if p.pulumi, err = agent.FindPulumi(ctx); err != nil || !isScript && invocation.NeedsNoBackend() {
		return p, err
	}
	if p.project, err = invocation.FindProject(); err != nil {
		return nil, err
	}
	p.noteStart()
	return p, p.readSettings(ctx)
}

func (p *process) runPulumi(ctx context.Context) (child.Exit, error) {
	switch {
	case p.invocation.Is("whoami"):
		return child.Exit{}, p.whoami(ctx)
	case p.invocation.Is("login"):
		return child.Exit{}, p.answerLogin(ctx)
	case p.invocation.Is("cancel"):
		fmt.Println("Nothing to cancel: a stack under plunge has no lock.")
		return child.Exit{}, nil
	case p.invocation.Is("logout"):
		// The user's own Pulumi login is not this job's to end.
		fmt.Println("Logged out of", p.choice.url)
		return child.Exit{}, nil
	}
	if err := p.invocation.CheckAllowed(); err != nil {
		// The advice may have a command for stock Pulumi, which does not know the stack that plunge has selected.
		if job, err := p.job(); err == nil {
			start.Stack = cmp.Or(start.Stack, p.selectedStack(job))
		}
		return child.Exit{}, err
	}
	job, err := p.job()
	if err != nil {
		return child.Exit{}, err
	}
	if !p.at.IsZero() {
		return p.exportEarlier(ctx, job)
	}
	return p.runWaiting(ctx, job)
}

func (p *process) job() (agent.Job, error) {
	if p.choice.unusable != nil && p.invocation.UsesStacks() {
		return agent.Job{}, p.choice.unusable
	}
	selections, err := selectionsFolder(p.choice.url)
	p.settings.Runner, p.settings.At = thisRunner(), p.at
	return agent.Job{
		Pulumi: p.pulumi, Invocation: p.invocation, Project: p.project,
		Store: p.choice.url.WithOptions(), Place: p.choice.url.Place(), StoreName: p.choice.url.String(),
		Waivers:    os.Getenv(storeurl.WaiversVariable),
		Selections: selections, History: os.Getenv(historyVariable), Settings: p.settings, Start: start,
		Prompter: &agent.Prompter{}, Scratch: p.scratch, Signals: p.signals, Connect: p.host.connect,
	}, err
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// reachStore has the host open the store, since the host's credentials are those that count.
func (p *process) reachStore(ctx context.Context) error {
	job, err := p.job()
	if err != nil {
		return err
	}
	return job.Ask(ctx, func(*link.Link) error { return nil })
}

// whoami is answered here, since the CLI knows the store only by a loopback address.
func (p *process) whoami(ctx context.Context) error {
	if err := p.reachStore(ctx); err != nil {
		return err
	}
	switch {
	case p.invocation.PrintsJSON():
		return printJSON(struct {
			User string `json:"user"`
			URL  string `json:"url"`
		}{userName(), p.choice.url.String()})
	case p.invocation.IsOn("verbose"):
		fmt.Printf("User: %s\nOrganizations: \nBackend URL: %s\nBackend from: %s\n", userName(), p.choice.url, p.choice.source)
	default:
		fmt.Println(userName())
	}
	return nil
}

// answerLogin lets a script's `pulumi login` succeed if it is for the store that is in use.
func (p *process) answerLogin(ctx context.Context) error {
	target := p.invocation.Word(1)
	if url := p.invocation.Value("cloud-url"); url != "" {
		target = url
	}
	if p.invocation.IsOn("local") {
		target = "file://~"
	}
	if isFence(target) {
		// The script has passed PULUMI_BACKEND_URL on.
		target = stockBackendURL()
	}
	if target != "" && !p.choice.url.Matches(target, p.project.WorkDir) {
		return refusal.New(refusal.BackendMismatch, "`pulumi login %s` names another backend than this run's store, %s",
			storeurl.Redact(target), p.choice.url).
			WithFix("%s", wayOver(target))
	}
	if err := p.reachStore(ctx); err != nil {
		return err
	}
	fmt.Printf("Logged in to %s as %s\n", p.choice.url, userName())
	return nil
}

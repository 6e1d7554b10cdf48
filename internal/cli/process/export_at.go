package process

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
)

// takeAtFlag takes --at out of a `stack export`, since Pulumi does not know that flag, and keeps its point for the host.
func (p *Process) takeAtFlag() (err error) {
	if !p.invocation.Is("stack", "export") {
		return nil
	}
	given, incomplete := p.invocation.Given(agent.AtFlag), p.invocation.Incomplete()
	rest := p.invocation.Without(agent.AtFlag)
	if p.invocation = rest; rest.AsksForHelp() {
		// Pulumi's own help follows, when this process becomes the CLI.
		fmt.Printf("plunge adds one flag:\n      --%s point   %s\n\n", agent.AtFlag, strings.ReplaceAll(agent.AtUsage, "`", ""))
		return nil
	}
	if incomplete == "--"+agent.AtFlag {
		given = append(given, "")
	}
	if len(given) == 0 {
		return nil
	}
	if rest.Value("version") != "" {
		return errors.New("--at and --version each name an earlier state, and a plunge store has no versions; leave out --version")
	}
	p.at, err = protocol.ParsePoint(given[len(given)-1], time.Now())
	if err != nil {
		return fmt.Errorf("--at: %w", err)
	}
	return nil
}

// exportEarlier runs `stack export --at`, and then tells the user the time of the exported state, and when
// the stack changed before and after it.
func (p *Process) exportEarlier(ctx context.Context, job agent.Job) (child.Exit, error) {
	exit, outcome, err := job.Run(ctx)
	if err != nil {
		return exit, err
	}
	if exit.Code == 0 && outcome.Earlier != nil {
		p.describeEarlier(*outcome.Earlier)
	}
	return exit, p.Report(outcome)
}

func (p *Process) describeEarlier(given protocol.Earlier) {
	local := ""
	if _, offset := given.At.Local().Zone(); offset != 0 {
		local = given.At.Local().Format(" (2006-01-02 15:04:05 MST)")
	}
	next := "have not changed since"
	if !given.Next.IsZero() {
		next = "next changed at " + past.Format(given.Next)
	}
	p.Say("this is stack %s as it was at %s%s", given.Stack, past.Format(given.At), local)
	if !given.Point.IsZero() {
		p.Say("that is its state %s, from its log", given.Point.InWords())
		return
	}
	p.Say("its records had last changed at %s, and %s", past.Format(given.Last), next)
}

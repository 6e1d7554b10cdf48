package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

// Move is a move of resources to another stack: `plunge move`, or plunge's answer to `pulumi state move`.
type Move struct {
	Confirmation
	Request protocol.MoveRequest
	// JSON is set if the result is to be printed as JSON.
	JSON bool
}

// stateMoveFlags are the flags of `pulumi state move` that plunge honours, and then the global ones that change nothing about a move.
var stateMoveFlags = []string{
	"source", "dest", "include-parents", "parent", "yes", "cwd", "non-interactive",
	"color", "disable-integrity-checking", "emoji", "fully-qualify-stack-names", "logflow", "logtostderr", "memprofilerate",
	"otel-traces", "profiling", "tracing", "tracing-header", "verbose",
}

// stateMove answers Pulumi's `state move`. The CLI would write the two stacks one after the other, and if it were killed in
// between, both could delete the objects.
func (p *Process) stateMove(ctx context.Context, job agent.Job) error {
	v := p.invocation
	rest := v.Without(stateMoveFlags...).Args
	if i := slices.IndexFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, "-") && arg != "--" }); i >= 0 || v.Incomplete() != "" {
		return fmt.Errorf("%q is not a flag of `state move`, or lacks its value; see `plunge state move --help`", cmp.Or(v.Incomplete(), rest[max(i, 0)]))
	}
	if v.Value("source") == "" && v.Value("dest") == "" {
		return errors.New("at least one of --source or --dest must be provided")
	}
	m := &Move{Request: protocol.MoveRequest{
		URNs: lists.As[resource.URN](v.Positional()), IncludeParents: v.IsOn("include-parents"), Parent: resource.URN(v.Value("parent")), IsStateMove: true,
	}}
	// Stock Pulumi goes ahead if it has no terminal to ask on, and scripts rely on that.
	m.Yes, m.alwaysAsks = v.IsOn("yes") || !term.IsTerminal(int(os.Stdin.Fd())), true
	var fromErr, toErr error
	m.Request.From, fromErr = ParseStackName(cmp.Or(v.Value("source"), p.SelectedStack(job)), p.Project)
	m.Request.To, toErr = ParseStackName(cmp.Or(v.Value("dest"), p.SelectedStack(job)), p.Project)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return fmt.Errorf("name both stacks, with --source and --dest, each as organization/<project>/<stack>: %w", err)
	}
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	return p.askWaiting(ctx, job, func(ctx context.Context, job agent.Job) error {
		return job.Ask(ctx, func(l *link.Link) error { return m.ConfirmAndDo(ctx, p, l) })
	})
}

// ConfirmAndDo shows the move, asks, and carries it out.
func (m *Move) ConfirmAndDo(ctx context.Context, p *Process, l *link.Link) error {
	move, err := link.PlanMove.Call(ctx, l, m.Request)
	if err != nil {
		return err
	}
	// With --json, stdout has only the result.
	out := os.Stdout
	if m.JSON {
		out = os.Stderr
	}
	fmt.Fprint(out, move.Text(p.ScreenOf(out)))
	if !m.DryRun && !move.ChangesNothing() {
		if err := m.Confirm(ctx, out); err != nil {
			return err
		}
		// The host has kept the plan that it made on this link, so there is nothing to send.
		if move, err = link.ApplyMove.Call(ctx, l, link.None{}); ctx.Err() != nil {
			return errors.New("interrupted, so the move may be half done; run the command again to finish it")
		} else if err != nil {
			return err
		}
		fmt.Fprint(out, move.Done(p.ScreenOf(out)))
	}
	outcome, err := link.Finish.Call(ctx, l, link.None{})
	if err == nil {
		err = p.Report(outcome)
	}
	if move.Heading = p.Heading(); err == nil && m.JSON {
		err = PrintJSON(move)
	}
	return cmp.Or(err, m.reportUnmarked(p, move))
}

// reportUnmarked tells of the objects whose records have moved, and whose markers have not. That fails `plunge move`. It is only
// a warning for `state move`, which needs no cloud under stock Pulumi.
func (m *Move) reportUnmarked(p *Process, move report.Move) error {
	if len(move.Unmarked) == 0 || m.DryRun {
		return nil
	}
	refused := refusal.New(refusal.ClaimRefused, "the records are in stack %s now, but it could not mark %s", m.Request.To, advice.CountOfObjects(len(move.Unmarked)))
	for _, object := range move.Unmarked {
		refused.About(string(object.URN), "cause", object.Cause, "to mark", advice.CommandOn(m.Request.To, "claim", refusal.Quoted(string(object.URN))))
	}
	refused = refused.WithFix("The stack still accepts the markers of %s on those, and its next `up` replaces them.", m.Request.From)
	if !m.Request.IsStateMove {
		return refused
	}
	p.Say("warning: %s", strings.TrimPrefix(refused.Error(), string(refused.Name)+": "))
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// moveCommand is `plunge move`, and plunge's answer to `pulumi state move`.
type moveCommand struct {
	logCommand
	confirmation
	request protocol.MoveRequest
}

func (a *app) newMoveCommand() *cobra.Command {
	m := &moveCommand{logCommand: logCommand{target: target{app: a}}}
	var to string
	cmd := m.addFlagsTo(&cobra.Command{
		Use:   "move <urn>... --to <stack>",
		Short: "Move resources to another stack, with their children and their markers",
		Long: `Move resources and their children from this stack to another in the same store. The providers that they use are
copied, and their objects get the markers of the new stack. Nothing else of an object changes.
It shows the move and asks, and needs both stacks to itself. If it is cut short, run it again.`,
		Example: `  plunge move 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders' --to organization/queues/dev
  plunge move 'urn:pulumi:old::shop::my:index:Site::site' --stack old --to new --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || to == "" {
				return errors.New("give the URN of each resource, in quotes, and their new stack with --to; see `plunge move --help`")
			}
			m.request.URNs = toURNs(args)
			return m.onStack(cmd.Context(), []string{"move", m.dryRunFlag()}, func(ctx context.Context, p *process, l *link.Link, from records.Stack) (err error) {
				m.request.From = from
				if m.request.To, err = parseStackName(to, p.project); err != nil {
					return err
				}
				return m.confirmAndDo(ctx, p, l)
			})
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "the `stack` to move the resources to")
	flags.BoolVar(&m.request.IncludeParents, "include-parents", false, "also move the resources' parents, with all their children")
	flags.StringVar((*string)(&m.request.Parent), "parent", "", "the `URN`, in the new stack, of the parent to put the resources under")
	m.addConfirmationFlags(cmd)
	return cmd
}

func toURNs(args []string) (urns []resource.URN) {
	for _, arg := range args {
		urns = append(urns, resource.URN(arg))
	}
	return urns
}

// stateMoveFlags are the flags of `pulumi state move` that plunge honours, and then the global ones that change nothing about a move.
var stateMoveFlags = []string{
	"source", "dest", "include-parents", "parent", "yes", "cwd", "non-interactive",
	"color", "disable-integrity-checking", "emoji", "fully-qualify-stack-names", "logflow", "logtostderr", "memprofilerate",
	"otel-traces", "profiling", "tracing", "tracing-header", "verbose",
}

// stateMove answers Pulumi's `state move`. The CLI would write the two stacks one after the other, and if it were killed in
// between, both could delete the objects.
func (p *process) stateMove(ctx context.Context, job agent.Job) error {
	v := p.invocation
	rest := v.Without(stateMoveFlags...).Args
	if i := slices.IndexFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, "-") && arg != "--" }); i >= 0 || v.Incomplete() != "" {
		return fmt.Errorf("%q is not a flag of `state move`, or lacks its value; see `plunge state move --help`", cmp.Or(v.Incomplete(), rest[max(i, 0)]))
	}
	if v.Value("source") == "" && v.Value("dest") == "" {
		return errors.New("at least one of --source or --dest must be provided")
	}
	m := &moveCommand{logCommand: logCommand{target: target{app: p.app}}, request: protocol.MoveRequest{
		URNs: toURNs(v.Positional()), IncludeParents: v.IsOn("include-parents"), Parent: resource.URN(v.Value("parent")), IsStateMove: true,
	}}
	// Stock Pulumi goes ahead if it has no terminal to ask on, and scripts rely on that.
	m.yes, m.alwaysAsks = v.IsOn("yes") || !term.IsTerminal(int(os.Stdin.Fd())), true
	var fromErr, toErr error
	m.request.From, fromErr = parseStackName(cmp.Or(v.Value("source"), p.selectedStack(job)), p.project)
	m.request.To, toErr = parseStackName(cmp.Or(v.Value("dest"), p.selectedStack(job)), p.project)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return fmt.Errorf("name both stacks, with --source and --dest, each as organization/<project>/<stack>: %w", err)
	}
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	return p.askWaiting(ctx, job, func(ctx context.Context, job agent.Job) error {
		return job.Ask(ctx, func(l *link.Link) error { return m.confirmAndDo(ctx, p, l) })
	})
}

func (m *moveCommand) confirmAndDo(ctx context.Context, p *process, l *link.Link) error {
	move, err := link.PlanMove.Call(ctx, l, m.request)
	if err != nil {
		return err
	}
	// With --json, stdout has only the result.
	out := os.Stdout
	if m.json {
		out = os.Stderr
	}
	fmt.Fprint(out, move.Text(m.screenOf(out)))
	if !m.dryRun && !move.ChangesNothing() {
		if err := m.confirm(ctx, out); err != nil {
			return err
		}
		// The host has kept the plan that it made on this link, so there is nothing to send.
		if move, err = link.ApplyMove.Call(ctx, l, link.None{}); ctx.Err() != nil {
			return errors.New("interrupted; run the command again to finish it")
		} else if err != nil {
			return err
		}
		fmt.Fprint(out, move.Done(m.screenOf(out)))
	}
	outcome, err := link.Finish.Call(ctx, l, link.None{})
	if err == nil {
		err = p.report(outcome)
	}
	if move.Heading = p.heading(); err == nil && m.json {
		err = printJSON(move)
	}
	return cmp.Or(err, m.reportUnmarked(move))
}

// reportUnmarked tells of the objects whose records have moved, and whose markers have not. That fails `plunge move`. It is only
// a warning for `state move`, which needs no cloud under stock Pulumi.
func (m *moveCommand) reportUnmarked(move report.Move) error {
	if len(move.Unmarked) == 0 || m.dryRun {
		return nil
	}
	refused := refusal.New(refusal.ClaimRefused, "the records are in stack %s now, but it could not mark %s", m.request.To, advice.CountOfObjects(len(move.Unmarked)))
	for _, object := range move.Unmarked {
		refused.About(string(object.URN), "cause", object.Cause, "to mark", advice.CommandOn(m.request.To, "claim", refusal.Quoted(string(object.URN))))
	}
	refused = refused.WithFix("The stack still accepts the markers of %s on those, and its next `up` replaces them.", m.request.From)
	if !m.request.IsStateMove {
		return refused
	}
	m.say("warning: %s", strings.TrimPrefix(refused.Error(), string(refused.Name)+": "))
	return nil
}

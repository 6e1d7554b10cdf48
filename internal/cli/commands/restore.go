package commands

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

const pointsHelp = `A point is a run's number from "plunge log", for the state that the run left; before-<run>, for the state that it found;
or a time, such as '2026-01-02 15:04' or '2h ago', for the state after the last run that had ended by then.`

func newDiffCommand(a *process.App) *cobra.Command {
	l := &logCommand{target: target{App: a}}
	return l.addFlagsTo(&cobra.Command{
		Use:   "diff <point> [<point>]",
		Short: "Compare a stack's state at two points",
		Long: `Show how a stack's state differs between two points, or between one and now. Secrets are masked.
This compares states, and calls no cloud. To compare the state with the cloud, use "plunge audit".

` + pointsHelp,
		Example: `  plunge diff 10 12
  plunge diff '2 days ago'`,
		Args: takes(1, 2, "name one or two runs, by their numbers in `plunge log`"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var points [2]protocol.Point
			for i, arg := range args {
				if !strings.EqualFold(arg, "now") {
					if points[i], err = protocol.ParsePoint(arg, time.Now()); err != nil {
						return err
					}
				}
			}
			return l.onStack(cmd.Context(), []string{"diff"}, func(ctx context.Context, p *process.Process, to *link.Link, stack records.Stack) error {
				difference, err := link.Diff.Call(ctx, to, protocol.DiffRequest{Stack: stack, From: points[0], To: points[1]})
				if difference.Heading = p.Heading(); err != nil {
					return err
				}
				return a.Show(difference, l.json)
			})
		},
	})
}

// restoreCommand is `plunge restore`.
type restoreCommand struct {
	logCommand
	process.Confirmation
}

func newRestoreCommand(a *process.App) *cobra.Command {
	r := &restoreCommand{logCommand: logCommand{target: target{App: a}}}
	cmd := r.addFlagsTo(&cobra.Command{
		Use:   "restore <point>",
		Short: "Give a stack's records the state of an earlier point",
		Long: `Give a stack the state that it had at an earlier point, or bring back a stack that has been removed.
It shows the change and asks. It changes the state and not the cloud, and needs the stack to itself.
If it is cut short, run it again. It is logged like any run, and so can be undone.

` + pointsHelp,
		Example: `  plunge restore 12
  plunge restore before-13 --dry-run
  plunge restore 12 --stack organization/shop/removed --yes`,
		Args: takes(1, 1, "name one run to go back to, by its number in `plunge log`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			point, err := protocol.ParsePoint(args[0], time.Now())
			if err != nil {
				return err
			}
			return r.onStack(cmd.Context(), []string{"restore", r.DryRunFlag()}, func(ctx context.Context, p *process.Process, to *link.Link, stack records.Stack) error {
				return r.confirmAndDo(ctx, p, to, protocol.RestoreRequest{Stack: stack, To: point, DryRun: r.DryRun})
			})
		},
	})
	addConfirmationFlags(cmd, &r.Confirmation)
	return cmd
}

func (r *restoreCommand) confirmAndDo(ctx context.Context, p *process.Process, to *link.Link, request protocol.RestoreRequest) error {
	plan, err := link.Restore.Call(ctx, to, request)
	if err != nil {
		return err
	}
	// With --json, stdout has only the result.
	out := os.Stdout
	if r.json {
		out = os.Stderr
	}
	fmt.Fprint(out, plan.Text(r.ScreenOf(out)))
	if !r.DryRun && !plan.ChangesNothing() {
		if err := r.Confirm(ctx, out); err != nil {
			return err
		}
		request.Confirmed = plan.Digest
		if plan, err = link.Restore.Call(ctx, to, request); err != nil {
			return err
		}
		outcome, err := link.Finish.Call(ctx, to, link.None{})
		if err == nil {
			err = p.Report(outcome)
		}
		if err != nil {
			return err
		}
		fmt.Fprint(out, plan.Done(r.ScreenOf(out), request.Stack.QualifiedName()))
	}
	if plan.Heading = p.Heading(); r.json {
		return process.PrintJSON(plan)
	}
	return nil
}

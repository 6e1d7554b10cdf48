package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// retagCommand is `claim` or `release`, which both rewrite the markers on objects.
type retagCommand struct {
	target
	process.Confirmation
	request protocol.RetagRequest
	all     bool
}

func ownershipCommands(a *process.App) []*cobra.Command {
	claim, release := &retagCommand{target: target{App: a}}, &retagCommand{target: target{App: a}, request: protocol.RetagRequest{Release: true}}
	claimCommand := claim.command(&cobra.Command{
		Use:   "claim {<urn> | --all}",
		Short: "Mark a stack's existing objects as its own",
		Long: `Write this stack's markers, which are the tags or labels that name an object's owner, on objects that the stack has records of.
Do this after "plunge stack adopt" or an import, since plunge refuses to delete an unmarked object. The next "plunge up" would write them too.

Your program is not run, and nothing else of an object changes. An object that new tags would replace is refused. The command shows
what it will do, and asks. If it is cut short, run it again.`,
		Example: `  plunge claim --all
  plunge claim 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders' --from shop/old`,
	})
	claimCommand.Flags().BoolVar(&claim.all, "all", false, "claim every object that can carry markers")
	claimCommand.Flags().StringVar(&claim.request.From, "from", "", "write over the markers of this `project/stack`")

	releaseCommand := release.command(&cobra.Command{
		Use:   "release <urn>",
		Short: "Let go of an object, so that another stack can import it",
		Long: `Take this stack's markers off an object, and drop its record. The object is not deleted, and nothing else of it changes.
With --id, take the markers off an object that has no record; the URN then gives only its type. The command shows what it will do,
and asks. If it is cut short, run it again.`,
		Example: `  plunge release 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders'
  plunge release 'urn:pulumi:dev::shop::aws:ec2/vpc:Vpc::main' --id vpc-0a1b2c --from shop/old`,
	})
	flags := releaseCommand.Flags()
	flags.StringVar(&release.request.ID, "id", "", "the `ID` of an object that has no record")
	flags.StringVar(&release.request.From, "from", "", "with --id, take off the markers of this `project/stack`")
	flags.StringVar((*string)(&release.request.Provider), "provider", "", "with --id, the `URN` of the provider, if the stack has several")
	return []*cobra.Command{claimCommand, releaseCommand, newMoveCommand(a)}
}

func (r *retagCommand) command(cmd *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := r.takeArguments(args, cmd.Flags().Changed("id")); err != nil {
			return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
		}
		return r.run(cmd.Context(), cmd.Name())
	}
	r.addFlags(cmd)
	addConfirmationFlags(cmd, &r.Confirmation)
	return cmd
}

// takeArguments checks the arguments against the flags, and completes the request.
func (r *retagCommand) takeArguments(args []string, idGiven bool) error {
	request := &r.request
	request.From = strings.TrimSpace(request.From)
	// The stack's name may come as --stack takes it.
	if parts := strings.SplitN(request.From, "/", 3); len(parts) == 3 && parts[0] == diy.Organization {
		request.From = parts[1] + "/" + parts[2]
	}
	switch {
	case r.all && len(args) > 0:
		return errors.New("give a URN or --all, and not both")
	case r.all:
		return nil
	case len(args) != 1 || args[0] == "":
		return errors.New("give one URN, in quotes")
	case idGiven && request.ID == "":
		// An unset variable in a script must not release the recorded object in its place.
		return errors.New("--id is empty; give the object's ID, or leave the flag out")
	case request.Release && request.ID == "" && (request.From != "" || request.Provider != ""):
		return errors.New("--from and --provider go with --id")
	}
	request.URN = resource.URN(args[0])
	return nil
}

func (r *retagCommand) run(ctx context.Context, verb string) error {
	p, err := r.prepare(verb, r.DryRunFlag())
	if err != nil {
		return err
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) (err error) {
		if r.request.Stack, err = r.resolve(p, job); err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) error { return r.confirmAndDo(ctx, l, os.Stdout) })
	})
}

func (r *retagCommand) confirmAndDo(ctx context.Context, l *link.Link, out io.Writer) error {
	report, err := link.PlanRetag.Call(ctx, l, r.request)
	if err != nil {
		return err
	}
	r.printPlan(out, report)
	if len(report.Changes) > 0 && !r.DryRun {
		if err := r.Confirm(ctx, out); err != nil {
			return err
		}
		// The markers of an object that has no record change with no write to the store.
		r.NoteChange()
		// The host has kept the plan that it made on this link, so there is nothing to send.
		if report, err = link.ApplyRetag.Call(ctx, l, link.None{}); ctx.Err() != nil {
			return errors.New("interrupted, so some objects may have their new markers and others not; run the command again to finish")
		} else if err != nil {
			return err
		}
		r.printResult(out, report)
	}
	if report.Refusal != nil {
		return report.Refusal
	}
	return nil
}

func (r *retagCommand) printPlan(out io.Writer, plan protocol.RetagReport) {
	if len(plan.Changes) > 0 && r.request.Release {
		fmt.Fprintf(out, "To release, in stack %s:\n", r.request.Stack)
	} else if len(plan.Changes) > 0 {
		fmt.Fprintf(out, "To claim, for stack %s:\n", r.request.Stack)
	}
	for _, change := range plan.Changes {
		fmt.Fprintf(out, "  %s\n    id:      %s\n", refusal.Printable(string(change.URN)), refusal.Printable(change.ID))
		if maps.Equal(change.Before, change.After) {
			fmt.Fprintf(out, "    markers: %s, unchanged\n", formatMarkers(change.Before))
		} else {
			fmt.Fprintf(out, "    markers: %s\n         to: %s\n", formatMarkers(change.Before), formatMarkers(change.After))
		}
		if r.request.Release && r.request.ID == "" {
			fmt.Fprintln(out, "    record:  dropped")
		} else if maps.Equal(change.Before, change.After) {
			fmt.Fprintln(out, "    record:  brought up to date")
		}
	}
	if len(plan.Skipped) > 0 {
		fmt.Fprintln(out, "Skipped:")
	}
	for _, skipped := range plan.Skipped {
		fmt.Fprintf(out, "  %s\n    %s\n", refusal.Printable(string(skipped.URN)), refusal.Printable(skipped.Why))
	}
	if plan.Settled > 0 && r.request.Release {
		fmt.Fprintln(out, "The object has no markers.")
	} else if plan.Settled > 0 {
		fmt.Fprintf(out, "Marked already: %d\n", plan.Settled)
	}
	if len(plan.Changes) == 0 && plan.Refusal == nil {
		fmt.Fprintln(out, "There is nothing to change.")
	} else if len(plan.Changes) > 0 && plan.Refusal != nil {
		fmt.Fprintf(out, "Refused, and listed at the end: %d\n", len(plan.Refusal.Items))
	}
}

func (r *retagCommand) printResult(out io.Writer, done protocol.RetagReport) {
	switch {
	case len(done.Changes) == 0:
	case !r.request.Release:
		fmt.Fprintf(out, "Claimed: %d\n", len(done.Changes))
	case r.request.ID != "":
		fmt.Fprintln(out, "Released. Any stack can now import the object.")
	default:
		fmt.Fprintln(out, "Released. Another stack can now import the object.\nTake the resource out of this program, or the next `up` creates a new one.")
	}
}

func formatMarkers(tags markers.Tags) string {
	if len(tags) == 0 {
		return "none"
	}
	return tags.String()
}

package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// logCommand has the flags that `plunge log`, its subcommands, `plunge diff` and `plunge restore` share.
type logCommand struct {
	target
	json bool
}

func (l *logCommand) addFlagsTo(cmd *cobra.Command) *cobra.Command {
	l.addFlags(cmd)
	cmd.Flags().BoolVarP(&l.json, "json", "j", false, "print the result as JSON")
	return cmd
}

// onStack opens a link to the host, and calls ask with the stack that the command is for. words are as for [target.prepare].
func (l *logCommand) onStack(ctx context.Context, words []string, ask func(context.Context, *process.Process, *link.Link, records.Stack) error) error {
	p, err := l.prepare(words...)
	if err != nil {
		return err
	}
	p.UseStockBackendAsStore()
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		stack, err := l.resolve(p, job)
		if err != nil {
			return err
		}
		return job.Ask(ctx, func(to *link.Link) error { return ask(ctx, p, to, stack) })
	})
}

func newLogCommand(a *process.App) *cobra.Command {
	l := &logCommand{target: target{App: a}}
	var request protocol.LogRequest
	var all bool
	var since, urn string
	cmd := l.addFlagsTo(&cobra.Command{
		Use:   "log",
		Short: "List the runs that have changed a stack, newest first",
		Long: `List the runs and commands that have changed a stack, newest first, and then its updates under stock Pulumi.
A stack that has been removed still has its log. This needs no program, no passphrase and no cloud.
For the output of a stack's resources, see Pulumi's "plunge logs".`,
		Example: `  plunge log
  plunge log --since '2 days ago' --json
  plunge log --resource 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders'
  plunge log show 12`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			flags := cmd.Flags()
			if request.Resource, request.WithChanges = resource.URN(urn), l.json; flags.Changed("resource") && !request.Resource.IsValid() {
				return fmt.Errorf("--resource is %q; give a resource's whole URN, as `plunge stack --show-urns` prints it", urn)
			}
			if flags.Changed("since") {
				if request.Since, err = past.ParseTime(since, time.Now()); err != nil {
					return fmt.Errorf("--since: %w", err)
				}
			}
			if request.Limit < 1 {
				return fmt.Errorf("--limit is %d; give a number of runs, 1 or more, or pass --all", request.Limit)
			}
			if all || flags.Changed("since") && !flags.Changed("limit") {
				request.Limit = 0
			}
			return l.onStack(cmd.Context(), []string{"log"}, func(ctx context.Context, p *process.Process, to *link.Link, stack records.Stack) error {
				request.Stack = stack
				listed, err := link.ListRuns.Call(ctx, to, request)
				if listed.Heading = p.Heading(); err != nil {
					return err
				}
				return a.Show(listed, l.json)
			})
		},
	})
	cmd.Flags().IntVarP(&request.Limit, "limit", "n", 20, "list at most this many runs; with --since, the default is no limit")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list every run")
	cmd.Flags().StringVar(&since, "since", "", "list only the runs since this `time`, as in '2026-01-02 15:04' or '2h ago'")
	cmd.Flags().StringVar(&urn, "resource", "", "list only the runs that changed the resource with this `URN`")
	cmd.MarkFlagsMutuallyExclusive("all", "limit")
	cmd.AddCommand(newLogShowCommand(a), newLogPruneCommand(a))
	return cmd
}

func newLogShowCommand(a *process.App) *cobra.Command {
	l := &logCommand{target: target{App: a}}
	return l.addFlagsTo(&cobra.Command{
		Use:   "show <run>",
		Short: "Show the properties that one run has changed",
		Long: `Show who made a run and when, and the properties that it changed in each resource. Secrets are masked.
The stack's key is used, if it is at hand, to tell which of them have changed.`,
		Example: "  plunge log show 12",
		Args:    takes(1, 1, "name one run, by its number in `plunge log`"),
		RunE: func(cmd *cobra.Command, args []string) error {
			point, err := protocol.ParsePoint(args[0], time.Now())
			if err != nil || point.Run == 0 || point.Before {
				return fmt.Errorf("%q is not a run's number; give a number from `plunge log`", args[0])
			}
			return l.onStack(cmd.Context(), []string{"log"}, func(ctx context.Context, p *process.Process, to *link.Link, stack records.Stack) error {
				shown, err := link.ShowRun.Call(ctx, to, protocol.ShowRequest{Stack: stack, Run: point.Run})
				if shown.Heading = p.Heading(); err != nil {
					return err
				}
				return a.Show(shown, l.json)
			})
		},
	})
}

// takes is a check of the number of a command's arguments, which fails with that complaint.
func takes(fewest, most int, complaint string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < fewest || len(args) > most {
			return fmt.Errorf("%s; see `%s --help`", complaint, cmd.CommandPath())
		}
		return nil
	}
}

func newLogPruneCommand(a *process.App) *cobra.Command {
	t := &target{App: a}
	var asked process.Confirmation
	var all bool
	var before string
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old entries from a stack's log",
		Long: `Delete the entries that have expired. A stack's later runs do that by themselves, so this is for a stack that has
been removed or is no longer run. With --before, also delete those that have not expired. A stack cannot be
restored to a run whose entry has been deleted.`,
		Example: `  plunge log prune --all --yes
  plunge log prune --before '30 days ago'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var request protocol.PruneRequest
			if cmd.Flags().Changed("before") {
				if request.Before, err = past.ParseTime(before, time.Now()); err != nil {
					return fmt.Errorf("--before: %w", err)
				}
				// A time such as "0s" is in whole seconds, and is meant to take in its own.
				request.Before = request.Before.Add(time.Second)
			}
			if all && t.stack != "" {
				return errors.New("--all is for every stack, and --stack for one; give only one of them")
			}
			p, err := t.prepare("log", "prune", asked.DryRunFlag())
			if err != nil {
				return err
			}
			return p.Ask(cmd.Context(), func(ctx context.Context, job agent.Job) (err error) {
				if !all {
					if request.Stack, err = t.resolve(p, job); err != nil {
						return err
					}
				}
				return job.Ask(ctx, func(to *link.Link) error { return pruneLog(ctx, to, request, asked) })
			})
		},
	}
	t.addFlags(cmd)
	addConfirmationFlags(cmd, &asked)
	cmd.Flags().BoolVarP(&all, "all", "a", false, "prune the log of every stack in the store, including removed ones")
	cmd.Flags().StringVar(&before, "before", "", "also delete the entries of runs that ended before this `time`")
	return cmd
}

func pruneLog(ctx context.Context, to *link.Link, request protocol.PruneRequest, asked process.Confirmation) error {
	request.DryRun = true
	found, err := link.PruneLog.Call(ctx, to, request)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		fmt.Println("No entry is old enough to be deleted.")
		return nil
	}
	for _, pruned := range found {
		fmt.Printf("Entries to delete from the log of stack %s: %d\n", refusal.Printable(pruned.Stack.String()), pruned.Entries)
	}
	if asked.DryRun {
		return nil
	}
	if err := asked.Confirm(ctx, os.Stdout); err != nil {
		return err
	}
	request.DryRun = false
	if _, err = link.PruneLog.Call(ctx, to, request); err == nil {
		fmt.Println("Done.")
	}
	return err
}

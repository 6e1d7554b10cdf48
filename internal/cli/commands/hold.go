package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func holdCommands(a *process.App) []*cobra.Command {
	t := target{App: a}
	var reason string
	hold := &cobra.Command{
		Use:   "hold --reason <text>",
		Short: "Keep updates off a stack while you repair it",
		Long: `Put a hold on a stack. Until "plunge unhold", up, destroy, refresh, import and the commands that remove or move the stack
are refused, with your reason. Previews, commands that only read, and the commands for a repair still work: state, stack import,
restore, stack recover, stack set-aside, release and claim. To run an update that is part of the repair, set PLUNGE_DURING_HOLD
to the reason for that one command.

A run that has begun to change the stack goes on to its end. This command waits for it, and exits 0 only when no run is changing
the stack. --wait limits how long it waits; the hold stands either way.`,
		Example: `  plunge hold --reason 'restoring the orders queue, INC-4312'
  plunge hold --stack prod --reason 'database failover' --wait 10m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return holdStack(cmd.Context(), t, strings.TrimSpace(reason))
		},
	}
	hold.Flags().StringVar(&reason, "reason", "", "the `text` that each refused run is shown; it is stored unencrypted")
	t.addFlags(hold)
	unhold := &cobra.Command{
		Use:     "unhold",
		Short:   "Lift a stack's hold",
		Long:    `Lift the hold that "plunge hold" has put on a stack, so that it can be updated again.`,
		Example: `  plunge unhold --stack prod`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return unholdStack(cmd.Context(), t) },
	}
	t.addFlags(unhold)
	return []*cobra.Command{hold, unhold}
}

// askAboutHold opens a link to the host for `hold` or `unhold`, and calls ask with the stack that the command is for.
func askAboutHold(ctx context.Context, t target, command string, ask func(context.Context, *link.Link, records.Stack) error) error {
	p, err := t.prepare(command)
	if err != nil {
		return err
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		stack, err := t.resolve(p, job)
		if err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) error { return ask(ctx, l, stack) })
	})
}

// holdStack puts a hold on a stack, and waits for the runs that had begun to change it.
func holdStack(ctx context.Context, t target, reason string) error {
	if err := (records.Hold{Reason: reason}).Check(); err != nil {
		return fmt.Errorf("%w; say in one line why the stack is held, as in: plunge hold --reason 'restoring the database'", err)
	}
	wait, err := t.Settings.Wait.Get()
	if err != nil {
		return err
	}
	return askAboutHold(ctx, t, "hold", func(ctx context.Context, l *link.Link, stack records.Stack) error {
		result, err := link.Hold.Call(ctx, l, protocol.HoldRequest{Stack: stack, Reason: reason})
		if err != nil {
			return err
		}
		if result.Already {
			fmt.Printf("Stack %s is on hold already, %s\n", stack, result.Hold)
		} else {
			fmt.Printf("Stack %s is on hold: %s\n", stack, reason)
		}
		waiting := ctx
		if wait.IsSet {
			var cancel func()
			waiting, cancel = context.WithTimeout(ctx, wait.Limit)
			defer cancel()
		}
		if err := waitForEarlierRuns(waiting, t.App, l, stack, result.Runs); err != nil {
			return err
		}
		// During the wait, someone may have lifted the hold, or a run may have removed or ejected the stack.
		stock, err := link.ConfirmHold.Call(ctx, l, stack)
		switch {
		case err != nil:
			return err
		case stock:
			t.Say("warning: stock Pulumi keeps this stack, and ignores holds; the hold keeps only plunge off it")
		default:
			fmt.Print("No run is changing it. ")
		}
		fmt.Printf("When the repair is over, run: %s\n", t.Start.Adapt(stack.UnholdCommand()))
		return nil
	})
}

// waitForEarlierRuns returns nil when the runs that began before a hold have ended.
func waitForEarlierRuns(ctx context.Context, a *process.App, l *link.Link, stack records.Stack, runs []refusal.Blocker) error {
	for _, blocker := range runs {
		a.Say("waiting for a run that began before the hold: %s", blocker)
	}
	for i, blocker := range runs {
		stop := startReminders(a, blocker)
		_, err := link.AwaitEnd.Call(ctx, l, blocker)
		stop()
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("stack %s is on hold, but runs may still be changing it: %w", stack, err)
		}
		if err != nil {
			refused := refusal.New(refusal.RecordConflict, "stack %s is on hold, but a run that began before may still be changing it", stack)
			for _, left := range runs[i:] {
				refused.About("run "+left.Run, "by", left.Runner)
			}
			return refused.WithFix("The hold stands. Before you repair anything, run the same command again, which goes on waiting.")
		}
	}
	return nil
}

// startReminders says at intervals which run is still being waited for, until stop is called.
func startReminders(a *process.App, blocker refusal.Blocker) (stop func()) {
	ticker, stopped := time.NewTicker(process.ProgressEvery), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				a.Say("still waiting for %s", blocker)
			}
		}
	}()
	return func() { close(stopped) }
}

func unholdStack(ctx context.Context, t target) error {
	return askAboutHold(ctx, t, "unhold", func(ctx context.Context, l *link.Link, stack records.Stack) error {
		result, err := link.Unhold.Call(ctx, l, stack)
		switch {
		case err != nil:
		case !result.Lifted:
			fmt.Printf("Stack %s is not on hold.\n", stack)
		case result.Was == nil:
			fmt.Printf("Stack %s is no longer on hold.\n", stack)
		default:
			fmt.Printf("Stack %s is no longer on hold. It was held %s\n", stack, result.Was)
		}
		return err
	})
}

package commands

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/report"
)

// status is `plunge status`.
type status struct {
	target
	all, json bool
}

func newStatusCommand(a *process.App) *cobra.Command {
	s := status{target: target{App: a}}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a stack's resources, their owners and the live runs",
		Long: `Show a stack's resources as a tree: how plunge knows that each is the stack's, who chose its name, and when it last changed.
Then show the runs that are at work on the stack, and what they have reserved. It only reads the store: it needs no program,
no passphrase and no cloud. To compare the records with the cloud, use "plunge audit".`,
		Example: `  plunge status
  plunge status --stack organization/shop/prod --json
  plunge status --all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVarP(&s.all, "all", "a", false, "sum up every stack in the store")
	cmd.Flags().BoolVarP(&s.json, "json", "j", false, "print the status as JSON")
	return cmd
}

func (s *status) run(ctx context.Context) error {
	if s.all && s.stack != "" {
		return errors.New("--all is for every stack, and --stack for one; give only one of them")
	}
	p, err := s.prepare("status")
	if err != nil {
		return err
	}
	// So that a stock stack can be looked at before it is adopted.
	p.UseStockBackendAsStore()
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		if s.all {
			return job.Ask(ctx, func(l *link.Link) error { return s.showAll(ctx, p, l) })
		}
		stack, err := s.resolve(p, job)
		if err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) error {
			found, err := link.Status.Call(ctx, l, stack)
			if err != nil {
				return err
			}
			found.Heading = p.Heading()
			adaptAdvice(s.App, found.Stack)
			return s.Show(found, s.json)
		})
	})
}

func (s *status) showAll(ctx context.Context, p *process.Process, l *link.Link) error {
	found, err := link.Overview.Call(ctx, l, link.None{})
	if err != nil {
		return err
	}
	found.Heading = p.Heading()
	for _, stack := range found.Stacks {
		adaptAdvice(s.App, stack)
	}
	if err := s.Show(found, s.json); err != nil {
		return err
	}
	if slices.ContainsFunc(found.Stacks, func(stack report.Stack) bool { return stack.KeptBy == "" }) {
		return errors.New("not every stack could be read; the cause for each is above")
	}
	return nil
}

// adaptAdvice adapts the commands in a stack's hold and in its problems to the way that the user started plunge.
func adaptAdvice(a *process.App, stack report.Stack) {
	if stack.Hold != nil {
		stack.Hold.Command = a.Start.Adapt(stack.Hold.Command)
	}
	for i, problem := range stack.Problems {
		stack.Problems[i].Fix = a.Start.Adapt(problem.Fix)
	}
}

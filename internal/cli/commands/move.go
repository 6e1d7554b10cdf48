package commands

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/records"
)

// moveCommand is `plunge move`.
type moveCommand struct {
	logCommand
	process.Move
}

func newMoveCommand(a *process.App) *cobra.Command {
	m := &moveCommand{logCommand: logCommand{target: target{App: a}}}
	var to string
	cmd := m.addFlagsTo(&cobra.Command{
		Use:   "move <urn>... --to <stack>",
		Short: "Move resources and their markers to another stack",
		Long: `Move resources and their children from this stack to another in the same store. The providers that they use are
copied, and their objects get the markers of the new stack. Nothing else of an object changes.
It shows the move and asks, and needs both stacks to itself. If it is cut short, run it again.`,
		Example: `  plunge move 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders' --to organization/queues/dev
  plunge move 'urn:pulumi:old::shop::my:index:Site::site' --stack old --to new --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || to == "" {
				return errors.New("give the URN of each resource, in quotes, and their new stack with --to; see `plunge move --help`")
			}
			m.Request.URNs = lists.As[resource.URN](args)
			return m.onStack(cmd.Context(), []string{"move", m.DryRunFlag()}, func(ctx context.Context, p *process.Process, l *link.Link, from records.Stack) (err error) {
				m.Request.From = from
				if m.Request.To, err = process.ParseStackName(to, p.Project); err != nil {
					return err
				}
				m.JSON = m.json
				return m.ConfirmAndDo(ctx, p, l)
			})
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "the `stack` to move the resources to")
	flags.BoolVar(&m.Request.IncludeParents, "include-parents", false, "also move the resources' parents, with all their children")
	flags.StringVar((*string)(&m.Request.Parent), "parent", "", "the `URN`, in the new stack, of the parent to put the resources under")
	addConfirmationFlags(cmd, &m.Confirmation)
	return cmd
}

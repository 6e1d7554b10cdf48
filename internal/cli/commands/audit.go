package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// audit is `plunge audit`.
type audit struct {
	target
	resource            string
	all, json, markdown bool
}

func newAuditCommand(a *process.App) *cobra.Command {
	c := audit{target: target{App: a}}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Compare a stack's records with the cloud",
		Long: `Read each of a stack's objects, and search the cloud for others that have its markers. Each object is reported as in sync,
drifted, gone, unmarked, another owner's, or an orphan, which has the markers and no record. Each finding comes with the command
that resolves it. Your program is not run, and nothing is changed.

The exit code is 0 if all is in sync, 2 if there are findings, and 1 if plunge could not tell.`,
		Example: `  plunge audit
  plunge audit --all
  plunge audit --resource 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders'
  plunge audit --stack prod --markdown >> "$GITHUB_STEP_SUMMARY"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.json && c.markdown {
				return errors.New("give --json or --markdown, and not both")
			}
			if cmd.Flags().Changed("resource") && !resource.URN(c.resource).IsValid() {
				return fmt.Errorf("--resource is %q, which is not a URN; `plunge stack --show-urns` lists the stack's resources", c.resource)
			}
			if c.all {
				return c.runAll(cmd.Context())
			}
			found, err := c.run(cmd.Context())
			if err != nil {
				return err
			}
			if c.markdown {
				_, err = fmt.Print(found.Markdown())
			} else {
				err = a.Show(found, c.json)
			}
			if err == nil {
				a.Exit.Code = found.Result.ExitCode()
			}
			return err
		},
	}
	c.addFlags(cmd)
	cmd.Flags().StringVar(&c.resource, "resource", "", "audit only the resource with this `URN`, and do not search for orphans")
	cmd.Flags().BoolVarP(&c.all, "all", "a", false, "audit every stack in the store, with one summary and one exit code")
	cmd.Flags().BoolVarP(&c.json, "json", "j", false, "print the audit as JSON")
	cmd.Flags().BoolVar(&c.markdown, "markdown", false, "print the audit as Markdown, for a CI summary")
	return cmd
}

func (c *audit) run(ctx context.Context) (found report.Audit, err error) {
	p, err := c.prepare("audit")
	if err != nil {
		return found, err
	}
	err = p.Ask(ctx, func(ctx context.Context, job agent.Job) (err error) {
		request := protocol.AuditRequest{Resource: resource.URN(c.resource)}
		if urn := request.Resource; urn != "" && c.stack == "" {
			request.Stack = records.Stack{Project: string(urn.Project()), Name: string(urn.Stack())}
		} else if request.Stack, err = c.resolve(p, job); err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) (err error) {
			found, err = link.Audit.Call(ctx, l, request)
			return err
		})
	})
	if err != nil {
		return found, err
	}
	return c.forUser(p, found), nil
}

// forUser gives an audit its heading, and adapts its commands to the way that the user started plunge.
func (c *audit) forUser(p *process.Process, found report.Audit) report.Audit {
	found.Heading = p.Heading()
	for _, object := range found.Objects {
		for i, remedy := range object.Remedies {
			object.Remedies[i].Command = c.Start.Adapt(remedy.Command)
		}
	}
	return found
}

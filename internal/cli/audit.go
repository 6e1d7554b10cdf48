package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// audit is `plunge audit`.
type audit struct {
	target
	resource       string
	json, markdown bool
}

func newAuditCommand(exit *child.Exit) *cobra.Command {
	var a audit
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Set a stack's records against the cloud, and change nothing",
		Long: `Read each of a stack's objects, and list the cloud for its markers. Each object is in sync, drifted, gone,
unmarked, another owner's, or an orphan that has the markers and no record. Each finding comes with
the command that resolves it. No program is run, and nothing is changed.

The exit code is 0 if all is in sync, 2 if there are findings, and 1 if it could not tell.`,
		Example: `  plunge audit
  plunge audit --resource 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders'
  plunge audit --stack prod --markdown >> "$GITHUB_STEP_SUMMARY"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json && a.markdown {
				return errors.New("give --json or --markdown, and not both")
			}
			if cmd.Flags().Changed("resource") && !resource.URN(a.resource).IsValid() {
				return fmt.Errorf("--resource is %q, which is not a URN; `plunge status --json` lists the stack's", a.resource)
			}
			found, err := a.run(cmd.Context())
			if err != nil {
				return err
			}
			if a.markdown {
				_, err = fmt.Print(found.Markdown())
			} else {
				err = show(found, a.json)
			}
			if err == nil {
				exit.Code = found.Result.ExitCode()
			}
			return err
		},
	}
	a.addFlags(cmd)
	cmd.Flags().StringVar(&a.resource, "resource", "", "audit only the resource with this `URN`, and list nothing")
	cmd.Flags().BoolVarP(&a.json, "json", "j", false, "print the audit as JSON")
	cmd.Flags().BoolVar(&a.markdown, "markdown", false, "print the audit as Markdown, for a CI summary")
	return cmd
}

func (a *audit) run(ctx context.Context) (found report.Audit, err error) {
	p, err := a.newProcess("audit")
	if err != nil {
		return found, err
	}
	err = p.ask(ctx, func(ctx context.Context, job agent.Job) (err error) {
		request := protocol.AuditRequest{Resource: resource.URN(a.resource)}
		if urn := request.Resource; urn != "" && a.stack == "" {
			request.Stack = records.Stack{Project: string(urn.Project()), Name: string(urn.Stack())}
		} else if request.Stack, err = a.resolve(p, job); err != nil {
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
	found.Heading = p.heading()
	for _, object := range found.Objects {
		for i, remedy := range object.Remedies {
			object.Remedies[i].Command = start.Adapt(remedy.Command)
		}
	}
	return found, nil
}

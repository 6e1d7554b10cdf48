package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// auditsAtOnce is how many stacks are audited together. It is low because each audit starts its stack's providers, which are large.
const auditsAtOnce = 4

// runAll is `plunge audit --all`.
func (c *audit) runAll(ctx context.Context) error {
	if c.stack != "" || c.resource != "" {
		return errors.New("--all is for every stack, so it cannot go with --stack or --resource")
	}
	p, err := c.prepare("audit")
	if err != nil {
		return err
	}
	var all report.StoreAudit
	err = p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		p.WarnOfOtherStores()
		var names []records.Stack
		err := job.Ask(ctx, func(l *link.Link) (err error) {
			names, err = link.ListStacks.Call(ctx, l, link.None{})
			return err
		})
		if err != nil {
			return err
		}
		// Each stack has a session of its own, so that one stack's providers and secrets play no part in another's audit.
		all = report.NewStoreAudit(eachStack(ctx, job, "auditing stacks", auditsAtOnce, names, func(name records.Stack) (found report.Audit, _ error) {
			err := job.Ask(ctx, func(l *link.Link) (err error) {
				found, err = link.Audit.Call(ctx, l, protocol.AuditRequest{Stack: name})
				return err
			})
			return c.forUser(p, found), err
		}))
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	all.Heading = p.Heading()
	adaptFailures(c.App, all.Failures)
	if c.markdown {
		_, err = fmt.Print(all.Markdown())
	} else {
		err = c.Show(all, c.json)
	}
	if err == nil {
		c.Exit.Code = all.Result.ExitCode()
	}
	return err
}

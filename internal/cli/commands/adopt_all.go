package commands

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// adoptionsAtOnce is how many stacks are adopted together. Each writes many records at a time itself.
const adoptionsAtOnce = 8

// adoptAll is `plunge stack adopt --all`. Each stack is adopted just as it would be alone, and one that is refused does not stop the
// others.
func (h *handover) adoptAll(ctx context.Context) error {
	if h.stack != "" || h.file != "" || h.keepRecords {
		return errors.New("--all is for every stack of the store, so it cannot go with a stack's name, --file or --keep-records")
	}
	p, err := h.prepare("stack", "adopt", h.DryRunFlag())
	if err != nil {
		return err
	}
	source := p.UseStockBackendAsStore()
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		return job.Ask(ctx, func(l *link.Link) error {
			result, err := h.planAndAdoptAll(ctx, p, job, l)
			if err == nil {
				err = h.Show(result, h.json)
			}
			if err != nil {
				return err
			}
			if source != "" && !h.DryRun {
				h.Say("to go on under plunge, put %s before the URL in %s", storeurl.Prefix, source)
			}
			return notAll("adopted", result.Failures)
		})
	})
}

func (h *handover) planAndAdoptAll(ctx context.Context, p *process.Process, job agent.Job, l *link.Link) (report.StoreAdoption, error) {
	p.WarnOfOtherStores()
	names, err := link.ListStacks.Call(ctx, l, link.None{})
	if err != nil {
		return report.StoreAdoption{}, err
	}
	plans, refused := eachStack(ctx, job, "reading stacks", adoptionsAtOnce, names, func(name records.Stack) (protocol.Handover, error) {
		return link.Adopt.Call(ctx, l, protocol.HandoverRequest{Stack: name, DryRun: true})
	})
	adaptFailures(h.App, refused)
	result := report.StoreAdoption{Heading: p.Heading(), DryRun: true, Stacks: []report.Adoption{}, Failures: append([]report.Failure{}, refused...)}
	var planned []records.Stack
	planOf := map[records.Stack]protocol.Handover{}
	for _, plan := range plans {
		planned, planOf[plan.Stack], result.Stacks = append(planned, plan.Stack), plan, append(result.Stacks, adoptionOf(plan))
	}
	if h.DryRun || ctx.Err() != nil {
		return result, ctx.Err()
	}
	if result.ToAdopt() > 0 && !h.Yes {
		fmt.Fprint(os.Stderr, result.Text(h.ScreenOf(os.Stderr)))
		if err := h.Confirm(ctx, os.Stderr); err != nil {
			return result, err
		}
	}
	adopted, failed := eachStack(ctx, job, "adopting stacks", adoptionsAtOnce, planned, func(name records.Stack) (report.Adoption, error) {
		return h.adoptOne(ctx, l, planOf[name])
	})
	adaptFailures(h.App, failed)
	result.DryRun, result.Stacks, result.Failures = false, append([]report.Adoption{}, adopted...), append(result.Failures, failed...)
	return result, ctx.Err()
}

// adoptOne carries out one stack's plan, and counts what is then left to claim.
func (h *handover) adoptOne(ctx context.Context, l *link.Link, plan protocol.Handover) (report.Adoption, error) {
	if !plan.AlreadyDone {
		if _, err := link.Adopt.Call(ctx, l, protocol.HandoverRequest{Stack: plan.Stack, Confirmed: plan.Digest}); err != nil {
			return report.Adoption{}, err
		}
	}
	status, err := link.Status.Call(ctx, l, plan.Stack)
	if err != nil {
		return report.Adoption{}, fmt.Errorf("it is in records, but those could not be read: %w", err)
	}
	adoption := adoptionOf(plan)
	if adoption.Resources, adoption.ToClaim = status.Counts.Resources, status.Counts.Unmarked; adoption.ToClaim > 0 {
		adoption.Claim = h.Start.Adapt("plunge claim --all --stack " + plan.Stack.QualifiedName())
	}
	return adoption, nil
}

func adoptionOf(plan protocol.Handover) report.Adoption {
	return report.Adoption{Stack: plan.Stack.String(), AlreadyDone: plan.AlreadyDone, Resources: plan.Resources, Backup: plan.Backup}
}

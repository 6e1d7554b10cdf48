package stackops

import (
	"context"
	"time"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Summary is one line of a list of stacks.
type Summary struct {
	Stack     records.Stack
	Tags      stacks.Tags
	Updated   time.Time
	Resources int
}

// stacksAtOnce is how many stacks a listing reads together. Each takes several trips to the store.
const stacksAtOnce = 16

// List lists the stacks of one project, or of all if project is empty.
func (c *Commands) List(ctx context.Context, project string) ([]*Summary, error) {
	names, err := c.store.List(ctx, project)
	if err != nil {
		return nil, err
	}
	summaries := make([]*Summary, len(names))
	for i, name := range names {
		summaries[i] = &Summary{Stack: name}
	}
	parallel.Each(stacksAtOnce, summaries, func(summary *Summary) {
		var err error
		if *summary, err = c.summarize(ctx, summary.Stack); err != nil {
			// One stack's damage should not hide the others.
			c.store.Report.Warn("stack %s: %v", summary.Stack, err)
		}
	})
	return summaries, nil
}

func (c *Commands) summarize(ctx context.Context, name records.Stack) (Summary, error) {
	summary := Summary{Stack: name}
	checkpoint, _, err := c.store.ReadCheckpoint(ctx, name)
	if err != nil {
		return summary, err
	}
	if checkpoint != nil {
		summary.Updated, summary.Resources = checkpoint.Snapshot.Manifest.Time, len(checkpoint.Snapshot.Resources)
	}
	if checkpoint == nil || checkpoint.Ours {
		if summary.Resources, err = claims.CountResources(ctx, c.store.Backend.Records(), name); err != nil {
			return summary, err
		}
	}
	summary.Tags, err = c.store.ReadTags(ctx, name)
	return summary, err
}

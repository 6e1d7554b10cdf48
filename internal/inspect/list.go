package inspect

import (
	"context"
	"time"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Summary is what `pulumi stack ls` shows of one stack.
type Summary struct {
	Stack     records.Stack
	Tags      stacks.Tags
	Updated   time.Time
	Resources int
}

// stacksAtOnce is how many stacks a listing reads together. Each takes several trips to the store.
const stacksAtOnce = 16

// List lists the stacks of one project, or of all if project is empty. A stack that cannot be read is still listed,
// with a warning.
func (c *Inspector) List(ctx context.Context, project string) ([]*Summary, error) {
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
			c.store.Report.Warn("stack %s: %v\nThe stack is listed all the same, but what is shown for it may be incomplete.", summary.Stack, err)
		}
	})
	return summaries, nil
}

// summarize sums up a stack without reading its records. plunge's own checkpoint has only the root resource, so for
// such a stack it counts the records' keys. On an error it returns as much as it has found.
func (c *Inspector) summarize(ctx context.Context, name records.Stack) (Summary, error) {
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

package host

import (
	"context"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/stackops"
)

// serveAcrossStacks answers the commands that are for all the stacks of a store.
func (j *job) serveAcrossStacks() {
	serveStacks(j, link.ListStacks, withNoArgument((*stackops.Commands).Names))
	serveStacks(j, link.Find, (*stackops.Commands).Find)
	serveStacks(j, link.Graph, withNoArgument((*stackops.Commands).Graph))
	serveStacks(j, link.Reindex, withNoArgument((*stackops.Commands).Reindex))
}

func withNoArgument[Result any](handle func(*stackops.Commands, context.Context) (Result, error)) func(*stackops.Commands, context.Context, link.None) (Result, error) {
	return func(s *stackops.Commands, ctx context.Context, _ link.None) (Result, error) { return handle(s, ctx) }
}

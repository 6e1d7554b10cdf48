package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/readers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file has the commands that read every stack of a store. None of them decrypts anything.

// Names lists the stacks that the command may read, in order.
func (c *Inspector) Names(ctx context.Context) ([]records.Stack, error) { return c.store.List(ctx, "") }

// eachStack calls do for several stacks at a time, and shows how far it has got. One stack's error does not stop the others.
func (c *Inspector) eachStack(ctx context.Context, label string, names []records.Stack, do func(i int) error) ([]report.Failure, error) {
	errs := make([]error, len(names))
	parallel.TimesWithProgress(stacksAtOnce, len(names), label, func(line string) { c.store.Report.Progress(ctx, line) }, func(i int) {
		if errs[i] = ctx.Err(); errs[i] == nil {
			errs[i] = do(i)
		}
	})
	failures := []report.Failure{}
	for i, err := range errs {
		if err != nil {
			failures = append(failures, report.FailureOf(names[i].String(), err))
		}
	}
	return failures, ctx.Err()
}

// statesOf returns a stack's states, whoever keeps it. A stack that does not exist, as one that has just been removed, has none.
func (c *Inspector) statesOf(ctx context.Context, name records.Stack) (_ []*records.State, keptByStock bool, _ error) {
	header, err := c.store.ReadHeader(ctx, name)
	if errors.Is(err, stacks.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	stack, err := c.store.OpenWithHeader(ctx, header)
	if err == nil {
		err = stack.CheckRecordsAreHere(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	// The snapshot is whole even if a reference in it is missing.
	snapshot, _ := stack.Snapshot()
	return snapshot.Resources, stack.KeptByStock(), nil
}

// Find carries out `plunge find`: it returns the resources that manage an object with that ID, ARN, name, type or URN.
func (c *Inspector) Find(ctx context.Context, query string) (found report.Found, _ error) {
	names, err := c.Names(ctx)
	if err != nil {
		return found, err
	}
	matches := make([][]report.Match, len(names))
	found.Failures, err = c.eachStack(ctx, "reading stacks", names, func(i int) error {
		states, _, err := c.statesOf(ctx, names[i])
		for _, state := range states {
			if !recorded.HasObject(state) {
				continue
			}
			if by := recorded.MatchedBy(state, query); by != "" {
				matches[i] = append(matches[i], report.Match{
					Stack: names[i].String(), URN: state.URN, Type: string(state.Type), ID: string(state.ID), By: by, PendingDelete: state.Delete,
				})
			}
		}
		return err
	})
	found.Query, found.Searched, found.Matches = query, len(names)-len(found.Failures), append([]report.Match{}, slices.Concat(matches...)...)
	return found, err
}

// Graph carries out `plunge graph`. It goes by the stacks' states, so it needs no index and includes stock Pulumi's stacks.
func (c *Inspector) Graph(ctx context.Context) (graph report.Graph, _ error) {
	names, err := c.Names(ctx)
	if err != nil {
		return graph, err
	}
	graph.Stacks = make([]report.Node, len(names))
	graph.Failures, err = c.eachStack(ctx, "reading stacks", names, func(i int) error {
		states, _, err := c.statesOf(ctx, names[i])
		node := report.Node{Stack: names[i].String(), Uses: []report.Edge{}}
		entries := readers.Of(names[i], states, nil)
		for _, used := range slices.SortedFunc(maps.Keys(entries), byName) {
			node.Uses = append(node.Uses, report.Edge{Stack: used.String(), Usage: usageIn(entries[used]), IsOutside: !slices.Contains(names, used)})
		}
		graph.Stacks[i] = node
		return err
	})
	return graph, err
}

func byName(a, b records.Stack) int { return strings.Compare(a.String(), b.String()) }

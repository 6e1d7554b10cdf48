package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file plans the deletes: those that come before a replacement, and those at the end of a program.

// planDeletingFirst returns the deletes that come before a resource's replacement: those of the dependents that have to be replaced
// with it, and then its own.
func (e *Engine) planDeletingFirst(root *slot) (steps []step, _ error) {
	going := map[resource.URN]bool{root.URN: true}
	condemned := []*slot{root}
	for _, old := range e.olds[slices.Index(e.olds, root)+1:] {
		state := e.view(old)
		if old.isTaken || e.planned[old.URN] != nil || !state.Custom || state.External {
			continue
		}
		mustGo, err := e.goesWith(state, going)
		if err != nil {
			return nil, err
		}
		if mustGo {
			going[old.URN], condemned = true, append(condemned, old)
		}
	}
	for _, old := range slices.Backward(condemned) {
		state := e.view(old)
		if state.PendingReplacement {
			continue
		}
		if _, err := e.provider(state.Provider); err != nil {
			return nil, err
		}
		e.locked(func() { e.deleting[old.URN] = true })
		if state.Delete {
			steps = append(steps, step{op: apitype.OpDelete, old: old})
		} else {
			steps = append(steps, step{op: apitype.OpDeleteReplaced, old: old, isFirst: true})
		}
	}
	return steps, nil
}

// goesWith reports whether a state has to be replaced because the resources in going are. Its provider is asked, with the inputs that
// come from those unknown.
func (e *Engine) goesWith(state *records.State, going map[resource.URN]bool) (bool, error) {
	if provider, _ := state.ProviderURN(); going[provider] || going[state.DeletedWith] {
		return true, nil
	}
	inputs, isAffected := maps.Clone(state.Inputs), false
	for name, dependencies := range state.PropertyDependencies {
		if inputs[string(name)] != nil && slices.ContainsFunc(dependencies, func(urn resource.URN) bool { return going[urn] }) {
			inputs[string(name)], isAffected = Unknown, true
		}
	}
	if !isAffected {
		return false, nil
	}
	diff, err := e.diff(state, state, inputs)
	return len(diff.GetReplaces()) > 0, err
}

// deleteTheRest deletes the old states that the program has not kept. All its other steps have ended.
func (e *Engine) deleteTheRest() {
	kept, going, err := e.planDeletes()
	if err != nil {
		e.stop(err)
		return
	}
	e.carryOut(e.newChain(kept))
	for _, wave := range e.inWaves(going) {
		needed := e.neededByFailures()
		var steps sync.WaitGroup
		for _, s := range wave {
			if !needed[s.old] {
				c := e.newChain([]step{s})
				steps.Go(func() { e.carryOut(c) })
			}
		}
		steps.Wait()
	}
}

// planDeletes returns the steps that keep the states which a targeted run leaves alone, and the deletes.
func (e *Engine) planDeletes() (kept, going []step, _ error) {
	mayDelete := e.mayDelete()
	for _, old := range e.olds {
		isOperatedOn := slices.ContainsFunc(e.olds, func(other *slot) bool { return other.URN == old.URN && other.isTaken })
		s := step{op: apitype.OpDelete, old: old}
		switch {
		case old.Delete && old.condemnedBy != nil:
			continue
		case mayDelete != nil && !mayDelete(old):
			if !isOperatedOn {
				kept = append(kept, step{op: apitype.OpSame, old: old, next: &slot{State: e.view(old)}, isUntargeted: true})
			}
			continue
		case !old.Delete && isOperatedOn:
			continue
		case len(e.options.Targets) > 0 && !e.options.WithDependents && !slices.Contains(e.options.Targets, old.URN):
			return nil, nil, fmt.Errorf("%s would be deleted, and is not among the targets", old.URN)
		case old.PendingReplacement:
			s.op = apitype.OpRemovePendingReplace
		case old.External:
			s.op = apitype.OpReadDiscard
		case old.Delete:
			s.op = apitype.OpDeleteReplaced
		}
		if _, err := e.provider(old.Provider); err != nil {
			return nil, nil, err
		}
		e.deleting[old.URN], going = true, append(going, s)
	}
	return kept, going, nil
}

// dependenciesOf returns the earlier old states that the one at index i needs. To depend on a component is to depend on all that is in it.
func (e *Engine) dependenciesOf(i int) (needed []*slot) {
	state, within := e.olds[i], map[resource.URN]bool{}
	needs := needsOf(state.State)
	for _, earlier := range e.olds[:i] {
		if within[earlier.Parent] || !earlier.Custom && slices.Contains(state.Dependencies, earlier.URN) {
			within[earlier.URN] = true
		}
		if within[earlier.URN] || slices.Contains(needs, earlier.URN) {
			needed = append(needed, earlier)
		}
	}
	return needed
}

// inWaves groups deletes so that those of one wave can run in parallel, and each comes before the deletes of what it needs.
func (e *Engine) inWaves(deletes []step) (waves [][]step) {
	depths := map[*slot]int{}
	for _, s := range deletes {
		depth := 0
		for _, needed := range e.dependenciesOf(slices.Index(e.olds, s.old)) {
			if other, goes := depths[needed]; goes {
				depth = max(depth, other+1)
			}
		}
		if depths[s.old] = depth; depth == len(waves) {
			waves = append(waves, nil)
		}
		waves[depth] = append(waves[depth], s)
	}
	slices.Reverse(waves)
	return waves
}

// neededByFailures returns the old states that are not deleted, because a state whose step has failed needs them, directly or not.
func (e *Engine) neededByFailures() map[*slot]bool {
	failed, needed := map[*slot]bool{}, map[*slot]bool{}
	for _, s := range e.failedSteps {
		failed[s.old] = true
	}
	for i, old := range slices.Backward(e.olds) {
		if failed[old] || needed[old] {
			for _, other := range e.dependenciesOf(i) {
				needed[other] = true
			}
		}
	}
	return needed
}

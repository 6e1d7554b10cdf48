package engine

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file has what --target and --exclude change.

// includes reports whether the command may change a resource that is being registered.
func (e *Engine) includes(state *records.State) bool {
	if len(e.chosen) == 0 {
		return true
	}
	if e.options.WithDependents && slices.ContainsFunc(needsOf(state), func(urn resource.URN) bool { return e.chosen[urn] }) {
		e.chosen[state.URN] = true
	}
	return state.IsProvider() || state.URN.QualifiedType() == resource.RootStackType || e.chosen[state.URN] == (len(e.options.Targets) > 0)
}

// checkCreated fails for a resource that needs one which a targeted run has not created.
func (e *Engine) checkCreated(state *records.State) error {
	for _, urn := range needsOf(state) {
		if e.uncreated[urn] && len(e.options.Targets) > 0 {
			return fmt.Errorf("%s depends on %s, which is not among the targets", state.URN, urn)
		}
	}
	return nil
}

// planUntargeted keeps an old state as it is, and before it those of its dependencies that have had no step yet.
func (e *Engine) planUntargeted(old, next *slot) (steps []step, _ error) {
	was := e.view(old)
	var isConfigured bool
	if e.locked(func() { isConfigured = e.providers[was.Provider] != nil }); was.Provider != "" && !isConfigured {
		return nil, fmt.Errorf("the provider of %s has changed, and it is not among the targets", was.URN)
	}
	if err := e.checkCreated(was); err != nil {
		return nil, err
	}
	keep := step{op: apitype.OpSame, old: old, next: next, isUntargeted: true}
	for _, urn := range needsOf(was) {
		needed := e.live(urn)
		switch {
		case e.planned[urn] != nil:
			keep.after = append(keep.after, e.planned[urn])
		case needed == nil:
			return nil, fmt.Errorf("%s, which %s needs, has no old state", urn, was.URN)
		case !needed.isTaken:
			needed.isTaken = true
			more, err := e.planUntargeted(needed, &slot{})
			if err != nil {
				return nil, err
			}
			steps = append(steps, more...)
		}
	}
	e.registered[was.URN], next.State = true, was
	return append(steps, keep), nil
}

// mayDelete returns which of the old states a run with --target or --exclude may delete. It returns nil for any other run.
func (e *Engine) mayDelete() func(*slot) bool {
	named := map[resource.URN]bool{}
	for _, urn := range slices.Concat(e.options.Targets, e.options.Excludes) {
		named[urn] = true
	}
	if len(named) == 0 {
		return nil
	}
	isTargeted := len(e.options.Targets) > 0
	for size := 0; size < len(named); {
		size = len(named)
		for i, old := range e.olds {
			if (isTargeted || e.options.WithDependents) && slices.ContainsFunc(needsOf(old.State), func(urn resource.URN) bool { return named[urn] }) {
				named[old.URN] = true
			}
			if !isTargeted && named[old.URN] {
				for _, needed := range e.dependenciesOf(i) {
					named[needed.URN] = true
				}
			}
		}
	}
	return func(old *slot) bool { return named[old.URN] == isTargeted }
}

package engine

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// This file plans the steps for each resource that a program registers.

// Register takes a resource through its steps, and returns its state. That has no ID if a preview would create the resource, or if its
// step has failed or was skipped under --continue-on-error. It is nil if the command has been stopped.
func (e *Engine) Register(goal Goal) *records.State {
	next := &slot{State: &records.State{ResourceV3: goal.ResourceV3}}
	next.Aliases = nil
	var old *slot
	e.takeSteps(func() (steps []step, err error) {
		if e.registered[goal.URN] || slices.ContainsFunc(goal.Aliases, func(urn resource.URN) bool { return e.registered[urn] }) {
			return nil, fmt.Errorf("duplicate resource URN %s", goal.URN)
		}
		e.registered[goal.URN], old = true, e.match(goal, next)
		return e.plan(goal, old, next)
	})
	if old == nil && goal.ImportID != "" && next.ID != "" {
		// The object is now in the state, and is brought to the program's inputs like any other.
		old, next = next, &slot{State: &records.State{ResourceV3: goal.ResourceV3}}
		next.Aliases, next.Created = nil, old.Created
		e.takeSteps(func() ([]step, error) {
			steps, err := e.plan(goal, old, next)
			if len(steps) == 1 && steps[0].op == apitype.OpSame {
				steps, next = nil, old
			}
			return steps, err
		})
	}
	if e.isStopped() {
		return nil
	}
	return e.view(next)
}

// takeSteps plans a chain of steps when it has the turn, and then carries it out.
func (e *Engine) takeSteps(plan func() ([]step, error)) {
	e.turn <- struct{}{}
	var c *chain
	if !e.isStopped() {
		if steps, err := plan(); err != nil {
			e.stop(err)
		} else {
			c = e.newChain(steps)
		}
	}
	<-e.turn
	if c != nil {
		e.carryOut(c)
	}
}

// live returns the old state with that URN which does not await deletion, or nil.
func (e *Engine) live(urn resource.URN) *slot {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, old := range e.olds {
		if old.URN == urn && (!old.Delete || old.isTaken) {
			return old
		}
	}
	return nil
}

// match finds the old state that a goal carries on from, by its URN or else by an alias.
func (e *Engine) match(goal Goal, next *slot) *slot {
	for _, urn := range append([]resource.URN{goal.URN}, goal.Aliases...) {
		if old := e.live(urn); old != nil && !old.isTaken {
			if urn != goal.URN {
				next.Aliases = []resource.URN{urn}
			}
			old.isTaken, next.Created, next.Modified = true, old.Created, old.Modified
			return old
		}
	}
	return nil
}

func (e *Engine) plan(goal Goal, old, next *slot) (_ []step, err error) {
	isRecreated := false
	if old != nil && old.condemnedBy != nil {
		// The real engine does not wait here. If the program no longer orders the two, it can create before it has deleted.
		if !old.condemnedBy.awaitDeletes() {
			e.hang()
			return nil, nil
		}
		e.locked(func() {
			isRecreated = e.deleting[goal.URN]
			delete(e.deleting, goal.URN)
		})
	}
	switch isIncluded := e.includes(next.State); {
	case e.skipIfBlocked(next.State):
		if old == nil && next.Manages() {
			e.tryCreate(next.State)
		}
		return nil, nil
	case goal.External:
		return []step{{op: apitype.OpRead, old: old, next: next}}, e.checkCreated(next.State)
	case old == nil && goal.ImportID != "":
		return []step{{op: apitype.OpImport, next: next}}, nil
	case !isIncluded && old == nil:
		e.uncreated[goal.URN] = true
		return []step{{op: apitype.OpSame, next: next}}, nil
	case !isIncluded && !isRecreated:
		return e.planUntargeted(old, next)
	}
	if err := e.checkCreated(next.State); err != nil {
		return nil, err
	}
	if old == nil || isRecreated || slices.Contains(e.options.Replaces, goal.URN) {
		err = e.check(next, nil, goal.Inputs)
	} else {
		err = e.check(next, old.Inputs, withIgnored(goal.Inputs, old.Inputs, goal.IgnoreChanges))
	}
	switch {
	case err != nil:
		return nil, err
	case old == nil:
		return []step{{op: apitype.OpCreate, next: next}}, nil
	case isRecreated:
		e.replaced[goal.URN] = true
		return []step{{op: apitype.OpCreateReplacement, old: old, next: next}}, nil
	}
	return e.planChange(goal, old, next)
}

// planChange plans the steps of a resource that has an old state.
func (e *Engine) planChange(goal Goal, old, next *slot) ([]step, error) {
	was := e.view(old)
	diff, err := e.diffGoal(was, next.State)
	switch {
	case err != nil:
		return nil, err
	case len(diff.Replaces) == 0 && !was.PendingReplacement:
		if diff.Changes == rpc.DiffResponse_DIFF_SOME || len(was.InitErrors) > 0 {
			return []step{{op: apitype.OpUpdate, old: old, next: next, diff: diff}}, nil
		}
		return []step{{op: apitype.OpSame, old: old, next: next}}, nil
	case was.Protect && next.Protect, goal.ImportID != "":
		return nil, fmt.Errorf("%s may not be replaced", goal.URN)
	}
	e.replaced[goal.URN] = true
	if !slices.Contains(e.options.Replaces, goal.URN) {
		if err := e.check(next, nil, goal.Inputs); err != nil {
			return nil, err
		}
	}
	var steps []step
	if goal.DeleteBeforeReplace == nil && diff.DeleteBeforeReplace || goal.DeleteBeforeReplace != nil && *goal.DeleteBeforeReplace {
		steps, err = e.planDeletingFirst(old)
	}
	return append(steps, step{op: apitype.OpCreateReplacement, old: old, next: next, diff: diff}), err
}

// skipIfBlocked reports whether a resource depends on one whose step has failed, and then notes that it is skipped too.
func (e *Engine) skipIfBlocked(state *records.State) (isBlocked bool) {
	e.locked(func() {
		if isBlocked = slices.ContainsFunc(needsOf(state), func(urn resource.URN) bool { return e.skipped[urn] }); isBlocked {
			e.skipped[state.URN] = true
		}
	})
	return isBlocked
}

// tryCreate asks for a preview of a create that is skipped, as the real engine does even in an update. The answer tells the program which
// outputs are unknown, which the model's programs have no use for.
func (e *Engine) tryCreate(state *records.State) {
	if provider, err := e.provider(state.Provider); err == nil && provider != nil {
		_, _ = provider.Create(&rpc.CreateRequest{Urn: string(state.URN), Properties: ForProvider(state.Inputs), Preview: true})
	}
}

// needsOf lists the URNs of a state's parent, provider and dependencies.
func needsOf(state *records.State) []resource.URN {
	provider, _ := state.ProviderURN()
	needs := append([]resource.URN{provider, state.Parent, state.DeletedWith}, state.Dependencies...)
	return slices.DeleteFunc(needs, func(urn resource.URN) bool { return urn == "" })
}

// withIgnored returns inputs in which the ignored properties have their old values.
func withIgnored(inputs, olds map[string]any, ignored []string) map[string]any {
	if len(ignored) == 0 {
		return inputs
	}
	inputs = maps.Clone(inputs)
	for _, name := range ignored {
		if delete(inputs, name); olds[name] != nil {
			inputs[name] = olds[name]
		}
	}
	return inputs
}

// check gives a new state its checked inputs.
func (e *Engine) check(next *slot, olds, inputs map[string]any) error {
	if next.Inputs = inputs; next.IsProvider() {
		return e.host.CheckConfig(next.State)
	} else if !next.Custom {
		return nil
	}
	provider, err := e.provider(next.Provider)
	if err != nil {
		return err
	}
	checked, err := provider.Check(&rpc.CheckRequest{Urn: string(next.URN), Olds: ForProvider(olds), News: ForProvider(inputs)})
	next.Inputs = fromProvider(checked.GetInputs(), inputs)
	return err
}

func replacing(reason string) *rpc.DiffResponse {
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{reason}}
}

func changing(changes bool) *rpc.DiffResponse {
	if changes {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME}
	}
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
}

// diffGoal returns the difference between a resource's old state and its new one.
func (e *Engine) diffGoal(old, next *records.State) (*rpc.DiffResponse, error) {
	switch {
	case slices.Contains(e.options.Replaces, next.URN):
		return replacing("id"), nil
	case e.replaced[next.DeletedWith]:
		return replacing("deletedWith"), nil
	case e.changesProvider(old, next):
		return replacing("provider"), nil
	case next.IsProvider():
		changes, replaces := e.host.DiffConfig(old, next)
		if replaces {
			return replacing("configuration"), nil
		}
		return changing(changes), nil
	case !next.Custom:
		return changing(!sameProperties(old.Inputs, next.Inputs)), nil
	}
	return e.diff(next, old, next.Inputs)
}

// changesProvider reports whether a resource has another provider, whose configuration calls for a replacement. As in the real engine,
// the old provider is the one that now has that URN.
func (e *Engine) changesProvider(old, next *records.State) bool {
	if old.Provider == next.Provider {
		return false
	}
	oldURN, _ := old.ProviderURN()
	nextURN, _ := next.ProviderURN()
	was := e.live(oldURN)
	if was == nil {
		return true
	}
	var is *slot
	e.locked(func() { is = e.news[nextURN] })
	_, replaces := e.host.DiffConfig(e.view(was), e.view(is))
	return replaces
}

// diff calls a provider's Diff, and applies replaceOnChanges to the answer. as gives the URN, the provider and the options.
func (e *Engine) diff(as, old *records.State, inputs map[string]any) (*rpc.DiffResponse, error) {
	provider, err := e.provider(as.Provider)
	if err != nil {
		return nil, err
	}
	diff, err := provider.Diff(&rpc.DiffRequest{
		Urn: string(as.URN), Id: string(old.ID), IgnoreChanges: as.IgnoreChanges,
		Olds: ForProvider(old.Outputs), OldInputs: ForProvider(old.Inputs), News: ForProvider(inputs),
	})
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(diff.Diffs, slices.Collect(maps.Keys(diff.DetailedDiff))) {
		name, _, _ := strings.Cut(path, ".")
		if slices.Contains(as.ReplaceOnChanges, name) || slices.Contains(as.ReplaceOnChanges, "*") {
			diff.Replaces = append(diff.Replaces, name)
		}
	}
	return diff, nil
}

func sameProperties(a, b map[string]any) bool {
	return len(a)+len(b) == 0 || reflect.DeepEqual(a, b)
}

// RegisterOutputs gives a component or the stack its outputs. The stack's are stored when the command ends.
func (e *Engine) RegisterOutputs(urn resource.URN, outputs map[string]any) {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	if e.isStopped() {
		return
	}
	if urn.QualifiedType() == resource.RootStackType {
		e.stackOutputs, e.hasStackOutputs = outputs, true
	} else {
		e.storeOutputs(urn, outputs)
	}
}

// finishStackOutputs stores the stack's outputs. After a failure, those that the program has not given keep their old values.
func (e *Engine) finishStackOutputs() {
	if !e.hasStackOutputs {
		return
	}
	for urn, root := range e.news {
		if urn.QualifiedType() != resource.RootStackType {
			continue
		}
		outputs := map[string]any{}
		e.locked(func() {
			if e.failure != nil {
				maps.Copy(outputs, root.Outputs)
			}
		})
		maps.Copy(outputs, e.stackOutputs)
		e.storeOutputs(urn, outputs)
	}
}

func (e *Engine) storeOutputs(urn resource.URN, outputs map[string]any) {
	var s *slot
	var isSame bool
	e.locked(func() {
		if s = e.news[urn]; s != nil {
			isSame, s.Outputs = sameProperties(s.Outputs, outputs), outputs
		}
	})
	if s == nil || e.options.IsPreview {
		return
	}
	entry := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindOutputs, OperationID: e.newOperation(), RemoveNew: s.operation}, State: e.encrypted(s)}
	if sent := e.journal.add(entry); !isSame {
		if err := sent.await(); err != nil {
			e.stop(err)
		}
	}
}

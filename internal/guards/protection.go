package guards

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file judges a command by the rules that `plunge protect` has stored with its stack. No flag overrides those.

// Protected is a stack with its stored rules. The zero value allows everything.
type Protected struct {
	Stack records.Stack
	Rules records.Protection
}

// refuse returns a refusal that says how to lift the rules in the way. lift has the flags of `plunge unprotect` for those.
func (p Protected) refuse(items []refusal.Item, lift []string, format string, args ...any) *refusal.Error {
	refused := refusal.New(refusal.StackProtected, "stack %s is protected, and %s", p.Stack, fmt.Sprintf(format, args...))
	refused.Items = items
	return refused.WithFix("No flag or variable overrides this. If it is meant, an admin of the stack can lift the rule with: %s", p.Stack.UnprotectCommand(lift...))
}

// rulesFor adds to flags those of the rules that cover a resource.
func (p Protected) rulesFor(flags []string, urn resource.URN) []string {
	var covering records.Protection
	if slices.Contains(p.Rules.URNs, urn) {
		covering.URNs = []resource.URN{urn}
	}
	if slices.Contains(p.Rules.Types, urn.Type()) {
		covering.Types = []tokens.Type{urn.Type()}
	}
	return lists.AppendNew(flags, covering.Rules()...)
}

// CheckDestroy refuses `destroy`, with or without targets, if the rules forbid it.
func (p Protected) CheckDestroy() error {
	if !p.Rules.NoDestroy {
		return nil
	}
	return p.refuse(nil, []string{"--no-destroy"}, "may not be destroyed")
}

// CheckRemoval refuses `stack rm` if the rules forbid it, or if the stack has a protected resource among states.
func (p Protected) CheckRemoval(states []*records.State) error {
	if p.Rules.NoStackRm {
		return p.refuse(nil, []string{"--no-stack-rm"}, "may not be removed")
	}
	return p.CheckKeeps(states, nil)
}

// CheckStays refuses a command that takes the whole stack out of the reach of its rules, such as `stack rename`, if it has any.
func (p Protected) CheckStays(command string) error {
	if p.Rules.IsZero() {
		return nil
	}
	return p.refuse([]refusal.Item{{Subject: strings.Join(p.Rules.Rules(), " ")}}, []string{"--all"}, "`%s` would leave its rules behind", command)
}

// CheckKeeps refuses a change of the state, from the states before to those after, unless each protected object still has a
// protected resource after it. An object that has lost its record could be imported under another name, and then deleted.
func (p Protected) CheckKeeps(before, after []*records.State) error {
	type object struct {
		kind tokens.Type
		id   string
	}
	isProtected := func(state *records.State) bool { return recorded.HasObject(state) && p.Rules.Covers(state.URN) }
	kept := map[object]bool{}
	for _, state := range after {
		if isProtected(state) {
			kept[object{state.Type, state.CanonicalID()}] = true
		}
	}
	var lost []refusal.Item
	var lift []string
	for _, state := range before {
		if isProtected(state) && !kept[object{state.Type, state.CanonicalID()}] {
			lost, lift = append(lost, refusal.Item{Subject: string(state.URN)}), p.rulesFor(lift, state.URN)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return p.refuse(lost, lift, "this command would drop or rename the records of %s that it must keep", advice.CountOfObjects(len(lost)))
}

// CheckMovesOut refuses a move of the states leaving, out of all that the stack has, if a run could not delete them either. In
// another stack they would be out of the rules' reach.
func (p Protected) CheckMovesOut(all, leaving []*records.State) error {
	objectsIn := func(states []*records.State) int {
		return len(slices.DeleteFunc(slices.Clone(states), func(state *records.State) bool { return !recorded.IsLive(state) }))
	}
	switch count, limit := objectsIn(leaving), p.Rules.DeleteLimit; {
	case p.Rules.NoDestroy && count > 0 && count == objectsIn(all):
		return p.refuse(nil, []string{"--no-destroy"}, "this command would take away every object that it has")
	case limit != nil && count > *limit:
		return p.refuse(nil, []string{"--delete-limit"}, "this command would take away %s, where its limit on deletes is %d", advice.CountOfObjects(count), *limit)
	}
	return p.CheckKeeps(leaving, nil)
}

// CheckAlias refuses an alias that gives a protected resource a URN which no rule covers.
func (p Protected) CheckAlias(from, to resource.URN) error {
	if !p.Rules.Covers(from) || p.Rules.Covers(to) {
		return nil
	}
	return refusal.New(refusal.StackProtected, "stack %s is protected, and an alias would take a resource out of its rules", p.Stack).
		About(string(from), "new URN", string(to)).
		WithFix("An admin of the stack can allow that by protecting the new URN too: %s",
			refusal.Command("plunge", "protect", "--stack", p.Stack.QualifiedName(), "--urn", string(to)))
}

// WeakensVetting reports whether a run has a setting that [Protected.CheckVetting] may refuse. exemptInConfig are the types
// that the stack's configuration keeps from being marked.
func WeakensVetting(settings protocol.Settings, exemptInConfig []string) bool {
	return Protected{Rules: records.Protection{RequireVetting: true}}.CheckVetting(settings, exemptInConfig) != nil
}

// CheckVetting refuses the settings that let an object be deleted without the stack's markers on it, if the rules require vetting.
func (p Protected) CheckVetting(settings protocol.Settings, exemptInConfig []string) error {
	if !p.Rules.RequireVetting {
		return nil
	}
	var found []refusal.Item
	add := func(isSet bool, setting string) {
		if isSet {
			found = append(found, refusal.Item{Subject: setting})
		}
	}
	add(settings.NoMarkers, "PLUNGE_MARKERS is false")
	add(settings.TakeFromStore != "", "--take-from-store is given")
	for _, exempt := range settings.RecordOwned {
		add(!slices.Contains(p.Rules.AllowRecordOwned, tokens.Type(exempt)), "PLUNGE_RECORD_OWNED lists "+exempt)
	}
	for _, exempt := range exemptInConfig {
		add(!slices.Contains(p.Rules.AllowRecordOwned, tokens.Type(exempt)), "plunge:recordOwned in the stack's configuration lists "+exempt)
	}
	if len(found) == 0 {
		return nil
	}
	refused := p.refuse(found, []string{"--require-vetting"}, "this run would turn off some of the vetting of its deletes")
	return refused.WithFix("Run the command without those settings. %s", refused.Fix)
}

// judgeProtected refuses all that is in the tally, if the rules do not allow it. start has the stack's states from before the run.
func (t *Tally) judgeProtected(p Protected, start []*records.State) error {
	if p.Rules.IsZero() {
		return nil
	}
	return cmp.Or(t.checkCovered(p), t.checkLeavesSome(p, start), t.checkDeleteLimit(p))
}

func itemsOf(removals []*removal) []refusal.Item { return refuse(removals, "").Items }

// checkCovered refuses the delete or the replacement of a protected resource, under any URN that it has had in this run.
func (t *Tally) checkCovered(p Protected) error {
	covered := t.matching(func(r *removal) bool { return slices.ContainsFunc(r.urns, p.Rules.Covers) })
	if len(covered) == 0 {
		return nil
	}
	var lift []string
	for _, r := range covered {
		for _, urn := range r.urns {
			lift = p.rulesFor(lift, urn)
		}
	}
	return p.refuse(itemsOf(covered), lift, "this run would delete or replace %s that it must keep", advice.CountOfObjects(len(covered)))
}

// checkLeavesSome refuses a run that is a destroy in all but name, as the `up` of an empty program is.
func (t *Tally) checkLeavesSome(p Protected, start []*records.State) error {
	isLeft := func(state *records.State) bool {
		if !recorded.IsLive(state) {
			return false
		}
		r := t.find(state)
		return r == nil || r.replaced
	}
	if !p.Rules.NoDestroy || !slices.ContainsFunc(start, recorded.IsLive) || slices.ContainsFunc(start, isLeft) {
		return nil
	}
	return p.refuse(itemsOf(t.matching(func(*removal) bool { return true })), []string{"--no-destroy"}, "this run would delete every object that it has, as a destroy would")
}

// checkDeleteLimit counts as --max-deletes does.
func (t *Tally) checkDeleteLimit(p Protected) error {
	limit := p.Rules.DeleteLimit
	if limit == nil || len(t.all) <= *limit {
		return nil
	}
	deleted := t.matching(func(r *removal) bool { return !r.state.RetainOnDelete })
	if len(deleted) <= *limit {
		return nil
	}
	return p.refuse(itemsOf(deleted), []string{"--delete-limit"}, "this run would delete %s, where its limit is %d", advice.CountOfObjects(len(deleted)), *limit)
}

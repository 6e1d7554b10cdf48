package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Protection returns the rules that `plunge protect` has stored with a stack, even if they have outlived it.
func (c *Commands) Protection(ctx context.Context, name records.Stack) (records.Protection, error) {
	if err := name.Check(); err != nil {
		return records.Protection{}, err
	}
	protected, version, err := c.store.ReadProtection(ctx, name)
	if err == nil && version == "" {
		// A misspelt name must not pass for a stack that has no rules.
		_, err = c.store.ReadHeader(ctx, name)
	}
	return protected.Rules, err
}

// ChangeProtection carries out `plunge protect` and `plunge unprotect`, and logs the change. Removing a rule reads no
// resource's record, so it works on a stack that is damaged or has been removed.
func (c *Commands) ChangeProtection(ctx context.Context, change protocol.ProtectionChange) (result protocol.ProtectionResult, err error) {
	name := change.Stack
	if err := name.Check(); err != nil {
		return result, err
	}
	stored, version, unreadable := c.store.ReadProtection(ctx, name)
	if unreadable != nil && (version == "" || !change.RemoveAll) {
		return result, unreadable
	}
	was := stored.Rules
	if !change.RemoveAll {
		result.Rules = was.Without(change.Remove)
	}
	result.Rules = result.Rules.With(change.Add)
	if err := result.Rules.Check(name); err != nil {
		return result, err
	}
	if !change.Add.IsZero() {
		err = c.checkNewRules(ctx, name, change.Add)
	} else if version == "" {
		_, err = c.store.ReadHeader(ctx, name)
	}
	if err != nil {
		return result, err
	}
	if missing := change.Remove.Without(was); !missing.IsZero() {
		return result, fmt.Errorf("stack %s has no such rule as %s, so nothing was changed; `plunge protect` with no flag lists its rules", name, missing.Rules()[0])
	}
	if slices.Equal(was.Rules(), result.Rules.Rules()) && unreadable == nil {
		return result, nil
	}
	if err := c.store.WriteProtection(context.WithoutCancel(ctx), name, result.Rules, version); err != nil {
		return result, err
	}
	kind := "protect"
	if change.Add.IsZero() {
		kind = "unprotect"
	}
	c.store.NoteInLog(ctx, name, kind, fmt.Sprintf("from %s to %s", rulesInWords(was), rulesInWords(result.Rules)))
	result.Changed = true
	return result, nil
}

func rulesInWords(rules records.Protection) string {
	return cmp.Or(strings.Join(rules.Rules(), " "), "no rules")
}

// checkNewRules rejects a rule that would protect nothing although it names a resource. It warns of one that names no
// resource, which is either misspelt or meant for a resource that is yet to come.
func (c *Commands) checkNewRules(ctx context.Context, name records.Stack, rules records.Protection) error {
	stack, err := c.store.OpenToInspect(ctx, name)
	if err != nil {
		return err
	}
	if stack.UnfinishedMove() != nil {
		return stack.CheckOurs()
	}
	states := stack.StoredStates()
	if stack.StockWroteLast() {
		states = append(states, stack.Checkpoint.Snapshot.Resources...)
		c.store.Report.Notify(ctx, "warning: stock Pulumi keeps this stack, and ignores these rules; they apply only to runs under plunge")
	}
	var each []records.Protection
	for _, protected := range rules.Types {
		each = append(each, records.Protection{Types: []tokens.Type{protected}})
	}
	for _, protected := range rules.URNs {
		each = append(each, records.Protection{URNs: []resource.URN{protected}})
	}
	var errs []error
	for _, rule := range each {
		named := slices.DeleteFunc(slices.Clone(states), func(state *records.State) bool { return !rule.Covers(state.URN) })
		if len(named) == 0 {
			c.store.Report.Notify(ctx, fmt.Sprintf("warning: no resource of stack %s matches %s yet; check its spelling with `plunge stack --show-urns`", name, rulesInWords(rule)))
		} else if !slices.ContainsFunc(named, func(state *records.State) bool { return state.Custom && !state.IsProvider() }) {
			errs = append(errs, fmt.Errorf("%s names a component or a provider, which has no object of its own; name its resources or their types", rulesInWords(rule)))
		}
	}
	return errors.Join(errs...)
}

// checkMayLeaveSources refuses the first half of a `state move` whose second half would be refused: the import of an object
// that another of the stacks in sources protects. Both stacks would otherwise be left with it.
func checkMayLeaveSources(ctx context.Context, stack *stacks.Stack, sources []*stacks.Stack, next *records.Snapshot) error {
	arriving := map[string]bool{}
	for _, state := range next.Resources {
		if stack.Record(state.URN) == nil {
			arriving[string(state.Type)+" "+state.CanonicalID()] = true
		}
	}
	for _, source := range sources {
		if source.Name == stack.Name {
			continue
		}
		leaving := slices.DeleteFunc(source.StoredStates(), func(state *records.State) bool { return !arriving[string(state.Type)+" "+state.CanonicalID()] })
		if err := source.CheckMayDrop(ctx, leaving...); err != nil {
			return err
		}
	}
	return nil
}

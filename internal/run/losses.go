package run

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file tells the guards what a preview plans, and what an update is about to do.

// guardPlan refuses a preview that the guards do not allow. A replacement that may come only of an unknown
// input is left to the update: to refuse it here would have users turn the guard off.
func (u *Update) guardPlan() error {
	guards := u.session.settings.Guards
	if guards.IsZero() {
		return nil
	}
	planned := newLosses(u.journal.Current)
	planned.add(u.withoutRecreated(u.plan.deletes), false)
	planned.add(u.withoutRecreated(slices.Collect(maps.Values(u.plan.replaced))), true)
	planned.add(slices.DeleteFunc(slices.Clone(u.plan.deletes), func(old *records.State) bool { return !u.plan.imported[old.URN] }), true)
	suspected := u.onlySuspected()
	inDoubt := func(l *loss) bool { return suspected[keyOf(l.state)] && !u.plan.forced[l.state.URN] }
	u.losses = planned.only(func(l *loss) bool { return !inDoubt(l) }, u.journal.Current)
	if refused := judgeLosses(guards, &u.losses); refused != nil {
		return refused
	}
	if judgeLosses(guards, &planned) != nil {
		for _, l := range planned.those(inDoubt) {
			u.note("warning: %s may need replacing, which depends on a value that is not known yet. If it does, a guard may stop the update there.", l.state.URN)
		}
	}
	return nil
}

// forcedByKnownInput reports whether one of the inputs that a replacement is for is known to have changed.
func forcedByKnownInput(step apitype.StepEventMetadata) bool {
	return step.New != nil && slices.ContainsFunc(step.Keys, func(key string) bool {
		switch value := step.New.Inputs[key].(type) {
		case bool, float64:
			return true
		case string:
			return value != plugin.UnknownStringValue && value != "[secret]"
		default:
			// An unknown may lie deeper, or under a secret's mask.
			return false
		}
	})
}

// guardSteps refuses operations that are about to begin, if the guards do not allow all that they lead to.
// toFollow will follow deletes, and replacing is set if those are the first half of a replacement.
func (u *Update) guardSteps(deletes, toFollow, replaced []*records.State, replacing bool) error {
	guards := u.session.settings.Guards
	deletes, toFollow, replaced = u.withoutRecreated(deletes), u.withoutRecreated(toFollow), u.withoutRecreated(replaced)
	if guards.IsZero() || len(deletes)+len(replaced) == 0 {
		return nil
	}
	if u.losses.byID == nil {
		// What the preview is sure of counts from the start, so a surprise is refused before any of it goes.
		if u.losses = newLosses(u.journal.Current); u.preview != nil {
			u.losses = u.preview.losses.only(func(*loss) bool { return true }, u.journal.Current)
		}
	}
	// A destroy that runs the program checks its resources too, and replaces none.
	replaces := u.request.UpdateKind != apitype.DestroyUpdate
	u.losses.add(slices.Concat(deletes, toFollow), replacing && replaces)
	u.losses.add(replaced, true)
	if guards.NoReplace && replaces {
		u.losses.add(slices.DeleteFunc(slices.Clone(deletes), func(state *records.State) bool { return !u.awaitsSuccessor(state) }), true)
	}
	if refused := judgeLosses(guards, &u.losses); refused != nil {
		return refused
	}
	if guards.NoReplace && replaces {
		if err := u.checkToldApart(deletes); err != nil {
			return err
		}
	}
	for _, state := range deletes {
		if l := u.losses.find(state); l != nil {
			l.begun = true
		}
	}
	return nil
}

// awaitsSuccessor reports whether a resource of a state's type has been checked and has no result yet. The
// engine begins no ordinary delete until each has one, so this is a replacement under a new name.
func (u *Update) awaitsSuccessor(state *records.State) bool {
	return slices.ContainsFunc(u.table.where(func(r row) bool { return r.awaitsResult }), func(urn resource.URN) bool { return urn.Type() == state.Type })
}

// checkToldApart fails closed. Only a provider's calls tell a delete from the first half of a replacement,
// so if those go round the proxy, it takes a preview's word.
func (u *Update) checkToldApart(deletes []*records.State) error {
	refused := refusal.New(refusal.GuardRefused, "--no-replace is set, and a provider that was started without plunge has a delete that may begin a replacement")
	for _, state := range deletes {
		if !state.Manages() || state.Delete || state.PendingReplacement {
			continue
		}
		if p := u.session.providerOf(state); p != nil && p.serves(u) {
			continue
		}
		if u.preview == nil || !u.preview.plansPlainDelete(state) {
			refused.About(string(state.URN), "id", string(state.ID), "provider", state.Provider)
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("None of these was deleted. Run the command again with its preview, which tells the two apart; or with: --no-replace=false")
}

// plansPlainDelete reports whether a preview that has passed its guards deletes a state, and does not replace it.
func (u *Update) plansPlainDelete(state *records.State) bool {
	return slices.ContainsFunc(u.losses.byID[state.CanonicalID()], func(l *loss) bool { return l.state.URN == state.URN && !l.replaced })
}

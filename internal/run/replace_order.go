package run

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/records"
)

// This file decides in which order an object with a stable name is replaced. Either it is deleted first and the
// replacement has the same name, or the replacement has a successor name and the order is stock Pulumi's.

// passesNameOn reports whether an object's replacement is to have the same name. terraformType is the object's.
// The answer depends only on the records and the settings, so the run that follows a killed one comes to the same.
func (u *Update) passesNameOn(old *records.State, terraformType string) bool {
	return u.session.settings.ReplaceOrder.KeepsName(len(u.holds.dependents()[old.URN]) > 0) &&
		!u.isRetained(old, func() string { return terraformType })
}

// deleteFirst has the engine delete an object before it creates a replacement of the same name.
// Many creates accept an existing name, and would return the old object. It is set in every Diff,
// since replaceOnChanges can make a replacement of any.
func (u *Update) deleteFirst(urn resource.URN, diff *rpc.DiffResponse) {
	old := u.holds.current(urn)
	if old == nil || u.freesItsName(old) || u.stableName(urn) == "" {
		return
	}
	r := u.table.row(urn)
	switch c, isChecked := r.checked, r.isChecked; {
	case !isChecked && replaces(diff):
		// It is a dependent of a resource that is deleted first, and goes ahead of that.
		u.table.change(urn, func(r *row) { r.deletesFirst, r.deletesFirstForName = true, false })
	case isChecked && c.naming.kept && c.naming.covered && u.passesNameOn(old, c.described.Native):
		u.table.change(urn, func(r *row) { r.deletesFirst, r.deletesFirstForName = true, !diff.DeleteBeforeReplace })
		diff.DeleteBeforeReplace = true
	}
}

// warnOfDeletingFirst names each resource that goes before its replacement only because of a stable name,
// and each dependent that may be left without it.
func (u *Update) warnOfDeletingFirst() {
	causes := map[records.Reference]resource.URN{}
	for _, state := range u.base.Resources {
		if state.Delete {
			continue
		}
		deleted := u.plan.deletesFirst(state.URN)
		if flipped := u.table.row(state.URN).deletesFirstForName; flipped && deleted {
			causes[records.Reference(state.URN)] = state.URN
			u.note("warning: %s is deleted before its replacement is created, since both have the name %s", state.URN, u.stableName(state.URN))
			continue
		}
		if len(causes) == 0 {
			continue
		}
		needs := state.Needs()
		i := slices.IndexFunc(needs, func(need records.Reference) bool { return causes[need] != "" })
		const advice = "To create that one's replacement first, under another name, unset PLUNGE_REPLACE."
		switch {
		case i < 0:
		case deleted:
			causes[records.Reference(state.URN)] = causes[needs[i]]
			u.note("warning: %s is deleted and created again, since it depends on %s, which is deleted first. %s", state.URN, causes[needs[i]], advice)
		case state.Manages():
			u.note("warning: %s depends on %s, which is deleted first. If it refers to that by name, Pulumi sees no change, "+
				"and does not attach it to the replacement. %s", state.URN, needs[i], advice)
		}
	}
}

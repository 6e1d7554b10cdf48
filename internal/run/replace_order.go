package run

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/records"
)

// This file decides in which order an object with a stable name is replaced. Either it is deleted first and the
// replacement has the same name, or the replacement has a successor name and the order is stock Pulumi's.

// passesNameOn reports whether an object's replacement is to have the same name. terraformType is the object's.
// The answer depends only on the records and the settings, so the run that follows a killed one comes to the same.
func (u *Update) passesNameOn(old *records.State, terraformType string) bool {
	return len(u.holds.dependents()[old.URN]) == 0 &&
		!u.isRetained(old, func() string { return terraformType })
}

// deleteFirst has the engine delete an object before it creates a replacement of the same name.
// Many creates accept an existing name, and would return the old object. It is set in every Diff,
// since replaceOnChanges can make a replacement of any.
func (u *Update) deleteFirst(urn resource.URN, diff *rpc.DiffResponse) {
	old := u.holds.current(urn)
	if old == nil || u.seen.isGone(old) || u.stableName(urn) == "" {
		return
	}
	switch c, isChecked := u.seen.checked.get(urn); {
	case !isChecked && replaces(diff):
		// It is a dependent of a resource that is deleted first, and goes ahead of that.
		u.seen.deletesFirst.set(urn, false)
	case isChecked && c.naming.kept && c.naming.covered && u.passesNameOn(old, c.described.Native):
		u.seen.deletesFirst.set(urn, !diff.DeleteBeforeReplace)
		diff.DeleteBeforeReplace = true
	}
}

// warnOfDeletingFirst names each resource that goes before its replacement only because of a stable name.
func (u *Update) warnOfDeletingFirst() {
	for _, urn := range u.seen.deletesFirst.keys() {
		if flipped, _ := u.seen.deletesFirst.get(urn); flipped && u.plan.deletesFirst(urn) {
			u.note("warning: %s is deleted before its replacement is created, since both have the name %s", urn, u.stableName(urn))
		}
	}
}

package vetting

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
)

// Import refuses the import of an object that the stack cannot take as its own. plan says how the resource is to be marked, and live has
// the markers that the provider's Read found. If the import may go ahead, the plan goes into the resource's row, and from there into its record.
//
// In a preview it leaves any refusal in the row's Finding. The engine makes the same Read for an import as for a `get`,
// and only the preview's events, which come later, tell the two apart.
func Import(u *steps.Update, p *provider.Instance, urn resource.URN, id string, plan marking.Plan, live markers.Tags) error {
	// On a type that plunge never marks, markers say nothing about the owner.
	if plan.Described.IgnoresMarkers {
		live = nil
	}
	object, begun := u.ExpectedMarkers(urn), u.Table.Row(urn).WhatHasBegun()
	object.URNs, object.Stores = lists.AppendNew(object.URNs, begun.Expected.URNs...), lists.AppendNew(object.Stores, begun.Expected.Stores...)
	object.Markers = live
	refused := judgeImport(u, p, urn, id, plan, object)
	if u.Command.IsPreview {
		u.Table.Change(urn, func(row *steps.Row) { row.Finding = steps.Finding{ID: id, Refused: refused, Imported: true} })
		if refused != nil && u.Command.Kind == apitype.ResourceImportUpdate {
			// `pulumi import` runs no program, so this is no `get`. If the read succeeded, the CLI would print code for the user to copy.
			return errors.New(refused.Headline())
		}
		return nil
	}
	if refused != nil {
		return refused
	}
	// The markers name another resource of this stack, of which there is no record. They count as this resource's own until an
	// update rewrites them.
	if deletevet.OtherOwner(object) != "" && plan.Ownership != nil {
		plan.Ownership.ImportedAs = live.URN()
	}
	u.Table.Change(urn, func(row *steps.Row) { row.Marking, row.HasMarking = plan, true })
	return nil
}

// judgeImport returns a refusal if the markers name another stack, another store or another resource that this stack has, or if marking
// the object would replace it. It lets through markers that name a resource which this stack no longer has, as after `state delete`.
func judgeImport(u *steps.Update, p *provider.Instance, urn resource.URN, id string, plan marking.Plan, object deletevet.Object) *refusal.Error {
	refused := refusal.New(refusal.ImportRefused, "stack %s cannot take an object as its own", u.Stack.Name)
	switch why, holder := deletevet.OtherOwner(object), u.Start.NamedBy(object.Markers); {
	case why != "" && !object.Markers.OfStack(object.Stack):
		facts, fix := u.HowToObtain(p, urn, id, object.Markers)
		return refused.About(string(urn), append([]string{"id", id, "cause", why, "marker", object.Markers.String()}, facts...)...).
			WithFix("%s Then import it again.\n`plunge move` hands over the object and its record in one step.", fix)
	case why != "" && object.InOtherStore():
		return refused.About(string(urn), "id", id, "cause", why, "marker", object.Markers.String(), "to take", "run this command again with "+advice.TakeFromStoreFlag(object.Markers)).
			WithFix("%s", u.Advice().OtherStore())
	case why != "" && holder != nil:
		return refused.About(string(urn), "id", id, "cause", why, "recorded as", string(holder.URN), "to release", advice.OwnersReleaseCommand(holder.URN)).
			WithFix("%s\nOtherwise release the object from that resource, and import it again.", advice.Alias(holder.URN))
	case plan.Marked && plan.Placement.CreateOnly && !plan.Placement.Resubmits && !object.Markers.NamesResource(urn):
		return refused.About(string(urn), "id", id, "cause", "its tags are set only at its creation, so marking it would replace it").
			WithFix("To import it unmarked, and have it deleted whenever the state says so, set: %s", u.Advice().RecordOwnedSetting(urn.Type()))
	}
	return nil
}

package vetting

import (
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

// Import judges an object that is being imported, given the plan for its resource and its live markers. A preview cannot yet tell an
// import from a `get`, so there the refusal goes into the resource's row, and waits for the step's event.
func Import(u *steps.Update, p *provider.Instance, urn resource.URN, id string, plan marking.Plan, live markers.Tags) error {
	if plan.Described.IgnoresMarkers {
		live = nil
	}
	object, begun := u.ExpectedMarkers(urn), u.Table.Row(urn).Operation()
	object.Names, object.Stores = lists.AppendNew(object.Names, begun.Expected.Names...), lists.AppendNew(object.Stores, begun.Expected.Stores...)
	object.Markers = live
	refused := judgeImport(u, p, urn, id, plan, object)
	if u.Command.IsPreview {
		u.Table.Change(urn, func(row *steps.Row) { row.Finding = steps.Finding{ID: id, Refused: refused, Imported: true} })
		return nil
	}
	if refused != nil {
		return refused
	}
	// The markers name another resource of this stack, which no record answers to. They count as this one's until an update rewrites them.
	if deletevet.OtherOwner(object) != "" && plan.Ownership != nil {
		plan.Ownership.ImportedAs = live.URN()
	}
	u.Table.Change(urn, func(row *steps.Row) { row.Plan, row.HasPlan = plan, true })
	return nil
}

// judgeImport lets through a marker of this stack's that no record answers to, as `state delete` leaves.
func judgeImport(u *steps.Update, p *provider.Instance, urn resource.URN, id string, c marking.Plan, object deletevet.Object) *refusal.Error {
	refused := refusal.New(refusal.ImportRefused, "stack %s cannot take an object as its own", u.Stack.Name)
	switch why, holder := deletevet.OtherOwner(object), u.Start.NamedBy(object.Markers); {
	case why != "" && !object.Markers.OfStack(object.Stack):
		facts, fix := u.HowToObtain(p, urn, id, object.Markers)
		return refused.About(string(urn), append([]string{"id", id, "cause", why, "marker", object.Markers.String()}, facts...)...).
			WithFix("%s Then import it again.\n`plunge state move` hands over the object and its record in one step.", fix)
	case why != "" && object.InOtherStore():
		return refused.About(string(urn), "id", id, "cause", why, "marker", object.Markers.String(), "to take", "run this command again with "+advice.TakeFromStoreFlag(object.Markers)).
			WithFix("%s", u.Advice().OtherStore())
	case why != "" && holder != nil:
		return refused.About(string(urn), "id", id, "cause", why, "held by", string(holder.URN), "to release", advice.ReleaseByOwner(holder.URN)).
			WithFix("%s\nOtherwise release the object from that resource, and import it again.", advice.Alias(holder.URN))
	case c.Marked && c.Placement.CreateOnly && !c.Placement.Resubmits && !object.Markers.Name(urn):
		return refused.About(string(urn), "id", id, "cause", "its tags are set only at its creation, so marking it would replace it").
			WithFix("To import it unmarked, and delete it on its record's word, set: %s", u.Advice().RecordOwned(urn.Type()))
	}
	return nil
}

package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/binding"
	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/records"
)

// This file has a preview refuse, at its end, what its update would refuse later. A refused update then never starts.

// Events takes in a batch of the engine's events. They are the only way to learn a preview's steps. Of an update's
// events, only the summary and the order of each replacement are kept.
func (r *Run) Events(batch []apitype.EngineEvent) {
	r.worker.do(func() {
		for _, event := range batch {
			r.plan.Add(event, r.journal.States)
			r.notePreviewedAlias(event)
		}
	})
}

// completePreview applies the guards to the preview's steps and vets them. If the plan is being saved, it gives the job
// the versions of the records that the plan rests on.
func (r *Run) completePreview(ctx context.Context, status apitype.UpdateStatus) {
	u := r.update
	if r.failure == nil && status == apitype.UpdateStatusSucceeded {
		r.fail(r.hooks.Refresh.AwaitAll(ctx))
		r.fail(r.hooks.Refresh.CheckGuard())
		r.noteRenames()
		r.noteCreatesOfOthers()
		doubtful := r.plan.DoubtfulReplacements(u.Base.Resources, func(urn resource.URN) bool { return u.Table.Row(urn).HasUnknownInput })
		r.fail(r.checkAliases(ctx, r.previewedAliases...))
		r.fail(r.guardPreview(ctx, doubtful))
		r.fail(r.checkReadersInPreview(ctx, doubtful))
		r.fail(r.vetter().Vet(ctx, r.plan.Deletes, func(key recorded.Key) bool { return doubtful[key] }))
	}
	// This is done even if the engine says that the preview has failed, since another owner's marker may be why a provider's own preview did.
	if r.failure == nil {
		r.fail(r.vetPlannedWrites())
	}
	if r.failure == nil && u.Settings.SavesPlan {
		r.fail(r.stampPlan(ctx))
	}
}

// noteCreatesOfOthers warns of each resource that the preview would write and another run is still creating. It does not find out
// whether that run is alive, which can take as long as a lease lasts.
func (r *Run) noteCreatesOfOthers() {
	stack := r.update.Stack
	for _, record := range stack.Ledger.ResourcesWithClaims() {
		if _, isPlanned := r.plan.Parents[record.URN]; !isPlanned || record.Claim == nil {
			continue
		}
		isOfClaim := func(o records.Operation) bool { return recorded.IsCreate(o) && o.Run == record.Claim.Run }
		if slices.ContainsFunc(record.Pending, isOfClaim) && !slices.ContainsFunc(stack.Ledger.InterruptedCreates(stack.ResourceKey(record.URN)), isOfClaim) {
			r.update.Note("warning: another run is creating %s, unless it has died: %s. While that run lasts, an update of this resource is refused as a conflict.",
				record.URN, lease.Blocker(stack.Name, record.Claim.Run, record.Claim.Runner))
		}
	}
}

// guardPreview refuses a preview that the guards do not allow. doubtful has the objects that the preview replaces only
// because an input is not known yet, and that the update may leave alone.
func (r *Run) guardPreview(ctx context.Context, doubtful map[recorded.Key]bool) (err error) {
	u := r.update
	preview := guards.Preview{
		Deleted: r.withoutRecreated(r.plan.Deletes), Replaced: r.withoutRecreated(slices.Collect(maps.Values(r.plan.Replaced))), Doubtful: doubtful,
		Start: u.Base.Resources,
	}
	if len(preview.Deleted)+len(preview.Replaced) > 0 {
		if preview.Protected, err = r.readProtection(ctx); err != nil {
			return err
		}
	}
	// To import another object for a resource replaces the one that it has.
	for _, old := range r.plan.Deletes {
		if r.plan.Imported[old.URN] {
			preview.Replaced = append(preview.Replaced, old)
		}
	}
	var mayStop []resource.URN
	r.removals, mayStop, err = guards.CheckPreview(u.Settings.Guards, preview, r.journal.CurrentURN)
	for _, urn := range mayStop {
		u.Note("warning: %s may need replacing, which depends on a value that is not known yet. If it does, a guard may stop the update there.", urn)
	}
	return err
}

// vetPlannedWrites refuses the creates, updates and imports that the update would refuse. During the preview, the
// provider hooks only put what they found in the cloud in each resource's row. It is judged here, where all the steps
// are known.
func (r *Run) vetPlannedWrites() error {
	u, plan := r.update, r.plan
	var refusals []*refusal.Error
	for _, urn := range slices.Sorted(maps.Keys(plan.Updated)) {
		refusals = append(refusals, vetting.PlannedUpdate(u, urn, plan.Updated[urn], plan.SurelyUpdated[urn]))
	}
	for _, urn := range u.Table.Where(func(*steps.Row) bool { return true }) {
		found, old := u.Table.Row(urn).Finding, plan.Replaced[urn]
		switch {
		case found.Imported && !plan.Imported[urn]:
			// The read was for a `get`, and not for an import.
		case old != nil && old.URN != urn && (found.Holder == old.URN || recorded.SameID(urn, string(old.ID), found.ID)), plan.DeletesFirst(found.Holder):
			// The hook could not know that the object in the way is an old one of a renamed resource, or one that is deleted first.
		case found.Unreadable && r.plansOtherWrites():
			u.Note("warning: an object that the create of %s might bind or take over cannot be read yet, so plunge cannot tell whose it is. "+
				"If that is still so at its create, the update will refuse it.", urn)
		case found.Refused != nil:
			binding.AdviseImport(u, urn, found, plan.Parents[urn], old != nil)
			refusals = append(refusals, found.Refused)
		case found.ImportsExisting:
			u.NoteBind(urn, found.ID)
			u.Note("would import %s as %s, in place of creating it%s", found.ID, urn, describeChanges(found.Changes))
		case found.ID != "" && !found.Imported:
			u.NoteBind(urn, found.ID)
			u.Note("would bind %s to %s, which exists, in place of creating it", urn, found.ID)
		case found.Unmarked != "":
			u.Note("warning: %s exists, with no markers, and has the name of %s. The create will fail, or will take that object over. "+
				"If the object is meant for this resource, import it. If not, give the resource another name.", found.Unmarked, urn)
		}
	}
	return joinRefusals(refusals)
}

// describeChanges ends a sentence about an object that is imported, with the inputs that are then changed on it.
func describeChanges(inputs []string) string {
	if len(inputs) == 0 {
		return ""
	}
	return ", and would update its " + strings.Join(inputs, ", ")
}

// plansOtherWrites reports whether the preview creates or updates anything besides the resources whose reads have failed.
// That may be what those reads need, such as a permission or the cluster that an object would be in.
func (r *Run) plansOtherWrites() bool {
	// Parents has a key for each resource whose object would be created or updated.
	for urn := range r.plan.Parents {
		if !r.update.Table.Row(urn).Finding.Unreadable {
			return true
		}
	}
	return false
}

// joinRefusals returns the first refusal that is not nil, or nil. It adds to that one the items of each other refusal
// with the same name, cause and fix, so that one error lists them all. The rest are left out, since a command prints
// only one refusal.
func joinRefusals(refusals []*refusal.Error) error {
	first := cmp.Or(refusals...)
	if first == nil {
		return nil
	}
	for _, other := range refusals {
		if other != nil && other != first && other.Headline() == first.Headline() && other.Fix == first.Fix {
			first.Items = append(first.Items, other.Items...)
		}
	}
	return first
}

package run

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/renames"
)

// noteRenames tells the user of each delete and create in a preview that look like the rename of one resource.
func (r *Run) noteRenames() {
	u, plan := r.update, r.plan
	replaced := map[resource.URN]bool{}
	for _, old := range plan.Replaced {
		replaced[old.URN] = true
	}
	var deleted []renames.Deleted
	for _, old := range plan.Deletes {
		// The old object of a replacement or an import goes, but its resource is still in the program.
		if recorded.IsLive(old) && !replaced[old.URN] && !plan.Imported[old.URN] && !plan.Created[old.URN] {
			deleted = append(deleted, renames.Deleted{State: old, Autoname: u.Start.Ownership(old.URN).Autoname})
		}
	}
	var created []renames.Created
	for urn := range plan.Created {
		if checked := u.Table.Row(urn).New; checked != nil {
			created = append(created, *checked)
		}
	}
	for _, found := range renames.Find(created, deleted, u.Stack.Keys.Plain) {
		u.Note("this looks like a rename: %s would be created with the type and inputs of %s, which would be deleted. %s",
			found.To, found.From.Name(), advice.Alias(found.From))
	}
}

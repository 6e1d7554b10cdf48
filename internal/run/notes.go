package run

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file has the lines that the user is shown when a run completes.

// tellNotes shows the run's notes, apart from those that its preview has shown.
func (r *Run) tellNotes(ctx context.Context) {
	var told []string
	if r.preview != nil {
		told = r.preview.update.Notes()
	}
	for _, note := range r.update.Notes() {
		if _, wasTold := slices.BinarySearch(told, note); !wasTold {
			r.update.Report.Notify(ctx, note)
		}
	}
}

// reportDecisions gives the job what it is to write for --report.
func (r *Run) reportDecisions() {
	if !r.update.Settings.Reports {
		return
	}
	var preview *steps.Update
	if r.preview != nil {
		preview = r.preview.update
	}
	decisions := r.update.Decisions(preview)
	r.update.Report.Change(func(outcome *protocol.Outcome) { outcome.Decisions = decisions })
}

// noteUnsearchedTypes names the resource types for which plunge could not check, before a create, whether the object
// exists already.
func (r *Run) noteUnsearchedTypes() {
	var types []string
	for _, urn := range r.update.Table.Where(func(row *steps.Row) bool { return row.IsUnsearched }) {
		types = append(types, string(urn.Type()))
	}
	if slices.Sort(types); len(types) > 0 {
		r.update.Note("could not look for existing objects of these types, which matters only if records were lost: %s", strings.Join(slices.Compact(types), ", "))
	}
}

// noteUnfindable names, for --show-unfindable, each resource of the program that could not be found again if its record were lost.
func (r *Run) noteUnfindable() {
	u, count := r.update, 0
	if !u.Settings.ShowUnfindable {
		return
	}
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.IsChecked }) {
		if why := u.Table.Row(urn).Marking.WhyNotFindable(urn); why != "" && !providers.IsProviderType(urn.Type()) {
			u.Note("%s could not be found again if its record were lost: it has %s", urn, why)
			count++
		}
	}
	if count == 0 {
		u.Note("each resource that the program has registered could be found again if its record were lost")
	}
}

// noteDeletedFirst warns of each resource that is deleted before its replacement is created only because the two have
// the same stable name, which plunge gives in place of Pulumi's random one. It also warns of each dependent that is
// replaced with it, or may be left detached from it.
func (r *Run) noteDeletedFirst() {
	u := r.update
	// causes gives, for each resource that is deleted first, the one with the stable name that is the reason.
	causes := map[records.Reference]resource.URN{}
	for _, state := range u.Base.Resources {
		if state.Delete {
			continue
		}
		isDeletedFirst := r.plan.DeletesFirst(state.URN)
		if isDeletedFirst && u.Table.Row(state.URN).DeletesFirstForName {
			causes[records.Reference(state.URN)] = state.URN
			u.Note("warning: %s is deleted before its replacement is created, since both have the name %s. "+
				"To create the replacement first, under another name, set PLUNGE_REPLACE=create-first.", state.URN, u.StableName(state.URN))
			continue
		}
		if len(causes) == 0 {
			continue
		}
		needs := state.Needs()
		i := slices.IndexFunc(needs, func(need records.Reference) bool { return causes[need] != "" })
		const remedy = "To create that one's replacement first, under another name, unset PLUNGE_REPLACE."
		switch {
		case i < 0:
		case isDeletedFirst:
			causes[records.Reference(state.URN)] = causes[needs[i]]
			u.Note("warning: %s is deleted and created again, since it depends on %s, which is deleted first. %s", state.URN, causes[needs[i]], remedy)
		case state.Manages():
			u.Note("warning: %s depends on %s, which is deleted first. If it refers to that by name, Pulumi sees no change, "+
				"and does not attach it to the replacement. %s", state.URN, needs[i], remedy)
		}
	}
}

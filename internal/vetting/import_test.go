package vetting_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/markers"
)

func TestAnImportIsRefusedIfTheStackCannotTakeTheObjectAsItsOwn(t *testing.T) {
	forgotten := markersOf(urnOf("forgotten"))
	createOnly := func(_ *run, plan *marking.Plan) { plan.Placement.CreateOnly = true }
	for name, c := range map[string]struct {
		live    markers.Tags
		arrange func(*run, *marking.Plan)
		// says is empty if the import may go ahead. importedAs is then the URN marker that the record is to accept besides its own.
		says, importedAs string
	}{
		"no markers":                   {},
		"its own":                      {live: ownMarkers},
		"a resource with no record":    {live: forgotten, importedAs: forgotten.URN()},
		"a resource with a record":     {live: ofOtherResource, says: "plunge release '" + string(urnOf("b")) + "'"},
		"another stack":                {live: ofOtherStack, says: "--from " + ofOtherStack.Stack()},
		"another store":                {live: ofOtherStore, says: "--take-from-store " + otherStore},
		"another store, and no record": {live: forgotten.WithStore(otherStore), says: "--take-from-store " + otherStore},
		"--take-from-store":            {live: ofOtherStore, arrange: func(r *run, _ *marking.Plan) { r.Stack.Store.Settings.TakeFromStore = otherStore }},
		"a type that is never marked":  {live: ofOtherStack, arrange: func(_ *run, plan *marking.Plan) { plan.Described.IgnoresMarkers = true }},
		"fixed tags":                   {arrange: createOnly, says: "PLUNGE_RECORD_OWNED=" + string(configMap)},
		"fixed tags that are its own":  {live: ownMarkers, arrange: createOnly},
		"fixed tags, to stay unmarked": {arrange: func(_ *run, plan *marking.Plan) { plan.Placement.CreateOnly, plan.Marked = true, false }},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.add("b")
			urn, plan := urnOf("a"), marking.Plan{Marked: true, Placement: labels, Ownership: owners.Marked(labels)}
			if c.arrange != nil {
				c.arrange(r, &plan)
			}
			r.Command.IsPreview = true
			require.NoError(t, vetting.Import(r.Update, r.main, urn, "a", plan, c.live), "a preview's read may be for a `get`")
			previewed := r.Table.Row(urn).Finding

			r.Command.IsPreview = false
			err := vetting.Import(r.Update, r.main, urn, "a", plan, c.live)
			row := r.Table.Row(urn)
			require.Equal(t, c.says == "", row.HasMarking)
			if c.says == "" {
				require.NoError(t, err)
				require.Equal(t, steps.Finding{ID: "a", Imported: true}, previewed)
				require.Equal(t, c.importedAs, row.Marking.Ownership.ImportedAs)
				return
			}
			require.Equal(t, steps.Finding{ID: "a", Imported: true, Refused: requireRefusal(t, err, refusal.ImportRefused)}, previewed)
			require.ErrorContains(t, err, c.says)
		})
	}
}

func TestAnImportAcceptsTheMarkersOfTheResourcesAlias(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		b := r.add("b")
		r.Table.Change(urnOf("a"), func(row *steps.Row) { row.Begun = &steps.Begun{IsImport: true, Expected: r.ExpectedMarkers(b.URN)} })
		require.NoError(t, vetting.Import(r.Update, r.main, urnOf("a"), "b", marking.Plan{}, ofOtherResource))
	})
}

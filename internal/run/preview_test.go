package run

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

func refused(subjects ...string) *refusal.Error {
	err := refusal.New(refusal.Collision, "an object is in the way").WithFix("Import it.")
	for _, subject := range subjects {
		err.About(subject)
	}
	return err
}

func TestRefusalsAreJoinedOnlyIfTheyHaveTheSameNameCauseAndFix(t *testing.T) {
	t.Parallel()
	otherName, otherCause, repeated := refused("b"), refused("b"), refused("a")
	otherName.Name, otherCause.Cause = refusal.BindRefused, "another cause"
	type list = []*refusal.Error
	for name, c := range map[string]struct {
		refusals list
		want     error
	}{
		"none":           {},
		"only nil":       {refusals: list{nil, nil}},
		"one":            {refusals: list{nil, refused("a"), nil}, want: refused("a")},
		"like ones":      {refusals: list{refused("a"), nil, refused("b", "c"), refused("d")}, want: refused("a", "b", "c", "d")},
		"the same twice": {refusals: list{repeated, repeated}, want: refused("a")},
		"another name":   {refusals: list{refused("a"), otherName, refused("c")}, want: refused("a", "c")},
		"another cause":  {refusals: list{refused("a"), otherCause, refused("c")}, want: refused("a", "c")},
		"another fix":    {refusals: list{refused("a"), refused("b").WithFix("Delete it."), refused("c")}, want: refused("a", "c")},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, joinRefusals(c.refusals)) })
	}
}

// step is the event for one step. old is nil for a create, and next for a delete.
func step(op apitype.OpType, old, next *records.State) apitype.EngineEvent {
	metadata := apitype.StepEventMetadata{Op: op}
	show := func(state *records.State) *apitype.StepEventStateMetadata {
		if state == nil {
			return nil
		}
		metadata.URN = string(state.URN)
		return &apitype.StepEventStateMetadata{URN: string(state.URN), ID: string(state.ID), Custom: state.Custom, Provider: state.Provider}
	}
	shownOld := show(old)
	shownNew := show(next)
	metadata.Old, metadata.New = shownOld, shownNew
	return apitype.EngineEvent{ResourcePreEvent: &apitype.ResourcePreEvent{Metadata: metadata}}
}

func sendEvents(r *Run, events ...apitype.EngineEvent) {
	for i, event := range events {
		event.Sequence = i + 1
		r.Events([]apitype.EngineEvent{event})
	}
}

func TestAPreviewJudgesWhatItFoundInTheCloudByAllOfItsSteps(t *testing.T) {
	t.Parallel()
	a, fresh := queue("a", "id-a"), queue("new", "")
	create := step(apitype.OpCreate, nil, fresh)
	type events = []apitype.EngineEvent
	for name, c := range map[string]struct {
		finding steps.Finding
		events  events
		// The finding comes with a refusal if isObjection is set, and the preview fails with it if isRefused is.
		isObjection, isRefused bool
		note                   string
	}{
		"nothing":              {events: events{create}},
		"an object to bind":    {finding: steps.Finding{ID: "id-x"}, events: events{create}, note: "would bind"},
		"an unmarked namesake": {finding: steps.Finding{Unmarked: "id-x"}, events: events{create}, note: "id-x exists, with no markers"},
		"an object in the way": {finding: steps.Finding{ID: "id-x"}, events: events{create}, isObjection: true, isRefused: true},
		"an import":            {finding: steps.Finding{ID: "id-x", Imported: true}, events: events{step(apitype.OpImport, nil, fresh)}},
		"an import of another's object": {
			finding: steps.Finding{ID: "id-x", Imported: true}, events: events{step(apitype.OpImport, nil, fresh)}, isObjection: true, isRefused: true,
		},
		"a get of another's object": {
			finding: steps.Finding{ID: "id-x", Imported: true}, events: events{step(apitype.OpRead, nil, fresh)}, isObjection: true,
		},
		"the object that a renamed resource replaces": {
			finding: steps.Finding{ID: "id-a"}, events: events{step(apitype.OpCreateReplacement, a, fresh)}, isObjection: true,
		},
		"another object than that": {
			finding: steps.Finding{ID: "id-x"}, events: events{step(apitype.OpCreateReplacement, a, fresh)}, isObjection: true, isRefused: true,
		},
		"an object that is deleted first": {
			finding: steps.Finding{ID: "id-a", Holder: a.URN}, isObjection: true,
			events: events{step(apitype.OpDeleteReplaced, a, nil), step(apitype.OpCreateReplacement, a, a), create},
		},
		"an object that is deleted only at the end": {
			finding: steps.Finding{ID: "id-a", Holder: a.URN}, isObjection: true, isRefused: true,
			events: events{step(apitype.OpCreateReplacement, a, a), create, step(apitype.OpDeleteReplaced, a, nil)},
		},
		"a failed read": {finding: steps.Finding{Unreadable: true}, events: events{create}, isObjection: true, isRefused: true},
		"a failed read that another step may mend": {
			finding: steps.Finding{Unreadable: true}, isObjection: true, note: "cannot be read yet",
			events: events{step(apitype.OpCreate, nil, queue("permission", "")), create},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(protocol.Settings{NoMarkers: true, SavesPlan: true})
				r := process.start(apitype.PreviewUpdate)
				if c.isObjection {
					c.finding.Refused = refused("new")
				}
				r.update.Table.Change(fresh.URN, func(row *steps.Row) { row.Finding = c.finding })
				sendEvents(r, c.events...)

				if err := complete(r); c.isRefused {
					require.ErrorIs(t, err, c.finding.Refused)
				} else {
					require.NoError(t, err)
				}
				require.Equal(t, c.isRefused, process.outcome().Plan == nil, "a refused preview's plan must not be applied")
				if shown := strings.Join(process.job.shown(), "\n"); c.note == "" {
					require.Empty(t, shown)
				} else {
					require.Contains(t, shown, c.note)
				}
			})
		})
	}
}

func TestAPreviewSaysThatAnotherRunIsCreatingItsResource(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		previewCreateOf := func(name string) string {
			process := w.cli(unmarked)
			r := process.start(apitype.PreviewUpdate)
			create := step(apitype.OpCreate, nil, queue(name, ""))
			sendEvents(r, create)
			require.NoError(t, complete(r))
			return strings.Join(process.job.shown(), "\n")
		}
		other := w.cli(unmarked)
		w.send(other.start(apitype.UpdateUpdate), w.begin(1, creating, queue("slow", "")))
		shown := previewCreateOf("slow")
		require.Contains(t, shown, "another run is creating "+string(queueURN("slow")))
		require.Contains(t, shown, "(run "+w.record("slow").Claim.Run[:8]+")")
		require.NotContains(t, previewCreateOf("unrelated"), "another run")

		other.Close(t.Context())
		require.NotContains(t, previewCreateOf("slow"), "another run")
	})
}

func TestAPreviewThatTheEngineHasFailedStillNamesEachObjectInTheWay(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.PreviewUpdate)
		for _, name := range []string{"y", "x"} {
			r.update.Table.Change(queueURN(name), func(row *steps.Row) { row.Finding.Refused = refused(name) })
		}
		require.Equal(t, refused("x", "y"), r.Complete(t.Context(), apitype.UpdateStatusFailed))
	})
}

func TestAPreviewsGuardsCountWhatWouldBeLost(t *testing.T) {
	t.Parallel()
	a := queue("a", "id-a")
	replace := []apitype.EngineEvent{step(apitype.OpCreateReplacement, a, a), step(apitype.OpDeleteReplaced, a, nil)}
	for name, c := range map[string]struct {
		events                             []apitype.EngineEvent
		isGone, hasUnknownInput, isRefused bool
	}{
		"a replacement":                   {events: replace, isRefused: true},
		"one of an object that is gone":   {events: replace, isGone: true},
		"one for an input not yet known":  {events: replace, hasUnknownInput: true},
		"an import in place of an object": {events: []apitype.EngineEvent{step(apitype.OpImportReplacement, a, a), replace[1]}, isRefused: true},
		"a delete":                        {events: []apitype.EngineEvent{step(apitype.OpDelete, a, nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(protocol.Settings{NoMarkers: true, Guards: protocol.Guards{NoReplace: true}})
				r := process.start(apitype.PreviewUpdate)
				r.update.Table.ChangeObject(recorded.KeyOf(a), func(object *steps.Object) { object.Recreated = c.isGone })
				r.update.Table.Change(a.URN, func(row *steps.Row) { row.HasUnknownInput = c.hasUnknownInput })
				sendEvents(r, c.events...)
				if err := complete(r); c.isRefused {
					require.True(t, refusal.Is(err, refusal.GuardRefused), "%v", err)
				} else {
					require.NoError(t, err)
				}
				require.Equal(t, c.hasUnknownInput, strings.Contains(strings.Join(process.job.shown(), "\n"), "a guard may stop the update"))
			})
		})
	}
}

func TestAnUpdateShowsOnlyTheNotesThatItsPreviewDidNot(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		process := w.cli(unmarked)
		preview := process.startWith(previewOfUp())
		preview.update.Note("known early")
		require.NoError(t, complete(preview))
		r := process.start(apitype.UpdateUpdate)
		r.update.Note("known early")
		r.update.Note("known late")
		require.NoError(t, complete(r))
		require.Equal(t, []string{"known early", "known late"}, process.job.shown())
	})
}

func TestADeleteThatComesFirstForAStableNameIsExplainedAlongWithItsDependents(t *testing.T) {
	t.Parallel()
	for name, isForName := range map[string]bool{"for its name": true, "at the program's wish": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				a, replaced, further, kept := queue("a", "id-a"), queue("replaced", "id-1"), queue("further", "id-2"), queue("kept", "id-3")
				replaced.Dependencies, further.Dependencies, kept.Dependencies = []resource.URN{a.URN}, []resource.URN{replaced.URN}, []resource.URN{a.URN}
				w.create(replaced, further, kept)
				process := w.cli(unmarked)
				r := process.start(apitype.PreviewUpdate)
				r.update.Table.Change(a.URN, func(row *steps.Row) { row.DeletesFirstForName = isForName })
				sendEvents(r, step(apitype.OpDeleteReplaced, further, nil), step(apitype.OpDeleteReplaced, replaced, nil), step(apitype.OpDeleteReplaced, a, nil))
				require.NoError(t, complete(r))
				if !isForName {
					require.Empty(t, process.job.shown())
					return
				}
				require.Len(t, process.job.shown(), 4)
				shown := strings.Join(process.job.shown(), "\n")
				require.Contains(t, shown, string(a.URN+" is deleted before its replacement"))
				require.Contains(t, shown, string(replaced.URN+" is deleted and created again, since it depends on "+a.URN))
				require.Contains(t, shown, string(further.URN+" is deleted and created again, since it depends on "+a.URN))
				require.Contains(t, shown, string(kept.URN+" depends on "+a.URN))
			})
		})
	}
}

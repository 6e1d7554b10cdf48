package refresh_test

import (
	"context"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var byHand = obj{"value": "by hand"}

func TestOnlyChangesThatAnUpdateCanSafelyUndoArePutBack(t *testing.T) {
	tagged, listed := with(obj{"tags": obj{"team": "a"}}), with(obj{"args": []any{"x", "y"}})
	for name, test := range map[string]struct {
		edit          edit
		live, program obj
		step          string
		undone        []string
		said          string
	}{
		"no change":       {step: same},
		"a changed value": {live: byHand, step: update, undone: []string{"value"}, said: "puts back: value"},
		"a removed value": {live: obj{"value": nil}, step: update, undone: []string{"value"}, said: "puts back: value"},
		"a changed tag":   {edit: tagged, live: obj{"tags": obj{"team": "b"}}, step: update, undone: []string{"tags"}, said: "puts back: tags"},
		"a lost member":   {edit: listed, live: obj{"args": []any{"x"}}, step: update, undone: []string{"args"}, said: "puts back: args"},

		"an added tag":     {edit: tagged, live: obj{"tags": obj{"team": "a", "cost": "42"}}, step: same, said: "something has been added to 1 object"},
		"an added output":  {live: obj{"status": "ready"}, step: same},
		"a changed output": {live: obj{"arn": "other"}, step: same},
		"a reordered list": {edit: listed, live: obj{"args": []any{"y", "x"}}, step: same},
		"an ignored value": {edit: func(s *records.State) { s.IgnoreChanges = []string{"value"} }, live: byHand, step: same},
		"a value that an unfamiliar provider does not read": {edit: ofType(unfamiliar), live: obj{"value": nil}, step: same},

		"a value that takes a replacement": {live: obj{"zone": "b"}, step: same, said: "(zone), and only a replacement"},
		"one such value and another": {
			live: obj{"zone": "b", "value": "2"}, step: update, undone: []string{"value"}, said: "(zone), and only a replacement",
		},
		"a value in replaceOnChanges": {
			edit: func(s *records.State) { s.ReplaceOnChanges = []string{"*"} }, live: byHand, step: same, said: "(value), and only a replacement",
		},
		"a list that has lost and gained members": {
			edit: listed, live: obj{"args": []any{"x", "z"}, "value": "2"}, step: same, said: "(args), where some values have gone",
		},

		"a change beside the program's":                {live: byHand, program: obj{"size": "2"}, step: update, undone: []string{"value"}, said: "puts back: value"},
		"a change that the program now has too":        {live: byHand, program: byHand, step: update},
		"a changed output beside the program's change": {live: obj{"arn": "other"}, program: obj{"size": "2"}, step: update},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			state := r.add("a")
			if test.edit != nil {
				test.edit(state)
			}
			r.drift(state, test.live)
			require.Equal(t, test.step, r.step(state, test.program))
			r.refresher().Summarize()
			r.requireSaid(test.said)
			require.Empty(t, r.recreated())
			repair := r.Table.Row(state.URN).Drift.Repair
			if test.undone == nil {
				require.Nil(t, repair)
				return
			}
			require.NotNil(t, repair)
			require.Equal(t, test.undone, repair.Undone)
			require.NotContains(t, repair.Changed, "zone", "the provider's Update would be asked for a change that takes a replacement")
			require.Equal(t, test.program == nil, repair.IsOnlyReason)
		})
	}
}

func TestTheDiffOfARepairNamesOnlyWhatTheProgramChanges(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a, b := r.add("a"), r.add("b")
		r.drift(a, byHand)
		r.drift(b, byHand)
		response, err := r.diff(diffRequest(a, nil))
		require.NoError(t, err)
		require.Empty(t, response.Diffs)
		require.Empty(t, response.DetailedDiff)
		response, err = r.diff(diffRequest(b, obj{"size": "2"}))
		require.NoError(t, err)
		require.Equal(t, []string{"size"}, response.Diffs)
	})
}

func TestAChangeIsPutBackEvenIfTheProvidersDiffSaysLittle(t *testing.T) {
	for name, changes := range map[string]rpc.DiffResponse_DiffChanges{
		"it names no property": rpc.DiffResponse_DIFF_SOME, "it leaves the diff to the engine": rpc.DiffResponse_DIFF_UNKNOWN,
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			state := r.add("a")
			r.drift(state, byHand)
			r.next = func(context.Context, *rpc.DiffRequest) (*rpc.DiffResponse, error) {
				return &rpc.DiffResponse{Changes: changes}, nil
			}
			require.Equal(t, update, r.step(state, nil))
			r.requireSaid("puts back: value")
		})
	}
}

func TestTheUpdateOfAResourceWithInitErrorsIsNeverOnlyARepair(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.add("a", func(s *records.State) { s.InitErrors = []string{"not ready"} })
		r.drift(state, byHand)
		r.step(state, nil)
		require.False(t, r.Table.Row(state.URN).Drift.Repair.IsOnlyReason, "the update's outputs and its failure would be thrown away")
	})
}

func TestNoOverwriteDriftRefusesWhatTheRefreshWouldUndo(t *testing.T) {
	prepare := func(r *run) (edited, gone, added *records.State) {
		r.Settings.Guards.NoOverwriteDrift = true
		edited, gone, added = r.add("edited"), r.addGone("gone"), r.add("added")
		r.drift(edited, byHand)
		r.drift(added, obj{"size": "2"})
		return edited, gone, added
	}
	scenario(t, "an update is refused at once", func(t *testing.T, r *run) {
		edited, gone, _ := prepare(r)
		for _, state := range []*records.State{edited, gone} {
			_, err := r.diff(diffRequest(state, nil))
			require.ErrorContains(t, requireRefused(t, err, refusal.GuardRefused), string(state.URN))
		}
	})
	scenario(t, "a preview is refused at its end, for all the changes", func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		edited, gone, added := prepare(r)
		require.Equal(t, same, r.step(added, nil))
		require.NoError(t, r.refresher().CheckGuard())
		require.Equal(t, update, r.step(edited, nil))
		require.Equal(t, replace, r.step(gone, nil))
		refused := requireRefused(t, r.refresher().CheckGuard(), refusal.GuardRefused)
		require.Len(t, refused.Items, 2)
		require.Equal(t, string(edited.URN), refused.Items[0].Subject)
		require.Equal(t, string(gone.URN), refused.Items[1].Subject)
	})
}

func TestUnderASavedPlanOnlyTheResourcesThatItShowedAreRepaired(t *testing.T) {
	withRun(t, func(t *testing.T, preview *run) {
		edited, gone, goneLater := preview.add("edited"), preview.addGone("gone"), preview.add("editedThenGone")
		editedLater, deletedLater := preview.add("editedLater"), preview.add("deletedLater")
		preview.drift(edited, byHand)
		preview.drift(goneLater, byHand)
		for _, state := range preview.Base.Resources {
			preview.step(state, nil)
		}
		repairs := preview.refresher().PlannedRepairs()
		require.Equal(t, map[resource.URN]protocol.PlannedRepair{
			edited.URN: protocol.PlannedUpdate, goneLater.URN: protocol.PlannedUpdate, gone.URN: protocol.PlannedCreate,
		}, repairs)

		r := newRun(t, preview.cloud)
		r.Base, r.Settings.Plan, r.cloud.reads = preview.Base, &protocol.PlanStamp{Repairs: repairs}, nil
		r.drift(editedLater, byHand)
		delete(r.cloud.objects, "editedThenGone")
		delete(r.cloud.objects, "deletedLater")
		r.refresher().ProviderConfigured(r.provider)
		for state, want := range map[*records.State]string{edited: update, gone: replace, goneLater: same, editedLater: same, deletedLater: same} {
			require.Equal(t, want, r.step(state, nil), state.ID)
		}
		r.requireSaid("the saved plan does not create it")
		require.Equal(t, []string{"edited", "editedThenGone", "gone"}, r.read())
	})
}

package intercept_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

func TestNewMarkersArriveByAnUpdateThatNamesNoProperty(t *testing.T) {
	for name, test := range map[string]struct {
		had                markers.Tags
		ignoreChanges      []string
		leavesDiffToEngine bool
	}{
		"on an unmarked object":                  {},
		"after a rename":                         {had: markersOf(urnOf(vpc.Type(), "former"))},
		"though ignoreChanges covers the tags":   {ignoreChanges: []string{"tags"}},
		"if the provider leaves the diff undone": {leavesDiffToEngine: true},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.cloud.leavesDiffToEngine = test.leavesDiffToEngine
			_, diff := r.plan(r.add(vpc, obj{"size": "s"}, test.had), obj{"size": "s"}, test.ignoreChanges...)
			require.Equal(t, rpc.DiffResponse_DIFF_SOME, diff.Changes)
			require.Empty(t, diff.Diffs)
			require.Empty(t, diff.DetailedDiff)
			require.Empty(t, diff.Replaces)
		})
	}
}

func TestADiffNamesTheProgramsChangeAndNotTheMarkers(t *testing.T) {
	for name, leavesDiffToEngine := range map[string]bool{"by the provider": false, "left to the engine": true} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.cloud.leavesDiffToEngine = leavesDiffToEngine
			_, diff := r.plan(r.add(vpc, obj{"size": "s"}, nil), obj{"size": "m"})
			require.Equal(t, []string{"size"}, diff.Diffs)
			require.False(t, r.Table.Row(vpc).Marking.OnlyMarkers)
		})
	}
}

func TestMarkersAreNoReasonForAnUpdate(t *testing.T) {
	job := urnOf("kubernetes:batch/v1:Job", "once")
	for name, test := range map[string]struct {
		urn    resource.URN
		values obj
		had    func(r *run) markers.Tags
		change func(r *run)
	}{
		"if the object has them":                {urn: vpc, had: func(r *run) markers.Tags { return r.own(vpc) }},
		"if it lacks only the store's":          {urn: vpc, had: func(*run) markers.Tags { return markersOf(vpc) }},
		"if its tags are fixed, after a rename": {urn: fixed, had: func(*run) markers.Tags { return markersOf(urnOf(fixed.Type(), "former")) }},
		"if an update of the type does more":    {urn: widget, values: obj{"metadata": obj{"name": "w"}}},
		"if the configuration now lists the type": {urn: vpc, had: func(r *run) markers.Tags { return r.own(vpc) }, change: func(r *run) {
			r.Command.Config = map[string]apitype.ConfigValue{"plunge:recordOwned": {String: string(vpc.Type())}}
		}},
		"if the object has removed itself": {
			urn: job, values: obj{"metadata": obj{"labels": obj{"app": "x"}}, "spec": obj{"ttlSecondsAfterFinished": 60}},
			change: func(r *run) {
				r.set(protocol.Settings{Refresh: protocol.RefreshAll})
				clear(r.cloud.objects)
			},
		},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			var had markers.Tags
			if test.had != nil {
				had = test.had(r)
			}
			old := r.add(test.urn, test.values, had)
			if test.change != nil {
				test.change(r)
			}
			_, diff := r.plan(old, test.values)
			require.Equal(t, rpc.DiffResponse_DIFF_NONE, diff.Changes)
		})
	}
}

func TestMarkersThatAreOnlySpelledDifferentlyStayThroughAnUpdate(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		raw := markers.Tags{markers.StackKey: "shop/dev", markers.URNKey: "aws:ec2/vpc:Vpc::main"}
		old := r.add(vpc, obj{"size": "s"}, raw)
		old.Inputs = obj{"size": "s"}
		inputs, diff := r.plan(old, obj{"size": "m"})
		require.Equal(t, []string{"size"}, diff.Diffs)
		_, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "m"}, raw), r.cloud.objects[oldID])
	})
}

func TestMarkersThatWouldReplaceAnUnmarkedObjectAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		urn         resource.URN
		replacesFor []string
	}{"by the schema": {urn: fixed}, "by the provider's diff": {vpc, []string{"tags"}}} {
		scenario(t, name, func(_ *testing.T, r *run) {
			r.cloud.replacesFor = test.replacesFor
			_, err := r.tryDiff(r.add(test.urn, nil, nil), r.check(test.urn, nil, nil))
			r.requireRefused(err, refusal.MarkerRefused)
		})
	}
}

func TestAReplacementThatTheProgramAsksForGoesAheadAndIsNoted(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.cloud.replacesFor = []string{"size", "tags"}
		_, diff := r.plan(r.add(fixed, obj{"size": "s"}, nil), obj{"size": "m"})
		require.Equal(t, []string{"size"}, diff.Replaces)
		require.False(t, diff.DeleteBeforeReplace)
		require.EqualValues(t, oldID, r.Table.Row(fixed).ReplacesID)
	})
}

func TestARemediationThatDropsTheMarkersCausesNoDiff(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, r.own(vpc))
		old.Inputs = obj{"size": "s", "tags": obj{}}
		r.check(vpc, old.Inputs, obj{"size": "s"})
		diff, err := r.tryDiff(old, obj{"size": "s", "tags": obj{}})
		require.NoError(t, err)
		require.Equal(t, rpc.DiffResponse_DIFF_NONE, diff.Changes)
	})
}

func TestDriftIsAddedOnlyToTheDiffOfAResourceThatTheProgramHasRegistered(t *testing.T) {
	for name, test := range map[string]struct {
		registered []resource.URN
		want       rpc.DiffResponse_DiffChanges
	}{
		"before the program starts":      {nil, rpc.DiffResponse_DIFF_NONE},
		"as another's dependent":         {[]resource.URN{route}, rpc.DiffResponse_DIFF_NONE},
		"after the resource's own Check": {[]resource.URN{vpc}, rpc.DiffResponse_DIFF_SOME},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.addDrifted()
			for _, urn := range test.registered {
				r.check(urn, old.Inputs, obj{"size": "s"})
			}
			diff, err := r.tryDiff(old, old.Inputs)
			require.NoError(t, err)
			require.Equal(t, test.want, diff.Changes)
		})
	}
}

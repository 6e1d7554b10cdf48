package intercept_test

import (
	"maps"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestAnUpdateForTheMarkersRecordsNothingThatTheNextRunWouldUndo(t *testing.T) {
	for name, test := range map[string]struct {
		program, live, want obj
		hasAdditions        bool
	}{
		"an added rule": {
			program: obj{"rules": []any{"a"}}, live: obj{"rules": []any{"a", "b"}, "fingerprint": "new", props.RawStateKey: "new"},
			want: obj{"rules": []any{"a"}, "fingerprint": "new"}, hasAdditions: true,
		},
		"a changed value": {program: obj{"size": "s"}, live: obj{"size": "l"}, want: obj{"size": "s"}},
		"an added tag":    {program: obj{"size": "s"}, live: obj{"tags": obj{"cost": "42"}}, want: obj{"size": "s"}, hasAdditions: true},
		"new outputs alone": {
			program: obj{"size": "s"}, live: obj{"fingerprint": "new", props.RawStateKey: "new"}, want: obj{"size": "s", "fingerprint": "new", props.RawStateKey: "new"},
		},
	} {
		for when, had := range map[string]markers.Tags{"on an unmarked object": nil, "after a rename": markersOf(urnOf(vpc.Type(), "former"))} {
			scenario(t, name+" "+when, func(t *testing.T, r *run) {
				old := r.add(vpc, test.program, had)
				inputs, _ := r.plan(old, test.program)
				r.cloud.objects[oldID] = marked(vpc, test.program, nil)
				r.cloud.keeps = func(values obj) { maps.Copy(values, marked(vpc, test.live, r.own(vpc))) }
				response, err := r.update(old, inputs)
				require.NoError(t, err)
				require.Equal(t, marked(vpc, test.want, r.own(vpc)), response.Properties.AsMap())
				require.Equal(t, test.hasAdditions, r.Table.Row(vpc).Drift.HasAdditions)
			})
		}
	}
}

func TestAnUpdateForTheMarkersKeepsTheProvidersOutputsIfTheRecordedOnesAreNoBetter(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, markersOf(urnOf(vpc.Type(), "former")))
		inputs, _ := r.plan(old, obj{"size": "s"})
		r.cloud.objects[oldID] = obj{"size": "s"}
		r.cloud.keeps = func(values obj) {
			delete(values, "tags")
			values["fingerprint"] = "new"
		}
		response, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, obj{"size": "s", "fingerprint": "new"}, response.Properties.AsMap())
	})
}

// The fake provider writes the whole object, as many do.
func TestAnUpdateForTheMarkersLeavesWhatOthersHaveAddedOnTheObject(t *testing.T) {
	for name, test := range map[string]struct {
		program, live, want obj
		ignored             []string
	}{
		"a tag":                        {program: obj{"tags": obj{"team": "a"}}, live: obj{"tags": obj{"team": "a", "cost": "42"}}},
		"the only tag":                 {program: obj{"size": "s"}, live: obj{"size": "s", "tags": obj{"cost": "42"}}},
		"a rule":                       {program: obj{"rules": []any{"a"}}, live: obj{"rules": []any{"b", "a"}}},
		"a reserved tag":               {program: obj{"size": "s"}, live: obj{"size": "s", "tags": obj{"aws:owner": "x", "cost": "42"}}, want: obj{"size": "s", "tags": obj{"cost": "42"}}},
		"a tag, with the tags ignored": {program: obj{"size": "s"}, live: obj{"size": "s", "tags": obj{"cost": "42"}}, ignored: []string{"tags"}},
		"another resource's marked pool": {
			program: obj{"pools": []any{obj{"name": "a"}}}, live: obj{"pools": []any{obj{"name": "a"}, marked(vpc, obj{"name": "b"}, markersOf(urnOf(vpc.Type(), "pool")))}},
		},
		"a setting":            {program: obj{"size": "s"}, live: obj{"size": "s", "logging": true}},
		"an ignored count":     {program: obj{"count": 1}, live: obj{"count": 5}, ignored: []string{"count"}},
		"a swapped argument":   {program: obj{"args": []any{"a"}}, live: obj{"args": []any{"b"}}, want: obj{"args": []any{"a"}}},
		"beside a new setting": {program: obj{"size": "s"}, live: obj{"size": "l", "logging": true}, want: obj{"size": "s", "logging": true}},
	} {
		for when, had := range map[string]markers.Tags{"on an unmarked object": nil, "after a rename": markersOf(urnOf(vpc.Type(), "former"))} {
			for how, settings := range map[string]protocol.Settings{"with the refresh": {Refresh: protocol.RefreshAll}, "with no refresh": {}} {
				scenario(t, name+" "+when+" "+how, func(t *testing.T, r *run) {
					r.set(settings)
					old := r.add(vpc, test.program, had)
					r.records[0].Ownership.Formerly = []resource.URN{urnOf(vpc.Type(), "former")}
					r.cloud.objects[oldID] = marked(vpc, test.live, had)
					inputs, _ := r.plan(old, test.program, test.ignored...)
					response, err := r.update(old, inputs, test.ignored...)
					require.NoError(t, err)

					want := test.want
					if want == nil {
						want = test.live
					}
					require.Equal(t, marked(vpc, want, r.own(vpc)), r.cloud.objects[oldID])
					next, err := r.cloud.diff(t.Context(), &rpc.DiffRequest{Olds: response.Properties, News: structOf(inputs), IgnoreChanges: test.ignored})
					require.NoError(t, err)
					require.Empty(t, next.Diffs, "the next run has nothing to undo")
				})
			}
		}
	}
}

func TestAnUpdateForTheMarkersRecordsTheProgramsInputsWhereTheProviderKeepsThem(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, nil)
		old.Outputs[markers.InputsKey] = obj{"size": "s"}
		r.cloud.objects[oldID] = obj{"size": "s", "logging": true}
		inputs, _ := r.plan(old, obj{"size": "s"})
		response, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, true, r.cloud.objects[oldID]["logging"])
		require.Equal(t, inputs, response.Properties.AsMap()[markers.InputsKey])
	})
}

func TestAnUpdateForTheMarkersKeepsTheRecordedOutputsIfTheProviderCannotCompareTheNewOnes(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		program := obj{"rules": []any{"a"}}
		old := r.add(vpc, program, nil)
		inputs, _ := r.plan(old, program)
		r.cloud.objects[oldID] = obj{"rules": []any{"a", "b"}, "tags": obj{"cost": "42"}}
		r.cloud.keeps, r.cloud.ownDiffError = func(values obj) { values["rules"] = []any{"a", "b"} }, errInvalid
		response, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"rules": []any{"a"}, "tags": obj{"cost": "42"}}, r.own(vpc)), r.cloud.lastUpdate.News.AsMap(),
			"unless the provider confirms the other additions, only the tags are asked for")
		require.Equal(t, marked(vpc, program, r.own(vpc)), response.Properties.AsMap())
	})
}

// Objects in two regions can have one ID, so the ID does not show which of them has been renamed.
func TestAnUpdateForTheMarkersOfARenamedObjectWhoseIDIsShared(t *testing.T) {
	for _, isPreview := range []bool{true, false} {
		withRun(t, func(t *testing.T, r *run) {
			r.Command.IsPreview = isPreview
			former, elsewhere, program := urnOf(vpc.Type(), "former"), urnOf(vpc.Type(), "elsewhere"), obj{"rules": []any{"a"}}
			r.add(elsewhere, obj{"size": "l"}, r.own(elsewhere))
			old := r.add(former, program, r.own(former))
			r.cloud.objects[oldID] = marked(vpc, obj{"rules": []any{"a", "b"}}, r.own(former))
			renamed := *old
			renamed.URN = vpc
			inputs, _ := r.plan(&renamed, program)
			if !isPreview {
				r.Table.Change(vpc, func(row *steps.Row) {
					row.Begun = &steps.Begun{Olds: []*records.State{old}, Expected: r.ExpectedMarkers(former)}
				})
			}
			response, err := r.hooks.Update(t.Context(), &rpc.UpdateRequest{
				Urn: string(vpc), Id: oldID, Olds: structOf(old.Outputs), OldInputs: structOf(old.Inputs), News: structOf(inputs), Preview: isPreview,
			}, r.cloud.update)
			require.NoError(t, err)
			require.Equal(t, program["rules"], response.Properties.AsMap()["rules"], "in a preview: %t", isPreview)
		})
	}
}

func TestAnUpdateForTheMarkersSendsTheLiveFingerprintAndKeepsAnIgnoredPassword(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		program, ignored := obj{"password": "a", "login": obj{"password": "b", "tries": 1}}, []string{"password", "login"}
		old := r.add(vpc, program, nil)
		old.Outputs["fingerprint"], old.Outputs["login"] = "old", obj{"tries": 5.0}
		r.cloud.objects[oldID], r.cloud.onlyOutput = obj{"fingerprint": "new", "login": obj{"tries": 5}}, "fingerprint"
		inputs, _ := r.plan(old, program, ignored...)
		_, err := r.update(old, inputs, ignored...)
		require.NoError(t, err)
		require.Equal(t, "new", r.cloud.lastUpdate.Olds.AsMap()["fingerprint"])
		require.Equal(t, marked(vpc, obj{"password": "a", "login": obj{"password": "b", "tries": 5}}, r.own(vpc)), r.cloud.lastUpdate.News.AsMap())
	})
}

func TestAFailedUpdateForTheMarkersRecordsNoAdditionAndKeepsItsSecrets(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		program, live := obj{"rules": []any{"a"}}, obj{"rules": []any{"a", "b"}}
		old := r.add(vpc, program, nil)
		old.Outputs["key"], live["key"] = "k", "k"
		r.cloud.objects[oldID], r.cloud.changeError = live, notReady(oldID, obj{"rules": live["rules"], "key": secret("k")})
		inputs, _ := r.plan(old, program)
		_, err := r.update(old, inputs)
		state := partialStateIn(t, err)
		require.Equal(t, obj{"rules": program["rules"], "key": secret("k")}, state.Properties.AsMap())
		require.Equal(t, inputs, state.Inputs.AsMap())
	})
}

func TestAnUpdateForTheMarkersAsksOnlyForTheAddedTagsIfTheProviderLeavesDiffsToTheEngine(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, nil)
		r.cloud.objects[oldID], r.cloud.leavesDiffToEngine = obj{"size": "s", "zone": "a", "tags": obj{"cost": "42"}}, true
		inputs, _ := r.plan(old, obj{"size": "s"})
		_, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "s", "tags": obj{"cost": "42"}}, r.own(vpc)), r.cloud.lastUpdate.News.AsMap())
	})
}

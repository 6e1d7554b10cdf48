package intercept_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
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

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/records"
)

func named(name string, resource obj) obj {
	resource["name"] = name
	return resource
}

func TestMarkersAndOwnership(t *testing.T) {
	t.Parallel()
	long, tooLong := strings.Repeat("n", 400), strings.Repeat("x", 1100)
	w := deployed(t, obj{
		"plain":   res(queue, obj{"tags": obj{"team": "a", "plunge-urn": "copied", "plunge-urn-3": "stale"}}),
		"secret":  res(queue, obj{"tags": obj{"fn::secret": obj{"team": "hidden-team"}}}),
		"role":    res(role),
		"odd":     named("a (b)#[0]*", res(queue, nil, obj{"parent": "${plain}"})),
		"long":    named(long, res(queue)),
		"tooLong": named(tooLong, res(queue)),
		"policy":  res(policy),
		"group":   res(group, obj{"tags": []string{"x"}}),
	})
	objects := w.objects()
	require.Equal(t, map[string]string{"team": "a", "plunge-stack": "shop/dev", "plunge-urn": spelt(queue + "::plain"), "plunge-store": w.storeID()}, objects["plain-1"].Tags)
	require.Equal(t, "hidden-team", objects["secret-1"].Tags["team"])
	require.Equal(t, spelt(queue+"::secret"), objects["secret-1"].Tags["plunge-urn"])
	require.Equal(t, w.ownMarkers("shop/dev", "aws+3Aiam/role:Role::role"), objects["role-1"].Tags)
	require.Equal(t, w.ownMarkers("shop/dev", queue+"+24"+queue+"::a +28b+29+23+5B0+5D+2A"), objects["a-b-0-1"].Tags)
	tail, tags := spelt(queue+"::"+long), objects[long[:30]+"-1"].Tags
	require.Equal(t, []string{tail[:256], tail[256:]}, []string{tags["plunge-urn"], tags["plunge-urn-2"]})
	require.Empty(t, objects[tooLong[:30]+"-1"].Tags)

	for urn, want := range map[string]records.Ownership{
		w.urn(queue, "plain"):   {By: records.ByMarker, Why: "the type takes tags"},
		w.urn(queue, long):      {By: records.ByMarker, Why: "the type takes tags"},
		w.urn(queue, tooLong):   {By: records.ByRecord, Why: "its URN does not fit in 4 tags of 256 characters"},
		w.urn(policy, "policy"): {By: records.ByRecord, Why: "the type has no tags argument"},
		w.urn(group, "group"):   {By: records.ByRecord, Why: "the type's tags are not a map"},

		w.urn("pulumi:providers:aws", "default"): {By: records.ByRecord, Why: "a provider has no object of its own"},
		w.urn("pulumi:pulumi:Stack", "shop-dev"): {By: records.ByRecord, Why: "a component has no object of its own"},
	} {
		got := w.record(urn).Ownership
		require.Equal(t, want, records.Ownership{By: got.By, Why: got.Why}, urn)
	}
	for key, body := range w.stored() {
		require.NotContains(t, body, "hidden-team", key)
	}
	w.ok("preview", "--expect-no-changes")
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestRawMarkers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"a": named("a+b", res(queue))})
	w.with("PLUNGE_RAW_MARKERS=true").up()
	require.Equal(t, queue+"::a+b", w.objects()["a-b-1"].Tags["plunge-urn"])
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestMarkersOff(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"marked": res(queue), "stripped": res(queue)})
	marks := w.objects()["marked-1"].Tags
	off := w.with("PLUNGE_MARKERS=false")

	before := w.stored()
	off.ok("up", "--yes", "--expect-no-changes")
	require.Equal(t, before, w.stored())

	w.setTags("stripped-1", nil)
	w.program(obj{"marked": res(queue, obj{"value": "new", "tags": obj{"team": "a"}}), "unmarked": res(queue)})
	calls := w.watch()
	off.up()
	marks["team"] = "a"
	require.Equal(t, marks, w.objects()["marked-1"].Tags)
	require.Empty(t, w.objects()["unmarked-1"].Tags)
	require.Equal(t, []string{"Delete stripped"}, calls("Delete", "GetMapping"))
	require.Equal(t, records.ByMarker, w.record(w.urn(queue, "marked")).Ownership.By)
	require.Contains(t, w.record(w.urn(queue, "unmarked")).Ownership.Why, "PLUNGE_MARKERS")

	// With markers on again, the type decides, and not the record.
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("unmarked-1")
	w.with("PLUNGE_RECORD_OWNED="+topic+", "+queue).ok("destroy", "--preview-only")
	w.up()
	w.ok("destroy", "--yes")

	w.with("PLUNGE_MARKERS=nope").plunge("preview").exits(1).says("PLUNGE_MARKERS", "true or false")
}

func TestAnUnreadableSchemaNeverDowngradesAMarker(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"old": res(queue)})
	w.faults(simcloud.Fault{Method: "GetMapping", Effect: simcloud.Fail})
	w = w.with("PLUNGE_AWS_CACHE=" + w.mkdir("empty-cache"))
	w.program(obj{"old": res(queue, obj{"value": "changed"}), "new": res(queue)})
	w.up().says("warning: the schema of")
	require.Equal(t, w.ownMarkers("shop/dev", queue+"::old"), w.objects()["old-1"].Tags)
	require.Equal(t, records.ByMarker, w.record(w.urn(queue, "old")).Ownership.By)
	require.Contains(t, w.record(w.urn(queue, "new")).Ownership.Why, "schema could not be read")

	w.setTags("old-1", nil)
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 1 object", "old-1")
}

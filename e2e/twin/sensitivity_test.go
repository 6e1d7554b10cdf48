package twin

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These tests show that the comparison can fail.

// The first release passed --refresh to Pulumi, which has these faults.
func TestTheTwinCatchesFaultsOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, firstRelease)
	var caught []string
	tw.differs = func(differences []string, _ string) { caught = differences }
	tw.program(obj{"tagged": res(queue, obj{"tags": obj{"team": "a"}}), "moved": res(queue, obj{"zone": "1"}), "deleted": res(queue)})
	tw.up(noNextPreview)
	require.Empty(t, caught)

	tw.edit("tagged", func(o *simcloud.Object) { o.Tags["added"] = "by hand" })
	tw.edit("moved", func(o *simcloud.Object) { o.Zone = "2" })
	tw.up()
	require.Equal(t, []string{
		"moved/made in step: stock has 1, and plunge has 4",
		`moved/zone: stock has "2", and plunge has "1"`,
		`tagged/tags/added: stock has "by hand", and plunge has none`,
	}, caught)

	tw.remove("deleted")
	tw.up("--target-replace", urn(queue, "deleted"))
	require.Contains(t, caught, "exit code: stock has 0, and plunge has 1")
}

// viewOf is the view of a side that has had each of those sets of objects in turn. An object's role names its holder.
func viewOf(isStock bool, programs string, steps ...[]object) view {
	s := &side{isStock: isStock, history: history{}}
	for step, objects := range steps {
		var states []apitype.ResourceV3
		for _, o := range objects {
			states = append(states, apitype.ResourceV3{URN: resource.URN(urn(queue, o.role)), ID: resource.ID(o.id), Custom: true})
		}
		s.history.update(objects, states, step)
	}
	return s.view(nil, programs)
}

func TestWhatCountsAsADifference(t *testing.T) {
	t.Parallel()
	a := func(id string, tags map[string]string) object {
		return object{role: "a", id: id, tags: tags, fields: obj{"name": id}}
	}
	b := func(target any) object { return object{role: "b", id: "b-1", fields: obj{"target": target}} }
	marked := map[string]string{"plunge-stack": "shop/dev", "plunge-urn": "a", "plunge-store": "s"}
	for name, c := range map[string]struct {
		stock, plunge [][]object
		programs      string
		want          []string
	}{
		"markers and generated names": {
			stock: [][]object{{a("a-123", nil), b("arn:a-123/*")}}, plunge: [][]object{{a("a-456", marked), b("arn:a-456/*")}},
		},
		"a name that the program sets": {
			stock: [][]object{{a("mine", nil)}}, plunge: [][]object{{a("a-456", nil)}}, programs: `name: "mine"`,
			want: []string{`a/name: stock has "mine", and plunge has "<a>"`},
		},
		"a marker that was copied elsewhere": {
			stock: [][]object{{b(obj{})}}, plunge: [][]object{{b(obj{"plunge-stack": "shop/dev"})}},
			want: []string{`b/target/plunge-stack: stock has none, and plunge has "shop/dev"`},
		},
		"a reference to an object that has been replaced": {
			stock:  [][]object{{a("a-123", nil), b("a-123")}, {a("a-789", nil), b("a-789")}},
			plunge: [][]object{{a("a-456", nil), b("a-456")}, {a("a-012", nil), b("a-456")}},
			want:   []string{`b/target: stock has "<a>", and plunge has "<missing a>"`},
		},
		"a replacement on one side": {
			stock: [][]object{{a("a-123", nil)}, {a("a-123", nil)}}, plunge: [][]object{{a("a-456", nil)}, {a("a-012", nil)}},
			want: []string{"a/made in step: stock has 0, and plunge has 1"},
		},
	} {
		require.Equal(t, c.want, drift{}.differences(viewOf(true, c.programs, c.stock...), viewOf(false, c.programs, c.plunge...)), name)
	}
}

func TestOnlyAnExpectedRepairIsAllowed(t *testing.T) {
	t.Parallel()
	before, after := view{"a/value": "mine"}, view{"a/value": "edited", "a/tags/added": "x"}
	repaired := view{"a/value": "mine", "a/tags/added": "x"}
	d := drift{}
	d.note(before, after)
	require.Empty(t, d.differences(after, after))
	require.Len(t, d.differences(after, repaired), 1, "no step has expected the repair")

	require.False(t, d.expectRepair("a/tags"), "an addition is not drift")
	require.True(t, d.expectRepair("a"))
	require.Empty(t, d.differences(after, repaired))
	require.Len(t, d.differences(after, after), 1, "the repair was not made")
	require.Len(t, d.differences(after, before), 1, "the added tag was taken away")
	require.Len(t, d.differences(view{"a/value": "updated", "a/tags/added": "x"}, repaired), 1, "stock has moved on")
}

package binding

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// An alias takes no tags, and its name is its ID.
var alias = kind{"aws:kms/alias:Alias", "aws_kms_alias", "name", "kms:eu-west-1:111122223333:"}

func importing(t *testing.T, name string, k kind, test func(*testing.T, *world)) {
	t.Helper()
	runInWorld(t, name, k, func(t *testing.T, w *world) {
		if w.update.Settings.ImportExisting = true; k != logGroup {
			w.plan.Marked, w.plan.Tags = false, nil
		}
		test(t, w)
	})
}

func TestImportExisting(t *testing.T) {
	for _, k := range []kind{alias, logGroup} {
		importing(t, "takes an object that has the name and no owner", k, func(t *testing.T, w *world) {
			w.put("app", nil, values{"size": 1})
			w.inputs["size"] = 2
			created, err := w.bind()
			require.NoError(t, err)
			require.Equal(t, "app", created.Id)
			require.True(t, w.row().Finding.ImportsExisting)
			require.EqualValues(t, 2, props.At(w.updates[0].News, "size").GetNumberValue())
			require.Equal(t, k == logGroup, markers.AWSTags.Read(w.updates[0].News).NamesResource(w.urn), "it is marked if its type takes markers")
		})
		importing(t, "creates if there is none", k, func(t *testing.T, w *world) {
			require.Equal(t, "create", verdict(w.look()))
		})
		importing(t, "never takes one that another stack has marked", k, func(t *testing.T, w *world) {
			w.put("app", w.markersOf(w.inProd()))
			require.Equal(t, "OverwriteRefusedError", verdict(w.look()))
		})
		importing(t, "never takes one that another store has marked", k, func(t *testing.T, w *world) {
			w.put("app", w.own().WithStore(otherStore))
			require.Equal(t, "OtherStoreError", verdict(w.look()))
		})
		importing(t, "never takes one that another resource's record has", k, func(t *testing.T, w *world) {
			w.put("app", nil)
			w.record(w.sibling(), "app")
			require.False(t, w.look().CanBind())
		})
		importing(t, "never takes one that has moved to another stack", k, func(t *testing.T, w *world) {
			w.put("app", nil)
			w.release(released.Object{ID: "app", MovedTo: w.inProd()})
			require.Equal(t, "OverwriteRefusedError", verdict(w.look()))
		})
		importing(t, "refuses one that the program's inputs would replace", k, func(t *testing.T, w *world) {
			w.put("app", nil, values{"cidrBlock": "a"})
			w.inputs["cidrBlock"] = "b"
			_, err := w.bind()
			require.ErrorContains(t, err, "BindRefusedError")
			require.Empty(t, w.updates)
		})
		importing(t, "leaves an object that only has a generated name", k, func(t *testing.T, w *world) {
			w.put(w.stableName(), nil)
			require.False(t, w.look().CanBind())
		})
		importing(t, "is off by default", k, func(t *testing.T, w *world) {
			w.update.Settings.ImportExisting = false
			w.put("app", nil)
			require.False(t, w.look().CanBind())
		})
	}
	accepter := kind{"aws:ec2/vpcPeeringConnectionAccepter:VpcPeeringConnectionAccepter", "aws_vpc_peering_connection_accepter", "name", "ec2:::"}
	importing(t, "leaves a type whose create adopts an object", accepter, func(t *testing.T, w *world) {
		w.put("app", w.markersOf(w.sibling()))
		require.Equal(t, "create", verdict(w.look()))
		require.Empty(t, w.reads)
	})
	importing(t, "takes the object of an interrupted create, whose name was random", alias, func(t *testing.T, w *world) {
		w.name("app-222", records.NamedByProvider)
		w.interrupt(values{"name": "app-111"})
		w.put("app-111", nil)
		created, err := w.bind()
		require.NoError(t, err)
		require.Equal(t, "app-111", created.Id)
		require.Equal(t, "app-111", w.row().Finding.Names["name"])
	})
	importing(t, "guesses that the name is the ID of a type that the catalog lacks", kind{"aws:new/widget:Widget", "aws_new_widget", "name", "new:::"}, func(t *testing.T, w *world) {
		w.put("app", nil)
		require.Equal(t, "bind app", verdict(w.look()))
		w.put("app", nil, values{"name": "another"})
		require.Equal(t, "create", verdict(w.look()))
	})
}

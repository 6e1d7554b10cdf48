package intercept_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
)

func TestAReadNotesTheMarkersUnderBothOfTheObjectsIDs(t *testing.T) {
	live := marked(vpc, nil, ofOtherStack(vpc))
	for name, test := range map[string]struct {
		response *rpc.ReadResponse
		failure  error
	}{
		"of an object that is ready": {response: &rpc.ReadResponse{Id: newID, Properties: structOf(live)}},
		"of one that is not":         {failure: notReady(newID, live)},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			_, err := r.hooks.Read(t.Context(), provider.ReadRequest(vpc, oldID, structOf(live), nil), answer[rpc.ReadRequest](test.response, test.failure))
			require.Equal(t, status.Convert(test.failure).Message(), status.Convert(err).Message())
			for _, id := range []resource.ID{oldID, newID} {
				seen := r.Table.Object(keyOf(vpc, id)).LastRead
				require.NotNil(t, seen, id)
				require.Equal(t, ofOtherStack(vpc), seen.Markers)
				require.True(t, provider.IsFresh(seen.ReadAt))
			}
		})
	}
}

func TestAFailedReadIsNotTakenForAnObjectThatIsGone(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.cloud.readError = errInvalid
		_, err := r.refresh(r.add(vpc, nil, r.own(vpc)))
		require.ErrorIs(t, err, errInvalid)
		require.Nil(t, r.Table.Object(keyOf(vpc, oldID)).LastRead)
	})
}

func TestARefreshShowsAnotherStoresIDInTheOutputsAlone(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, nil, r.own(vpc))
		taken := marked(vpc, nil, markersOf(vpc).WithStore(otherStore))
		r.cloud.objects[oldID] = taken
		response, err := r.refresh(old)
		require.NoError(t, err)
		require.Equal(t, taken, response.Properties.AsMap())
		require.Equal(t, old.Inputs, response.Inputs.AsMap())
	})
}

// readByID is the read that the engine makes for an import, and for a `get`.
func (r *run) readByID(isImport bool) (*rpc.ReadResponse, error) {
	r.begin(vpc, isImport)
	return r.hooks.Read(r.t.Context(), provider.ReadRequest(vpc, oldID, nil, nil), r.cloud.read)
}

func TestAnotherStacksObject(t *testing.T) {
	withTheirs := func(name string, test func(t *testing.T, r *run)) {
		scenario(t, name, func(t *testing.T, r *run) {
			r.cloud.objects[oldID] = marked(vpc, nil, ofOtherStack(vpc))
			test(t, r)
		})
	}
	withTheirs("cannot be imported", func(_ *testing.T, r *run) {
		_, err := r.readByID(true)
		r.requireRefused(err, refusal.ImportRefused)
	})
	withTheirs("can be imported with markers off", func(t *testing.T, r *run) {
		r.set(protocol.Settings{NoMarkers: true})
		_, err := r.readByID(true)
		require.NoError(t, err)
	})
	withTheirs("can be read with get", func(t *testing.T, r *run) {
		response, err := r.readByID(false)
		require.NoError(t, err)
		require.Equal(t, oldID, response.Id)
	})
	withTheirs("can be read in a preview, which keeps the refusal for its end", func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		_, err := r.readByID(false)
		require.NoError(t, err)
		require.Equal(t, refusal.ImportRefused, r.Table.Row(vpc).Finding.Refused.Name)
	})
}

func TestPulumiImportKeepsTheMarkersOutOfTheInputsThatItGeneratesCodeFrom(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.Kind = apitype.ResourceImportUpdate
		r.cloud.objects[oldID] = marked(vpc, obj{"size": "s"}, r.own(vpc))
		response, err := r.readByID(true)
		require.NoError(t, err)
		require.Equal(t, obj{"size": "s"}, response.Inputs.AsMap())
		require.Equal(t, r.cloud.objects[oldID], response.Properties.AsMap())
	})
}

func TestARefreshOfAnUnreadyObjectKeepsAnotherStoreOutOfTheInputs(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, nil, r.own(vpc))
		r.cloud.readError = notReady(oldID, marked(vpc, nil, markersOf(vpc).WithStore(otherStore)))
		_, err := r.refresh(old)
		require.Equal(t, old.Inputs, partialStateIn(t, err).Inputs.AsMap())
	})
}

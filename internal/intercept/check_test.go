package intercept_test

import (
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestCheckAddsTheThreeMarkersToTheProgramsTags(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		require.Equal(t, obj{"tags": obj{
			"team": "web", "plunge-stack": "shop/dev", "plunge-urn": "aws+3Aec2/vpc:Vpc::main", "plunge-store": r.Stack.Store.ID(),
		}}, r.check(vpc, nil, obj{"tags": obj{"team": "web"}}))
		require.Equal(t, records.ByMarker, r.Table.Row(vpc).Marking.Ownership.By)
	})
}

func TestCheckAddsNoMarkers(t *testing.T) {
	for name, test := range map[string]struct {
		urn    resource.URN
		change func(r *run)
	}{
		"to a type with no tags":       {route, func(*run) {}},
		"for another provider package": {pet, func(*run) {}},
		"with markers off":             {vpc, func(r *run) { r.set(protocol.Settings{NoMarkers: true}) }},
		"to a type that the settings list": {vpc, func(r *run) {
			r.set(protocol.Settings{RecordOwned: []string{string(vpc.Type())}})
		}},
		"to a type that the configuration lists": {vpc, func(r *run) {
			r.Command.Config = map[string]apitype.ConfigValue{"plunge:recordOwned": {String: string(vpc.Type())}}
		}},
		"if the schema cannot be read": {vpc, func(r *run) { r.cloud.schemaError = errInvalid }},
		"during pulumi import":         {vpc, func(r *run) { r.Command.Kind = apitype.ResourceImportUpdate }},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			test.change(r)
			require.Equal(t, obj{"size": "s"}, r.check(test.urn, nil, obj{"size": "s"}))
			require.False(t, r.Table.Row(test.urn).Marking.Marked)
		})
	}
}

func TestMarkersThatAProgramHasCopiedAreDropped(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		tags := obj{"tags": obj{"team": "web"}}
		copied := marked(vpc, tags, ofOtherStack(vpc))
		require.Equal(t, tags, r.check(pet, nil, copied))
		require.Equal(t, marked(vpc, obj{"template": tags}, r.own(vpc)), r.check(vpc, nil, obj{"template": copied}))
	})
}

func TestTheStoresIDIsWrittenBeforeAnObjectGetsItButNotByAPreview(t *testing.T) {
	for name, isPreview := range map[string]bool{"preview": true, "update": false} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Command.IsPreview = isPreview
			require.Equal(t, marked(vpc, nil, r.own(vpc)), r.check(vpc, nil, nil))
			identity, err := r.Stack.Store.Backend.Identity(t.Context())
			require.NoError(t, err)
			require.Equal(t, !isPreview, identity.Stored)
		})
	}
}

func TestCheckFailsIfTheStoresIDCannotBeWritten(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.memory.AroundWrite = func(string, func() error) error { return errInvalid }
		_, err := r.hooks.Check(t.Context(), &rpc.CheckRequest{Urn: string(vpc), News: structOf(nil)}, r.cloud.check)
		r.memory.AroundWrite = nil
		require.ErrorIs(t, err, errInvalid)
	})
}

func TestUnknownTagsStayUnknownAndLeaveRoomForHiddenMarkers(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		const unknown = plugin.UnknownStringValue
		r.Command.IsPreview = true
		require.Equal(t, obj{"tags": unknown, markers.HiddenKey: unknown}, r.check(vpc, nil, obj{"tags": unknown}))
		require.True(t, r.Table.Row(vpc).HasUnknownInput)
	})
}

func TestCheckAsksForAListingOfEachMarkedTypeThatIsCheapToList(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		for _, urn := range []resource.URN{vpc, route, urnOf("aws:iam/policy:Policy", "costly")} {
			r.check(urn, nil, nil)
		}
		require.Equal(t, []string{"aws_vpc"}, r.hooks.Instance.Interests().Types)
	})
}

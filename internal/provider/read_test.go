package provider

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/markers"
)

const (
	configMapURN resource.URN = "urn:pulumi:dev::shop::kubernetes:core/v1:ConfigMap::settings"
	petURN       resource.URN = "urn:pulumi:dev::shop::random:index/randomPet:RandomPet::pet"
)

func TestAReadIsFreshForThreeSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		require.True(t, IsFresh(time.Now().Add(-3*time.Second+time.Millisecond)))
		require.False(t, IsFresh(time.Now().Add(-3*time.Second)))
		require.False(t, IsFresh(time.Time{}))
	})
}

func TestWhatAReadShowsOfAnObject(t *testing.T) {
	tags := obj{"plunge-stack": "shop/dev", "team": "web"}
	found := markers.Tags{"plunge-stack": "shop/dev"}
	for name, c := range map[string]struct {
		urn     resource.URN
		live    *rpc.ReadResponse
		gone    bool
		markers markers.Tags
	}{
		"its markers and no other tags":  {queueURN, &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{"tags": tags})}, false, found},
		"markers in Kubernetes labels":   {configMapURN, &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{"metadata": obj{"labels": tags}})}, false, found},
		"no markers outside a family":    {petURN, &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{"tags": tags})}, false, nil},
		"no markers from its inputs":     {queueURN, &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{}), Inputs: toStruct(t, obj{"tags": tags})}, false, nil},
		"it is gone if it has no ID":     {queueURN, &rpc.ReadResponse{Properties: toStruct(t, obj{"name": "jobs"})}, true, nil},
		"it is gone if it has no state":  {queueURN, &rpc.ReadResponse{Id: "a"}, true, nil},
		"it exists with its state empty": {queueURN, &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{})}, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			seen := Observe(c.urn, c.live)
			require.Equal(t, c.gone, seen.Gone)
			if c.markers == nil {
				require.Empty(t, seen.Markers)
			} else {
				require.Equal(t, c.markers, seen.Markers)
			}
		})
	}
}

func TestAKubernetesObjectWithADeletionTimestampIsTerminating(t *testing.T) {
	with := func(metadata obj) *rpc.ReadResponse {
		return &rpc.ReadResponse{Id: "a", Properties: toStruct(t, obj{"metadata": metadata})}
	}
	require.True(t, IsTerminating(with(obj{"deletionTimestamp": "2026-01-01T00:00:00Z"})))
	require.False(t, IsTerminating(with(obj{"creationTimestamp": "2026-01-01T00:00:00Z"})))
	require.False(t, IsTerminating(&rpc.ReadResponse{}))
}

func TestAReadNamesItsResourceAsTheEnginesDoes(t *testing.T) {
	process := &fakeProcess{live: &rpc.ReadResponse{Id: "q-1"}}
	outputs, inputs := toStruct(t, obj{"arn": "a"}), toStruct(t, obj{"name": "jobs"})
	live, err := Read(t.Context(), process.connect, queueURN, "q-1", outputs, inputs)
	require.NoError(t, err)
	require.Same(t, process.live, live)
	require.Equal(t, &rpc.ReadRequest{
		Id: "q-1", Urn: string(queueURN), Name: "jobs", Type: "aws:sqs/queue:Queue", Properties: outputs, Inputs: inputs,
	}, process.read)
}

func TestAnObjectThatIsNotReadyIsReadLikeAnyOther(t *testing.T) {
	process := &fakeProcess{fails: map[string]error{"Read": initFailed(t, &rpc.ErrorResourceInitFailed{
		Id: "q-1", Properties: toStruct(t, obj{"arn": "a"}), Inputs: toStruct(t, obj{"name": "jobs"}),
	})}}
	live, err := Read(t.Context(), process.connect, queueURN, "q-1", nil, nil)
	require.NoError(t, err)
	require.Equal(t, "q-1", live.Id)
	require.Equal(t, obj{"arn": "a"}, live.Properties.AsMap())
	require.Equal(t, obj{"name": "jobs"}, live.Inputs.AsMap())
}

func TestAReadOfARecordedObjectNeverTakesAnErrorForAbsence(t *testing.T) {
	notFound := status.Error(codes.Unknown, "couldn't find resource")
	process := &fakeProcess{fails: map[string]error{"Read": notFound}}
	_, err := Read(t.Context(), process.connect, queueURN, "q-1", toStruct(t, obj{"arn": "a"}), nil)
	require.ErrorIs(t, err, notFound)
}

func TestAReadByIDSaysGoneOnlyIfItKnows(t *testing.T) {
	for name, c := range map[string]struct {
		urn     resource.URN
		message string
		gone    bool
	}{
		"a bridged provider finds nothing": {queueURN, "couldn't find resource page-404", true},
		"it may not be allowed to look":    {queueURN, "page-404 does not exist or you do not have access to it", false},
		"only the ID sounds like absence":  {queueURN, "reading page-404: rate exceeded", false},
		"the cloud cannot be reached":      {queueURN, "dial tcp: lookup sqs.invalid: no such host", false},
		"the provider is not bridged":      {configMapURN, "not found", false},
	} {
		t.Run(name, func(t *testing.T) {
			failure := status.Error(codes.Unknown, c.message)
			process := &fakeProcess{fails: map[string]error{"Read": failure}}
			live, err := ReadByID(t.Context(), process.connect, c.urn, "page-404")
			if c.gone {
				require.NoError(t, err)
				require.True(t, IsGone(live))
			} else {
				require.ErrorIs(t, err, failure)
			}
		})
	}
}

func TestAReadByIDSendsNoState(t *testing.T) {
	process := &fakeProcess{live: &rpc.ReadResponse{Id: "q-1", Properties: toStruct(t, obj{})}}
	live, err := ReadByID(t.Context(), process.connect, queueURN, "q-1")
	require.NoError(t, err)
	require.Same(t, process.live, live)
	require.Nil(t, process.read.Properties)
	require.Nil(t, process.read.Inputs)
}

func TestAReadFailsIfTheProviderCannotBeReached(t *testing.T) {
	_, err := ReadByID(t.Context(), cannotConnect, queueURN, "q-1")
	require.ErrorIs(t, err, errBroken)
}

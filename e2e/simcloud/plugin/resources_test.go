package plugin

import (
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

const (
	queue = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::jobs"
	topic = "urn:pulumi:dev::shop::aws:sns/topic:Topic::events"
)

func newServer(t *testing.T) *server { return &server{cloud: simcloud.Cloud(t.TempDir()), pkg: "aws"} }

func inputs(t *testing.T, fields map[string]any) *structpb.Struct {
	properties, err := structpb.NewStruct(fields)
	require.NoError(t, err)
	return properties
}

func TestOnlySomeCreatesAcceptANameThatIsTaken(t *testing.T) {
	s := newServer(t)
	create := func(urn string) error {
		_, err := s.Create(t.Context(), &rpc.CreateRequest{Urn: urn, Properties: inputs(t, map[string]any{"name": "taken"})})
		return err
	}
	require.NoError(t, create(queue))
	require.NoError(t, create(topic))
	assert.ErrorContains(t, create(queue), "AlreadyExists")
	assert.NoError(t, create(topic))
}

func TestWhatAFaultDoesToACreate(t *testing.T) {
	tags := map[string]string{"team": "a"}
	made := func(tags map[string]string) []simcloud.Object {
		return []simcloud.Object{{Kind: "aws_sqs_queue", ID: "jobs-1", Tags: tags}}
	}
	for _, c := range []struct {
		fault simcloud.Fault
		fails bool
		want  []simcloud.Object
	}{
		{fault: simcloud.Fault{Method: "Create", Effect: simcloud.Fail}, fails: true},
		{fault: simcloud.Fault{Method: "Create", Effect: simcloud.Fail, Name: "another"}, want: made(tags)},
		{fault: simcloud.Fault{Method: "Delete", Effect: simcloud.Fail}, want: made(tags)},
		{fault: simcloud.Fault{Method: "Create", Effect: simcloud.FailInit}, fails: true, want: made(tags)},
		{fault: simcloud.Fault{Method: "Create", Effect: simcloud.DropTags}, want: made(nil)},
		{fault: simcloud.Fault{Method: "Create", Effect: simcloud.DenyTags}, fails: true},
	} {
		s := newServer(t)
		require.NoError(t, s.cloud.SetRules(simcloud.Rules{Faults: []simcloud.Fault{c.fault}}))
		_, err := s.Create(t.Context(), &rpc.CreateRequest{Urn: queue, Properties: inputs(t, map[string]any{"tags": map[string]any{"team": "a"}})})
		assert.Equal(t, c.fails, err != nil, "%+v", c.fault)
		objects, err := s.cloud.Objects()
		require.NoError(t, err)
		assert.Equal(t, c.want, objects, "%+v", c.fault)
	}
}

func TestAZoneReplacesAnObjectAndAValueUpdatesIt(t *testing.T) {
	request := &rpc.DiffRequest{
		Urn: queue, Olds: inputs(t, map[string]any{"zone": "a", "value": "1"}), News: inputs(t, map[string]any{"zone": "b", "value": "2"}),
	}
	diff, err := newServer(t).Diff(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, []string{"zone", "value"}, diff.Diffs)
	assert.Equal(t, []string{"zone"}, diff.Replaces)

	request.IgnoreChanges = []string{"*"}
	diff, err = newServer(t).Diff(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, rpc.DiffResponse_DIFF_NONE, diff.Changes)
}

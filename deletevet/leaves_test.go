package deletevet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestLeavesObject(t *testing.T) {
	type properties = map[string]any
	for _, c := range []struct {
		pkg, terraformType string
		properties         properties
		leaves             bool
	}{
		{"aws", "aws_cloudwatch_log_group", properties{"skipDestroy": true}, true},
		{"aws", "aws_cloudwatch_log_group", properties{"skipDestroy": false}, false},
		{"aws", "aws_cloudwatch_log_group", properties{"skipDestroy": properties{"odd": true}}, false},
		{"aws", "aws_cloudwatch_log_group", properties{"preserve": true}, false},
		{"aws", "aws_cloudwatch_log_group", nil, false},
		{"aws", "aws_ecs_task_definition", properties{"skipDestroy": true}, true},
		{"aws", "aws_sqs_queue", properties{"skipDestroy": true}, false},
		{"aws", "aws_cloudfront_distribution", properties{"retainOnDelete": true}, true},
		{"aws", "aws_eks_addon", properties{"preserve": true}, true},
		{"gcp", "google_pubsub_topic", properties{"deletionPolicy": "ABANDON"}, true},
		{"gcp", "google_pubsub_topic", properties{"deletionPolicy": "DELETE"}, false},
		{"gcp", "google_kms_crypto_key", nil, true},
		{"azure", "azurerm_resource_group", properties{"deletionPolicy": "ABANDON"}, false},
	} {
		state, err := structpb.NewStruct(c.properties)
		require.NoError(t, err)
		leaves := LeavesObject(c.pkg, func() string { return c.terraformType }, func(name string) *structpb.Value { return state.Fields[name] })
		assert.Equal(t, c.leaves, leaves, "%s with %v", c.terraformType, c.properties)
	}
}

package recorded

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestWhatAQueryIsToAState(t *testing.T) {
	const token, address = "aws:sqs/queue:Queue", "urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"
	queue := &records.State{ResourceV3: apitype.ResourceV3{
		URN: address, Type: token, ID: "q-1", Outputs: map[string]any{"arn": "arn:q-1", "name": "orders-a1", "metadata": map[string]any{"name": "inner"}},
	}}
	for query, want := range map[string]string{
		"q-1": "id", "arn:q-1": "id", "orders": "name", "orders-a1": "name", "inner": "name", token: "type", "queue": "type", address: "urn",
		"q-": "", "Q-1": "", "sqs": "",
	} {
		require.Equal(t, want, MatchedBy(queue, query), query)
	}
}

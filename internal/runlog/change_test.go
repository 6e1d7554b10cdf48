package runlog

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestTwoRecordsMakeOneChangeOnlyIfTheyShareARename(t *testing.T) {
	stack := records.Stack{Project: "shop", Name: "dev"}
	recordOf := func(name string) *records.Record {
		urn := resource.NewURN("dev", "shop", "", "aws:sqs/queue:Queue", name)
		return &records.Record{Kind: records.KindResource, URN: urn, States: []*records.State{{ResourceV3: apitype.ResourceV3{URN: urn}}}}
	}
	gone, made := recordOf("old"), recordOf("new")
	gone.MovedTo, gone.MoveID = made.URN, "first"
	pairs := map[string]Pair{gone.KeyIn(stack): {Old: gone}, made.KeyIn(stack): {New: made}}
	require.Equal(t, map[Operation]int{Create: 1, Delete: 1}, Count(changesIn(stack, pairs)))
	made.MovesIn = []string{"first"}
	require.Equal(t, map[Operation]int{Rename: 1}, Count(changesIn(stack, pairs)))
}

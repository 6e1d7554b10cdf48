package released

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestTheNoteOfAnAzureObjectIsFoundInAnyLetterCase(t *testing.T) {
	const group = "azure:core/resourceGroup:ResourceGroup"
	dev := records.Stack{Project: "shop", Name: "dev"}
	for _, id := range []string{"/subscriptions/S/resourceGroups/G", "/SUBSCRIPTIONS/s/resourcegroups/g"} {
		require.Equal(t, noteKey(dev, group, "/subscriptions/s/resourcegroups/g"), noteKeys(dev, group, id)[0], id)
	}
	const asTheReleaseWroteIt = "/providers/Microsoft.Management/managementGroups/G"
	require.Contains(t, noteKeys(dev, group, asTheReleaseWroteIt), dev.Key(records.KindReleased, group+" "+asTheReleaseWroteIt))
	require.Len(t, noteKeys(dev, "aws:sqs/queue:Queue", "Jobs"), 1, "most objects cost one read")
}

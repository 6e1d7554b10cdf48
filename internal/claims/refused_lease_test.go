package claims_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// A run that is refused a lease gets a new ID. The operation that it was beginning has the old one, and must not be taken
// for a part of a refresh and dropped: the engine would go on to call the provider for a record that is not reserved.
func TestAnUpdateThatIsRefusedItsLeaseIsAConflict(t *testing.T) {
	store := withSite(t)
	first := read(t, store)
	create(t, first, "jobs", "jobs-1")
	first.Release(t.Context())

	updating := read(t, store)
	updating.SetFromUpdate()
	require.NoError(t, read(t, store).Exclusive(t.Context()))

	key := keyOf(resource.NewURN("dev", "shop", site.Type(), "aws:sqs/queue:Queue", "jobs"))
	begun := *updating.Stored(key)
	begun.Pending = []records.Operation{{Type: apitype.OperationTypeUpdating, Resource: begun.States[0], Run: updating.RunID()}}
	updating.Stage(key, &begun)
	err := updating.Commit(t.Context())
	require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
}

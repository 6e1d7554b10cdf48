package claims_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// overtaken lets something happen just before the first update of a resource's record.
type overtaken struct {
	stores.Store
	meanwhile func()
}

func (s *overtaken) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if strings.Contains(key, "/resources/") && s.meanwhile != nil {
		s.meanwhile()
		s.meanwhile = nil
	}
	return s.Store.Update(ctx, key, body, seen)
}

func TestACommandThatHasTheStackToItselfSeesAPausedRunsLastWrite(t *testing.T) {
	store, ctx := withSite(t), t.Context()
	urn := resource.NewURN("dev", "shop", site.Type(), "aws:sqs/queue:Queue", "late")
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, Parent: site, ID: "made"}}
	paused, begun, result := read(t, store), recordOf(urn), recordOf(urn)
	begun.Pending = []records.Operation{{Type: apitype.OperationTypeCreating, Resource: state, Run: paused.RunID()}}
	result.States = []*records.State{state}
	paused.Stage(keyOf(urn), begun)
	require.NoError(t, paused.Commit(ctx))
	leaseKey := stack.Key(records.KindRun, paused.RunID())
	lease, err := store.Get(ctx, leaseKey)
	require.NoError(t, err)
	require.NoError(t, store.Delete(ctx, leaseKey, lease.Version))

	command := read(t, &overtaken{Store: store, meanwhile: func() {
		paused.Stage(keyOf(urn), result)
		require.NoError(t, paused.Commit(ctx))
	}})
	require.NoError(t, command.Exclusive(ctx))
	require.Equal(t, result.States, command.Stored(keyOf(urn)).States)
}

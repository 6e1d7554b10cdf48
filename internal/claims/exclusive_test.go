package claims_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// updatesThrough has check decide whether each update reaches the store.
type updatesThrough struct {
	stores.Store
	check func(body []byte) error
}

func (s updatesThrough) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if err := s.check(body); err != nil {
		return "", err
	}
	return s.Store.Update(ctx, key, body, seen)
}

func TestTheRecordsThatAKilledImportHasAnnouncedCostNoListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 20
		stageAll := func(l *claims.Ledger) {
			for i := range count {
				record := recordOf(resource.NewURN("dev", "shop", "", site.Type(), fmt.Sprint("site", i)))
				record.States = []*records.State{{ResourceV3: apitype.ResourceV3{URN: record.URN, Type: site.Type()}}}
				l.Stage(keyOf(record.URN), record)
			}
		}
		store := memstore.New()
		killed := read(t, updatesThrough{store, func([]byte) error { return errors.New("the process is dead") }})
		require.NoError(t, killed.Exclusive(t.Context()))
		stageAll(killed)
		require.Error(t, killed.Commit(t.Context()))

		var listings atomic.Int32
		next := read(t, storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
			if request.Operation == "list" && strings.HasSuffix(request.Key, "/resources/") {
				listings.Add(1)
			}
			return send(ctx)
		}))
		require.Len(t, next.ResourcesWithClaims(), count)
		stageAll(next)
		require.NoError(t, next.Commit(t.Context()))
		require.Len(t, read(t, store).Keys(records.KindResource), count)
		require.Zero(t, listings.Load())
	})
}

func TestARecordWithNoRoomForAnAnnouncementCanStillBeRemoved(t *testing.T) {
	store := withSite(t)
	l := read(t, updatesThrough{store, func(body []byte) error {
		if bytes.Contains(body, []byte(`"withdraws"`)) {
			return stores.ErrTooLarge
		}
		return nil
	}})
	require.NoError(t, l.Exclusive(t.Context()))
	l.Stage(keyOf(site), nil)
	require.NoError(t, l.Commit(t.Context()))
	require.Empty(t, read(t, store).Keys(records.KindResource))
}

package claims_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

func TestSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), memstore.New()
		put := func(key, body string) stores.Version {
			version, err := store.Create(ctx, key, []byte(body))
			require.NoError(t, err)
			return version
		}
		find := func() *claims.DamageReport {
			found, err := claims.FindDamage(ctx, store, stack, claims.Options{})
			require.NoError(t, err)
			return found
		}
		live := read(t, store)
		require.NoError(t, live.Exclusive(ctx))
		torn := put(keyOf(site), "{")
		require.True(t, refusal.Is(find().SetAside(ctx, nil), refusal.RecordConflict), "another run is at work")
		live.Release(ctx)

		stale := find()
		_, err := store.Update(ctx, keyOf(site), []byte("{ again"), torn)
		require.NoError(t, err)
		require.ErrorIs(t, stale.SetAside(ctx, nil), stores.ErrConflict, "the key has changed since it was read")

		newer := put(stack.Prefix()+"novelty", `{"format": 99}`)
		_, err = claims.FindDamage(ctx, store, stack, claims.Options{})
		require.True(t, refusal.Is(err, refusal.NewerRecordFormat))
		require.NoError(t, store.Delete(ctx, stack.Prefix()+"novelty", newer))

		bodies := map[string]string{keyOf(site): "{ again", stack.Key(records.KindRun, "x"): "", stack.Key(records.KindReleased, "y"): "[]"}
		put(stack.Key(records.KindRun, "x"), "")
		put(stack.Key(records.KindReleased, "y"), "[]")
		found, began := find(), time.Now()
		require.Len(t, found.Damage, len(bodies))
		require.Contains(t, found.Damage[0].Cause, "invalid character")
		put(found.Damage[0].Aside, bodies[found.Damage[0].Key])
		require.NoError(t, found.SetAside(ctx, nil), "a copy that a killed attempt made will do")
		require.GreaterOrEqual(t, time.Since(began), lease.Timeout)
		for _, damage := range found.Damage {
			kept, err := store.Get(ctx, damage.Aside)
			require.NoError(t, err)
			require.Equal(t, bodies[damage.Key], string(kept.Body))
		}
		require.Empty(t, find().Damage)
		read(t, store)
	})
}

func TestARenameIsSkippedWhole(t *testing.T) {
	saved := protocol.UnstoredChanges{Changes: []protocol.Change{{Key: "new"}, {Key: "old", MovesTo: "new"}, {Key: "other"}}}
	for _, key := range []string{"old", "new"} {
		rest, err := saved.Without([]string{key})
		require.NoError(t, err)
		require.Equal(t, []protocol.Change{{Key: "other"}}, rest.Changes)
	}
	_, err := saved.Without([]string{"typo"})
	require.ErrorContains(t, err, "no entry")
}

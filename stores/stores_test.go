package stores_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/stores"
)

func TestCheckKey(t *testing.T) {
	for key, valid := range map[string]bool{
		"a": true, "a/b": true, ".pulumi/meta.yaml": true, "a/..b": true, "with space/ünï": true,
		"": false, ".": false, "..": false, "a/../b": false, "a/./b": false, "/a": false, "a/": false, "a//b": false, "\xff": false,
	} {
		require.Equal(t, valid, stores.CheckKey(key) == nil, "%q", key)
	}
}

func TestLostRace(t *testing.T) {
	for err, want := range map[error]bool{
		stores.ErrConflict: true, stores.ErrOvertaken: true, fmt.Errorf("key: %w", stores.ErrConflict): true,
		nil: false, stores.ErrNotFound: false, stores.ErrNotDurable: false, stores.ErrTooLarge: false,
	} {
		require.Equal(t, want, stores.LostRace(err), "%v", err)
	}
}

func TestWithinSeesOnlyItsOwnKeys(t *testing.T) {
	ctx, whole := t.Context(), memstore.New()
	for _, key := range []string{"k", "parts/k"} {
		_, err := whole.Create(ctx, key, []byte("outside"))
		require.NoError(t, err)
	}
	part := stores.Within(whole, "part/")
	_, err := part.Get(ctx, "k")
	require.ErrorIs(t, err, stores.ErrNotFound)

	version, err := part.Create(ctx, "k", []byte("first"))
	require.NoError(t, err)
	version, err = part.Update(ctx, "k", []byte("second"), version)
	require.NoError(t, err)
	object, err := whole.Get(ctx, "part/k")
	require.NoError(t, err)
	require.Equal(t, "second", string(object.Body))

	entries, err := part.List(ctx, "")
	require.NoError(t, err)
	require.Equal(t, []stores.Entry{{Key: "k", Version: version}}, entries)

	require.NoError(t, part.Delete(ctx, "k", version))
	entries, err = whole.List(ctx, "")
	require.NoError(t, err)
	require.Len(t, entries, 2)
}

package host

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/stores"
)

func TestWhichWritesCountAsAChange(t *testing.T) {
	const record = ".pulumi/records/stacks/shop/dev/resources/a"
	for name, c := range map[string]struct {
		key    string
		err    error
		counts bool
	}{
		"a record":               {record, nil, true},
		"a checkpoint":           {".pulumi/stacks/shop/dev.json", nil, true},
		"a write with no answer": {record, errors.New("timed out"), true},
		"a lost reply":           {record, errors.Join(stores.ErrConflict, stores.ErrOvertaken), true},
		"a conflict":             {record, stores.ErrConflict, false},
		"a read-only store":      {record, refusal.New(refusal.ContractRefused, "no"), false},
		"a lease":                {".pulumi/records/runs/shop/dev/1", nil, false},
		"an entry in the log":    {".pulumi/records/log/shop/dev/1", nil, false},
	} {
		var counter writeCounter
		store := counter.watch(storeio.Wrap(nil, func(context.Context, storeio.Request, func(context.Context) error) error { return c.err }))
		_, _ = store.Get(t.Context(), c.key)
		require.False(t, counter.hasWritten(), name)
		_, err := store.Create(t.Context(), c.key, nil)
		require.Equal(t, c.err, err, name)
		require.Equal(t, c.counts, counter.hasWritten(), name)
	}
}

package claims

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestTheDebugLogSaysWhyAndShowsNoContent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const secret = "hunter2"
		var log strings.Builder
		ctx, store, key := t.Context(), memstore.New(), keyFor("a")
		start := func() *Ledger {
			l, err := Read(ctx, store, testStack, Options{Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
			require.NoError(t, err)
			return l
		}
		version := func(size float64) *records.Record {
			return withState(queue("a"), func(s *records.State) { s.ID, s.Outputs = secret, map[string]any{"password": secret, "size": size} })
		}
		commit := func(l *Ledger, record *records.Record) error {
			l.Stage(key, record)
			return l.Commit(ctx)
		}
		logged := func(parts ...string) {
			t.Helper()
			for _, part := range parts {
				require.Contains(t, log.String(), part)
			}
			require.NotContains(t, log.String(), secret)
			log.Reset()
		}

		first := start()
		require.NoError(t, commit(first, version(1)))
		logged(`"took a lease" run=`+first.RunID(), `"wrote a record" record=`+key, "written=1")
		require.NoError(t, commit(first, version(1)))
		logged("written=0 removed=0 unchanged=1")
		updating := version(1)
		updating.Pending = []records.Operation{{Type: apitype.OperationTypeUpdating, Resource: updating.States[0], Run: first.RunID()}}
		require.NoError(t, commit(first, updating))
		logged(`"reserved a record" record=`+key, "reserved=1")

		refresh := start()
		refresh.SetFromUpdate()
		require.NoError(t, commit(refresh, version(2)))
		refresh.Release(ctx)
		logged("gave way")

		second := start()
		require.True(t, refusal.Is(commit(second, nil), refusal.RecordConflict))
		second.Release(ctx)
		logged("waiting for another run", "is alive", "why=RecordConflictError other="+first.RunID())

		// Leave the first run's lease as a kill would: in the store, with nobody to renew it.
		first.lease.Release(ctx)
		leaseOfFirst := &records.Record{Kind: records.KindRun, Name: first.RunID(), Runner: &records.Runner{}}
		body, err := leaseOfFirst.Encode()
		require.NoError(t, err)
		_, err = store.Create(ctx, leaseOfFirst.KeyIn(testStack), body)
		require.NoError(t, err)
		store.AroundWrite = func(at string, apply func() error) error {
			if at == keyFor("b") {
				return errors.New("the store quotes " + secret)
			}
			return apply()
		}
		third := start()
		defer third.Release(ctx)
		third.Stage(keyFor("b"), queue("b"))
		require.ErrorContains(t, commit(third, nil), secret)
		logged(`take over its reservations" other=`+first.RunID()+" silence=20s", `"removed a record" record=`+key, `why="a request failed"`, "unwritten=1")
	})
}

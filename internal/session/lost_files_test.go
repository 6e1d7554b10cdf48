package session_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// missing stands for a file that is removed.
const missing = "(missing)"

func overwrite(t *testing.T, store *memstore.Store, key, body string) {
	if object, err := store.Get(t.Context(), key); err == nil {
		require.NoError(t, store.Delete(t.Context(), key, object.Version))
	}
	if body != missing {
		_, err := store.Create(t.Context(), key, []byte(body))
		require.NoError(t, err)
	}
}

func changeQueues(t *testing.T, store *memstore.Store, objects *cloud) error {
	p := program{resources: []spec{{key: "a", name: "a", value: 1}, {key: "b", name: "b"}}}
	return (&engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: sessionOn(store), cloud: objects}).run(p)
}

func TestWholeRecordsAreEnoughToOpenAStack(t *testing.T) {
	t.Parallel()
	checkpoint, secrets := diy.CheckpointKey(stack), diy.RecordsPrefix+stack.Key(records.KindSecrets, "")
	const tags, meta = ".pulumi/stacks/shop/dev.pulumi-tags", ".pulumi/meta.yaml"
	for name, damage := range map[string]map[string]string{
		"no checkpoint":                 {checkpoint: missing},
		"an empty checkpoint":           {checkpoint: ""},
		"half a checkpoint":             {checkpoint: `{"version": 3, "checkp`},
		"empty tags":                    {tags: ""},
		"other tags":                    {tags: `{"tags": [1]}`},
		"an empty meta.yaml":            {meta: "", checkpoint: missing},
		"a damaged meta.yaml":           {meta: "{{", checkpoint: missing},
		"no secrets record":             {secrets: missing},
		"no secrets and no checkpoint":  {secrets: missing, checkpoint: missing, meta: missing},
		"no secrets and half of others": {secrets: missing, checkpoint: "{", tags: "{", meta: "{"},
	} {
		t.Run(name, func(t *testing.T) {
			store, objects := twoQueues(t)
			want := exported(t, store, stack)
			for key, body := range damage {
				overwrite(t, store, key, body)
			}
			writes := store.Writes()
			_, err := sessionOn(store).Store.Describe(t.Context(), stack)
			require.NoError(t, err)
			require.Equal(t, want, exported(t, store, stack))
			listed, err := sessionOn(store).Stacks.List(t.Context(), "")
			require.NoError(t, err)
			require.Len(t, listed, 1)
			require.Equal(t, 4, listed[0].Resources)
			overview, err := sessionOn(store).Stacks.Overview(t.Context())
			require.NoError(t, err)
			require.Len(t, overview.Stacks, 1)
			require.Empty(t, overview.Stacks[0].Problems)
			require.ErrorIs(t, sessionOn(store).Stacks.CreateStack(t.Context(), stack, nil), stacks.ErrExists)
			require.Equal(t, writes, store.Writes(), "a reader repairs nothing")

			ejected := store.Clone()
			_, err = sessionOn(ejected).Stacks.Eject(t.Context(), protocol.HandoverRequest{Stack: stack})
			require.NoError(t, err)
			require.Equal(t, want, exported(t, ejected, stack))

			require.NoError(t, changeQueues(t, store, objects))
			written, err := diy.New(store).Checkpoint(t.Context(), stack)
			require.NoError(t, err)
			require.True(t, written.Ours)
			require.Contains(t, keysOf(t, store), secrets)
		})
	}
}

func TestADamagedCheckpointThatStockPulumiMayHaveWrittenIsLeftAlone(t *testing.T) {
	t.Parallel()
	store, objects := twoQueues(t)
	want := exported(t, store, stack)
	require.NoError(t, diy.New(store).UnlockForStock(t.Context(), stack))
	overwrite(t, store, diy.CheckpointKey(stack), `{"version": 3, "checkp`)
	writes := store.Writes()
	require.Equal(t, want, exported(t, store, stack))
	err := changeQueues(t, store, objects)
	require.True(t, refusal.Is(err, refusal.StockCheckpoint), "%v", err)
	require.Equal(t, writes, store.Writes())

	// With no records, the checkpoint is all that there is of the stack.
	keptByStock := memstore.New()
	overwrite(t, keptByStock, diy.CheckpointKey(stack), "")
	require.ErrorContains(t, sessionOn(keptByStock).Stacks.CreateStack(t.Context(), stack, nil), "read the checkpoint")
}

// Wherever a move was killed, setting its damaged record aside leads to the same end as finishing it would have.
func TestADamagedHandoverIsResolved(t *testing.T) {
	t.Parallel()
	ctx, ours := context.Background(), deployedStack(t)
	keptByStock, renamed := ours.Clone(), records.Stack{Project: "shop", Name: "prod"}
	_, err := sessionOn(keptByStock).Stacks.Eject(ctx, protocol.HandoverRequest{Stack: stack})
	require.NoError(t, err)
	file, err := keptByStock.Get(ctx, diy.CheckpointKey(stack))
	require.NoError(t, err)
	carryOut := func(store *memstore.Store, command string) (err error) {
		switch s := sessionOn(store); {
		case command == "plunge stack rename --stack organization/shop/dev organization/shop/prod":
			err = s.Stacks.Rename(ctx, stack, renamed)
		case strings.HasPrefix(command, "plunge stack adopt --stack organization/shop/dev --file "):
			_, err = s.Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: stack, File: file.Body, FileName: "state.json"})
		case command == "plunge stack adopt --stack organization/shop/dev":
			_, err = s.Stacks.Adopt(ctx, protocol.HandoverRequest{Stack: stack})
		case command == "eject":
			_, err = s.Stacks.Eject(ctx, protocol.HandoverRequest{Stack: stack})
		default:
			err = errors.New("an unknown command: " + command)
		}
		return err
	}
	for _, c := range []struct {
		from    *memstore.Store
		command string
		damaged records.Stack
	}{
		{keptByStock, "plunge stack adopt --stack organization/shop/dev", stack},
		{memstore.New(), "plunge stack adopt --stack organization/shop/dev --file state.json", stack},
		{ours, "eject", stack},
		{ours, "plunge stack rename --stack organization/shop/dev organization/shop/prod", stack},
		{ours, "plunge stack rename --stack organization/shop/dev organization/shop/prod", renamed},
	} {
		t.Run(c.command+" "+c.damaged.Name, func(t *testing.T) {
			whole, resolved := c.from.Clone(), 0
			require.NoError(t, carryOut(whole, c.command))
			for killAfter := range int32(whole.Writes() - c.from.Writes()) {
				synctest.Test(t, func(t *testing.T) {
					store := c.from.Clone()
					var writes atomic.Int32
					store.AroundWrite = func(_ string, apply func() error) error {
						if writes.Add(1) > killAfter {
							return errCrashed
						}
						return apply()
					}
					_ = carryOut(store, c.command)
					store.AroundWrite = nil
					key := diy.RecordsPrefix + c.damaged.Key(records.KindHandover, "")
					if _, err := store.Get(ctx, key); err != nil {
						return
					}
					overwrite(t, store, key, "{")
					damage, err := sessionOn(store).Stacks.SetAside(ctx, protocol.AsideRequest{Stack: c.damaged})
					require.NoError(t, err, "after %d writes", killAfter)
					_, err = sessionOn(store).Stacks.SetAside(ctx, protocol.AsideRequest{Stack: c.damaged, Confirmed: damage})
					require.NoError(t, err, "after %d writes", killAfter)
					checkOneOwner(t, store.Clone(), renamed)

					if object, err := store.Get(ctx, key); err == nil {
						handover, err := records.Decode(c.damaged, c.damaged.Key(records.KindHandover, ""), object.Body)
						require.NoError(t, err)
						require.NoError(t, carryOut(store, handover.Name), "after %d writes", killAfter)
					}
					// Where the move had not got far, it is undone. Nothing is lost either way.
					to := stack
					if strings.Contains(c.command, "rename") {
						to = renamed
					}
					if err := carryOut(store, c.command); !errors.Is(err, stacks.ErrNotFound) && !errors.Is(err, stacks.ErrExists) {
						require.NoError(t, err, "after %d writes", killAfter)
					}
					require.Equal(t, exported(t, whole, to), exported(t, store, to), "after %d writes", killAfter)
					resolved++
				})
			}
			require.NotZero(t, resolved)
		})
	}
}

func TestAnInterruptedAdoptionIsNotFinishedWithoutItsCheckpoint(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store := deployedStack(t)
		want := exported(t, store, stack)
		_, err := sessionOn(store).Stacks.Eject(t.Context(), protocol.HandoverRequest{Stack: stack})
		require.NoError(t, err)
		checkpoint, err := store.Get(t.Context(), diy.CheckpointKey(stack))
		require.NoError(t, err)
		adopt := func() error {
			_, err := sessionOn(store).Stacks.Adopt(t.Context(), protocol.HandoverRequest{Stack: stack})
			return err
		}
		store.AroundWrite = func(key string, apply func() error) error {
			if strings.Contains(key, "/resources/") {
				return errCrashed
			}
			return apply()
		}
		require.Error(t, adopt())
		store.AroundWrite = nil

		overwrite(t, store, diy.CheckpointKey(stack), "{")
		require.True(t, refusal.Is(adopt(), refusal.HandoverRefused))
		overwrite(t, store, diy.CheckpointKey(stack), string(checkpoint.Body))
		require.NoError(t, adopt())
		require.Equal(t, want, exported(t, store, stack))
	})
}

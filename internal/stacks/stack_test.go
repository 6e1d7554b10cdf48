package stacks_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

func TestAStackExistsWhileItHasACheckpointOrRecords(t *testing.T) {
	t.Parallel()
	const resources = recordsPrefix + "resources/"
	for name, c := range map[string]struct {
		lost []string
		want error
	}{
		"only a checkpoint":     {lost: []string{recordsPrefix}},
		"only a secrets record": {lost: []string{checkpointKey, resources}},
		"only a resource":       {lost: []string{checkpointKey, secretsKey}},
		"only the lock":         {lost: []string{checkpointKey, recordsPrefix}, want: stacks.ErrNotFound},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.deploy(queue("a"))
			w.remove(c.lost...)
			_, err := w.command().Open(w.ctx, dev)
			require.ErrorIs(t, err, c.want)
			_, err = w.command().Describe(w.ctx, dev)
			require.ErrorIs(t, err, c.want)
		})
	}
}

func TestAStackThatCannotBeReadIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	runInWorld(t, "a damaged checkpoint and no records", func(t *testing.T, w *world) {
		w.put(checkpointKey, halfAFile)
		_, err := w.command().Open(w.ctx, dev)
		require.ErrorContains(t, err, "read the checkpoint")
	})
	runInWorld(t, "the old layout of Pulumi's DIY backend", func(t *testing.T, w *world) {
		w.put(".pulumi/stacks/dev.json", "{}")
		_, err := w.command().Open(w.ctx, dev)
		requireRefusal(t, refusal.LegacyLayout, err)
	})
	for name, failing := range map[string]string{"checkpoint": checkpointKey, "secrets record": secretsKey, "tags": tagsKey} {
		runInWorld(t, "a failed read of the "+name, func(t *testing.T, w *world) {
			w.deploy(queue("a"))
			w.remove(checkpointKey)
			w.before = func(request storeio.Request) error {
				if request.Key == failing {
					return errDown
				}
				return nil
			}
			_, err := w.command().Describe(w.ctx, dev)
			require.ErrorIs(t, err, errDown)
		})
	}
}

func TestDamagedFilesBesideWholeRecordsGiveOnlyAWarning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ key, body string }{
		"half a checkpoint":    {checkpointKey, halfAFile},
		"tags that are no map": {tagsKey, `{"tags": [1]}`},
		"empty tags":           {tagsKey, ""},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.deploy(queue("a"))
			w.put(c.key, c.body)
			writes, store := w.files.Writes(), w.command()
			tags, err := store.Describe(w.ctx, dev)
			require.NoError(t, err)
			require.Empty(t, tags)
			require.Len(t, store.Report.Outcome().Warnings, 1)
			require.Contains(t, store.Report.Outcome().Warnings[0], c.key)
			require.Equal(t, []resource.URN{queueURN("a")}, w.storedURNs())
			require.Equal(t, writes, w.files.Writes())
		})
	}
}

func TestLostSecretsSettingsAreTakenOnlyFromAFileThatDecryptsEverySecret(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inOutput, inResource string
		refused              refusal.Name
	}{
		"both decrypt":                 {"own", "own", ""},
		"a stack output does not":      {"other", "own", refusal.SecretsMismatch},
		"a resource's secret does not": {"own", "a", refusal.SecretsMismatch},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			state := queue("a")
			state.Inputs = map[string]any{"password": secret(c.inResource, "1")}
			w.deploy(root(map[string]any{"token": secret(c.inOutput, "2")}), state)
			w.remove(checkpointKey, secretsKey)
			writes := w.files.Writes()
			stack, err := w.command().Open(w.ctx, dev)
			requireRefusal(t, c.refused, err)
			if err == nil {
				require.Equal(t, "own", saltOf(stack.Keys.SecretsProvider))
			}
			stack, err = w.command().OpenWithoutKey(w.ctx, dev)
			require.NoError(t, err)
			require.Nil(t, stack.Keys.SecretsProvider)
			require.Equal(t, writes, w.files.Writes())
		})
	}
}

func TestASecretsMismatchGivesTheStacksOwnSettings(t *testing.T) {
	t.Parallel()
	cloud := &apitype.SecretsProvidersV1{Type: "cloud", State: []byte(`{"url": "awskms://alias/shop", "encryptedkey": "a2V5"}`)}
	for want, provider := range map[string]*apitype.SecretsProvidersV1{
		"encryptionsalt: own": passphrase("own"),
		"secretsprovider: awskms://alias/shop\n  encryptedkey: a2V5": cloud,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.stockWrites(records.Snapshot{Secrets: provider})
			require.Contains(t, w.open().SecretsMismatch("this run").Fix, want)
		})
	}
}

func TestDescribeTellsTheJobOfTheSecretsProviderAndObeysItsRefusal(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy()
		store := w.command()
		w.job.onOpened = errDown
		_, err := store.DescribeOnce(w.ctx, dev)
		require.ErrorIs(t, err, errDown)
		w.job.onOpened = nil
		for range 2 {
			_, err = store.DescribeOnce(w.ctx, dev)
			require.NoError(t, err)
		}
		require.Equal(t, []string{"own", "own"}, w.job.opened, "once for the refusal, and once for both calls after it")
	})
}

func TestTagsAreSetOnlyOnAStackThatExistsAndAreSeenAtOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		store, want := w.command(), stacks.Tags{"team": "a"}
		require.ErrorIs(t, store.SetTags(w.ctx, dev, want), stacks.ErrNotFound)
		require.Empty(t, w.contents(""))
		w.deploy()
		_, err := store.Describe(w.ctx, dev)
		require.NoError(t, err)
		require.NoError(t, store.SetTags(w.ctx, dev, want))
		tags, err := store.DescribeOnce(w.ctx, dev)
		require.NoError(t, err)
		require.Equal(t, want, tags)
	})
}

func TestAnUpdateReusesTheDescribedCheckpointOnlyWhileTheRecordsAgree(t *testing.T) {
	t.Parallel()
	described := func(w *world) *stacks.Store {
		w.deploy(queue("a"))
		store := w.command()
		_, err := store.Describe(w.ctx, dev)
		require.NoError(w.t, err)
		return store
	}
	runInWorld(t, "it is reused once, with the key of the secrets record", func(t *testing.T, w *world) {
		store := described(w)
		w.putRecord(&records.Record{Kind: records.KindSecrets, Secrets: passphrase("newer")})
		var reads atomic.Int32
		w.before = func(request storeio.Request) error {
			if request.Key == checkpointKey {
				reads.Add(1)
			}
			return nil
		}
		for want := range int32(2) {
			stack, err := store.OpenForUpdate(w.ctx, dev)
			require.NoError(t, err)
			require.Equal(t, "newer", saltOf(stack.Keys.SecretsProvider))
			require.Equal(t, want, reads.Load())
		}
	})
	runInWorld(t, "the stack has been removed", func(t *testing.T, w *world) {
		store := described(w)
		w.remove("")
		_, err := store.OpenForUpdate(w.ctx, dev)
		require.ErrorIs(t, err, stacks.ErrNotFound)
	})
	runInWorld(t, "the stack is being ejected", func(t *testing.T, w *world) {
		store := described(w)
		w.beginMove(stacks.Ejection(dev))
		w.stockWrites(holding(queue("a")))
		stack, err := store.OpenForUpdate(w.ctx, dev)
		require.NoError(t, err)
		require.True(t, stack.KeptByStock())
	})
}

func TestASnapshotWithAMissingReferenceStillHasEveryResource(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		dependent := queue("b")
		dependent.Dependencies = []resource.URN{queueURN("a")}
		w.deploy(queue("a"), dependent)
		w.remove(recordsPrefix + "resources/a-")
		snapshot, err := w.open().Snapshot()
		requireRefusal(t, refusal.MissingReference, err)
		require.Equal(t, []resource.URN{queueURN("b")}, urnsOf(snapshot))
		require.Equal(t, "own", saltOf(snapshot.Secrets))
	})
}

func TestTakeExclusiveSeesWhatHappenedSinceTheStackWasRead(t *testing.T) {
	t.Parallel()
	runInWorld(t, "a resource was created", func(t *testing.T, w *world) {
		w.deploy()
		stack, other := w.open(), w.open()
		w.commit(other, queue("a"))
		other.Ledger.Release(w.ctx)
		require.NoError(t, stack.TakeExclusive(w.ctx))
		require.True(t, stack.HasStates())
	})
	runInWorld(t, "a move was begun", func(t *testing.T, w *world) {
		w.deploy()
		stack, other := w.open(), w.open()
		require.NoError(t, other.BeginMove(w.ctx, stacks.Ejection(dev)))
		other.Ledger.Release(w.ctx)
		err := stack.TakeExclusive(w.ctx)
		requireRefusal(t, refusal.HandoverRefused, err)
		require.ErrorContains(t, err, "plunge stack eject --stack organization/shop/dev")
	})
}

func TestARemovalThatIsCutShortKeepsTheKeyAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	const neighbour = ".pulumi/records/stacks/shop/dev2/secrets"
	for isFinished, allowed := false, int32(0); !isFinished; allowed++ {
		inWorld(t, func(t *testing.T, w *world) {
			w.deploy(root(map[string]any{"url": "a"}), queue("a"))
			w.putRecord(&records.Record{Kind: records.KindConfig})
			w.put(tagsKey, "{}")
			w.put(neighbour, "another stack's")
			stack := w.open()
			require.NoError(t, stack.TakeExclusive(w.ctx))
			var deletes atomic.Int32
			w.before = func(request storeio.Request) error {
				if request.Operation == "delete" && !strings.Contains(request.Key, "/runs/") && deletes.Add(1) > allowed {
					return errDown
				}
				return nil
			}
			err := stack.Remove(w.ctx)
			stack.Ledger.Release(w.ctx)
			w.before = nil
			if isFinished = deletes.Load() <= allowed; isFinished {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, errDown)
				require.Contains(t, w.contents(""), secretsKey, "after %d deletes", allowed)
				stack = w.open()
				require.NoError(t, stack.TakeExclusive(w.ctx))
				require.NoError(t, stack.Remove(w.ctx))
				stack.Ledger.Release(w.ctx)
			}
			w.remove(".pulumi/records/log/")
			require.Equal(t, map[string]string{".pulumi/meta.yaml": "version: 1\n", neighbour: "another stack's"}, w.contents(""))
		})
		if t.Failed() {
			return
		}
	}
}

// useCluster makes the store a split one, whose records are in a new, empty cluster that takes up to 2000 bytes in each.
func (w *world) useCluster() {
	w.backend = diy.NewSplit(w.files, memstore.New(), func(record []byte) bool { return len(record) <= 2000 })
}

func TestADeployedStackWithNoRecordsInTheClusterIsRefused(t *testing.T) {
	t.Parallel()
	inWrongCluster := func(w *world, states ...*records.State) {
		w.useCluster()
		w.deploy(states...)
		w.open()
		w.useCluster()
	}
	runInWorld(t, "by an ordinary command", func(t *testing.T, w *world) {
		inWrongCluster(w, root(nil))
		store := w.command()
		_, err := store.Describe(w.ctx, dev)
		require.NoError(t, err)
		_, err = store.OpenForUpdate(w.ctx, dev)
		requireRefusal(t, refusal.MissingRecords, err)
	})
	runInWorld(t, "but not by one that repairs it", func(t *testing.T, w *world) {
		inWrongCluster(w, root(nil))
		w.settings.AllowsMissingReferences = true
		require.Len(t, w.open().Store.Report.Outcome().Warnings, 1)
	})
	runInWorld(t, "nor if it was never deployed", func(t *testing.T, w *world) {
		inWrongCluster(w)
		require.NoError(t, w.open().CheckRecordsAreHere(w.ctx))
	})
	runInWorld(t, "nor if it has just been ejected", func(t *testing.T, w *world) {
		inWrongCluster(w, root(nil))
		stack, err := w.command().OpenToInspect(w.ctx, dev)
		require.NoError(t, err)
		requireRefusal(t, refusal.MissingRecords, stack.CheckRecordsAreHere(w.ctx))
		w.stockWrites(holding(root(nil)))
		require.NoError(t, stack.CheckRecordsAreHere(w.ctx))
	})
}

func TestCheckFitsNamesEachRecordThatIsTooLarge(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		large, half := strings.Repeat("x", 2000), strings.Repeat("x", 1200)
		big := queue("big")
		big.Inputs = map[string]any{"policy": large}
		tooLarge := holding(root(map[string]any{"page": large}), big, queue("small"))
		tooLarge.Extensions = map[string]any{"extension": large}
		w.deploy()
		require.NoError(t, w.open().CheckFits(&tooLarge), "a bucket has no limit")

		w.useCluster()
		eachFits := holding(root(map[string]any{"a": half, "b": half}))
		require.NoError(t, w.open().CheckFits(&eachFits))
		var refused *refusal.Error
		require.ErrorAs(t, w.open().CheckFits(&tooLarge), &refused)
		require.Equal(t, refusal.RecordTooLarge, refused.Name)
		var subjects []string
		for _, item := range refused.Items {
			subjects = append(subjects, item.Subject)
		}
		require.ElementsMatch(t, []string{"page", "extension", string(big.URN)}, subjects)
	})
}

func TestAStackThatWasEjectedSinceItWasReadIsNotTaken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(root(nil), queue("a"))
		stack := w.open()
		w.stockWrites(holding(root(nil), queue("a")))
		w.remove(diy.RecordsPrefix)
		defer stack.Ledger.Release(t.Context())
		requireRefusal(t, refusal.RecordConflict, stack.TakeExclusive(t.Context()))
	})
}

func TestAStackWhoseRemovalEndsWhileItIsOpenedIsNotFound(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy()
		require.NoError(t, w.backend.Remove(w.ctx, dev))
		w.open()
		w.before = func(request storeio.Request) error {
			if request.Operation == "list" && strings.HasSuffix(request.Key, dev.Prefix()) {
				w.remove(secretsKey)
			}
			return nil
		}
		_, err := w.command().Open(w.ctx, dev)
		require.ErrorIs(t, err, stacks.ErrNotFound)
	})
}

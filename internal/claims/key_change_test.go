package claims_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

func TestASwitchOfKeyThatIsOnItsWayCannotLandDuringALaterRun(t *testing.T) {
	oldKey, newKey := &apitype.SecretsProvidersV1{Type: "passphrase"}, &apitype.SecretsProvidersV1{Type: "cloud"}
	key := stack.Key(records.KindSecrets, "")
	for name, begin := range map[string]func(*claims.Ledger) error{
		"an update": func(l *claims.Ledger) error {
			l.Stage(stack.Key(records.KindConfig, ""), &records.Record{Kind: records.KindConfig})
			return l.Commit(t.Context())
		},
		"a command that has the stack to itself": func(l *claims.Ledger) error { return l.Exclusive(t.Context()) },
	} {
		for _, landsFirst := range []bool{false, true} {
			store := memstore.New()
			changing := read(t, store)
			require.NoError(t, changing.Exclusive(t.Context()))
			changing.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: oldKey})
			require.NoError(t, changing.Commit(t.Context()))

			var land func() error
			isAnnounced := false
			store.AroundWrite = func(written string, apply func() error) error {
				if written == key && isAnnounced {
					land = apply
					return errors.New("the store did not answer")
				}
				isAnnounced = isAnnounced || written == key
				return apply()
			}
			require.Error(t, changing.SwitchKey(t.Context(), newKey, records.NewKeyChange(oldKey, nil)))
			changing.Release(t.Context())

			// The switch lands either just before the later run's write of the secrets record, or after that run has begun.
			store.AroundWrite = func(written string, apply func() error) error {
				if written == key && landsFirst {
					require.NoError(t, land(), name)
				}
				return apply()
			}
			later := read(t, store)
			if err := begin(later); landsFirst {
				require.True(t, refusal.Is(err, refusal.RecordConflict), "%s: %v", name, err)
			} else {
				require.NoError(t, err, name)
				require.ErrorIs(t, land(), stores.ErrConflict, name)
				now := read(t, store).Stored(key)
				require.Equal(t, oldKey.Type, now.Secrets.Type, name)
				require.False(t, now.KeyChangeAnnounced, name)
			}
			later.Release(t.Context())
		}
	}
}

// A destroy that is killed near its end can leave an output whose root has gone.
func TestAnOutputWithNoRootDoesNotHoldUpASwitchOfKey(t *testing.T) {
	store := memstore.New()
	oldKey, newKey := &apitype.SecretsProvidersV1{Type: "passphrase"}, &apitype.SecretsProvidersV1{Type: "cloud"}
	for _, record := range []*records.Record{{Kind: records.KindSecrets, Secrets: oldKey}, {Kind: records.KindOutput, Name: "url", Value: "left over"}} {
		body, err := record.Encode()
		require.NoError(t, err)
		_, err = store.Create(t.Context(), record.KeyIn(stack), body)
		require.NoError(t, err)
	}
	l := read(t, store)
	require.NoError(t, l.Exclusive(t.Context()))
	require.NoError(t, l.SwitchKey(t.Context(), newKey, records.NewKeyChange(oldKey, nil)))
	require.Equal(t, newKey.Type, read(t, store).Stored(stack.Key(records.KindSecrets, "")).Secrets.Type)
}

// No reservation covers the outputs or the configuration, so a takeover does not keep such a write from landing.
func TestARunThatHasBeenTakenOverStoresNoMoreSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, key := memstore.New(), stack.Key(records.KindConfig, "")
		paused := read(t, store)
		paused.Stage(key, &records.Record{Kind: records.KindConfig})
		require.NoError(t, paused.Commit(t.Context()))
		defer paused.Release(t.Context())

		own, err := store.Get(t.Context(), stack.Key(records.KindRun, paused.RunID()))
		require.NoError(t, err)
		require.NoError(t, store.Delete(t.Context(), stack.Key(records.KindRun, paused.RunID()), own.Version))
		time.Sleep(lease.Timeout)

		paused.Stage(key, &records.Record{Kind: records.KindConfig, Config: map[string]apitype.ConfigValue{"shop:token": {String: "old", Secret: true}}})
		err = paused.Commit(t.Context())
		require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
		require.Empty(t, read(t, store).Stored(key).Ciphertexts())
	})
}

func TestASecretThatAPausedRunAddsNeverStaysUnderTheOldKey(t *testing.T) {
	oldKey, newKey := &apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"old"}`)}, &apitype.SecretsProvidersV1{Type: "cloud"}
	secretsKey, configKey := stack.Key(records.KindSecrets, ""), stack.Key(records.KindConfig, "")
	for name, wakesAt := range map[string]int{"before the announcement": 1, "before the switch": 2} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memstore.New()
				paused := read(t, store)
				paused.Stage(secretsKey, &records.Record{Kind: records.KindSecrets, Secrets: oldKey})
				require.NoError(t, paused.Commit(t.Context()))

				pausedLease := stack.Key(records.KindRun, paused.RunID())
				wake, ended, writes := make(chan struct{}), make(chan struct{}), 0
				store.AroundWrite = func(key string, apply func() error) error {
					switch key {
					case configKey:
						<-wake
					case secretsKey:
						if writes++; writes == wakesAt {
							close(wake)
							<-ended
						}
					}
					return apply()
				}
				go func() {
					defer close(ended)
					paused.Stage(configKey, &records.Record{Kind: records.KindConfig, Config: map[string]apitype.ConfigValue{"shop:token": {String: "old", Secret: true}}})
					_ = paused.Commit(t.Context())
					paused.Release(t.Context())
				}()
				synctest.Wait()
				own, err := store.Get(t.Context(), pausedLease)
				require.NoError(t, err)
				require.NoError(t, store.Delete(t.Context(), pausedLease, own.Version))
				time.Sleep(lease.Timeout)

				changing := read(t, store)
				require.NoError(t, changing.Exclusive(t.Context()))
				err = changing.SwitchKey(t.Context(), newKey, records.NewKeyChange(oldKey, nil))
				changing.Release(t.Context())

				now := read(t, store)
				if wakesAt == 1 {
					require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
					require.Equal(t, oldKey.Type, now.Stored(secretsKey).Secrets.Type)
					return
				}
				require.NoError(t, err)
				require.Nil(t, now.Stored(configKey))
			})
		})
	}
}

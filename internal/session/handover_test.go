package session_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func sessionOn(store *memstore.Store) *session.Session { return newSession(store, protocol.Settings{}) }

func deployedStack(t *testing.T) *memstore.Store {
	store := newStack(t)
	p := program{outputs: map[string]any{"out": "x"}, resources: []spec{
		{key: "a", name: "a", component: true}, {key: "b", name: "b", parent: "a"}, {key: "c", name: "c", deps: []string{"b"}},
	}}
	require.NoError(t, (&engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: sessionOn(store), cloud: newCloud()}).run(p))
	return store
}

func exported(t *testing.T, store *memstore.Store, name records.Stack) []string {
	snapshot, err := sessionOn(store).Stacks.Export(t.Context(), name)
	require.NoError(t, err)
	return contents(convert[*apitype.DeploymentV3](snapshot))
}

func keysOf(t *testing.T, store *memstore.Store) (keys []string) {
	entries, err := store.List(t.Context(), "")
	require.NoError(t, err)
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

// A handover that is killed after any write leaves the state readable and whole, and can be run again.
func TestHandoversSurviveAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	ours := deployedStack(t)
	want := exported(t, ours, stack)
	keptByStock, renamed := ours.Clone(), records.Stack{Project: "shop", Name: "prod"}
	eject := func(s *session.Session) error {
		_, err := s.Stacks.Eject(context.Background(), protocol.HandoverRequest{Stack: stack})
		return err
	}
	require.NoError(t, eject(sessionOn(keptByStock)))
	checkpoint, err := keptByStock.Get(t.Context(), diy.CheckpointKey(stack))
	require.NoError(t, err)
	adopt := func(file []byte) func(*session.Session) error {
		return func(s *session.Session) error {
			_, err := s.Stacks.Adopt(context.Background(), protocol.HandoverRequest{Stack: stack, File: file, FileName: "state.json"})
			return err
		}
	}

	for name, c := range map[string]struct {
		from *memstore.Store
		to   records.Stack
		do   func(*session.Session) error
	}{
		"adopt":        {keptByStock, stack, adopt(nil)},
		"adopt --file": {memstore.New(), stack, adopt(checkpoint.Body)},
		"eject":        {ours, stack, eject},
		"rename": {ours, renamed, func(s *session.Session) error {
			if err := s.Stacks.Rename(context.Background(), stack, renamed); !errors.Is(err, stacks.ErrNotFound) {
				return err
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			whole := c.from.Clone()
			require.NoError(t, c.do(sessionOn(whole)))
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
					_ = c.do(sessionOn(store))
					if store.AroundWrite = nil; name == "adopt" || name == "eject" {
						require.Equal(t, want, exported(t, store, stack), "after %d writes", killAfter)
					}
					checkOneOwner(t, store.Clone(), renamed)

					err := c.do(sessionOn(store))
					// A rename that had only its empty old stack left to remove is over.
					if !errors.Is(err, stacks.ErrExists) {
						require.NoError(t, err, "after %d writes", killAfter)
						// Nothing stands in for the dead run's lease until another run needs to write, and that run has its entry in the log.
						dead := func(key string) bool {
							return strings.Contains(key, "/runs/") || strings.Contains(key, "/log/") || strings.HasSuffix(key, "shop/dev/plunge.json")
						}
						require.Equal(t, slices.DeleteFunc(keysOf(t, whole), dead), slices.DeleteFunc(keysOf(t, store), dead), "after %d writes", killAfter)
					}
					require.Equal(t, exported(t, whole, c.to), exported(t, store, c.to), "after %d writes", killAfter)
				})
			}
		})
	}
}

// checkOneOwner wants at most one of stock Pulumi, the stack and its new name able to change the objects.
func checkOneOwner(t *testing.T, store *memstore.Store, renamed records.Stack) {
	var owners []string
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.PreviewUpdate}
	request.JournalVersion = 1
	for _, name := range []records.Stack{stack, renamed} {
		if _, base, err := sessionOn(store).Runs.Begin(t.Context(), name, request); err == nil && len(base.Resources) > 0 {
			require.Len(t, base.Resources, 5, "a run would start from part of the state")
			owners = append(owners, name.String())
		}
	}
	checkpoint, err := diy.New(store).Checkpoint(t.Context(), stack)
	require.NoError(t, err)
	if _, standing, _ := diy.New(store).Locks(t.Context(), stack); checkpoint != nil && !standing && len(checkpoint.Snapshot.Resources) > 0 {
		owners = append(owners, "stock")
	}
	require.LessOrEqual(t, len(owners), 1, owners)
}

func TestAdoptRefusesAndChangesNothing(t *testing.T) {
	t.Parallel()
	const root = `{"urn": "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev", "type": "pulumi:pulumi:Stack"`
	const secret = `, "outputs": {"a": {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "x"}}`
	withRecords := deployedStack(t)
	for want, c := range map[string]struct {
		store      *memstore.Store
		deployment string
	}{
		"pending operations":  {memstore.New(), `"resources": [` + root + `}], "pending_operations": [{"type": "creating", "resource": ` + root + `}}]`},
		"only Pulumi Cloud":   {memstore.New(), `"secrets_providers": {"type": "service", "state": {"url": "x"}}, "resources": [` + root + secret + `}]`},
		"it does not have":    {memstore.New(), `"resources": [` + root + `, "parent": "urn:pulumi:dev::shop::a:b:C::gone"}]`},
		"two live states":     {memstore.New(), `"resources": [` + root + `}, ` + root + `}]`},
		"that of stack prod":  {memstore.New(), `"resources": [` + strings.Replace(root, ":dev:", ":prod:", 1) + `}]`},
		"has records already": {withRecords, `"resources": [` + root + `}]`},
		"another secrets key": {newStack(t), `"secrets_providers": {"type": "passphrase", "state": {"salt": "v1:other"}}, "resources": [` + root + `}]`},
	} {
		before := c.store.Writes()
		_, err := sessionOn(c.store).Stacks.Adopt(t.Context(), protocol.HandoverRequest{Stack: stack, File: []byte(`{"version": 3, "deployment": {` + c.deployment + `}}`)})
		refused, ok := errors.AsType[*refusal.Error](err)
		require.True(t, ok, "%s: %v", want, err)
		require.Contains(t, refused.Cause, want)
		require.NotEmpty(t, refused.Fix)
		require.Equal(t, before, c.store.Writes(), want)
	}
}

// Real states, from PLUNGE_PUBLIC_DATA, come back equal from both an adoption and an ejection.
func TestPublicStatesComeBackEqual(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(rig.Data(t, "PLUNGE_PUBLIC_DATA"), "state", "*.json"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			body, err := os.ReadFile(path)
			require.NoError(t, err)
			source, err := diy.ParseState(t.Context(), body)
			require.NoError(t, err)
			store := memstore.New()
			request := protocol.HandoverRequest{File: body, FileName: path}
			// A checkpoint is adopted where it lies.
			if first := source.Resources[0].URN; strings.Contains(path, "checkpoint") {
				request = protocol.HandoverRequest{Stack: records.Stack{Project: string(first.Project()), Name: string(first.Stack())}}
				_, err := store.Create(t.Context(), diy.CheckpointKey(request.Stack), body)
				require.NoError(t, err)
			}
			plan, err := sessionOn(store).Stacks.Adopt(t.Context(), request)
			require.NoError(t, err)

			want := convert[map[string]any](source)
			// Pulumi's own reading of the file, where its version needs no upgrade, is the measure.
			if raw := convert[map[string]any](json.RawMessage(body)); raw["deployment"] != nil {
				want = convert[map[string]any](convert[apitype.DeploymentV3](raw["deployment"]))
			}
			same := func(snapshot *records.Snapshot) {
				got := convert[map[string]any](snapshot)
				if plan.PlaintextSecrets > 0 {
					// Secrets that came in the clear are under the stack's key now.
					require.NotContains(t, string(convert[json.RawMessage](got)), `"plaintext"`)
					got = decrypted(got).(map[string]any)
				}
				if plan.PlaintextSecrets > 0 || snapshot.Secrets != nil && snapshot.Secrets.Type == "passphrase" && source.Secrets == nil ||
					source.Secrets != nil && source.Secrets.Type == "b64" {
					got["secrets_providers"] = want["secrets_providers"]
					maps.DeleteFunc(got, func(_ string, value any) bool { return value == nil })
				}
				if childrenFirst(source) {
					// No engine accepts that order now, so it is not kept.
					require.ElementsMatch(t, want["resources"], got["resources"])
					got["resources"] = want["resources"]
				}
				require.Equal(t, want, got)
			}
			adopted, err := sessionOn(store).Stacks.Export(t.Context(), plan.Stack)
			require.NoError(t, err)
			same(adopted)

			_, err = sessionOn(store).Stacks.Eject(t.Context(), protocol.HandoverRequest{Stack: plan.Stack})
			require.NoError(t, err)
			checkpoint, err := diy.New(store).Checkpoint(t.Context(), plan.Stack)
			require.NoError(t, err)
			require.False(t, checkpoint.Ours)
			same(checkpoint.Snapshot)
			for _, key := range keysOf(t, store) {
				require.NotContains(t, strings.Replace(key, "/records/log/", "", 1), "/records/")
			}
		})
	}
}

func childrenFirst(snapshot *records.Snapshot) bool {
	earlier := map[string]bool{"": true}
	return slices.ContainsFunc(snapshot.Resources, func(state *records.State) bool {
		earlier[string(state.URN)] = true
		return !earlier[string(state.Parent)]
	})
}

// decrypted undoes the test agent's encryption.
func decrypted(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if ciphertext, ok := value["ciphertext"].(string); ok {
			plaintext, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(ciphertext, "#0"))
			delete(value, "ciphertext")
			value["plaintext"] = string(plaintext)
		}
		for _, member := range value {
			decrypted(member)
		}
	case []any:
		for _, element := range value {
			decrypted(element)
		}
	}
	return value
}

package stacks_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// These are the keys of stack shop/dev, as docs/formats.md gives them.
const (
	checkpointKey = ".pulumi/stacks/shop/dev.json"
	tagsKey       = ".pulumi/stacks/shop/dev.pulumi-tags"
	standingLock  = ".pulumi/locks/organization/shop/dev/plunge.json"
	stockLock     = ".pulumi/locks/organization/shop/dev/1234.json"
	recordsPrefix = ".pulumi/records/stacks/shop/dev/"
	secretsKey    = recordsPrefix + "secrets"
	identityKey   = ".pulumi/plunge-store.json"
)

const halfAFile = `{"version": 3, "checkp`

var (
	dev  = records.Stack{Project: "shop", Name: "dev"}
	prod = records.Stack{Project: "shop", Name: "prod"}

	errDown = errors.New("the store is down")
)

func passphrase(salt string) *apitype.SecretsProvidersV1 {
	return &apitype.SecretsProvidersV1{Type: "passphrase", State: json.RawMessage(`{"salt":"` + salt + `"}`)}
}

func saltOf(provider *apitype.SecretsProvidersV1) string { return secrecy.KeySettingsOf(provider).Salt }

// secret returns a stored secret that [job] decrypts only with the passphrase of that salt.
func secret(salt, plaintext string) map[string]any {
	return map[string]any{sig.Key: sig.Secret, "ciphertext": salt + ":" + plaintext}
}

// job stands for the job and its terminal.
type job struct {
	// saltInFile is the salt in the stack's configuration file.
	saltInFile string
	// opened lists the salts that StackOpened was told of, and onOpened is its answer.
	opened   []string
	onOpened error
}

func (j *job) StackOpened(_ context.Context, _ records.Stack, secrets apitype.SecretsProvidersV1) error {
	j.opened = append(j.opened, saltOf(&secrets))
	return j.onOpened
}

func (j *job) NewSecrets(context.Context, records.Stack) (apitype.SecretsProvidersV1, error) {
	return *passphrase(j.saltInFile), nil
}

func (*job) Encrypt(_ context.Context, secrets apitype.SecretsProvidersV1, plaintext string) (string, error) {
	return saltOf(&secrets) + ":" + plaintext, nil
}

func (*job) Decrypt(_ context.Context, secrets apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	if plaintext, ok := strings.CutPrefix(ciphertext, saltOf(&secrets)+":"); ok {
		return plaintext, nil
	}
	return "", errors.New("incorrect passphrase")
}

func (*job) Notify(context.Context, string)   {}
func (*job) Progress(context.Context, string) {}

// world is one store in memory, and what the commands on it are started with.
type world struct {
	t        *testing.T
	ctx      context.Context
	files    *memstore.Store
	backend  diy.Backend
	job      *job
	settings protocol.Settings
	serves   func(records.Stack) bool
	// before, if set, is called ahead of each request of a command. Its error fails the request.
	before func(storeio.Request) error
}

// inWorld runs a test on an empty store, with a fake clock.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		test(t, &world{
			t: t, ctx: t.Context(), files: files, backend: diy.New(files).WithLocation("here"), job: &job{saltInFile: "own"},
			serves: func(records.Stack) bool { return true },
		})
	})
}

func runInWorld(t *testing.T, name string, test func(*testing.T, *world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { inWorld(t, test) })
}

// command returns the store as a new command sees it.
func (w *world) command() *stacks.Store {
	backend := w.backend.WrapAll(func(store stores.Store) stores.Store {
		return storeio.Wrap(store, func(ctx context.Context, request storeio.Request, send func(context.Context) error) error {
			if w.before != nil {
				if err := w.before(request); err != nil {
					return err
				}
			}
			return send(ctx)
		})
	})
	quiet := slog.New(slog.DiscardHandler)
	return stacks.NewStore(backend, stacks.Options{
		Job: w.job, Settings: w.settings, Report: outcome.New(w.job, func(error) {}, quiet), Log: quiet,
		Check: func(stack records.Stack) error {
			if !w.serves(stack) {
				return access.Rights{Within: access.Stacks{"none/none"}}.RefuseStack(stack)
			}
			return nil
		},
	})
}

// open opens dev in a new command.
func (w *world) open() *stacks.Stack {
	w.t.Helper()
	stack, err := w.command().Open(w.ctx, dev)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { stack.Ledger.Release(context.WithoutCancel(w.ctx)) })
	return stack
}

// deploy creates dev as plunge keeps it, with those states.
func (w *world) deploy(states ...*records.State) {
	w.t.Helper()
	require.NoError(w.t, w.backend.Publish(w.ctx, dev, nil, &records.Snapshot{Secrets: passphrase("own")}))
	stack := w.open()
	require.NoError(w.t, stack.PrepareToChange(w.ctx))
	w.commit(stack, states...)
	require.NoError(w.t, stack.Publish(w.ctx))
	stack.Ledger.Release(w.ctx)
}

// commit writes the records of those states, and leaves the stack's others.
func (w *world) commit(stack *stacks.Stack, states ...*records.State) {
	w.t.Helper()
	stack.StageResources(changesOf(states...), stacks.Origin{LastRecord: stack.Record})
	require.NoError(w.t, stack.Ledger.Commit(w.ctx))
}

func (w *world) beginMove(move stacks.Move) {
	w.t.Helper()
	w.putRecord(move.Record())
}

// stockWrites writes dev's checkpoint as stock Pulumi would.
func (w *world) stockWrites(snapshot records.Snapshot) {
	w.t.Helper()
	require.NoError(w.t, w.backend.HandBack(w.ctx, dev, w.checkpoint(), &snapshot))
}

func (w *world) checkpoint() *diy.Checkpoint {
	w.t.Helper()
	checkpoint, err := w.backend.Checkpoint(w.ctx, dev)
	require.NoError(w.t, err)
	return checkpoint
}

func (w *world) put(key, body string) {
	w.t.Helper()
	w.remove(key)
	_, err := w.files.Create(w.ctx, key, []byte(body))
	require.NoError(w.t, err)
}

func (w *world) putRecord(record *records.Record) {
	w.t.Helper()
	body, err := record.Encode()
	require.NoError(w.t, err)
	w.put(diy.RecordsPrefix+record.KeyIn(dev), string(body))
}

// remove deletes every key that has one of the prefixes.
func (w *world) remove(prefixes ...string) {
	w.t.Helper()
	for _, prefix := range prefixes {
		entries, err := w.files.List(w.ctx, prefix)
		require.NoError(w.t, err)
		for _, entry := range entries {
			require.NoError(w.t, w.files.Delete(w.ctx, entry.Key, entry.Version))
		}
	}
}

// contents returns the body of every key that has the prefix.
func (w *world) contents(prefix string) map[string]string {
	w.t.Helper()
	entries, err := w.files.List(w.ctx, prefix)
	require.NoError(w.t, err)
	all := map[string]string{}
	for _, entry := range entries {
		object, err := w.files.Get(w.ctx, entry.Key)
		require.NoError(w.t, err)
		all[entry.Key] = string(object.Body)
	}
	return all
}

// storedURNs lists the resources that a new command finds in dev.
func (w *world) storedURNs() []resource.URN {
	w.t.Helper()
	snapshot, err := w.open().Snapshot()
	require.NoError(w.t, err)
	return urnsOf(snapshot)
}

func urnsOf(snapshot *records.Snapshot) (urns []resource.URN) {
	for _, state := range snapshot.Resources {
		urns = append(urns, state.URN)
	}
	return urns
}

func root(outputs map[string]any) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: dev.RootURN(), Type: resource.RootStackType, Outputs: outputs}}
}

func queueURN(name string) resource.URN {
	return resource.URN("urn:pulumi:dev::shop::aws:sqs/queue:Queue::" + name)
}

func queue(name string) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: queueURN(name), Type: "aws:sqs/queue:Queue", Custom: true, ID: resource.ID(name + "-1"),
	}}
}

func creating(name string) []records.Operation {
	return []records.Operation{{Type: apitype.OperationTypeCreating, Resource: queue(name)}}
}

func holding(states ...*records.State) records.Snapshot {
	return records.Snapshot{Secrets: passphrase("own"), Resources: states}
}

func changesOf(states ...*records.State) map[resource.URN]journal.Resource {
	changed := map[resource.URN]journal.Resource{}
	for _, state := range states {
		changed[state.URN] = journal.Resource{States: []*records.State{state}}
	}
	return changed
}

// requireRefusal checks that err is the refusal of that name, or is nil if the name is empty.
func requireRefusal(t *testing.T, want refusal.Name, err error) {
	t.Helper()
	if want == "" {
		require.NoError(t, err)
		return
	}
	require.True(t, refusal.Is(err, want), "want %s, got: %v", want, err)
}

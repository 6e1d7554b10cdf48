// Package stacks opens the stacks of one store for one command, and stages and publishes changes to them.
//
// It must not know any provider, or which update is running.
//
// # The two parts of a stack
//
// A store is a Pulumi DIY backend, such as a bucket. plunge keeps a stack's state there in records: one small JSON file
// for each resource and each output, and a few for the stack as a whole. Package claims reads and writes them. Beside
// them are the files by which stock Pulumi, meaning `pulumi` run without plunge, knows the stack: a checkpoint with
// only the stack's outputs, its tags, and a standing lock, which stays between runs to keep stock Pulumi off. Package
// diy reads and writes those. This package keeps the two parts in step, and refuses to change a stack whose state stock
// Pulumi holds.
//
// # Changing a stack
//
// A command reads the stack with [Store.Open], and calls [Stack.PrepareToChange]. It stages changes in memory with
// [Stack.StageResources], and writes them by committing [Stack.Ledger]. Then [Stack.Publish] copies the outputs into
// the checkpoint, and [Stack.End] finishes the command's entry in the log and releases the ledger.
//
// # Terms
//
//   - The job is the side of plunge that runs `pulumi`, and has the project's files and the secrets key. This package
//     runs on the other side, the host, which has the store. The host is either the same process or the daemon,
//     plunged.
//   - An object is the thing in a cloud that a resource stands for. Its markers are the tags or labels that plunge puts
//     on it, to say which store, stack and resource own it.
//   - A checkpoint is "ours" if plunge wrote it, and a stack is if its state is in records.
//   - A move, or handover, takes a whole stack to or from stock Pulumi, or to another name. See [Move].
package stacks

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// The errors that the Pulumi CLI knows by their HTTP status.
var (
	// ErrNotFound reports a stack or an update that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists reports the creation of a stack that exists.
	ErrExists = errors.New("already exists")
	// ErrHasResources reports the unforced removal of a stack that is not empty.
	ErrHasResources = errors.New("the stack still has resources")
)

// Job is what the host asks of the process that runs `pulumi`, which alone has a stack's configuration file and its
// secrets key.
type Job interface {
	keyring.Crypter
	// StackOpened tells the job of a stack's secrets provider before the CLI reads the stack's state, so that the job can
	// get the key ready. An error stops the CLI from using the stack.
	StackOpened(ctx context.Context, stack records.Stack, secrets apitype.SecretsProvidersV1) error
	// NewSecrets returns the secrets provider in a stack's configuration file, or else makes a new passphrase provider.
	NewSecrets(ctx context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error)
}

// Options are what a [Store] needs of its command.
type Options struct {
	Job      Job
	Settings protocol.Settings
	Report   *outcome.Reporter
	Log      *slog.Logger
	// Check refuses a stack that the command may not open: one that its grant does not have, or that its project keeps in another
	// store. If it is nil, the command may open any.
	Check func(records.Stack) error
	// ReadsOutputs reports whether the command may read the outputs of a stack of this store that Check refuses. It may be nil.
	ReadsOutputs func(records.Stack) bool
}

// Store is a store as one command uses it. It is safe for concurrent use.
type Store struct {
	Options
	// Backend has the records, and stock Pulumi's files. It refuses the records of any stack that is not served.
	Backend diy.Backend

	identity      identity
	cachedHeaders parallel.Map[records.Stack, cachedHeader]
	ahead         ahead
}

// NewStore returns a store for one command.
func NewStore(backend diy.Backend, options Options) *Store {
	s := &Store{Options: options}
	if s.Check == nil {
		s.Check = func(records.Stack) error { return nil }
	}
	backend = backend.WrapAll(func(store stores.Store) stores.Store { return storeio.Wrap(store, s.ahead.dropOnWrite) })
	s.Backend = backend.WrapRecords(func(store stores.Store) stores.Store { return storeio.Wrap(store, s.sendIfServed) })
	return s
}

// List returns the served stacks of one project, or of all projects if that is empty.
func (s *Store) List(ctx context.Context, project string) ([]records.Stack, error) {
	names, err := s.Backend.Stacks(ctx, project, func(name records.Stack) bool {
		// See [Store.findSecrets]. A stack whose records cannot be read is listed all the same.
		hasStates, err := claims.HasStates(ctx, s.Backend.Records(), name)
		return hasStates || err != nil
	})
	return slices.DeleteFunc(names, func(name records.Stack) bool { return !s.Serves(name) }), err
}

// ReadRecord reads one record of a stack from the store, without opening the stack. It returns nil if there is none.
// name tells the records of one kind apart, as a resource's URN does. It is "" for a kind of which a stack has only
// one.
func (s *Store) ReadRecord(ctx context.Context, stack records.Stack, kind records.Kind, name string) (*records.Record, error) {
	return claims.ReadOne(ctx, s.Backend.Records(), stack, stack.Key(kind, name))
}

// Owners returns the rules by which the command decides whether an object belongs to a stack. They have the store's ID
// only if [Store.LoadID] has succeeded before this call.
func (s *Store) Owners(name records.Stack) owners.Rules {
	return owners.Rules{
		Stack: name, StoreID: s.ID(),
		TakeFromStore: s.Settings.TakeFromStore, NoMarkers: s.Settings.NoMarkers, RecordOwned: s.Settings.RecordOwned,
	}
}

// Manifest returns the manifest for a checkpoint that is written now.
func (s *Store) Manifest() apitype.ManifestV1 {
	manifest := apitype.ManifestV1{Time: time.Now(), Version: s.Settings.CLIVersion}
	manifest.Magic = manifest.NewMagic()
	return manifest
}

// Package stacks opens the stacks of one store for one command, and stages and publishes changes to them.
//
// A stack in the store has two parts. Its records, which package claims reads and writes, hold its state. Beside them are
// the files by which stock Pulumi knows it, which package diy reads and writes: a checkpoint with only the stack's outputs,
// its tags, and a lock that keeps stock Pulumi off. This package keeps the two in step, and refuses a stack whose state stock
// Pulumi holds.
//
// It must not know any provider, or which update is running.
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

// Job does what needs the stack's configuration file or its key, which only the job has.
type Job interface {
	keyring.Crypter
	// StackOpened tells the job of a stack's secrets provider before the CLI looks for it.
	StackOpened(ctx context.Context, stack records.Stack, secrets apitype.SecretsProvidersV1) error
	// NewSecrets returns the secrets provider in a stack's configuration file, or else makes the default one.
	NewSecrets(ctx context.Context, stack records.Stack) (apitype.SecretsProvidersV1, error)
}

// Options are what a [Store] needs of its command.
type Options struct {
	Job      Job
	Settings protocol.Settings
	Report   *outcome.Reporter
	Log      *slog.Logger
	// Serves reports whether the command may read or change a stack. A plunged can be limited to some.
	Serves func(records.Stack) bool
}

// Store is a store as one command uses it. It is safe for concurrent use.
type Store struct {
	Options
	// Backend has the records, and stock Pulumi's files. It refuses the records of any stack that is not served.
	Backend diy.Backend

	identity      identity
	cachedHeaders parallel.Map[records.Stack, cachedHeader]
}

// NewStore returns a store for one command.
func NewStore(backend diy.Backend, options Options) *Store {
	s := &Store{Options: options}
	s.Backend = backend.WrapRecords(func(store stores.Store) stores.Store { return storeio.Wrap(store, s.checkKey) })
	return s
}

// List returns the served stacks of one project, or of all projects if that is empty.
func (s *Store) List(ctx context.Context, project string) ([]records.Stack, error) {
	names, err := s.Backend.Stacks(ctx, project)
	return slices.DeleteFunc(names, func(name records.Stack) bool { return !s.Serves(name) }), err
}

// ReadRecord reads one record of a stack from the store, without opening the stack. It returns nil if there is none.
// name is the resource's URN, or "" for a kind of which a stack has only one.
func (s *Store) ReadRecord(ctx context.Context, stack records.Stack, kind records.Kind, name string) (*records.Record, error) {
	return claims.ReadOne(ctx, s.Backend.Records(), stack, stack.Key(kind, name))
}

// Owners returns the rules by which the command judges the objects of a stack. They have the store's ID only
// once [Store.LoadID] has succeeded.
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

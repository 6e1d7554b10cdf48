package stacks

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Stack is one stack, as a command has read it.
//
// Its ledger, and so most of its methods, are for one goroutine at a time. Any goroutine may use Name, Keys, Store,
// [Stack.Owners], [Stack.Advice], [Stack.ResourceKey], [Stack.ReadRecord] and the ledger's Confirm.
type Stack struct {
	Name  records.Stack
	Store *Store
	// Ledger has the records, and the changes to them that are yet to be written.
	Ledger *claims.Ledger
	Keys   *keyring.Keyring
	// Checkpoint is what stock Pulumi sees. It is nil if it has been lost or is damaged, and the records still make a stack.
	Checkpoint *diy.Checkpoint

	damagedCheckpoints []diy.DamagedCheckpoint
}

// Open reads a stack and all its records.
func (s *Store) Open(ctx context.Context, name records.Stack) (*Stack, error) {
	stack, err := s.OpenWithoutKey(ctx, name)
	if err != nil {
		return stack, err
	}
	return stack, stack.recoverSecrets(ctx)
}

// OpenWithoutKey is [Store.Open] for a command that needs no secret, and so works even if the secrets settings are lost.
func (s *Store) OpenWithoutKey(ctx context.Context, name records.Stack) (*Stack, error) {
	header, err := s.ReadHeader(ctx, name)
	if err != nil {
		return nil, err
	}
	stack, err := s.OpenAs(ctx, header)
	if err != nil {
		return nil, err
	}
	// A command that repairs a stack is the way out of this refusal, so it gets only a warning.
	if err = stack.CheckRecordsAreHere(ctx); s.Settings.Repairing && refusal.Is(err, refusal.MissingRecords) {
		s.Report.Warn("%v", err)
		return stack, nil
	}
	return stack, err
}

// OpenToInspect reads a stack in whatever state it is, for a command that only reports on it.
// OpenToInspect reads a stack in whatever state it is.
func (s *Store) OpenToInspect(ctx context.Context, name records.Stack) (*Stack, error) {
	if err := name.Check(); err != nil {
		return nil, err
	}
	h, err := s.ReadHeader(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return nil, errors.New("there is no stack " + name.String() + " in this store; `plunge status --all` lists those that there are")
	}
	if err != nil {
		return nil, err
	}
	return s.OpenAs(ctx, h)
}

// OpenAs reads the records of a stack whose header is at hand, and makes no checks. The stack need not exist.
func (s *Store) OpenAs(ctx context.Context, header *Header) (_ *Stack, err error) {
	stack := &Stack{
		Name: header.Name, Store: s, Keys: keyring.New(s.Job, header.Secrets),
		Checkpoint: header.Checkpoint, damagedCheckpoints: header.damagedCheckpoints,
	}
	// The ledger outlives the request that opened it.
	detached := context.WithoutCancel(ctx)
	stack.Ledger, err = claims.Read(ctx, s.Backend.Records(), stack.Name, claims.Options{
		Decrypt: stack.Keys.Decrypter(detached), Runner: s.Settings.Runner, Fits: s.Backend.Limit(), Log: s.Log,
		Notify:   func(text string) { s.Report.Notify(detached, text) },
		Progress: func(text string) { s.Report.Progress(detached, text) },
		Cache:    s.Backend.Cache().Stack(stack.Name.String()),
	})
	return stack, err
}

// Owners returns the rules by which the command judges the stack's objects.
func (s *Stack) Owners() owners.Rules { return s.Store.Owners(s.Name) }

// Advice spells commands for the stack.
func (s *Stack) Advice() advice.Commands { return advice.For(s.Owners()) }

// ResourceKey returns the key of a resource's record.
func (s *Stack) ResourceKey(urn resource.URN) string {
	return s.Name.Key(records.KindResource, string(urn))
}

// Record returns a resource's record: the one that is staged, or else the one that is stored, or else nil.
func (s *Stack) Record(urn resource.URN) *records.Record {
	key := s.ResourceKey(urn)
	return cmp.Or(s.Ledger.Next(key), s.Ledger.Stored(key))
}

// ReadRecord reads a resource's record from the store as it is now. It returns nil if there is none.
func (s *Stack) ReadRecord(ctx context.Context, urn resource.URN) (*records.Record, error) {
	return s.Store.ReadRecord(ctx, s.Name, records.KindResource, string(urn))
}

// Index returns the resource records as they will be once the staged changes are written.
func (s *Stack) Index() recorded.Index {
	var all []*records.Record
	for _, key := range s.Ledger.Keys(records.KindResource) {
		if record := s.Ledger.Next(key); record != nil {
			all = append(all, record)
		}
	}
	return recorded.NewIndex(all)
}

// HasRecords reports whether the stack has the record of any resource.
func (s *Stack) HasRecords() bool { return len(s.Ledger.Keys(records.KindResource)) > 0 }

// HasStates is [Stack.HasRecords], but leaves out the records that have only an operation which a killed run left open.
func (s *Stack) HasStates() bool {
	return slices.ContainsFunc(s.Ledger.Keys(records.KindResource), func(key string) bool { return len(s.Ledger.Next(key).States) > 0 })
}

// Snapshot is the stack's state. With a MissingReferenceError it is still whole.
func (s *Stack) Snapshot() (*records.Snapshot, error) {
	if s.KeptByStock() {
		return s.Checkpoint.Snapshot, nil
	}
	snapshot, err := s.Ledger.Snapshot()
	snapshot.Secrets = s.Keys.Provider
	if s.Checkpoint != nil {
		snapshot.Manifest = s.Checkpoint.Snapshot.Manifest
	}
	return snapshot, err
}

// TakeExclusive makes sure that the stack is ours, and that no other run is on it or can start.
func (s *Stack) TakeExclusive(ctx context.Context) error {
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if err := s.Ledger.Exclusive(ctx); err != nil {
		return err
	}
	if err := s.ClearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	return s.CheckOurs()
}

// Remove takes out the secrets last, so a removal that is cut short leaves a stack that opens.
func (s *Stack) Remove(ctx context.Context) error {
	if err := s.RemoveRecords(ctx, StateKinds...); err != nil {
		return err
	}
	if err := s.RemoveRecords(ctx, records.KindHandover); err != nil {
		return err
	}
	if err := s.Store.Backend.Remove(ctx, s.Name); err != nil {
		return err
	}
	return s.RemoveRecords(ctx, records.KindSecrets)
}

// StateKinds are the kinds of record that hold what is in a stack.
var StateKinds = []records.Kind{
	records.KindResource, records.KindOutput, records.KindSnippet, records.KindExtension, records.KindSnapshot, records.KindConfig,
}

// RemoveRecords removes all the stack's records of those kinds.
func (s *Stack) RemoveRecords(ctx context.Context, kinds ...records.Kind) error {
	s.stageAll(nil, kinds...)
	return s.Ledger.Commit(ctx)
}

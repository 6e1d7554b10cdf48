package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/bundle"
	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// Stack is one stack, as a command has read it.
//
// Its ledger, and so most of its methods, are for one goroutine at a time. Any goroutine may use Name, Keys, Store,
// [Stack.Owners], [Stack.Advice], [Stack.ResourceKey], [Stack.ReadRecord], and the ledger's Confirm and HasMetOthersSince.
type Stack struct {
	Name  records.Stack
	Store *Store
	// Ledger has the records, and the changes to them that are yet to be written.
	Ledger *claims.Ledger
	// Keys has the stack's secrets provider, and has the job encrypt and decrypt with it.
	Keys *keyring.Keyring
	// Entry is the command's entry in the stack's log, which the ledger writes as it changes the records.
	Entry *runlog.Writer
	// Checkpoint is the stack's checkpoint as it was last read; writing a new one does not update this field. It is nil if
	// the file is missing or damaged.
	Checkpoint *diy.Checkpoint

	damagedCheckpoints []diy.DamagedCheckpoint
	// bundle is nil unless the records are in a bucket.
	bundle *bundle.Bundle
	// referenced lists the stacks that this one has had a StackReference to since it was opened.
	referenced []records.Stack
}

// Open reads a stack and all its records, and writes nothing. If the store has lost the stack's secrets provider, Open
// takes it from the stack's configuration file. It also opens a stack that stock Pulumi keeps: see [Stack.CheckOurs].
func (s *Store) Open(ctx context.Context, name records.Stack) (*Stack, error) {
	stack, err := s.OpenWithoutKey(ctx, name)
	if err != nil {
		return stack, err
	}
	return stack, stack.recoverSecrets(ctx)
}

// OpenWithoutKey is [Store.Open] for a command that needs no secret. It does not try to recover a lost secrets
// provider, and so works without the stack's passphrase or key.
func (s *Store) OpenWithoutKey(ctx context.Context, name records.Stack) (*Stack, error) {
	header, err := s.ReadHeader(ctx, name)
	if err != nil {
		return nil, err
	}
	stack, err := s.OpenWithHeader(ctx, header)
	if err != nil {
		return nil, err
	}
	// The stack may have had only its secrets record left when its header was read, and have lost that too since. A run would take it
	// for an empty stack, and bring it back.
	if stack.IsAbsent() {
		return nil, fmt.Errorf("stack %s: %w", name, ErrNotFound)
	}
	if stack.mayMixKeys(header) {
		return s.OpenWithoutKey(ctx, name)
	}
	stack.useStoredKey()
	// Commands such as `stack import` and `stack rm` are the way out of this refusal, so they get only a warning.
	if err = stack.CheckRecordsAreHere(ctx); s.Settings.AllowsMissingReferences && refusal.Is(err, refusal.MissingRecords) {
		s.Report.Warn("%v", err)
		return stack, nil
	}
	return stack, err
}

// IsAbsent reports whether the store has nothing of the stack, apart from any reservations that late writes have left.
func (s *Stack) IsAbsent() bool {
	return s.Checkpoint == nil && len(s.damagedCheckpoints) == 0 && len(s.Ledger.Keys(records.KindSecrets)) == 0 && !s.HasStates()
}

// OpenToInspect opens a stack for a command that only reports on it, such as `plunge status`. Unlike
// [Store.OpenWithoutKey], it leaves [Stack.CheckRecordsAreHere] to the caller. Its error for a stack that does not
// exist is worded for the user, and is not [ErrNotFound].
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
	stack, err := s.OpenWithHeader(ctx, h)
	if err == nil {
		stack.useStoredKey()
	}
	return stack, err
}

// OpenWithHeader reads a stack's records, and takes its checkpoint and secrets provider from header without checking them. The
// stack need not exist, so a header with only a name will do for one that is about to be made, or to read just the
// records.
func (s *Store) OpenWithHeader(ctx context.Context, header *Header) (_ *Stack, err error) {
	stack := &Stack{
		Name: header.Name, Store: s, Keys: keyring.New(s.Job, header.Secrets),
		Checkpoint: header.Checkpoint, damagedCheckpoints: header.damagedCheckpoints,
	}
	stack.Entry = s.newLogWriter(stack.Name, stack.Keys.EncryptValue)
	copies := s.Backend.Cache().Stack(stack.Name.String())
	if s.Backend.IsInBucket() {
		stack.bundle = bundle.New(s.Backend.Records(), stack.Name, copies, s.Log)
	}
	// The ledger calls these functions long after the request that opened the stack has ended.
	detached := context.WithoutCancel(ctx)
	stack.Ledger, err = claims.Read(ctx, s.Backend.Records(), stack.Name, claims.Options{
		Decrypt: stack.Keys.Decrypter(detached), Runner: s.Settings.Runner, Fits: s.Backend.SizeCheck(), Log: s.Log,
		Notify: func(text string) { s.Report.Notify(detached, text) },
		Progress: func(text string) {
			// Until the CLI asks for the stack, it may have a prompt on the terminal.
			if !s.ahead.stack.has(header.Name) {
				s.Report.Progress(detached, text)
			}
		},
		Cache: copies, Bundle: stack.bundle, RunLog: stack.Entry,
	})
	if err == nil {
		stack.noteReferences()
	}
	return stack, err
}

// Owners returns the rules by which the command decides whether an object belongs to the stack.
func (s *Stack) Owners() owners.Rules { return s.Store.Owners(s.Name) }

// Advice returns the builder of the command lines that messages suggest for this stack.
func (s *Stack) Advice() advice.Commands { return advice.For(s.Owners()) }

// ResourceKey returns the key under which the store has a resource's record.
func (s *Stack) ResourceKey(urn resource.URN) string {
	return s.Name.Key(records.KindResource, string(urn))
}

// Record returns a resource's record: the one that is staged, or else the one that is stored, or else nil. A record
// whose removal is staged is still returned, until that is committed.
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

// HasRecords reports whether any resource has a stored or a staged record. Other kinds of record do not count.
func (s *Stack) HasRecords() bool { return len(s.Ledger.Keys(records.KindResource)) > 0 }

// HasStates is [Stack.HasRecords], but does not count a record that has only a pending operation, as an interrupted
// create leaves. It must not be called while the removal of a record is staged.
func (s *Stack) HasStates() bool {
	return slices.ContainsFunc(s.Ledger.Keys(records.KindResource), func(key string) bool { return len(s.Ledger.Next(key).States) > 0 })
}

// Snapshot returns the stack's state: the checkpoint's if stock Pulumi keeps the stack, and otherwise that of the
// stored records, without the staged changes. If a resource refers to one that has no record, it returns a
// MissingReferenceError together with the full snapshot, so that the state can still be exported and repaired.
func (s *Stack) Snapshot() (*records.Snapshot, error) {
	if s.KeptByStock() {
		return s.Checkpoint.Snapshot, nil
	}
	snapshot, err := s.Ledger.Snapshot()
	snapshot.Secrets = s.Keys.SecretsProvider
	if s.Checkpoint != nil {
		snapshot.Manifest = s.Checkpoint.Snapshot.Manifest
	}
	return snapshot, err
}

// TakeRecords gives this command the stack's records to itself, until [Stack.End], and reads them again. It refuses if the stack's
// key has changed since they were first read, because the command would pair secrets with the wrong one. It also refuses if the stack
// has gone since, because the command's writes would bring it back.
func (s *Stack) TakeRecords(ctx context.Context) error {
	storedKey := func() *apitype.SecretsProvidersV1 {
		return cmp.Or(s.Ledger.Stored(s.Name.Key(records.KindSecrets, "")), &records.Record{}).Secrets
	}
	existed, before := storedKey() != nil, cmp.Or(storedKey(), s.Keys.SecretsProvider)
	if err := s.Ledger.Exclusive(ctx); err != nil {
		return err
	}
	if existed && storedKey() == nil {
		return refusal.New(refusal.RecordConflict, "stack %s has been removed, renamed or ejected just now", s.Name).WithFix("Nothing was changed.")
	}
	if now := storedKey(); before != nil && now != nil && !secrecy.SameKey(before, now) {
		return refusal.New(refusal.RecordConflict, "stack %s has changed its key just now", s.Name).WithFix("Nothing was changed. Run the command again.")
	}
	return nil
}

// TakeExclusive gives this command the stack to itself, until [Stack.End]. It refuses if another run
// is changing the stack or [Stack.CheckOurs] fails. It reads the records and the checkpoint again, but does
// not write the lock that keeps stock Pulumi off.
func (s *Stack) TakeExclusive(ctx context.Context) error {
	if err := s.CheckOurs(); err != nil {
		return err
	}
	if err := s.TakeRecords(ctx); err != nil {
		return err
	}
	s.noteReferences()
	if err := s.ClearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	// An eject may have ended since the checkpoint was read. The records are then gone, and the checkpoint is the only state.
	checkpoint, err := s.Store.Backend.Checkpoint(ctx, s.Name)
	if err != nil {
		return err
	}
	s.Checkpoint = checkpoint
	return s.CheckOurs()
}

// Remove deletes the stack's records, its checkpoint, its tags and plunge's lock, whether or not it has resources. The
// caller must have the stack to itself. The secrets record goes last, so a removal that is cut short leaves a stack
// that still opens, with the key to whatever is left in it.
func (s *Stack) Remove(ctx context.Context) error {
	if err := s.RemoveRecords(ctx, StateKinds...); err != nil {
		return err
	}
	// The handover record must not outlast the lock. Stock Pulumi could then make a stack of this name, which a second try would remove.
	if err := s.RemoveRecords(ctx, records.KindHandover); err != nil {
		return err
	}
	if err := s.Store.Backend.Remove(ctx, s.Name); err != nil {
		return err
	}
	return s.RemoveRecords(ctx, records.KindSecrets)
}

// StateKinds are the kinds of record that hold a stack's state and its last configuration. The secrets and handover
// records are not among them, since those have to outlast the state when a stack is removed or ejected.
var StateKinds = []records.Kind{
	records.KindResource, records.KindOutput, records.KindSnippet, records.KindExtension, records.KindSnapshot, records.KindConfig,
}

// RemoveRecords removes all the stack's records of those kinds from the store. It commits the ledger, and so also
// writes anything else that is staged. The bundle, which has copies of the resources' records, goes with those.
func (s *Stack) RemoveRecords(ctx context.Context, kinds ...records.Kind) error {
	if slices.Contains(kinds, records.KindResource) {
		s.leaveIndex(ctx)
		if err := s.bundle.Discard(ctx); err != nil {
			return fmt.Errorf("remove the bundle of stack %s: %w", s.Name, err)
		}
	}
	s.stageAll(nil, kinds...)
	return s.Ledger.Commit(ctx)
}

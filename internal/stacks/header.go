package stacks

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// Header is the little that says whether a stack exists, who keeps it, and how its secrets are encrypted. It can be read
// without reading the records of the stack's resources.
type Header struct {
	Name records.Stack
	// Checkpoint is nil if it has been lost or is damaged.
	Checkpoint *diy.Checkpoint
	// Secrets is the stack's secrets provider. It is nil if neither the secrets record nor the checkpoint has one with a
	// key, as for a stack that stock Pulumi created without one.
	Secrets *apitype.SecretsProvidersV1

	damagedCheckpoints []diy.DamagedCheckpoint
	// isKeyChanging is set if some records may still have had their secrets under an earlier key.
	isKeyChanging bool
}

// StockWroteLast reports whether the stack's checkpoint is one that stock Pulumi wrote.
func (h *Header) StockWroteLast() bool { return writtenByStock(h.Checkpoint) }

func writtenByStock(checkpoint *diy.Checkpoint) bool { return checkpoint != nil && !checkpoint.Ours }

// HasCopyOfKey reports whether a checkpoint, which may be nil, is plunge's and has a copy of the stack's secrets
// provider. That is a passphrase's salt or an encrypted data key, and never the key in the clear.
func HasCopyOfKey(checkpoint *diy.Checkpoint) bool {
	return checkpoint != nil && checkpoint.Ours && secrecy.HasKey(checkpoint.Snapshot.Secrets)
}

// ReadHeader reads a stack's checkpoint and its secrets provider. It fails with [ErrNotFound] if the stack has neither
// a checkpoint nor records.
func (s *Store) ReadHeader(ctx context.Context, name records.Stack) (*Header, error) {
	if err := s.CheckServed(name); err != nil {
		return nil, err
	}
	checkpoint, damaged, err := s.ReadCheckpoint(ctx, name)
	if err != nil {
		return nil, err
	}
	header := &Header{Name: name, Checkpoint: checkpoint, damagedCheckpoints: damaged}
	if header.Secrets, header.isKeyChanging, err = s.findSecrets(ctx, name, checkpoint); err != nil {
		return nil, err
	}
	return header, nil
}

// findSecrets returns the secrets provider in a stack's secrets record, or else the one in its checkpoint, or else nil.
// It fails with [ErrNotFound] if the stack has no checkpoint, no secrets record and no state.
func (s *Store) findSecrets(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint) (_ *apitype.SecretsProvidersV1, isChanging bool, _ error) {
	record, err := s.ReadRecord(ctx, name, records.KindSecrets, "")
	switch {
	case err != nil:
		return nil, false, err
	case record != nil:
		return record.Secrets, record.KeyChange != nil, nil
	case checkpoint != nil && secrecy.HasKey(checkpoint.Snapshot.Secrets):
		return checkpoint.Snapshot.Secrets, false, nil
	case checkpoint != nil:
		return nil, false, nil
	}
	// Nothing can stop a late write from adding a reservation to a stack that has been removed or renamed. That must
	// not bring the stack back.
	if hasStates, err := claims.HasStates(ctx, s.Backend.Records(), name); err != nil || hasStates {
		return nil, false, err
	}
	// In a bucket with DIY's old layout the stack may exist under another path, so "not found" would be the wrong answer.
	if err := s.Backend.CheckLayout(ctx); err != nil {
		return nil, false, err
	}
	return nil, false, fmt.Errorf("stack %s: %w", name, ErrNotFound)
}

// Tags are a stack's tags.
type Tags = map[apitype.StackTagName]string

// cachedHeader keeps the tags and the checkpoint that were read when the CLI asked about a stack, so that the update
// which follows need not read them again.
type cachedHeader struct {
	tags Tags
	// checkpoint is set only if it is plunge's, and only until an update has used it.
	checkpoint *diy.Checkpoint
}

// Describe answers the CLI's request for a stack: it checks that the stack exists, tells the job of its secrets
// provider, and returns its tags. It keeps what it has read for [Store.DescribeOnce] and [Store.OpenForUpdate].
func (s *Store) Describe(ctx context.Context, name records.Stack) (Tags, error) {
	if err := s.CheckServed(name); err != nil {
		return nil, err
	}
	s.beforeDescribe(name)
	read, err := s.ahead.description.takeOr(name, func() (description, error) { return s.readDescription(ctx, name) })
	if err != nil {
		return nil, err
	}
	cached, checkpoint := cachedHeader{tags: read.tags}, read.checkpoint
	var secrets *apitype.SecretsProvidersV1
	if HasCopyOfKey(checkpoint) {
		// The checkpoint's copy is enough for the job to get the key ready, and saves reading the secrets record. An update
		// still takes its secrets provider from the record.
		cached.checkpoint, secrets = checkpoint, checkpoint.Snapshot.Secrets
	} else if secrets, _, err = s.findSecrets(ctx, name, checkpoint); err != nil {
		return nil, err
	}
	if secrets != nil {
		if err := s.Job.StackOpened(ctx, name, *secrets); err != nil {
			return nil, err
		}
	}
	s.cachedHeaders.Set(name, cached)
	if cached.checkpoint != nil {
		s.afterDescribe(&Header{Name: name, Checkpoint: cached.checkpoint})
	}
	return cached.tags, nil
}

// description is what [Store.Describe] reads of any stack. The checkpoint is nil if it is missing or damaged.
type description struct {
	tags       Tags
	checkpoint *diy.Checkpoint
}

func (s *Store) readDescription(ctx context.Context, name records.Stack) (read description, err error) {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		read.tags, err = s.ReadTags(ctx, name)
		return err
	})
	read.checkpoint, _, err = s.ReadCheckpoint(ctx, name)
	err = cmp.Or(err, reads.Wait())
	return read, err
}

// DescribeOnce returns the tags that [Store.Describe] last read for a stack. It calls Describe if that has not
// succeeded yet, or if [Store.SetTags] has been called since.
func (s *Store) DescribeOnce(ctx context.Context, name records.Stack) (Tags, error) {
	if cached, ok := s.cachedHeaders.Get(name); ok {
		return cached.tags, nil
	}
	return s.Describe(ctx, name)
}

// SetTags replaces a stack's tags.
func (s *Store) SetTags(ctx context.Context, name records.Stack, tags Tags) error {
	if _, err := s.ReadHeader(ctx, name); err != nil {
		return err
	}
	s.cachedHeaders.Delete(name)
	// Tags that cannot be read are replaced all the same.
	old, _ := s.Backend.Tags(ctx, name)
	err := s.Backend.SetTags(ctx, name, tags)
	if err == nil && !maps.Equal(old, tags) {
		s.NoteInLog(ctx, name, "stack tag", "")
	}
	return err
}

// OpenForUpdate is [Store.Open] with fewer requests: it uses, once, the checkpoint that [Store.Describe] has read. That
// checkpoint may be old by now, but [Stack.PrepareToChange] reads it again before anything is changed.
func (s *Store) OpenForUpdate(ctx context.Context, name records.Stack) (*Stack, error) {
	s.ahead.hasRunBegun.Store(true)
	cached, _ := s.cachedHeaders.Get(name)
	if cached.checkpoint == nil {
		return s.Open(ctx, name)
	}
	s.cachedHeaders.Set(name, cachedHeader{tags: cached.tags})
	stack, err := s.ahead.stack.takeOr(name, func() (*Stack, error) {
		return s.OpenWithHeader(ctx, &Header{Name: name, Checkpoint: cached.checkpoint})
	})
	if err != nil {
		return nil, err
	}
	record := stack.Ledger.Stored(name.Key(records.KindSecrets, ""))
	// Either sign may mean that the stack has been removed or moved since the checkpoint was read, so read it all again.
	if record == nil || stack.UnfinishedMove() != nil {
		return s.Open(ctx, name)
	}
	stack.useStoredKey()
	return stack, nil
}

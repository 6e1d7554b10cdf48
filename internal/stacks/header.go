package stacks

import (
	"cmp"
	"context"
	"fmt"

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
	// Secrets is nil for a stack that stock Pulumi created without a secrets provider.
	Secrets *apitype.SecretsProvidersV1

	damagedCheckpoints []diy.DamagedCheckpoint
}

// StockWroteLast reports whether the stack's checkpoint is one that stock Pulumi wrote.
func (h *Header) StockWroteLast() bool { return isStocks(h.Checkpoint) }

func isStocks(checkpoint *diy.Checkpoint) bool { return checkpoint != nil && !checkpoint.Ours }

// HasCopyOfKey reports whether a checkpoint, which may be nil, is plunge's and has a copy of the stack's secrets record.
func HasCopyOfKey(checkpoint *diy.Checkpoint) bool {
	return checkpoint != nil && checkpoint.Ours && secrecy.HasKey(checkpoint.Snapshot.Secrets)
}

// ReadHeader fails with [ErrNotFound] if nothing shows that the stack exists.
func (s *Store) ReadHeader(ctx context.Context, name records.Stack) (*Header, error) {
	if err := s.CheckServed(name); err != nil {
		return nil, err
	}
	checkpoint, damaged, err := s.ReadCheckpoint(ctx, name)
	if err != nil {
		return nil, err
	}
	header := &Header{Name: name, Checkpoint: checkpoint, damagedCheckpoints: damaged}
	if header.Secrets, err = s.findSecrets(ctx, name, checkpoint); err != nil {
		return nil, err
	}
	return header, nil
}

// findSecrets returns a stack's secrets provider, which may be nil. It fails with [ErrNotFound] if the stack has neither
// a checkpoint nor records.
func (s *Store) findSecrets(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint) (*apitype.SecretsProvidersV1, error) {
	record, err := s.ReadRecord(ctx, name, records.KindSecrets, "")
	switch {
	case err != nil:
		return nil, err
	case record != nil:
		return record.Secrets, nil
	case checkpoint != nil && secrecy.HasKey(checkpoint.Snapshot.Secrets):
		return checkpoint.Snapshot.Secrets, nil
	case checkpoint != nil:
		return nil, nil
	}
	if resources, err := claims.CountResources(ctx, s.Backend.Records(), name); err != nil || resources > 0 {
		return nil, err
	}
	if err := s.Backend.CheckLayout(ctx); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("stack %s: %w", name, ErrNotFound)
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

// Describe checks that a stack exists, tells the job of its secrets provider, and returns its tags.
func (s *Store) Describe(ctx context.Context, name records.Stack) (Tags, error) {
	if err := s.CheckServed(name); err != nil {
		return nil, err
	}
	var cached cachedHeader
	var reads errgroup.Group
	reads.Go(func() (err error) {
		cached.tags, err = s.ReadTags(ctx, name)
		return err
	})
	checkpoint, _, err := s.ReadCheckpoint(ctx, name)
	if err := cmp.Or(err, reads.Wait()); err != nil {
		return nil, err
	}
	var secrets *apitype.SecretsProvidersV1
	if HasCopyOfKey(checkpoint) {
		// The copy will do for the job's passphrase prompt. An update checks the key against the record itself.
		cached.checkpoint, secrets = checkpoint, checkpoint.Snapshot.Secrets
	} else if secrets, err = s.findSecrets(ctx, name, checkpoint); err != nil {
		return nil, err
	}
	if secrets != nil {
		if err := s.Job.StackOpened(ctx, name, *secrets); err != nil {
			return nil, err
		}
	}
	s.cachedHeaders.Set(name, cached)
	return cached.tags, nil
}

// DescribeOnce is [Store.Describe], unless that has been called for the stack already.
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
	return s.Backend.SetTags(ctx, name, tags)
}

// OpenForUpdate is [Store.Open], but uses the checkpoint that [Store.Describe] has read, if the records too show a stack
// that plunge keeps. That checkpoint may be old by now, but [Stack.PrepareToChange] reads it again.
func (s *Store) OpenForUpdate(ctx context.Context, name records.Stack) (*Stack, error) {
	cached, _ := s.cachedHeaders.Get(name)
	if cached.checkpoint == nil {
		return s.Open(ctx, name)
	}
	s.cachedHeaders.Set(name, cachedHeader{tags: cached.tags})
	stack, err := s.OpenAs(ctx, &Header{Name: name, Checkpoint: cached.checkpoint})
	if err != nil {
		return nil, err
	}
	record := stack.Ledger.Stored(name.Key(records.KindSecrets, ""))
	if record == nil || stack.UnfinishedMove() != nil {
		return s.Open(ctx, name)
	}
	stack.Keys.Provider = record.Secrets
	return stack, nil
}

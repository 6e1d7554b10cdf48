package run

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

// header is the little that says whether a stack exists, whose it is, and how its secrets are kept.
type header struct {
	name records.Stack
	// checkpoint is nil if it has been lost or is damaged. The records still make a stack.
	checkpoint         *diy.Checkpoint
	damagedCheckpoints []diy.DamagedCheckpoint
	// secrets is nil for a stack that stock Pulumi created without any.
	secrets *apitype.SecretsProvidersV1
}

func (s *Session) readHeader(ctx context.Context, name records.Stack) (*header, error) {
	if err := s.checkServed(name); err != nil {
		return nil, err
	}
	checkpoint, damaged, err := s.readCheckpoint(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.completeHeader(ctx, &header{name: name, checkpoint: checkpoint, damagedCheckpoints: damaged})
}

// completeHeader adds the secrets provider. It fails with [ErrNotFound] if nothing shows that the stack exists.
func (s *Session) completeHeader(ctx context.Context, h *header) (*header, error) {
	name, checkpoint := h.name, h.checkpoint
	record, err := claims.ReadOne(ctx, s.backend.Records(), name, name.Key(records.KindSecrets, ""))
	switch {
	case err != nil:
		return nil, err
	case record != nil:
		h.secrets = record.Secrets
	case checkpoint != nil:
		if secrecy.HasKey(checkpoint.Snapshot.Secrets) {
			h.secrets = checkpoint.Snapshot.Secrets
		}
	default:
		if resources, err := claims.CountResources(ctx, s.backend.Records(), name); err != nil {
			return nil, err
		} else if resources > 0 {
			return h, nil
		}
		if err := s.backend.CheckLayout(ctx); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("stack %s: %w", name, ErrNotFound)
	}
	return h, nil
}

// cachedHeader is what the CLI was last told of a stack.
type cachedHeader struct {
	tags Tags
	// checkpoint is set, if it is plunge's, until an update has used it.
	checkpoint *diy.Checkpoint
}

// Stack checks that a stack exists, and returns its tags.
func (s *Session) Stack(ctx context.Context, name records.Stack) (Tags, error) {
	if err := s.checkServed(name); err != nil {
		return nil, err
	}
	var seen cachedHeader
	var reads errgroup.Group
	reads.Go(func() (err error) {
		seen.tags, err = s.readTags(ctx, name)
		return err
	})
	checkpoint, _, err := s.readCheckpoint(ctx, name)
	if err := cmp.Or(err, reads.Wait()); err != nil {
		return nil, err
	}
	h := &header{name: name, checkpoint: checkpoint}
	if checkpoint != nil && checkpoint.Ours && secrecy.HasKey(checkpoint.Snapshot.Secrets) {
		// It has a copy of the secrets record. That will do for the job's prompt, and an update checks the key.
		seen.checkpoint, h.secrets = checkpoint, checkpoint.Snapshot.Secrets
	} else if h, err = s.completeHeader(ctx, h); err != nil {
		return nil, err
	}
	if h.secrets != nil {
		if err := s.agent.StackOpened(ctx, name, *h.secrets); err != nil {
			return nil, err
		}
	}
	s.cachedHeaders.set(name, seen)
	return seen.tags, nil
}

// KnownStack is [Session.Stack], unless the CLI has asked that already.
func (s *Session) KnownStack(ctx context.Context, name records.Stack) (Tags, error) {
	if seen, ok := s.cachedHeaders.get(name); ok {
		return seen.tags, nil
	}
	return s.Stack(ctx, name)
}

// openForUpdate goes by the checkpoint that the CLI's question has read, if the records too show a stack of
// plunge's. That may be old by now, but an update reads it again before it changes anything.
func (s *Session) openForUpdate(ctx context.Context, name records.Stack) (*openStack, error) {
	seen, _ := s.cachedHeaders.get(name)
	if seen.checkpoint == nil {
		return s.open(ctx, name)
	}
	s.cachedHeaders.set(name, cachedHeader{tags: seen.tags})
	o, err := s.openAs(ctx, &header{name: name, checkpoint: seen.checkpoint})
	if err != nil {
		return nil, err
	}
	record := o.ledger.Stored(name.Key(records.KindSecrets, ""))
	if record == nil || o.handover() != nil {
		return s.open(ctx, name)
	}
	o.secrets, o.keys.secrets = record.Secrets, record.Secrets
	return o, nil
}

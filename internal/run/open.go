package run

import (
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var (
	// ErrNotFound reports a stack or an update that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists reports the creation of a stack that exists.
	ErrExists = errors.New("already exists")
	// ErrHasResources reports the unforced removal of a stack that is not empty.
	ErrHasResources = errors.New("the stack still has resources")
)

// openStack is a stack as one process read it.
type openStack struct {
	*header
	session *Session
	ledger  *claims.Ledger
	keys    *keyring
	// creator is the stamp for the objects that are new. Only an update makes any.
	creator *records.Program
	// edited is set if the states come from a user, who may have renamed the markers in them too.
	edited bool
	// lostParents holds, by child, the missing parents that the CLI has not been shown.
	lostParents map[resource.URN]resource.URN
}

func (s *Session) open(ctx context.Context, name records.Stack) (*openStack, error) {
	o, err := s.openWithoutKey(ctx, name)
	if err != nil {
		return o, err
	}
	return o, o.recoverSecrets(ctx)
}

// openWithoutKey is [Session.open] for a command that needs no secret.
func (s *Session) openWithoutKey(ctx context.Context, name records.Stack) (*openStack, error) {
	h, err := s.readHeader(ctx, name)
	if err != nil {
		return nil, err
	}
	o, err := s.openAs(ctx, h)
	if err != nil {
		return nil, err
	}
	// The commands that repair a stack are the way out.
	if err = o.checkRecordsAreHere(ctx); s.settings.Repairing && refusal.Is(err, refusal.MissingRecords) {
		s.warn("%v", err)
		return o, nil
	}
	return o, err
}

func (s *Session) openAs(ctx context.Context, h *header) (_ *openStack, err error) {
	o := &openStack{header: h, session: s, keys: &keyring{agent: s.agent, secrets: h.secrets}}
	// The ledger outlives the request that opened it.
	detached := context.WithoutCancel(ctx)
	o.ledger, err = claims.Read(ctx, s.backend.Records(), h.name, claims.Options{
		Decrypt: o.keys.decrypt(detached), Runner: s.settings.Runner, Fits: s.backend.Limit(),
		Notify:   func(text string) { s.agent.Notify(detached, text) },
		Progress: func(text string) { s.agent.Progress(detached, text) },
		Cache:    s.backend.Cache().Stack(h.name.String()),
	})
	return o, err
}

// handover returns the record of an adoption, an ejection or a rename that is under way, or nil.
func (o *openStack) handover() *records.Record {
	return o.ledger.Stored(o.name.Key(records.KindHandover, ""))
}

// holdsStates ignores records that hold only an operation which a killed run left open.
func (o *openStack) holdsStates() bool {
	return slices.ContainsFunc(o.ledger.Keys(records.KindResource), func(key string) bool {
		return len(o.ledger.Next(key).States) > 0
	})
}

func (h *header) isForeign(urn resource.URN) bool {
	return string(urn.Project()) != h.name.Project || string(urn.Stack()) != h.name.Name
}

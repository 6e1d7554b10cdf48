package run

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Import makes snapshot a stack's state. It serves `stack import` and the `state` commands, and writes
// only what differs from the records as this process read them.
func (s *Session) Import(ctx context.Context, name records.Stack, snapshot *records.Snapshot) error {
	s.mu.Lock()
	o, sources := s.exported[name], slices.Collect(maps.Values(s.exported))
	s.mu.Unlock()
	if o == nil {
		var err error
		if o, err = s.open(ctx, name); err != nil {
			return err
		}
		sources = append(sources, o)
	}
	if o.secrets == nil && stateOf(snapshot.Secrets).hasKey() {
		o.secrets, o.keys.secrets = snapshot.Secrets, snapshot.Secrets
	}
	if err := o.checkImportedSecrets(snapshot); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := o.takeFromStock(ctx); err != nil {
		return err
	}
	changed := map[resource.URN]journal.Resource{}
	for _, state := range snapshot.Resources {
		now := changed[state.URN]
		if state.Delete {
			now.States = append(now.States, state)
		} else {
			now.States = slices.Insert(now.States, 0, state)
		}
		changed[state.URN] = now
	}
	for _, operation := range snapshot.Pending {
		now := changed[operation.Resource.URN]
		now.Pending = append(now.Pending, operation)
		changed[operation.Resource.URN] = now
	}
	inherited := o.findMoves(changed, sources)
	o.addAbsent(changed)
	o.stageResources(changed, func(urn resource.URN) *records.Ownership {
		if ownership := o.recorded(urn); ownership != nil {
			return ownership
		}
		return inherited[urn]
	})
	o.stageExtras(snapshot)
	if err := o.ledger.Commit(ctx); err != nil {
		return err
	}
	return o.publish(ctx)
}

func (o *openStack) checkImportedSecrets(snapshot *records.Snapshot) error {
	body, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	if !bytes.Contains(body, []byte(sig.Secret)) || sameKey(o.secrets, snapshot.Secrets) {
		return checkEncrypted(snapshot.Resources)
	}
	if !stateOf(snapshot.Secrets).hasKey() {
		return ServiceSecrets()
	}
	return refusal.New(refusal.SecretsMismatch, "the imported state's secrets are under another key than those of stack %s", o.name).
		About(o.name.Key(records.KindSecrets, "")).
		WithFix("Import it into a stack that was created with the state's own Pulumi.%s.yaml in place.", o.name.Name)
}

// checkEncrypted keeps a secret in the clear out of the store, whatever the CLI sends.
func checkEncrypted(states []*records.State) error {
	var inClear func(value any) bool
	inClear = func(value any) bool {
		switch value := value.(type) {
		case map[string]any:
			if value[sig.Key] == sig.Secret {
				return value["plaintext"] != nil || value["value"] != nil
			}
			return slices.ContainsFunc(slices.Collect(maps.Values(value)), inClear)
		case []any:
			return slices.ContainsFunc(value, inClear)
		}
		return false
	}
	for _, state := range states {
		if inClear(state.Inputs) || inClear(state.Outputs) || inClear(state.ReplacementTrigger) {
			return refusal.New(refusal.SecretsMismatch, "a state holds a secret that is not encrypted").About(string(state.URN)).
				WithFix("Export the state again without --show-secrets.")
		}
	}
	return nil
}

// objectIdentity recognises an object across a `state rename` or a `state move`.
type objectIdentity struct {
	resourceType string
	id           resource.ID
	created      int64
}

func identityOf(state *records.State) objectIdentity {
	identity := objectIdentity{resourceType: string(state.Type), id: state.ID}
	if state.Created != nil {
		identity.created = state.Created.UnixNano()
	}
	return identity
}

// findMoves fills in MovedFrom for each new URN whose object a stack that this process read had
// under another. It returns the ownership that those had.
func (o *openStack) findMoves(changed map[resource.URN]journal.Resource, sources []*openStack) map[resource.URN]*records.Ownership {
	formerly := map[objectIdentity][]*records.Record{}
	for _, source := range sources {
		for _, key := range source.ledger.Keys(records.KindResource) {
			record := source.ledger.Stored(key)
			if record == nil || len(record.States) == 0 || len(changed[record.URN].States) > 0 {
				continue
			}
			if identity := identityOf(record.States[0]); identity.id != "" || identity.created != 0 {
				formerly[identity] = append(formerly[identity], record)
			}
		}
	}
	inherited := map[resource.URN]*records.Ownership{}
	for urn, now := range changed {
		if len(now.States) == 0 || o.ledger.Stored(o.resourceKey(urn)) != nil {
			continue
		}
		if candidates := formerly[identityOf(now.States[0])]; len(candidates) == 1 {
			now.MovedFrom = []resource.URN{candidates[0].URN}
			changed[urn], inherited[candidates[0].URN] = now, candidates[0].Ownership
		}
	}
	return inherited
}

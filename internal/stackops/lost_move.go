package stackops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file works out what a damaged `handover` record said, from what the adoption, ejection or rename has left.

// unfinishedMove returns the move that a stack is in the middle of, or nil if none is left to finish.
// whole are the stack's other records.
func (c *Commands) unfinishedMove(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record) (*stacks.Move, error) {
	states, _ := statesAndSecretsIn(whole)
	if move, err := c.unfinishedRename(ctx, name, checkpoint, whole); move != nil || err != nil {
		return move, err
	}
	switch {
	case checkpoint != nil && !checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0:
		// An adoption and an ejection both leave the whole state in the checkpoint, and a part of it in the
		// records. If the records have more than that, neither did this, and runs refuse the stock checkpoint.
		inCheckpoint := journal.ByURN(checkpoint.Snapshot)
		if slices.ContainsFunc(states, func(state *records.State) bool {
			return !recorded.HoldsID(&records.Record{States: inCheckpoint[state.URN].States}, state.ID)
		}) {
			return nil, nil
		}
		return new(stacks.Adoption(name)), nil
	case len(states) == 0, checkpoint != nil && checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0:
		// The checkpoint gets the stack's root only when all the records are written.
		return nil, nil
	default:
		return new(stacks.AdoptionOfFile(name, "<the export that was being adopted>")), nil
	}
}

// unfinishedRename looks among the store's other stacks for the other side of a rename.
func (c *Commands) unfinishedRename(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record) (*stacks.Move, error) {
	others, err := c.store.List(ctx, "")
	if err != nil {
		return nil, err
	}
	var copied *stacks.Move
	for _, other := range others {
		if other == name {
			continue
		}
		handover, err := c.store.ReadRecord(ctx, other, records.KindHandover, "")
		if err != nil && !refusal.Is(err, refusal.DamagedRecord) {
			return nil, err
		}
		if move := stacks.ParseMove(handover); move != nil {
			if move.IsFinishedBy(stacks.Renaming(name, other)) || move.IsFinishedBy(stacks.Renaming(other, name)) {
				return move, nil
			}
			continue
		}
		// The other side has finished, or its own record is damaged too. The new name gets its checkpoint last.
		same, err := c.holdsCopyOf(ctx, other, whole)
		switch {
		case err != nil:
			return nil, err
		case same && checkpoint == nil:
			copied = new(stacks.Renaming(other, name))
		case same:
			copied = new(stacks.Renaming(name, other))
		}
	}
	return copied, nil
}

// holdsCopyOf reports whether another stack has the same secrets key as these records, and each of their states.
func (c *Commands) holdsCopyOf(ctx context.Context, other records.Stack, whole []*records.Record) (bool, error) {
	found, err := claims.FindDamage(ctx, c.store.Backend.Records(), other, claims.Options{})
	if err != nil {
		return false, err
	}
	ours, ourSecrets := statesAndSecretsIn(whole)
	theirs, theirSecrets := statesAndSecretsIn(found.Whole)
	if len(ours) == 0 || ourSecrets != nil && theirSecrets != nil && !secrecy.SameKey(ourSecrets, theirSecrets) {
		return false, nil
	}
	// A provider's ID is random, and two resources are not created in the same instant.
	identity := func(state *records.State) string { return fmt.Sprint(state.Type, " ", state.ID, " ", state.Created) }
	copies := map[string]bool{}
	for _, state := range theirs {
		copies[identity(state)] = true
	}
	return !slices.ContainsFunc(ours, func(state *records.State) bool { return !copies[identity(state)] }), nil
}

func statesAndSecretsIn(all []*records.Record) (states []*records.State, secrets *apitype.SecretsProvidersV1) {
	for _, record := range all {
		states, secrets = append(states, record.States...), cmp.Or(secrets, record.Secrets)
	}
	return states, secrets
}

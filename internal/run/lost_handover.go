package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file works out what a damaged `handover` record said, from what the adoption, ejection or rename has left.

// unfinishedMove returns the command that finishes a stack's move, or "" if none is left to finish.
// whole are the stack's other records.
func (s *Session) unfinishedMove(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record) (string, error) {
	states, _ := statesAndSecretsIn(whole)
	if command, err := s.unfinishedRename(ctx, name, checkpoint, whole); command != "" || err != nil {
		return command, err
	}
	adopt := "plunge stack adopt --stack " + diy.QualifiedName(name)
	switch {
	case checkpoint != nil && !checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0:
		// An adoption and an ejection both leave the whole state in the checkpoint, and a part of it in the
		// records. If the records have more than that, neither did this, and runs refuse the stock checkpoint.
		inCheckpoint := byURN(checkpoint.Snapshot)
		if slices.ContainsFunc(states, func(state *records.State) bool {
			return !holdsID(&records.Record{States: inCheckpoint[state.URN].States}, state.ID)
		}) {
			return "", nil
		}
		return adopt, nil
	case len(states) == 0, checkpoint != nil && checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0:
		// The checkpoint gets the stack's root only when all the records are written.
		return "", nil
	default:
		return adopt + " --file <the export that was being adopted>", nil
	}
}

// unfinishedRename looks among the store's other stacks for the other side of a rename.
func (s *Session) unfinishedRename(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record) (string, error) {
	others, err := s.backend.Stacks(ctx, "")
	if err != nil {
		return "", err
	}
	var copied string
	for _, other := range others {
		if other == name || !s.overseer.Serves(other) {
			continue
		}
		handover, err := claims.ReadOne(ctx, s.backend.Records(), other, other.Key(records.KindHandover, ""))
		if err != nil && !refusal.Is(err, refusal.DamagedRecord) {
			return "", err
		}
		if handover != nil {
			if handover.Name == renameCommand(name, other) || handover.Name == renameCommand(other, name) {
				return handover.Name, nil
			}
			continue
		}
		// The other side has finished, or its own record is damaged too. The new name gets its checkpoint last.
		same, err := s.holdsCopyOf(ctx, other, whole)
		switch {
		case err != nil:
			return "", err
		case same && checkpoint == nil:
			copied = renameCommand(other, name)
		case same:
			copied = renameCommand(name, other)
		}
	}
	return copied, nil
}

// holdsCopyOf reports whether another stack has the same secrets key as these records, and each of their states.
func (s *Session) holdsCopyOf(ctx context.Context, other records.Stack, whole []*records.Record) (bool, error) {
	found, err := claims.FindDamage(ctx, s.backend.Records(), other, claims.Options{})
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

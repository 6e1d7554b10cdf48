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

// This file works out what a damaged `handover` record said, from the files that the interrupted adoption, ejection or
// rename has left.

// inferUnfinishedMove returns a move that would bring a stack with a damaged `handover` record back to a usable state,
// or nil if none is needed. That is not always the move that was interrupted: an ejection that has written its
// checkpoint looks just like an adoption, and is taken for one. checkpoint may be nil, and readable are the stack's
// undamaged records.
func (c *Commands) inferUnfinishedMove(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, readable []*records.Record) (*stacks.Move, error) {
	states, _ := statesAndSecretsIn(readable)
	if move, err := c.inferUnfinishedRename(ctx, name, checkpoint, readable); move != nil || err != nil {
		return move, err
	}
	switch {
	case checkpoint != nil && !checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0:
		// An adoption and an ejection both leave the whole state in the checkpoint, and some or all of it in the records.
		// If the records have a state that the checkpoint lacks, it was neither. No handover record is needed then, since
		// runs refuse a stack that has both records and stock Pulumi's checkpoint.
		inCheckpoint := journal.ByURN(checkpoint.Snapshot)
		if slices.ContainsFunc(states, func(state *records.State) bool {
			return !recorded.HoldsID(&records.Record{States: inCheckpoint[state.URN].States}, state.ID)
		}) {
			return nil, nil
		}
		return new(stacks.Adoption(name)), nil
	case len(states) == 0, hasWholeState(checkpoint):
		// Either no state has been written, or all of it is there.
		return nil, nil
	default:
		// The records may be incomplete, and no checkpoint has the state, so it came from a file. Only the user knows
		// which.
		return new(stacks.AdoptionOfFile(name, "<the export that was being adopted>")), nil
	}
}

// hasWholeState reports whether a stack's checkpoint, which may be nil, shows that no adoption or rename has records left to write. They put
// the root resource in plunge's checkpoint only after they have written every record.
func hasWholeState(checkpoint *diy.Checkpoint) bool {
	return checkpoint != nil && checkpoint.Ours && len(checkpoint.Snapshot.Resources) > 0
}

// inferUnfinishedRename looks among the store's other stacks for the other side of an interrupted rename, and returns
// that rename or nil. The other side is a stack whose handover record names this one, or else a stack that holds a copy
// of this one's states.
func (c *Commands) inferUnfinishedRename(ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, readable []*records.Record) (*stacks.Move, error) {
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
		// other has no readable handover record. It may still be the other side, if its part of the rename is over or its
		// record is damaged too. A rename writes the new stack's checkpoint after its records, so if this stack has no
		// checkpoint, it is the new one.
		same, err := c.holdsCopyOf(ctx, other, readable)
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

// holdsCopyOf reports whether another stack has a copy of each state in readable, as a rename leaves. It is false if
// readable has no states, or if the two stacks are known to have different secrets keys.
func (c *Commands) holdsCopyOf(ctx context.Context, other records.Stack, readable []*records.Record) (bool, error) {
	found, err := claims.FindDamage(ctx, c.store.Backend.Records(), other, claims.Options{})
	if err != nil {
		return false, err
	}
	ours, ourSecrets := statesAndSecretsIn(readable)
	theirs, theirSecrets := statesAndSecretsIn(found.Readable)
	if len(ours) == 0 || ourSecrets != nil && theirSecrets != nil && !secrecy.SameKey(ourSecrets, theirSecrets) {
		return false, nil
	}
	// A rename changes the URNs, so they cannot be compared. Two stacks that were only deployed from the same program
	// still differ: their provider resources have random IDs, and their resources were created at different times.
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

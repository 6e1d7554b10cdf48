package claims

import (
	"context"
	"fmt"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// ReadOutputs reads a stack's outputs, and no resource's record but the root's. It returns a snapshot with the root resource and
// the secrets provider.
//
// It returns nil if those records do not settle the matter: one of them is missing, or the stack is being moved or is
// changing its key. The caller then has to read the whole stack.
func ReadOutputs(ctx context.Context, store stores.Store, stack records.Stack, options Options) (*records.Snapshot, error) {
	listed, err := store.List(ctx, stack.Prefix()+"outputs/")
	if err != nil {
		return nil, fmt.Errorf("list the outputs of stack %s: %w", stack, err)
	}
	// These are read after the listing, so that they show a move which has removed outputs before it.
	handover := stack.Key(records.KindHandover, "")
	wanted := []stores.Entry{{Key: handover}, {Key: stack.Key(records.KindSecrets, "")}, {Key: stack.Key(records.KindResource, string(stack.RootURN()))}}
	for _, entry := range listed {
		if !storeio.IsLitter(entry.Key) {
			wanted = append(wanted, entry)
		}
	}
	read, err := newLedger(store, stack, options).getListed(ctx, wanted)
	if withoutAnnouncement(read[handover].raw) == nil {
		delete(read, handover)
	}
	if err != nil || read[handover].raw != nil || keyChangeIn(stack, read) != nil || len(read) != len(wanted)-1 {
		return nil, err
	}
	var all []*records.Record
	for _, s := range read {
		all = append(all, s.raw)
	}
	if snapshot, incomplete := records.Assemble(stack, all); incomplete == nil && len(snapshot.Resources) > 0 {
		return snapshot, nil
	}
	return nil, nil
}

package claims

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// isInterruptedCreate reports whether one of a record's operations is a create whose run has ended without recording a result. Its
// object may exist. An operation that names no run, as in an imported state, counts too.
//
// If this run has claimed the record, any other run with an operation in it has ended, even if a third run was the one to see that.
func (l *Ledger) isInterruptedCreate(raw *records.Record, operation records.Operation) bool {
	hasEnded := operation.Run == "" || l.others.Ended(operation.Run) || l.claimedByUs(raw) && operation.Run != l.lease.ID()
	return operation.Type == apitype.OperationTypeCreating && hasEnded
}

// InterruptedCreates lists the creates at one key whose runs have ended without recording a result.
func (l *Ledger) InterruptedCreates(key string) []records.Operation {
	raw := l.stored[key].raw
	if raw == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(raw.Pending), func(o records.Operation) bool { return !l.isInterruptedCreate(raw, o) })
}

// CloseCreates removes a key's [Ledger.InterruptedCreates] from the ledger's view. It writes and stages nothing, so the
// store keeps them until the key is next written. Call it once their object has been found, or is known not to exist.
func (l *Ledger) CloseCreates(key string) {
	if s := l.stored[key]; s.raw != nil {
		raw := *s.raw
		raw.Pending = slices.DeleteFunc(slices.Clone(raw.Pending), func(o records.Operation) bool { return l.isInterruptedCreate(s.raw, o) })
		l.setStored(key, &raw, s.version)
	}
}

// OpenCreates lists the [Ledger.InterruptedCreates] of every key.
func (l *Ledger) OpenCreates() (open []records.Operation) {
	for _, key := range sorted(l.stored) {
		open = append(open, l.InterruptedCreates(key)...)
	}
	return open
}

// countCreates counts a record's pending creates, whichever run has begun them.
func countCreates(raw *records.Record) int {
	return len(slices.DeleteFunc(slices.Clone(pendingOf(raw)), func(o records.Operation) bool { return o.Type != apitype.OperationTypeCreating }))
}

package claims

import (
	"crypto/rand"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// claimedByUs reports whether a record has this run's claim.
func (l *Ledger) claimedByUs(raw *records.Record) bool { return isClaimedBy(l.lease.ID(), raw) }

func isClaimedBy(run string, raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && raw.Claim.Run == run
}

// claimant returns the ID of the other run whose claim on a record may still count, or "" if there is none. It makes no
// request, so that run may yet turn out to be dead.
func (l *Ledger) claimant(raw *records.Record) string {
	if raw == nil || raw.Claim == nil || raw.Claim.Run == l.lease.ID() || l.others.Ended(raw.Claim.Run) {
		return ""
	}
	return raw.Claim.Run
}

// inFlight reports whether a record's claimant has a provider call pending on it.
func inFlight(raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && len(operationsBy(raw.Claim.Run, raw)) > 0
}

// hasAnnouncement reports whether a record's claim says that its run will write the record again: the run is adding or
// withdrawing references, is in a provider call, or has yet to store the first state. A claim with no announcement
// still keeps other runs from writing the record, but they may refer to it.
func hasAnnouncement(raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && (len(raw.Claim.Needs) > 0 || raw.Claim.Withdraws || inFlight(raw) || len(raw.States) == 0)
}

// recordToStore returns what a write is to put in the store, or nil to remove the key. It adds what the ledger's caller
// does not see: this run's claim, the revision, and other runs' pending creates, which must stay since their objects
// may exist.
func (l *Ledger) recordToStore(w write) *records.Record {
	old := l.stored[w.key].raw
	if l.kindOf(w.key) != records.KindResource {
		return w.record
	}
	var raw records.Record
	switch {
	case w.record != nil:
		raw = *l.withMovesIn(w)
	case old != nil:
		// What may be left is another run's pending create.
		raw = *withoutStates(old)
	}
	raw.Revision, raw.Claim = "", nil
	if old != nil {
		if raw.Revision = old.Revision; len(raw.States) > 0 {
			raw.Ownership = l.withPendingRenames(raw.Ownership, old.Ownership)
		}
		raw.Pending = slices.Concat(raw.Pending, slices.DeleteFunc(slices.Clone(old.Pending), func(o records.Operation) bool {
			return !l.isHidden(o) || o.Type != apitype.OperationTypeCreating
		}))
	}
	// A refresh claims nothing and keeps the revision, so that other runs can still write over it.
	if w.final && l.isRefreshOnly(w.key) {
		return nilIfEmpty(&raw)
	}
	// A provider's result is a change even if the states come out the same, as when drift is put back. Another run that has seen the same
	// drift must not call the provider again.
	if w.final && (l.results[w.key] || !l.sameStates(old, &raw)) {
		raw.Revision = rand.Text()
	}
	claim := l.checked[w.key]
	if w.announced != nil {
		claim = *w.announced
	} else if w.final {
		claim = l.stillAnnounced(w.key, &raw)
	}
	// The record is claimed while it announces something or has an operation of ours. The record of a cloud object
	// stays claimed after that too. Any other, such as a component's, is shared between runs: see merge.go.
	if w.announced != nil || len(claim.Needs) > 0 || claim.Withdraws || len(operationsBy(l.lease.ID(), &raw)) > 0 ||
		!l.lease.Exclusive() && slices.ContainsFunc(raw.States, (*records.State).Manages) {
		claim.Run, claim.Runner = l.lease.ID(), l.options.Runner
		raw.Claim = &claim
	}
	return nilIfEmpty(&raw)
}

// withoutStates returns the record that is to hold a resource's pending creates once its states have gone. The markers that it accepted were
// those of its states.
func withoutStates(old *records.Record) *records.Record {
	ownership := *old.Ownership
	ownership.Formerly, ownership.FormerStores, ownership.ImportedAs = nil, nil, ""
	return &records.Record{Kind: old.Kind, URN: old.URN, Ownership: &ownership}
}

// nilIfEmpty returns nil for a resource's record that has nothing left to store, so that its key is removed.
func nilIfEmpty(raw *records.Record) *records.Record {
	if len(raw.States)+len(raw.Pending) == 0 && raw.Claim == nil {
		return nil
	}
	return raw
}

// stillAnnounced returns the part of a key's checked announcement that must stay when next is written. While an
// operation of ours is pending, that is all of it. Otherwise it is the pins, and the withdrawal if the planned removal
// is not yet complete. That is so if it has yet to start (there is no result, and no state has gone), or if a
// replacement is half done (a state waits to be deleted or replaced).
func (l *Ledger) stillAnnounced(key string, next *records.Record) (claim records.Claim) {
	checked := l.checked[key]
	if len(operationsBy(l.lease.ID(), next)) > 0 {
		return checked
	}
	claim.Needs = l.pinsAt(key)
	unfinished := func(state *records.State) bool { return state.Delete || state.PendingReplacement }
	claim.Withdraws = checked.Withdraws && l.removals[key] && len(next.States) > 0 &&
		(!l.results[key] && len(next.States) >= len(statesOf(l.Stored(key))) || slices.ContainsFunc(next.States, unfinished))
	return claim
}

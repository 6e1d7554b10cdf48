package claims

import (
	"crypto/rand"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

func (l *Ledger) claimedByUs(raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && raw.Claim.Run == l.lease.ID()
}

// claimant is the other run that may hold a record, or "".
func (l *Ledger) claimant(raw *records.Record) string {
	if raw == nil || raw.Claim == nil || raw.Claim.Run == l.lease.ID() || l.others.Ended(raw.Claim.Run) {
		return ""
	}
	return raw.Claim.Run
}

// inFlight reports whether a record's claimant has a provider call open on it.
func inFlight(raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && len(operationsBy(raw.Claim.Run, raw)) > 0
}

// announces reports whether a record's claimant has said that it will write it again.
func hasAnnouncement(raw *records.Record) bool {
	return raw != nil && raw.Claim != nil && (len(raw.Claim.Needs) > 0 || raw.Claim.Withdraws || inFlight(raw) || len(raw.States) == 0)
}

// asStored adds to a write's record what the engine knows nothing of: the claim, the revision, and the
// creates that dead runs left open, whose objects may exist.
func (l *Ledger) recordToStore(w write) *records.Record {
	old := l.stored[w.key].raw
	if l.kindOf(w.key) != records.KindResource {
		return w.record
	}
	var raw records.Record
	switch {
	case w.record != nil:
		raw = *w.record
	case old != nil:
		raw = records.Record{Kind: old.Kind, URN: old.URN, Ownership: old.Ownership}
	}
	raw.Revision, raw.Claim = "", nil
	if old != nil {
		raw.Revision, raw.Ownership = old.Revision, l.withPendingRenames(raw.Ownership, old.Ownership)
		raw.Pending = slices.Concat(raw.Pending, slices.DeleteFunc(slices.Clone(old.Pending), func(o records.Operation) bool {
			return !l.isHidden(o) || o.Type != apitype.OperationTypeCreating
		}))
	}
	if w.final && l.isRefreshOnly(w.key) {
		return nilIfEmpty(&raw)
	}
	if w.final && !l.sameStates(old, &raw) {
		raw.Revision = rand.Text()
	}
	claim := l.checked[w.key]
	if w.announced != nil {
		claim = *w.announced
	} else if w.final {
		claim = l.stillAnnounced(w.key, &raw)
	}
	// Records that no provider call changes are shared, and merged where runs meet on one.
	if w.announced != nil || len(claim.Needs) > 0 || claim.Withdraws || len(operationsBy(l.lease.ID(), &raw)) > 0 ||
		!l.lease.Exclusive() && slices.ContainsFunc(raw.States, (*records.State).Manages) {
		claim.Run, claim.Runner = l.lease.ID(), l.options.Runner
		raw.Claim = &claim
	}
	return nilIfEmpty(&raw)
}

func nilIfEmpty(raw *records.Record) *records.Record {
	if len(raw.States)+len(raw.Pending) == 0 && raw.Claim == nil {
		return nil
	}
	return raw
}

// stillAnnounced is the part of a key's announcement that its next record does not fulfil.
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

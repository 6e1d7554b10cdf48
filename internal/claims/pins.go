package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// Nearly every step refers to the root, a component or a provider. Runs share those records, and none keeps a claim on
// them, so each step would have to read them for its check. To save that round trip, a run that needs such a target for
// a second step pins it: that step's record keeps announcing the need until the run ends. Any run that wants to
// withdraw the target sees the announcement and refuses, so later steps need not check the target.

// pinnable reports whether a record is that of the root, a component or a provider. No provider call changes those, so
// a referrer only cares that they are not withdrawn.
func pinnable(record *records.Record) bool {
	states := statesOf(record)
	return len(states) > 0 && !slices.ContainsFunc(states, func(state *records.State) bool { return state.Custom && !state.IsProvider() })
}

// choosePins fills in each intent's toPin. A pinnable target that an earlier step has checked is pinned by the first
// intent that begins an operation and needs it again.
func (l *Ledger) choosePins(intents map[string]intent) {
	chosen := references{}
	for _, key := range sorted(intents) {
		i := intents[key]
		i.toPin = references{}
		for reference, target := range l.targets(i) {
			if i.begins && !chosen[reference] && l.checkedTargets[reference] && pinnable(l.Stored(target)) {
				chosen[reference], i.toPin[reference] = true, true
			}
		}
		intents[key] = i
	}
}

// pin notes the targets and the pins of an intent that has passed its check.
func (l *Ledger) pin(key string, i intent) {
	maps.Copy(l.checkedTargets, i.uses)
	for reference := range i.toPin {
		l.pinnedBy[reference] = key
	}
}

// pinned reports whether this run can rely on a pin. It cannot while a write to the pinning record is unconfirmed,
// since that write may have removed the announcement.
func (l *Ledger) pinned(reference records.Reference) bool {
	key, ok := l.pinnedBy[reference]
	return ok && len(l.unconfirmed[key]) == 0
}

// pinsAt lists the pinned references that a key's record must keep announcing.
func (l *Ledger) pinsAt(key string) []records.Reference {
	return slices.DeleteFunc(slices.Clone(l.checked[key].Needs), func(reference records.Reference) bool { return l.pinnedBy[reference] != key })
}

// unpin forgets the pins that a key's stored record announces and its new record, raw, does not.
func (l *Ledger) unpin(key string, raw *records.Record) {
	if old := l.stored[key].raw; l.claimedByUs(old) {
		for _, reference := range old.Claim.Needs {
			if l.pinnedBy[reference] == key && (!l.claimedByUs(raw) || !slices.Contains(raw.Claim.Needs, reference)) {
				delete(l.pinnedBy, reference)
			}
		}
	}
}

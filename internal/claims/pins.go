package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// Nearly every step refers to the root, a component or a provider, which runs share and none holds. To
// look at those for each step would cost it a round trip. So a run that needs one a second time pins it:
// one of its records goes on announcing that need until the run ends. Whoever would withdraw the target
// sees that announcement, as they would a new one, and later steps need no look of their own.

// pinnable reports whether no provider call can change a record, so that only its withdrawal matters.
func pinnable(record *records.Record) bool {
	states := statesOf(record)
	return len(states) > 0 && !slices.ContainsFunc(states, func(state *records.State) bool { return state.Custom && !state.IsProvider() })
}

// choosePins has the first step of a wave that needs a shared target again announce it.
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

// pin comes when a key's announcement has passed its check.
func (l *Ledger) pin(key string, i intent) {
	maps.Copy(l.checkedTargets, i.uses)
	for reference := range i.toPin {
		l.pinnedBy[reference] = key
	}
}

// pinned is false while a write that may have dropped the pin is in doubt.
func (l *Ledger) pinned(reference records.Reference) bool {
	key, ok := l.pinnedBy[reference]
	return ok && len(l.unconfirmed[key]) == 0
}

// pinsAt lists what a key's record is to go on announcing.
func (l *Ledger) pinsAt(key string) []records.Reference {
	return slices.DeleteFunc(slices.Clone(l.checked[key].Needs), func(reference records.Reference) bool { return l.pinnedBy[reference] != key })
}

// unpin forgets the pins that a key's new record no longer announces.
func (l *Ledger) unpin(key string, raw *records.Record) {
	if old := l.stored[key].raw; l.claimedByUs(old) {
		for _, reference := range old.Claim.Needs {
			if l.pinnedBy[reference] == key && (!l.claimedByUs(raw) || !slices.Contains(raw.Claim.Needs, reference)) {
				delete(l.pinnedBy, reference)
			}
		}
	}
}

package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// Stage sets what a key is to hold; nil removes it. A record that tells nothing new is not written.
func (l *Ledger) Stage(key string, record *records.Record) {
	record = l.withStoredProviders(record)
	delete(l.blocked, key)
	if l.Unchanged(key, record) {
		l.unchanged++
		delete(l.staged, key)
	} else {
		l.staged[key] = record
	}
}

// Unchanged reports whether the key surely holds all that record would tell. Another run's operation never
// stands for an equal one of ours, whose write is our claim.
func (l *Ledger) Unchanged(key string, record *records.Record) bool {
	old := l.Stored(key)
	return len(l.unconfirmed[key]) == 0 && len(newOperations(l.lease.ID(), old, record)) == 0 && records.Same(old, record, l.options.Decrypt)
}

// StageMove notes that the states at one key continue at another. Both keys' contents must be staged too.
func (l *Ledger) StageMove(from, to string) {
	if l.Stored(from) != nil {
		l.renames[from] = to
	}
}

// StageResult notes that a key's next content has what a provider has just made or changed. A dangling
// reference can be repaired and a lost object cannot, so it is written even if a check fails.
func (l *Ledger) StageResult(key string) { l.results[key] = true }

func (l *Ledger) isResult(key string) bool { return l.results[key] && len(statesOf(l.staged[key])) > 0 }

// PlanRemoval has the next commit claim a resource that this run is going to delete, replace or rename, and
// check that no other run has come to depend on it. The commit fails unless all such claims are won.
func (l *Ledger) PlanRemoval(key string) {
	if len(provides(l.Stored(key))) > 0 {
		l.removals[key], l.uncheckedRemovals[key] = true, true
		delete(l.blocked, key)
	}
}

// PlanRename is [Ledger.PlanRemoval] for a resource whose operation is staged under a new key.
func (l *Ledger) PlanRename(from, to string) {
	if l.PlanRemoval(from); l.removals[from] && from != to {
		l.plannedRenames[from] = to
	}
}

// unclearedKeys lists, in order, the doomed keys that have yet to announce or clear something.
func (l *Ledger) removalsToAnnounce() []string {
	maps.DeleteFunc(l.uncheckedRemovals, func(key string, _ bool) bool {
		return !l.removals[key] || l.checked[key].Withdraws && l.plannedRenames[key] == ""
	})
	return sorted(l.uncheckedRemovals)
}

// CancelRemovals takes back each [Ledger.PlanRemoval] that no commit has cleared.
func (l *Ledger) CancelRemovals() {
	clear(l.plannedRenames)
	maps.DeleteFunc(l.removals, func(key string, _ bool) bool { return !l.checked[key].Withdraws })
}

// Unrecorded lists the objects whose states are staged, and whose IDs no stored record has.
func (l *Ledger) Unrecorded() []*records.State {
	recorded := map[string]bool{}
	var unrecorded []*records.State
	for _, key := range sorted(l.staged) {
		if l.staged[key] != nil {
			unrecorded = append(unrecorded, l.staged[key].States...)
		}
	}
	if len(unrecorded) > 0 {
		for _, s := range l.stored {
			for _, state := range s.raw.States {
				recorded[objectOf(state)] = true
			}
		}
	}
	return slices.DeleteFunc(unrecorded, func(state *records.State) bool { return !state.Manages() || recorded[objectOf(state)] })
}

// StagedSnapshot assembles the records as they will be once the staged changes are written.
func (l *Ledger) StagedSnapshot() (*records.Snapshot, error) {
	next := map[string]*records.Record{}
	for _, key := range slices.Concat(sorted(l.stored), sorted(l.staged)) {
		if record := l.Next(key); record != nil {
			next[key] = record
		}
	}
	return records.Assemble(l.stack, slices.Collect(maps.Values(next)))
}

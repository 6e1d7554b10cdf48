package claims

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// Stage sets the record that the next commit is to write at a key. A nil record removes the key. Nothing is written if
// the key is [Ledger.Unchanged].
func (l *Ledger) Stage(key string, record *records.Record) {
	record = l.withStoredProviders(record)
	record = l.withFormerNames(key, record)
	delete(l.blocked, key)
	if l.Unchanged(key, record) {
		l.unchanged++
		delete(l.staged, key)
	} else {
		l.staged[key] = record
	}
}

// Unchanged reports whether writing record at a key would surely change nothing. It is false while an earlier write to
// the key may still land. It is also false if record begins an operation, even if another run left an equal one there,
// since that write is how this run claims the record.
func (l *Ledger) Unchanged(key string, record *records.Record) bool {
	old := l.Stored(key)
	return len(l.unconfirmed[key]) == 0 && len(newOperations(l.lease.ID(), old, record)) == 0 && records.Same(old, record, l.options.Decrypt)
}

// StageMove notes that a resource is renamed, so that its states move from one key to another. The caller must have
// staged the new contents of both keys.
func (l *Ledger) StageMove(from, to string) {
	if from = l.keyBeforeUnwrittenRename(from); l.Stored(from) != nil && from != to {
		delete(l.blocked, from)
		l.renames[from] = to
		l.keepFormerNames(from)
	}
}

// keyBeforeUnwrittenRename returns the key at which the store has a resource that is about to leave key. That is another one if the
// resource has come to key by a rename which could not be written. The two renames then count as one.
func (l *Ledger) keyBeforeUnwrittenRename(key string) string {
	if len(statesOf(l.Stored(key)))+len(statesOf(l.Next(key))) > 0 {
		return key
	}
	for from, to := range l.renames {
		if to == key {
			return from
		}
	}
	return key
}

// StageResult notes that a key's staged record has the state of an object that a provider has just created or changed.
// That record is written even if a check of its references fails, since a dangling reference can be repaired and a lost
// object cannot.
func (l *Ledger) StageResult(key string) { l.results[key] = true }

// isResult reports whether a key's staged record has a state that [Ledger.StageResult] protects.
func (l *Ledger) isResult(key string) bool { return l.results[key] && len(statesOf(l.staged[key])) > 0 }

// PlanRemoval has the next commit claim a resource that this run is going to delete, replace or rename, and
// check that no other run has come to depend on it. The commit fails unless all such claims are won.
func (l *Ledger) PlanRemoval(key string) {
	if len(provides(l.Stored(key))) > 0 {
		l.removals[key], l.uncheckedRemovals[key] = true, true
		delete(l.blocked, key)
	}
}

// PlanRename is [Ledger.PlanRemoval] for a resource that a provider call is about to rename. The caller stages that
// call's pending operation under the new key.
func (l *Ledger) PlanRename(from, to string) {
	if l.PlanRemoval(from); l.removals[from] && from != to {
		l.plannedRenames[from] = to
	}
}

// reviewRemoval is for a key that now has the record raw. A planned removal is over once that has no state, however the run has learnt of it.
// Until then it may have more to announce.
func (l *Ledger) reviewRemoval(key string, raw *records.Record) {
	if len(statesOf(raw)) == 0 {
		delete(l.removals, key)
	} else if l.removals[key] {
		l.uncheckedRemovals[key] = true
	}
}

// removalsToAnnounce lists, in order, the planned removals that may still have something to announce or check.
func (l *Ledger) removalsToAnnounce() []string {
	maps.DeleteFunc(l.uncheckedRemovals, func(key string, _ bool) bool {
		return !l.removals[key] || l.checked[key].Withdraws && l.plannedRenames[key] == ""
	})
	return sorted(l.uncheckedRemovals)
}

// CancelRemovals forgets the planned removals whose claims have not passed their checks, and every planned rename. Call
// it after a refused batch of steps, so that the next commit does not claim them.
func (l *Ledger) CancelRemovals() {
	clear(l.plannedRenames)
	maps.DeleteFunc(l.removals, func(key string, _ bool) bool { return !l.checked[key].Withdraws })
}

// Unrecorded lists the staged states of cloud objects that no stored record has. Those objects would be lost if the run
// ended now.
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
			next[key] = l.withMovesIn(write{key: key, record: record, final: true})
		}
	}
	return records.Assemble(l.stack, slices.Collect(maps.Values(next)))
}

package claims

import (
	"maps"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/records"
)

// write is one conditional write. A nil record removes the key.
type write struct {
	key    string
	record *records.Record
	// signpost is set for the first write of a rename, which leaves the key's own change staged.
	signpost bool
}

type references map[records.Reference]bool

func provides(record *records.Record) references {
	provided := references{}
	if record == nil {
		return provided
	}
	if record.Kind == records.KindExtension {
		provided[extensionReference(record.Name)] = true
	}
	for _, state := range record.States {
		for _, reference := range state.Provides() {
			provided[reference] = true
		}
	}
	return provided
}

// needs lists what a record needs of other records.
func (l *Ledger) needs(record *records.Record) references {
	needed := references{}
	if record == nil {
		return needed
	}
	if record.Kind == records.KindOutput {
		needed[records.Reference(l.stack.RootURN())] = true
	}
	for _, state := range record.States {
		for _, reference := range state.Needs() {
			needed[reference] = true
		}
		if state.ExtensionRef != "" {
			needed[extensionReference(string(state.ExtensionRef))] = true
		}
	}
	return needed.without(provides(record))
}

func (r references) without(others references) references {
	maps.DeleteFunc(r, func(reference records.Reference, _ bool) bool { return others[reference] })
	return r
}

// nextWave picks staged writes that may land in any order, or not at all, and leave the stored
// records whole. It skips the keys in failed.
func (l *Ledger) nextWave(failed map[string]bool) []write {
	if signposts := l.signposts(failed); len(signposts) > 0 {
		return signposts
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(l.staged)) {
		if !failed[key] && !l.lost[key] && !l.awaitsMove(key) {
			keys = append(keys, key)
		}
	}
	// Writes that add references go first, so that what they need is not withdrawn in the same wave.
	wanted := references{}
	var safe []string
	for _, key := range keys {
		added := l.needs(l.staged[key]).without(l.needs(l.Stored(key)))
		maps.Copy(wanted, added)
		if l.allHeld(added) && !l.mayCloseCycle(key, added) {
			safe = append(safe, key)
		}
	}
	safe = slices.DeleteFunc(safe, func(key string) bool { return l.withdrawsNeeded(key, wanted) })
	if len(safe) == 0 {
		safe = l.lastResort(keys, len(failed)+len(l.lost) > 0)
	}
	wave := make([]write, len(safe))
	for i, key := range safe {
		wave[i] = write{key: key, record: l.staged[key]}
	}
	return wave
}

// lastResort picks a write when none is safe, as when the states to be stored are not whole
// themselves. A dangling reference can be repaired and a lost state cannot, so records are still
// written; but nothing is removed after a failure.
func (l *Ledger) lastResort(keys []string, afterFailure bool) []string {
	puts := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return l.staged[key] == nil })
	for _, acceptable := range []func(key string) bool{
		func(key string) bool { return l.allHeld(l.needs(l.staged[key])) && !l.withdrawsNeeded(key, nil) },
		func(key string) bool { return !l.withdrawsNeeded(key, nil) },
		func(string) bool { return true },
	} {
		if i := slices.IndexFunc(puts, acceptable); i >= 0 {
			return puts[i : i+1]
		}
	}
	if afterFailure {
		return nil
	}
	return keys
}

// signposts are the writes that point each renamed record at its new key, before that key is written.
// From then on a reader takes the two for one resource.
func (l *Ledger) signposts(failed map[string]bool) []write {
	var wave []write
	for _, from := range slices.Sorted(maps.Keys(l.moves)) {
		old, target := l.Stored(from), l.staged[l.moves[from]]
		if next, staged := l.staged[from]; !staged || old == nil || target == nil {
			delete(l.moves, from)
		} else if len(provides(next)) == 0 && old.MovedTo != target.URN && !failed[from] && !l.lost[from] &&
			len(provides(l.Stored(l.moves[from]))) == 0 {
			pointing := *old
			pointing.MovedTo = target.URN
			wave = append(wave, write{key: from, record: &pointing, signpost: true})
		}
	}
	return wave
}

// awaitsMove reports whether a key's states have yet to reach their new key.
func (l *Ledger) awaitsMove(key string) bool {
	seen := map[string]bool{}
	for at := l.moves[key]; at != "" && !seen[at]; at = l.moves[at] {
		seen[at] = true
	}
	// Keys that swap their states cannot wait for each other.
	return len(seen) > 0 && !seen[key]
}

func (l *Ledger) allHeld(needed references) bool {
	for reference := range needed {
		if l.holders[reference] == 0 {
			return false
		}
	}
	return true
}

// withdrawsNeeded reports whether a key's change takes away something that a stored record needs,
// or that is in wanted.
func (l *Ledger) withdrawsNeeded(key string, wanted references) bool {
	for reference := range provides(l.Stored(key)).without(provides(l.staged[key])) {
		if l.referrers[reference] > 0 || wanted[reference] {
			return true
		}
	}
	return false
}

// mayCloseCycle reports whether the added references lead back to key through what is stored or
// staged. Then the write that drops a link of that ring has to land first.
func (l *Ledger) mayCloseCycle(key string, added references) bool {
	if len(added) == 0 || l.referrers[records.Reference(l.staged[key].URN)] == 0 {
		return false
	}
	seen := map[string]bool{}
	var reaches func(references) bool
	reaches = func(from references) bool {
		for reference := range from {
			at := l.keyOf(reference)
			if at == key {
				return true
			}
			if !seen[at] {
				seen[at] = true
				if reaches(l.needs(l.Stored(at))) || reaches(l.needs(l.staged[at])) {
					return true
				}
			}
		}
		return false
	}
	return reaches(added)
}

// keyOf is the key of the record that would provide a reference.
func (l *Ledger) keyOf(reference records.Reference) string {
	urn := string(reference)
	key := l.stack.Key(records.KindResource, urn)
	if cut := strings.LastIndex(urn, "::"); l.Stored(key) == nil && l.staged[key] == nil && cut > 0 {
		return l.stack.Key(records.KindResource, urn[:cut]) // a provider's URN and ID
	}
	return key
}

func extensionReference(name string) records.Reference { return records.Reference("extension " + name) }

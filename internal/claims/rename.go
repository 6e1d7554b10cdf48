package claims

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/records"
)

// signposts are the writes that point each renamed record at its new key, before that key gets the
// states. From then on a reader takes the two for one resource.
func (c *commit) redirects() []write {
	var wave []write
	for _, from := range sorted(c.renames) {
		to := c.renames[from]
		_, staged := c.staged[from]
		if _, unwritten := c.staged[to]; !staged || !unwritten || c.staged[to] == nil {
			delete(c.renames, from)
		} else if c.needsRedirect(from) && c.canProceed(from) && c.unannounced(from).isEmpty() {
			pointing := *c.Stored(from)
			pointing.MovedTo = c.staged[to].URN
			wave = append(wave, write{key: from, record: &pointing})
		}
	}
	return wave
}

func (l *Ledger) needsRedirect(from string) bool {
	to := l.renames[from]
	return l.losesAllStates(from) && len(statesOf(l.Stored(from))) > 0 && l.staged[to] != nil && l.Stored(from).MovedTo != l.staged[to].URN &&
		len(statesOf(l.Stored(to))) == 0
}

// vacates reports whether a key is to hold no state. It may yet hold an operation under its old name.
func (l *Ledger) losesAllStates(key string) bool { return len(statesOf(l.staged[key])) == 0 }

// awaitsMove reports whether a key is the old one of a rename whose new key has yet to be written, or
// the new one of a rename whose old key has no signpost yet, or cannot be written.
func (c *commit) awaitsRename(key string) bool {
	for from, to := range c.renames {
		stranded := !c.canProceed(from) && movedTo(c.Stored(from)) == "" && !c.isResult(to)
		if to == key && (c.needsRedirect(from) || stranded) {
			return true
		}
	}
	seen := map[string]bool{}
	for at := c.renames[key]; at != "" && !seen[at]; at = c.renames[at] {
		seen[at] = true
	}
	// Keys that swap their states cannot wait for each other.
	return len(seen) > 0 && !seen[key]
}

// successorNeeds is what the record that takes over from key is to need, if there is one.
func (l *Ledger) needsAfterRename(key string) references {
	needed := operationNeeds(l.lease.ID(), l.Next(l.plannedRenames[key]))
	if to, moving := l.renames[key]; moving && l.losesAllStates(key) {
		needed.add(orderingNeeds(l.staged[to]).list()...)
	}
	return needed.without(provides(l.Stored(key)))
}

// withBegunNames keeps the new name that a rename of this run's may be writing on the object, when the old
// record is written again for another reason.
func (l *Ledger) withPendingRenames(next, old *records.Ownership) *records.Ownership {
	kept := *next
	for _, urn := range old.Formerly {
		if len(operationsBy(l.lease.ID(), l.stored[l.stack.Key(records.KindResource, string(urn))].raw)) > 0 {
			kept.Formerly = lists.AppendNew(slices.Clip(kept.Formerly), urn)
		}
	}
	return &kept
}

// keepFormerNames gives a key's staged record the names that another run has since said its marker may have.
func (l *Ledger) keepFormerNames(key string, now *records.Record) {
	next, old := l.staged[key], l.stored[key].raw
	if next == nil || next.Ownership == nil || now == nil || now.Ownership == nil || old == nil || old.Ownership == nil {
		return
	}
	kept, ownership := *next, *next.Ownership
	for _, urn := range now.Ownership.Formerly {
		if !slices.Contains(old.Ownership.Formerly, urn) {
			ownership.Formerly = lists.AppendNew(slices.Clip(ownership.Formerly), urn)
		}
	}
	kept.Ownership = &ownership
	l.staged[key] = &kept
}

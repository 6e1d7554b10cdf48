package recorded

import (
	"maps"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// WithoutRenamed returns the records without the old record of each renamed resource, so that none is listed twice.
//
// A rename takes several writes: the old record gets the new URN in MovedTo, the new record is written, and the old one
// is removed. A run may be between those, or have died there. The old record stands until the new one holds the resource.
//
// Like [slices.DeleteFunc], it overwrites the slice that it is given.
func WithoutRenamed(all []*records.Record) []*records.Record {
	newURNs := records.FinishedRenames(all)
	return slices.DeleteFunc(all, func(record *records.Record) bool { return newURNs[record.URN] != "" })
}

// WithoutRenamed returns the index as the engine sees the state: without the old record of each renamed resource, whose state may be out of date,
// and with the references to it leading to the new one.
func (i Index) WithoutRenamed() Index {
	newURNs := records.FinishedRenames(slices.Collect(maps.Values(i.Records)))
	if len(newURNs) == 0 {
		return i
	}
	var kept []*records.Record
	for _, urn := range slices.Sorted(maps.Keys(i.Records)) {
		if record := *i.Records[urn]; newURNs[urn] == "" {
			record.States = slices.Clone(record.States)
			for at, state := range record.States {
				record.States[at] = state.Renamed(newURNs)
			}
			kept = append(kept, &record)
		}
	}
	return NewIndex(kept)
}

package recorded

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// WithoutRenamed returns the records without the old record of each renamed resource, so that none is listed twice.
//
// A rename takes several writes: the old record gets the new URN in MovedTo, the new record is written, and the old one
// is removed. A run may be between those, or have died there. The old record stands until the new one holds a state.
//
// Like [slices.DeleteFunc], it overwrites the slice that it is given.
func WithoutRenamed(all []*records.Record) []*records.Record {
	holdsState := map[resource.URN]bool{}
	for _, record := range all {
		holdsState[record.URN] = len(record.States) > 0
	}
	return slices.DeleteFunc(all, func(record *records.Record) bool { return holdsState[record.MovedTo] })
}

// WithoutRenamed returns the index as the engine sees the state: without the old record of each renamed resource, whose state may be out of date,
// and with the references to it leading to the new one.
func (i Index) WithoutRenamed() Index {
	newURNs := map[resource.URN]resource.URN{}
	for urn, record := range i.Records {
		if to := i.Records[record.MovedTo]; to != nil && len(to.States) > 0 {
			newURNs[urn] = record.MovedTo
		}
	}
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

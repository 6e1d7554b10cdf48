package recorded

import (
	"cmp"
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

// WithoutRenamed returns the index without the old record of each renamed resource. The engine does not see the state in such a record,
// which may be out of date, so a run must not go by it either.
func (i Index) WithoutRenamed() Index {
	all := slices.SortedFunc(maps.Values(i.Records), func(a, b *records.Record) int { return cmp.Compare(a.URN, b.URN) })
	if all = WithoutRenamed(all); len(all) == len(i.Records) {
		return i
	}
	return NewIndex(all)
}

package runlog

import (
	"slices"

	"github.com/plunge-iac/plunge/records"
)

const (
	// partSize is about the most bytes that one part has, unless a single record is larger. Every store can hold that.
	partSize = 400_000
	// changeSize is about the bytes of one change or one edition.
	changeSize = 300
)

// sizeOf estimates the bytes of a record's JSON, without encoding it.
func sizeOf(record *records.Record) int {
	const fixed, perReference = 500, 150
	size := fixed + sizeOfValue(record.Value)
	for _, state := range record.States {
		size += fixed + sizeOfValue(state.Inputs) + sizeOfValue(state.Outputs) + perReference*(len(state.Needs())+len(state.StackTrace))
	}
	return size
}

func sizeOfValue(value any) int {
	size := 8
	switch value := value.(type) {
	case string:
		size += len(value)
	case map[string]any:
		for name, member := range value {
			size += len(name) + sizeOfValue(member)
		}
	case []any:
		for _, element := range value {
			size += sizeOfValue(element)
		}
	}
	return size
}

func sizeOfAll(all []*records.Record) (size int) {
	for _, record := range all {
		size += sizeOf(record)
	}
	return size
}

// split divides records into groups that each make one part.
func split(all []*records.Record) (groups [][]*records.Record) {
	for len(all) > 0 {
		count, size := 1, sizeOf(all[0])
		for ; count < len(all); count++ {
			if size += sizeOf(all[count]); size > partSize {
				break
			}
		}
		groups, all = append(groups, slices.Clip(all[:count])), all[count:]
	}
	return groups
}

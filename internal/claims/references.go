package claims

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// references is a set of references.
type references map[records.Reference]bool

// add adds to the set in place, and returns it.
func (r references) add(list ...records.Reference) references {
	for _, reference := range list {
		r[reference] = true
	}
	return r
}

// without removes others from the set in place, and returns it.
func (r references) without(others references) references {
	maps.DeleteFunc(r, func(reference records.Reference, _ bool) bool { return others[reference] })
	return r
}

func (r references) list() []records.Reference { return slices.Sorted(maps.Keys(r)) }

func (r references) overlaps(others references) bool {
	for reference := range r {
		if others[reference] {
			return true
		}
	}
	return false
}

// provides returns a new set of the references that a record is the target of: its URN, and for a provider also its URN
// with each state's ID.
func provides(record *records.Record) references {
	provided := references{}
	for _, state := range statesOf(record) {
		provided.add(state.Provides()...)
	}
	return provided
}

// needs returns a new set of the references that a record's states make to other records.
func needs(record *records.Record) references {
	needed := references{}
	for _, state := range statesOf(record) {
		needed.add(state.Needs()...)
	}
	return needed.without(provides(record))
}

// providersOfDeletedFirst returns the providers of a record's states that await their replacement. They are not among its [needs].
func providersOfDeletedFirst(record *records.Record) references {
	providers := references{}
	for _, state := range statesOf(record) {
		if state.PendingReplacement && state.Provider != "" {
			providers.add(records.Reference(state.Provider))
		}
	}
	return providers
}

// orderingNeeds returns the references that could put a record in a cycle, which are those of its live state. An old
// state that waits to be deleted can always go after the live one in a snapshot, so it counts only if there is no live
// state.
func orderingNeeds(record *records.Record) references {
	if live := liveState(record); live != nil {
		return references{}.add(live.Needs()...)
	}
	return needs(record)
}

// operationNeeds returns the references that the results of a run's pending operations on a record will need. A delete
// has no result.
func operationNeeds(run string, record *records.Record) references {
	needed := references{}
	for _, operation := range operationsBy(run, record) {
		if operation.Type != apitype.OperationTypeDeleting {
			needed.add(operation.Resource.Needs()...)
		}
	}
	return needed
}

// allTargetsStored reports whether each of the references is provided by a stored record.
func (l *Ledger) allTargetsStored(needed references) bool {
	for reference := range needed {
		if l.targetCount[reference] == 0 {
			return false
		}
	}
	return true
}

// candidateKeys returns the keys at which a reference's target could be. A reference to a provider is a URN, with or
// without "::" and an ID after it. A name can contain "::" too, so both readings are returned.
func (l *Ledger) candidateKeys(reference records.Reference) []string {
	urn := string(reference)
	keys := []string{l.stack.Key(records.KindResource, urn)}
	if cut := strings.LastIndex(urn, "::"); strings.Contains(urn, "pulumi:providers:") && resource.URN(urn[:max(cut, 0)]).IsValid() {
		keys = append(keys, l.stack.Key(records.KindResource, urn[:cut]))
	}
	return keys
}

// keyOf returns the key of a reference's target: the first candidate if exists is true for it, and otherwise the last.
func (l *Ledger) keyOf(reference records.Reference, exists func(key string) bool) string {
	keys := l.candidateKeys(reference)
	if exists(keys[0]) {
		return keys[0]
	}
	return keys[len(keys)-1]
}

// leadsTo reports whether a chain of references leads from one of from to key. edges returns the references that the
// record at a key makes, and none if there is no record.
func (l *Ledger) leadsTo(key string, from references, edges func(key string) references) bool {
	seen := map[string]bool{}
	var reaches func(references) bool
	reaches = func(from references) bool {
		for reference := range from {
			for _, at := range l.candidateKeys(reference) {
				if at == key {
					return true
				}
				if !seen[at] {
					if seen[at] = true; reaches(edges(at)) {
						return true
					}
				}
			}
		}
		return false
	}
	return reaches(from)
}

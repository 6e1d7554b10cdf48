package claims

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

type references map[records.Reference]bool

func (r references) add(list ...records.Reference) references {
	for _, reference := range list {
		r[reference] = true
	}
	return r
}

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

func provides(record *records.Record) references {
	provided := references{}
	for _, state := range statesOf(record) {
		provided.add(state.Provides()...)
	}
	return provided
}

// needs lists what a record's states need of other records.
func needs(record *records.Record) references {
	needed := references{}
	for _, state := range statesOf(record) {
		needed.add(state.Needs()...)
	}
	return needed.without(provides(record))
}

// orderingNeeds leaves out those of states that await deletion, which can always go after the live one.
func orderingNeeds(record *records.Record) references {
	if live := liveState(record); live != nil {
		return references{}.add(live.Needs()...)
	}
	return needs(record)
}

// operationNeeds lists what the results of a run's operations on a record will need.
func operationNeeds(run string, record *records.Record) references {
	needed := references{}
	for _, operation := range operationsBy(run, record) {
		if operation.Type != apitype.OperationTypeDeleting {
			needed.add(operation.Resource.Needs()...)
		}
	}
	return needed
}

func (l *Ledger) allTargetsStored(needed references) bool {
	for reference := range needed {
		if l.targetCount[reference] == 0 {
			return false
		}
	}
	return true
}

// candidateKeys are those of the records that could provide a reference. A provider's may end in its ID.
func (l *Ledger) candidateKeys(reference records.Reference) []string {
	urn := string(reference)
	keys := []string{l.stack.Key(records.KindResource, urn)}
	if cut := strings.LastIndex(urn, "::"); strings.Contains(urn, "pulumi:providers:") && resource.URN(urn[:max(cut, 0)]).IsValid() {
		keys = append(keys, l.stack.Key(records.KindResource, urn[:cut]))
	}
	return keys
}

// keyOf is the candidate key for which exists is true, or the last.
func (l *Ledger) keyOf(reference records.Reference, exists func(key string) bool) string {
	keys := l.candidateKeys(reference)
	if exists(keys[0]) {
		return keys[0]
	}
	return keys[len(keys)-1]
}

// leadsTo reports whether some path leads from references to key. edges gives nil for an unknown key.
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

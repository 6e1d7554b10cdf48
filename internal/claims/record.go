package claims

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// statesOf returns a record's states. Like the other functions in this file, it takes nil for a key with no record.
func statesOf(record *records.Record) []*records.State {
	if record == nil {
		return nil
	}
	return record.States
}

func pendingOf(record *records.Record) []records.Operation {
	if record == nil {
		return nil
	}
	return record.Pending
}

func revisionOf(raw *records.Record) string {
	if raw == nil {
		return ""
	}
	return raw.Revision
}

func movedTo(raw *records.Record) resource.URN {
	if raw == nil {
		return ""
	}
	return raw.MovedTo
}

// liveState returns the state that is not an old one waiting to be deleted after a replacement, or nil.
func liveState(record *records.Record) *records.State {
	states := statesOf(record)
	if i := slices.IndexFunc(states, func(state *records.State) bool { return !state.Delete }); i >= 0 {
		return states[i]
	}
	return nil
}

// operationsBy lists the pending operations that a run has begun on a record.
func operationsBy(run string, record *records.Record) []records.Operation {
	return slices.DeleteFunc(slices.Clone(pendingOf(record)), func(operation records.Operation) bool { return operation.Run != run })
}

// newOperations lists a run's pending operations that next has and old has not.
func newOperations(run string, old, next *records.Record) []records.Operation {
	return slices.DeleteFunc(operationsBy(run, next), func(is records.Operation) bool {
		return slices.ContainsFunc(operationsBy(run, old), func(was records.Operation) bool {
			return was.Type == is.Type && was.Resource.ID == is.Resource.ID
		})
	})
}

// objectOf identifies a state's cloud object by its type and ID.
func objectOf(state *records.State) string { return string(state.Type) + " " + string(state.ID) }

// sameState compares two states, apart from their references and from the fields that blank clears.
func (l *Ledger) sameState(a, b *records.State, blank func(*records.State)) bool {
	rest := func(s records.State) *records.Record {
		s.Parent, s.DeletedWith, s.Dependencies, s.ReplaceWith, s.PropertyDependencies = "", "", nil, nil, nil
		blank(&s)
		return &records.Record{States: []*records.State{&s}}
	}
	return records.Same(rest(*a), rest(*b), l.options.Decrypt)
}

// sameStates reports whether two records have the same states, whatever else differs.
func (l *Ledger) sameStates(a, b *records.Record) bool {
	return records.Same(&records.Record{States: statesOf(a)}, &records.Record{States: statesOf(b)}, l.options.Decrypt)
}

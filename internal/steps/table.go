// Package steps holds what one update knows about each of its steps, in one table with a row for each resource.
//
// The engine tells plunge about a step in two ways: by its calls to a provider, which package intercept answers, and by its journal,
// which package run takes in. Each writes what it learns into the step's row, where the other finds it. In the order of a step:
//
//	Check, Diff    the row gets the resource's markers and name, and what the refresh has found
//	begin          the row gets the operation
//	vet            the row of each object that is to be deleted gets its verdict
//	claim          nothing changes here; the record is claimed in the store
//	provider call  a Delete needs the verdict, and a Create notes what it has found
//	commit         the row's ownership goes into the record
//
// The package only holds these facts, and what the steps of an update share. It must not know the journal's protocol or the proxy,
// and makes no call to a provider or the store.
package steps

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Table has a row for each resource that an update has heard of, and one for each of its objects. It is safe for concurrent use.
// Its lock is held only while a row is copied or changed, so the functions that are passed to it must not wait for anything.
// The zero value is empty.
type Table struct {
	mu      sync.Mutex
	rows    map[resource.URN]*Row
	objects map[recorded.Key]*Object
}

// Row returns a copy of a resource's row, which is the zero value if nothing is known of it.
func (t *Table) Row(urn resource.URN) Row {
	t.mu.Lock()
	defer t.mu.Unlock()
	return copyOf(t.rows[urn])
}

// Change changes a resource's row.
func (t *Table) Change(urn resource.URN, change func(*Row)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(entryFor(&t.rows, urn))
}

// Where lists, in order, the resources whose rows match.
func (t *Table) Where(matches func(*Row) bool) (urns []resource.URN) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for urn, row := range t.rows {
		if matches(row) {
			urns = append(urns, urn)
		}
	}
	slices.Sort(urns)
	return urns
}

// Object returns a copy of an object's row, which is the zero value if nothing is known of it.
func (t *Table) Object(key recorded.Key) Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return copyOf(t.objects[key])
}

// ObjectOf is [Table.Object] for the object of a state.
func (t *Table) ObjectOf(state *records.State) Object { return t.Object(recorded.KeyOf(state)) }

// ChangeObject changes an object's row.
func (t *Table) ChangeObject(key recorded.Key, change func(*Object)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(entryFor(&t.objects, key))
}

// IsRecreated reports whether a state's object is gone, and is being created again. Nothing is lost when such a state is deleted.
func (t *Table) IsRecreated(state *records.State) bool { return t.ObjectOf(state).Recreated }

// Recreated lists the resources of the objects that are gone, and are being created again.
func (t *Table) Recreated() (urns []resource.URN) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, object := range t.objects {
		if object.Recreated {
			urns = append(urns, key.URN)
		}
	}
	return urns
}

func copyOf[V any](entry *V) (copied V) {
	if entry != nil {
		copied = *entry
	}
	return copied
}

func entryFor[K comparable, V any](entries *map[K]*V, key K) *V {
	if *entries == nil {
		*entries = map[K]*V{}
	}
	if (*entries)[key] == nil {
		(*entries)[key] = new(V)
	}
	return (*entries)[key]
}

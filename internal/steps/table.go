// Package steps holds, in memory, what plunge learns about the steps of one update, so that the code which handles one part of a
// step can pass it on to the code which handles the next. An update is one run of Pulumi's engine, and may be a preview.
//
// The engine tells plunge about a step in two ways: by its calls to a provider, which package intercept answers, and by the
// journal entries that it sends to the backend, which package run takes in. Neither tells the whole story, so both write into the
// update's [Table]. That has a [Row] for each resource, and an [Object] row for each object in the cloud. In the order of a step:
//
//	Check, Diff    the Row gets the resource's markers and name, and any drift
//	begin entry    the Row gets the operation that is beginning
//	vet            each Object that is to be deleted is marked as vetted, if the stack can show that it owns it
//	claim          the record is claimed in the store, which keeps other runs off it; the Row gets any interrupted creates
//	provider call  a Delete goes ahead only if its Object is approved, and a Create notes what it has found in the Row
//	commit         the result is written to the record, with the ownership that the Row's plan gives
//
// The store is the state backend, and a record is what it holds for one URN: the Pulumi states, the pending operations and who
// owns the object. Markers are the tags or labels in which plunge writes an object's stack, URN and store. The default refresh is
// plunge's own reading of the objects during a preview or an up, as opposed to the engine's refresh. A stable name is one that
// plunge derives from the URN, where Pulumi would make up a random one.
//
// The package only holds these facts, and what all the steps share, which is in [Update]. It must not know how journal entries or
// provider calls reach plunge, and it makes no call to a provider or the store.
package steps

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// Table has a row for each resource that an update has heard of, and one for each object. It is safe for concurrent use, and its
// zero value is empty.
//
// One lock guards all the rows, and is held while a function that is passed to the table runs. Such a function must not wait for
// anything, call the table, or keep its pointer to the row. The copies that the table returns are shallow, so to change what a
// field points to, give the field a new value.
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

// Change calls change on a resource's row, under the table's lock. It first adds an empty row if there is none.
func (t *Table) Change(urn resource.URN, change func(*Row)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(entryFor(&t.rows, urn))
}

// Where returns the URNs of the resources whose rows match, sorted.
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

// ChangeObject is [Table.Change] for an object's row.
func (t *Table) ChangeObject(key recorded.Key, change func(*Object)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(entryFor(&t.objects, key))
}

// IsRecreated reports whether a state's object is gone, and is being created again. Nothing is lost when such a state is deleted.
func (t *Table) IsRecreated(state *records.State) bool { return t.ObjectOf(state).Recreated }

// Recreated returns the URN of each object that is gone and is being created again, in no particular order.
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

// copyOf returns a shallow copy of what entry points to, or the zero value if it is nil.
func copyOf[V any](entry *V) (copied V) {
	if entry != nil {
		copied = *entry
	}
	return copied
}

// entryFor returns the entry for a key. It makes the entry, and the map itself, if need be.
func entryFor[K comparable, V any](entries *map[K]*V, key K) *V {
	if *entries == nil {
		*entries = map[K]*V{}
	}
	if (*entries)[key] == nil {
		(*entries)[key] = new(V)
	}
	return (*entries)[key]
}

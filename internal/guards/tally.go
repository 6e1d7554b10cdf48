package guards

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/records"
)

// Renames gives the URN that a resource has now, after the aliases that the program has shown so far.
type Renames func(resource.URN) resource.URN

// removal is an object that an update deletes or replaces.
type removal struct {
	state *records.State
	// names are the URNs that it has been seen under, before and after an alias took effect.
	names    []resource.URN
	replaced bool
	// begun is set once the engine has been allowed to go ahead with its delete.
	begun bool
}

// Tally counts the objects that an update is known to delete or replace, each once, however often and under whatever name it is added.
type Tally struct {
	current Renames
	all     []*removal
	// One ID can stand for several objects, of other types or in other regions.
	byID map[string][]*removal
}

// NewTally returns an empty tally.
func NewTally(current Renames) *Tally { return &Tally{current: current, byID: map[string][]*removal{}} }

// ForUpdate returns the tally that an update starts with, given its preview's, which may be nil. What the preview was sure of counts
// from the start, so that a surprise is refused before any of it is deleted.
func (t *Tally) ForUpdate(current Renames) *Tally {
	if t == nil {
		return NewTally(current)
	}
	return t.only(func(*removal) bool { return true }, current)
}

// find returns the removal of a state's object, or nil.
func (t *Tally) find(state *records.State) *removal {
	now := t.current(state.URN)
	for _, r := range t.byID[state.CanonicalID()] {
		if slices.ContainsFunc(r.names, func(name resource.URN) bool { return name == state.URN || t.current(name) == now }) {
			return r
		}
		// The journal does not keep each name that an object passes through when its parent is renamed too.
		if r.replaced && state.Delete && sameobject.AcrossEdit(r.state, state) && recorded.KeyOf(r.state).ProviderID == recorded.KeyOf(state).ProviderID {
			return r
		}
	}
	return nil
}

// add counts those of the states that have an object. One that is waiting to be deleted was replaced by an earlier run, and not by this one.
func (t *Tally) add(states []*records.State, replaced bool) {
	for _, state := range states {
		if !recorded.HasObject(state) {
			continue
		}
		r := t.find(state)
		if r == nil {
			r = &removal{state: state}
			t.all, t.byID[state.CanonicalID()] = append(t.all, r), append(t.byID[state.CanonicalID()], r)
		}
		r.names = lists.AppendNew(r.names, state.URN, t.current(state.URN))
		r.replaced = r.replaced || replaced && !state.Delete
	}
}

// those lists the removals that match, in the order of their URNs.
func (t *Tally) those(matches func(*removal) bool) []*removal {
	found := slices.DeleteFunc(slices.Clone(t.all), func(r *removal) bool { return !matches(r) })
	slices.SortStableFunc(found, func(a, b *removal) int { return cmp.Compare(a.state.URN, b.state.URN) })
	return found
}

// only returns a new tally with the removals that match.
func (t *Tally) only(matches func(*removal) bool, current Renames) *Tally {
	some := NewTally(current)
	for _, r := range t.those(matches) {
		some.add([]*records.State{r.state}, r.replaced)
	}
	return some
}

// hasPlainDelete reports whether a tally, which may be nil, has a state as deleted and not replaced.
func (t *Tally) hasPlainDelete(state *records.State) bool {
	return t != nil && slices.ContainsFunc(t.byID[state.CanonicalID()], func(r *removal) bool { return r.state.URN == state.URN && !r.replaced })
}

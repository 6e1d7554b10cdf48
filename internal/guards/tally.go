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

// CurrentURN gives the URN that a resource has now, after the aliases that the program has registered so far. It returns the URN that
// it is given if no alias applies. Its answers change as the update goes on.
type CurrentURN func(resource.URN) resource.URN

// removal is an object that an update deletes or replaces.
type removal struct {
	// state is the first of the object's states that was added to the tally.
	state *records.State
	// urns are all the URNs that the object has been seen under, before and after an alias took effect.
	urns []resource.URN
	// replaced is set if this update replaces the object, and does not merely delete it.
	replaced bool
	// begun is set once the engine has been allowed to go ahead with its delete.
	begun bool
}

// Tally counts the objects that an update is known to delete or replace. One object is reported several times: by the preview,
// when its replacement is created, and when it is deleted. It counts once, even if an alias has changed its URN in between.
//
// A Tally is not safe for concurrent use.
type Tally struct {
	current CurrentURN
	all     []*removal
	// byID indexes all by [records.CanonicalID]. Objects of different types, or in different regions, can have the same ID.
	byID map[string][]*removal
}

// NewTally returns an empty tally.
func NewTally(current CurrentURN) *Tally {
	return &Tally{current: current, byID: map[string][]*removal{}}
}

// ForUpdate returns the tally that an update starts with: a copy of t, which is its preview's, or an empty one if t is nil. What the
// preview was sure of thus counts from the start, and a step that it did not show is refused as soon as the two together break a
// limit, without waiting for the previewed deletes to be made. current is the update's own, and takes the place of the preview's.
func (t *Tally) ForUpdate(current CurrentURN) *Tally {
	if t == nil {
		return NewTally(current)
	}
	return t.copyMatching(func(*removal) bool { return true }, current)
}

// find returns the removal of a state's object, or nil if the tally has none. It goes by the ID and the URN, allowing for aliases.
func (t *Tally) find(state *records.State) *removal {
	now := t.current(state.URN)
	for _, r := range t.byID[state.CanonicalID()] {
		if slices.ContainsFunc(r.urns, func(name resource.URN) bool { return name == state.URN || t.current(name) == now }) {
			return r
		}
		// A resource can be replaced and renamed while its parent is renamed too. Its old state, which waits to be deleted, may then
		// come back under a URN that t.current does not link to any seen so far. It is recognized instead by having the same
		// provider, and a type, creation time and outputs that do not show it to be another object.
		if r.replaced && state.Delete && sameobject.AfterRename(r.state, state) && recorded.KeyOf(r.state).ProviderID == recorded.KeyOf(state).ProviderID {
			return r
		}
	}
	return nil
}

// add counts the objects of the states, as replaced or as merely deleted. It skips a state whose object the stack does not manage,
// or has deleted already. An object that is once counted as replaced stays so.
//
// A state with Delete set is the old half of a replacement whose new half exists, perhaps since an earlier run. Deleting it
// replaces nothing more, so it never marks its object as replaced.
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
		r.urns = lists.AppendNew(r.urns, state.URN, t.current(state.URN))
		r.replaced = r.replaced || replaced && !state.Delete
	}
}

// countObjects counts the objects that the removals stand for. Several resources can have one object, which is deleted only once.
// They stay apart in the tally, since each has its own rules and options.
func countObjects(removals []*removal) (count int) {
	counted := map[string][]*records.State{}
	for _, r := range removals {
		id := r.state.CanonicalID()
		if !slices.ContainsFunc(counted[id], func(other *records.State) bool { return sameobject.Certainly(other, r.state) }) {
			count, counted[id] = count+1, append(counted[id], r.state)
		}
	}
	return count
}

// matching lists the removals that match, in the order of their URNs.
func (t *Tally) matching(matches func(*removal) bool) []*removal {
	found := slices.DeleteFunc(slices.Clone(t.all), func(r *removal) bool { return !matches(r) })
	slices.SortStableFunc(found, func(a, b *removal) int { return cmp.Compare(a.state.URN, b.state.URN) })
	return found
}

// copyMatching returns a new tally with copies of the removals that match. The copies are not marked as begun.
func (t *Tally) copyMatching(matches func(*removal) bool, current CurrentURN) *Tally {
	some := NewTally(current)
	for _, r := range t.matching(matches) {
		some.add([]*records.State{r.state}, r.replaced)
	}
	return some
}

// hasPlainDelete reports whether the tally counts a state's object, under the same URN, as deleted and not replaced. t may be nil.
func (t *Tally) hasPlainDelete(state *records.State) bool {
	return t != nil && slices.ContainsFunc(t.byID[state.CanonicalID()], func(r *removal) bool { return r.state.URN == state.URN && !r.replaced })
}

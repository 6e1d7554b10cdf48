package run

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// loss is an object that an update deletes or replaces.
type loss struct {
	state *records.State
	// names are the URNs that it has been seen under, before and after an alias took effect.
	names    []resource.URN
	replaced bool
	// begun is set once the engine has been let go ahead with the delete.
	begun bool
}

func (l *loss) deletes() bool { return !l.state.RetainOnDelete }

// losses are all those of an update that are known so far.
type losses struct {
	// current gives the URN that a resource has now.
	current func(resource.URN) resource.URN
	all     []*loss
	// An ID alone is not an object: another type or region may have it too.
	byID map[string][]*loss
}

func newLosses(current func(resource.URN) resource.URN) losses {
	return losses{current: current, byID: map[string][]*loss{}}
}

// find returns the loss of a state's object, or nil.
func (known *losses) find(state *records.State) *loss {
	now := known.current(state.URN)
	for _, l := range known.byID[state.CanonicalID()] {
		if slices.ContainsFunc(l.names, func(name resource.URN) bool { return name == state.URN || known.current(name) == now }) {
			return l
		}
		// The journal does not keep each name that an object passes through when its parent is renamed too.
		if l.replaced && state.Delete && sameObject(l.state, state) && keyOf(l.state).providerID == keyOf(state).providerID {
			return l
		}
	}
	return nil
}

// add takes the states that stand for an object. One that awaits its replacement has lost it already,
// and one that awaits deletion has been replaced already.
func (known *losses) add(states []*records.State, replaced bool) {
	for _, state := range states {
		if !state.Manages() || state.PendingReplacement {
			continue
		}
		l := known.find(state)
		if l == nil {
			l = &loss{state: state}
			known.all, known.byID[state.CanonicalID()] = append(known.all, l), append(known.byID[state.CanonicalID()], l)
		}
		l.names = lists.AppendNew(l.names, state.URN, known.current(state.URN))
		l.replaced = l.replaced || replaced && !state.Delete
	}
}

// those lists some of the losses, in the order of their URNs.
func (known *losses) those(are func(*loss) bool) []*loss {
	found := slices.DeleteFunc(slices.Clone(known.all), func(l *loss) bool { return !are(l) })
	slices.SortStableFunc(found, func(a, b *loss) int { return cmp.Compare(a.state.URN, b.state.URN) })
	return found
}

// only returns a copy with some of the losses.
func (known *losses) only(are func(*loss) bool, current func(resource.URN) resource.URN) losses {
	some := newLosses(current)
	for _, l := range known.those(are) {
		some.add([]*records.State{l.state}, l.replaced)
	}
	return some
}

// judge returns nil if the guards allow all of the losses.
func judgeLosses(g protocol.Guards, known *losses) *refusal.Error {
	if g.NoReplace {
		if replaced := known.those(func(l *loss) bool { return l.replaced }); len(replaced) > 0 {
			return listLosses(refusal.New(refusal.GuardRefused, "this run would replace %s, and --no-replace is set", countLosses(replaced)), replaced).
				WithFix("None of these was replaced. Change the program. To see why it would replace them, run: plunge preview --diff\n" +
					"If the replacement is meant, run the command again with: --no-replace=false")
		}
	}
	if g.MaxDeletes == nil || len(known.all) <= *g.MaxDeletes {
		return nil
	}
	deleted := known.those((*loss).deletes)
	if len(deleted) <= *g.MaxDeletes {
		return nil
	}
	sofar := "None of these was deleted."
	if slices.ContainsFunc(deleted, func(l *loss) bool { return l.begun }) {
		sofar = "Those that are marked as begun went before the rest was known. None of the others was deleted."
	}
	return listLosses(refusal.New(refusal.GuardRefused, "this run would delete %s, and --max-deletes is %d", countLosses(deleted), *g.MaxDeletes), deleted).
		WithFix("%s If that many deletes are meant, run the command again with: --max-deletes %d", sofar, len(deleted))
}

func countLosses(listed []*loss) string { return countOfObjects(len(listed)) }

func listLosses(refused *refusal.Error, listed []*loss) *refusal.Error {
	for _, l := range listed {
		step := "delete"
		if l.replaced {
			step = "replace"
		} else if l.state.Delete {
			step = "delete what an earlier run replaced"
		}
		if l.begun {
			step += " (begun)"
		}
		refused.About(string(l.state.URN), "id", string(l.state.ID), "step", step)
	}
	return refused
}

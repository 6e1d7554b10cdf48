package records

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// unmetNeed is a reference that no order of the states can satisfy, because its target is missing or it is part of a
// cycle.
type unmetNeed struct {
	state     *State
	reference Reference
	inCycle   bool
}

// order sorts states so that each comes after all that it refers to. Otherwise they go by their position, if they have
// one, and then by age.
//
// During a replacement a URN has several states. Pulumi's integrity check needs only one of them to come before a state
// that refers to the URN. But the engine deletes in reverse order, so that state is put after all of them, unless that
// would make a cycle.
//
// Likewise, a state that depends on a component is put after all the component's children. The engine counts a child as
// a dependency only if it comes first, both for the order of deletes and for what --exclude-protected keeps.
func order(states []*State, positions map[resource.URN]int) ([]*State, []unmetNeed) {
	s := newSorter(states, positions)
	for len(s.sorted) < len(s.states) {
		if i, ok := s.nextFrom(&s.ready); ok {
			s.place(i)
		} else if i, ok := s.nextFrom(&s.nearlyReady); ok {
			s.place(i)
		} else {
			s.place(s.breakCycle())
		}
	}
	return s.sorted, s.unmet
}

// sorter holds the progress of [order], which is a topological sort that always takes the first state that is ready.
type sorter struct {
	states []*State // an index here is a state's priority
	sorted []*State
	placed []bool
	unmet  []unmetNeed

	// providedBy and neededBy list the states that satisfy each reference, and those that have it.
	providedBy map[Reference][]int
	neededBy   map[Reference][]int
	// unplaced counts, for each reference, the states that satisfy it and are not placed yet.
	unplaced map[Reference]int
	// needOne counts each state's references for which no target is placed yet, and needAll those for which some target
	// is not. A state goes into nearlyReady when the first reaches zero, and into ready when the second does.
	needOne, needAll   []int
	nearlyReady, ready indexHeap

	// components lists, for each state, the components that it is in. contents counts the unplaced states in each
	// component, and users lists the states that wait for them.
	components [][]Reference
	contents   map[Reference]int
	users      map[Reference][]int
}

func newSorter(states []*State, positions map[resource.URN]int) *sorter {
	created := func(state *State) time.Time {
		if state.Created == nil {
			return time.Time{}
		}
		return *state.Created
	}
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	states = slices.Clone(states)
	slices.SortStableFunc(states, func(a, b *State) int {
		x, y := positions[a.URN], positions[b.URN]
		return cmp.Or(last(a.Delete)-last(b.Delete), last(x == 0)-last(y == 0), x-y, created(a).Compare(created(b)))
	})
	n := len(states)
	s := &sorter{
		states: states, placed: make([]bool, n), needOne: make([]int, n), needAll: make([]int, n),
		providedBy: map[Reference][]int{}, neededBy: map[Reference][]int{}, unplaced: map[Reference]int{},
	}
	for i, state := range states {
		for _, reference := range state.Provides() {
			s.providedBy[reference] = append(s.providedBy[reference], i)
			s.unplaced[reference]++
		}
	}
	s.waitForComponents(positions)
	for i, state := range states {
		for _, reference := range state.Needs() {
			if len(s.providedBy[reference]) == 0 {
				s.unmet = append(s.unmet, unmetNeed{state: state, reference: reference})
				continue
			}
			s.neededBy[reference] = append(s.neededBy[reference], i)
			s.needOne[i]++
			s.needAll[i]++
		}
		if s.needAll[i] == 0 {
			heap.Push(&s.ready, i)
		}
	}
	return s
}

// waitForComponents makes each state that depends on a component wait for the component's children. It does not wait
// for a child that has a position, since Pulumi's own order has placed that, or for one that awaits deletion, since
// that goes last.
func (s *sorter) waitForComponents(positions map[resource.URN]int) {
	s.components, s.contents, s.users = make([][]Reference, len(s.states)), map[Reference]int{}, map[Reference][]int{}
	for i, state := range s.states {
		if state.Delete || positions[state.URN] != 0 {
			continue
		}
		s.components[i] = s.componentsAround(state)
		for _, component := range s.components[i] {
			s.contents[component]++
		}
	}
	for i, state := range s.states {
		for _, need := range state.Needs() {
			if need != Reference(state.Parent) && s.contents[need] > 0 && !slices.Contains(s.componentsAround(state), need) {
				s.users[need] = append(s.users[need], i)
				s.needAll[i]++
			}
		}
	}
}

// componentsAround lists the components among a state's ancestors.
func (s *sorter) componentsAround(state *State) (components []Reference) {
	// A damaged stack can have a cycle of parents.
	for visited := []Reference{Reference(state.URN)}; ; {
		parent := Reference(state.Parent)
		if len(s.providedBy[parent]) == 0 || slices.Contains(visited, parent) {
			return components
		}
		if state, visited = s.states[s.providedBy[parent][0]], append(visited, parent); !state.Custom {
			components = append(components, parent)
		}
	}
}

func (s *sorter) nextFrom(ready *indexHeap) (int, bool) {
	for ready.Len() > 0 {
		if i := heap.Pop(ready).(int); !s.placed[i] {
			return i, true
		}
	}
	return 0, false
}

// place appends a state to the result, and makes ready the states that were waiting only for it.
func (s *sorter) place(i int) {
	s.placed[i] = true
	s.sorted = append(s.sorted, s.states[i])
	release := func(referrers, needs []int, ready *indexHeap) {
		for _, referrer := range referrers {
			if needs[referrer]--; needs[referrer] == 0 {
				heap.Push(ready, referrer)
			}
		}
	}
	for _, reference := range s.states[i].Provides() {
		if s.nonePlaced(reference) {
			release(s.neededBy[reference], s.needOne, &s.nearlyReady)
		}
		if s.unplaced[reference]--; s.unplaced[reference] == 0 {
			release(s.neededBy[reference], s.needAll, &s.ready)
		}
	}
	for _, component := range s.components[i] {
		if s.contents[component]--; s.contents[component] == 0 {
			release(s.users[component], s.needAll, &s.ready)
		}
	}
}

func (s *sorter) nonePlaced(reference Reference) bool {
	return s.unplaced[reference] > 0 && s.unplaced[reference] == len(s.providedBy[reference])
}

// breakCycle is called when no state is ready. It follows unsatisfied references until it meets a state for the second
// time, notes that state's reference as unmet, and returns the state to be placed next.
func (s *sorter) breakCycle() int {
	followed := map[int]Reference{}
	i := slices.Index(s.placed, false)
	for followed[i] == "" {
		needs := s.states[i].Needs()
		followed[i] = needs[slices.IndexFunc(needs, s.nonePlaced)]
		i = s.providedBy[followed[i]][0]
	}
	s.unmet = append(s.unmet, unmetNeed{state: s.states[i], reference: followed[i], inCycle: true})
	return i
}

type indexHeap []int

func (h *indexHeap) Len() int           { return len(*h) }
func (h *indexHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *indexHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *indexHeap) Push(x any)         { *h = append(*h, x.(int)) }

func (h *indexHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

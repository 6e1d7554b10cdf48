package records

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// unmetNeed is a reference that no order of the states satisfies.
type unmetNeed struct {
	state     *State
	reference Reference
	inCycle   bool
}

// order sorts states so that each follows what it needs, and otherwise by its position, if it has one, and age.
//
// During a replacement a URN has several states. The integrity check wants one of them first. The
// engine deletes in reverse order, so a referrer goes after all of them where that makes no cycle.
//
// Likewise, what depends on a component goes after all that is in it. The engine counts a component's child as a
// dependency only if it comes first, both for the order of deletes and for what --exclude-protected keeps.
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

type sorter struct {
	states []*State // an index here is a state's priority
	sorted []*State
	placed []bool
	unmet  []unmetNeed

	providedBy map[Reference][]int
	neededBy   map[Reference][]int
	// unplaced counts the holders of a reference that are not placed yet.
	unplaced map[Reference]int
	// needOne and needAll count each state's references with no holder placed, and with any not placed.
	needOne, needAll   []int
	nearlyReady, ready indexHeap

	// components lists those that each state holds up, until it is placed. contents counts such states for each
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

// waitForComponents has each state that depends on a component wait for what is in it. A state with a position
// has its place from Pulumi's own order already, and one that awaits deletion goes last.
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

// breakCycle follows unplaced needs until it meets a state again, and reports that state's reference.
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

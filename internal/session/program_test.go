package session_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// spec is one resource of a random program. key stays the same across renames, as an alias would say.
type spec struct {
	key, name       string
	component, read bool
	parent          string
	deps            []string
	value, zone     int
	deleteFirst     bool
}

// program lists its resources in an order that they can be registered in.
type program struct {
	resources     []spec
	region, token int
	outputs       map[string]any
}

const programKeys = "abcdef"

func chance(r *rand.Rand, oneIn int) bool { return r.IntN(oneIn) == 0 }

// evolve returns the program after a few random edits.
func (p program) evolve(r *rand.Rand, edits int, renames bool) program {
	p.resources = slices.Clone(p.resources)
	for range edits {
		key := string(programKeys[r.IntN(len(programKeys))])
		i := slices.IndexFunc(p.resources, func(s spec) bool { return s.key == key })
		if i < 0 {
			s := spec{key: key, name: key, component: key == "a", read: key == "f"}
			p.resources = append(p.resources, p.link(r, s, len(p.resources), true))
			continue
		}
		switch s := &p.resources[i]; r.IntN(12) {
		case 0, 1:
			p.resources = slices.Delete(p.resources, i, i+1)
		case 2, 3, 4:
			s.value++
		case 5, 6:
			s.zone, s.deleteFirst = s.zone+1, chance(r, 2)
		case 7:
			if renames {
				s.name = fmt.Sprint(key, r.IntN(3))
			}
		case 8:
			*s = p.link(r, *s, i, renames)
		case 9:
			// Last in the order, so that it can come to depend on its former dependents.
			moved := *s
			p.resources = slices.Delete(p.resources, i, i+1)
			p.resources = append(p.resources, p.link(r, moved, len(p.resources), renames))
		case 10:
			p.outputs = map[string]any{fmt.Sprint("out", r.IntN(2)): float64(r.IntN(3)), "fixed": "x"}
		case 11:
			if chance(r, 3) {
				p.region++
			} else {
				p.token++
			}
		}
		p.dropDangling()
	}
	return p
}

// link gives a resource dependencies, and perhaps a parent, among the first n.
func (p program) link(r *rand.Rand, s spec, n int, reparent bool) spec {
	s.deps = nil
	if reparent {
		s.parent = ""
	}
	for _, earlier := range p.resources[:n] {
		if chance(r, 3) {
			s.deps = append(s.deps, earlier.key)
		}
		if reparent && !earlier.read && chance(r, 5) {
			s.parent = earlier.key
		}
	}
	return s
}

func (p program) dropDangling() {
	earlier := map[string]bool{}
	for i := range p.resources {
		s := &p.resources[i]
		s.deps = slices.DeleteFunc(slices.Clone(s.deps), func(key string) bool { return !earlier[key] })
		if !earlier[s.parent] {
			s.parent = ""
		}
		earlier[s.key] = true
	}
}

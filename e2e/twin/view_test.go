package twin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/markers"
)

// This file turns one side's cloud and state into a view, which does not depend on the names that were generated.

// cloud is where one side's objects live.
type cloud interface {
	objects() []object
}

// object is one live object.
type object struct {
	kind string
	// id is the ID by which a resource holds the object. arn, if set, tells apart objects that share an ID.
	id, arn string
	// names are what else another object may refer to it by. An ARN that contains the ID or a name need not be listed.
	names []string
	// birth tells the object from an earlier one that had its ID.
	birth string
	// role describes an object that has a generated ID though no resource holds it, such as "the default VPC".
	role string
	// tags are the object's own tags or labels, which is the one place where markers are allowed.
	tags   map[string]string
	fields obj
}

func (o object) key() string { return strings.Join([]string{o.kind, o.id, o.arn, o.birth}, " ") }

func (o object) isHeldBy(state apitype.ResourceV3) bool {
	arn, _ := state.Outputs["arn"].(string)
	return string(state.ID) == o.id && (arn == "" || o.arn == "" || arn == o.arn)
}

// view has every fact that is compared, by a path such as "jobs/tags/team" or "outputs of shop/dev/url". An object's
// path begins with the name of the resource that holds it. A generated name is written as the object that it stands for,
// such as "<jobs>", or "<missing jobs>" once that object is gone.
type view map[string]string

// madeAt is the last part of the path that says in which step an object appeared. So a replacement is a difference.
const madeAt = "/made in step"

// awaitingDeletion follows the name of a resource for an object that it has replaced, and has yet to delete.
const awaitingDeletion = " (awaiting deletion)"

// sighting is an object that a side has had at some time.
type sighting struct {
	object
	step int
	live bool
	// holder names the resource that holds the object, or last held it.
	holder string
	held   bool
	// excused is set for an object that stock has left behind where plunge bound its own, or has yet to delete where plunge deleted first.
	excused bool
}

// history has the objects that a side has had, by their keys.
type history map[string]*sighting

// heldBy returns the live object that a resource holds, or nil.
func (h history) heldBy(resource string) *sighting {
	for _, seen := range h {
		if seen.live && seen.held && seen.holder == resource {
			return seen
		}
	}
	return nil
}

// held returns the live object that a resource holds, for a change from outside.
func (s *side) held(resource string) object {
	s.t.Helper()
	seen := s.history.heldBy(resource)
	if seen == nil {
		s.t.Fatalf("under %s, the resource %s holds no live object", s, resource)
	}
	return seen.object
}

// look brings the side's history up to date, and returns its stacks' outputs.
func (s *side) look(step int) (outputs obj) {
	var states []apitype.ResourceV3
	outputs = obj{}
	for name, stack := range s.stacks() {
		states = append(states, stack.resources...)
		outputs["outputs of "+name] = s.revealed(stack, stack.outputs)
	}
	if s.history == nil {
		s.history = history{}
	}
	s.history.update(s.cloud.objects(), states, step)
	return outputs
}

func (h history) update(live []object, states []apitype.ResourceV3, step int) {
	for _, seen := range h {
		seen.live = false
	}
	for _, o := range live {
		if h[o.key()] == nil {
			h[o.key()] = &sighting{step: step}
		}
		seen := h[o.key()]
		var holders []string
		for _, state := range states {
			if state.Custom && !state.External && o.isHeldBy(state) {
				holders = append(holders, holderName(state, states))
			}
		}
		seen.object, seen.live, seen.held = o, true, len(holders) > 0
		if seen.held {
			seen.holder = strings.Join(slices.Sorted(slices.Values(holders)), " and ")
		}
	}
}

// holderName is a resource's name, with its stack unless that is dev, and with its type where the name is not enough.
func holderName(state apitype.ResourceV3, all []apitype.ResourceV3) string {
	urn := state.URN
	name := urn.Name()
	if slices.ContainsFunc(all, func(other apitype.ResourceV3) bool {
		return other.Custom && other.URN != urn && other.URN.Name() == name && other.URN.Stack() == urn.Stack()
	}) {
		name = string(urn.QualifiedType()) + "::" + name
	}
	if urn.Stack() != "dev" {
		name = string(urn.Stack()) + ":" + name
	}
	if state.Delete {
		name += awaitingDeletion
	}
	return name
}

// label is "" for an object that only its ID describes.
func (s *sighting) label() string {
	if s.holder != "" && !s.held {
		return fmt.Sprintf("%s (made in step %d, no longer held)", s.holder, s.step)
	}
	return cmp.Or(s.holder, s.role)
}

// glossary has what each generated name stands for.
type glossary map[string]string

// glossary leaves out the names that a program spells out, and those that are built from another generated name.
func (h history) glossary(programs string) glossary {
	type entry struct {
		name string
		of   *sighting
	}
	var entries []entry
	for _, seen := range h {
		for _, name := range append([]string{seen.id}, seen.names...) {
			if name != "" && seen.label() != "" && !strings.Contains(programs, strconv.Quote(name)) {
				entries = append(entries, entry{name, seen})
			}
		}
	}
	// Where objects share a name, it stands for the oldest live one, or else for the last one.
	rank := func(s *sighting) int {
		if s.live {
			return s.step
		}
		return 1_000_000 - s.step
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(len(a.name)-len(b.name), rank(a.of)-rank(b.of), strings.Compare(a.of.label(), b.of.label()))
	})
	g := glossary{}
	for _, e := range entries {
		switch {
		case g.translate(e.name) != e.name:
		case e.of.live:
			g[e.name] = "<" + e.of.label() + ">"
		default:
			g[e.name] = "<missing " + cmp.Or(e.of.holder, e.of.role) + ">"
		}
	}
	return g
}

// translate replaces each generated name that stands in a text as a whole word.
func (g glossary) translate(text string) string {
	isWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	var translated strings.Builder
	for i := 0; i < len(text); {
		found := ""
		for name := range g {
			if len(name) > len(found) && strings.HasPrefix(text[i:], name) && !isWord(i-1) && !isWord(i+len(name)) {
				found = name
			}
		}
		if found == "" {
			translated.WriteByte(text[i])
			i++
		} else {
			translated.WriteString(g[found])
			i += len(found)
		}
	}
	return translated.String()
}

// set is a list whose order means nothing, such as a security group's rules.
type set []any

// view describes the side as it was at its last look.
func (s *side) view(outputs obj, programs string) view {
	g, v := s.history.glossary(programs), view{}
	for name, value := range outputs {
		v.add(g, name, value)
	}
	var objects []view
	for _, seen := range s.history {
		if !seen.live || seen.excused {
			continue
		}
		tags := obj{}
		for key, value := range seen.tags {
			if s.isStock || key != markers.StackKey && key != markers.URNKey && key != markers.StoreKey {
				tags[key] = value
			}
		}
		facts := view{madeAt: strconv.Itoa(seen.step), "": cmp.Or(seen.label(), seen.kind+" "+g.translate(seen.id))}
		facts.add(g, "", seen.fields)
		facts.add(g, "", obj{"kind": seen.kind, "tags": tags})
		objects = append(objects, facts)
	}
	// Objects that have the same label are numbered, in the order of their content.
	slices.SortFunc(objects, func(a, b view) int { return strings.Compare(a.String(), b.String()) })
	count := map[string]int{}
	for _, facts := range objects {
		label := facts[""]
		delete(facts, "")
		if count[label]++; count[label] > 1 {
			label += fmt.Sprintf(" (%d)", count[label])
		}
		for path, value := range facts {
			v[label+path] = value
		}
	}
	return v
}

func (v view) add(g glossary, path string, value any) {
	switch value := value.(type) {
	case nil:
	case obj:
		for key, member := range value {
			v.add(g, path+"/"+g.translate(key), member)
		}
	case []any:
		for i, item := range value {
			v.add(g, path+"/"+strconv.Itoa(i), item)
		}
	case set:
		for _, item := range value {
			content := view{}
			content.add(g, "", item)
			v[path+"/{"+content.String()+"}"] = "present"
		}
	case string:
		v[path] = strconv.Quote(g.translate(value))
	default:
		v[path] = fmt.Sprint(value)
	}
}

func (v view) String() string {
	var facts []string
	for _, path := range slices.Sorted(maps.Keys(v)) {
		facts = append(facts, strings.TrimLeft(path+"="+v[path], "/="))
	}
	return strings.Join(facts, " ")
}

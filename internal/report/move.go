package report

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/markers"
)

// Move is what `plunge move` would do, or has done. From and To are stacks, as "<project>/<stack>".
type Move struct {
	Heading
	From string `json:"from"`
	To   string `json:"to"`
	MoveChanges
	// Markers lists the objects that get the markers of their new stack.
	Markers []MovedMarkers `json:"markers,omitempty"`
	// Unmarked lists the objects that should get them, and do not.
	Unmarked []UnmarkedObject `json:"unmarked,omitempty"`
	// NotInSource are the named URNs that the source lacks.
	NotInSource []resource.URN `json:"notInSource,omitempty"`
	// Finishes is set if an earlier try was cut short, and still keeps runs off one of the stacks or both.
	Finishes bool `json:"finishes,omitempty"`
	// IsDone is set once the records have moved.
	IsDone bool `json:"isDone"`
}

// MoveChanges is what a move does to the two states.
type MoveChanges struct {
	Resources []MovedResource `json:"resources,omitempty"`
	Providers []MovedProvider `json:"providers,omitempty"`
	Cut       []CutDependency `json:"cut,omitempty"`
}

// MovedResource is one resource that moves. LeavesParent is its parent, if that stays behind and is not the root.
type MovedResource struct {
	URN          resource.URN `json:"urn"`
	NewURN       resource.URN `json:"newUrn"`
	LeavesParent resource.URN `json:"leavesParent,omitempty"`
}

// MovedProvider is a provider that goes with the resources. It is copied, unless the destination's own IsThere and is used.
// It stays in the source too, unless it Moves with its parent.
type MovedProvider struct {
	URN     resource.URN `json:"urn"`
	NewURN  resource.URN `json:"newUrn"`
	IsThere bool         `json:"isThere,omitempty"`
	Moves   bool         `json:"moves,omitempty"`
}

// CutDependency is a dependency between two resources that end up in different stacks. Both URNs are the source's.
type CutDependency struct {
	URN       resource.URN `json:"urn"`
	DependsOn resource.URN `json:"dependsOn"`
	// DependencyMoves is set if it is DependsOn that moves, so that the source's program has to change. Otherwise it is URN.
	DependencyMoves bool `json:"dependencyMoves"`
	// Properties and Options name the inputs and the resource options that refer to DependsOn.
	Properties []string `json:"properties,omitempty"`
	Options    []string `json:"options,omitempty"`
}

// MovedMarkers gives an object's markers before and after a move. URN is the destination's.
type MovedMarkers struct {
	URN    resource.URN `json:"urn"`
	Before markers.Tags `json:"before,omitempty"`
	After  markers.Tags `json:"after,omitempty"`
}

// UnmarkedObject is an object that keeps the markers which it has, and the reason. URN is the destination's.
type UnmarkedObject struct {
	URN   resource.URN `json:"urn"`
	Cause string       `json:"cause"`
}

// ChangesNothing reports whether the move has nothing left to do.
func (m Move) ChangesNothing() bool { return len(m.Resources)+len(m.Markers) == 0 && !m.Finishes }

// Text shows the plan.
func (m Move) Text(screen Screen) string {
	p := &page{Screen: screen}
	if m.Finishes {
		p.paragraph("", yellow, "This finishes a move that was cut short.")
	}
	p.section(len(m.NotInSource), "Not in stack "+m.From+":", func(i int) { p.line("  " + escape(string(m.NotInSource[i]))) })
	p.section(len(m.Resources), "To move from stack "+m.From+" to "+m.To+":", func(i int) {
		p.line("  " + escape(string(m.Resources[i].URN)))
		p.line("    to: " + escape(string(m.Resources[i].NewURN)))
	})
	p.section(len(m.Providers), "Providers:", func(i int) {
		p.line("  " + escape(string(m.Providers[i].NewURN)) + " " + m.Providers[i].inWords())
	})
	p.section(len(m.Cut), "Dependencies that are cut:", func(i int) {
		p.line("  " + escape(string(m.Cut[i].URN)))
		p.line("    on: " + escape(string(m.Cut[i].DependsOn)))
		if uses := slices.Concat(m.Cut[i].Properties, m.Cut[i].Options); len(uses) > 0 {
			p.line("    by: " + escape(strings.Join(uses, ", ")))
		}
	})
	if len(m.Markers) > 0 {
		p.paragraph("", bold, "To get the markers of stack %s: %s", m.To, count(len(m.Markers), "object"))
	}
	p.section(len(m.Unmarked), "Cannot get the markers of stack "+m.To+":", func(i int) {
		p.line("  " + escape(string(m.Unmarked[i].URN)))
		p.paragraph("    ", ordinary, "%s", m.Unmarked[i].Cause)
	})
	if m.ChangesNothing() {
		p.paragraph("", ordinary, "There is nothing left to move.")
	}
	m.describeEdits(p)
	return p.String()
}

// section writes a heading and n items, or nothing if there are none.
func (p *page) section(n int, heading string, item func(i int)) {
	if n > 0 {
		p.paragraph("", bold, "%s", heading)
	}
	for i := range n {
		item(i)
	}
}

func (m MovedProvider) inWords() string {
	switch {
	case m.IsThere:
		return "(is there already)"
	case m.Moves:
		return "(moves with its parent)"
	}
	return "(is copied)"
}

// describeEdits says what the user has to change in the two programs.
func (m Move) describeEdits(p *page) {
	if len(m.Resources) == 0 {
		return
	}
	item := func(format string, args ...any) { p.paragraph("  ", ordinary, "- "+format, args...) }
	replaceDependencies := func(dependencyMoves bool, other string) {
		for _, cut := range m.Cut {
			if cut.DependencyMoves == dependencyMoves {
				item("Have %q no longer refer to %q. It can get a value from an output of %s, through a StackReference.", cut.URN.Name(), cut.DependsOn.Name(), other)
			}
		}
	}
	p.blankLine()
	p.paragraph("", bold, "In the program of %s, before its next `up`:", m.From)
	item("Take out the resources that move, or that `up` creates them again.")
	replaceDependencies(true, m.To)
	p.paragraph("", bold, "In the program of %s, before its next `up`:", m.To)
	item("Add them with the same names and inputs, or that `up` deletes them.")
	for _, moved := range m.Resources {
		if moved.LeavesParent != "" {
			item("Do not give %q its parent %q, which stays behind.", moved.URN.Name(), moved.LeavesParent.Name())
		}
	}
	for _, provider := range m.Providers {
		if !provider.IsThere {
			item("Configure the provider %q (%s) as it is in %s.", provider.URN.Name(), provider.URN.Type().Name(), m.From)
		}
	}
	replaceDependencies(false, m.From)
}

// Done says that the records have moved, and how to check the two programs.
func (m Move) Done(screen Screen) string {
	p := &page{Screen: screen}
	p.line("")
	p.paragraph("", green, "Moved %s, and marked %s.", count(len(m.Resources), "resource"), count(len(m.Markers), "object"))
	p.paragraph("", ordinary, "Once both programs are changed, a preview of either stack should create and delete none of them.")
	return p.String()
}

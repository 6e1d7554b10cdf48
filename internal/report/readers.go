package report

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Usage says what one stack uses of another.
type Usage struct {
	// Resources are the reader's.
	Resources []resource.URN `json:"resources"`
	Outputs   []string       `json:"outputs"`
	// MayUseAny is set if the reader takes something that could not be traced to one output.
	MayUseAny bool `json:"mayUseAny,omitempty"`
}

func (u Usage) String() string {
	what := strings.Join(u.Outputs, ", ")
	if u.MayUseAny && what == "" {
		what = "any output"
	} else if u.MayUseAny {
		what += " and perhaps others"
	}
	return what + ", in " + count(len(u.Resources), "resource")
}

// Reader is a stack that has a StackReference to the one that is shown.
type Reader struct {
	Stack string `json:"stack"`
	Usage
}

func (s Status) drawReaders(p *page) {
	if len(s.Readers) > 0 {
		p.blankLine()
		p.paragraph("", bold, "Read by %s:", count(len(s.Readers), "stack"))
	}
	for _, reader := range s.Readers {
		p.hanging("  ", "    ", ordinary, reader.Stack+": "+reader.String())
	}
}

// Reindexed is the result of `plunge reindex`.
type Reindexed struct {
	Heading
	Stacks int `json:"stacks"`
	// Changed counts the entries that were written or removed.
	Changed  int       `json:"changed"`
	Failures []Failure `json:"failures"`
}

// Text draws the result for a screen.
func (r Reindexed) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", ordinary, "Read %s in %s, and made %s to the index of readers.", count(r.Stacks, "stack"), r.Store, count(r.Changed, "change"))
	drawFailures(p, "indexed", r.Failures)
	return p.String()
}

// Graph says which stacks of a store use which.
type Graph struct {
	Heading
	Stacks   []Node    `json:"stacks"`
	Failures []Failure `json:"failures"`
}

// Node is one stack, with those that it uses.
type Node struct {
	Stack string `json:"stack"`
	Uses  []Edge `json:"uses"`
}

// Edge leads to a stack that is used.
type Edge struct {
	Stack string `json:"stack"`
	Usage
	// IsOutside is set if the stack is not one of the graph's: it is in another store, is gone, or may not be read.
	IsOutside bool `json:"isOutside,omitempty"`
}

const outsideNote = " (not found here)"

func (e Edge) label() string {
	if e.IsOutside {
		return e.Stack + outsideNote
	}
	return e.Stack
}

// Text draws the graph for a screen.
func (g Graph) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "%s, in %s", count(len(g.Stacks), "stack"), g.Store)
	p.blankLine()
	for _, node := range g.Stacks {
		p.paragraph("", ordinary, "%s", node.Stack)
		for _, edge := range node.Uses {
			p.hanging("  ", "    ", ordinary, "uses "+edge.label()+": "+edge.String())
		}
	}
	drawFailures(p, "read", g.Failures)
	return p.String()
}

// Mermaid is the graph as a flowchart, in which an arrow leads from a reader to the stack that it uses. The only text of a user's in
// it is the stacks' names, which have no character that means anything to Mermaid between quotes.
func (g Graph) Mermaid() string {
	var nodes, arrows strings.Builder
	ids := map[string]int{}
	declare := func(stack, label string) int {
		if ids[stack] == 0 {
			ids[stack] = len(ids) + 1
			// An underscore may start emphasis in a label.
			fmt.Fprintf(&nodes, "  s%d[\"%s\"]\n", ids[stack], strings.ReplaceAll(label, "_", "#95;"))
		}
		return ids[stack]
	}
	for _, node := range g.Stacks {
		declare(node.Stack, node.Stack)
	}
	for _, node := range g.Stacks {
		for _, edge := range node.Uses {
			fmt.Fprintf(&arrows, "  s%d --> s%d\n", ids[node.Stack], declare(edge.Stack, edge.label()))
		}
	}
	return "flowchart LR\n" + nodes.String() + arrows.String()
}

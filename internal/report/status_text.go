package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Text draws the stack for a screen.
func (s Status) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "Stack %s, in %s", s.qualifiedName(), s.Store)
	s.drawTree(p)
	p.blankLine()
	p.paragraph("", ordinary, "%s.", s.summary())
	if s.LastChange != nil && s.LastChange.By != nil {
		p.paragraph("", ordinary, "Last changed %s UTC, by %s.", s.LastChange.when(), who(*s.LastChange.By))
	}
	if s.StoreID != "" {
		p.paragraph("", ordinary, "The store's ID is %s.", s.StoreID)
	}
	claimAll := screen.Start.Adapt("plunge claim --all --stack " + s.qualifiedName())
	if s.Counts.Unmarked > 0 {
		p.blankLine()
		p.paragraph("", yellow, "An object that is not yet marked cannot be deleted. The next `plunge up` marks it, and so does:")
		p.command("  ", claimAll)
	}
	if s.Counts.NoStoreMarker > 0 {
		p.blankLine()
		p.paragraph("", yellow, "The store's ID is missing from %s. A stack of this name in another store could mistake such an object for its own. "+
			"This adds the ID wherever a tag can be added:", count(s.Counts.NoStoreMarker, "marked object"))
		p.command("  ", claimAll)
	}
	if slices.ContainsFunc(s.Resources, func(r Resource) bool { return r.MarkedForFormerStack }) {
		p.blankLine()
		p.paragraph("", yellow, "A marker that names a resource's former stack is accepted for now. The next `plunge up` rewrites it, and so does:")
		p.command("  ", claimAll)
	}
	s.drawUnfindable(p)
	s.drawReaders(p)
	s.drawNotices(p, "")
	return p.String()
}

// drawUnfindable names the resources that could not be found again, grouped by the reason.
func (s Status) drawUnfindable(p *page) {
	var reasons []string
	names := map[string][]string{}
	for _, r := range s.Resources {
		if r.Unfindable != "" {
			reasons, names[r.Unfindable] = lists.AppendNew(reasons, r.Unfindable), append(names[r.Unfindable], r.Name)
		}
	}
	if len(reasons) == 0 {
		return
	}
	p.blankLine()
	p.paragraph("", ordinary, "If their records were lost, these could not be found again:")
	for _, reason := range reasons {
		p.hanging("  ", "    ", ordinary, "With "+reason+": "+strings.Join(names[reason], ", "))
	}
}

func (s Status) drawTree(p *page) {
	if len(s.Resources) == 0 {
		return
	}
	t := table{headings: []string{"RESOURCE", "TYPE", "OWNER", "NAMED BY", "CHANGED (UTC)"}, shortens: 1}
	var reasons []string
	for _, b := range tree(s.Resources) {
		owner := map[Owner]cell{OwnedByMarker: {"marker", green}, NotYetMarked: {"not yet marked", yellow}}[b.Owner]
		if b.Owner == OwnedByRecord {
			reasons = lists.AppendNew(reasons, b.Why)
			owner.text = fmt.Sprintf("record [%d]", slices.Index(reasons, b.Why)+1)
		}
		namer := string(b.NamedBy)
		if b.NamedBy == records.NamedByNone {
			namer = ""
		}
		below := b.guide + "   "
		if b.hasChildren {
			below = b.guide + "│  "
		}
		t.rows = append(t.rows, row{
			lead: b.lead, guide: below, notes: s.notesOn(b.Resource),
			cells: []cell{{text: b.Name}, {b.Type, faint}, owner, {text: namer}, {text: b.LastChange.when()}},
		})
	}
	p.blankLine()
	t.draw(p)
	p.blankLine()
	for i, reason := range reasons {
		p.hanging(fmt.Sprintf("[%d] ", i+1), "    ", ordinary, reason)
	}
}

func (s Status) notesOn(r Resource) (notes []string) {
	for _, operation := range r.PendingOperations {
		if operation.Run == "" {
			notes = append(notes, "pending: a run ended while "+operation.Type+" it")
		} else {
			notes = append(notes, fmt.Sprintf("pending: run %s began %s it", refusal.ShortRunID(operation.Run), operation.Type))
		}
	}
	if r.MarkedForFormerStack {
		notes = append(notes, "its marker still names the stack that it was in before")
	}
	for _, id := range r.PendingDeletes {
		notes = append(notes, "pending: the delete of "+cmp.Or(string(id), "an old state"))
	}
	return notes
}

func (s Stack) summary() string {
	var owners []string
	text := count(s.Counts.Resources, "resource")
	for _, part := range []struct {
		n    int
		what string
	}{{s.Counts.Marker, "owned by marker"}, {s.Counts.Unmarked, "not yet marked"}, {s.Counts.Record, "owned by record"}} {
		if part.n > 0 {
			owners = append(owners, fmt.Sprint(part.n, " ", part.what))
		}
	}
	if len(owners) > 0 {
		text += ": " + strings.Join(owners, ", ")
	}
	return strings.Join(append([]string{text}, s.pending()...), "; ")
}

func (s Stack) pending() (parts []string) {
	if s.Counts.PendingOperations > 0 {
		parts = append(parts, count(s.Counts.PendingOperations, "pending operation"))
	}
	if s.Counts.PendingDeletes > 0 {
		parts = append(parts, count(s.Counts.PendingDeletes, "pending delete"))
	}
	return parts
}

// drawNotices writes the stack's runs, hold and problems. about is put before each, to name the stack on a page that
// has several.
func (s Stack) drawNotices(p *page, about string) {
	for _, run := range s.Runs {
		p.blankLine()
		if run.Live {
			p.paragraph("", green, "%sRun %s is live: %s", about, refusal.ShortRunID(run.ID), run.By)
		} else {
			p.paragraph("", yellow, "%sRun %s may have died: %s", about, refusal.ShortRunID(run.ID), run.By)
			p.paragraph("  ", ordinary, "It did not renew its lease while plunge watched. There is nothing to unlock: a run that needs what it has reserved takes that over.")
		}
		p.hanging("  ", "    ", ordinary, "It has reserved "+run.reserved()+".")
	}
	if s.Hold != nil {
		p.blankLine()
		p.paragraph("", red, "%sOn hold, by %s: %s", about, who(s.Hold.By), s.Hold.Reason)
		p.paragraph("  ", ordinary, "Since %s UTC. No run can change the stack until:", (&Change{Time: s.Hold.Since}).when())
		p.command("    ", s.Hold.Command)
	}
	if !s.Protection.IsZero() {
		p.blankLine()
		drawProtection(p, about+"Protected", s.Protection)
	}
	for _, problem := range s.Problems {
		p.blankLine()
		p.paragraph("", red, "%s%s", about, strings.TrimPrefix(problem.Name+": "+problem.Cause, ": "))
		for _, detail := range problem.Details {
			p.hanging("  ", "    ", ordinary, detail)
		}
		for line := range strings.Lines(problem.Fix) {
			advice, command := refusal.SplitAdvice(strings.TrimSuffix(line, "\n"))
			if advice != "" {
				p.paragraph("  ", ordinary, "%s", advice)
			}
			if command != "" {
				p.command("    ", command)
			}
		}
	}
}

// qualifiedName is the stack's name as every command takes it, Pulumi's included.
func (s Stack) qualifiedName() string { return "organization/" + s.Name }

func (r Run) reserved() string {
	var names []string
	for _, urn := range r.Holds {
		names = append(names, urn.Name())
	}
	switch {
	case r.Exclusive:
		return "the whole stack"
	case len(names) == 0:
		return "no resource"
	}
	return count(len(names), "resource") + ": " + strings.Join(names, ", ")
}

// Text draws a line for each stack, and then what needs attention.
func (o Overview) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "%s in %s", count(len(o.Stacks), "stack"), o.Store)
	if len(o.Stacks) == 0 {
		return p.String()
	}
	t := table{headings: []string{"STACK", "RESOURCES", "MARKER", "UNMARKED", "RECORD", "RUNS", "CHANGED (UTC)"}}
	for _, s := range o.Stacks {
		cells := []cell{{text: s.qualifiedName()}, {}, {}, {}, {}, {}, {text: s.LastChange.when()}}
		numbers := []int{s.Counts.Resources, s.Counts.Marker, s.Counts.Unmarked, s.Counts.Record, len(s.Runs)}
		for i, n := range numbers[:map[Keeper]int{KeptByPlunge: len(numbers), KeptByStock: 1}[s.KeptBy]] {
			cells[1+i].text = fmt.Sprint(n)
		}
		t.rows = append(t.rows, row{guide: "  ", cells: cells, notes: s.pending()})
	}
	p.blankLine()
	t.draw(p)
	for _, s := range o.Stacks {
		s.drawNotices(p, s.qualifiedName()+": ")
	}
	return p.String()
}

func (c *Change) when() string {
	if c == nil {
		return ""
	}
	return c.Time.UTC().Format("2006-01-02 15:04")
}

func who(runner records.Runner) string {
	if runner.CIJob != "" {
		return runner.User + "@" + runner.Host + " (CI job " + runner.CIJob + ")"
	}
	return runner.User + "@" + runner.Host
}

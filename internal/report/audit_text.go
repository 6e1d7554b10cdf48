package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/plunge-iac/plunge/markers"
)

var stateWords = map[State]string{
	InSync: "in sync", Changing: "changing", Drifted: "drifted", Gone: "gone", Unmarked: "unmarked",
	OtherOwner: "another owner's", Orphan: "orphan", Unknown: "could not tell",
}

var stateColours = map[State]colourCode{InSync: green, Changing: cyan, Drifted: yellow, Unmarked: yellow, Orphan: yellow, Gone: red, OtherOwner: red, Unknown: red}

// Text draws the audit for a screen. What needs attention comes last, where it stays in sight.
func (a Audit) Text(screen Screen) string { return a.text(screen, true) }

func (a Audit) text(screen Screen, showsInSync bool) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "Audit of stack %s, in %s", a.Stack, a.Store)
	p.blankLine()
	for i, object := range a.Objects {
		if object.State == InSync && !showsInSync {
			continue
		}
		if object.State != InSync && !a.sharesCauseWithPrevious(i) {
			p.blankLine()
		}
		p.hanging(p.paint(stateColours[object.State], stateWords[object.State])+"  ", "    ", ordinary, object.title())
		if !a.sharesCauseWithPrevious(i + 1) {
			object.drawFacts(p)
		}
	}
	if len(a.Unlisted) > 0 {
		p.blankLine()
		p.paragraph("", bold, "Not listed, so an orphan among these would be missed:")
	}
	for _, u := range a.Unlisted {
		p.hanging("  ", "    ", ordinary, u.types(escape)+": "+u.Why)
	}
	p.blankLine()
	p.paragraph("", map[Result]colourCode{Clean: green, Findings: yellow, Incomplete: red}[a.Result], "%s", a.summary())
	return p.String()
}

// sharesCauseWithPrevious reports whether an object could not be read for the same reason as the one before it.
func (a Audit) sharesCauseWithPrevious(i int) bool {
	return i > 0 && i < len(a.Objects) && a.Objects[i].State == Unknown && a.Objects[i-1].State == Unknown && a.Objects[i].Detail == a.Objects[i-1].Detail
}

func (o Object) title() string {
	var facts []string
	for _, fact := range []string{o.Type, o.ID} {
		if fact != "" {
			facts = append(facts, fact)
		}
	}
	if o.PendingDelete {
		facts = append(facts, "awaits deletion")
	}
	if o.URN == "" {
		return strings.Join(facts, ", ")
	}
	return o.URN.Name() + " (" + strings.Join(facts, ", ") + ")"
}

// facts returns the lines that describe the finding. The detail is passed through prose, and markers and values through
// quote, so that the caller can escape them for its format.
func (o Object) facts(prose, quote func(string) string) (facts []string) {
	if o.Detail != "" {
		facts = append(facts, prose(o.Detail))
	}
	if len(o.Markers) > 0 {
		facts = append(facts, quote(markers.Tags(o.Markers).String()))
	}
	for _, property := range o.Properties {
		facts = append(facts, property.describe(quote))
	}
	return facts
}

func (o Object) drawFacts(p *page) {
	for _, fact := range o.facts(escape, escape) {
		p.hanging("  ", "    ", ordinary, fact)
	}
	for _, remedy := range o.Remedies {
		p.paragraph("  ", faint, "%s:", remedy.Purpose)
		p.command("    ", remedy.Command)
	}
}

// describe returns one line about the property. Its path and values are passed through quote.
func (p Property) describe(quote func(string) string) string {
	if p.Secret {
		return quote(p.Path) + ": a secret, which differs"
	}
	// Long values, such as policy documents, are shortened. Both sides lose the same start, so that the first
	// difference is still shown.
	const longest, context = 200, 40
	recorded, live, same := []rune(string(p.Recorded)), []rune(string(p.Live)), 0
	for same < min(len(recorded), len(live)) && recorded[same] == live[same] {
		same++
	}
	side := func(value json.RawMessage) string {
		text := string(value)
		if max(len(recorded), len(live)) > longest && same > context {
			text = "…" + string([]rune(text)[same-context:])
		}
		if text == "" {
			return "absent"
		}
		return quote(ansi.Truncate(escape(text), longest, "…"))
	}
	return quote(p.Path) + ": recorded " + side(p.Recorded) + ", live " + side(p.Live)
}

func (u Unlisted) types(quote func(string) string) string {
	if u.Package == "" {
		return "every type"
	}
	const most = 8
	var names []string
	for _, name := range u.Types[:min(len(u.Types), most)] {
		names = append(names, quote(name))
	}
	if len(u.Types) > most {
		names = append(names, fmt.Sprintf("and %d more", len(u.Types)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "every type of "+quote(u.Package))
}

func (a Audit) summary() string {
	var parts []string
	for _, state := range slices.DeleteFunc(slices.Clone(states), func(state State) bool { return a.Counts[state] == 0 }) {
		if state == Orphan {
			parts = append(parts, count(a.Counts[state], "orphan"))
		} else {
			parts = append(parts, fmt.Sprint(a.Counts[state], " ", stateWords[state]))
		}
	}
	verdict := map[Result]string{Clean: "Clean.", Incomplete: "Incomplete."}[a.Result]
	if a.Result == Findings {
		verdict = count(len(a.Objects)-a.Counts[InSync]-a.Counts[Changing]-a.Counts[Unknown], "finding") + "."
	}
	return verdict + " " + strings.TrimSuffix(count(len(a.Objects), "object")+": "+strings.Join(parts, ", "), ": ") + "."
}

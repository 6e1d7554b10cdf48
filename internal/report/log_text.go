package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// operations are in the order in which Pulumi sums them up, each with its sign and colour there.
var operations = []operation{
	{"create", "+", green}, {"update", "~", yellow}, {"replace", "+-", yellow}, {"rename", "=>", cyan}, {"delete", "-", red},
}

type operation struct {
	name, sign string
	colour     colourCode
}

func operationNamed(name string) operation {
	for _, known := range operations {
		if known.name == name {
			return known
		}
	}
	return operation{name: name}
}

// Text returns the runs as a table.
func (l Log) Text(screen Screen) string {
	p := &page{Screen: screen}
	if len(l.Runs) == 0 {
		p.paragraph("", ordinary, "The log of stack %s has no such run.", l.Stack)
		return p.String()
	}
	runs := table{headings: []string{"RUN", "STARTED (UTC)", "RESULT", "CHANGES", "BY", "COMMIT"}, shortens: 4}
	for _, run := range l.Runs {
		number, by := strconv.Itoa(run.Number), run.By.User
		if run.LoggedBy == KeptByStock {
			number = "stock"
		}
		if run.By.Host != "" {
			by += "@" + run.By.Host
		}
		r := row{guide: "    ", cells: []cell{
			{strings.TrimSpace(number + " " + run.Kind), bold}, {shortTime(run.Started), ordinary}, {run.Result, resultColour(run.Result)},
			{run.summary(), ordinary}, {cmp.Or(run.By.Identity, by), ordinary}, {run.Commit[:min(len(run.Commit), 7)], faint},
		}}
		r.remark, _, _ = strings.Cut(run.Message, "\n")
		runs.rows = append(runs.rows, r)
	}
	runs.draw(p)
	if l.HasMore {
		p.blankLine()
		p.paragraph("", faint, "For earlier runs, add --all or a higher --limit.")
	}
	return p.String()
}

func shortTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02 15:04")
}

func resultColour(result string) colourCode {
	switch result {
	case "succeeded":
		return green
	case Running:
		return cyan
	}
	return red
}

// summary gives the counts as in "+2 ~1".
func (r LoggedRun) summary() string {
	var parts []string
	for _, known := range operations {
		if n := r.Counts[known.name]; n > 0 {
			parts = append(parts, known.sign+strconv.Itoa(n))
		}
	}
	return strings.Join(parts, " ")
}

// Text returns what is known of the run, and then its changes.
func (r ShownRun) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "Run %d of stack %s: %s, %s", r.Number, r.Stack, r.Kind, r.Result)
	fact := func(label, value string) {
		if value != "" {
			p.hanging("  "+pad(label+":", 9), strings.Repeat(" ", 11), ordinary, value)
		}
	}
	when := r.Started.UTC().Format(time.DateTime) + " UTC"
	if !r.Ended.IsZero() {
		when += ", for " + r.Ended.Sub(r.Started).Round(time.Second).String()
	}
	fact("When", when)
	fact("By", r.By.Who())
	fact("Commit", r.Commit)
	fact("Message", r.Message)
	fact("Expires", r.Expires.UTC().Format(time.DateOnly))
	p.blankLine()
	if p.changes(r.Changes); len(r.Changes) == 0 {
		p.paragraph("", ordinary, "It left the state of each resource and output as it was.")
	}
	return p.String()
}

// Text returns the changes between the two points.
func (d Difference) Text(screen Screen) string {
	p := &page{Screen: screen}
	p.paragraph("", bold, "The state of stack %s, from %s to %s:", d.Stack, d.From, d.To)
	p.blankLine()
	if p.changes(d.Changes); len(d.Changes) == 0 {
		p.paragraph("", ordinary, "Nothing differs.")
	}
	return p.String()
}

// Text returns what the user has to know before agreeing to the restore.
func (r Restore) Text(screen Screen) string {
	p := &page{Screen: screen}
	if r.ChangesNothing() {
		p.paragraph("", ordinary, "Stack %s already has the state that it had %s. Nothing was changed.", r.Stack, r.Point)
		return p.String()
	}
	p.paragraph("", bold, "To give stack %s the state that it had %s:", r.Stack, r.Point)
	if r.BringsBack {
		p.paragraph("", ordinary, "The stack has been removed, and is brought back with the secrets key that it had.")
	}
	if r.Finishes {
		p.paragraph("", ordinary, "This finishes a restore that was cut short.")
	}
	p.blankLine()
	p.changes(r.Changes)
	if len(r.Unrecorded) > 0 {
		p.blankLine()
		p.paragraph("", yellow, "These objects stay in the cloud, and are left with no record:")
		for _, object := range r.Unrecorded {
			p.paragraph("  ", ordinary, "%s", object.URN)
			p.paragraph("    ", ordinary, "id: %s", object.ID)
			p.command("    to import it again: ", p.Start.Adapt(object.Import))
		}
	}
	p.blankLine()
	p.paragraph("", bold, "This changes the stack's state, and not the cloud. No object is created, changed or deleted.")
	if r.Commit != "" {
		p.paragraph("", ordinary, "To take the cloud back too, deploy commit %s afterwards.", r.Commit)
	} else {
		p.paragraph("", ordinary, "To take the cloud back too, deploy the program of that time afterwards. The log does not have its commit.")
	}
	return p.String()
}

// Done returns what to tell the user after the restore. stack is the name by which a command finds the stack.
func (r Restore) Done(screen Screen, stack string) string {
	p := &page{Screen: screen}
	p.paragraph("", ordinary, "Restored, as run %d. To see how the cloud differs from the state:", r.Run)
	p.command("  ", p.Start.Adapt(refusal.Command("plunge", "audit", "--stack", stack)))
	// Before a restore that brings a stack back, or that finishes another, there was no whole state to return to.
	if !r.BringsBack && !r.Finishes {
		p.paragraph("", ordinary, "To undo the restore:")
		p.command("  ", p.Start.Adapt(refusal.Command("plunge", "restore", fmt.Sprint("before-", r.Run), "--stack", stack)))
	}
	return p.String()
}

// changes writes changes as Pulumi's --diff does.
func (p *page) changes(changes []StateChange) {
	counts := map[string]int{}
	for _, change := range changes {
		op := operationNamed(change.Operation)
		if change.Kind != records.KindResource {
			p.hanging(pad(op.sign, 3), "      ", op.colour, fmt.Sprintf("%s: (%s)", strings.TrimSpace(string(change.Kind)+" "+change.Name), op.name))
		} else {
			counts[op.name]++
			p.hanging(pad(op.sign, 3), "      ", op.colour, fmt.Sprintf("%s: (%s)", change.URN.Type(), op.name))
			p.identifier("id", change.FormerID, change.ID)
			p.identifier("urn", string(change.FormerURN), string(change.URN))
		}
		if change.IsIncomplete {
			p.paragraph("      ", faint, "The log no longer has this resource's properties of that time.")
		}
		section := InInputs
		for _, property := range change.Properties {
			if property.In != section && change.Kind == records.KindResource {
				section = property.In
				p.paragraph("      ", faint, "--%s:--", section)
			}
			p.property(property)
		}
	}
	if summary := (LoggedRun{Counts: counts}).summary(); summary != "" {
		p.blankLine()
		p.paragraph("", ordinary, "Resources: %s", summary)
	}
}

func (p *page) identifier(label, former, now string) {
	if former != "" {
		now = former + " => " + now
	}
	if now != "" {
		p.hanging("      ", "        ", faint, fmt.Sprintf("[%s=%s]", label, now))
	}
}

func (p *page) property(change PropertyChange) {
	// The JSON has each value whole.
	const longest = 300
	short := func(value []byte) string {
		if string(value) == `"`+mask.Placeholder+`"` {
			return mask.Placeholder
		}
		return ansi.Truncate(string(value[:min(len(value), 8*longest)]), longest, "…")
	}
	op, text := operationNamed("update"), short(change.Old)+" => "+short(change.New)
	switch {
	case change.Old == nil:
		op, text = operationNamed("create"), short(change.New)
	case change.New == nil:
		op, text = operationNamed("delete"), short(change.Old)
	case change.MayBeSame:
		text += " (it may be the same, which only its key can tell)"
	}
	p.hanging("    "+p.paint(op.colour, op.sign)+" ", "        ", op.colour, cmp.Or(change.Path, "value")+": "+text)
}

package report

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// This file has the results of `plunge find`, `plunge audit --all` and `plunge stack adopt --all`.

// Failure is a stack that a command for the whole store could not deal with.
type Failure struct {
	Stack string `json:"stack"`
	// Name is the error's name, if it is a refusal. Error is its whole message, with any advice.
	Name  string `json:"name,omitempty"`
	Error string `json:"error"`
}

// FailureOf describes one stack's error.
func FailureOf(stack string, err error) Failure {
	failure := Failure{Stack: stack, Error: err.Error()}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		failure.Name = string(refused.Name)
	}
	return failure
}

// drawFailures writes what could not be done. The lines are not wrapped, since some are commands to be copied.
func drawFailures(p *page, participle string, failures []Failure) {
	for _, failure := range failures {
		p.blankLine()
		p.paragraph("", red, "Stack %s could not be %s:", failure.Stack, participle)
		for line := range strings.SplitSeq(failure.Error, "\n") {
			p.line("  " + escape(line))
		}
	}
}

// Found is the result of `plunge find`.
type Found struct {
	Heading
	Query string `json:"query"`
	// Searched counts the stacks that could be read.
	Searched int       `json:"searched"`
	Matches  []Match   `json:"matches"`
	Failures []Failure `json:"failures"`
}

// Match is a resource that manages an object which was looked for.
type Match struct {
	Stack string       `json:"stack"`
	URN   resource.URN `json:"urn"`
	Type  string       `json:"type"`
	ID    string       `json:"id"`
	// By says what the query is to it: "id", "name", "type" or "urn".
	By            string `json:"by"`
	PendingDelete bool   `json:"pendingDelete,omitempty"`
}

// ExitCode returns the code with which `plunge find` exits.
func (f Found) ExitCode() int {
	switch {
	case len(f.Failures) > 0:
		return 1
	case len(f.Matches) == 0:
		return 2
	}
	return 0
}

// Text draws the matches for a screen.
func (f Found) Text(screen Screen) string {
	p := &page{Screen: screen}
	for i, match := range f.Matches {
		if i == 0 || match.Stack != f.Matches[i-1].Stack {
			p.blankLine()
			p.paragraph("", bold, "Stack %s", match.Stack)
		}
		p.line("  " + escape(string(match.URN)))
		if match.PendingDelete {
			match.ID += ", which awaits deletion"
		}
		p.line("    id: " + escape(match.ID))
	}
	drawFailures(p, "read", f.Failures)
	p.blankLine()
	p.paragraph("", ordinary, "Found %s for %q in %s of %s.", count(len(f.Matches), "object"), f.Query, count(f.Searched, "stack"), f.Store)
	return p.String()
}

// StoreAudit is the result of `plunge audit --all`.
type StoreAudit struct {
	Heading
	Result Result        `json:"result"`
	Counts map[State]int `json:"counts"`
	Audits []Audit       `json:"audits"`
	// KeptByStock names the stacks that were skipped because they have not been adopted.
	KeptByStock []string  `json:"keptByStock"`
	Failures    []Failure `json:"failures"`
}

// NewStoreAudit sums up the audits of a store's stacks, and the errors of those that could not be audited.
func NewStoreAudit(audits []Audit, failures []Failure) StoreAudit {
	all := StoreAudit{Result: Clean, Counts: NewAudit("", nil, nil).Counts, Audits: append([]Audit{}, audits...), KeptByStock: []string{}, Failures: []Failure{}}
	for _, failure := range failures {
		if failure.Name == string(refusal.AdoptionRequired) {
			all.KeptByStock = append(all.KeptByStock, failure.Stack)
		} else {
			all.Failures = append(all.Failures, failure)
		}
	}
	for _, audit := range audits {
		for state, n := range audit.Counts {
			all.Counts[state] += n
		}
	}
	// A store in which nothing was audited is not called clean, since it may well be the wrong one.
	if all.with(Findings) > 0 {
		all.Result = Findings
	} else if all.with(Incomplete)+len(all.Failures) > 0 || len(audits) == 0 {
		all.Result = Incomplete
	}
	return all
}

// with counts the audits that have a result.
func (s StoreAudit) with(result Result) (n int) {
	for _, audit := range s.Audits {
		if audit.Result == result {
			n++
		}
	}
	return n
}

func (s StoreAudit) summary() string {
	text := fmt.Sprintf("%s: %d clean, %d with findings, %d incomplete", count(len(s.Audits)+len(s.Failures), "stack"),
		s.with(Clean), s.with(Findings), s.with(Incomplete)+len(s.Failures))
	if len(s.KeptByStock) > 0 {
		text += fmt.Sprintf(". Skipped %s that stock Pulumi keeps", count(len(s.KeptByStock), "stack"))
	}
	return map[Result]string{Clean: "Clean. ", Findings: "Findings. ", Incomplete: "Incomplete. "}[s.Result] + text + "."
}

// needsAttention reports whether an audit has anything to tell but that all is in sync.
func (a Audit) needsAttention() bool { return a.Result != Clean || len(a.Unlisted) > 0 }

// Text draws what needs attention in each stack, and then one summary.
func (s StoreAudit) Text(screen Screen) string {
	p := &page{Screen: screen}
	for _, audit := range s.Audits {
		if audit.needsAttention() {
			p.blankLine()
			p.WriteString(audit.text(screen, false))
		}
	}
	drawFailures(p, "audited", s.Failures)
	p.blankLine()
	p.paragraph("", bold, "Audit of %s", s.Store)
	p.paragraph("", map[Result]colourCode{Clean: green, Findings: yellow, Incomplete: red}[s.Result], "%s", s.summary())
	return p.String()
}

// Markdown is the summary, and then what needs attention in each stack.
func (s StoreAudit) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Audit of %s\n\n%s\n", codeSpan(s.Store), s.summary())
	for _, audit := range s.Audits {
		if audit.needsAttention() {
			text.WriteString("\n" + audit.Markdown())
		}
	}
	for _, failure := range s.Failures {
		fmt.Fprintf(&text, "\n## Stack %s could not be audited\n\n%s\n", codeSpan(failure.Stack), codeSpan(strings.Join(strings.Fields(failure.Error), " ")))
	}
	return text.String()
}

// StoreAdoption is the plan or the result of `plunge stack adopt --all`.
type StoreAdoption struct {
	Heading
	DryRun   bool       `json:"dryRun"`
	Stacks   []Adoption `json:"stacks"`
	Failures []Failure  `json:"failures"`
}

// Adoption is one stack that is in records, or in a dry run would be.
type Adoption struct {
	Stack string `json:"stack"`
	// AlreadyDone is set if it was in records before the command.
	AlreadyDone bool   `json:"alreadyDone"`
	Resources   int    `json:"resources"`
	Backup      string `json:"backup,omitempty"`
	// ToClaim counts its objects that have no markers yet, and Claim is the command that writes those. A dry run has neither.
	ToClaim int    `json:"toClaim"`
	Claim   string `json:"claim,omitempty"`
}

// ToAdopt counts the stacks that were not in records before the command.
func (s StoreAdoption) ToAdopt() int {
	return len(slices.DeleteFunc(slices.Clone(s.Stacks), func(one Adoption) bool { return one.AlreadyDone }))
}

// Text draws the plan, or the result with what is left to claim.
func (s StoreAdoption) Text(screen Screen) string {
	p := &page{Screen: screen}
	verb := "Adopted"
	if s.DryRun {
		verb = "To adopt"
	}
	p.paragraph("", bold, "%s %s, in %s. In records already: %d.", verb, count(s.ToAdopt(), "stack"), s.Store, len(s.Stacks)-s.ToAdopt())
	toClaim := 0
	for _, one := range s.Stacks {
		if toClaim += one.ToClaim; !one.AlreadyDone {
			p.hanging("  ", "    ", ordinary, one.Stack+": "+count(one.Resources, "resource"))
		}
	}
	drawFailures(p, "adopted", s.Failures)
	if s.DryRun {
		return p.String()
	}
	p.blankLine()
	if toClaim == 0 {
		p.paragraph("", green, "Nothing is left to claim.")
		return p.String()
	}
	p.paragraph("", yellow, "Left to claim: %s. An object cannot be deleted until its stack's next `plunge up` marks it, or the command below does.", count(toClaim, "object"))
	for _, one := range s.Stacks {
		if one.ToClaim > 0 {
			p.hanging("  ", "    ", ordinary, one.Stack+": "+count(one.ToClaim, "object"))
			p.command("    ", one.Claim)
		}
	}
	return p.String()
}

package report

import "github.com/plunge-iac/plunge/records"

// StackProtection is what `plunge protect` prints: the rules that are kept with a stack.
type StackProtection struct {
	Heading
	Stack      string             `json:"stack"`
	Protection records.Protection `json:"protection"`
}

// Text lists the rules for a screen.
func (s StackProtection) Text(screen Screen) string {
	p := &page{Screen: screen}
	if s.Protection.IsZero() {
		p.paragraph("", ordinary, "Stack %s has no rules.", s.Stack)
	} else {
		drawProtection(p, "Stack "+s.Stack+" is protected", s.Protection)
	}
	return p.String()
}

// drawProtection lists rules as the flags that store them, so that each can be given to `plunge unprotect`.
func drawProtection(p *page, lead string, rules records.Protection) {
	p.paragraph("", ordinary, "%s, in every run, by these rules:", lead)
	for _, rule := range rules.Rules() {
		p.command("  ", rule)
	}
}

package report

import (
	"fmt"
	"regexp"
	"strings"
)

// Markdown is the audit for a CI summary or a comment. Users' text goes only into code spans and blocks, where
// nothing is markup, a link or a mention; and never into a table, where a pipe would end even a code span.
func (a Audit) Markdown() string {
	var text strings.Builder
	write := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	write("## Audit of stack %s\n\n%s", codeSpan(a.Stack), a.summary())
	for _, object := range a.Objects {
		if object.State == InSync {
			continue
		}
		words := stateWords[object.State]
		write("\n### %s: %s", strings.ToUpper(words[:1])+words[1:], codeSpan(object.title()))
		if facts := object.facts(prose, codeSpan); len(facts) > 0 {
			write("\n- %s", strings.Join(facts, "\n- "))
		}
		for _, remedy := range object.Remedies {
			fence := "``" + fenceFor(remedy.Command)
			write("\n%s:\n\n%ssh\n%s\n%s", remedy.Purpose, fence, pasteable(remedy.Command), fence)
		}
	}
	if len(a.Unlisted) > 0 {
		write("\n### Not listed\n\nAn orphan among these would be missed.\n")
	}
	for _, u := range a.Unlisted {
		write("- %s: %s", u.types(codeSpan), prose(u.Why))
	}
	return text.String()
}

// fenceFor returns a run of backticks that is longer than any in the text.
func fenceFor(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

func codeSpan(text string) string {
	text = escape(text)
	fence := fenceFor(text)
	// Markdown strips one space from each end of a code span.
	if text == "" || fence != "`" || strings.TrimSpace(text) != text {
		text = " " + text + " "
	}
	return fence + text + fence
}

var onlyWords = regexp.MustCompile(`^[a-z][A-Za-z ,;']*$`)

// prose leaves a text of plain words as it is, and puts any other in a code span.
func prose(text string) string {
	if onlyWords.MatchString(text) {
		return text
	}
	return codeSpan(text)
}

package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Screen describes where text will be shown. The zero value suits a pipe or a file: no colour, and lines of any length.
type Screen struct {
	Width  int
	Colour bool
	// Start says how the user started plunge. It adds flags, such as the backend, to the commands that this package
	// suggests, so that they work when pasted. Commands that come in a report's fields are the caller's to adapt.
	Start refusal.Start
}

// colourCode is the parameter of the terminal escape sequence (SGR) that sets a colour or a style.
type colourCode string

const (
	ordinary colourCode = ""
	bold     colourCode = "1"
	faint    colourCode = "2"
	red      colourCode = "31"
	green    colourCode = "32"
	yellow   colourCode = "33"
	cyan     colourCode = "36"
)

// page is text for a screen. The text given to paragraph, hanging and command is escaped, so that a user's names and
// values cannot drive the terminal. Indents, and whatever is given to line or paint, are written as they are.
type page struct {
	Screen
	strings.Builder
}

// minTextWidth is how many columns an indent must leave for the text.
const minTextWidth = 16

func (p *page) paint(colour colourCode, text string) string {
	if !p.Colour || colour == ordinary || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[m"
}

func (p *page) line(text string) { p.WriteString(strings.TrimRight(text, " ") + "\n") }

// blankLine writes an empty line, unless the page is empty or already ends in one.
func (p *page) blankLine() {
	if text := p.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.line("")
	}
}

// paragraph formats text and wraps it to the screen, with the same indent on every line.
func (p *page) paragraph(indent string, colour colourCode, format string, args ...any) {
	p.hanging(indent, indent, colour, fmt.Sprintf(format, args...))
}

// hanging writes a paragraph with one indent for its first line, and another for the rest.
func (p *page) hanging(first, rest string, colour colourCode, text string) {
	room := 0
	if p.Width > 0 {
		first, rest = keepRight(first, p.Width-minTextWidth), keepRight(rest, p.Width-minTextWidth)
		room = p.Width - max(ansi.StringWidth(first), ansi.StringWidth(rest))
	}
	for _, line := range wrap(escape(text), room) {
		p.line(first + p.paint(colour, line))
		first = rest
	}
}

// command writes a line that is to be copied. The terminal may fold it, which puts no break in the copy.
func (p *page) command(indent, command string) { p.line(indent + p.paint(cyan, pasteable(command))) }

// wrap breaks text at spaces, and inside a word that is wider than room. With no room given, it breaks nothing.
func wrap(text string, room int) (lines []string) {
	for room > 0 && ansi.StringWidth(text) > room {
		line := ansi.Truncate(text, room, "")
		if space := strings.LastIndex(text[:len(line)+1], " "); space > 0 {
			line = text[:space]
		}
		if line == "" {
			break
		}
		lines, text = append(lines, line), strings.TrimPrefix(text[len(line):], " ")
	}
	return append(lines, text)
}

// keepRight cuts the start off text that is wider than room.
func keepRight(text string, room int) string {
	switch {
	case ansi.StringWidth(text) <= room:
		return text
	case room < 1:
		return ""
	}
	for ansi.StringWidth(text) >= room {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return "…" + text
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// escape spells out what would not show as itself: control characters, and marks that reorder or hide text.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

// pasteable rewrites a shell command so that it has no invisible characters, and still means the same: the shell makes
// each one with printf. It assumes that they are all inside single quotes, as they are in a quoted command.
func pasteable(command string) string {
	if escape(command) == command {
		return command
	}
	// The shell drops newlines from the end of $(...). So a match takes in the character that follows them, unless that
	// is a single quote.
	hidden := regexp.MustCompile(`(?:\n+[^']?|[^\pL\pM\pN\pP\pS\p{Zs}])+`)
	return hidden.ReplaceAllStringFunc(command, func(run string) string {
		// Newlines that still end the match are written as $'\n', outside the substitution.
		body, format := strings.TrimRight(run, "\n"), ""
		for _, b := range []byte(body) {
			format += fmt.Sprintf(`\%03o`, b)
		}
		return `'"$(printf '` + format + `')"` + strings.Repeat(`$'\n'`, len(run)-len(body)) + `'`
	})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

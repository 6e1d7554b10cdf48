package manual

import (
	"regexp"
	"slices"
	"strings"
)

// Step is one command that a page tells its reader to type.
type Step struct {
	Command string
	// Shown has the lines of output that the page shows. It is nil for a command in an sh block, whose output may be anything.
	Shown []string
}

var codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")

// Steps returns the commands in a page's code blocks of those languages, in order. In a console block a command follows "$ ",
// and the other lines are its output. An sh block has only commands. A here-document must end with EOF.
func Steps(page string, languages ...string) (steps []Step) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if !slices.Contains(languages, block[1]) {
			continue
		}
		inHereDocument := false
		for line := range strings.SplitSeq(strings.TrimSuffix(block[2], "\n"), "\n") {
			command, hasPrompt := strings.CutPrefix(line, "$ ")
			switch last := len(steps) - 1; {
			case inHereDocument:
				steps[last].Command += "\n" + line
				inHereDocument = line != "EOF"
				continue
			case hasPrompt:
				steps = append(steps, Step{Command: command, Shown: []string{}})
			case block[1] == "sh":
				steps = append(steps, Step{Command: command})
			default:
				steps[last].Shown = append(steps[last].Shown, line)
				continue
			}
			inHereDocument = strings.HasSuffix(command, "<<EOF")
		}
	}
	return steps
}

// Matches reports whether the page shows that output. A line of "..." stands for any lines, and "..." within a line for any part
// of that line. Blank lines, and spaces at the end of a line, do not count.
func (s Step) Matches(output string) bool {
	if s.Shown == nil {
		return true
	}
	var pattern, text strings.Builder
	for _, line := range withoutBlanks(s.Shown) {
		if line == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + `\n`)
		}
	}
	for _, line := range withoutBlanks(strings.Split(output, "\n")) {
		text.WriteString(line + "\n")
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(text.String())
}

func withoutBlanks(lines []string) (kept []string) {
	for _, line := range lines {
		if line = strings.TrimRight(line, " "); line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

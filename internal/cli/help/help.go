// Package help writes plunge's help: the page of each command, the list of commands by job, what plunge adds to Pulumi's own
// help, the topics such as `plunge help stores`, and docs/reference.md. The help has to stand alone, since an install has no docs.
//
// The package only makes text, from the commands that it is given. It must not know what they do, and starts no process.
package help

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Page returns the help of a command or a topic, for a terminal of that width. The width is zero if there is no terminal.
func Page(cmd *cobra.Command, width int) string {
	p := newPage(width)
	for _, topic := range topics {
		if topic.name == nameOf(cmd) {
			topic.write(p)
			return p.String()
		}
	}
	p.prose(cmp.Or(cmd.Long, cmd.Short+"."))
	isPlunge := cmd.CommandPath() == "plunge"
	if isPlunge {
		p.section("Usage", "  plunge <command> [flags]")
		p.groups(cmd)
	} else {
		p.section("Usage", "  "+cmd.UseLine())
		p.table("Commands", subcommandsOf(cmd))
	}
	p.section("Examples", cmd.Example)
	p.table("Flags", flagRows(cmd.LocalFlags(), func(string) bool { return true }))
	p.table("Global flags", flagRows(cmd.InheritedFlags(), func(flag string) bool { return affects(flag, nameOf(cmd)) }))
	if isPlunge {
		p.table(`More help, as in "plunge help terms"`, topicRows())
	}
	if cmd.HasAvailableSubCommands() {
		p.prose(fmt.Sprintf(`For more about a command, run "%s <command> --help".`, cmd.CommandPath()))
	}
	return p.String()
}

// nameOf returns a command's words after the program's name.
func nameOf(cmd *cobra.Command) string {
	_, name, _ := strings.Cut(cmd.CommandPath(), " ")
	return name
}

// row is a line of a table: a command, a flag or a variable, and what it is for.
type row struct{ name, text string }

func subcommandsOf(cmd *cobra.Command) (rows []row) {
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			rows = append(rows, row{sub.Name(), sub.Short})
		}
	}
	return rows
}

// flagRows describes the flags whose names are wanted, apart from --help.
func flagRows(flags *pflag.FlagSet, isWanted func(name string) bool) (rows []row) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" && !flag.Hidden && isWanted(flag.Name) {
			rows = append(rows, describeFlag(flag))
		}
	})
	// The long names line up.
	if slices.ContainsFunc(rows, func(r row) bool { return !strings.HasPrefix(r.name, "--") }) {
		for i, r := range rows {
			if strings.HasPrefix(r.name, "--") {
				rows[i].name = "    " + r.name
			}
		}
	}
	return rows
}

func describeFlag(flag *pflag.Flag) row {
	value, usage := pflag.UnquoteUsage(flag)
	name := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	return row{name, usage}
}

// The widths of a page: at most, and at least.
const widest, narrowest = 100, 60

// page is text that is wrapped to a width. Examples are never wrapped, so that they can be copied.
type page struct {
	strings.Builder
	width int
}

func newPage(width int) *page {
	if width == 0 {
		width = widest
	}
	return &page{width: max(min(width, widest), narrowest)}
}

// block writes some lines, after an empty one.
func (p *page) block(text string) {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.WriteString(text + "\n")
}

// prose fills each paragraph to the page's width. A paragraph that is indented keeps its lines.
func (p *page) prose(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			p.block(paragraph)
		} else if paragraph != "" {
			p.block(strings.Join(fill(paragraph, p.width), "\n"))
		}
	}
}

func (p *page) section(title, body string) {
	if body != "" {
		p.block(title + ":\n" + body)
	}
}

// table writes rows in two columns. A name that would take over a third of the page has its text begin on the next line.
func (p *page) table(title string, rows []row) {
	column := 0
	for _, r := range rows {
		if len(r.name) <= p.width/3 {
			column = max(column, len(r.name))
		}
	}
	var lines []string
	for _, r := range rows {
		name := r.name
		if len(name) > column {
			lines, name = append(lines, "  "+name), ""
		}
		for _, line := range fill(r.text, p.width-column-4) {
			lines, name = append(lines, fmt.Sprintf("  %-*s  %s", column, name, line)), ""
		}
	}
	p.section(title, strings.Join(lines, "\n"))
}

// fill breaks text into lines at its spaces only. The libraries that wrap text also break at a hyphen, which would split a flag.
func fill(text string, width int) (lines []string) {
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

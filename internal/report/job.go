package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// Job is what --report writes: what plunge itself has decided in each command of a job, in the order in which they began.
type Job struct {
	Version  int          `json:"version"`
	Commands []JobCommand `json:"commands"`
}

// JobCommand is one Pulumi command, or the script that `plunge run` has started.
type JobCommand struct {
	// Command is the command's name, such as "up", or [ScriptCommand]. It has none of the arguments, which may be secret.
	Command string        `json:"command"`
	Started time.Time     `json:"started"`
	Result  CommandResult `json:"result"`
	// ExitCode is nil until the command has ended.
	ExitCode *int `json:"exitCode,omitempty"`
	// Refusal is set if plunge has refused the command. Error is any other error of plunge's own, and never one of Pulumi's.
	Refusal *refusal.Error `json:"refusal,omitempty"`
	Error   string         `json:"error,omitempty"`
	protocol.Decisions
	ReadersAtRisk []ReaderAtRisk `json:"readersAtRisk"`
	Warnings      []string       `json:"warnings"`
}

// ScriptCommand stands for the script in [JobCommand.Command].
const ScriptCommand = "script"

// ReaderAtRisk is [protocol.ReaderAtRisk], with its stack spelt as in every other report.
type ReaderAtRisk struct {
	Stack    string       `json:"stack"`
	Resource resource.URN `json:"resource"`
	Uses     string       `json:"uses"`
	Change   string       `json:"change"`
	// IsUnsure is set if the resource may not use this, or a preview cannot tell whether it will change.
	IsUnsure bool `json:"isUnsure,omitempty"`
}

// CommandResult says how a command has ended.
type CommandResult string

// The results.
const (
	CommandSucceeded CommandResult = "succeeded"
	CommandFailed    CommandResult = "failed"
	CommandRefused   CommandResult = "refused"
	// CommandUnfinished is for a command that is still running, or was killed.
	CommandUnfinished CommandResult = "unfinished"
	// CommandBypassed is for a `pulumi` that a script has pointed at a stock backend, so that it runs without plunge.
	CommandBypassed CommandResult = "bypassed"
)

// JSON is the report for a program. A list that is empty is still there.
func (j Job) JSON() ([]byte, error) {
	commands := []JobCommand{}
	for _, c := range j.Commands {
		c.Binds, c.Drift, c.Notes, c.ReadersAtRisk, c.Warnings = orEmpty(c.Binds), orEmpty(c.Drift), orEmpty(c.Notes), orEmpty(c.ReadersAtRisk), orEmpty(c.Warnings)
		commands = append(commands, c)
	}
	body, err := json.MarshalIndent(Job{Version: Version, Commands: commands}, "", "  ")
	return append(body, '\n'), err
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// Markdown is the report for a comment on a pull request. As in [Audit.Markdown], users' text goes only into code spans and blocks.
func (j Job) Markdown() string {
	var text strings.Builder
	text.WriteString("## What plunge decided\n")
	for _, c := range j.Commands {
		c.writeMarkdown(&text)
	}
	return text.String()
}

var (
	findingWords = map[protocol.DriftFinding]string{
		protocol.DriftChanged: "has been changed from outside", protocol.DriftGone: "is gone",
		protocol.DriftAdded: "has had values added from outside", protocol.DriftUnreadable: "could not be read",
	}
	actionWords = map[protocol.DriftAction]string{
		protocol.UndoDrift: "The update undoes that.", protocol.LeaveDrift: "It is left as it is.", protocol.RefuseDrift: "A guard refuses to undo that.",
	}
)

func (c JobCommand) writeMarkdown(text *strings.Builder) {
	title := codeSpan(c.Command)
	if c.Stack != "" {
		title += " of stack " + codeSpan(c.Stack)
	}
	fmt.Fprintf(text, "\n### %s: %s\n", title, prose(string(c.Result)))
	start := text.Len()
	section := func(heading string, lines []string, format func([]string) string) {
		if len(lines) > 0 {
			fmt.Fprintf(text, "\n**%s**\n\n%s\n", heading, format(lines))
		}
	}
	var readers, binds, drift []string
	for _, r := range c.ReadersAtRisk {
		line := fmt.Sprintf("%s of stack %s uses %s: %s", codeSpan(string(r.Resource)), codeSpan(r.Stack), codeSpan(r.Uses), prose(r.Change))
		if r.IsUnsure {
			line += " (not certain)"
		}
		readers = append(readers, line)
	}
	for _, bind := range c.Binds {
		binds = append(binds, fmt.Sprintf("%s gets %s, which exists, in place of a new object.", codeSpan(string(bind.URN)), codeSpan(bind.ID)))
	}
	for _, d := range c.Drift {
		found := findingWords[d.Finding]
		if len(d.Properties) > 0 {
			found += ", in " + codeSpan(strings.Join(d.Properties, ", "))
		}
		drift = append(drift, fmt.Sprintf("%s %s. %s", codeSpan(string(d.URN)), found, actionWords[d.Action]))
	}
	if c.Refusal != nil {
		section("Refusal", []string{c.Refusal.Error()}, codeBlock)
	}
	if c.Error != "" {
		section("Error", []string{c.Error}, codeBlock)
	}
	section("Readers at risk", readers, bullets)
	section("Binds", binds, bullets)
	section("Drift", drift, bullets)
	section("Warnings", c.Warnings, codeBlock)
	if len(c.Notes) > 0 {
		// The notes repeat the binds and the drift, with advice, so they are folded away.
		fmt.Fprintf(text, "\n<details><summary>Notes</summary>\n\n%s\n\n</details>\n", codeBlock(c.Notes))
	}
	if text.Len() == start && c.Result == CommandSucceeded && c.Command != ScriptCommand {
		text.WriteString("\nNothing to report.\n")
	}
}

func bullets(lines []string) string { return "- " + strings.Join(lines, "\n- ") }

// codeBlock keeps the line breaks in messages, and spells out any other character that would not show as itself.
func codeBlock(messages []string) string {
	lines := strings.Split(strings.Join(messages, "\n"), "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	body := strings.Join(lines, "\n")
	fence := "``" + fenceFor(body)
	return fence + "text\n" + body + "\n" + fence
}

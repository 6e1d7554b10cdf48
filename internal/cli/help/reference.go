package help

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/settings"
)

// commonFlags mean the same in each command that has them, so the reference describes them once.
var commonFlags = []string{"stack", "cwd", "json", "yes", "dry-run"}

// Reference returns docs/reference.md, for the root commands of the two programs.
func Reference(plunge, plunged *cobra.Command) string {
	var m markdown
	m.add("<!-- Generated from the code by `go generate ./internal/cli`. Do not edit. -->\n\n# Reference")
	m.add("plunge needs Pulumi " + protocol.MinimumCLI + " or later on `PATH`. `plunge <command> --help` says more about each command, with " +
		"examples. plunge's own messages go to stderr, and begin with `plunge:`.")
	m.commands(plunge)

	m.add("## Flags and variables")
	m.add("Every command accepts these flags, even where they have no effect, and refuses an empty value. With `plunge run`, they go before " +
		"the `--`. A flag wins over its variable.")
	m.add("| Flag | Variable | Meaning |\n|---|---|---|")
	for _, flag := range settings.Flags {
		described := describeFlag(plunge.PersistentFlags().Lookup(flag.Name))
		m.row(code(described.name), code(flag.Variable), sentence(strings.ReplaceAll(flag.Usage, "`", "")))
	}
	m.add("| Variable | Default | Meaning |\n|---|---|---|")
	for _, variable := range settings.Variables {
		m.row(code(variable.Name), code(variable.Default), sentence(variable.Usage))
	}
	m.add("`plunge run` sets `PULUMI_PROVIDER_PROXY`, `PLUNGE_TOKEN` and `PLUNGE_INTERNAL_*` for its command. A script has to pass them on " +
		"to `pulumi`, along with `PATH`.")

	m.add("## The store\n\nUnless a `plunged` serves the [store](stores.md), the first of these names it:\n")
	for i, choice := range storeChoices {
		fmt.Fprintf(&m, "%d. %s\n", i+1, sentence(choice))
	}
	m.add("If Pulumi is pointed at another backend, your stacks would look empty in this one. So plunge overrides that backend only for " +
		"the first three choices, with a notice. Otherwise it stops with `BackendMismatchError`.")

	m.add("## Exit codes\n\n| Code | Meaning |\n|---|---|")
	for _, exit := range exitCodes {
		m.row(exit.name, sentence(exit.text))
	}
	m.add(sentence(exitCodesInScripts) + " [Errors](errors.md) explains each refusal.")

	m.add("## plunged\n\n" + plunged.Short + ". `plunged healthcheck` exits 0 if it is ready.\n\n| Flag | Meaning |\n|---|---|")
	for _, flag := range flagRows(plunged.LocalFlags(), func(string) bool { return true }) {
		m.row(code(flag.name), sentence(flag.text))
	}
	return m.String()
}

type markdown struct {
	strings.Builder
	// lastFlags are those of the last command that was listed.
	lastFlags []row
}

// add writes a block, after an empty line.
func (m *markdown) add(block string) {
	if m.Len() > 0 {
		m.WriteString("\n")
	}
	m.WriteString(block + "\n")
}

func (m *markdown) row(cells ...string) {
	for _, cell := range cells {
		m.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	m.WriteString("|\n")
}

func (m *markdown) commands(root *cobra.Command) {
	m.add("## Commands")
	m.add("Any other command is Pulumi's: `plunge up` is short for `plunge run -- pulumi up`. The commands that work on a stack take " +
		"`--stack` and `--cwd`, as Pulumi's do. Those that ask before a change take `--yes` and `--dry-run`, and those that report take `--json`.")
	for _, group := range groups {
		var listed []*cobra.Command
		for _, name := range group.commands {
			if _, isPulumis := FindPulumiCommand(name); !isPulumis {
				cmd, _, _ := root.Find(strings.Fields(name))
				if listed = append(listed, cmd); name != "completion" {
					listed = append(listed, cmd.Commands()...)
				}
			}
		}
		if len(listed) > 0 {
			m.add("### " + group.title + "\n")
		}
		for _, cmd := range listed {
			m.command(strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short, cmd.LocalFlags())
		}
	}
	m.add("### Add to a command of Pulumi's\n")
	for _, c := range PulumiCommands {
		own := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
		c.Flags(root).VisitAll(func(flag *pflag.Flag) {
			if root.PersistentFlags().Lookup(flag.Name) == nil {
				own.AddFlag(flag)
			}
		})
		if own.HasFlags() {
			m.command("plunge "+c.Name, "As in Pulumi", own)
		}
	}
}

func (m *markdown) command(usage, summary string, flags *pflag.FlagSet) {
	fmt.Fprintf(m, "- **%s**: %s.\n", code(usage), sentence(summary))
	var repeated []string
	rows := flagRows(flags, func(name string) bool { return !slices.Contains(commonFlags, name) })
	for _, flag := range rows {
		if slices.Contains(m.lastFlags, flag) {
			repeated = append(repeated, code(flag.name))
		} else {
			fmt.Fprintf(m, "  - %s: %s\n", code(flag.name), withCode(flag.text))
		}
	}
	if m.lastFlags = rows; len(repeated) > 0 {
		fmt.Fprintf(m, "  - %s: as above\n", strings.Join(repeated, ", "))
	}
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + strings.TrimSpace(text) + "`"
}

// literal matches what the help writes as plain text and Markdown sets as code: a quoted command or value, a flag, a variable, a URL,
// a file's name, or a pattern with angle brackets.
var literal = regexp.MustCompile(`"[^"]+"|\B'[^']+'|\B--[a-z][a-z-]*|\b[A-Z]+_[A-Z_]+\b|plunge\+[\w:/]*|\b(?:plunge|Pulumi)\.yaml|\S*<\w+>\S*`)

func withCode(text string) string {
	return literal.ReplaceAllStringFunc(text, func(found string) string { return code(strings.Trim(found, `"`)) })
}

func sentence(text string) string {
	text = withCode(text)
	if strings.HasPrefix(text, "plunge") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

package cmdline

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// table lists the Pulumi CLI's commands and flags. Its first lines explain its format.
//
//go:embed commands.txt
var table string

// olderCommands are gone from the CLI that the table describes, but an older one may have them.
const olderCommands = "pulumi watch: config-file= message/m= secrets-provider= stack/s=\n"

// The kinds of value that a flag can have, as pflag names them.
const (
	switchKind = "bool"
	singleKind = "string"
	listKind   = "stringArray"
)

// kind is a flag's value as far as pflag needs one. The values themselves are collected by [Line].
type kind string

func (kind) String() string   { return "" }
func (kind) Set(string) error { return nil }
func (k kind) Type() string   { return string(k) }

// hasVariable is the annotation of the flags that a PULUMI_OPTION_ variable can set.
const hasVariable = "has a variable"

// newCommandTree builds the commands of the table. They are only searched, and never run. To save time, a command
// gets its flags only if the arguments name it.
func newCommandTree(args []string) *cobra.Command {
	// parents[n] is the latest command that has n words after "pulumi".
	var parents []*cobra.Command
	for row := range strings.Lines(table + olderCommands) {
		names, flags, isCommand := strings.Cut(row, ":")
		if !isCommand || strings.HasPrefix(row, "#") {
			continue
		}
		path := strings.Fields(names)
		depth := len(path) - 1
		spellings := strings.Split(path[depth], "|")
		command := &cobra.Command{Use: spellings[0], Aliases: spellings[1:], Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
		if depth == 0 || slices.ContainsFunc(spellings, func(name string) bool { return slices.Contains(args, name) }) {
			for _, text := range strings.Fields(flags) {
				declare(command, text).Annotations = map[string][]string{hasVariable: nil}
			}
		}
		if parents = append(parents[:depth], command); depth > 0 {
			parents[depth-1].AddCommand(command)
		}
	}
	root := parents[0]
	// Shell completion calls this command, which cobra adds only when it is called.
	root.AddCommand(&cobra.Command{
		Use: cobra.ShellCompRequestCmd, Aliases: []string{cobra.ShellCompNoDescRequestCmd}, Args: cobra.ArbitraryArgs, Hidden: true,
	})
	return root
}

// declare gives a command a flag that is written as in the table.
func declare(command *cobra.Command, text string) *pflag.Flag {
	flags := command.Flags()
	text, inherited := strings.CutPrefix(text, "*")
	if inherited {
		flags = command.PersistentFlags()
	}
	flag := &pflag.Flag{Value: kind(switchKind), NoOptDefVal: "true"}
	text, isList := strings.CutSuffix(text, "...")
	if names, ok := strings.CutSuffix(text, "[=]"); ok {
		text, flag.Value = names, kind(singleKind)
	} else if names, ok := strings.CutSuffix(text, "="); ok {
		text, flag.Value, flag.NoOptDefVal = names, kind(singleKind), ""
	}
	if isList {
		flag.Value = kind(listKind)
	}
	flag.Name, flag.Shorthand, _ = strings.Cut(text, "/")
	flags.AddFlag(flag)
	return flag
}

// ancestry lists the commands from the root down to this one.
func ancestry(command *cobra.Command) (commands []*cobra.Command) {
	for ; command != nil; command = command.Parent() {
		commands = append(commands, command)
	}
	slices.Reverse(commands)
	return commands
}

// pathOf returns the words that name a command after "pulumi".
func pathOf(command *cobra.Command) []string { return strings.Fields(command.CommandPath())[1:] }

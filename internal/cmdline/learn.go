package cmdline

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file finds out from the installed CLI whether a flag that the table lacks takes a value.

// learnedFlag is a flag, as in "--new" or "-n", that the installed CLI has and the table lacks. command names the
// command nearest to the root that is known to accept it.
type learnedFlag struct {
	command    []string
	flag       string
	takesValue bool
}

// declareUnder gives the flag to a command and all its subcommands, except those that have one of that spelling.
func (f learnedFlag) declareUnder(command *cobra.Command) {
	flag := &pflag.Flag{Value: kind(switchKind), NoOptDefVal: "true"}
	if f.takesValue {
		flag = &pflag.Flag{Value: kind(singleKind)}
	}
	var isLong bool
	// A short flag's long name is unknown, so it keeps its dash for a name.
	if flag.Name, isLong = strings.CutPrefix(f.flag, "--"); !isLong {
		flag.Shorthand = f.flag[1:2]
	}
	flags := command.Flags()
	flags.AddFlagSet(command.PersistentFlags())
	flags.AddFlagSet(command.InheritedFlags())
	if flags.Lookup(flag.Name) == nil && flags.ShorthandLookup(flag.Shorthand) == nil {
		flags.AddFlag(flag)
	}
	for _, child := range command.Commands() {
		f.declareUnder(child)
	}
}

// flagToAskAbout finds the first unknown flag that could change how the other arguments are read. next is what
// would be its value.
func (l Line) flagToAskAbout() (flag, next string, found bool) {
	// `do` makes its flags from a provider's schema, and would load the provider to print its help.
	if path := l.Command(); slices.Equal(path, []string{"do"}) || slices.Equal(path, []string{cobra.ShellCompRequestCmd}) {
		return "", "", false
	}
	for i, p := range l.parts {
		if len(p.positional) > 0 && l.command.HasSubCommands() {
			// The flags after an unknown subcommand are that one's.
			break
		}
		switch isLong := strings.HasPrefix(p.unknown, "--"); {
		case p.unknown == "", isLong && p.args[0] != p.unknown:
			// The part has no unknown flag, or it is --new=value, which cannot take the next argument.
		case !strings.HasSuffix(p.args[0], p.unknown[1:]):
			// In -nabc, the rest is either the value of -n or more short flags.
			_, rest, _ := strings.Cut(p.args[0], p.unknown[1:])
			return p.unknown, strings.TrimPrefix(rest, "="), true
		case len(p.args) > 1:
			// In --new word, the word was read as the flag's value, but may be a subcommand or a positional argument.
			return p.unknown, p.args[1], true
		case i+1 < len(l.parts):
			// In --new --yes, the second flag may be the value of the first.
			return p.unknown, l.parts[i+1].args[0], true
		}
	}
	return "", "", false
}

// learn asks the CLI for a command's help with the flag as the last argument, which it accepts only if the flag needs
// no value. It asks from the root down, since a flag of a parent may also stand before the subcommand's name.
// If no command accepts the flag alone, it tries again with next as its value. If that fails too, it returns the error.
func (r Reader) learn(command *cobra.Command, flag, next string) (learnedFlag, error) {
	for _, owner := range ancestry(command) {
		if r.Try(append(pathOf(owner), "--help=true", flag)) == nil {
			return learnedFlag{command: pathOf(owner), flag: flag}, nil
		}
	}
	err := r.Try(append(pathOf(command), "--help=true", flag, next))
	return learnedFlag{command: pathOf(command), flag: flag, takesValue: true}, err
}

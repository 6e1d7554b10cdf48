// Package cmdline reads a `pulumi` command line as the Pulumi CLI does: with cobra and pflag, from a table of
// the CLI's commands and flags (commands.txt). It can ask the installed CLI about a flag that the table lacks.
//
// It knows how the arguments are split up, and must not know what any command does, such as whether it can delete
// a resource. Package agent decides that.
package cmdline

import (
	"encoding/csv"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plunge-iac/plunge/internal/environ"
)

// Line is a command line that has been split into its command, flags and positional arguments. Its methods name a
// flag by its long name, without the dashes.
type Line struct {
	// Args are the arguments after "pulumi".
	Args []string

	env     environ.Env
	command *cobra.Command
	// words name the command as the user has spelt it. A rewritten line keeps them, since an older CLI may know
	// `stack ls` and not `stack list`, which is the table's name for it.
	words []string
	// parts are the arguments other than the command's words, in their order.
	parts []part
}

// part is a positional argument, a flag with its value, a cluster of short flags, or "--" and all that follows it.
type part struct {
	args       []string
	positional []string
	uses       []use
	// unknown is the first flag in the part that the command does not have, as in "--new" or "-n".
	unknown string
	// inDoubt is set if the part may really be the value of an unknown flag just before it.
	inDoubt bool
}

// use is one use of a flag, by its long name.
type use struct{ name, value string }

// Reader reads command lines. Its zero value knows the table alone.
type Reader struct {
	// Env is the environment that the CLI will have. Its PULUMI_OPTION_ variables give flags their values.
	Env environ.Env
	// Added declares plunge's own flags, which the caller removes with [Line.Without] before the CLI runs. A key names
	// a command of the table, such as "stack export", or is "" for `pulumi` itself. The flags are written as in
	// commands.txt, where "at=" is a flag that takes a value.
	Added map[string][]string
	// Try runs the installed CLI, and returns nil if it succeeds. It is only given arguments that print help. If it
	// is set, it is asked about the flags that the table lacks, which a newer CLI may have.
	Try func(args []string) error
}

// Read reads the arguments after "pulumi". It fails only with an error of Try, for a flag that the CLI rejects too.
// Other mistakes are left for the CLI to report.
func (r Reader) Read(args []string) (Line, error) {
	var learned []learnedFlag
	// asked keeps the loop from asking for ever about a flag that cannot be declared, such as a short one that is not ASCII.
	asked := map[[2]string]bool{}
	for {
		line := r.read(args, learned)
		unknown, next, found := line.flagToAskAbout()
		question := [2]string{line.command.CommandPath(), unknown}
		if !found || r.Try == nil || asked[question] {
			return line, nil
		}
		asked[question] = true
		flag, err := r.learn(line.command, unknown, next)
		if err != nil {
			return line, err
		}
		learned = append(learned, flag)
	}
}

// read reads the arguments once, knowing the table and the flags that have been learned from the CLI so far.
func (r Reader) read(args []string, learned []learnedFlag) Line {
	root := newCommandTree(args)
	for words, flags := range r.Added {
		for _, flag := range flags {
			declare(descend(root, strings.Fields(words)), flag)
		}
	}
	for _, flag := range learned {
		flag.declareUnder(descend(root, flag.command))
	}
	// Find cannot fail, since every command in the tree accepts any positional arguments.
	command, rest, _ := root.Find(args)
	// As in the CLI, --help and --version are declared only after Find. Declaring them earlier would change which
	// arguments Find takes for the command's words.
	command.InitDefaultHelpFlag()
	if command == root {
		declare(root, "version")
	}
	line := Line{Args: args, env: r.Env, command: command, words: spelling(command, args, rest)}
	for afterUnknown := false; len(rest) > 0; {
		next := readPart(command.Flags(), rest)
		next.inDoubt, afterUnknown = afterUnknown, next.mayLackValue()
		line.parts, rest = append(line.parts, next), rest[len(next.args):]
	}
	return line
}

// spelling returns the words by which args name a command. rest are the other arguments.
func spelling(command *cobra.Command, args, rest []string) (words []string) {
	left := slices.Clone(args)
	for _, arg := range rest {
		i := slices.Index(left, arg)
		left = slices.Delete(left, i, i+1)
	}
	for _, named := range ancestry(command)[1:] {
		i := slices.IndexFunc(left, func(word string) bool { return word == named.Name() || named.HasAlias(word) })
		words = append(words, left[i])
		left = slices.Delete(left, i, i+1)
	}
	return words
}

// descend returns the subcommand that words name. It has to exist.
func descend(command *cobra.Command, words []string) *cobra.Command {
	for _, word := range words {
		children := command.Commands()
		command = children[slices.IndexFunc(children, func(child *cobra.Command) bool { return child.Name() == word })]
	}
	return command
}

// readPart reads the part with which args begin.
func readPart(flags *pflag.FlagSet, args []string) (p part) {
	if args[0] == "--" {
		return part{args: args, positional: args[1:]}
	}
	parse := func(count int, allowUnknown bool) error {
		p.args, p.uses = args[:count], nil
		flags.ParseErrorsAllowlist.UnknownFlags = allowUnknown
		err := flags.ParseAll(p.args, func(flag *pflag.Flag, value string) error {
			p.uses = append(p.uses, use{flag.Name, value})
			return nil
		})
		p.positional = slices.Clone(flags.Args())
		return err
	}
	err := parse(1, false)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if p.unknown = "--" + unknown.GetSpecifiedName(); unknown.GetSpecifiedShortnames() != "" {
			p.unknown = "-" + unknown.GetSpecifiedName()
		}
		err = parse(1, true)
	}
	_, needsValue := errors.AsType[*pflag.ValueRequiredError](err)
	// pflag gives an unknown flag the next argument, unless that looks like a flag.
	if len(args) > 1 && (needsValue || p.mayLackValue() && !strings.HasPrefix(args[1], "-")) {
		_ = parse(2, true)
	}
	return p
}

// mayLackValue reports whether the part has an unknown flag whose value, if it takes one, is the next argument.
func (p part) mayLackValue() bool {
	return p.unknown != "" && len(p.args) == 1 && !strings.Contains(p.args[0], "=")
}

// Command returns the words that name the command, with aliases resolved. It is empty for `pulumi` itself.
func (l Line) Command() []string { return pathOf(l.command) }

// Positional returns the arguments that are neither the command's words, nor flags, nor the values of flags.
func (l Line) Positional() (args []string) {
	for _, p := range l.parts {
		args = append(args, p.positional...)
	}
	return args
}

// Suggestions lists the subcommands whose names are close to a word.
func (l Line) Suggestions(word string) []string {
	for _, child := range l.command.Commands() {
		// cobra suggests only commands that it could run.
		child.Run = func(*cobra.Command, []string) {}
	}
	return l.command.SuggestionsFor(word)
}

// Given lists the values that the arguments give a flag, and ignores the environment. A flag that needs no value and
// is given none, as in --yes or --refresh, has the value "true".
func (l Line) Given(name string) (values []string) {
	for _, p := range l.parts {
		for _, u := range p.uses {
			if u.name == name {
				values = append(values, u.value)
			}
		}
	}
	return values
}

// Values lists what a flag's PULUMI_OPTION_ variable gives it, and then what the arguments do.
func (l Line) Values(name string) []string { return append(l.fromVariable(name), l.Given(name)...) }

func (l Line) fromVariable(name string) []string {
	flag := l.command.Flags().Lookup(name)
	value := l.env.Get("PULUMI_OPTION_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	if flag == nil || value == "" {
		return nil
	}
	if _, ok := flag.Annotations[hasVariable]; !ok {
		return nil
	}
	switch flag.Value.Type() {
	case switchKind:
		// The CLI ignores any other spelling here, though it takes more of them in an argument.
		return []string{strconv.FormatBool(strings.EqualFold(value, "true") || value == "1")}
	case listKind:
		if values, err := csv.NewReader(strings.NewReader(value)).Read(); err == nil {
			return values
		}
	}
	return []string{value}
}

// Value returns the last of a flag's values, or "".
func (l Line) Value(name string) string {
	values := l.Values(name)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// IsOn reports whether a boolean flag is true, by the arguments or else by its PULUMI_OPTION_ variable.
func (l Line) IsOn(name string) bool {
	on, _ := strconv.ParseBool(l.Value(name))
	return on
}

// UnknownFlagBefore returns the unknown flag that stands just before the named flag and may take it as its value, or "" if there
// is none. For `up --new --help`, UnknownFlagBefore("help") is "--new": if --new takes a value, the CLI runs the update and
// prints no help.
func (l Line) UnknownFlagBefore(name string) string {
	for i, p := range l.parts {
		if p.inDoubt && p.sets(name) {
			return l.parts[i-1].unknown
		}
	}
	return ""
}

func (p part) sets(name string) bool {
	return slices.ContainsFunc(p.uses, func(u use) bool { return u.name == name })
}

// Incomplete returns the last argument if it is a known long flag that lacks its value, as in `up --stack`, or "".
func (l Line) Incomplete() string {
	if len(l.parts) == 0 {
		return ""
	}
	last := l.parts[len(l.parts)-1]
	if name, isLong := strings.CutPrefix(last.args[0], "--"); isLong && len(last.uses) == 0 && l.command.Flags().Lookup(name) != nil {
		return last.args[0]
	}
	return ""
}

// Without returns the line with those flags and their values removed from its arguments. The flags must have no short
// form, since a cluster such as -yf would be removed whole.
func (l Line) Without(names ...string) Line {
	kept := slices.DeleteFunc(slices.Clone(l.parts), func(p part) bool { return slices.ContainsFunc(names, p.sets) })
	if len(kept) == len(l.parts) {
		return l
	}
	return l.withParts(kept)
}

// With returns the line with --name=value in place of any earlier uses of that flag, or added if there were none.
// As for [Line.Without], the flag must have no short form.
func (l Line) With(name, value string) Line {
	given := part{args: []string{"--" + name + "=" + value}, uses: []use{{name, value}}}
	return l.withParts(append([]part{given}, l.Without(name).parts...))
}

// withParts returns the line with these parts, and rebuilds Args from them. It puts the command's words first, where
// no flag can take one of them for its value.
func (l Line) withParts(parts []part) Line {
	l.parts, l.Args = parts, slices.Clone(l.words)
	for _, p := range parts {
		l.Args = append(l.Args, p.args...)
	}
	return l
}

package cmdline

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

// The fuzz tests take a command line as one text, in which a space ends each argument.
func addLines(f *testing.F) {
	for _, line := range []string{
		"up -yfm msg --target a -t b", "-ym up msg", "up -m -- -y", "up -- -y", "up --refresh false -r=false", "--color never stack -s list ls",
		"-e --color never stack rm stack rm", "up --new --help", "up -qL -h", "--wait 5m destroy --wait=1s --yes", "stack export --at 3 --file",
		"do a:b:C create -yC dir", "config set  - -", "up --secrets-provider default --yes", "__complete up --", "up -éy",
	} {
		f.Add(line)
	}
}

var withOwnFlags = Reader{Added: map[string][]string{"": {"*wait=", "*no-replace"}, "stack export": {"at="}}}

func usesIn(line Line, except string) (uses []use) {
	for _, p := range line.parts {
		uses = append(uses, p.uses...)
	}
	return slices.DeleteFunc(uses, func(u use) bool { return u.name == except })
}

// parseWhole reads a line as the CLI does, which gives pflag all the arguments at once. It fails where the CLI would.
func parseWhole(line Line) (uses []use, positional []string, err error) {
	_, rest, _ := line.command.Root().Find(line.Args)
	flags := line.command.Flags()
	flags.ParseErrorsAllowlist.UnknownFlags = false
	err = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		uses = append(uses, use{flag.Name, value})
		return nil
	})
	return uses, flags.Args(), err
}

// A line that the CLI accepts is read as the CLI reads it. With a flag taken out or put in, the rest of it means what it did.
func FuzzRead(f *testing.F) {
	addLines(f)
	f.Fuzz(func(t *testing.T, text string) {
		read := func(args []string) Line {
			line, err := withOwnFlags.Read(args)
			require.NoError(t, err)
			return line
		}
		line := read(strings.Split(text, " "))
		require.NotPanics(t, func() { _, _ = line.Incomplete(), line.UnknownFlagBefore("help") })
		uses, positional, err := parseWhole(line)
		if err != nil {
			return
		}
		require.True(t, slices.Equal(uses, usesIn(line, "")), "pflag finds %q, and Read %q", uses, usesIn(line, ""))
		require.True(t, slices.Equal(positional, line.Positional()), "pflag finds %q, and Read %q", positional, line.Positional())

		const flag = "wait"
		for _, changed := range []Line{line.Without(flag), line.With(flag, "up")} {
			again := read(changed.Args)
			require.Equal(t, line.Command(), again.Command(), "%q", changed.Args)
			require.Equal(t, line.Positional(), again.Positional(), "%q", changed.Args)
			require.True(t, slices.Equal(usesIn(line, flag), usesIn(again, flag)), "%q", changed.Args)
			require.Equal(t, changed.Given(flag), again.Given(flag), "%q", changed.Args)
		}
	})
}

// Whatever a newer CLI answers about the flags that the table lacks, the asking ends, and it is only ever asked for help.
func FuzzReadWithANewerCLI(f *testing.F) {
	addLines(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, takesValues := range []bool{false, true} {
			reader, questions := withOwnFlags, 0
			reader.Try = func(args []string) error {
				help := slices.Index(args, "--help=true")
				require.False(t, help < 0 || slices.ContainsFunc(args[:help], func(arg string) bool { return strings.HasPrefix(arg, "-") }), "%q", args)
				// Each flag takes a byte or more of the line, and a question for each level of its command.
				const levels = 6
				questions++
				require.LessOrEqual(t, questions, levels*len(text), "the asking does not end")
				if takesValues && len(args) == help+2 {
					return errors.New("flag needs an argument")
				}
				return nil
			}
			_, err := reader.Read(strings.Split(text, " "))
			require.NoError(t, err)
		}
	})
}

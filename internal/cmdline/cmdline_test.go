package cmdline

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValues(t *testing.T) {
	reader := Reader{Env: []string{`PULUMI_OPTION_TARGET=a,"b,c"`, "PULUMI_OPTION_STACK=from-variable"}}
	for _, c := range []struct {
		args, flag string
		want       []string
	}{
		{"up -yfm msg", "message", []string{"msg"}},
		{"up -yfmmsg", "message", []string{"msg"}},
		{"up -yfm=a=b", "message", []string{"a=b"}},
		{"-ym up msg", "message", []string{"msg"}},
		{"up -m -- -y", "yes", []string{"true"}},
		{"up -- -y", "yes", nil},
		{"up --refresh false", "refresh", []string{"true"}},
		{"up -r=false", "refresh", []string{"false"}},
		{"up -t d,e -ytf", "target", []string{"a", "b,c", "d,e", "f"}},
		{"preview -x a", "exclude", []string{"a"}},
		{"-s dev up", "stack", []string{"from-variable", "dev"}},
		{"whoami", "stack", nil},
		{"whoami -j", "json", []string{"true"}},
		{"whoami -v -C dir", "cwd", []string{"dir"}},
		{"up -v -C dir", "cwd", nil},
		{"import -f -j", "file", []string{"-j"}},
		{"up -f -j", "json", []string{"true"}},
		{"do a:b:C create -yC dir", "cwd", []string{"dir"}},
	} {
		line, err := reader.Read(strings.Fields(c.args))
		require.NoError(t, err)
		require.Equal(t, c.want, line.Values(c.flag), c.args)
	}
}

// An older CLI may know a command only by the name that the user has typed.
func TestAChangedLineKeepsTheUsersWords(t *testing.T) {
	for args, want := range map[string]string{
		"stack init dev --color never":       "stack init dev",
		"--color never stack -s list ls":     "stack ls -s list",
		"stack rm remove --color never":      "stack rm remove",
		"--color never -e update":            "update -e",
		"-e --color never stack rm stack rm": "stack rm -e stack rm",
	} {
		line, err := Reader{}.Read(strings.Fields(args))
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(line.Without("color").Args, " "), args)
	}
}

// Everywhere, the newer CLI has --quiet (-q), with no value. Its `up` has --label (-L), with one.
func tryNewerCLI(args []string) error {
	help := slices.Index(args, "--help=true")
	switch flags := args[help+1:]; {
	case flags[0] == "--quiet", flags[0] == "-q":
		return nil
	case (flags[0] == "--label" || flags[0] == "-L") && args[0] == "up" && len(flags) == 2:
		return nil
	}
	return errors.New("unknown flag")
}

func TestFlagsOfANewerCLI(t *testing.T) {
	for args, wantsHelp := range map[string]bool{
		"--quiet up": false, "-q up": false, "--quiet up template": false, "up --quiet --help": true, "up -qh": true, "up -yq -h": true,
		"up --label --help": false, "up -Lh": false, "up -qL -h": false, "up --label=x --help": true, "up --label x --quiet -h": true,
	} {
		line, err := Reader{Try: tryNewerCLI}.Read(strings.Fields(args))
		require.NoError(t, err, args)
		require.Equal(t, []string{"up"}, line.Command(), args)
		require.Equal(t, wantsHelp, line.IsOn("help"), args)
		require.Empty(t, line.UnknownFlagBefore("help"), args)
	}
	_, err := Reader{Try: tryNewerCLI}.Read([]string{"destroy", "--label", "--help"})
	require.ErrorContains(t, err, "unknown flag")
}

// With the flags of `up` left out of the table, the real CLI's answers must lead to the same reading.
func TestTheRealCLIAnswersForFlagsThatTheTableLacks(t *testing.T) {
	pulumi := realCLI(t)
	defer func(whole string) { table = whole }(table)
	table = "pulumi:\npulumi up:\n"
	reader := Reader{Try: func(args []string) error {
		_, err := pulumi(args...)
		return err
	}}
	for args, wantsHelp := range map[string]bool{"--non-interactive up --refresh -h": true, "up -ym -h": false} {
		line, err := reader.Read(strings.Fields(args))
		require.NoError(t, err, args)
		require.Equal(t, []string{"up"}, line.Command(), args)
		require.Equal(t, wantsHelp, line.IsOn("help"), args)
	}
	_, err := reader.Read([]string{"up", "--yse", "-h"})
	require.ErrorContains(t, err, "unknown flag: --yse")
}

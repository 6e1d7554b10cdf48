package cmdline

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/e2e/rig"
)

var update = flag.Bool("update", false, "write commands.txt from the rig's Pulumi CLI")

const tableHeading = `# The Pulumi CLI's commands, one on each line, and the flags that each declares.
# Write it again for a new CLI with: go test ./internal/cmdline -run TestTheTableIsTheCLIs -update
#
#   remove|rm    a command and its alias      yes/y        a flag with no value, and its short form
#   stack=       a flag with a value          refresh[=]   a flag whose value is optional
#   target=...   a flag that may be repeated  *cwd=        a flag that subcommands inherit

`

// realCLI runs the rig's CLI with its experimental and developer commands turned on. It returns the output, or
// the complaint of a command that fails.
func realCLI(t *testing.T) func(args ...string) (string, error) {
	path, home := filepath.Join(rig.Part(t, "pulumi"), "pulumi"), t.TempDir()
	return func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), path, args...)
		cmd.Dir, cmd.Env = home, []string{
			"HOME=" + home, "PULUMI_BACKEND_URL=file://" + home, "PULUMI_SKIP_UPDATE_CHECK=true", "GOGC=off",
			"PULUMI_EXPERIMENTAL=true", "PULUMI_DEBUG_COMMANDS=true",
		}
		output, err := cmd.Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			return string(failed.Stderr), fmt.Errorf("pulumi %q: %w: %s", args, err, failed.Stderr)
		}
		return string(output), err
	}
}

// described is a command in the output of `pulumi generate-cli-spec`. That has the hidden commands and flags, but
// only the help has aliases, short forms and optional values.
type described struct {
	Flags map[string]struct {
		Type       string
		Repeatable bool
	}
	Commands map[string]*described

	path []string
	help string
}

func (d *described) flatten(path []string) []*described {
	d.path = path
	all := []*described{d}
	for _, name := range slices.Sorted(maps.Keys(d.Commands)) {
		all = append(all, d.Commands[name].flatten(append(slices.Clone(path), name))...)
	}
	return all
}

var (
	aliasesInHelp = regexp.MustCompile(`(?m)^Aliases:\n  \S+, (.*)$`)
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:-(\w), |    )--([\w-]+)((?: \S+)*?\[=)?(?:\S+| \S+)*?  `)
	shortInError  = regexp.MustCompile(`for "-(\w), --`)
	flagsInHelp   = regexp.MustCompile(`(?m)^(Global )?Flags:$`)
)

// shownFlags returns the help's entries for the command's own flags, or for those that it inherits, by name.
func (d *described) shownFlags(inherited bool) map[string][]string {
	shown := map[string][]string{}
	sections := flagsInHelp.Split(d.help, -1)
	for i, heading := range flagsInHelp.FindAllString(d.help, -1) {
		if strings.HasPrefix(heading, "Global") == inherited {
			for _, entry := range flagInHelp.FindAllStringSubmatch(sections[i+1], -1) {
				shown[entry[2]] = entry
			}
		}
	}
	return shown
}

// flagFacts is what `pulumi generate-cli-spec` does not say of a flag.
type flagFacts struct {
	short               string
	optional, inherited bool
}

func (d *described) shownFacts(name string) (facts flagFacts) {
	if entry := d.shownFlags(false)[name]; entry != nil {
		facts.short, facts.optional = entry[1], entry[3] != ""
	}
	for _, child := range d.Commands {
		if entry := child.shownFlags(true)[name]; entry != nil && entry[1] == facts.short {
			facts.inherited = true
		}
	}
	return facts
}

// hiddenFacts tries out a flag that the help leaves out.
func (d *described) hiddenFacts(name string, pulumi func(...string) (string, error)) (facts flagFacts) {
	try := func(command *described, arg string) (string, error) {
		return pulumi(append(slices.Clone(command.path), "--help=true", arg)...)
	}
	if d.Flags[name].Type != "boolean" {
		_, err := try(d, "--"+name)
		facts.optional = err == nil
	} else if complaint, _ := try(d, "--"+name+"=neither"); shortInError.MatchString(complaint) {
		facts.short = shortInError.FindStringSubmatch(complaint)[1]
	}
	for _, child := range d.Commands {
		if _, isOwn := child.Flags[name]; !isOwn {
			_, err := try(child, "--"+name+"=1")
			facts.inherited = err == nil
			break
		}
	}
	return facts
}

func (f flagFacts) spell(name string, isSwitch, repeatable bool) string {
	if f.inherited {
		name = "*" + name
	}
	if f.short != "" {
		name += "/" + f.short
	}
	if f.optional && !isSwitch {
		name += "[=]"
	} else if !isSwitch {
		name += "="
	}
	if repeatable {
		name += "..."
	}
	return name
}

func (d *described) row(t *testing.T, pulumi func(...string) (string, error)) string {
	row := strings.Join(append([]string{"pulumi"}, d.path...), " ")
	if aliases := aliasesInHelp.FindStringSubmatch(d.help); aliases != nil {
		row += "|" + strings.ReplaceAll(aliases[1], ", ", "|")
	}
	row += ":"
	shown := d.shownFlags(false)
	for name := range shown {
		require.True(t, name == "help" || d.Flags[name].Type != "" || d.path == nil && name == "version", "%s --%s", row, name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Flags)) {
		if name == "help" {
			continue
		}
		facts := d.shownFacts(name)
		if shown[name] == nil {
			facts = d.hiddenFacts(name, pulumi)
		}
		row += " " + facts.spell(name, d.Flags[name].Type == "boolean", d.Flags[name].Repeatable)
	}
	return row + "\n"
}

func TestTheTableIsTheCLIs(t *testing.T) {
	pulumi := realCLI(t)
	spec, err := pulumi("generate-cli-spec")
	require.NoError(t, err)
	var root described
	require.NoError(t, json.Unmarshal([]byte(spec), &root))
	commands := root.flatten(nil)
	var helps errgroup.Group
	helps.SetLimit(runtime.NumCPU())
	for _, command := range commands {
		helps.Go(func() (err error) {
			command.help, err = pulumi(append(slices.Clone(command.path), "--help")...)
			return err
		})
	}
	require.NoError(t, helps.Wait())
	want := tableHeading
	for _, command := range commands {
		want += command.row(t, pulumi)
	}
	if *update {
		require.NoError(t, os.WriteFile("commands.txt", []byte(want), 0o600))
		return
	}
	require.Equal(t, want, table)

	// What is built from the table must give each command every flag of its help, the inherited ones too.
	for _, command := range commands {
		line, err := Reader{}.Read(command.path)
		require.NoError(t, err)
		require.Equal(t, strings.Join(command.path, " "), strings.Join(line.Command(), " "))
		for _, inherited := range []bool{false, true} {
			for name, entry := range command.shownFlags(inherited) {
				found := line.command.Flags().Lookup(name)
				require.NotNil(t, found, "%s --%s", command.path, name)
				require.Equal(t, entry[1], found.Shorthand, "%s --%s", command.path, name)
			}
		}
	}
}

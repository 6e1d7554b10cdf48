package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/help"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// expandShortForm turns a Pulumi command into a `run` of it, and leaves plunge's own commands as they are.
// plunge's flags may stand wherever one of Pulumi's own global flags could.
func (a *app) expandShortForm(ctx context.Context, root *cobra.Command, args []string) ([]string, error) {
	names, declared := globalFlags()
	invocation := agent.Parse(a.Settings.Env, args, declared...)
	command, subcommand := invocation.Word(0), invocation.Word(1)
	if command == "help" {
		command, subcommand = subcommand, invocation.Word(2)
	}
	// Of the stack commands, only its own subcommands are plunge's.
	found, _, _ := root.Find([]string{command, subcommand})
	// The parser reads "completion" as Pulumi's alias of "gen-completion", but a user who typed it means plunge's command.
	completes := command == "gen-completion" && slices.Contains(args, "completion") || strings.HasPrefix(command, cobra.ShellCompRequestCmd)
	if command == "" && invocation.Is("help") || completes || found != root && found.Name() != "stack" {
		return args, nil
	}
	invocation, err := agent.Read(ctx, a.Settings.Env, a.FindPulumi, args, declared...)
	if err != nil || invocation.Word(0) == "" {
		return args, err
	}
	if name := a.helpAskedFor(invocation); name != "" {
		return append([]string{"help"}, strings.Fields(name)...), nil
	}
	expanded := []string{"run"}
	for _, name := range names {
		if invocation.Incomplete() == "--"+name {
			// cobra says that the value is missing.
			return []string{"run", "--" + name}, nil
		}
		if unknown := invocation.UnknownFlagBefore(name); unknown != "" {
			return nil, refusal.New(refusal.UnsupportedCLI, "plunge cannot tell whether --%s is its own flag here, or the value of %s", name, unknown).
				WithFix("If it is plunge's flag, put it before the Pulumi command. If it is the value, write %s=--%s.", unknown, name)
		}
		for _, value := range invocation.Given(name) {
			expanded = append(expanded, "--"+name+"="+value)
		}
	}
	return slices.Concat(expanded, []string{"--", "pulumi"}, invocation.Without(names...).Args), nil
}

// globalFlags returns the names of plunge's global flags, and the flags in the notation of package cmdline: a leading * lets every
// subcommand take the flag, and a trailing = means that it takes a value.
func globalFlags() (names, declared []string) {
	for _, flag := range settings.Flags {
		text := "*" + flag.Name
		if !flag.IsSwitch {
			text += "="
		}
		names, declared = append(names, flag.Name), append(declared, text)
	}
	return names, declared
}

// helpAskedFor returns the name of the Pulumi command whose help is wanted, if plunge has something to add to that. Otherwise it
// returns "".
func (a *app) helpAskedFor(invocation agent.Invocation) string {
	if invocation.Is("help") {
		invocation = agent.Parse(a.Settings.Env, invocation.Positional())
	} else if !invocation.AsksForHelp() {
		return ""
	}
	pulumis, _ := help.FindPulumiCommand(invocation.Name())
	return pulumis.Name
}

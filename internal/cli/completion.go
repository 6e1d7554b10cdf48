package cli

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/help"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// This file completes Pulumi's commands and flags beside plunge's own. It asks the installed CLI, so it knows a newer one's too.

// addCompletionCommand adds cobra's `completion`, which prints a shell's script, with examples.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Use, completion.Short = "completion <shell>", "Print the script with which a shell completes commands and flags"
	completion.Long = ""
	// Each shell has a way to load the script once, and a place from which it loads it by itself.
	ways := map[string]struct{ example, place string }{
		"bash":       {"source <(%s)", `as ~/.local/share/bash-completion/completions/%s. It needs your system's package "bash-completion".`},
		"zsh":        {"source <(%s)", `as _%s in a folder of your $fpath. It needs "compinit" in your ~/.zshrc.`},
		"fish":       {"%s | source", "as ~/.config/fish/completions/%s.fish."},
		"powershell": {"%s | Out-String | Invoke-Expression", "as %s.ps1, and load that in your profile."},
	}
	var examples []string
	for _, shell := range completion.Commands() {
		way := ways[shell.Name()]
		shell.Short, shell.Example = "Print the script for "+shell.Name(), "  "+fmt.Sprintf(way.example, shell.CommandPath())
		shell.Long = shell.Short + ". The example loads it in this shell. To have it in every shell, save it " + fmt.Sprintf(way.place, root.Name())
		examples = append(examples, shell.Example)
	}
	completion.Example = strings.Join(examples, "\n")
}

// completeBothPrograms prepares the commands to answer a shell's request for completions, after which they cannot be run.
func (a *app) completeBothPrograms(root *cobra.Command) {
	unquoteUsages(root)
	stack, _, _ := root.Find([]string{"stack"})
	for _, shared := range []*cobra.Command{root, stack} {
		// cobra then passes on whatever it does not know.
		shared.Args, shared.DisableFlagParsing = cobra.ArbitraryArgs, true
		shared.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completeShortForm(cmd, slices.Concat(strings.Fields(cmd.CommandPath())[1:], args), prefix)
		}
	}
	run, _, _ := root.Find([]string{"run"})
	run.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 || args[0] != "pulumi" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.askPulumi(cmd.Context(), args[1:], prefix)
	}
	helpCommand, _, _ := root.Find([]string{"help"})
	helpCommand.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		parent, _, _ := root.Find(args)
		pulumis, _ := a.askPulumi(cmd.Context(), args, prefix)
		own := subcommandsFor(parent, args, prefix, func(sub *cobra.Command) bool { return !sub.Hidden })
		return append(own, withoutCommandsOf(parent, pulumis)...), cobra.ShellCompDirectiveNoFileComp
	}
}

// unquoteUsages takes out the backquotes that name a flag's value for the help. zsh and fish would show them beside the flag.
func unquoteUsages(command *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{command.Flags(), command.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) { _, flag.Usage = pflag.UnquoteUsage(flag) })
	}
	for _, sub := range command.Commands() {
		unquoteUsages(sub)
	}
}

// completeShortForm completes a word after args, which are all that follow "plunge". shared is the root command or `stack`. cobra
// has offered plunge's global flags already, and the subcommands of shared if nothing follows that.
func (a *app) completeShortForm(shared *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, declared := globalFlags()
	invocation := agent.Parse(a.Settings.Env, args, declared...)
	if flag := strings.TrimPrefix(invocation.Incomplete(), "--"); flag == agent.AtFlag || slices.Contains(names, flag) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	rest := invocation.Without(append(names, agent.AtFlag)...).Args
	offered, directive := a.askPulumi(shared.Context(), rest, prefix)
	if invocation.Name() == strings.TrimSpace(strings.TrimPrefix(shared.CommandPath(), "plunge")) {
		offered = withoutCommandsOf(shared, offered)
		if len(rest) < len(args) {
			offered = append(offered, subcommandsFor(shared, rest, prefix, (*cobra.Command).IsAvailableCommand)...)
		}
	}
	if pulumis, found := help.FindPulumiCommand(invocation.Name()); found && strings.HasPrefix(prefix, "-") {
		pulumis.Flags(shared.Root()).VisitAll(func(flag *pflag.Flag) {
			if strings.HasPrefix("--"+flag.Name, prefix) && !slices.Contains(names, flag.Name) {
				_, usage := pflag.UnquoteUsage(flag)
				offered = append(offered, cobra.CompletionWithDesc("--"+flag.Name, usage))
			}
		})
	}
	return offered, directive
}

// subcommandsFor offers the wanted subcommands of parent, if words name just that command.
func subcommandsFor(parent *cobra.Command, words []string, prefix string, isWanted func(*cobra.Command) bool) (offered []cobra.Completion) {
	if !slices.Equal(strings.Fields(parent.CommandPath())[1:], words) {
		return nil
	}
	for _, sub := range parent.Commands() {
		if isWanted(sub) && strings.HasPrefix(sub.Name(), prefix) {
			offered = append(offered, cobra.CompletionWithDesc(sub.Name(), sub.Short))
		}
	}
	return offered
}

// withoutCommandsOf leaves out those of Pulumi's commands, such as `login`, in whose place parent has one of its own.
func withoutCommandsOf(parent *cobra.Command, pulumis []cobra.Completion) []cobra.Completion {
	return slices.DeleteFunc(pulumis, func(completion cobra.Completion) bool {
		name, _, _ := strings.Cut(completion, "\t")
		return slices.ContainsFunc(parent.Commands(), func(own *cobra.Command) bool { return own.Name() == name })
	})
}

// askPulumi returns the installed CLI's completions, or none if it cannot be run. Its answer has a line for each, and then a line with
// a colon and the directive.
func (a *app) askPulumi(ctx context.Context, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	path, found := stubs.LookPast(a.Settings.Env, "pulumi")
	if !found {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ask := exec.CommandContext(ctx, path, slices.Concat([]string{cobra.ShellCompRequestCmd}, args, []string{prefix})...)
	ask.Env = a.Settings.Env.With("PULUMI_SKIP_UPDATE_CHECK", "true")
	answer, err := ask.Output()
	lines := strings.Split(strings.TrimSpace(string(answer)), "\n")
	directive, notNumber := strconv.Atoi(strings.TrimPrefix(lines[len(lines)-1], ":"))
	if err != nil || notNumber != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return lines[:len(lines)-1], cobra.ShellCompDirective(directive)
}

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"
)

// groupCommands sorts the root's commands under headings. Any other is listed after them.
func groupCommands(root *cobra.Command) {
	for _, group := range []struct {
		title    string
		commands []string
	}{
		{"Run Pulumi:", []string{"run", "shellenv", "stack"}},
		{"See what a stack owns:", []string{"status", "audit"}},
		{"Look across stacks:", []string{"find", "graph", "reindex"}},
		{"See what happened, and go back:", []string{"log", "diff", "restore"}},
		{"Repair and govern:", []string{"protect", "unprotect", "hold", "unhold", "release", "claim", "move", "cloud-policy"}},
		{"Set up:", []string{"login", "logout", "doctor"}},
	} {
		for _, cmd := range root.Commands() {
			if slices.Contains(group.commands, cmd.Name()) {
				if cmd.GroupID = group.title; !root.ContainsGroup(group.title) {
					root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
				}
			}
		}
	}
}

// withPulumiHelp gives a command that both programs have Pulumi's help, and then plunge's own subcommands.
func (a *app) withPulumiHelp(shared *cobra.Command) {
	ordinary := shared.HelpFunc()
	shared.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd != shared {
			ordinary(cmd, args)
			return
		}
		out := cmd.OutOrStdout()
		pulumi, err := a.FindPulumi(cmd.Root().Context())
		if err == nil {
			help := exec.CommandContext(cmd.Root().Context(), pulumi.Path, cmd.Name(), "--help")
			help.Env, help.Stdout, help.Stderr = a.Settings.Env, out, os.Stderr
			err = help.Run()
		}
		if err != nil {
			a.Say("warning: Pulumi's own commands are not listed: %v", err)
		}
		fmt.Fprintln(out, "\nCommands that plunge adds:")
		for _, own := range cmd.Commands() {
			fmt.Fprintf(out, "  %-*s %s\n", own.NamePadding(), own.Name(), own.Short)
		}
		fmt.Fprintf(out, "\nUse \"%s [command] --help\" for more information about any of these.\n", cmd.CommandPath())
	})
}

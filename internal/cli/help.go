package cli

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/cli/help"
)

//go:generate go test -count=1 -run TestTheReferenceIsUpToDate . -update

// printHelp is the help function of both programs' commands.
func printHelp(cmd *cobra.Command, _ []string) {
	fmt.Fprint(cmd.OutOrStdout(), help.Page(cmd, terminalWidth()))
}

// terminalWidth returns zero if the output goes to no terminal.
func terminalWidth() int {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return max(width, 0)
}

// newHelpCommand returns `plunge help`. [app.expandShortForm] also leads `plunge up --help` here.
func (a *app) newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [command or topic]",
		Short:   "Show the help of a command or a topic",
		Example: "  plunge help up\n  plunge help stores",
		Run: func(cmd *cobra.Command, args []string) {
			if pulumis, found := help.FindPulumiCommand(strings.Join(args, " ")); found {
				a.printPulumiHelp(cmd, pulumis)
				return
			}
			own, _, _ := cmd.Root().Find(args)
			printHelp(own, nil)
		},
	}
}

// printPulumiHelp prints Pulumi's help of one of its commands, and then plunge's part, which so stays in sight.
func (a *app) printPulumiHelp(cmd *cobra.Command, pulumis help.PulumiCommand) {
	out := cmd.OutOrStdout()
	pulumi, err := a.FindPulumi(cmd.Context())
	if err == nil {
		stock := exec.CommandContext(cmd.Context(), pulumi.Path, append(strings.Fields(pulumis.Name), "--help")...)
		stock.Env, stock.Stdout, stock.Stderr = a.Settings.Env, out, os.Stderr
		err = stock.Run()
	}
	if err != nil {
		a.Say("warning: Pulumi's own help is not shown: %v", err)
	}
	fmt.Fprint(out, "\n", pulumis.Page(cmd.Root(), terminalWidth()))
}

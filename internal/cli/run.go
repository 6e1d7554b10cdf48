package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
)

func (a *app) newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- <command> [args...]",
		Short: "Run pulumi, a script or an Automation API program under plunge",
		Long: `Run a command with plunge's "pulumi" first on its PATH. Each Pulumi process that it starts
then works as if you had typed "plunge" in place of "pulumi". plunge's own flags go before the "--".

The exit code is the command's own; or 40 for a saved plan that no longer applies, 41 for a
conflict that a rerun may clear, and 42 for any other refusal.`,
		Example: `  plunge run -- pulumi up --yes
  plunge run -- ./deploy.sh production
  plunge run --backend plunge+file:///srv/state -- node automation.js`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("there is no command to run; try: plunge run -- pulumi up")
			}
			if cmd.Flags().Changed("wait") && filepath.Base(args[0]) == "pulumi" && !agent.Parse(a.Settings.Env, args[1:]).CanRunAgain() {
				a.Say("warning: --wait cannot run this command again after a conflict, so if it meets one, run it again yourself. " +
					"--wait can run a `stack import` that has its state in --file.")
			}
			a.Exit, err = a.RunCommand(cmd.Context(), args)
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

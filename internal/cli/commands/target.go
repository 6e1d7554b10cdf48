package commands

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/records"
)

// target has the flags by which a command of plunge's own is told its stack and its project, as Pulumi's commands are.
type target struct {
	*process.App
	stack, cwd string
}

func (t *target) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.stack, "stack", "s", "", "the stack's `name`; by default, the selected stack")
	cmd.Flags().StringVarP(&t.cwd, "cwd", "C", "", "run as if started in this `directory`")
}

// prepare is [process.App.Prepare] with the target's stack and folder.
func (t *target) prepare(words ...string) (*process.Process, error) {
	return t.Prepare(t.stack, t.cwd, words...)
}

// resolve returns the stack that the command is for: the one that --stack names, or else the selected one.
func (t *target) resolve(p *process.Process, job agent.Job) (records.Stack, error) {
	return process.ParseStackName(cmp.Or(t.stack, p.SelectedStack(job)), p.Project)
}

func addConfirmationFlags(cmd *cobra.Command, c *process.Confirmation) {
	cmd.Flags().BoolVarP(&c.Yes, "yes", "y", false, "go ahead without asking")
	cmd.Flags().BoolVar(&c.DryRun, "dry-run", false, "only show what would be done")
}

package commands

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/textfile"
	"github.com/plunge-iac/plunge/internal/unstored"
)

func newRecoverCommand(a *process.App) *cobra.Command {
	var file string
	var skip []string
	cmd := &cobra.Command{
		Use:   "recover --file <path>",
		Short: "Store the results that a run saved when the store failed",
		Long: `If a run loses its store or its plunged, it saves the results of its finished steps in a file, and prints this command.
The command writes them to the records, and calls no cloud. If another run has changed one of those resources since, it changes
nothing, and prints the --skip with which to store the rest. It is safe to run twice.

It refuses a file that was saved for another store. If this store has taken that one's place, give the other's ID with --take-from-store.

On the machine that has the file, a Pulumi command that changes the stack does this first by itself.`,
		Example: `  plunge stack recover --file unstored.json`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return recoverFrom(cmd.Context(), a, file, skip) },
	}
	cmd.Flags().StringVar(&file, "file", "", "the `path` of the file that the run has saved")
	cmd.Flags().StringArrayVar(&skip, "skip", nil, "leave out the file's entry with this `key`; may be repeated")
	// This fails only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("file")
	return cmd
}

func recoverFrom(ctx context.Context, a *process.App, path string, skip []string) error {
	body, err := textfile.Read(path)
	if err != nil {
		return err
	}
	file, err := unstored.Parse(path, body)
	if err != nil {
		return err
	}
	p, err := a.Prepare("", "", "stack", "recover")
	if err != nil {
		return err
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		written, err := job.Recover(ctx, file, skip)
		if err == nil && len(skip) > 0 {
			fmt.Printf("Stack %s has all that is in %s but what was skipped. Records written: %d\n"+
				"An object of a skipped entry may have no record. To look for it: %s\n",
				file.Stack, path, written, a.Start.Adapt("plunge audit --stack "+file.Stack.QualifiedName()))
		} else if err == nil {
			fmt.Printf("Stack %s has all that is in %s, which you can delete. Records written: %d\n", file.Stack, path, written)
		}
		return err
	})
}

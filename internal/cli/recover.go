package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/run"
)

// saveUnstored keeps on this machine what the store did not take, and returns what to tell the user.
func (p *process) saveUnstored(unstored run.Unstored) string {
	path, err := writeUnstored(unstored)
	if err != nil {
		return fmt.Sprintf("The results could not be saved here either: %v", err)
	}
	return "The results are saved, with their secrets still encrypted. When the store works again, and before the next up, put them back with:\n  " +
		refusal.Command("plunge", "stack", "recover", "--backend", p.choice.url.String(), "--file", path)
}

func writeUnstored(unstored run.Unstored) (string, error) {
	body, err := json.MarshalIndent(unstored, "", "  ")
	if err != nil {
		return "", err
	}
	home, err := plungeHome()
	if err != nil {
		return "", err
	}
	path := filepath.Join(home, "unstored", fmt.Sprintf("%s-%s-%s-%s.json",
		unstored.Stack.Project, unstored.Stack.Name, time.Now().UTC().Format("20060102T150405Z"), rand.Text()[:6]))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, atomic.WriteFile(path, bytes.NewReader(body))
}

func newRecoverCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "recover --file <path>",
		Short: "Put back the results that a run could not store",
		Long: `A run that loses its store saves the results that it has in hand to a file, and prints this command.
It writes them to the records, and calls no cloud. If another run has changed one of those resources
since, it refuses and changes nothing. It is safe to run twice.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return recoverFrom(cmd.Context(), file) },
	}
	cmd.Flags().StringVar(&file, "file", "", "the file that the run has saved")
	// The flag exists.
	_ = cmd.MarkFlagRequired("file")
	return cmd
}

func recoverFrom(ctx context.Context, file string) error {
	body, err := readText(file)
	if err != nil {
		return err
	}
	var unstored run.Unstored
	if err := json.Unmarshal(body, &unstored); err != nil {
		return fmt.Errorf("%s is not a file of unstored results: %w", file, err)
	}
	p := &process{invocation: agent.Parse([]string{"stack", "recover"})}
	if p.project, err = p.invocation.FindProject(); err != nil {
		return err
	}
	return p.ask(ctx, func(ctx context.Context, job agent.Job) error {
		return job.Ask(ctx, func(l *link.Link) error {
			written, err := link.Recover.Call(ctx, l, unstored)
			if err == nil {
				fmt.Printf("Stack %s has all that is in %s, which you can delete. Records written: %d\n", unstored.Stack, file, written)
			}
			return err
		})
	})
}

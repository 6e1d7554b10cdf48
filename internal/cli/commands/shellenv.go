package commands

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// shellChanges is what shellenv changes in a job's environment.
type shellChanges struct {
	// stubs is the folder with plunge's `pulumi`, which goes first on PATH. It is empty after a failure; see
	// [FenceAfterFailure].
	stubs     string
	variables map[string]string
}

func newShellenvCommand(a *process.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shellenv",
		Short: "Make a plain \"pulumi\" run under plunge, in a shell or a CI job",
		Long: `Print the commands for a POSIX shell that put plunge's "pulumi" first on PATH, or with --github,
do the same for the later steps of a GitHub Actions job. Each "pulumi up" is then a "plunge up",
with the flags and the PLUNGE_ variables that this command was given.

It also sets PULUMI_BACKEND_URL to a place that cannot exist, so that a Pulumi which is started
any other way fails before its first step. So install Pulumi before this, not after.`,
		Example: `  eval "$(plunge shellenv --backend plunge+s3://acme-state --max-deletes 0)"
  PULUMI_PROVIDER_PROXY=127.0.0.1:7420 plunge shellenv --github`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w, err := planShellChanges(a)
			if err != nil {
				return err
			}
			return w.apply(cmd, a.Settings.Env, "")
		},
	}
	cmd.Flags().Bool("github", false, "append to the files in GITHUB_ENV and GITHUB_PATH, and print nothing")
	return cmd
}

// apply makes the changes for a GitHub job, or prints them for a shell, followed by more of the shell's commands.
func (w shellChanges) apply(shellenv *cobra.Command, env environ.Env, more string) error {
	if github, _ := shellenv.Flags().GetBool("github"); github {
		return w.appendToGitHub(env)
	}
	_, err := io.WriteString(shellenv.OutOrStdout(), w.shell()+more)
	return err
}

// FenceAfterFailure exports only the fence: a PULUMI_BACKEND_URL that stock Pulumi cannot open. It is called after any
// failure of shellenv, even one in reading its flags. If shellenv printed nothing, the eval around it would succeed, and
// the job would go on under stock Pulumi.
func FenceAfterFailure(a *process.App, shellenv *cobra.Command) {
	// The command has failed already, and most likely for the same cause.
	_ = shellChanges{variables: settings.FenceOnly()}.apply(shellenv, a.Settings.Env, "false\n")
}

// planShellChanges works out what shellenv changes, and makes the folders that it names.
func planShellChanges(a *process.App) (w shellChanges, err error) {
	if _, err := a.Settings.Run.Get(); err != nil {
		return w, err
	}
	home, err := a.Settings.Home.Get()
	if err != nil {
		return w, err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return w, err
	}
	if w.variables, err = a.Settings.ForShell(workDir); err != nil {
		return w, err
	}
	if w.variables[settings.HistoryVariable], err = agent.NewHistory(home.Histories()); err != nil {
		return w, err
	}
	if strings.ContainsAny(string(home), ":\r\n") {
		return w, fmt.Errorf("a folder in %q cannot be on PATH; set %s to one with no colon or line break", home, settings.HomeVariable)
	}
	w.stubs, err = stubs.LastingPulumiStub(home.Stubs())
	return w, err
}

func (w shellChanges) shell() string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.variables)) {
		fmt.Fprintf(&script, "export %s=%s;\n", name, refusal.Quoted(w.variables[name]))
	}
	if w.stubs != "" {
		fmt.Fprintf(&script, "export PATH=%s:\"$PATH\";\n", refusal.Quoted(w.stubs))
	}
	return script.String()
}

func (w shellChanges) appendToGitHub(env environ.Env) error {
	// The delimiter is random, so that no value can hold it, end its entry early and set another variable.
	end := "plunge_" + rand.Text()
	var entries strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.variables)) {
		fmt.Fprintf(&entries, "%s<<%s\n%s\n%s\n", name, end, w.variables[name], end)
	}
	if err := appendToFileIn(env, "GITHUB_ENV", entries.String()); err != nil || w.stubs == "" {
		return err
	}
	return appendToFileIn(env, "GITHUB_PATH", w.stubs+"\n")
}

func appendToFileIn(env environ.Env, variable, text string) error {
	path := env.Get(variable)
	if path == "" {
		return fmt.Errorf(`%s is not set, so this is no step of GitHub Actions; in a shell, run: eval "$(plunge shellenv)"`, variable)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

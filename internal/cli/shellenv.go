package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/stubs"
)

const (
	// fence is a backend that nobody can open or create. A CLI that goes round the stub prints it, and fails.
	fence = "file:///dev/null/this-pulumi-is-not-under-plunge/put-the-folder-from-plunge-shellenv-first-on-PATH"
	// fencedVariable holds the PULUMI_BACKEND_URL that the fence has replaced.
	fencedVariable = "PLUNGE_INTERNAL_BACKEND_URL"
	// historyVariable is the folder in which a job's Pulumi processes leave their last updates.
	historyVariable = "PLUNGE_INTERNAL_HISTORY"
)

// isFenced reports whether shellenv has wired up this process's environment.
func isFenced() bool { return os.Getenv(pulumiBackendVariable) == fence }

func isFence(url string) bool { return url == fence || url == guardsFence }

// stockBackendURL is PULUMI_BACKEND_URL as the user has set it.
func stockBackendURL() string {
	if isFence(os.Getenv(pulumiBackendVariable)) {
		return strings.TrimSpace(os.Getenv(fencedVariable))
	}
	return strings.TrimSpace(os.Getenv(pulumiBackendVariable))
}

// wiring is what shellenv changes in a job's environment.
type wiring struct {
	// stubs goes first on PATH. It is empty if the rest is only the fence.
	stubs     string
	variables map[string]string
}

func newShellenvCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shellenv",
		Short: "Wire up a shell or a CI job, so that a plain `pulumi` runs under plunge",
		Long: `Print the commands for a POSIX shell that put plunge's "pulumi" first on PATH, or with --github,
do the same for the later steps of a GitHub Actions job. Each "pulumi up" is then a "plunge up",
with the flags and the PLUNGE_ variables that this command was given.

It also sets PULUMI_BACKEND_URL to a place that cannot exist, so that a Pulumi which is started
any other way fails before its first step. So install Pulumi before this, not after.`,
		Example: `  eval "$(plunge shellenv --backend plunge+s3://acme-state --max-deletes 0)"
  PULUMI_PROVIDER_PROXY=127.0.0.1:7420 plunge shellenv --github`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w, err := wire()
			if err != nil {
				return err
			}
			return w.apply(cmd, "")
		},
	}
	cmd.Flags().Bool("github", false, "append to the files in GITHUB_ENV and GITHUB_PATH, and print nothing")
	return cmd
}

// apply makes the changes for a GitHub job, or prints them for a shell, followed by more of the shell's commands.
func (w wiring) apply(shellenv *cobra.Command, more string) error {
	if github, _ := shellenv.Flags().GetBool("github"); github {
		return w.appendToGitHub()
	}
	_, err := io.WriteString(shellenv.OutOrStdout(), w.shell()+more)
	return err
}

// fenceAfterFailure follows any failure of shellenv, even one in reading its flags. An eval of nothing would
// succeed, and leave the job to stock Pulumi.
func fenceAfterFailure(shellenv *cobra.Command) {
	// The command has failed already, and most likely for the same cause.
	_ = wiring{variables: map[string]string{pulumiBackendVariable: fence}}.apply(shellenv, "false\n")
}

// carriedVariables are the settings that shellenv passes on as they are, beside those of the global flags.
var carriedVariables = []string{
	hostVariable, connectTimeoutVariable, storeurl.WaiversVariable, "PLUNGE_STORE_TIMEOUT", refreshVariable, markersVariable,
	rawMarkersVariable, recordOwnedVariable, randomNamesVariable, listersVariable, indexWaitVariable, commitVariable, commitTimeVariable,
	replaceVariable,
}

// carriedPaths matches the settings that name a file or a folder.
var carriedPaths = regexp.MustCompile(`^PLUNGE_(HOME|TOKEN_FILE|TLS_CA|\w+_CACHE|\w+_METADATA)$`)

// carriedSettings returns plunge's settings in a form that holds in any directory.
func carriedSettings(workDir string) map[string]string {
	carried := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		hasFlag := slices.ContainsFunc(globalFlags, func(flag globalFlag) bool { return flag.variable == name })
		// A cache's variable may turn it off, in place of naming its folder.
		_, notSwitch := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
		switch isPath := carriedPaths.MatchString(name); {
		case value == "":
		case isPath && (notSwitch != nil || !strings.HasSuffix(name, "_CACHE")):
			carried[name] = projects.Project{WorkDir: workDir}.Resolve(value)
		case isPath, hasFlag, slices.Contains(carriedVariables, name):
			carried[name] = value
		}
	}
	return carried
}

// wire carries over plunge's settings, since they may be set for this command alone. It leaves out the token, since
// what it prints ends up in logs.
func wire() (w wiring, err error) {
	if err := new(process).readVariables(); err != nil {
		return w, err
	}
	home, err := plungeHome()
	if err != nil {
		return w, err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return w, err
	}
	w.variables = carriedSettings(workDir)
	w.variables[pulumiBackendVariable], w.variables[fencedVariable] = fence, storeurl.Redact(stockBackendURL())
	for name, text := range map[string]string{backendVariable: strings.TrimSpace(os.Getenv(backendVariable)), fencedVariable: stockBackendURL()} {
		if storeurl.IsPlunge(text) || name == backendVariable && text != "" {
			url, err := storeurl.Parse(text, workDir)
			if err != nil {
				return w, err
			}
			w.variables[name] = url.WithOptions()
		}
	}
	if w.variables[historyVariable], err = agent.NewHistory(filepath.Join(home, "jobs")); err != nil {
		return w, err
	}
	if strings.ContainsAny(home, ":\r\n") {
		return w, fmt.Errorf("a folder in %q cannot be on PATH; set %s to one with no colon or line break", home, homeVariable)
	}
	w.stubs, err = stubs.KeepPulumi(filepath.Join(home, "stubs"))
	return w, err
}

func (w wiring) shell() string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.variables)) {
		fmt.Fprintf(&script, "export %s=%s;\n", name, refusal.Quoted(w.variables[name]))
	}
	if w.stubs != "" {
		fmt.Fprintf(&script, "export PATH=%s:\"$PATH\";\n", refusal.Quoted(w.stubs))
	}
	return script.String()
}

func (w wiring) appendToGitHub() error {
	// No value can guess this, so none can end itself and set another variable.
	end := "plunge_" + rand.Text()
	var entries strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.variables)) {
		fmt.Fprintf(&entries, "%s<<%s\n%s\n%s\n", name, end, w.variables[name], end)
	}
	if err := appendToFileIn("GITHUB_ENV", entries.String()); err != nil || w.stubs == "" {
		return err
	}
	return appendToFileIn("GITHUB_PATH", w.stubs+"\n")
}

func appendToFileIn(variable, text string) error {
	path := os.Getenv(variable)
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

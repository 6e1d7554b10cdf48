package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/run"
)

// Invocation is what plunge understands of one `pulumi` command line.
type Invocation struct {
	Args []string
	// words are the arguments that are neither flags nor their values, with commands' aliases resolved.
	words []string
}

// switches are the flags with no value that may stand ahead of a command's words.
var switches = []string{
	"--disable-integrity-checking", "--emoji", "-e", "--fully-qualify-stack-names", "-Q", "--help", "-h",
	"--logflow", "--logtostderr", "--non-interactive", "--version", "--stateless", "--dry-run", "--show-secrets",
	"--yes", "-y", "--local", "-l", "--insecure", "--interactive",
}

var commandAliases = map[string]string{
	"update": "up", "pre": "preview", "down": "destroy", "dn": "destroy",
	"stack rm": "remove", "stack delete": "remove", "stack hist": "history",
}

// Parse finds the command among the arguments as cobra does: an unknown flag takes the next as its value.
func Parse(args []string) Invocation {
	invocation := Invocation{Args: args}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		switch {
		case !strings.HasPrefix(arg, "-"):
			if word, ok := commandAliases[strings.Join(append(slices.Clone(invocation.words), arg), " ")]; ok {
				arg = word
			}
			invocation.words = append(invocation.words, arg)
		case strings.Contains(arg, "="), slices.Contains(switches, arg):
		case strings.HasPrefix(arg, "--"), len(arg) == len("-x"):
			i++
		}
	}
	return invocation
}

// Is reports whether the command begins with those words.
func (v Invocation) Is(words ...string) bool {
	return len(v.words) >= len(words) && slices.Equal(v.words[:len(words)], words)
}

func (v Invocation) isAny(commands ...string) bool {
	return len(v.words) > 0 && slices.Contains(commands, v.words[0])
}

// Word returns the nth word, or "".
func (v Invocation) Word(n int) string {
	if n >= len(v.words) {
		return ""
	}
	return v.words[n]
}

// lookup finds a flag's last use, or else its PULUMI_OPTION_ variable. bare is set where the flag has
// no "=", and value is then the next argument. short may be empty.
func (v Invocation) lookup(name, short string) (value string, bare, found bool) {
	value, found = os.LookupEnv("PULUMI_OPTION_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	for i, arg := range v.Args {
		if arg == "--" {
			break
		}
		flag, attached, hasValue := strings.Cut(arg, "=")
		switch {
		case flag != "--"+name && (short == "" || !strings.HasPrefix(flag, "-"+short)):
			continue
		case !strings.HasPrefix(flag, "--") && len(flag) > len("-x"):
			value, bare = arg[len("-x"):], false
		case hasValue:
			value, bare = attached, false
		case i+1 < len(v.Args):
			value, bare = v.Args[i+1], true
		default:
			value, bare = "", true
		}
		found = true
	}
	return value, bare, found
}

// Value returns a flag's value, or "".
func (v Invocation) Value(name, short string) string {
	value, _, _ := v.lookup(name, short)
	return value
}

// Switch reports whether a flag with no value is on.
func (v Invocation) Switch(name, short string) bool {
	value, bare, found := v.lookup(name, short)
	on, err := strconv.ParseBool(value)
	return found && (bare || on || err != nil && value != "")
}

// NeedsNoBackend reports whether the command only prints something about the CLI.
func (v Invocation) NeedsNoBackend() bool {
	return len(v.words) == 0 || v.Switch("help", "h") && !v.Is("do") ||
		v.isAny("version", "help", "completion", "gen-completion", "__complete", "__completeNoDesc")
}

// runsProviders is true unless the command is known to make no provider do anything.
func (v Invocation) runsProviders() bool {
	return !v.isAny("about", "cancel", "config", "convert", "env", "install", "logs", "new", "org", "package",
		"plugin", "policy", "project", "schema", "stack", "state", "template")
}

func (v Invocation) namesTargets() bool {
	return v.Value("target", "t")+v.Value("exclude", "")+v.Value("target-replace", "") != ""
}

// repairs reports whether the command has to work on a state with missing references.
func (v Invocation) repairs() bool {
	return v.Is("state") || v.Is("stack", "export") || v.Is("stack", "import") || v.Is("stack", "remove")
}

// CheckAllowed refuses what would go round plunge or damage a stack's file, before the CLI starts.
func (v Invocation) CheckAllowed() error {
	changes := func(word string) bool { return slices.Contains([]string{"create", "patch", "delete", "upsert"}, word) }
	switch {
	case v.Is("do") && v.Switch("stateless", "") && !v.Switch("dry-run", "") && !v.Switch("help", "h") && slices.ContainsFunc(v.Args, changes):
		return refusal.New(refusal.UnsupportedOnRecords, "`do --stateless` would change an object with no record and no vetting").
			WithFix("Leave out --stateless, or run it with stock Pulumi.")
	case v.Is("stack", "migrate"):
		return refusal.New(refusal.UnsupportedOnRecords, "`stack migrate` would make Pulumi Cloud the stack's secrets provider").
			WithFix("Run `pulumi stack export` on the old backend, then `plunge stack init` and `plunge stack import`.")
	case v.Is("stack", "change-secrets-provider"):
		return refusal.New(refusal.UnsupportedOnRecords, "a stack's secrets provider is set once, since its records cannot all be rewritten at once").
			WithFix("Export the stack, import it into a stock backend and change the provider there; " +
				"then export that, and import it into a new stack under plunge.")
	case v.Is("stack", "remove") && v.Switch("remove-backups", ""):
		return run.NoHistory("stack rm --remove-backups")
	}
	return nil
}

// Project is where a command runs.
type Project struct {
	// WorkDir is the working directory, after --cwd.
	WorkDir string
	// Path and Project are empty outside a project.
	Path string
	*workspace.Project
}

// FindProject loads the project that the command is in.
func (v Invocation) FindProject() (Project, error) {
	dir, err := filepath.Abs(v.Value("cwd", "C"))
	if err != nil {
		return Project{}, err
	}
	found := Project{WorkDir: dir}
	if _, err := os.Stat(dir); err != nil {
		return found, fmt.Errorf("the working directory: %w", err)
	}
	found.Path, err = workspace.DetectProjectPathFrom(dir)
	if errors.Is(err, workspace.ErrProjectNotFound) || err == nil && found.Path == "" {
		return found, nil
	}
	if err == nil {
		found.Project, err = workspace.LoadProject(found.Path)
	}
	return found, err
}

// Backend is the URL that the project's file names, or "".
func (p Project) Backend() string {
	if p.Project == nil || p.Project.Backend == nil {
		return ""
	}
	return p.Project.Backend.URL
}

package settings

import (
	"cmp"
	"strings"

	"github.com/plunge-iac/plunge/internal/environ"
)

// Inherited is what a plunge process tells the ones that start below it, such as the `pulumi` stubs of a script.
type Inherited struct {
	// History is the folder in which a job's processes leave each stack's last update, so that a later `pulumi stack history`
	// can report it. The Automation API reads an update's result in that way.
	History string
	// GivenFlags names the global flags that were on a command line, as opposed to being set by their variables. A command
	// that plunge suggests in a message may have to repeat them, since the user's shell lacks those variables.
	GivenFlags []string
	// StartDir is the folder in which the user typed `plunge run`, so that a suggested command can be made to work from there.
	// It is empty if this process does not run under `plunge run`.
	StartDir string
	// ScriptDir is the folder in which the innermost `plunge run` started its script. It stands in for the working folder of
	// an inline Automation API program, whose CLI runs in a temporary one.
	ScriptDir string
	// Overridden lists the URLs of the ordinary Pulumi backends that were configured where the job started, and that plunge
	// has replaced with its store. A `pulumi` stub does not take one of these for a backend that the script has chosen.
	Overridden []string
	// CLIPath and CLIVersion describe the Pulumi CLI that has been checked already, which saves asking it for its version
	// again.
	CLIPath, CLIVersion string
}

func (v variables) inherited() Inherited {
	version, path, _ := strings.Cut(v.env.Get(knownCLIVariable), " ")
	return Inherited{
		History: v.env.Get(HistoryVariable), GivenFlags: strings.Fields(v.env.Get(givenFlagsVariable)),
		StartDir: v.env.Get(startDirVariable), ScriptDir: v.env.Get(scriptDirVariable),
		Overridden: strings.FieldsFunc(v.env.Get(overriddenVariable), func(r rune) bool { return r == '\n' }),
		CLIPath:    path, CLIVersion: version,
	}
}

// WithHistory sets [Inherited.History].
func (s Settings) WithHistory(dir string) Settings { return s.with(HistoryVariable, dir) }

// WithStartDir sets [Inherited.StartDir], unless an outer `plunge run` has.
func (s Settings) WithStartDir(dir string) Settings {
	return s.with(startDirVariable, cmp.Or(s.Inherited.StartDir, dir))
}

// WithScriptDir sets [Inherited.ScriptDir].
func (s Settings) WithScriptDir(dir string) Settings { return s.with(scriptDirVariable, dir) }

// WithOverridden sets [Inherited.Overridden].
func (s Settings) WithOverridden(urls []string) Settings {
	return s.with(overriddenVariable, strings.Join(urls, "\n"))
}

// WithCheckedCLI sets [Inherited.CLIPath] and [Inherited.CLIVersion].
func (s Settings) WithCheckedCLI(path, version string) Settings {
	return s.with(knownCLIVariable, version+" "+path)
}

// WithBackend names the store, as --backend does.
func (s Settings) WithBackend(url string) Settings { return s.with(BackendVariable, url) }

// WithFirstOnPath puts a folder at the start of PATH.
func (s Settings) WithFirstOnPath(dir string) Settings {
	return s.with("PATH", s.Env.PathStartingWith(dir))
}

// WithOwnHost makes child processes connect to the host that this process serves, in plain text on loopback.
func (s Settings) WithOwnHost(address, token string) Settings {
	return s.withEnv(s.Env.With(HostVariable, address).With(ownHostVariable, address).With(TokenVariable, token).Without(CAVariable))
}

// ProgramEnv is the environment for the user's Pulumi program. It lacks the variables that differ in each run, since a
// program may copy its environment into a resource's inputs, which would then differ in every update. Among them are the
// address and the token from [Settings.WithOwnHost], so a `pulumi` that the program starts opens the store itself. The
// address and the token of a plunged stay.
func (s Settings) ProgramEnv() environ.Env {
	env := s.Env.Without(HistoryVariable, ownHostVariable, reportVariable)
	if own := s.Env.Get(ownHostVariable); own != "" && own == s.Env.Get(HostVariable) {
		return env.Without(HostVariable, TokenVariable)
	}
	return env
}

package settings

import (
	"cmp"
	"strings"

	"github.com/plunge-iac/plunge/internal/environ"
)

// Inherited is what a plunge process tells the ones that start below it, such as the `pulumi` stubs of a script.
type Inherited struct {
	// History is the folder in which a job's Pulumi processes leave their last updates.
	History string
	// GivenFlags lists the global flags that were on a command line. Advice repeats those, since the user's shell lacks them.
	GivenFlags []string
	// StartDir is the folder in which the user typed `plunge run`. It is empty under any other form of the command.
	StartDir string
	// ScriptDir is the folder in which the nearest script was started.
	ScriptDir string
	// Overridden lists the stock backends that were named where the job started, and that its store has taken the place of.
	Overridden []string
	// CLIPath and CLIVersion describe the Pulumi CLI that has been checked already.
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

// WithOwnHost leads the descendants to a host that this process serves, in plain text on loopback.
func (s Settings) WithOwnHost(address, token string) Settings {
	return s.withEnv(s.Env.With(HostVariable, address).With(ownHostVariable, address).With(TokenVariable, token).Without(CAVariable))
}

// ProgramEnv is the environment for the user's Pulumi program. It lacks the variables that differ in each run, since a
// program may copy its environment into a resource's inputs. A `pulumi` that the program starts is then its own host.
func (s Settings) ProgramEnv() environ.Env {
	env := s.Env.Without(HistoryVariable, ownHostVariable)
	if own := s.Env.Get(ownHostVariable); own != "" && own == s.Env.Get(HostVariable) {
		return env.Without(HostVariable, TokenVariable)
	}
	return env
}

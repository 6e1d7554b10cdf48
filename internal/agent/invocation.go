package agent

import (
	"context"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/cmdline"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// Invocation is what plunge understands of one `pulumi` command line.
type Invocation struct {
	cmdline.Line
	// words are the command's, with aliases resolved, and then its positional arguments.
	words []string
}

// AtFlag names the flag of `stack export --at`, which exports a stack as it was at an earlier point. Stock Pulumi lacks it. It
// is the only flag of plunge's that is also accepted when a script runs the command as `pulumi`.
const AtFlag = "at"

// AtUsage describes [AtFlag], as package pflag has it.
const AtUsage = "export the stack as it was at this `point`: after a run in \"plunge log\", as in 12; before one, as in before-12; " +
	"or at a time, as in '2026-01-02 15:04' or '2h ago'"

func newInvocation(line cmdline.Line) Invocation {
	return Invocation{Line: line, words: append(line.Command(), line.Positional()...)}
}

// newReader returns a reader that also knows ownFlags, which may stand anywhere. They are written as in commands.txt of
// package cmdline, where "name=" is a flag that takes a value.
func newReader(env environ.Env, ownFlags []string) cmdline.Reader {
	return cmdline.Reader{Env: env, Added: map[string][]string{"": ownFlags, "stack export": {AtFlag + "="}}}
}

// Parse reads a command line without running the CLI, so it has to guess at any flag that plunge does not know.
// That is enough for plunge's own commands. One that the CLI is to run needs [Read].
func Parse(env environ.Env, args []string, ownFlags ...string) Invocation {
	// It fails only if it asks the CLI.
	line, _ := newReader(env, ownFlags).Read(args)
	return newInvocation(line)
}

// Read reads a command line as the installed CLI will, and asks that one about any flag that plunge does not know.
// It calls find only if it has to ask.
func Read(ctx context.Context, env environ.Env, find func(context.Context) (Pulumi, error), args []string, ownFlags ...string) (Invocation, error) {
	reader := newReader(env, ownFlags)
	reader.Try = func(args []string) error {
		pulumi, err := find(ctx)
		if err != nil {
			return err
		}
		return pulumi.try(ctx, env, args)
	}
	line, err := reader.Read(args)
	return newInvocation(line), err
}

// Is reports whether the command begins with those words.
func (v Invocation) Is(words ...string) bool {
	return len(v.words) >= len(words) && slices.Equal(v.words[:len(words)], words)
}

func (v Invocation) isAny(commands ...string) bool {
	return len(v.words) > 0 && slices.Contains(commands, v.words[0])
}

// Name is the command's words, such as "config set". They come from the table of commands and never from an argument, so
// the name is safe to log.
func (v Invocation) Name() string { return strings.Join(v.Command(), " ") }

// Word returns the nth word, or "".
func (v Invocation) Word(n int) string {
	if n >= len(v.words) {
		return ""
	}
	return v.words[n]
}

// Without returns the command with no use of those flags.
func (v Invocation) Without(names ...string) Invocation {
	return newInvocation(v.Line.Without(names...))
}

// AsksForHelp reports whether the command is sure to print its help and do nothing else.
func (v Invocation) AsksForHelp() bool { return v.IsOn("help") && v.UnknownFlagBefore("help") == "" }

// NeedsNoBackend reports whether the command only prints something about the CLI.
func (v Invocation) NeedsNoBackend() bool {
	command := v.Command()
	if len(command) == 0 {
		return len(v.words) == 0 || v.AsksForHelp() || v.IsOn("version") && v.UnknownFlagBefore("version") == ""
	}
	return v.AsksForHelp() && !v.Is("do") || slices.Contains([]string{"version", "help", "gen-completion", "__complete"}, command[0])
}

// UsesStacks reports whether the command may read or change a stack. One that does not, such as `plugin install`, can run
// even if the user's stacks are in another backend.
func (v Invocation) UsesStacks() bool {
	return v.runsProviders() || v.isAny("config", "stack", "state")
}

// MayDelete reports whether the command could make a provider delete or replace an object.
func (v Invocation) MayDelete() bool {
	return v.runsProviders() && !v.isAny("login", "logout", "whoami", "refresh", "import")
}

// runsProviders reports whether the command may have a provider act on objects, so that the providers have to be wrapped.
// That is assumed of any command that is not listed here.
func (v Invocation) runsProviders() bool {
	return !v.isAny("about", "cancel", "config", "convert", "env", "install", "logs", "new", "org", "package",
		"plugin", "policy", "project", "schema", "stack", "state", "template")
}

// BeginsWithStack reports whether the first thing that the command does is to read its stack. One that is given a template is not
// among those, since it first makes a project.
func (v Invocation) BeginsWithStack() bool {
	return v.Is("stack", "output") || v.isAny("up", "preview", "refresh", "destroy") && len(v.Positional()) == 0
}

// GetsDefaultRefresh reports whether plunge refreshes resources for the command without being asked. A user who sets --refresh
// either way, or has a project that always refreshes, gets just what stock Pulumi does.
func (v Invocation) GetsDefaultRefresh(project projects.Project) bool {
	always := project.Project != nil && project.Options != nil && project.Options.Refresh == "always"
	return v.isAny("up", "preview") && len(v.Values("refresh")) == 0 && !always
}

// Deploys reports whether the command runs a program that may create objects.
func (v Invocation) Deploys() bool { return v.isAny("up", "preview", "watch", "import", "do") }

// changes reports whether the command is sure to write to the store. Some others may write too, as `stack select --create`
// does.
func (v Invocation) changes() bool {
	if v.IsOn("preview-only") || v.IsOn("dry-run") {
		return false
	}
	return v.isAny("up", "destroy", "refresh", "import", "watch", "claim", "release", "move", "restore") || v.Is("state") && !v.Is("state", "get") ||
		v.Is("stack") && slices.Contains([]string{"new", "remove", "rename", "import", "adopt", "eject", "recover", "set-aside", "change-secrets-provider"}, v.Word(1)) ||
		v.Is("log", "prune") || v.Is("reindex")
}

// PrintsJSON reports whether the command's output is for a program to read.
func (v Invocation) PrintsJSON() bool {
	return v.IsOn("json") || v.Value("output") == "json"
}

// CanRunAgain reports whether --wait can repeat the command. It cannot repeat one that has used up its input, or that would
// not end.
func (v Invocation) CanRunAgain() bool {
	return !v.Is("watch") && !v.Is("state", "edit") && (!v.Is("stack", "import") || v.Value("file") != "")
}

// describeTo adds to the host's settings what the host has to know of the command.
func (v Invocation) describeTo(host protocol.Settings) protocol.Settings {
	// These commands have to work on a state with missing references.
	host.AllowsMissingReferences = v.Is("state") || v.Is("stack", "export") || v.Is("stack", "import") || v.Is("stack", "remove")
	// The CLI panics in these if a resource's parent is missing, so the host must not show it such a parent.
	host.HidesLostParents = v.Is("state") && !v.Is("state", "repair") && !v.Is("state", "edit")
	host.ReplacesState, host.Command = v.Is("stack", "import"), v.Name()
	host.HasTargets = len(v.Values("target"))+len(v.Values("target-replace")) > 0
	host.HasExcludes = len(v.Values("exclude")) > 0 || v.IsOn("exclude-protected")
	if flag := "continue-on-error"; len(v.Given(flag)) > 0 {
		host.ContinuesOnError = new(v.IsOn(flag))
	}
	// Older SDKs do not say who they are, but all ask for the last update in this way.
	host.IsAutomation = host.IsAutomation || v.Is("stack", "history") && v.PrintsJSON() && v.Value("page-size") == "1"
	return host
}

// CheckAllowed refuses what would go round plunge or damage a stack's file, before the CLI starts.
func (v Invocation) CheckAllowed() error {
	changes := func(word string) bool { return slices.Contains([]string{"create", "patch", "delete", "upsert"}, word) }
	switch {
	case len(v.Positional()) > 0 && slices.Contains([]string{"", "stack", "state"}, v.Name()):
		// Under any other command, a subcommand that is new cannot change a stack's state or its objects.
		return v.refuseUnknownCommand()
	case v.Is("do") && v.IsOn("stateless") && !v.IsOn("dry-run") && !v.AsksForHelp() && slices.ContainsFunc(v.Args, changes):
		return refusal.New(refusal.UnsupportedOnRecords, "`do --stateless` would change an object without recording it or checking who owns it").
			WithFix("Leave out --stateless, or run it with stock Pulumi.")
	case v.Is("stack", "migrate"):
		return refusal.New(refusal.UnsupportedOnRecords, "`stack migrate` would make Pulumi Cloud the stack's secrets provider").
			WithFix("Run `pulumi stack export --file state.json` on the old backend, then: plunge stack adopt --file state.json")
	case v.Is("stack", "remove") && v.IsOn("remove-backups"):
		return protocol.NoHistory("stack rm --remove-backups")
	}
	return nil
}

func (v Invocation) refuseUnknownCommand() error {
	word := v.Positional()[0]
	fix := "If your Pulumi has this command, it is newer than this plunge. Upgrade plunge."
	if similar := v.Suggestions(word); len(similar) > 0 {
		fix = "Did you mean " + strings.Join(similar, " or ") + "?\n" + fix
	}
	return refusal.New(refusal.UnsupportedCLI, "unknown command %q for %q: plunge cannot tell what it would change, so it has not run it",
		word, strings.Join(append([]string{"pulumi"}, v.Command()...), " ")).WithFix("%s", fix)
}

// FindProject loads the project that the command is in.
func (v Invocation) FindProject() (projects.Project, error) { return projects.Find(v.Value("cwd")) }

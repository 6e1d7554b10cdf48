package steps

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Update is what all the steps of one preview, update, refresh, destroy or import share. It is safe for concurrent use, within
// the limits that [stacks.Stack] gives.
type Update struct {
	ID       string
	Command  Command
	Settings protocol.Settings
	// HasPreview is set if the same command has just run a preview, as `up` does before its prompt, and this update goes on with
	// the stack and the state that the preview read. It is unset with a saved plan.
	HasPreview bool

	Stack *stacks.Stack
	// Released knows the store's notes of objects that the stack has let go of, and removes the outdated ones.
	Released *released.Notes
	// Base is the snapshot that the engine starts from. Start has the stack's records as they were when the update began, and
	// unlike the stack's ledger may be read by any goroutine. Neither changes during the update.
	Base  *records.Snapshot
	Start recorded.Index

	Providers *provider.Set
	Report    *outcome.Reporter
	Log       *slog.Logger

	Table Table
	// ProgramStarted is set at the engine's first Check of a resource or a provider. Any Diff before that belongs to the engine's
	// own refresh.
	ProgramStarted atomic.Bool
	// Refused is the first refusal that plunge has given to one of the engine's provider calls. The engine can go on past a failed
	// step, so this is kept in order to fail the whole update.
	Refused atomic.Pointer[refusal.Error]

	// notes is the set of lines that [Update.Note] has been given.
	notes parallel.Map[string, bool]
	// decided has what [Update.NoteBind] and [Update.NoteDrift] have been given.
	decided decided
}

// Note keeps a line to show the user when the update completes. A preview's notes are thus shown before the prompt.
func (u *Update) Note(format string, args ...any) { u.notes.Set(fmt.Sprintf(format, args...), true) }

// Notes returns the lines that [Update.Note] has kept, sorted and without repeats. Callers rely on their being sorted.
func (u *Update) Notes() []string { return slices.Sorted(maps.Keys(u.notes.Copy())) }

// Advice returns the builder of the command lines that messages suggest for the update's stack.
func (u *Update) Advice() advice.Commands { return u.Stack.Advice() }

// StableName returns the name of the object that a resource has now, if plunge chose that name. Otherwise it returns "".
func (u *Update) StableName(urn resource.URN) string {
	return u.Table.Row(urn).Marking.Naming.StableName(u.Start.Ownership(urn))
}

// ExpectedMarkers returns the stack, the URNs and the stores that an object's markers may name, if it is to count as a resource's
// own. That includes the former ones which the resource's record listed when the update began.
func (u *Update) ExpectedMarkers(urn resource.URN) deletevet.Object {
	return u.Stack.Owners().Expect(u.Start.Ownership(urn), urn)
}

// Command is what the CLI says of the command that an update is for.
type Command struct {
	Kind apitype.UpdateKind
	// IsPreview is set if the update changes nothing. It then has no journal, only events.
	IsPreview bool
	// HasTargets is set for any flag that begins with --target, such as --target-replace. HasExcludes is the same for --exclude,
	// and so includes --exclude-protected.
	HasTargets, HasExcludes bool
	// ContinuesOnError is set for --continue-on-error, or for an environment variable that stands for it.
	ContinuesOnError bool
	// ChosenParallel is the value of --parallel, or of a variable that stands for it. It is zero if the user has set none: Pulumi's
	// default goes by the number of CPUs, which says nothing of what a cloud can take.
	ChosenParallel int
	Config         map[string]apitype.ConfigValue
}

// CommandOf reads the request with which the CLI begins an update.
//
// The request's metadata lists each flag on the command line as pulumi.flag.<name>, and each PULUMI_ variable as
// pulumi.env.<NAME>. The value is "true" or "false" for a boolean, and "set" for anything else.
// A flag whose PULUMI_OPTION_ variable is set is listed only as that variable.
func CommandOf(request apitype.BeginUpdateRequest) Command {
	program := request.Program
	command := Command{
		Kind: request.UpdateKind, IsPreview: program.Options.DryRun || request.UpdateKind == apitype.PreviewUpdate,
		Config: program.Config,
	}
	for name, value := range program.Metadata.Environment {
		command.HasTargets = command.HasTargets || strings.HasPrefix(name, "pulumi.flag.target") && value != "false"
		command.HasExcludes = command.HasExcludes || strings.HasPrefix(name, "pulumi.flag.exclude") && value != "false"
	}
	for _, name := range []string{"pulumi.flag.parallel", "pulumi.env.PULUMI_OPTION_PARALLEL", "pulumi.env.PULUMI_PARALLEL"} {
		if _, isSet := program.Metadata.Environment[name]; isSet {
			command.ChosenParallel = int(program.Options.Parallel)
		}
	}
	// These are in the CLI's order of precedence, so the first that is present decides.
	for _, name := range []string{"pulumi.flag.continue-on-error", "pulumi.env.PULUMI_OPTION_CONTINUE_ON_ERROR", "pulumi.env.PULUMI_CONTINUE_ON_ERROR"} {
		if value, isSet := program.Metadata.Environment[name]; isSet {
			command.ContinuesOnError = value != "false"
			break
		}
	}
	return command
}

// With adds what only the job can tell of the command: whether its PULUMI_OPTION_ variables limit it to some resources,
// and whether a flag overrules one of them.
func (c Command) With(settings protocol.Settings) Command {
	c.HasTargets, c.HasExcludes = c.HasTargets || settings.HasTargets, c.HasExcludes || settings.HasExcludes
	if settings.ContinuesOnError != nil {
		c.ContinuesOnError = *settings.ContinuesOnError
	}
	return c
}

// IsPartial reports whether the command is for only some of the stack's resources.
func (c Command) IsPartial() bool { return c.HasTargets || c.HasExcludes }

// IsDestroy reports whether the command is `destroy`.
func (c Command) IsDestroy() bool { return c.Kind == apitype.DestroyUpdate }

// IsImport reports whether the command is `import`.
func (c Command) IsImport() bool { return c.Kind == apitype.ResourceImportUpdate }

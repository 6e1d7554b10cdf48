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
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Update is what all the steps of one preview, update, refresh, destroy or import share. It is safe for concurrent use, within
// the limits that [stacks.Stack] gives.
type Update struct {
	ID       string
	Command  Command
	Settings protocol.Settings
	// HasPreview is set for an update that carries out the preview which ran just before it.
	HasPreview bool

	Stack *stacks.Stack
	// Base is the state that the engine starts from, and Start is the records at that time. Neither ever changes.
	Base  *records.Snapshot
	Start recorded.Index

	Providers *provider.Set
	Report    *outcome.Reporter
	Log       *slog.Logger

	Table Table
	// ProgramStarted is set once the engine has checked a resource, and so has gone on from any refresh of its own.
	ProgramStarted atomic.Bool
	// Refused is the first refusal of a provider's call. The engine can go past a failed step, so the update has to remember it.
	Refused atomic.Pointer[refusal.Error]

	notes parallel.Map[string, bool]
}

// Note keeps a line for the user until the update completes. After a preview, that is ahead of the prompt.
func (u *Update) Note(format string, args ...any) { u.notes.Set(fmt.Sprintf(format, args...), true) }

// Notes lists those lines in order, each once.
func (u *Update) Notes() []string { return slices.Sorted(maps.Keys(u.notes.Copy())) }

// Advice spells commands for the update's stack.
func (u *Update) Advice() advice.Commands { return u.Stack.Advice() }

// StableName returns the name of a resource's present object if plunge gave it, and otherwise "".
func (u *Update) StableName(urn resource.URN) string {
	return u.Table.Row(urn).Plan.Naming.StableName(u.Start.Ownership(urn))
}

// ExpectedMarkers says which markers count as a resource's own, going by the records at the start.
func (u *Update) ExpectedMarkers(urn resource.URN) deletevet.Object {
	return u.Stack.Owners().Expect(u.Start.Ownership(urn), urn)
}

// Command is what the CLI says of the command that an update is for.
type Command struct {
	Kind apitype.UpdateKind
	// IsPreview is set if the update changes nothing. It then has no journal, only events.
	IsPreview bool
	// HasTargets and HasExcludes are set for --target and --exclude, and for their variants.
	HasTargets, HasExcludes bool
	ContinuesOnError        bool
	// Parallel is the value of --parallel, or zero.
	Parallel int
	Config   map[string]apitype.ConfigValue
}

// CommandOf reads the request with which the CLI begins an update. The CLI lists its flags there, among the update's metadata.
func CommandOf(request apitype.BeginUpdateRequest) Command {
	program := request.Program
	command := Command{
		Kind: request.UpdateKind, IsPreview: program.Options.DryRun || request.UpdateKind == apitype.PreviewUpdate,
		Parallel: int(program.Options.Parallel), Config: program.Config,
	}
	for name, value := range program.Metadata.Environment {
		command.HasTargets = command.HasTargets || strings.HasPrefix(name, "pulumi.flag.target") && value != "false"
		command.HasExcludes = command.HasExcludes || strings.HasPrefix(name, "pulumi.flag.exclude") && value != "false"
	}
	for _, name := range []string{"pulumi.flag.continue-on-error", "pulumi.env.PULUMI_OPTION_CONTINUE_ON_ERROR", "pulumi.env.PULUMI_CONTINUE_ON_ERROR"} {
		if value, isSet := program.Metadata.Environment[name]; isSet {
			command.ContinuesOnError = value != "false"
			break
		}
	}
	return command
}

// IsPartial reports whether the command is for only some of the stack's resources.
func (c Command) IsPartial() bool { return c.HasTargets || c.HasExcludes }

// IsDestroy reports whether the command is `destroy`.
func (c Command) IsDestroy() bool { return c.Kind == apitype.DestroyUpdate }

// IsImport reports whether the command is `import`.
func (c Command) IsImport() bool { return c.Kind == apitype.ResourceImportUpdate }

package diy

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/records"
)

// The checkpoint of a stack that plunge keeps holds one made-up provider, which stops stock Pulumi. Before the engine
// installs a plugin or takes a step, it parses the version of each provider in the state, and its error quotes a
// version that is not valid. So this provider's version is a message to the user. Listing stacks and reading outputs
// parse no version, and still work. Unlike the lock, this also stops a preview, and `pulumi cancel` does not remove it.

const (
	stopType tokens.Type = "pulumi:providers:plunge"
	// stopMessage must have no dot, plus sign or hyphen, at which a version is split.
	stopMessage = "this stack is managed by plunge, so run the command with plunge, or first hand the stack back with: plunge stack eject"
)

// stopProvider returns the made-up provider. Its ID is the stack's name, which stock Pulumi leaves as it is when it
// renames a stack. So a checkpoint that stock Pulumi has renamed, leaving the records under the old name, is not
// taken for [Checkpoint.Ours].
func stopProvider(name records.Stack) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN:  resource.NewURN(tokens.QName(name.Name), tokens.PackageName(name.Project), "", stopType, "run-this-stack-with-plunge"),
		Type: stopType, Custom: true, ID: resource.ID(name.QualifiedName()),
		Inputs: map[string]any{"version": stopMessage},
	}}
}

// IsStopProvider reports whether a state is the made-up provider that stops stock Pulumi. A snapshot that has it came from a
// checkpoint that plunge wrote, and so lacks the stack's resources.
func IsStopProvider(state *records.State) bool {
	return state.Type == stopType && state.Inputs["version"] == stopMessage
}

// holdsOnlyStopProvider reports whether a snapshot has the named stack's made-up provider, and besides it only the root
// resource. Stock Pulumi writes such a snapshot back, without plunge's mark, after it has been stopped.
func holdsOnlyStopProvider(snapshot *records.Snapshot, qualifiedName string) bool {
	isOwnStop := func(state *records.State) bool { return IsStopProvider(state) && string(state.ID) == qualifiedName }
	isOther := func(state *records.State) bool { return !isOwnStop(state) && state.Type != resource.RootStackType }
	return slices.ContainsFunc(snapshot.Resources, isOwnStop) && !slices.ContainsFunc(snapshot.Resources, isOther) && len(snapshot.Pending) == 0
}

package diy

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/records"
)

// The checkpoint of a stack of plunge's holds one made-up provider, which stops stock Pulumi. Before the engine
// installs a plugin or takes a step, it parses the version of each provider in the state, and it quotes one that is
// not a number. Listing stacks and reading outputs parse no version. Unlike the lock, this also stops a preview, and
// `pulumi cancel` does not remove it.

const (
	stopType tokens.Type = "pulumi:providers:plunge"
	// stopMessage must have no dot, plus sign or hyphen, at which a version is split.
	stopMessage = "this stack is managed by plunge, so run the command with plunge, or first hand the stack back with: plunge stack eject"
)

// stopProvider has the stack's name for its ID, which stock Pulumi does not change when it renames a stack.
func stopProvider(name records.Stack) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN:  resource.NewURN(tokens.QName(name.Name), tokens.PackageName(name.Project), "", stopType, "run-this-stack-with-plunge"),
		Type: stopType, Custom: true, ID: resource.ID(QualifiedName(name)),
		Inputs: map[string]any{"version": stopMessage},
	}}
}

// IsStop reports whether a state is the made-up provider. A snapshot that has it came from the checkpoint of a stack of
// plunge's, and lacks that stack's resources.
func IsStop(state *records.State) bool {
	return state.Type == stopType && state.Inputs["version"] == stopMessage
}

// holdsOnlyStopProvider reports whether a snapshot is still what plunge wrote for the stack of that name. Stock Pulumi writes
// it back, without our mark, after it has been stopped.
func holdsOnlyStopProvider(snapshot *records.Snapshot, qualifiedName string) bool {
	isOwnStop := func(state *records.State) bool { return IsStop(state) && string(state.ID) == qualifiedName }
	isOther := func(state *records.State) bool { return !isOwnStop(state) && state.Type != resource.RootStackType }
	return slices.ContainsFunc(snapshot.Resources, isOwnStop) && !slices.ContainsFunc(snapshot.Resources, isOther) && len(snapshot.Pending) == 0
}

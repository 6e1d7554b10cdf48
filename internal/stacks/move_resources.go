package stacks

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

const moveResourcesPrefix = "plunge move --stack "

// MovingResources returns the move of resources from one stack to another. Two requests are for the same move if they give
// the same command, which does not depend on the order of the URNs.
func MovingResources(request protocol.MoveRequest) Move {
	return Move{Kind: MoveResources, Command: moveResourcesPrefix + request.From.QualifiedName() + " --to " + request.To.QualifiedName() + MoveArguments(request)}
}

// MoveArguments spells the flags and the URNs that `plunge move` and `pulumi state move` take alike, each after a space.
func MoveArguments(request protocol.MoveRequest) (words string) {
	if request.IncludeParents {
		words += " --include-parents"
	}
	if request.Parent != "" {
		words += " --parent " + refusal.Quoted(string(request.Parent))
	}
	for _, urn := range slices.Compact(slices.Sorted(slices.Values(request.URNs))) {
		words += " " + refusal.Quoted(string(urn))
	}
	return words
}

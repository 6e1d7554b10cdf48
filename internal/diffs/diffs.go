// Package diffs works out what Pulumi's engine would make of a provider's answer to a Diff call: whether it would update
// or replace the object (the thing in the cloud that a resource stands for), and for which properties. plunge needs to
// know that before it passes an answer on, and for the Diff calls that it makes itself, which the engine never sees.
// For the same reason the package repeats two steps of the engine's: [KeepIgnored] applies ignoreChanges, and
// [FillFromInputs] compares the inputs when a provider does not say whether anything has changed.
//
// It works only on the values that it is given, and calls no provider. It must not know plunge's ownership tags
// (markers), the saved state of resources (records), or the store that holds that state.
package diffs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Replaces reports whether the provider asks, in a diff, for the object to be replaced. It does not allow for the
// resource's replaceOnChanges option, as [ForcingReplacement] does.
func Replaces(diff *rpc.DiffResponse) bool { return len(replacingPaths(diff)) > 0 }

// replacingPaths returns a new slice of the property paths for which a diff asks for a replacement. A provider may give
// them in Replaces, in DetailedDiff or in both, so a path may be there twice.
func replacingPaths(diff *rpc.DiffResponse) []string {
	paths := slices.Clone(diff.Replaces)
	for path, change := range diff.DetailedDiff {
		if plugin.DiffKind(change.GetKind()).IsReplace() {
			paths = append(paths, path)
		}
	}
	return paths
}

// HasChanges reports whether a diff asks for the object to be updated or replaced. DIFF_UNKNOWN counts as a change. To
// have the inputs decide that case, as the engine does, pass the diff through [Resolved] first.
func HasChanges(diff *rpc.DiffResponse) bool {
	return diff.Changes != rpc.DiffResponse_DIFF_NONE || Replaces(diff)
}

// ReplacingInputs lists the top-level inputs for which a diff asks for a replacement, sorted and without repeats. A path
// such as "rules[0].port" counts as "rules". A path that begins with a bracket, such as `["a.b"]`, is listed whole.
func ReplacingInputs(diff *rpc.DiffResponse) []string {
	names := replacingPaths(diff)
	for i, path := range names {
		if end := strings.IndexAny(path, ".["); end > 0 {
			names[i] = path[:end]
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ChangedProperties lists the top-level properties that a diff names, for an update or for a replacement, sorted and
// without repeats. It leaves out any name that is not a valid property path. A provider need not name what has changed,
// so an empty list does not mean that nothing has.
func ChangedProperties(diff *rpc.DiffResponse) []string {
	var names []string
	for _, text := range slices.AppendSeq(slices.Concat(diff.Diffs, diff.Replaces), maps.Keys(diff.DetailedDiff)) {
		if path, err := resource.ParsePropertyPath(text); err == nil && len(path) > 0 {
			names = append(names, fmt.Sprint(path[0]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ForcingReplacement says which of some changes would take a replacement. changed lists the top-level properties that
// the caller has given other values, and diff is the provider's answer for those values. The result is those of changed
// for which the provider asks for a replacement, or which the diff names and the resource's replaceOnChanges option
// covers. It is empty if the changes can be made in place.
//
// Where it cannot be exact, it errs towards a replacement. If the provider asks for one and none of changed is found to
// be the cause, as when an input and its output have different names, it returns changed itself. And a replaceOnChanges
// path such as "tags.env" is taken to cover all of "tags".
func ForcingReplacement(diff *rpc.DiffResponse, replaceOnChanges, changed []string) []string {
	replacing := &rpc.DiffResponse{Replaces: replacingPaths(diff)}
	for _, rule := range replaceOnChanges {
		rulePath, _ := resource.ParsePropertyPath(rule)
		for _, name := range ChangedProperties(diff) {
			if len(rulePath) > 0 && rulePath[:1].Contains(resource.PropertyPath{name}) && slices.Contains(changed, name) {
				replacing.Replaces = append(replacing.Replaces, name)
			}
		}
	}
	if len(replacing.Replaces) == 0 {
		return nil
	}
	if named := ChangedAmong(replacing, changed); len(named) > 0 {
		return named
	}
	return changed
}

// ChangedAmong returns those of a diff's [ChangedProperties] that are among names.
func ChangedAmong(diff *rpc.DiffResponse, names []string) []string {
	return slices.DeleteFunc(ChangedProperties(diff), func(name string) bool { return !slices.Contains(names, name) })
}

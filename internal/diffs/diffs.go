// Package diffs reads the answers that providers give to a Diff call, and does to them what Pulumi's engine would do.
//
// It works on values alone. It must not know markers, records or the store, and calls no provider.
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

// Replaces reports whether a diff asks for the object to be replaced.
func Replaces(diff *rpc.DiffResponse) bool { return len(replacingPaths(diff)) > 0 }

func replacingPaths(diff *rpc.DiffResponse) []string {
	paths := slices.Clone(diff.Replaces)
	for path, change := range diff.DetailedDiff {
		if plugin.DiffKind(change.GetKind()).IsReplace() {
			paths = append(paths, path)
		}
	}
	return paths
}

// HasChanges reports whether the engine would update or replace the object after a diff.
func HasChanges(diff *rpc.DiffResponse) bool {
	return diff.Changes != rpc.DiffResponse_DIFF_NONE || Replaces(diff)
}

// ReplacingInputs lists, in order, the top-level inputs for which a diff asks for a replacement.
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

// ChangedProperties lists the top-level properties that a diff names.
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

// ForcingReplacement picks, from the names of the changed properties, those for which a diff or the resource's
// replaceOnChanges option would replace the object. If the diff would replace it and names none of them, that is all of them.
func ForcingReplacement(diff *rpc.DiffResponse, replaceOnChanges, changed []string) []string {
	replacing := &rpc.DiffResponse{Replaces: replacingPaths(diff)}
	for _, rule := range replaceOnChanges {
		covered, _ := resource.ParsePropertyPath(rule)
		for _, name := range ChangedProperties(diff) {
			if len(covered) > 0 && covered[:1].Contains(resource.PropertyPath{name}) && slices.Contains(changed, name) {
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

// ChangedAmong lists those of the named top-level properties that a diff names too.
func ChangedAmong(diff *rpc.DiffResponse, names []string) []string {
	return slices.DeleteFunc(ChangedProperties(diff), func(name string) bool { return !slices.Contains(names, name) })
}

package diy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/records"
)

// Stacks lists the stacks of one project, or of all if project is empty. exists decides for one that has neither a checkpoint nor a
// secrets record, but only records of resources.
func (b Backend) Stacks(ctx context.Context, project string, exists func(records.Stack) bool) ([]records.Stack, error) {
	if err := b.CheckLayout(ctx); err != nil {
		return nil, err
	}
	prefix := stacksPrefix
	if project != "" {
		prefix += project + "/"
	}
	entries, err := b.store.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the stacks: %w", err)
	}
	stacks, withResources, err := b.recordedStacks(ctx, project)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		project, name, _ := strings.Cut(checkpointName(entry.Key), "/")
		stacks = append(stacks, records.Stack{Project: project, Name: name})
	}
	for _, stack := range withResources {
		if !slices.Contains(stacks, stack) && exists(stack) {
			stacks = append(stacks, stack)
		}
	}
	stacks = slices.DeleteFunc(stacks, func(stack records.Stack) bool { return stack.Check() != nil })
	slices.SortFunc(stacks, func(a, b records.Stack) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(stacks), nil
}

// checkpointName is a checkpoint's key without its folder and extension, or "" for another file.
func checkpointName(key string) string {
	for _, extension := range checkpointExtensions {
		if name, ok := strings.CutSuffix(key, extension); ok {
			return strings.TrimPrefix(name, stacksPrefix)
		}
	}
	return ""
}

// recordedStacks lists the stacks that have a secrets record, and those that have records of resources, in one project or in all if project is
// empty. The DIY backend lists stacks by their checkpoints, and this also finds one whose checkpoint has been lost.
func (b Backend) recordedStacks(ctx context.Context, project string) (withSecrets, withResources []records.Stack, _ error) {
	const folder = RecordsPrefix + "stacks/"
	prefix := folder
	if project != "" {
		prefix += project + "/"
	}
	entries, err := b.allRecords.List(ctx, prefix)
	if err != nil {
		return nil, nil, fmt.Errorf("list the stacks' records: %w", err)
	}
	for _, entry := range entries {
		project, rest, _ := strings.Cut(strings.TrimPrefix(entry.Key, folder), "/")
		name, rest, _ := strings.Cut(rest, "/")
		// Only a secrets record or a resource's record shows that a stack exists. Hidden files, such as .DS_Store, do
		// not.
		if stack := (records.Stack{Project: project, Name: name}); rest == string(records.KindSecrets) {
			withSecrets = append(withSecrets, stack)
		} else if strings.HasPrefix(rest, "resources/") && !strings.HasPrefix(rest, "resources/.") {
			withResources = append(withResources, stack)
		}
	}
	return withSecrets, slices.Compact(withResources), nil
}

// Remove deletes a stack's checkpoint, its tags and plunge's lock on it. It leaves the records alone.
func (b Backend) Remove(ctx context.Context, stack records.Stack) error {
	keys := append([]string{baseKey(stack) + tagsSuffix}, CheckpointKeys(stack)...)
	return b.remove(ctx, append(keys, lockKey(stack))...)
}

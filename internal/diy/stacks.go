package diy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/records"
)

// Stacks lists the stacks of one project, or of all if project is empty.
func (b Backend) Stacks(ctx context.Context, project string) ([]records.Stack, error) {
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
	stacks, err := b.recordedStacks(ctx, project)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		project, name, _ := strings.Cut(checkpointName(entry.Key), "/")
		stacks = append(stacks, records.Stack{Project: project, Name: name})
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

// recordedStacks lists the stacks that have records, in one project or in all if project is empty. The DIY backend
// lists stacks by their checkpoints, and this also finds one whose checkpoint has been lost.
func (b Backend) recordedStacks(ctx context.Context, project string) ([]records.Stack, error) {
	const folder = RecordsPrefix + "stacks/"
	prefix := folder
	if project != "" {
		prefix += project + "/"
	}
	entries, err := b.allRecords.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the stacks' records: %w", err)
	}
	var stacks []records.Stack
	for _, entry := range entries {
		project, rest, _ := strings.Cut(strings.TrimPrefix(entry.Key, folder), "/")
		name, rest, _ := strings.Cut(rest, "/")
		// Only a secrets record or a resource's record shows that a stack exists. Hidden files, such as .DS_Store, do
		// not.
		if rest == string(records.KindSecrets) || strings.HasPrefix(rest, "resources/") && !strings.HasPrefix(rest, "resources/.") {
			stacks = append(stacks, records.Stack{Project: project, Name: name})
		}
	}
	return slices.Compact(stacks), nil
}

// Remove deletes a stack's checkpoint, its tags and plunge's lock on it. It leaves the records alone.
func (b Backend) Remove(ctx context.Context, stack records.Stack) error {
	keys := append([]string{baseKey(stack) + tagsSuffix}, CheckpointKeys(stack)...)
	return b.remove(ctx, append(keys, lockKey(stack))...)
}

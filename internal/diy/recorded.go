package diy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/records"
)

// recordedStacks lists the stacks that have records, in one project or in all if project is empty.
// It finds a stack whose checkpoint, by which DIY lists it, has been lost.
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
		// These are the records that show a stack to exist. A file manager's litter does not.
		if rest == string(records.KindSecrets) || strings.HasPrefix(rest, "resources/") && !strings.HasPrefix(rest, "resources/.") {
			stacks = append(stacks, records.Stack{Project: project, Name: name})
		}
	}
	return slices.Compact(stacks), nil
}

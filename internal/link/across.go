package link

import (
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// What the job asks of the host about all the stacks that it may read. Only Reindex writes, and only to the index of readers.
const (
	ListStacks Method[None, []records.Stack]  = "list-stacks"
	Find       Method[string, report.Found]   = "find"
	Graph      Method[None, report.Graph]     = "graph"
	Reindex    Method[None, report.Reindexed] = "reindex"
)

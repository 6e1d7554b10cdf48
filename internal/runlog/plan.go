package runlog

import (
	"context"
	"slices"

	"github.com/plunge-iac/plunge/records"
)

// PlanRuns is what the log says of the time since a saved plan was made.
type PlanRuns struct {
	// Own are the runs that have applied the plan, with the recoveries of their results. Others are the other runs that
	// have changed the state, or may have. Both have the newest first.
	Own, Others []*Entry
	// replaced has the records that the plan's own runs have saved before they changed them.
	replaced map[version]*records.Record
}

// LastNumber returns the number of the newest entry, or 0 if the log is empty.
func (l Log) LastNumber(ctx context.Context) (int, error) { return l.lastNumber(ctx) }

// SincePlan reads the entries whose numbers are higher than after, and sorts them by whether they applied the plan with that ID.
func (l Log) SincePlan(ctx context.Context, plan string, after int) (PlanRuns, error) {
	runs := PlanRuns{replaced: map[version]*records.Record{}}
	var since []*Entry
	for entry, err := range l.Newest(ctx, 8) {
		if err != nil {
			return runs, err
		}
		if entry.Number <= after {
			break
		}
		since = append(since, entry)
	}
	for _, entry := range since {
		recoversOwn := func(run *Entry) bool { return run.Plan == plan && entry.Recovers != "" && run.Lease == entry.Recovers }
		if entry.Plan != plan && !slices.ContainsFunc(since, recoversOwn) {
			if leftAsFound := entry.IsNote || entry.Before != "" && entry.Before == entry.After; !leftAsFound {
				runs.Others = append(runs.Others, entry)
			}
			continue
		}
		parts, err := l.moreParts(ctx, entry, recordParts)
		if err != nil {
			return runs, err
		}
		runs.Own = append(runs.Own, entry)
		for _, part := range append(parts, storedPart{Part: &entry.Part}) {
			for _, record := range part.Replaced {
				runs.replaced[l.versionOf(record)] = record
			}
		}
	}
	return runs, nil
}

// Explain reports whether the plan's own runs are what took the record at a key from the edition that the plan read to its
// content now. planned is empty, or now is nil, if there was no record then or is none now.
func (r PlanRuns) Explain(key, planned string, now *records.Record) (change Pair, isOwn bool) {
	change = Pair{Old: r.replaced[version{key, planned}], New: now}
	hasWritten := func(entry *Entry) bool { return entry.ID == writerOf(now.Edition) }
	return change, (planned == "" || change.Old != nil) && (now == nil || slices.ContainsFunc(r.Own, hasWritten))
}

package runlog

import (
	"context"
	"slices"

	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// LatelyReplaced returns the records as they were before each of the latest runs changed them. It looks at no more than that
// many runs. The secrets in the records may be encrypted with an earlier key of the stack's.
func (l Log) LatelyReplaced(ctx context.Context, runs int) ([]*records.Record, error) {
	return l.ReplacedWhile(ctx, storeio.ParallelReads, func(*Entry) bool {
		runs--
		return runs >= 0
	})
}

// ReplacedWhile is [Log.LatelyReplaced], but goes back from the newest run for as long as includes returns true. It reads atOnce
// entries at a time.
func (l Log) ReplacedWhile(ctx context.Context, atOnce int, includes func(*Entry) bool) (replaced []*records.Record, _ error) {
	for entry, err := range l.Newest(ctx, atOnce) {
		if err != nil || !includes(entry) {
			return replaced, err
		}
		more, err := l.Replaced(ctx, entry)
		if err != nil {
			return nil, err
		}
		replaced = append(replaced, more...)
	}
	return replaced, nil
}

// Replaced returns the records that a run has saved, as they were before it changed them.
func (l Log) Replaced(ctx context.Context, entry *Entry) ([]*records.Record, error) {
	more, err := l.moreParts(ctx, entry, recordParts)
	replaced := slices.Clone(entry.Replaced)
	for _, part := range more {
		replaced = append(replaced, part.Replaced...)
	}
	return replaced, err
}

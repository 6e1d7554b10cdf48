package runlog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/plunge-iac/plunge/internal/storeio"
)

// Present is a stack as it is now.
type Present struct {
	State State
	// IsPartial is set if the stack is in the middle of a move or a restore, when its records are not a state that it has ever had.
	IsPartial bool
}

// mostOverlapping is how many earlier entries are looked at for a run that was still at work when a later one began.
const mostOverlapping = 50

// Timeline is a log together with the present state, from which the earlier ones are worked out. It reads each entry's records
// at most once, and is not safe for concurrent use.
type Timeline struct {
	Log
	// Now returns the present state.
	Now   func() (Present, error)
	saved map[int]savedBy
}

// Timeline returns the log's timeline. now reads the present state, and is called at most once, if that is needed.
func (l Log) Timeline(now func() (Present, error)) *Timeline {
	return &Timeline{Log: l, Now: sync.OnceValues(now), saved: map[int]savedBy{}}
}

func (t *Timeline) withRecords(ctx context.Context, entry *Entry) (savedBy, error) {
	if known, ok := t.saved[entry.Number]; ok && known.HasEnded() {
		return known, nil
	}
	more, err := t.moreParts(ctx, entry, recordParts)
	if err != nil {
		return savedBy{}, err
	}
	run := savedBy{Entry: entry}
	for _, part := range append([]storedPart{{Part: &entry.Part}}, more...) {
		for _, record := range part.Replaced {
			run.records = append(run.records, Kept{record, part.Secrets})
		}
	}
	t.saved[entry.Number] = run
	return run, nil
}

// from returns the present state, and the runs from that number on, oldest first.
func (t *Timeline) from(ctx context.Context, number int) (State, []savedBy, error) {
	// The state is read first. A run saves a record before it replaces it, so the log then has all that the state lacks.
	now, err := t.Now()
	if err != nil {
		return nil, nil, err
	}
	var runs []savedBy
	for numbers, err := range t.blocks(ctx, newestFirst) {
		if err != nil {
			return nil, nil, err
		}
		wanted := slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return n < number })
		for entry, err := range t.read(ctx, wanted, storeio.ParallelReads) {
			var run savedBy
			if err == nil {
				run, err = t.withRecords(ctx, entry)
			}
			if err != nil {
				return nil, nil, err
			}
			runs = append(runs, run)
		}
		if len(wanted) < len(numbers) {
			break
		}
	}
	slices.Reverse(runs)
	return now.State, runs, nil
}

// find looks up contents by their editions: in the present state, then in the runs from that number on, and then in earlier runs.
// It stops as soon as it has them all, and leaves out those that are nowhere.
func (t *Timeline) find(ctx context.Context, number int, wanted []version) (map[version]Kept, error) {
	now, err := t.Now()
	if err != nil {
		return nil, err
	}
	found, lacking := map[version]Kept{}, map[version]bool{}
	for _, id := range wanted {
		if kept, exists := now.State[id.key]; exists && kept.Edition == id.edition {
			found[id] = kept
		} else {
			lacking[id] = true
		}
	}
	const atOnce = 16
	for _, entries := range []iter.Seq2[*Entry, error]{
		t.entries(ctx, oldestFirst, atOnce, func(n int) bool { return n >= number }),
		t.entries(ctx, newestFirst, atOnce, func(n int) bool { return n < number }),
	} {
		if len(lacking) == 0 {
			break
		}
		for entry, err := range entries {
			var run savedBy
			if err == nil {
				run, err = t.withRecords(ctx, entry)
			}
			if err != nil {
				return nil, err
			}
			for _, kept := range run.records {
				if id := t.versionOf(kept.Record); lacking[id] {
					found[id] = kept
					delete(lacking, id)
				}
			}
			if len(lacking) == 0 {
				break
			}
		}
	}
	return found, nil
}

// Changes returns what a run has done. For one that has not ended, that is worked out from the records.
func (t *Timeline) Changes(ctx context.Context, entry *Entry) ([]Change, error) {
	if entry.HasEnded() {
		details, err := t.details(ctx, entry)
		return details.Changes, err
	}
	now, runs, err := t.from(ctx, entry.Number)
	if err != nil || len(runs) == 0 || runs[0].Number != entry.Number {
		return nil, err
	}
	return changesIn(t.Stack, pairsOf(t.Stack, runs[0], now, runs[1:])), nil
}

// details returns all the changes and editions of a run that has ended.
func (t *Timeline) details(ctx context.Context, entry *Entry) (Part, error) {
	all := Part{Changes: slices.Clone(entry.Changes), Editions: Editions{}}
	maps.Copy(all.Editions, entry.Editions)
	more, err := t.moreParts(ctx, entry, changeParts)
	for _, part := range more {
		all.Changes = append(all.Changes, part.Changes...)
		maps.Copy(all.Editions, part.Editions)
	}
	return all, err
}

// Contents returns the two sides of each of a run's changes. A side that the log no longer has is the zero value.
func (t *Timeline) Contents(ctx context.Context, entry *Entry, changes []Change) (olds, news []Kept, _ error) {
	sidesOf := func(change Change) []version {
		return []version{
			{t.Stack.Key(change.Kind, cmp.Or(change.FormerName, change.Name)), change.From}, {t.Stack.Key(change.Kind, change.Name), change.To},
		}
	}
	var wanted []version
	for _, change := range changes {
		wanted = append(wanted, slices.DeleteFunc(sidesOf(change), func(id version) bool { return id.edition == "" })...)
	}
	found, err := t.find(ctx, entry.Number, wanted)
	for _, change := range changes {
		sides := sidesOf(change)
		olds, news = append(olds, found[sides[0]]), append(news, found[sides[1]])
	}
	return olds, news, err
}

// after returns the state that a run has left.
func (t *Timeline) after(ctx context.Context, entry *Entry) (State, error) {
	switch {
	case !entry.HasEnded() || entry.IsNote:
		return t.foundNext(ctx, entry)
	case entry.After == "":
		return nil, t.refuseAsNoStack(fmt.Sprint("after run ", entry.Number))
	case !entry.Overlapped:
		now, later, err := t.from(ctx, entry.Number+1)
		if err != nil {
			return nil, err
		}
		return t.proven(rewind(t.Stack, now, later), fmt.Sprint("after run ", entry.Number), entry.After)
	}
	details, err := t.details(ctx, entry)
	if err != nil {
		return nil, err
	}
	var wanted []version
	for key, edition := range details.Editions {
		wanted = append(wanted, version{key, edition})
	}
	found, err := t.find(ctx, entry.Number, wanted)
	if err != nil {
		return nil, err
	}
	then := State{}
	for id, kept := range found {
		then[id.key] = kept
	}
	if hasBothHalvesOfARename(then) {
		return nil, t.refuseAsUnknown(fmt.Sprint("after run ", entry.Number))
	}
	return t.proven(then, fmt.Sprint("after run ", entry.Number), entry.After)
}

// foundNext is for an entry that does not say how its run left the stack. It returns the state that the next run found, or the
// present one if there is no such run.
func (t *Timeline) foundNext(ctx context.Context, entry *Entry) (State, error) {
	if err := t.checkNoneWentOn(ctx, entry); err != nil {
		return nil, err
	}
	_, later, err := t.from(ctx, entry.Number+1)
	if err != nil {
		return nil, err
	}
	if next := slices.IndexFunc(later, func(run savedBy) bool { return !run.IsNote }); next >= 0 {
		return t.before(ctx, later[next].Entry)
	}
	now, err := t.Now()
	if now.IsPartial {
		return nil, t.refuseAsNoStack(fmt.Sprint("after run ", entry.Number))
	}
	return now.State, err
}

// checkNoneWentOn refuses if an earlier run may have gone on changing the stack after that entry's, since what the next run found
// is then a later state.
func (t *Timeline) checkNoneWentOn(ctx context.Context, entry *Entry) error {
	for earlier, err := range t.entries(ctx, newestFirst, 4, func(n int) bool { return n < entry.Number }) {
		switch {
		case err != nil || entry.Number-earlier.Number > mostOverlapping:
			return err
		case earlier.IsNote:
		// A command that changes no record takes no lease, so a run cannot have noticed it.
		case entry.IsNote && !earlier.HasEnded(), (entry.IsNote || earlier.Overlapped) && earlier.Ended.After(entry.Started):
			return t.refuse("the log cannot give the true state of stack %s at run %d, since run %d may have gone on after it", t.Stack, entry.Number, earlier.Number).
				WithFix("Choose run %d, or another in: %s", earlier.Number, t.logCommand())
		case earlier.HasEnded() && !earlier.Overlapped:
			return nil
		}
	}
	return nil
}

// before returns the state that a run has found.
func (t *Timeline) before(ctx context.Context, entry *Entry) (State, error) {
	if entry.IsNote {
		return t.foundNext(ctx, entry)
	}
	point := fmt.Sprint("before run ", entry.Number)
	if entry.Before == "" && entry.Result != Unreadable {
		return nil, t.refuseAsNoStack(point)
	}
	now, undone, err := t.from(ctx, entry.Number)
	if err != nil {
		return nil, err
	}
	// The run before it may have done its work after this one had read the stack, as while this one's prompt was open.
	previous, err := t.Entry(ctx, entry.Number-1)
	if err != nil {
		return nil, err
	}
	return t.proven(rewind(t.Stack, now, undone), point, entry.Before, cmp.Or(previous, &Entry{}).After)
}

// proven returns a state if it has one of the digests, and otherwise refuses.
func (t *Timeline) proven(state State, point string, digests ...string) (State, error) {
	if slices.Contains(digests, state.Editions().Digest()) {
		return state, nil
	}
	return nil, t.refuseAsUnknown(point)
}

func (t *Timeline) refuseAsUnknown(point string) error {
	return t.refuse("the log cannot give the true state of stack %s %s", t.Stack, point).
		WithFix("Another run was half way through a change then, or records have changed since with no entry in the log: by hand, by an\n"+
			"older plunge, or by a run whose entry is lost. Choose another run in: %s", t.logCommand())
}

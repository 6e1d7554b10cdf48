package runlog

import (
	"context"
	"fmt"
	"time"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the run that a user means by a point in a stack's past.

// Moment is a stack as it was at one point.
type Moment struct {
	State State
	// Point names the run that the state is from. It has no time.
	Point protocol.Point
	// Entry is that run's.
	Entry *Entry
	// Next is the run that began next, if the point was given as a time. It may have been under way at that time.
	Next *Entry
}

// At returns the stack as it was at a point, or refuses with a NoEarlierStateError. It passes over the entries that have expired
// by now. A time stands for the last run that had ended by then.
func (t *Timeline) At(ctx context.Context, point protocol.Point, now time.Time) (moment Moment, err error) {
	if point.Run == 0 {
		moment, err = t.lastBefore(ctx, point.Time, now)
	} else {
		moment.Point = point
		moment.Entry, err = t.Current(ctx, point.Run, now)
	}
	switch {
	case err != nil:
	case moment.Point.Before:
		moment.State, err = t.before(ctx, moment.Entry)
	default:
		moment.State, err = t.after(ctx, moment.Entry)
	}
	return moment, err
}

// Current returns an entry, and refuses if there is none, if it has expired by now, or if it cannot be read.
func (l Log) Current(ctx context.Context, number int, now time.Time) (*Entry, error) {
	entry, err := l.Entry(ctx, number)
	switch {
	case err != nil:
		return nil, err
	case entry == nil || entry.HasExpired(now):
		return nil, l.refuse("the log of stack %s has no run %d", l.Stack, number).
			WithFix("There has been no such run, or its entry has expired. To see the runs that it has: %s", l.logCommand())
	case entry.Result == Unreadable:
		return nil, l.refuse("the entry of run %d of stack %s is damaged, or a newer plunge wrote it", number, l.Stack).
			About(l.keyOf(number)).WithFix("Upgrade plunge, or choose another run in: %s", l.logCommand())
	}
	return entry, nil
}

func (t *Timeline) lastBefore(ctx context.Context, at, now time.Time) (moment Moment, _ error) {
	// Of runs that overlapped, the one with the lower number may have ended later.
	var last, next *Entry
	for entry, err := range t.Newest(ctx, mostOverlapping) {
		if err != nil {
			return moment, err
		}
		if last != nil && (!last.Overlapped || last.Number-entry.Number > mostOverlapping) {
			break
		}
		switch {
		case entry.HasExpired(now):
			// What it did is no longer known, so no run before it tells how the stack was.
			if last == nil && !entry.Started.After(at) {
				return t.momentOf(nil, next, at)
			}
		case entry.Result == Unreadable && last == nil:
			_, err := t.Current(ctx, entry.Number, now)
			return moment, err
		case entry.IsNote:
		case entry.Started.After(at) || entry.Ended.After(at):
			if last == nil {
				next = entry
			}
		case last == nil || entry.Ended.After(last.Ended):
			last = entry
		}
	}
	return t.momentOf(last, next, at)
}

// momentOf returns the point of a time, given the last run that had ended by then and the next. Either may be nil.
func (t *Timeline) momentOf(last, next *Entry, at time.Time) (Moment, error) {
	switch {
	case last != nil:
		return Moment{Point: protocol.Point{Run: last.Number}, Entry: last, Next: next}, nil
	case next != nil && !next.Started.After(at):
		return Moment{Point: protocol.Point{Run: next.Number, Before: true}, Entry: next, Next: next}, nil
	}
	fix := "It has no run that had ended by then. To see those that it has: " + t.logCommand()
	if next != nil && next.Before != "" {
		fix += fmt.Sprintf("\nThe earliest state that it can give is %s.", protocol.Point{Run: next.Number, Before: true})
	}
	return Moment{}, t.refuse("the log of stack %s does not go back to %s", t.Stack, past.Format(at)).WithFix("%s", fix)
}

// ProgramAt returns the version of the program that had last been deployed at a point, or nil if the log does not say.
func (l Log) ProgramAt(ctx context.Context, point protocol.Point) (*records.Program, error) {
	for entry, err := range l.entries(ctx, newestFirst, 16, func(n int) bool { return n < point.Run || n == point.Run && !point.Before }) {
		if err != nil {
			return nil, err
		}
		if entry.Program != nil || entry.Kind == "update" {
			return entry.Program, nil
		}
	}
	return nil, nil
}

func (l Log) refuse(cause string, args ...any) *refusal.Error {
	return refusal.New(refusal.NoEarlierState, cause, args...)
}

func (l Log) refuseAsNoStack(point string) error {
	return l.refuse("%s, stack %s had no records, or was in the middle of a move and had only some", point, l.Stack).
		WithFix("Choose another run in: %s\nFor the state that a run found, write before-<run>.", l.logCommand())
}

func (l Log) logCommand() string {
	return refusal.Command("plunge", "log", "--stack", l.Stack.QualifiedName())
}

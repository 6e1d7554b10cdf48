package claims

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Commit writes the staged changes. One key's failure does not hold back the others. What was not
// written stays staged, and the next call tries again, except where another run has taken the key.
func (l *Ledger) Commit(ctx context.Context) error {
	failed := map[string]bool{}
	var failures []error
	for wave := l.nextWave(failed); len(wave) > 0; wave = l.nextWave(failed) {
		for i, outcome := range l.writeAll(ctx, wave) {
			w := wave[i]
			switch {
			case outcome.err == nil:
				l.writes++
				l.remember(w.key, stored{record: w.record, version: outcome.version})
				delete(l.unsure, w.key)
				if !w.signpost {
					delete(l.staged, w.key)
				}
			case errors.Is(outcome.err, stores.ErrConflict):
				l.lost[w.key] = true
			default:
				failed[w.key] = true
				l.unsure[w.key] = append(l.unsure[w.key], outcome.body)
				failures = append(failures, fmt.Errorf("write record %s: %w", w.key, outcome.err))
			}
		}
	}
	if conflict := l.conflict(); conflict != nil {
		return conflict
	}
	if len(failures) > 0 {
		return failures[0]
	}
	if len(l.staged) > 0 {
		return fmt.Errorf("record %s waits for one that could not be written", slices.Min(slices.Collect(maps.Keys(l.staged))))
	}
	return nil
}

type outcome struct {
	body    []byte
	version stores.Version
	err     error
}

func (l *Ledger) writeAll(ctx context.Context, wave []write) []outcome {
	outcomes := make([]outcome, len(wave))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, w := range wave {
		group.Go(func() error {
			o := &outcomes[i]
			if w.record != nil {
				o.body, o.err = w.record.Encode()
			}
			if o.err == nil {
				o.version, o.err = l.put(ctx, w.key, o.body)
			}
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

// put writes body, or removes the key if body is nil. A failed write may have landed, and so may an
// earlier one of ours, so it reads the key back before it believes a failure.
func (l *Ledger) put(ctx context.Context, key string, body []byte) (stores.Version, error) {
	seen := l.stored[key].version
	version, err := l.putAt(ctx, key, body, seen)
	if err == nil {
		return version, nil
	}
	now, readErr := l.store.Get(ctx, key)
	gone := errors.Is(readErr, stores.ErrNotFound)
	if readErr != nil && !gone {
		if errors.Is(err, stores.ErrConflict) {
			return "", readErr
		}
		return "", err
	}
	holds := func(ours []byte) bool { return gone == (ours == nil) && bytes.Equal(now.Body, ours) }
	switch {
	case holds(body) && !errors.Is(err, stores.ErrNotDurable):
		return now.Version, nil
	case holds(body):
		return "", err
	case slices.ContainsFunc(l.unsure[key], holds):
		return l.putAt(ctx, key, body, now.Version)
	case now.Version != seen:
		return "", stores.ErrConflict
	}
	return "", err
}

func (l *Ledger) putAt(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	switch {
	case body == nil:
		return "", l.store.Delete(ctx, key, seen)
	case seen == "":
		return l.store.Create(ctx, key, body)
	default:
		return l.store.Update(ctx, key, body, seen)
	}
}

func (l *Ledger) conflict() error {
	refused := refusal.New(refusal.RecordConflict, "another run has changed records of stack %s since this one read them", l.stack)
	for _, key := range slices.Sorted(maps.Keys(l.lost)) {
		if _, staged := l.staged[key]; !staged {
			continue
		}
		record := l.staged[key]
		if record == nil {
			record = l.Stored(key)
		}
		subject := string(record.Kind) + " " + record.Name
		if record.Kind == records.KindResource {
			subject = string(record.URN)
		}
		refused.About(subject, "record", key)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Run the command again once the other run has ended.")
}

// Unrecorded lists the objects whose states are staged, and whose IDs no stored record has.
func (l *Ledger) Unrecorded() []*records.State {
	var unrecorded []*records.State
	for _, key := range slices.Sorted(maps.Keys(l.staged)) {
		if l.staged[key] == nil {
			continue
		}
		for _, state := range l.staged[key].States {
			sameObject := func(old *records.State) bool { return old.ID == state.ID }
			if old := l.Stored(key); state.Manages() && (old == nil || !slices.ContainsFunc(old.States, sameObject)) {
				unrecorded = append(unrecorded, state)
			}
		}
	}
	return unrecorded
}

package past

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
)

const (
	// safetyMargin is added to the present time when the lifecycle rules are applied. It allows for a version that is
	// about to expire, and for a clock that differs from the bucket's.
	safetyMargin = time.Hour
	// busyGap is the longest time between two changes that are taken to be part of one run.
	busyGap = 2 * time.Second
)

// Scope says which keys make up one stack.
type Scope struct {
	// Stack is the stack's name, for messages.
	Stack string
	// Prefix begins the keys of its records. Anchor is the key of the record that lives exactly as long as the stack,
	// the one for its secrets provider. It is written first, never changed, and removed last, so its versions tell
	// when the stack was created and removed.
	Prefix, Anchor string
	// CheckpointKeys lists the keys that the stack's Pulumi checkpoint file may have, one for each compression. The first is a
	// prefix of the others. The file is never read here. Every run that changes the stack rewrites it, so its versions
	// show whether versioning was on during each run.
	CheckpointKeys []string
}

// Timeline is all the versions that a bucket has of one stack.
type Timeline struct {
	scope     Scope
	archive   Archive
	retention Retention
	keys      map[string]history
	witness   history
	// changes are the times at which any record changed, in order.
	changes []time.Time
	// bodies holds what has been read, by key and ID.
	bodies sync.Map
}

// ReadTimeline lists the versions of a stack's records and checkpoint, without fetching the records. It refuses if archive is
// nil, as it is for a store that is not a bucket, or if versioning is off or the bucket's settings cannot be read.
func ReadTimeline(ctx context.Context, archive Archive, scope Scope, now time.Time) (*Timeline, error) {
	if archive == nil {
		return nil, refusal.New(refusal.NoEarlierState, "this kind of store keeps no earlier versions of its records").
			WithFix("Put a backup of the store in another place, and export from that: plunge stack export --backend <its URL>\n" +
				"A store on S3, Cloud Storage or Azure Blob keeps them.")
	}
	retention, err := archive.Retention(ctx, scope.Prefix, now.Add(safetyMargin))
	if err != nil {
		return nil, refusal.New(refusal.NoEarlierState, "the bucket's settings cannot be read, so it is not known which versions it has kept").
			About("its versioning and lifecycle rules", "cause", err.Error()).
			WithFix("This check cannot be waived. To see what these credentials lack, run: plunge doctor")
	}
	if !retention.Versioning {
		return nil, refusal.New(refusal.NoEarlierState, "the bucket's versioning is off, so it keeps no earlier versions of its records").
			WithFix("Turn it on, so that later states are kept. Unless you have waived versioning, this prints the command for that: plunge doctor")
	}
	versions, err := archive.Versions(ctx, scope.Prefix)
	var witness history
	if err == nil {
		witness, err = archive.Versions(ctx, scope.CheckpointKeys[0])
	}
	if err != nil {
		return nil, fmt.Errorf("list the earlier versions of stack %s: %w; %s", scope.Stack, err, permissionsHint)
	}
	t := &Timeline{scope: scope, archive: archive, retention: retention, keys: map[string]history{}}
	t.witness = slices.DeleteFunc(witness, func(version Version) bool { return !slices.Contains(scope.CheckpointKeys, version.Key) })
	slices.SortStableFunc(t.witness, func(a, b Version) int { return a.Written.Compare(b.Written) })
	for _, version := range versions {
		t.keys[version.Key] = append(t.keys[version.Key], version)
	}
	for _, h := range t.keys {
		t.changes = append(t.changes, h.changes()...)
	}
	slices.SortFunc(t.changes, time.Time.Compare)
	t.changes = slices.CompactFunc(t.changes, time.Time.Equal)
	return t, nil
}

const permissionsHint = "`plunge help stores` lists the permissions that this takes"

// Around returns the time of the last change to the records up to at, and that of the next change. Either is zero if
// there is none.
func (t *Timeline) Around(at time.Time) (last, next time.Time) {
	for _, change := range t.changes {
		if change.After(at) {
			return last, change
		}
		last = change
	}
	return last, time.Time{}
}

// Busy reports whether the records changed just before a time and just after it, as in the middle of a run.
func (t *Timeline) Busy(at time.Time) bool {
	last, next := t.Around(at)
	return !next.IsZero() && next.Sub(last) <= busyGap
}

// quietTimeBefore returns a time, in whole seconds, just before the burst of changes that ends with the given change.
func (t *Timeline) quietTimeBefore(change time.Time) time.Time {
	i, _ := slices.BinarySearchFunc(t.changes, change, time.Time.Compare)
	for i > 0 && t.changes[i].Sub(t.changes[i-1]) <= busyGap {
		i--
	}
	return t.changes[i].Add(-time.Second).Truncate(time.Second)
}

// At returns the records as they were at a time. It refuses unless it is sure to have all of them.
func (t *Timeline) At(at time.Time) (*View, error) {
	view := &View{timeline: t, held: map[string]Version{}}
	for key, h := range t.keys {
		if version := h.versionAt(at); version != nil {
			view.held[key] = *version
		}
	}
	createdAt := view.held[t.scope.Anchor].Written
	// With no records the answer is a refusal either way. The rules are still checked first, so that a time whose
	// versions have expired is not reported as one when the stack did not exist.
	if len(view.held) == 0 {
		createdAt = at
	}
	counting, err := t.countingRules(at, createdAt)
	if err != nil {
		return nil, err
	}
	if len(view.held) == 0 {
		return nil, t.noRecords(at)
	}
	refused := refusal.New(refusal.NoEarlierState, "the bucket may not have all of the state of stack %s at %s", t.scope.Stack, Format(at))
	for _, key := range slices.Sorted(maps.Keys(t.keys)) {
		if doubt := t.keys[key].whyUnknown(at, t.retention.Traced, counting); doubt != "" {
			refused.About(key, "cause", doubt)
		}
	}
	if lapse := t.witness.whyDeletesMayBeUnseen(at, t.removedAt(at), t.retention.Traced); lapse != "" {
		refused.About(t.scope.CheckpointKeys[0], "cause", lapse)
	}
	if len(refused.Items) > 0 {
		return nil, refused.WithFix("Choose a later time, or a run from `plunge log`. A bucket keeps earlier versions only while its versioning is on,\n" +
			"and until its lifecycle rules remove them.")
	}
	return view, nil
}

// noRecords returns the refusal for a time when the stack had no records. It names the nearest times when it had some.
func (t *Timeline) noRecords(at time.Time) error {
	refused := refusal.New(refusal.NoEarlierState, "the bucket has no records of stack %s from %s", t.scope.Stack, Format(at))
	last, next := t.Around(at)
	var fixes []string
	if !last.IsZero() {
		fixes = append(fixes, fmt.Sprintf("It was removed, renamed or ejected at %s. It was last at rest at %s.", Format(last), Format(t.quietTimeBefore(last))))
	}
	if !next.IsZero() {
		fixes = append(fixes, fmt.Sprintf("Its first record after that time is from %s. Before then it did not exist, stock Pulumi kept it, or its versions are gone.", Format(next)))
	}
	if len(fixes) == 0 {
		fixes = []string{"It has none from any time. Check the name, which is the one that the stack had then."}
	} else {
		fixes = append(fixes, "Choose a time at which it had records.")
	}
	return refused.WithFix("%s", strings.Join(fixes, "\n"))
}

// countingRules returns the lifecycle rules that go by a number of newer versions, which have to be checked key by key.
// It refuses if any other rule may have removed a version from that time, since a key that was deleted may then have
// vanished with all its versions. createdAt is when the stack's first record was written, or zero if that is not known.
func (t *Timeline) countingRules(at, createdAt time.Time) (counting []Rule, _ error) {
	for _, rule := range t.retention.Rules {
		// A version that a key held at that time was written no earlier than createdAt, and ended no earlier than at.
		since := createdAt
		if t.retention.Traced {
			// In a traced bucket, whatever ended a version has left a later one, from which a loss would be noticed.
			since = at
		}
		switch {
		case !rule.EndedBefore.IsZero() && !at.Before(rule.EndedBefore):
			// The versions from that time ended too recently for the rule to remove them.
		case !rule.WrittenBefore.IsZero() && !since.Before(rule.WrittenBefore):
			// They were written too recently for the rule to remove them or, in a traced bucket, to do so unnoticed.
		case rule.Newer > 0:
			counting = append(counting, rule)
		default:
			return nil, t.expired(at, rule)
		}
	}
	return counting, nil
}

// expired returns the refusal for a time that rule may have reached, with the earliest time that is safe from the rule
// if there is one.
func (t *Timeline) expired(at time.Time, rule Rule) error {
	refused := refusal.New(refusal.NoEarlierState, "%s of the bucket's lifecycle may have removed the state of stack %s at %s", rule.Name, t.scope.Stack, Format(at))
	keptSince := rule.EndedBefore
	if t.retention.Traced {
		keptSince = rule.WrittenBefore
	}
	if keptSince.IsZero() {
		return refused.WithFix("That rule can remove a version as soon as it is replaced. To keep later states, have it count the days since then.")
	}
	return refused.WithFix("Choose a time after %s.", Format(keptSince.Truncate(time.Minute).Add(time.Minute)))
}

// removedAt returns when the stack that existed at a time was removed, or zero if it has not been.
func (t *Timeline) removedAt(at time.Time) time.Time {
	last, later := t.keys[t.scope.Anchor].split(at)
	if len(later) > 0 && later[0].Removal {
		return later[0].Written
	}
	if last != nil && (len(later) == 0 || !isReplacedBy(*last, later[0])) {
		return last.Ended
	}
	return time.Time{}
}

// Format writes a time in UTC, in a form that `plunge stack export --at` accepts.
func Format(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

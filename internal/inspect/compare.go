package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file shows how a stack's properties have changed: in one run, or between two points.

// ShowRun carries out `plunge log show`.
func (c *Inspector) ShowRun(ctx context.Context, request protocol.ShowRequest) (shown report.ShownRun, _ error) {
	timeline, err := c.TimelineOf(ctx, request.Stack)
	if err != nil {
		return shown, err
	}
	entry, err := timeline.Current(ctx, request.Run, time.Now())
	if err != nil {
		return shown, err
	}
	changes, err := timeline.Changes(ctx, entry)
	if err != nil {
		return shown, err
	}
	changes = runlog.WithoutBookkeeping(changes)
	olds, news, err := timeline.Contents(ctx, entry, changes)
	if err != nil {
		return shown, err
	}
	now, err := timeline.Now()
	if err != nil {
		return shown, err
	}
	runs := []report.LoggedRun{describeEntry(entry)}
	if !entry.HasEnded() {
		err = c.markRunning(ctx, request.Stack, []*runlog.Entry{entry}, runs)
	}
	shown = report.ShownRun{Stack: request.Stack.String(), LoggedRun: runs[0]}
	shown.Counts, shown.Changes = countsOf(runlog.Count(changes)), c.newComparer(ctx, request.Stack, now.State).describe(changes, olds, news)
	return shown, err
}

// Diff carries out `plunge diff`.
func (c *Inspector) Diff(ctx context.Context, request protocol.DiffRequest) (difference report.Difference, _ error) {
	timeline, err := c.TimelineOf(ctx, request.Stack)
	if err != nil {
		return difference, err
	}
	now, err := timeline.Now()
	if err != nil {
		return difference, err
	}
	sides := [2]runlog.Moment{{State: now.State}, {State: now.State}}
	for i, point := range []protocol.Point{request.From, request.To} {
		if !point.IsZero() {
			if sides[i], err = timeline.At(ctx, point, time.Now()); err != nil {
				return difference, err
			}
		}
	}
	return c.Between(ctx, request.Stack, now.State, sides[0], sides[1]), nil
}

// Between compares two states of a stack. now is its present one.
func (c *Inspector) Between(ctx context.Context, name records.Stack, now runlog.State, from, to runlog.Moment) report.Difference {
	return c.newComparer(ctx, name, now).between(from, to)
}

// comparer describes changes with their secrets masked. It decrypts those where it can, to tell whether they have changed, and to
// find them where they are repeated in the clear.
type comparer struct {
	ctx   context.Context
	stack records.Stack
	now   runlog.State
	job   keyring.Crypter
	// keys has a keyring for each secrets provider, by its state. It is nil for one that has failed to decrypt.
	keys  map[string]*keyring.Keyring
	known keyring.KnownSecrets
}

func (c *Inspector) newComparer(ctx context.Context, stack records.Stack, now runlog.State) *comparer {
	return &comparer{ctx: ctx, stack: stack, now: now, job: c.store.Job, keys: map[string]*keyring.Keyring{}}
}

// keyID tells secrets providers apart.
func keyID(kept runlog.Kept) string {
	if kept.Secrets == nil {
		return ""
	}
	return string(kept.Secrets.State)
}

// open returns a record, or nil, in which equal secrets have equal stand-ins for their ciphertexts.
func (c *comparer) open(kept runlog.Kept) *records.Record {
	id := keyID(kept)
	if _, tried := c.keys[id]; !tried {
		c.keys[id] = keyring.New(c.job, kept.Secrets)
	}
	opened := kept.WithCiphertexts(func(ciphertext string) string {
		if keys := c.keys[id]; keys != nil {
			if plaintext, err := keys.DecryptValue(c.ctx, ciphertext); err == nil {
				return fmt.Sprintf("%x", sha256.Sum256([]byte(plaintext)))
			}
			c.keys[id] = nil
		}
		return report.Unopened + ciphertext
	})
	if keys := c.keys[id]; keys != nil && opened != nil {
		c.known.IncludeStates(keys, secrecy.StatesOf(kept.Record)...)
	}
	return opened
}

// between returns the changes that lead from one state to another.
func (c *comparer) between(from, to runlog.Moment) report.Difference {
	var changes []runlog.Change
	var olds, news []runlog.Kept
	formerKeys := renames(from.State, to.State)
	renamed := map[string]bool{}
	for _, key := range formerKeys {
		renamed[key] = true
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from.State)), maps.Keys(to.State))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		old, next := from.State[cmp.Or(formerKeys[key], key)], to.State[key]
		if renamed[key] || old.Record != nil && next.Record != nil && (old.Edition == next.Edition || c.isSame(old, next)) {
			continue
		}
		changes, olds, news = append(changes, runlog.Pair{Old: old.Record, New: next.Record}.Change()), append(olds, old), append(news, next)
	}
	return report.Difference{Stack: c.stack.String(), From: from.Point.String(), To: to.Point.String(), Changes: c.describe(changes, olds, news)}
}

// isSame reports whether Pulumi would see no difference between two records.
func (c *comparer) isSame(a, b runlog.Kept) bool {
	x, y := c.open(a), c.open(b)
	x.Ownership, x.Program, x.Position = y.Ownership, y.Program, y.Position
	return records.Same(x, y, func(standIn string) (string, error) { return standIn, nil })
}

// renames finds the objects that have one URN in a state, and another in the next. It returns their first keys by their second.
func renames(from, to runlog.State) map[string]string {
	gone, formerKeys := map[string][]string{}, map[string]string{}
	for key, kept := range from {
		if state := runlog.MainState(kept.Record); state != nil && state.Manages() && to[key].Record == nil {
			gone[state.CanonicalID()] = append(gone[state.CanonicalID()], key)
		}
	}
	for key, kept := range to {
		state := runlog.MainState(kept.Record)
		if state == nil || from[key].Record != nil {
			continue
		}
		matches := slices.DeleteFunc(slices.Clone(gone[state.CanonicalID()]), func(former string) bool {
			return !sameobject.AfterRename(runlog.MainState(from[former].Record), state)
		})
		if len(matches) == 1 {
			formerKeys[key] = matches[0]
		}
	}
	return formerKeys
}

// describe gives each change its properties, from its two sides.
func (c *comparer) describe(changes []runlog.Change, olds, news []runlog.Kept) []report.StateChange {
	described := append([]report.StateChange{}, listChanges(changes)...)
	opened := make([]runlog.Pair, len(changes))
	for i, change := range changes {
		// What is a secret now is masked in the past too, where it may have been stored in the clear.
		present := c.open(c.now[c.stack.Key(change.Kind, change.Name)])
		opened[i] = runlog.Pair{Old: hideLike(c.open(olds[i]), present), New: hideLike(c.open(news[i]), present)}
	}
	known := c.known.Mask(c.ctx)
	for i, change := range changes {
		old, next, shown := opened[i].Old, opened[i].New, &described[i]
		was, is := runlog.MainState(old), runlog.MainState(next)
		shown.ID = cmp.Or(c.shownID(news[i]), c.shownID(olds[i]))
		switch {
		case (old == nil) != (change.From == "") || (next == nil) != (change.To == ""):
			shown.IsIncomplete = true
		case change.Kind == records.KindResource:
			shown.Properties = report.CompareStates(was, is, known)
			if was != nil && is != nil && was.ID != is.ID {
				shown.FormerID = c.shownID(olds[i])
			}
		case change.Kind == records.KindOutput:
			shown.Properties = report.CompareOutputs(change.Name, cmp.Or(old, &records.Record{}).Value, cmp.Or(next, &records.Record{}).Value, known)
		}
	}
	return described
}

// shownID returns the ID of a resource's record, masked if it gives away one of that resource's secrets, or may do so.
func (c *comparer) shownID(kept runlog.Kept) string {
	state := runlog.MainState(kept.Record)
	if state == nil || state.ID == "" {
		return ""
	}
	keys := cmp.Or(c.keys[keyID(kept)], keyring.New(c.job, nil))
	return secrecy.ShownID(state, keys.Decrypter(c.ctx))
}

// hideLike turns into stand-ins the values of an opened record, which may be nil, that are secrets in another.
func hideLike(record, like *records.Record) *records.Record {
	if record == nil {
		return nil
	}
	// Making a stand-in cannot fail.
	hidden, _ := secrecy.HideLike(record, like, func(plaintext string) (string, error) {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(plaintext))), nil
	})
	return hidden
}

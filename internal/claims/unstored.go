package claims

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// When the store fails after a provider has changed an object, the run saves the changes that it could not write to a
// file, and `plunge stack recover` writes them later. This file takes those changes out of one ledger and stages them in
// another.

const onlyInFile = "Nothing was changed. An object that is only in the file of saved results still exists: import or delete it."

// Unstored returns the staged changes that could not be written because the store failed, for the caller to save in a
// file. It leaves out those that were refused, and returns nil unless a provider's result is among the rest. Call it
// before [Ledger.Release], which changes the run's ID.
func (l *Ledger) Unstored() (*protocol.UnstoredChanges, error) {
	unstored, hasResult := &protocol.UnstoredChanges{Run: l.lease.ID()}, false
	for _, key := range sorted(l.staged) {
		if l.blocked[key] && !l.isHalfOfUnrefusedRename(key) {
			continue
		}
		was, is := l.Stored(key), l.staged[key]
		hasResult = hasResult || l.isResult(key) || len(operationsBy(l.lease.ID(), was)) > 0 && !l.sameStates(was, is)
		change := protocol.Change{Key: key, MovesTo: l.renames[key], Yields: l.kindOf(key) != records.KindResource || l.isRefreshOnly(key)}
		for field, record := range map[*json.RawMessage]*records.Record{&change.Was: was, &change.Is: is} {
			encoded, err := encode(record)
			if err != nil {
				return nil, err
			}
			*field = encoded.body
		}
		unstored.Changes = append(unstored.Changes, change)
	}
	if !hasResult {
		return nil, nil
	}
	return unstored, nil
}

// isHalfOfUnrefusedRename reports whether a key is one half of a rename whose other half has not been refused. The two are saved together.
func (l *Ledger) isHalfOfUnrefusedRename(key string) bool {
	for from, to := range l.renames {
		if key == from && !l.blocked[to] || key == to && !l.blocked[from] {
			return true
		}
	}
	return false
}

// ChangedSinceSaved starts the refusal for saved results that would overwrite what another run has done since.
func ChangedSinceSaved(stack records.Stack) *refusal.Error {
	return refusal.New(refusal.RecoveryRefused, "another run has changed stack %s since these results were saved", stack).WithFix(onlyInFile)
}

// StageUnstored stages the changes that an earlier run's [Ledger.Unstored] returned. Call [Ledger.Exclusive] first. It
// refuses if one of them would overwrite what another run has done since, or if they would not leave the records whole.
// The caller must then commit none.
//
// recordedSince reports whether a later run has recorded a saved state's object. A change that [isOvertaken] is refused too,
// unless unstored.SkipsOvertaken is set. skipped then names the resources of those changes.
func (l *Ledger) StageUnstored(unstored protocol.Unstored, recordedSince func(*records.State) bool) (skipped []string, _ error) {
	changes, err := l.decodeChanges(unstored.Changes)
	if err != nil {
		return nil, err
	}
	refused := ChangedSinceSaved(l.stack)
	for _, change := range changes {
		was, is, now := change.was, change.is, l.stored[change.Key].raw
		// If later runs have removed the record of the change's objects, as by a delete, a rename or a move, then to write it would
		// bring back what is gone, or record an object twice.
		origin := cmp.Or(change.renamedFrom, change)
		isGone := slices.ContainsFunc(statesOf(is), recorded.HasObject) && len(statesOf(now))+len(statesOf(l.stored[origin.Key].raw)) == 0
		isLeftBehind := isGone && (origin != change || isOvertaken(was, is, now, recordedSince))
		// One side of a rename is never skipped while the other is written, which would lose the object or record it twice.
		isAlone := change.MovesTo == "" && (origin == change || isLeftBehind)
		switch {
		case !isLeftBehind && !l.wouldUndoRename(change) && l.isUnchangedSince(change.Key, was, unstored.Run):
			l.noteFormerNames(change.Key, was, now)
			if isClaimedBy(unstored.Run, now) {
				// That claim has to stay until the change is written, or a second try would take the record for another run's.
				l.skipAnnouncement(change.Key)
			}
			l.Stage(change.Key, change.withUnseenCreates(now, unstored.Run))
			if !change.Yields {
				l.StageResult(change.Key)
			}
			if change.MovesTo != "" {
				l.noteOldURN(change)
				l.StageMove(change.Key, change.MovesTo)
			}
		case change.Yields, l.sameStates(now, is), l.sameStates(was, is):
			// Skip it: it is only a refresh's or is not a resource's, it is stored already, or it changes no state.
		case len(statesOf(was)) == 0 && idsOf(is) == idsOf(now):
			// Skip it: a later run has found the new object and recorded it.
		case unstored.SkipsOvertaken && isAlone && isOvertaken(origin.was, is, now, recordedSince):
			skipped = append(skipped, string(cmp.Or(is, was).URN))
		default:
			refused.About(string(cmp.Or(is, was).URN), protocol.EntryLabel, change.Key, "in file", l.shownIDs(is), "in store", l.shownIDs(now))
		}
	}
	if len(refused.Items) > 0 {
		return nil, refused
	}
	return skipped, l.CheckStagedWhole()
}

// savedChange is a change from the file, with the record as the run had read it and as it wanted to write it.
type savedChange struct {
	protocol.Change
	was, is *records.Record
	// renamedFrom is the change to the old record, if this one is to the new record of a rename.
	renamedFrom *savedChange
}

func (l *Ledger) decodeChanges(changes []protocol.Change) (decoded []*savedChange, _ error) {
	byNewKey := map[string]*savedChange{}
	for _, change := range changes {
		was, wasErr := l.decodeSaved(change.Key, change.Was)
		is, isErr := l.decodeSaved(change.Key, change.Is)
		if err := cmp.Or(wasErr, isErr); err != nil {
			return nil, err
		}
		decoded = append(decoded, &savedChange{Change: change, was: was, is: is})
		byNewKey[change.MovesTo] = decoded[len(decoded)-1]
	}
	for _, change := range decoded {
		change.renamedFrom = byNewKey[change.Key]
	}
	return decoded, nil
}

// isOvertaken reports whether a saved change, from was to is, says nothing of its objects that the store still needs. now is the
// stored record. A new object must have been recorded by a later run. For one that was in the record before the change, the
// record must be gone or have been modified since.
func isOvertaken(was, is, now *records.Record, recordedSince func(*records.State) bool) bool {
	for _, saved := range statesOf(is) {
		if !recorded.HasObject(saved) {
			continue
		}
		at := slices.IndexFunc(statesOf(was), func(old *records.State) bool { return recorded.HasObject(old) && sameobject.AfterRename(old, saved) })
		if at < 0 && !recordedSince(saved) || at >= 0 && len(statesOf(now)) > 0 && !isModifiedAfter(now, was.States[at], saved) {
			return false
		}
	}
	return true
}

// isModifiedAfter reports whether one of a record's states was modified later than both old and saved, which a run has made of old.
//
// A new revision would not show that, since an import, a restore or an edit of the state gives one to an old state too. So times
// are compared, though they come from different machines. Such a command leaves old's time or an earlier one, and so never
// counts, even if the clock that stamped saved was behind. If a later run's clock was behind, the recovery is refused.
func isModifiedAfter(record *records.Record, old, saved *records.State) bool {
	return saved.Modified != nil && slices.ContainsFunc(record.States, func(state *records.State) bool {
		return state.Modified != nil && state.Modified.After(*saved.Modified) && (old.Modified == nil || state.Modified.After(*old.Modified))
	})
}

// decodeSaved decodes a record from the saved file. An empty body stands for no record.
func (l *Ledger) decodeSaved(key string, body json.RawMessage) (*records.Record, error) {
	if len(body) == 0 {
		return nil, nil
	}
	record, err := records.Decode(l.stack, key, body)
	if refusal.Is(err, refusal.DamagedRecord) {
		return nil, fmt.Errorf("the file's entry for %s is damaged, or is no record of stack %s", key, l.stack)
	}
	return record, err
}

// isUnchangedSince reports whether a key's record is still was, as the run with that ID last saw it. A refresh since
// then does not count as a change.
func (l *Ledger) isUnchangedSince(key string, was *records.Record, run string) bool {
	now := l.stored[key].raw
	switch {
	case was != nil && was.Kind != records.KindResource, now != nil && now.Kind != records.KindResource:
		return records.Same(now, was, l.options.Decrypt)
	case isClaimedBy(run, now):
		// The last write is that run's own, though the run may never have learnt that it landed.
		return true
	}
	return len(statesOf(now)) == len(statesOf(was)) && (len(statesOf(was)) == 0 || now.Revision == was.Revision)
}

// wouldUndoRename reports whether a saved change would put states in a record that has since been renamed, and has yet to be removed. Such a record keeps
// its revision. Its objects would then be in two records.
func (l *Ledger) wouldUndoRename(change *savedChange) bool {
	return len(statesOf(change.is)) > 0 && l.isOldRecord(change.Key)
}

// noteOldURN has the new record of a saved rename list the old URN. A run that has failed since may have put that back in the object's marker.
func (l *Ledger) noteOldURN(change *savedChange) {
	if slices.ContainsFunc(statesOf(change.was), (*records.State).Manages) {
		l.addedFormerNames[change.Key] = append(l.addedFormerNames[change.Key], change.was.URN)
	}
}

// withUnseenCreates returns a change's new record with the creates that other runs have left pending in now, and that the run which saved the
// change did not know of. Their objects may exist, so they stay even if the change removes the record.
func (c *savedChange) withUnseenCreates(now *records.Record, run string) *records.Record {
	unseen := slices.DeleteFunc(slices.Clone(pendingOf(now)), func(operation records.Operation) bool {
		return operation.Type != apitype.OperationTypeCreating || operation.Run == run || len(operationsBy(operation.Run, c.was)) > 0
	})
	if len(unseen) == 0 {
		return c.is
	}
	record := *cmp.Or(c.is, withoutStates(now))
	record.Pending = slices.Concat(record.Pending, unseen)
	return &record
}

// idsOf lists the IDs of a record's states, for comparison only: an ID can give away a secret.
func idsOf(record *records.Record) string {
	return listIDs(record, func(state *records.State) string { return string(state.ID) })
}

// shownIDs is [idsOf] for a message. It hides an ID that gives away a secret.
func (l *Ledger) shownIDs(record *records.Record) string {
	return listIDs(record, func(state *records.State) string { return secrecy.ShownID(state, l.options.Decrypt) })
}

func listIDs(record *records.Record, idOf func(*records.State) string) string {
	ids := "nothing"
	for i, state := range statesOf(record) {
		if i == 0 {
			ids = "id"
		}
		ids += " " + idOf(state)
	}
	return ids
}

// CheckStagedWhole refuses a recovery whose staged changes would leave a resource referring to one that has no record.
func (l *Ledger) CheckStagedWhole() error {
	if _, err := l.StagedSnapshot(); err != nil {
		refused := refusal.New(refusal.RecoveryRefused, "with these results, stack %s would refer to resources that it no longer has", l.stack)
		if broken, ok := errors.AsType[*records.MissingReferencesError](err); ok {
			for _, missing := range broken.Missing {
				refused.Items = append(refused.Items, l.withEntry(missing))
			}
		}
		return refused.WithFix(onlyInFile)
	}
	return nil
}

// withEntry adds to a dangling reference's item the entry of the saved file that causes it, so that the user can skip
// that entry. It is the referrer's if that is staged, and otherwise the target's.
func (l *Ledger) withEntry(missing records.MissingReference) refusal.Item {
	item, referrer := missing.Item, l.stack.Key(records.KindResource, string(missing.Referrer))
	for _, key := range append([]string{referrer}, l.candidateKeys(missing.Target)...) {
		if _, staged := l.staged[key]; staged {
			item.Facts = append(item.Facts, refusal.Fact{Label: protocol.EntryLabel, Value: key}, refusal.Fact{Label: "in file", Value: l.shownIDs(l.Next(key))})
			break
		}
	}
	return item
}

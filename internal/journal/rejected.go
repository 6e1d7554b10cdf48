package journal

import (
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// MissEntry tells the journal that the engine has sent an entry which will never be added, because it was rejected or
// could not be read. The update then fails, but the results of the steps that are under way must still be kept.
//
// Entries name states by their position in the engine's list, and the missed one may have reordered that list. To trust a
// position could remove another resource's state. So from now on a result is matched to its old state by URN and ID.
func (j *Journal) MissEntry() { j.missedEntry = true }

// byIdentity returns a copy of an entry in which each position is replaced by the one that the entry's resource has in this
// journal, or is cleared if the journal has no such state. It fails if the entry does not tell which resource it is about.
func (j *Journal) byIdentity(entry *Entry) (*Entry, error) {
	if entry.Kind == apitype.JournalEntryKindStateMigration {
		return nil, errors.New("it reorders states, and an earlier entry was rejected")
	}
	subject := entry.State
	if subject == nil {
		// The result of a delete has no state, but the entry that began it had.
		subject = j.open[entry.OperationID].Resource
	}
	matched := *entry
	for _, position := range []struct{ index, operationID **int64 }{
		{&matched.RemoveOld, &matched.RemoveNew},
		{&matched.DeleteOld, &matched.DeleteNew},
		{&matched.PendingReplacementOld, &matched.PendingReplacementNew},
	} {
		if *position.index == nil && *position.operationID == nil {
			continue
		}
		if subject == nil {
			return nil, errors.New("it names a state only by position, and an earlier entry was rejected")
		}
		*position.index, *position.operationID = j.positionOf(subject, entry.State == nil)
	}
	return &matched, nil
}

// positionOf finds the state that a step on subject started from, and returns its index in the base or the ID of the
// operation that produced it. Both are nil if there is none. isDelete says that the step left no new state.
func (j *Journal) positionOf(subject *records.State, isDelete bool) (index, operationID *int64) {
	j.normalize()
	matches := func(s *slot) bool {
		if s.state == nil || s.state.Delete != subject.Delete {
			return false
		}
		// A resource has one live state, whose ID a step may change, so the URN is enough to find that. The ID must match
		// too for a delete, and for a state that awaits deletion, of which a resource can have several.
		if (isDelete || subject.Delete) && s.state.ID != subject.ID {
			return false
		}
		return s.state.URN == subject.URN || s.normalized.URN == subject.URN || slices.Contains(subject.Aliases, s.state.URN)
	}
	if i := slices.IndexFunc(j.base, matches); i >= 0 {
		return new(int64(i)), nil
	}
	for id, s := range j.byOperation {
		if matches(s) {
			return nil, &id
		}
	}
	return nil, nil
}

// checkPositions returns an error if an entry names a position that the journal does not have, or has a bad layout. It runs
// before anything is changed, so that no entry is applied in part.
func (j *Journal) checkPositions(entry *Entry) error {
	exists := func(index, operationID *int64) error { return j.change(index, operationID, func(*slot) {}) }
	var errs []error
	switch entry.Kind {
	case apitype.JournalEntryKindSuccess, apitype.JournalEntryKindRefreshSuccess, apitype.JournalEntryKindOutputs:
		errs = append(errs, exists(entry.RemoveOld, entry.RemoveNew), exists(entry.DeleteOld, entry.DeleteNew),
			exists(entry.PendingReplacementOld, entry.PendingReplacementNew))
	case apitype.JournalEntryKindStateMigration:
		for _, patch := range entry.BaseStatePatches {
			errs = append(errs, exists(&patch.Index, nil))
		}
		for _, patch := range entry.NewStatePatches {
			errs = append(errs, exists(nil, &patch.OperationID))
		}
		errs = append(errs, j.checkLayout(entry))
	default:
	}
	return errors.Join(errs...)
}

// checkLayout returns an error unless each item of a migration's layout names exactly one state, of the base or of the
// entry, and no state of the base is named twice.
func (j *Journal) checkLayout(entry *Entry) error {
	placed := map[int64]bool{}
	for _, item := range entry.Layout {
		switch index, state := item.BaseIndex, item.StateIndex; {
		case index != nil && state == nil && *index >= 0 && *index < int64(len(j.base)) && !placed[*index]:
			placed[*index] = true
		case index == nil && state != nil && *state >= 0 && *state < int64(len(entry.States)):
		default:
			return errors.New("an item of its layout names no state, or one that is placed already")
		}
	}
	return nil
}

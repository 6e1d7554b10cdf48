package journal

import (
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// MissEntry tells the journal that the engine has sent an entry which it will not get.
//
// Entries name states by their position in the engine's list, and the missed one may have reordered
// that list. So from now on a result is matched to the state it replaces by URN and ID instead.
func (j *Journal) MissEntry() { j.missedEntry = true }

// byIdentity returns a copy of an entry whose positions are those that its resource's states have in this journal.
func (j *Journal) byIdentity(entry *Entry) (*Entry, error) {
	if entry.Kind == apitype.JournalEntryKindStateMigration {
		return nil, errors.New("it reorders states, and an earlier entry was rejected")
	}
	subject := entry.State
	if subject == nil {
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

// positionOf finds the state that a step on subject started from. Both results are nil if there is none.
func (j *Journal) positionOf(subject *records.State, deleted bool) (index, operationID *int64) {
	j.settle()
	matches := func(s *slot) bool {
		if s.state == nil || s.state.Delete != subject.Delete {
			return false
		}
		// A resource has one live state, whose ID a step may change. It can have several that await deletion.
		if (deleted || subject.Delete) && s.state.ID != subject.ID {
			return false
		}
		return s.state.URN == subject.URN || s.shown.URN == subject.URN || slices.Contains(subject.Aliases, s.state.URN)
	}
	if i := slices.IndexFunc(j.base, matches); i >= 0 {
		return new(int64(i)), nil
	}
	for id, s := range j.byResult {
		if matches(s) {
			return nil, &id
		}
	}
	return nil, nil
}

// checkPositions returns an error if an entry names a state that the journal does not have, or places one twice.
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

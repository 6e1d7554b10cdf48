// Package journal turns the engine's journal entries into changes by URN. It does no I/O.
//
// Pulumi's JournalReplayer defines what a journal means, but costs the whole stack for each step.
// This package reaches the same states at a cost that follows the change, and is tested against it.
package journal

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// slot is one place in the engine's list of states.
type slot struct {
	// state is as the engine sent it. It is nil once the slot is removed.
	state *records.State
	// shown is state as a snapshot has it, after aliases and a refresh's drops.
	shown *records.State
	// storedAt is the URN under which the slot, or the one it took over from, was last reported.
	storedAt resource.URN
	// made is set for the result of an operation of this update. Those come before the base.
	made bool
	rank int
	// registered is set for a result other than a refresh's.
	registered bool
}

// Journal is the state of a stack as one update's entries change it. It is not safe for concurrent use.
type Journal struct {
	// IsGone, if set, reports whether the object of a state that is being replaced is known to be gone. Such a state stays
	// as it is until its replacement exists, and then goes at once. A later run would not know that there is nothing to delete.
	IsGone func(*records.State) bool

	base, made []*slot
	byResult   map[int64]*slot
	byURN      map[resource.URN][]*slot
	touched    []*slot
	dirty      map[resource.URN]bool

	// open are this update's operations without a result; inherited are earlier updates'.
	open      map[int64]records.Operation
	inherited []records.Operation

	// rest is the snapshot without its resources and pending operations.
	rest        records.Snapshot
	restChanged bool

	// prunes is set while a refresh may have left references to states that are gone or come later.
	prunes bool
	// aliased is set while some state carries an alias, and renames is what those amount to.
	aliased bool
	renames map[resource.URN]resource.URN
	// missedEntry is set once the positions in entries can no longer be trusted.
	missedEntry bool
}

// New starts from the snapshot that the engine was given. Entries refer to its resources by index.
func New(base *records.Snapshot) *Journal {
	j := &Journal{
		byResult: map[int64]*slot{},
		byURN:    map[resource.URN][]*slot{},
		dirty:    map[resource.URN]bool{},
		open:     map[int64]records.Operation{},
	}
	j.setBase(base)
	return j
}

// Add applies one entry. An entry that it returns an error for has changed no state.
func (j *Journal) Add(entry *Entry) (err error) {
	sequenceID, kind := entry.SequenceID, entry.Kind
	if j.missedEntry {
		entry, err = j.byIdentity(entry)
	}
	if err == nil {
		err = j.checkPositions(entry)
	}
	if err == nil {
		err = j.add(entry)
	}
	if err != nil {
		return fmt.Errorf("journal entry %d (%s): %w", sequenceID, kind, err)
	}
	return nil
}

// Abandon forgets an operation whose begin was refused, since the engine sends no result for it.
func (j *Journal) Abandon(operationID int64) {
	if operation, ok := j.open[operationID]; ok {
		j.dirty[operation.Resource.URN] = true
		delete(j.open, operationID)
	}
}

// CloseCreates forgets the creates of a resource that earlier updates left open.
func (j *Journal) CloseCreates(urn resource.URN) {
	j.inherited = slices.DeleteFunc(j.inherited, func(o records.Operation) bool { return o.Resource.URN == urn })
	j.dirty[urn] = true
}

var errUnknownKind = errors.New("this plunge does not know its kind; upgrade plunge")

// Check rejects an entry that no engine we know would send.
func Check(entry *Entry) error {
	if entry != nil && entry.Problem != nil {
		return entry.Problem
	}
	if entry == nil || entry.Version < 1 || entry.Version > Version {
		return errors.New("a journal entry has a version that this plunge does not know; upgrade plunge")
	}
	if entry.Kind < apitype.JournalEntryKindBegin || entry.Kind > apitype.JournalEntryKindStateMigration {
		return fmt.Errorf("journal entry %d: %w", entry.SequenceID, errUnknownKind)
	}
	for _, state := range entry.Carried() {
		if state == nil || !state.URN.IsValid() || state.Type == "" {
			return fmt.Errorf("journal entry %d has a state with no valid URN or no type", entry.SequenceID)
		}
	}
	return nil
}

func (j *Journal) add(entry *Entry) error {
	const byteString = "byteString"
	if entry.RequiresByteString && !slices.Contains(j.rest.Features, byteString) {
		j.rest.Features, j.restChanged = append(slices.Clone(j.rest.Features), byteString), true
	}
	switch entry.Kind {
	case apitype.JournalEntryKindBegin:
		if entry.Operation != nil {
			j.open[entry.OperationID] = *entry.Operation
			j.dirty[entry.Operation.Resource.URN] = true
		}
	case apitype.JournalEntryKindSuccess:
		j.Abandon(entry.OperationID)
		return j.succeed(entry)
	case apitype.JournalEntryKindFailure:
		j.Abandon(entry.OperationID)
	case apitype.JournalEntryKindRefreshSuccess:
		j.Abandon(entry.OperationID)
		j.prunes = j.prunes || entry.State == nil
		return j.change(entry.RemoveOld, entry.RemoveNew, func(s *slot) { j.set(s, entry.State) })
	case apitype.JournalEntryKindOutputs:
		return j.change(entry.RemoveOld, entry.RemoveNew, func(s *slot) {
			if entry.State != nil {
				j.set(s, entry.State)
			}
		})
	case apitype.JournalEntryKindWrite:
		if entry.NewSnapshot == nil {
			return errors.New("it has no snapshot")
		}
		features := j.rest.Features
		j.setBase(entry.NewSnapshot)
		j.rest.Features = features
	case apitype.JournalEntryKindSecretsManager:
		// The secrets record is never rewritten. The caller refuses a run with another manager.
	case apitype.JournalEntryKindRebuiltBaseState:
		j.rebase()
	case apitype.JournalEntryKindExtensionParameterize:
		return j.extend(entry)
	case apitype.JournalEntryKindSnippets:
		j.rest.Snippets, j.restChanged = entry.Snippets, true
	case apitype.JournalEntryKindStateMigration:
		return j.migrate(entry)
	default:
		return errUnknownKind
	}
	return nil
}

func (j *Journal) succeed(entry *Entry) error {
	j.prunes = j.prunes || entry.IsRefresh
	result := &slot{made: true, rank: len(j.made), registered: !entry.IsRefresh}
	if entry.State != nil {
		j.made = append(j.made, result)
		j.byResult[entry.OperationID] = result
		j.set(result, entry.State)
	}
	flag := func(s *slot, raise func(*records.State)) {
		flagged := *s.state
		raise(&flagged)
		j.set(s, &flagged)
	}
	remove := func(s *slot) {
		result.storedAt = s.storedAt
		j.set(s, nil)
	}
	isGone := func(s *slot) bool { return j.IsGone != nil && j.IsGone(s.state) }
	return errors.Join(
		j.change(entry.RemoveOld, entry.RemoveNew, remove),
		j.change(entry.DeleteOld, entry.DeleteNew, func(s *slot) {
			if isGone(s) {
				remove(s)
			} else {
				flag(s, func(state *records.State) { state.Delete = true })
			}
		}),
		j.change(entry.PendingReplacementOld, entry.PendingReplacementNew, func(s *slot) {
			if !isGone(s) {
				flag(s, func(state *records.State) { state.PendingReplacement = true })
			}
		}),
	)
}

// change applies do to the slots that an entry names, by index in the base and by operation.
func (j *Journal) change(index, operationID *int64, do func(*slot)) error {
	var slots []*slot
	if index != nil {
		if *index < 0 || *index >= int64(len(j.base)) {
			return fmt.Errorf("it names state %d of a base of %d", *index, len(j.base))
		}
		slots = append(slots, j.base[*index])
	}
	if operationID != nil {
		s, ok := j.byResult[*operationID]
		if !ok {
			return fmt.Errorf("it names the result of operation %d, which had none", *operationID)
		}
		slots = append(slots, s)
	}
	for _, s := range slots {
		if s.state != nil {
			do(s)
		}
	}
	return nil
}

func (j *Journal) set(s *slot, state *records.State) {
	s.state = state
	j.touched = append(j.touched, s)
	j.aliased = j.aliased || state != nil && len(state.Aliases) > 0
}

func (j *Journal) extend(entry *Entry) error {
	if entry.ExtensionRef == nil || entry.Extension == nil {
		return errors.New("it has no extension")
	}
	// A reference is a digest of its extension, so one that is present stays.
	extensions := map[string]any{string(*entry.ExtensionRef): entry.Extension}
	maps.Copy(extensions, j.rest.Extensions)
	j.rest.Extensions, j.restChanged = extensions, true
	return nil
}

func (j *Journal) setBase(base *records.Snapshot) {
	for _, s := range j.base {
		j.set(s, nil)
	}
	j.base = make([]*slot, len(base.Resources))
	for i, state := range base.Resources {
		j.base[i] = &slot{rank: i, storedAt: state.URN}
		j.set(j.base[i], state)
	}
	j.inherit(base.Pending)
	j.rest, j.restChanged = *base, true
	j.rest.Resources, j.rest.Pending = nil, nil
}

// inherit keeps the creates among earlier operations: only the user can say whether their objects exist.
func (j *Journal) inherit(operations []records.Operation) {
	for _, operation := range slices.Concat(j.inherited, operations) {
		j.dirty[operation.Resource.URN] = true
	}
	j.inherited = slices.DeleteFunc(slices.Clone(operations), func(o records.Operation) bool {
		return o.Type != apitype.OperationTypeCreating
	})
}

// rebase makes the present snapshot the base, as the engine does after a refresh.
//
// The replayer goes on pruning after this point. Since it prunes before it applies aliases, it cuts
// each not yet registered child and dependent loose from a renamed resource. We stop pruning here.
func (j *Journal) rebase() {
	j.settle()
	j.base = j.present()
	for i, s := range j.base {
		s.state, s.made, s.registered, s.rank = s.shown, false, false, i
	}
	j.inherit(slices.Concat(j.openOperations(), j.inherited))
	j.rest.Snippets = j.snippets()
	j.made, j.prunes, j.aliased, j.renames = nil, false, false, nil
	clear(j.byResult)
	clear(j.open)
}

// migrate lays out a new base. The engine has checked the result's integrity before it sends the entry.
func (j *Journal) migrate(entry *Entry) error {
	var errs []error
	for _, patch := range entry.BaseStatePatches {
		errs = append(errs, j.change(&patch.Index, nil, func(s *slot) { j.set(s, patch.State) }))
	}
	for _, patch := range entry.NewStatePatches {
		errs = append(errs, j.change(nil, &patch.OperationID, func(s *slot) { j.set(s, patch.State) }))
	}
	dropped := slices.Clone(j.base)
	var base, inserted []*slot
	for rank, item := range entry.Layout {
		s := &slot{}
		if index := item.BaseIndex; index != nil {
			s, dropped[*index] = dropped[*index], nil
		} else {
			j.set(s, entry.States[*item.StateIndex])
			inserted = append(inserted, s)
		}
		s.rank = rank
		base = append(base, s)
	}
	for _, old := range dropped {
		if old == nil || old.state == nil {
			continue
		}
		// A state that continues under another URN keeps its object, and so its marker.
		for _, s := range inserted {
			if s.state.ID != "" && s.state.ID == old.state.ID && (s.storedAt == "" || s.state.URN == old.state.URN) {
				s.storedAt = old.storedAt
			}
		}
		j.set(old, nil)
	}
	j.base = base
	return errors.Join(errs...)
}

// present lists the slots that hold a state, in the snapshot's order.
func (j *Journal) present() []*slot {
	return slices.DeleteFunc(slices.Concat(j.made, j.base), func(s *slot) bool { return s.state == nil })
}

func (j *Journal) openOperations() []records.Operation {
	var operations []records.Operation
	for _, id := range slices.Sorted(maps.Keys(j.open)) {
		operations = append(operations, j.open[id])
	}
	return operations
}

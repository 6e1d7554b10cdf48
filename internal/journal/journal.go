// Package journal keeps a stack's state in memory during one update, applies the engine's journal entries to it, and
// reports which resources have changed, so that the caller need write only those. It does no I/O, and must not know how
// entries arrive, how states are stored or encrypted, or whether a step should be allowed.
//
// The engine does not send the whole state after each step. It sends an entry when an operation begins, and another with
// its result. An entry names the state that it replaces or removes by position, and not by URN. A field whose name ends
// in Old, such as RemoveOld, is an index into the base, which is the list of resources that the engine started from. One
// that ends in New is the ID of the operation of this update that produced the state.
//
// A caller starts with [New], passes each entry to [Check] and then to [Journal.Add], and calls [Journal.Changes] when it
// is ready to write.
//
// Pulumi's JournalReplayer defines what a journal means, but builds the whole snapshot again for each step. This package
// looks only at the states that an entry names, unless an alias or a refresh may affect the others. The tests of package
// session compare the two. Where they differ on purpose, a comment says so.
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

// slot is one position in the engine's list of states. It stays when its state is removed, so that the other positions
// do not shift.
type slot struct {
	// state is as the engine has it. It is nil once the state is removed.
	state *records.State
	// normalized is state as it belongs in a snapshot: with aliases applied, and without references to resources that a
	// refresh found gone. It is all that callers see. [Journal.normalize] brings it up to date.
	normalized *records.State
	// reportedAs is the URN under which the caller last knew this state, or the state that this one took the place of.
	// It is empty for a new state. If it differs from the present URN, the resource has been renamed.
	reportedAs resource.URN
	// isResult is set if the slot is in [Journal.results], and not in the base.
	isResult bool
	// rank is the slot's index in whichever of those two lists has it.
	rank int
	// registered is [Listed.Registered].
	registered bool
}

// Journal is the state of a stack as one update's entries change it. It is not safe for concurrent use.
type Journal struct {
	// IsRecreated, if set, reports whether the cloud object of a state that is being replaced is known not to exist. This is
	// the case when plunge has found an object missing, and has the engine create it again by way of a replacement.
	//
	// Pulumi would flag the old state as Delete or PendingReplacement. Here it stays unflagged until the replacement
	// exists, and is then removed at once. If the update were cut short with the flag stored, a later run would not know
	// that there is nothing to delete.
	IsRecreated func(*records.State) bool

	// base has the states that the engine started from, and results has those that this update's operations have
	// produced. A snapshot lists the results first.
	base, results []*slot
	// byOperation finds a result by the ID of the operation that produced it.
	byOperation map[int64]*slot
	// byURN finds the slots that hold a state, by their normalized URN.
	byURN map[resource.URN][]*slot
	// touched are the slots whose state has changed since the last [Journal.normalize].
	touched []*slot
	// dirty are the URNs that the next [Journal.Changes] will report.
	dirty map[resource.URN]bool

	// open are the operations of this update that have begun and have no result yet, by their IDs.
	open map[int64]records.Operation
	// inherited are the creates that earlier updates left pending.
	inherited []records.Operation

	// rest is the snapshot without its resources and pending operations. restChanged is set if the next
	// [Journal.Changes] must report it.
	rest        records.Snapshot
	restChanged bool

	// mustPrune is set once a refresh may have left references to states that are gone, or that now come later in the list.
	mustPrune bool
	// aliased is set once any state has had an alias. renames then maps each former URN to the present one.
	aliased bool
	renames map[resource.URN]resource.URN
	// missedEntry is set by [Journal.MissEntry].
	missedEntry bool
}

// New returns a journal that starts from base. That must be the snapshot that the engine was given, in the same order,
// since entries refer to its resources by index.
func New(base *records.Snapshot) *Journal {
	j := &Journal{
		byOperation: map[int64]*slot{},
		byURN:       map[resource.URN][]*slot{},
		dirty:       map[resource.URN]bool{},
		open:        map[int64]records.Operation{},
	}
	j.setBase(base)
	return j
}

// Add applies one entry, which must be one that [Check] accepts. If Add returns an error, no resource's state or pending
// operation has changed. It does not notice an entry that is sent twice, so the caller must leave out repeats.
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

// Abandon forgets an open operation, so that it is no longer pending. The caller needs it when it has refused an entry
// that begins an operation, since the engine then sends no result. [Journal.Add] does the same for each result.
func (j *Journal) Abandon(operationID int64) {
	if operation, ok := j.open[operationID]; ok {
		j.dirty[operation.Resource.URN] = true
		delete(j.open, operationID)
	}
}

// CloseCreates forgets the creates of a resource that earlier updates left pending. It is for a caller that has searched
// the cloud, and so knows that they left no object that is unaccounted for.
func (j *Journal) CloseCreates(urn resource.URN) {
	j.inherited = slices.DeleteFunc(j.inherited, func(o records.Operation) bool { return o.Resource.URN == urn })
	j.dirty[urn] = true
}

var errUnknownKind = errors.New("this plunge does not know its kind; upgrade plunge")

// Check returns an error for an entry that plunge cannot safely use: one that is nil, has [Entry.Problem] set, is of an
// unknown version or kind, or holds a state with no valid URN or no type. [Journal.Add] checks the positions in it.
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

// add applies an entry whose positions have been checked.
func (j *Journal) add(entry *Entry) error {
	// A deployment must declare this feature if it holds a string that is not UTF-8. Such a string cannot be seen inside
	// an encrypted secret, so the entry says that there is one.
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
		// The refreshed state takes the old one's position. If there is none, the refresh has found the object gone.
		j.mustPrune = j.mustPrune || entry.State == nil
		return j.change(entry.RemoveOld, entry.RemoveNew, func(s *slot) { j.set(s, entry.State) })
	case apitype.JournalEntryKindOutputs:
		return j.change(entry.RemoveOld, entry.RemoveNew, func(s *slot) {
			if entry.State != nil {
				j.set(s, entry.State)
			}
		})
	case apitype.JournalEntryKindWrite:
		// The engine has rewritten the base before its first step, as it does when it updates providers' states.
		if entry.NewSnapshot == nil {
			return errors.New("it has no snapshot")
		}
		// The snapshot in an entry has no list of features, so the earlier list is kept.
		features := j.rest.Features
		j.setBase(entry.NewSnapshot)
		j.rest.Features = features
	case apitype.JournalEntryKindSecretsManager:
		// An update never changes the stack's secrets provider. The caller fails the update if this entry names another.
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

// succeed applies a successful step. It adds the step's new state, if there is one. The old state is removed, or in a
// replacement is flagged: as Delete if its object has yet to be deleted, and as PendingReplacement if that was deleted first.
func (j *Journal) succeed(entry *Entry) error {
	// A refresh with --run-program ends in this kind of entry, which moves the state ahead of the base or removes it.
	j.mustPrune = j.mustPrune || entry.IsRefresh
	result := &slot{isResult: true, rank: len(j.results), registered: !entry.IsRefresh}
	if entry.State != nil {
		j.results = append(j.results, result)
		j.byOperation[entry.OperationID] = result
		j.set(result, entry.State)
	}
	flag := func(s *slot, raise func(*records.State)) {
		flagged := *s.state
		raise(&flagged)
		j.set(s, &flagged)
	}
	remove := func(s *slot) {
		result.reportedAs = s.reportedAs
		j.set(s, nil)
	}
	isGone := func(s *slot) bool { return j.IsRecreated != nil && j.IsRecreated(s.state) }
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

// change calls do for the slot at index in the base, and for the result of the operation with that ID. Either may be nil.
// It skips a slot whose state has been removed. If either slot never existed, it returns an error and calls nothing.
func (j *Journal) change(index, operationID *int64, do func(*slot)) error {
	var slots []*slot
	if index != nil {
		if *index < 0 || *index >= int64(len(j.base)) {
			return fmt.Errorf("it names state %d of a base of %d", *index, len(j.base))
		}
		slots = append(slots, j.base[*index])
	}
	if operationID != nil {
		s, ok := j.byOperation[*operationID]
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

// set puts a state in a slot, or empties the slot if state is nil.
func (j *Journal) set(s *slot, state *records.State) {
	s.state = state
	j.touched = append(j.touched, s)
	j.aliased = j.aliased || state != nil && len(state.Aliases) > 0
}

// extend adds an extension, which holds the parameters that extend a provider's package, to the snapshot.
func (j *Journal) extend(entry *Entry) error {
	if entry.ExtensionRef == nil || entry.Extension == nil {
		return errors.New("it has no extension")
	}
	// ExtensionRef is a digest of the extension, so one that the snapshot has under that key is the same, and is kept.
	extensions := map[string]any{string(*entry.ExtensionRef): entry.Extension}
	maps.Copy(extensions, j.rest.Extensions)
	j.rest.Extensions, j.restChanged = extensions, true
	return nil
}

// setBase replaces the base, the inherited creates and the rest of the snapshot. This update's results stay.
func (j *Journal) setBase(base *records.Snapshot) {
	for _, s := range j.base {
		j.set(s, nil)
	}
	j.base = make([]*slot, len(base.Resources))
	for i, state := range base.Resources {
		j.base[i] = &slot{rank: i, reportedAs: state.URN}
		j.set(j.base[i], state)
	}
	j.inherit(base.Pending)
	j.rest, j.restChanged = *base, true
	j.rest.Resources, j.rest.Pending = nil, nil
}

// inherit makes the creates among operations the inherited ones, and drops the others, as Pulumi does. An interrupted
// create may have made an object that no state records, so it stays pending until someone has looked for that object.
func (j *Journal) inherit(operations []records.Operation) {
	for _, operation := range slices.Concat(j.inherited, operations) {
		j.dirty[operation.Resource.URN] = true
	}
	j.inherited = slices.DeleteFunc(slices.Clone(operations), func(o records.Operation) bool {
		return o.Type != apitype.OperationTypeCreating
	})
}

// rebase makes the present snapshot the base, as the engine does after a refresh. The indexes in later entries refer to
// this new list.
//
// Pulumi's replayer goes on pruning references after this point, and prunes before it applies aliases. So when a resource
// is then renamed, those of its children and dependents that have not had their own steps yet lose their references to it.
// This journal stops pruning here, so that those references follow the alias.
func (j *Journal) rebase() {
	j.normalize()
	j.base = j.present()
	for i, s := range j.base {
		s.state, s.isResult, s.registered, s.rank = s.normalized, false, false, i
	}
	j.inherit(slices.Concat(j.openOperations(), j.inherited))
	j.rest.Snippets = j.snippets()
	j.results, j.mustPrune, j.aliased, j.renames = nil, false, false, nil
	clear(j.byOperation)
	clear(j.open)
}

// migrate applies a state migration, in which the engine rewrites states without touching their objects. The patches
// replace states that stay. The layout then lists the new base, in which each item is a state of the old base or a new one
// from the entry, and whatever it leaves out is removed. The engine has checked the result's integrity before it sends this.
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
		// A new state with the ID of a removed one is taken to be the same object, and is reported as moved from the old
		// URN. The caller needs that because the object's markers, the tags that name its owner, still have the old URN.
		for _, s := range inserted {
			if s.state.ID != "" && s.state.ID == old.state.ID && (s.reportedAs == "" || s.state.URN == old.state.URN) {
				s.reportedAs = old.reportedAs
			}
		}
		j.set(old, nil)
	}
	j.base = base
	return errors.Join(errs...)
}

// present lists the slots that hold a state, in the snapshot's order.
func (j *Journal) present() []*slot {
	return slices.DeleteFunc(slices.Concat(j.results, j.base), func(s *slot) bool { return s.state == nil })
}

// openOperations lists the open operations in the order of their IDs.
func (j *Journal) openOperations() []records.Operation {
	var operations []records.Operation
	for _, id := range slices.Sorted(maps.Keys(j.open)) {
		operations = append(operations, j.open[id])
	}
	return operations
}

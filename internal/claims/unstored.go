package claims

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

const onlyInFile = "Nothing was changed. An object that is only in the file still exists: import or delete it."

// Unstored returns the changes that only the store has stood in the way of. It returns nil unless a
// provider's result is among them. It has to come before [Ledger.Release].
func (l *Ledger) Unstored() (*protocol.UnstoredChanges, error) {
	unstored, hasResult := &protocol.UnstoredChanges{Run: l.lease.ID()}, false
	for _, key := range sorted(l.staged) {
		if l.blocked[key] {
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

// ChangedSinceSaved starts the refusal of results that would go over what another run has done.
func ChangedSinceSaved(stack records.Stack) *refusal.Error {
	return refusal.New(refusal.RecoveryRefused, "another run has changed stack %s since these results were saved", stack).WithFix(onlyInFile)
}

// StageUnstored stages another ledger's changes in one that has the stack to itself. It refuses them all if
// one would go over what another run has done since, or if they would not leave the records whole.
func (l *Ledger) StageUnstored(unstored protocol.UnstoredChanges) error {
	refused := ChangedSinceSaved(l.stack)
	for _, change := range unstored.Changes {
		was, err := l.decodeSaved(change.Key, change.Was)
		if err != nil {
			return err
		}
		is, err := l.decodeSaved(change.Key, change.Is)
		if err != nil {
			return err
		}
		now := l.stored[change.Key].raw
		switch {
		case l.isUnchangedSince(change.Key, was, unstored.Run):
			l.Stage(change.Key, keepOpenCreates(is, now, unstored.Run))
			if !change.Yields {
				l.StageResult(change.Key)
			}
			if change.MovesTo != "" {
				l.StageMove(change.Key, change.MovesTo)
			}
		case change.Yields, l.sameStates(now, is), l.sameStates(was, is):
			// It is in already, or says nothing that the records need.
		case len(statesOf(was)) == 0 && idsOf(is) == idsOf(now):
			// A later run has found the new object by itself.
		default:
			refused.About(l.Subject(change.Key), protocol.EntryLabel, change.Key, "in file", l.shownIDs(is), "in store", l.shownIDs(now))
		}
	}
	if len(refused.Items) > 0 {
		return refused
	}
	return l.CheckStagedWhole()
}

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

// isAsLeft reports whether no run has changed a key since one read or wrote it, other than by a refresh.
func (l *Ledger) isUnchangedSince(key string, was *records.Record, run string) bool {
	now := l.stored[key].raw
	switch {
	case was != nil && was.Kind != records.KindResource, now != nil && now.Kind != records.KindResource:
		return records.Same(now, was, l.options.Decrypt)
	case now != nil && now.Claim != nil && now.Claim.Run == run:
		// A write of that run's has landed unknown to it.
		return true
	}
	return len(statesOf(now)) == len(statesOf(was)) && (len(statesOf(was)) == 0 || now.Revision == was.Revision)
}

// keepOpenCreates carries over the creates that other dead runs have left open, whose objects may exist.
func keepOpenCreates(is, now *records.Record, run string) *records.Record {
	if is == nil || len(is.Pending) > 0 {
		return is
	}
	is.Pending = slices.DeleteFunc(slices.Clone(pendingOf(now)), func(o records.Operation) bool { return o.Run == run || o.Run == "" })
	return is
}

func idsOf(record *records.Record) string {
	return listIDs(record, func(state *records.State) string { return string(state.ID) })
}

// shownIDs is [idsOf] for a message.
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

// CheckStagedWhole refuses a recovery that would leave a resource referring to one that has no record.
func (l *Ledger) CheckStagedWhole() error {
	if _, err := l.StagedSnapshot(); err != nil {
		refused := refusal.New(refusal.RecoveryRefused, "with these results, stack %s would refer to resources that it no longer has", l.stack)
		if missing, ok := errors.AsType[*refusal.Error](err); ok {
			for _, item := range missing.Items {
				refused.Items = append(refused.Items, l.withEntry(item))
			}
		}
		return refused.WithFix(onlyInFile)
	}
	return nil
}

// withEntry adds to a dangling reference the change that makes it: the referrer's, or else the target's.
func (l *Ledger) withEntry(item refusal.Item) refusal.Item {
	referrer, target := l.stack.Key(records.KindResource, item.Subject), records.Reference(item.Facts[0].Value)
	for _, key := range append([]string{referrer}, l.candidateKeys(target)...) {
		if _, staged := l.staged[key]; staged {
			item.Facts = append(item.Facts, refusal.Fact{Label: protocol.EntryLabel, Value: key}, refusal.Fact{Label: "in file", Value: l.shownIDs(l.Next(key))})
			break
		}
	}
	return item
}

package stackops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file recognises the objects that an imported or a restored state has under other URNs than their markers name.

// finishEarlierRenames stores a stack's state as it is, if a rename that was cut short has left its old record behind. Call it before the stack
// is given another state, since that record would pass for a second one of its object.
func finishEarlierRenames(ctx context.Context, stack *stacks.Stack) error {
	if !stack.Ledger.HasRedirects() {
		return nil
	}
	present, broken := stack.Ledger.Snapshot()
	if broken != nil {
		return nil //nolint:nilerr // the new state is how the user repairs that
	}
	resources := journal.ByURN(present)
	stack.AddAbsent(resources)
	stack.StageResources(resources, stacks.Origin{LastRecord: stack.Record, Edited: true})
	stack.StageExtras(present)
	return stack.Ledger.Commit(ctx)
}

// matchFormerRecords finds the resources to which an import gives a new URN, as `state rename` and `state move` do, so
// that their new records can carry on from the old ones. The CLI sends only the edited state, so they are recognised by
// their objects. A URN that the stack has no record of is matched if exactly one record in sources is of the same
// object, and has a URN that the import lacks.
//
// It sets MovedFrom in changed for each match, and returns the old records by their old URNs.
func matchFormerRecords(stack *stacks.Stack, changed map[resource.URN]journal.Resource, sources []*stacks.Stack) map[resource.URN]*records.Record {
	// Components have no ID, so without the time of creation each would have to be compared with all the others.
	type likeness struct {
		id      string
		created time.Time
	}
	likenessOf := func(state *records.State) likeness {
		if state.ID == "" && state.Created != nil {
			return likeness{created: state.Created.UTC()}
		}
		return likeness{id: state.CanonicalID()}
	}
	formerly := map[likeness][]*records.Record{}
	for _, source := range sources {
		for _, key := range source.Ledger.Keys(records.KindResource) {
			record := source.Ledger.Stored(key)
			if record == nil || len(record.States) == 0 || len(changed[record.URN].States) > 0 {
				continue
			}
			like := likenessOf(record.States[0])
			formerly[like] = append(formerly[like], record)
		}
	}
	inherited := map[resource.URN]*records.Record{}
	for urn, now := range changed {
		if len(now.States) == 0 || stack.Ledger.Stored(stack.ResourceKey(urn)) != nil {
			continue
		}
		matching := func(isSame func(was, is *records.State) bool) []*records.Record {
			return slices.DeleteFunc(slices.Clone(formerly[likenessOf(now.States[0])]), func(record *records.Record) bool {
				return !isSame(record.States[0], now.States[0])
			})
		}
		candidates := matching(sameobject.AfterRename)
		if len(candidates) == 0 {
			// The resource may also have been replaced under its ID since the state was saved.
			candidates = matching(sameobject.Certainly)
		}
		if len(candidates) == 1 {
			now.MovedFrom = []resource.URN{candidates[0].URN}
			changed[urn], inherited[candidates[0].URN] = now, candidates[0]
		}
	}
	return inherited
}

// otherURNsOf returns, for each resource in changed, the other URNs under which the later records have one of its objects. Neither an
// import nor a restore changes a marker, so the object may still have such a URN. That holds even if its record has been dropped
// since, or it awaits deletion after a replacement.
//
// A URN that changed has too is left out, since a marker with that URN stands for that other resource.
func otherURNsOf(rules owners.Rules, changed map[resource.URN]journal.Resource, later []*records.Record) map[resource.URN][]resource.URN {
	var wanted []*records.Record
	for urn, now := range changed {
		wanted = append(wanted, &records.Record{URN: urn, States: now.States})
	}
	index, others := recorded.NewIndex(wanted), map[resource.URN][]resource.URN{}
	for _, record := range later {
		if record.Ownership == nil {
			continue
		}
		urns := slices.DeleteFunc(rules.Expect(*record.Ownership, record.URN).URNs, func(urn resource.URN) bool { return len(changed[urn].States) > 0 })
		if len(urns) == 0 {
			continue
		}
		for _, is := range record.States {
			for _, was := range index.WithID(is.Type, string(is.ID)) {
				if is.Manages() && (sameobject.AfterRename(was, is) || sameobject.Certainly(was, is)) {
					others[was.URN] = lists.AppendNew(others[was.URN], urns...)
				}
			}
		}
	}
	for _, urns := range others {
		slices.Sort(urns)
	}
	return others
}

// latelyDroppedRecords returns the records that the latest runs have replaced or removed, for [otherURNsOf]. An imported state does not say how old
// it is, so some may be older. They therefore keep only the former URNs that are this stack's: another stack may have had its object back.
func latelyDroppedRecords(ctx context.Context, stack *stacks.Stack) (own []*records.Record, _ error) {
	replaced, err := stack.Store.RunLog(stack.Name).LatelyReplaced(ctx, runsSearched)
	if err != nil {
		return nil, fmt.Errorf("%w; nothing was imported, so run the command again", err)
	}
	for _, record := range replaced {
		if record.Ownership != nil && !stack.Owners().IsForeign(record.URN) {
			ownership := *record.Ownership
			ownership.Formerly = slices.DeleteFunc(slices.Clone(ownership.Formerly), stack.Owners().IsForeign)
			own = append(own, &records.Record{URN: record.URN, States: record.States, Ownership: &ownership})
		}
	}
	return own, nil
}

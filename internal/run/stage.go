package run

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// stageResources stages the records of the URNs that have changed.
// inherited gives the last record of a URN, in this stack or the one it came from.
func (o *openStack) stageResources(
	changed map[resource.URN]journal.Resource, inherited func(resource.URN) *records.Record,
) {
	// Ownership is settled first, since staging a renamed record's removal hides its own.
	split := make(map[resource.URN][]*records.Record, len(changed))
	for urn, now := range changed {
		split[urn] = records.ForResource(o.name, urn, now.States, now.Pending)
		if len(split[urn]) > 0 {
			record := split[urn][0]
			record.Ownership = o.ownership(urn, now, inherited)
			record.Program, record.Position = o.origin(urn, now, inherited)
		}
	}
	for urn, parts := range split {
		key := o.resourceKey(urn)
		var record *records.Record
		if len(parts) > 0 {
			record, parts = parts[0], parts[1:]
		}
		o.ledger.Stage(key, record)
		if urn == o.name.RootURN() {
			o.stageAll(parts, records.KindOutput)
		}
		for _, from := range changed[urn].MovedFrom {
			o.ledger.StageMove(o.resourceKey(from), key)
		}
	}
}

// stageExtras stages a snapshot's snippets, extensions and features.
func (o *openStack) stageExtras(snapshot *records.Snapshot) {
	o.stageAll(snapshot.Extras(), records.KindSnippet, records.KindExtension, records.KindSnapshot)
}

// stageAll makes wanted the stack's only records of those kinds.
func (o *openStack) stageAll(wanted []*records.Record, kinds ...records.Kind) {
	next := map[string]*records.Record{}
	for _, key := range o.ledger.Keys(kinds...) {
		next[key] = nil
	}
	for _, record := range wanted {
		next[record.KeyIn(o.name)] = record
	}
	for key, record := range next {
		o.ledger.Stage(key, record)
	}
}

// addAbsent adds to changed, as gone, each stored URN that it does not have.
func (o *openStack) addAbsent(changed map[resource.URN]journal.Resource) {
	urns := []resource.URN{o.name.RootURN()}
	for _, key := range o.ledger.Keys(records.KindResource) {
		if record := o.ledger.Stored(key); record != nil {
			urns = append(urns, record.URN)
		}
	}
	for _, urn := range urns {
		if _, ok := changed[urn]; !ok {
			changed[urn] = journal.Resource{}
		}
	}
}

func (o *openStack) resourceKey(urn resource.URN) string {
	return o.name.Key(records.KindResource, string(urn))
}

// recorded is a URN's record, or nil.
func (o *openStack) recorded(urn resource.URN) *records.Record {
	key := o.resourceKey(urn)
	return cmp.Or(o.ledger.Next(key), o.ledger.Stored(key))
}

// origin returns the program that made a URN's object, and the place that it was adopted at.
func (o *openStack) origin(
	urn resource.URN, now journal.Resource, inherited func(resource.URN) *records.Record,
) (program *records.Program, position int) {
	if len(now.States) == 0 {
		return nil, 0
	}
	state := now.States[0]
	if state.Manages() {
		program = o.creator
	}
	for _, source := range append([]resource.URN{urn}, now.MovedFrom...) {
		previous := inherited(source)
		if previous == nil {
			continue
		}
		position = max(position, previous.Position)
		// A refresh may give an object another ID, but never another time of creation.
		if slices.ContainsFunc(previous.States, func(old *records.State) bool {
			return old.ID == state.ID && state.Created == nil || state.Created != nil && old.Created != nil && old.Created.Equal(*state.Created)
		}) {
			program = previous.Program
		}
	}
	return program, position
}

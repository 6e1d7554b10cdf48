package run

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// stageResources stages the records of the URNs that have changed.
// inherited gives the ownership last recorded for a URN, in this stack or the one it came from.
func (o *openStack) stageResources(
	changed map[resource.URN]journal.Resource, inherited func(resource.URN) *records.Ownership,
) {
	// Ownership is settled first, since staging a renamed record's removal hides its own.
	split := make(map[resource.URN][]*records.Record, len(changed))
	for urn, now := range changed {
		split[urn] = records.ForResource(o.name, urn, now.States, now.Pending)
		if len(split[urn]) > 0 {
			split[urn][0].Ownership = o.ownership(urn, now, inherited)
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

// recorded is the ownership in a URN's record, or nil.
func (o *openStack) recorded(urn resource.URN) *records.Ownership {
	key := o.resourceKey(urn)
	for _, record := range []*records.Record{o.ledger.Next(key), o.ledger.Stored(key)} {
		if record != nil {
			return record.Ownership
		}
	}
	return nil
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

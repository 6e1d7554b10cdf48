package stacks

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/records"
)

// This file turns changed resources into records, and stages those in the ledger. Nothing is written until the ledger commits.

// Origin says where the states that are being staged come from. It supplies what a record holds besides Pulumi's state:
// its ownership, which says how plunge knows that the object is the stack's to delete, and the program that made it.
type Origin struct {
	// LastRecord returns the last record of a URN, in this stack or in the one that the resource comes from, or nil. The
	// new record carries on from it. This field must be set.
	LastRecord func(resource.URN) *records.Record
	// Decision, if set, returns what the running update has decided about a resource's markers and its object's name.
	Decision func(resource.URN) owners.Decision
	// Program is the version of the program that made the objects which are new, if it is known.
	Program *records.Program
	// Edited is set if the states come from a user, as in `stack import`.
	Edited bool
	// OtherURNs has, for a resource of an imported or a restored state, the other URNs that its objects' markers may name.
	OtherURNs map[resource.URN][]resource.URN
}

// StageResources stages a new record for each resource in changed, and the removal of each that has neither a state nor
// a pending operation. Resources that are not in changed are left as they are. The stack's outputs are staged with the
// root resource.
func (s *Stack) StageResources(changed map[resource.URN]journal.Resource, origin Origin) {
	// Every ownership is worked out before anything is staged, since staging the removal of a renamed resource's old record
	// would hide what that record said.
	recordsOf := make(map[resource.URN][]*records.Record, len(changed))
	for urn, now := range changed {
		// The first record is the resource's own. Only the root resource has more: one for each of the stack's outputs.
		recordsOf[urn] = records.ForResource(s.Name, urn, now.States, now.Pending)
		if len(recordsOf[urn]) > 0 {
			record, change := recordsOf[urn][0], s.describeChange(urn, now, origin)
			record.Ownership = s.Owners().Next(change)
			record.Program, record.Position = provenance(change, origin.Program)
		}
	}
	for urn, parts := range recordsOf {
		var record *records.Record
		if len(parts) > 0 {
			record, parts = parts[0], parts[1:]
		}
		s.Ledger.Stage(s.ResourceKey(urn), record)
		if urn == s.Name.RootURN() {
			s.stageAll(parts, records.KindOutput)
		}
	}
	for urn, now := range changed {
		for _, from := range now.MovedFrom {
			s.Ledger.StageMove(s.ResourceKey(from), s.ResourceKey(urn))
		}
	}
}

// describeChange gathers what package owners needs to work out a resource's next ownership.
func (s *Stack) describeChange(urn resource.URN, now journal.Resource, origin Origin) owners.Change {
	change := owners.Change{
		States: now.States, Pending: now.Pending, Stored: s.Ledger.Stored(s.ResourceKey(urn)), Edited: origin.Edited, MarkersOf: s.Keys.MarkersOf,
		Sources: []owners.Source{{URN: urn, Record: origin.LastRecord(urn)}}, OtherURNs: origin.OtherURNs[urn],
	}
	for _, from := range now.MovedFrom {
		change.Sources = append(change.Sources, owners.Source{URN: from, Record: origin.LastRecord(from), IsRecordedHere: s.Record(from) != nil})
	}
	if origin.Decision != nil {
		change.Decision = origin.Decision(urn)
	}
	return change
}

// provenance returns the version of the program that made a resource's object: the one in its earlier record if the
// object is the same, and otherwise creator. It also carries over the resource's position in the state that was
// adopted, by which a snapshot keeps that state's order.
func provenance(change owners.Change, creator *records.Program) (program *records.Program, position int) {
	if len(change.States) == 0 {
		return nil, 0
	}
	state := change.States[0]
	if state.Manages() {
		program = creator
	}
	// A refresh may give an object another ID, and a replacement may reuse one. So the time of creation decides, and the
	// ID only for a state that has no such time.
	isSameObject := func(old *records.State) bool {
		return old.ID == state.ID && state.Created == nil || state.Created != nil && old.Created != nil && old.Created.Equal(*state.Created)
	}
	for _, source := range change.Sources {
		if previous := source.Record; previous != nil {
			position = max(position, previous.Position)
			if slices.ContainsFunc(previous.States, isSameObject) {
				program = previous.Program
			}
		}
	}
	return program, position
}

// StageExtras stages what a snapshot holds besides its resources and its secrets provider: its PCL snippets, its
// extensions, its features, and any fields that plunge does not know. It stages the removal of those that the snapshot
// lacks.
func (s *Stack) StageExtras(snapshot *records.Snapshot) {
	s.stageAll(snapshot.Extras(), records.KindSnippet, records.KindExtension, records.KindSnapshot)
}

// stageAll stages the wanted records, and the removal of every other record of those kinds.
func (s *Stack) stageAll(wanted []*records.Record, kinds ...records.Kind) {
	next := map[string]*records.Record{}
	for _, key := range s.Ledger.Keys(kinds...) {
		next[key] = nil
	}
	for _, record := range wanted {
		next[record.KeyIn(s.Name)] = record
	}
	for key, record := range next {
		s.Ledger.Stage(key, record)
	}
}

// AddAbsent makes changed stand for the stack's whole state: it adds an empty entry for each stored resource that
// changed lacks, so that [Stack.StageResources] removes its record. The root resource always counts as stored, so that
// outputs which were left without it are removed too.
func (s *Stack) AddAbsent(changed map[resource.URN]journal.Resource) {
	urns := []resource.URN{s.Name.RootURN()}
	for _, key := range s.Ledger.Keys(records.KindResource) {
		if record := s.Ledger.Stored(key); record != nil {
			urns = append(urns, record.URN)
		}
	}
	for _, urn := range urns {
		if _, ok := changed[urn]; !ok {
			changed[urn] = journal.Resource{}
		}
	}
}

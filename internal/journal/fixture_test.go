package journal_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

const (
	prefix    = "urn:pulumi:dev::shop::"
	queueType = "aws:sqs/queue:Queue"

	creating = apitype.OperationTypeCreating
	updating = apitype.OperationTypeUpdating
	deleting = apitype.OperationTypeDeleting
)

type (
	states  = []*records.State
	urns    = []resource.URN
	entries = []*journal.Entry
	changed = map[resource.URN]journal.Resource
	option  = func(*records.State)
	field   = func(*journal.Entry)
)

func urn(name string) resource.URN { return resource.URN(prefix + queueType + "::" + name) }

func stateAt(urn resource.URN, id resource.ID, options ...option) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), ID: id, Custom: id != ""}}
	for _, apply := range options {
		apply(state)
	}
	return state
}

func queue(name string, id resource.ID, options ...option) *records.State {
	state := stateAt(urn(name), id, options...)
	state.Custom = true
	return state
}

func doomed(s *records.State)             { s.Delete = true }
func pendingReplacement(s *records.State) { s.PendingReplacement = true }
func edited(s *records.State)             { s.Outputs = map[string]any{"edited": true} }

func aliasOf(former resource.URN) option { return func(s *records.State) { s.Aliases = urns{former} } }
func childOf(parent resource.URN) option { return func(s *records.State) { s.Parent = parent } }
func needs(others ...resource.URN) option {
	return func(s *records.State) { s.Dependencies = others }
}

func entry(kind apitype.JournalEntryKind, operation int64, state *records.State, fields ...field) *journal.Entry {
	e := &journal.Entry{JournalEntry: apitype.JournalEntry{Version: journal.Version, Kind: kind, OperationID: operation}, State: state}
	for _, set := range fields {
		set(e)
	}
	return e
}

func begin(operation int64, kind apitype.OperationType, state *records.State) *journal.Entry {
	e := entry(apitype.JournalEntryKindBegin, operation, nil)
	e.Operation = &records.Operation{Type: kind, Resource: state}
	return e
}

func success(operation int64, state *records.State, fields ...field) *journal.Entry {
	return entry(apitype.JournalEntryKindSuccess, operation, state, fields...)
}

func refreshed(state *records.State, position field) *journal.Entry {
	return entry(apitype.JournalEntryKindRefreshSuccess, 100, state, position, isRefresh)
}

func outputs(state *records.State, position field) *journal.Entry {
	return entry(apitype.JournalEntryKindOutputs, 101, state, position)
}

func rebuilt() *journal.Entry { return entry(apitype.JournalEntryKindRebuiltBaseState, 0, nil) }

func write(snapshot *records.Snapshot) *journal.Entry {
	return entry(apitype.JournalEntryKindWrite, 0, nil, func(e *journal.Entry) { e.NewSnapshot = snapshot })
}

func migration(inserted states, layout ...apitype.JournalLayoutItem) *journal.Entry {
	return entry(apitype.JournalEntryKindStateMigration, 0, nil, func(e *journal.Entry) { e.States, e.Layout = inserted, layout })
}

func fromBase(i int64) apitype.JournalLayoutItem  { return apitype.JournalLayoutItem{BaseIndex: &i} }
func fromEntry(i int64) apitype.JournalLayoutItem { return apitype.JournalLayoutItem{StateIndex: &i} }

func isRefresh(e *journal.Entry) { e.IsRefresh = true }
func removeOld(i int64) field    { return func(e *journal.Entry) { e.RemoveOld = &i } }
func removeNew(i int64) field    { return func(e *journal.Entry) { e.RemoveNew = &i } }
func deleteOld(i int64) field    { return func(e *journal.Entry) { e.DeleteOld = &i } }
func deleteNew(i int64) field    { return func(e *journal.Entry) { e.DeleteNew = &i } }
func pendingOld(i int64) field   { return func(e *journal.Entry) { e.PendingReplacementOld = &i } }
func pendingNew(i int64) field   { return func(e *journal.Entry) { e.PendingReplacementNew = &i } }

// start returns a journal whose first report has been taken, so that the next has only what the test adds.
func start(base ...*records.State) *journal.Journal {
	return startFrom(&records.Snapshot{Resources: base})
}

func startFrom(base *records.Snapshot) *journal.Journal {
	j := journal.New(base)
	j.Changes()
	return j
}

func add(t *testing.T, j *journal.Journal, entries ...*journal.Entry) {
	t.Helper()
	for _, e := range entries {
		require.NoError(t, journal.Check(e))
		require.NoError(t, j.Add(e))
	}
}

func all(j *journal.Journal) (list states) {
	for _, listed := range j.All() {
		list = append(list, listed.State)
	}
	return list
}

// requireOutcome adds the entries and requires that the journal then lists want, and that a caller which has stored
// each report has the same. It does so with a report after each entry, and again with a single one at the end.
func requireOutcome(t *testing.T, base states, prepare func(*journal.Journal), sent entries, want states) {
	t.Helper()
	for _, size := range []int{1, len(sent)} {
		j, stored := journal.New(&records.Snapshot{Resources: base}), changed{}
		store := func() {
			for urn, now := range j.Changes().Resources {
				stored[urn] = journal.Resource{States: now.States, Pending: now.Pending}
			}
			maps.DeleteFunc(stored, func(_ resource.URN, r journal.Resource) bool { return len(r.States)+len(r.Pending) == 0 })
		}
		store()
		if prepare != nil {
			prepare(j)
		}
		for batch := range slices.Chunk(sent, size) {
			add(t, j, batch...)
			store()
		}
		require.Equal(t, want, all(j), "in batches of %d", size)
		require.Equal(t, journal.ByURN(&records.Snapshot{Resources: want}), stored, "in batches of %d", size)
	}
}

package journal_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

func TestEachStepLeavesTheStatesThatItDoesInPulumi(t *testing.T) {
	a, b, b2, c := queue("a", "a1"), queue("b", "b1"), queue("b", "b2"), queue("c", "c1")
	editedB, doomedB := queue("b", "b1", edited), queue("b", "b1", doomed)
	failure := func(state *records.State, fields ...field) *journal.Entry {
		return entry(apitype.JournalEntryKindFailure, 1, state, fields...)
	}
	for name, test := range map[string]struct {
		sent entries
		want states
	}{
		"a create comes before the base": {entries{begin(1, creating, queue("c", "")), success(1, c)}, states{c, a, b}},
		"results are in the order in which they end": {
			entries{begin(1, creating, c), begin(2, updating, b), success(2, editedB, removeOld(1)), success(1, c)}, states{editedB, c, a}},
		"a delete removes only its state":     {entries{begin(1, deleting, a), success(1, nil, removeOld(0))}, states{b}},
		"a delete shifts no index":            {entries{success(1, nil, removeOld(0)), success(2, nil, removeOld(1))}, nil},
		"a result can be deleted":             {entries{success(7, c), success(8, nil, removeNew(7))}, states{a, b}},
		"a failed create adds nothing":        {entries{begin(1, creating, c), failure(c)}, states{a, b}},
		"a failed update keeps the old state": {entries{begin(1, updating, editedB), failure(editedB, removeOld(1))}, states{a, b}},
		"a failed replacement flags nothing":  {entries{begin(1, creating, b2), failure(b2, deleteOld(1))}, states{a, b}},
		"a failed delete keeps its state":     {entries{begin(1, deleting, b), failure(nil)}, states{a, b}},
		"a replaced state awaits deletion":    {entries{success(1, b2, deleteOld(1))}, states{b2, a, doomedB}},
		"a replaced result awaits deletion":   {entries{success(7, b, removeOld(1)), success(8, b2, deleteNew(7))}, states{doomedB, b2, a}},
		"deleting the replaced state keeps the new one": {
			entries{success(1, b2, deleteOld(1)), begin(2, deleting, doomedB), success(2, nil, removeOld(1))}, states{b2, a}},
		"a state that is deleted first is pending replacement": {
			entries{success(1, nil, pendingOld(1))}, states{a, queue("b", "b1", pendingReplacement)}},
		"a result that is deleted first is pending replacement": {
			entries{success(7, b, removeOld(1)), success(8, nil, pendingNew(7))}, states{queue("b", "b1", pendingReplacement), a}},
		"the replacement ends the wait":          {entries{success(1, nil, pendingOld(1)), success(2, b2, removeOld(1))}, states{b2, a}},
		"a refresh changes a state in place":     {entries{refreshed(editedB, removeOld(1))}, states{a, editedB}},
		"a refresh removes what is gone":         {entries{refreshed(nil, removeOld(0))}, states{b}},
		"outputs change a result in place":       {entries{success(7, b, removeOld(1)), success(8, c), outputs(editedB, removeNew(7))}, states{editedB, c, a}},
		"outputs with no state remove nothing":   {entries{outputs(nil, removeOld(1))}, states{a, b}},
		"outputs do not revive a deleted state":  {entries{success(1, nil, removeOld(1)), outputs(editedB, removeOld(1))}, states{a}},
		"indexes refer to a rebuilt base":        {entries{refreshed(nil, removeOld(0)), rebuilt(), success(1, editedB, removeOld(0))}, states{editedB}},
		"a rebuilt base starts with the results": {entries{success(1, c), rebuilt(), success(2, nil, removeOld(1))}, states{c, b}},
		"indexes refer to a written base": {
			entries{write(&records.Snapshot{Resources: states{c, b}}), success(1, nil, removeOld(1))}, states{c}},
		"indexes refer to a migrated base": {
			entries{migration(states{c}, fromBase(1), fromEntry(0)), success(1, editedB, removeOld(0))}, states{editedB, c}},
	} {
		t.Run(name, func(t *testing.T) { requireOutcome(t, states{a, b}, nil, test.sent, test.want) })
	}
	require.Equal(t, queue("b", "b1"), b, "the caller's states are shared, so a flag is set on a copy")
}

func TestAStateWhoseObjectIsGoneIsNeverFlagged(t *testing.T) {
	gone, there, again := queue("a", "gone"), queue("b", "there"), queue("a", "again")
	prepare := func(j *journal.Journal) { j.IsRecreated = func(s *records.State) bool { return s.ID == "gone" } }
	for name, test := range map[string]struct {
		sent entries
		want states
	}{
		"it goes once its replacement exists": {entries{success(1, again, deleteOld(0))}, states{again, there}},
		"the delete that follows removes nothing else": {
			entries{success(1, again, deleteOld(0)), success(2, nil, removeOld(0))}, states{again, there}},
		"it stays as it is when deleted first": {entries{success(1, nil, pendingOld(0))}, states{gone, there}},
		"another state still awaits deletion": {
			entries{success(1, queue("b", "new"), deleteOld(1))}, states{queue("b", "new"), gone, queue("b", "there", doomed)}},
		"another state is still pending replacement": {
			entries{success(1, nil, pendingOld(1))}, states{gone, queue("b", "there", pendingReplacement)}},
	} {
		t.Run(name, func(t *testing.T) { requireOutcome(t, states{gone, there}, prepare, test.sent, test.want) })
	}
}

func TestAnEntryThatIsRejectedChangesNothing(t *testing.T) {
	a, b, c := queue("a", "a1"), queue("b", "b1"), queue("c", "c1")
	patched := func(index, operation int64) *journal.Entry {
		e := migration(nil, fromBase(0))
		e.BaseStatePatches = []journal.BasePatch{{Index: index, State: queue("a", "a1", edited)}}
		e.NewStatePatches = []journal.NewPatch{{OperationID: operation, State: queue("b", "b1", edited)}}
		return e
	}
	for name, e := range map[string]*journal.Entry{
		"an index past the base":            success(2, c, removeOld(1)),
		"a negative index":                  success(2, c, removeOld(-1)),
		"an operation with no result":       success(2, c, removeNew(2)),
		"a bad state to delete":             success(2, c, removeOld(0), deleteOld(1)),
		"a bad state to replace":            success(2, c, removeOld(0), pendingNew(9)),
		"a refresh of no state":             entry(apitype.JournalEntryKindRefreshSuccess, 2, nil, removeOld(1)),
		"outputs of no state":               outputs(c, removeNew(9)),
		"a write with no snapshot":          write(nil),
		"no extension":                      entry(apitype.JournalEntryKindExtensionParameterize, 0, nil),
		"an unknown kind":                   entry(99, 2, c, removeOld(0)),
		"a patch past the base":             patched(1, 1),
		"a patch of no result":              patched(0, 9),
		"a layout past the base":            migration(nil, fromBase(1)),
		"a layout before the base":          migration(nil, fromBase(-1)),
		"a layout past the entry's states":  migration(states{c}, fromEntry(1)),
		"a layout before them":              migration(states{c}, fromEntry(-1)),
		"a layout that places a base twice": migration(nil, fromBase(0), fromBase(0)),
		"a layout item that names nothing":  migration(nil, apitype.JournalLayoutItem{}),
		"a layout item that names two":      migration(states{c}, apitype.JournalLayoutItem{BaseIndex: new(int64(0)), StateIndex: new(int64(0))}),
	} {
		t.Run(name, func(t *testing.T) {
			j := start(a)
			add(t, j, success(1, b), begin(2, creating, c))
			j.Changes()
			e.SequenceID = 42
			require.ErrorContains(t, j.Add(e), "journal entry 42")
			require.Equal(t, states{b, a}, all(j))
			require.Equal(t, journal.Changes{Resources: changed{}}, j.Changes())
		})
	}
}

func TestARebuiltBaseForgetsTheOperationsBeforeIt(t *testing.T) {
	j := start()
	add(t, j, success(1, queue("a", "1")), rebuilt())
	require.Error(t, j.Add(success(2, nil, removeNew(1))))
	require.Equal(t, []journal.Listed{{State: queue("a", "1")}}, j.All())
}

func TestAMigrationPatchesByTheOldIndexesAndReportsWhatMoved(t *testing.T) {
	j := start(queue("old", "1"), queue("kept", "2"), queue("dropped", "3"))
	add(t, j, success(7, queue("result", "4")))
	j.Changes()
	moved, fresh, kept, result := queue("new", "1"), queue("fresh", "5"), queue("kept", "2", edited), queue("result", "4", edited)
	e := migration(states{moved, fresh}, fromBase(1), fromEntry(1), fromEntry(0))
	e.BaseStatePatches = []journal.BasePatch{{Index: 1, State: kept}}
	e.NewStatePatches = []journal.NewPatch{{OperationID: 7, State: result}}
	add(t, j, e)
	require.Equal(t, states{result, kept, fresh, moved}, all(j))
	require.Equal(t, changed{
		urn("old"): {}, urn("dropped"): {}, urn("new"): {States: states{moved}, MovedFrom: urns{urn("old")}},
		urn("fresh"): {States: states{fresh}}, urn("kept"): {States: states{kept}}, urn("result"): {States: states{result}},
	}, j.Changes().Resources)
}

func TestAMigrationSeesNoMoveInAnEmptyIDOrAnUnchangedURN(t *testing.T) {
	for name, test := range map[string]struct{ base, inserted states }{
		"no ID":                    {states{stateAt(urn("old"), "")}, states{stateAt(urn("new"), "")}},
		"its own URN comes second": {states{queue("old", "1"), queue("new", "1")}, states{queue("new", "1")}},
		"its own URN comes first":  {states{queue("new", "1"), queue("old", "1")}, states{queue("new", "1")}},
	} {
		j := start(test.base...)
		add(t, j, migration(test.inserted, fromEntry(0)))
		require.Equal(t, journal.Resource{States: test.inserted}, j.Changes().Resources[urn("new")], name)
	}
}

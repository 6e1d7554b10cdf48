package journal_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

func TestTheFirstReportHasEverythingAndLaterOnesOnlyWhatWasTouched(t *testing.T) {
	a, b := queue("a", "1"), queue("b", "2")
	j := journal.New(&records.Snapshot{Resources: states{a, b}, Features: []string{"f"}})
	require.Equal(t, journal.Changes{
		Resources: changed{a.URN: {States: states{a}}, b.URN: {States: states{b}}}, Extras: &records.Snapshot{Features: []string{"f"}},
	}, j.Changes())

	add(t, j, entry(apitype.JournalEntryKindBegin, 1, nil), entry(apitype.JournalEntryKindSecretsManager, 0, nil))
	require.Equal(t, journal.Changes{Resources: changed{}}, j.Changes())

	add(t, j, success(2, nil, removeOld(1)))
	require.Equal(t, journal.Changes{Resources: changed{b.URN: {}}}, j.Changes())
}

func TestAnOperationIsPendingUntilItEnds(t *testing.T) {
	a := queue("a", "1")
	for name, end := range map[string]func(*journal.Journal){
		"it succeeds":     func(j *journal.Journal) { add(t, j, success(1, a, removeOld(0))) },
		"it fails":        func(j *journal.Journal) { add(t, j, entry(apitype.JournalEntryKindFailure, 1, nil)) },
		"it is abandoned": func(j *journal.Journal) { j.Abandon(1) },
	} {
		j, update, removal := start(a), begin(1, updating, a), begin(2, deleting, queue("a", "0", doomed))
		add(t, j, removal, update)
		j.Abandon(3)
		require.Equal(t, changed{a.URN: {States: states{a}, Pending: []records.Operation{*update.Operation, *removal.Operation}}}, j.Changes().Resources, name)
		end(j)
		require.Equal(t, changed{a.URN: {States: states{a}, Pending: []records.Operation{*removal.Operation}}}, j.Changes().Resources, name)
	}
}

func TestOnlyAnOperationThatMayChangeACloudIsPending(t *testing.T) {
	for name, test := range map[string]struct {
		entry *journal.Entry
		want  int
	}{
		"a create":    {begin(1, creating, queue("a", "")), 1},
		"an import":   {begin(1, "importing", queue("a", "1")), 1},
		"a read":      {begin(1, apitype.OperationTypeReading, queue("a", "1")), 0},
		"a component": {begin(1, creating, stateAt(prefix+"x:x:Group::a", "")), 0},
		"a provider":  {begin(1, creating, stateAt(prefix+"pulumi:providers:aws::a", "1")), 0},
	} {
		j := start()
		add(t, j, test.entry)
		require.Len(t, j.Changes().Resources[test.entry.Operation.Resource.URN].Pending, test.want, name)
	}
}

func TestAnEarlierUpdatesCreateStaysPendingUntilItIsClosed(t *testing.T) {
	create := func(name string) []records.Operation {
		return []records.Operation{{Type: creating, Resource: queue(name, ""), Run: "earlier"}}
	}
	j := journal.New(&records.Snapshot{Pending: []records.Operation{create("a")[0], create("b")[0], {Type: deleting, Resource: queue("c", "1")}}})
	require.Equal(t, changed{urn("a"): {Pending: create("a")}, urn("b"): {Pending: create("b")}, urn("c"): {}}, j.Changes().Resources)

	a, open := queue("a", "1"), begin(2, creating, queue("a", ""))
	add(t, j, rebuilt(), begin(1, creating, queue("a", "")), success(1, a))
	require.Equal(t, journal.Resource{States: states{a}, Pending: create("a")}, j.Changes().Resources[a.URN], "another create does not account for it")

	add(t, j, open)
	j.Changes()
	j.CloseCreates(a.URN)
	require.Equal(t, changed{a.URN: {States: states{a}, Pending: []records.Operation{*open.Operation}}}, j.Changes().Resources)

	add(t, j, success(3, queue("b", "2")))
	require.Equal(t, create("b"), j.Changes().Resources[urn("b")].Pending)
}

func TestACreateThatIsOpenStaysPendingWhenTheBaseIsRebuilt(t *testing.T) {
	j, create := start(), begin(1, creating, queue("a", ""))
	add(t, j, create, rebuilt())
	require.Equal(t, changed{urn("a"): {Pending: []records.Operation{*create.Operation}}}, j.Changes().Resources)
}

func TestARenameIsReportedOnceAsAMove(t *testing.T) {
	old, renamed, alias := urn("old"), urn("new"), aliasOf(urn("old"))
	for name, test := range map[string]struct {
		base  states
		entry *journal.Entry
		want  states
	}{
		"an update":     {states{queue("old", "1")}, success(1, queue("new", "1", alias), removeOld(0)), states{queue("new", "1")}},
		"a replacement": {states{queue("old", "1")}, success(1, queue("new", "2", alias), deleteOld(0)), states{queue("new", "2"), queue("new", "1", doomed)}},
		"two states": {
			states{queue("old", "1"), queue("old", "0", doomed)}, success(1, queue("new", "1", alias), removeOld(0)),
			states{queue("new", "1"), queue("new", "0", doomed)}},
	} {
		t.Run(name, func(t *testing.T) {
			j := start(test.base...)
			add(t, j, test.entry)
			require.Equal(t, renamed, j.CurrentURN(old))
			require.Equal(t, renamed, j.CurrentURN(renamed))
			require.Empty(t, j.States(old))
			require.Equal(t, changed{old: {}, renamed: {States: test.want, MovedFrom: urns{old}}}, j.Changes().Resources)

			add(t, j, outputs(test.entry.State, removeNew(1)))
			require.Equal(t, changed{renamed: {States: test.want}}, j.Changes().Resources)
		})
	}
}

func TestAResourcesLiveStateComesFirst(t *testing.T) {
	first, second, live := queue("a", "1", doomed), queue("a", "2", doomed), queue("a", "3")
	pending := []records.Operation{{Type: creating, Resource: queue("b", "")}}
	snapshot := &records.Snapshot{Resources: states{first, live, second}, Pending: pending}
	require.Equal(t, changed{urn("a"): {States: states{live, first, second}}, urn("b"): {Pending: pending}}, journal.ByURN(snapshot))

	j := journal.New(snapshot)
	add(t, j, refreshed(first, removeOld(0)))
	require.Equal(t, states{live, first, second}, j.States(urn("a")))
}

func TestOnlyTheResultOfAStepOtherThanARefreshIsRegistered(t *testing.T) {
	same, moved, inPlace, waiting := queue("same", "1"), queue("moved", "2"), queue("in-place", "3"), queue("waiting", "4")
	j := start(waiting, inPlace, moved, same)
	add(t, j, success(1, same, removeOld(3)), success(2, moved, removeOld(2), isRefresh), refreshed(inPlace, removeOld(1)))
	require.Equal(t, []journal.Listed{{State: same, Registered: true}, {State: moved}, {State: waiting}, {State: inPlace}}, j.All())
}

func snippetsAbout(name string) []records.Snippet {
	return []records.Snippet{{SnippetV1: apitype.SnippetV1{UUID: "s", References: map[string]string{"q": string(urn(name))}}}}
}

func TestSnippetsAreReplacedWholeAndFollowAliases(t *testing.T) {
	j := startFrom(&records.Snapshot{Resources: states{queue("old", "1")}, Snippets: snippetsAbout("other")})
	add(t, j, entry(apitype.JournalEntryKindSnippets, 0, nil, func(e *journal.Entry) { e.Snippets = snippetsAbout("old") }))
	require.Equal(t, &records.Snapshot{Snippets: snippetsAbout("old")}, j.Changes().Extras)
	add(t, j, success(1, queue("new", "1", aliasOf(urn("old"))), removeOld(0)))
	require.Equal(t, &records.Snapshot{Snippets: snippetsAbout("new")}, j.Changes().Extras)
	add(t, j, entry(apitype.JournalEntryKindSnippets, 0, nil))
	require.Equal(t, &records.Snapshot{}, j.Changes().Extras)
}

func TestAnExtensionIsAddedToThoseOfTheBase(t *testing.T) {
	extension := func(ref apitype.ExtensionRef) *journal.Entry {
		return entry(apitype.JournalEntryKindExtensionParameterize, 0, nil, func(e *journal.Entry) { e.ExtensionRef, e.Extension = &ref, "sent" })
	}
	base := &records.Snapshot{Extensions: map[string]any{"a": "stored"}}
	j := startFrom(base)
	add(t, j, extension("a"), extension("b"))
	require.Equal(t, &records.Snapshot{Extensions: map[string]any{"a": "stored", "b": "sent"}}, j.Changes().Extras)
	require.Len(t, base.Extensions, 1, "the caller's snapshot is not changed")
}

func TestTheByteStringFeatureIsDeclaredOnceAndOutlivesAWrite(t *testing.T) {
	requiring := func(e *journal.Entry) { e.RequiresByteString = true }
	j, want := startFrom(&records.Snapshot{Features: []string{"f"}}), &records.Snapshot{Features: []string{"f", "byteString"}}
	add(t, j, success(1, queue("a", "1"), requiring), success(2, queue("b", "2"), requiring))
	require.Equal(t, want, j.Changes().Extras)
	add(t, j, write(&records.Snapshot{}))
	require.Equal(t, want, j.Changes().Extras)
}

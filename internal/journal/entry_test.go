package journal_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

func TestCheckAcceptsOnlyKnownVersionsAndKinds(t *testing.T) {
	ofVersion := func(version int) *journal.Entry {
		return success(1, nil, func(e *journal.Entry) { e.Version = version })
	}
	require.NoError(t, journal.Check(ofVersion(1)))
	require.NoError(t, journal.Check(ofVersion(journal.Version)))
	for name, e := range map[string]*journal.Entry{
		"no entry":        nil,
		"no version":      ofVersion(0),
		"a newer version": ofVersion(journal.Version + 1),
		"a negative kind": entry(-1, 1, nil),
		"a newer kind":    entry(apitype.JournalEntryKindStateMigration+1, 1, nil),
	} {
		require.ErrorContains(t, journal.Check(e), "upgrade plunge", name)
	}
}

func TestCheckGivesTheProblemOfAnEntryThatCouldNotBeRead(t *testing.T) {
	problem := errors.New("unreadable")
	require.ErrorIs(t, journal.Check(&journal.Entry{Problem: problem}), problem)
}

func TestEveryStateInAnEntryIsListedAndChecked(t *testing.T) {
	for place, holding := range map[string]func(*records.State) *journal.Entry{
		"result":    func(s *records.State) *journal.Entry { return success(1, s) },
		"operation": func(s *records.State) *journal.Entry { return begin(1, creating, s) },
		"snapshot":  func(s *records.State) *journal.Entry { return write(&records.Snapshot{Resources: states{s}}) },
		"snapshot's pending operation": func(s *records.State) *journal.Entry {
			return write(&records.Snapshot{Pending: []records.Operation{{Type: creating, Resource: s}}})
		},
		"migration": func(s *records.State) *journal.Entry { return migration(states{s}) },
		"base patch": func(s *records.State) *journal.Entry {
			e := migration(nil)
			e.BaseStatePatches = []journal.BasePatch{{State: s}}
			return e
		},
		"new patch": func(s *records.State) *journal.Entry {
			e := migration(nil)
			e.NewStatePatches = []journal.NewPatch{{State: s}}
			return e
		},
	} {
		t.Run(place, func(t *testing.T) {
			good := queue("a", "1")
			require.Len(t, holding(good).Carried(), 1)
			require.Same(t, good, holding(good).Carried()[0])
			require.NoError(t, journal.Check(holding(good)))
			require.Error(t, journal.Check(holding(queue("a", "1", func(s *records.State) { s.URN = "a" }))))
			require.Error(t, journal.Check(holding(queue("a", "1", func(s *records.State) { s.Type = "" }))))
			if place != "result" {
				require.Error(t, journal.Check(holding(nil)))
			}
		})
	}
}

func TestOnlyABeginWithAnOperationBegins(t *testing.T) {
	e := begin(1, creating, queue("a", ""))
	require.True(t, e.Begins())
	e.Kind = apitype.JournalEntryKindFailure
	require.False(t, e.Begins())
	require.False(t, entry(apitype.JournalEntryKindBegin, 1, nil).Begins())
}

func TestAStateKeepsTheFieldsOfANewerCLI(t *testing.T) {
	var e journal.Entry
	require.NoError(t, json.Unmarshal([]byte(`{"version": 1, "kind": 1, "operationID": 1, "removeOld": 0, "state": {
		"urn": "`+urn("b")+`", "type": "`+queueType+`", "custom": true, "id": "1", "aliases": ["`+urn("a")+`"], "future": 7}}`), &e))
	j := start(queue("a", "1"))
	add(t, j, &e)
	stored, err := json.Marshal(all(j))
	require.NoError(t, err)
	require.JSONEq(t, `[{"urn": "`+string(urn("b"))+`", "type": "`+queueType+`", "custom": true, "id": "1", "future": 7}]`, string(stored))
}

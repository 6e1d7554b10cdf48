package journal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
)

// Index 0 is always the bystander's, as it might be if the missed entry had rebuilt the base.
func TestAfterAMissedEntryAResultGoesByURNAndID(t *testing.T) {
	bystander, live := queue("bystander", "live"), queue("a", "live")
	first, second := queue("a", "first", doomed), queue("a", "second", doomed)
	next, other, wrong := queue("a", "next"), queue("other", "1"), removeOld(0)
	for name, test := range map[string]struct {
		sent entries
		want states
	}{
		"an update may change the ID":  {entries{success(1, next, wrong)}, states{next, bystander, first, second}},
		"a position need not exist":    {entries{success(1, next, removeNew(9))}, states{next, bystander, first, second}},
		"a create replaces nothing":    {entries{success(1, other)}, states{other, bystander, first, second, live}},
		"an unknown resource is added": {entries{success(1, other, wrong)}, states{other, bystander, first, second, live}},
		"a rename goes by its alias": {
			entries{success(1, queue("b", "live", aliasOf(urn("a"))), wrong)},
			states{queue("b", "live"), bystander, queue("b", "first", doomed), queue("b", "second", doomed)}},
		"a replacement flags the live state": {
			entries{success(1, next, deleteOld(0))}, states{next, bystander, first, second, queue("a", "live", doomed)}},
		"a delete before a replacement flags the live state": {
			entries{begin(1, deleting, live), success(1, nil, pendingOld(0))},
			states{bystander, first, second, queue("a", "live", pendingReplacement)}},
		"a delete of the live state": {entries{begin(1, deleting, live), success(1, nil, wrong)}, states{bystander, first, second}},
		"a delete of a replaced one": {entries{begin(1, deleting, second), success(1, nil, wrong)}, states{bystander, first, live}},
		"a delete of another object": {entries{begin(1, deleting, next), success(1, nil, wrong)}, states{bystander, first, second, live}},
		"a delete of a replaced state with the live one's ID": {
			entries{begin(1, deleting, queue("a", "live", doomed)), success(1, nil, wrong)}, states{bystander, first, second, live}},
		"a refresh of a replaced state": {
			entries{refreshed(queue("a", "second", doomed, edited), wrong)}, states{bystander, first, queue("a", "second", doomed, edited), live}},
		"outputs find a result": {
			entries{success(1, other), outputs(queue("other", "1", edited), wrong)}, states{queue("other", "1", edited), bystander, first, second, live}},
	} {
		t.Run(name, func(t *testing.T) {
			requireOutcome(t, states{bystander, first, second, live}, (*journal.Journal).MissEntry, test.sent, test.want)
		})
	}
}

func TestAfterAMissedEntryARenamedStateIsFoundUnderEitherURN(t *testing.T) {
	for _, name := range []string{"old", "new"} {
		j := start(queue("old", "1"))
		add(t, j, success(1, queue("new", "2", aliasOf(urn("old"))), deleteOld(0)))
		j.MissEntry()
		add(t, j, begin(2, deleting, queue(name, "1", doomed)), success(2, nil, removeNew(1)))
		require.Equal(t, states{queue("new", "2")}, all(j), name)
	}
}

func TestAfterAMissedEntryOneThatHasOnlyPositionsIsRejected(t *testing.T) {
	for name, e := range map[string]*journal.Entry{
		"a delete whose begin was missed": success(1, nil, removeOld(0)),
		"a refresh that found nothing":    refreshed(nil, removeOld(0)),
		"a migration":                     migration(states{queue("b", "1")}, fromEntry(0)),
	} {
		j := start(queue("a", "1"))
		j.MissEntry()
		require.ErrorContains(t, j.Add(e), "an earlier entry was rejected", name)
		require.Equal(t, states{queue("a", "1")}, all(j), name)
	}
}

func TestARejectedResultCanBeAddedAgainByIdentity(t *testing.T) {
	j, result := start(queue("a", "1")), success(1, queue("a", "2"), deleteOld(5))
	require.Error(t, j.Add(result))
	j.MissEntry()
	add(t, j, result)
	require.Equal(t, states{queue("a", "2"), queue("a", "1", doomed)}, all(j))
	require.Equal(t, success(1, queue("a", "2"), deleteOld(5)), result, "the caller's entry is not changed")
}

package backend

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func TestAnUpdateBeginsWithTheStackItsStateAndTheJobsToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		c.ok("PATCH", devPath+"/tags", stacks.Tags{"team": "shop"})
		begun := ask[apitype.BeginUpdateResponse](c, "POST", devPath+"/begin-update", updateRequest())
		require.Equal(t, apitype.Stack{OrgName: "organization", ProjectName: "shop", StackName: "dev", Tags: stacks.Tags{"team": "shop"}}, begun.Stack)
		base, err := records.ParseDeployment(*begun.Deployment)
		require.NoError(t, err)
		require.Len(t, base.Resources, 1)
		require.Equal(t, state("old").URN, base.Resources[0].URN)

		require.Equal(t, token, begun.Token)
		require.Equal(t, token, ask[apitype.RenewUpdateLeaseResponse](c, "POST", devPath+"/update/"+begun.UpdateID+"/renew_lease", "{}").Token)
	})
}

func TestTheJournalsVersionIsTheNewestThatBothSidesKnow(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for offered, want := range map[int64]int64{1: 1, journal.Version + 1: journal.Version} {
			request := updateRequest()
			request.JournalVersion = offered
			require.Equal(t, want, ask[apitype.BeginUpdateResponse](w.cli(), "POST", devPath+"/begin-update", request).JournalVersion)
		}
	})
}

func TestAResultIsStoredBeforeItIsAcknowledged(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		update := c.start(updateRequest())
		c.ok("PATCH", update+"/journalentries", batch(begin(1, creating, "new")))
		require.True(t, ask[protocol.Receipt](c, "PATCH", update+"/journalentries", batch(success(1, "new"))).Stored)
		require.ElementsMatch(t, []string{"old", "new"}, w.stored())
		c.ok("POST", update+"/complete", engineSucceeded)
		c.ended()
		require.Equal(t, []Change{stepChange("create", "new", Succeeded)}, c.changes)
	})
}

func TestABatchThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		update := c.start(updateRequest())
		c.ok("PATCH", update+"/journalentries", batch(begin(1, creating, "made")))
		w.isDown.Store(true)
		require.Contains(t, c.fails(424, "PATCH", update+"/journalentries", batch(success(1, "made"), begin(2, creating, "next"))), errOutage.Error())
		c.fails(424, "POST", update+"/complete", engineSucceeded)
		c.ended()
		// The first step has taken effect all the same, and the second has never started.
		require.Equal(t, []Change{stepChange("create", "made", Succeeded)}, c.changes)
	})
}

func TestAnEntryThatCannotBeReadCostsNoResultBesideIt(t *testing.T) {
	for name, unreadable := range map[string]string{
		"a field of another type": `{"version":1,"kind":1,"sequenceID":7,"state":"text"}`,
		"a newer version":         `{"version":99,"kind":1,"sequenceID":7}`,
		"a begin of no resource":  `{"version":1,"kind":0,"sequenceID":7,"operation":{"type":"creating"}}`,
		"no object":               `7`,
		"null":                    `null`,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.cli()
				update := c.start(updateRequest())
				c.ok("PATCH", update+"/journalentries", batch(begin(1, creating, "before"), begin(2, creating, "after")))
				c.fails(424, "PATCH", update+"/journalentries", batch(success(1, "before"), json.RawMessage(unreadable), success(2, "after")))
				require.ElementsMatch(t, []string{"old", "before", "after"}, w.stored())
				c.fails(424, "POST", update+"/complete", engineSucceeded)
			})
		})
	}
}

func TestARequestThatCannotBeReadFailsItsUpdateAndLaterResultsAreStillStored(t *testing.T) {
	for name, lost := range map[string]struct {
		method, path, body string
		status             int
	}{
		"entries cut short":      {"PATCH", "/journalentries", `{"entries":[`, 400},
		"entries past the limit": {"PATCH", "/journalentries", tooDeep, 413},
		"events cut short":       {"POST", "/events/batch", `{"events":[`, 400},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.cli()
				update := c.start(updateRequest())
				c.ok("PATCH", update+"/journalentries", batch(begin(1, creating, "running")))
				c.fails(lost.status, lost.method, update+lost.path, lost.body)

				c.fails(lost.status, "PATCH", update+"/journalentries", batch(begin(2, deleting, "old")))
				require.False(t, ask[protocol.Receipt](c, "PATCH", update+"/journalentries", batch(success(1, "running"))).Stored)
				require.Contains(t, c.fails(lost.status, "POST", update+"/complete", engineSucceeded), "read the request")
				require.ElementsMatch(t, []string{"old", "running"}, w.stored())
			})
		})
	}
}

func TestOneProcessCannotSendEntriesToTheUpdateOfAnother(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		update := w.cli().start(updateRequest())
		before := w.store.Writes()
		w.cli().fails(404, "PATCH", update+"/journalentries", batch(begin(1, deleting, "old")))
		require.Equal(t, before, w.store.Writes())
	})
}

func TestTheEnginesEventsAndStatusReachTheUpdate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, counts := w.cli(), map[apitype.OpType]int{apitype.OpSame: 1}
		update := c.start(updateRequest())
		c.ok("POST", update+"/events/batch", apitype.EngineEventBatch{Events: []apitype.EngineEvent{{SummaryEvent: &apitype.SummaryEvent{ResourceChanges: counts}}}})
		c.ok("POST", update+"/complete", apitype.CompleteUpdateRequest{Status: apitype.UpdateStatusFailed})
		last := ask[apitype.GetHistoryResponse](c, "GET", devPath+"/updates", nil).Updates[0]
		require.Equal(t, counts, last.ResourceChanges)
		require.Equal(t, apitype.FailedResult, last.Result)
	})
}

func TestOnlyAReplyThatTheEngineDoesNotWaitForIsDelayed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		update := c.start(updateRequest())
		took := func(entries ...any) time.Duration {
			start := time.Now()
			c.ok("PATCH", update+"/journalentries", batch(entries...))
			return time.Since(start)
		}
		unchanged := success(1, "old")
		unchanged.RemoveOld = new(int64(0))
		require.Positive(t, took(entry(apitype.JournalEntryKindBegin, 1, nil), unchanged))
		require.Zero(t, took(begin(2, creating, "new")))
		require.Zero(t, took(success(2, "new")))
	})
}

package run

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func TestARunUsesTheNewestJournalThatBothSidesKnow(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		begin := request(apitype.UpdateUpdate)
		for offered, want := range map[int64]int64{1: 1, journal.Version + 1: journal.Version} {
			begin.JournalVersion = offered
			require.Equal(t, want, w.cli(unmarked).startWith(begin).JournalVersion)
		}
		begin.JournalVersion = 0
		_, _, err := w.cli(unmarked).Begin(t.Context(), dev, begin)
		require.True(t, refusal.Is(err, refusal.UnsupportedCLI), "%v", err)
	})
}

func TestARunIsFoundOnlyByItsOwnID(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		process := w.cli(unmarked)
		r := process.start(apitype.UpdateUpdate)
		found, err := process.Find(r.ID())
		require.NoError(t, err)
		require.Same(t, r, found)
		_, err = process.Find("other")
		require.ErrorIs(t, err, stacks.ErrNotFound)
	})
}

func TestOnlyAPreviewsOwnUpdateStartsFromTheStateThatItRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		next  apitype.BeginUpdateRequest
		isOwn bool
	}{
		"its update":      {next: request(apitype.UpdateUpdate), isOwn: true},
		"another command": {next: request(apitype.DestroyUpdate)},
		"another preview": {next: previewOfUp()},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(unmarked)
				require.NoError(t, complete(process.startWith(previewOfUp())))
				w.create(queue("meanwhile", "id-meanwhile"))

				r := process.startWith(c.next)
				require.Equal(t, c.isOwn, *position(r, "meanwhile") < 0)
				require.NoError(t, complete(r))
				require.Equal(t, []resource.ID{"id-meanwhile"}, w.storedIDs("meanwhile"))
				require.GreaterOrEqual(t, *position(process.start(apitype.UpdateUpdate), "meanwhile"), int64(0), "a preview serves one update")
			})
		})
	}
}

func TestAHoldRefusesEveryRunThatWouldChangeTheStackExceptItsRepair(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request  apitype.BeginUpdateRequest
		settings protocol.Settings
		// warning is empty for a run that is refused.
		warning string
	}{
		"an update":                {request: request(apitype.UpdateUpdate)},
		"the preview of an update": {request: previewOfUp(), settings: protocol.Settings{Applies: true}},
		"a preview alone":          {request: request(apitype.PreviewUpdate), warning: "plunge unhold"},
		"the repair":               {request: request(apitype.UpdateUpdate), settings: protocol.Settings{DuringHold: "a restore"}, warning: "the hold stands"},
		"another repair":           {request: request(apitype.UpdateUpdate), settings: protocol.Settings{DuringHold: "a move"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				_, _, err := lease.PlaceHold(t.Context(), diy.New(w.store).Records(), dev, records.Hold{Reason: "a restore", Since: time.Now()})
				require.NoError(t, err)
				process := w.cli(c.settings)
				r, _, err := process.Begin(t.Context(), dev, c.request)
				if c.warning == "" {
					require.True(t, refusal.Is(err, refusal.StackHeld), "%v", err)
					require.ErrorContains(t, err, "PLUNGE_DURING_HOLD='a restore'")
					return
				}
				require.NoError(t, err)
				require.Contains(t, process.warnings(), c.warning)
				if !r.update.Command.IsPreview {
					w.send(r, w.success(1, queue("repaired", "id-repaired")))
					require.NotNil(t, w.record("repaired"))
				}
			})
		})
	}
}

func TestASavedPlanIsRefusedWithEachRecordThatHasChangedSince(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		planner := w.cli(protocol.Settings{NoMarkers: true, SavesPlan: true})
		require.NoError(t, complete(planner.start(apitype.PreviewUpdate)))
		plan := planner.outcome().Plan

		misplaced := *plan
		misplaced.Stack.Name = "prod"
		_, _, err := w.cli(protocol.Settings{Plan: &misplaced}).Begin(t.Context(), dev, request(apitype.UpdateUpdate))
		require.True(t, refusal.Is(err, refusal.PlanMoved), "%v", err)

		// The plan's own preview passes. The records change while its prompt is open.
		process := w.cli(protocol.Settings{NoMarkers: true, Plan: plan, PlanFile: "plan.json"})
		require.NoError(t, complete(process.startWith(previewOfUp())))
		other := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(other, w.successOver(position(other, "a"), 1, queue("a", "id-changed")), w.successOver(position(other, "b"), 2, nil), w.success(3, queue("c", "id-c")))
		require.NoError(t, complete(other))

		_, _, err = process.Begin(t.Context(), dev, request(apitype.UpdateUpdate))
		var moved *refusal.Error
		require.ErrorAs(t, err, &moved)
		require.Equal(t, refusal.PlanMoved, moved.Name)
		require.Contains(t, moved.Fix, "--save-plan plan.json")
		changes := map[string]string{}
		for _, item := range moved.Items {
			changes[item.Facts[1].Value] = item.Facts[0].Value
		}
		key := func(name string) string { return dev.Key(records.KindResource, string(queueURN(name))) }
		require.Equal(t, map[string]string{key("a"): "moved", key("b"): "went", key("c"): "appeared"}, changes)
	})
}

// The 3 seconds are those of docs/how-it-works.md, under "Delete vetting".
func TestOneListingOfOtherRunsChangesServesForThreeSeconds(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		changed := func() []resource.URN {
			byURN, err := r.changedByOthers(t.Context())
			require.NoError(t, err)
			return slices.Sorted(maps.Keys(byURN))
		}
		w.send(r, w.success(1, queue("ours", "id-ours")))
		require.Empty(t, changed())
		w.create(queue("theirs", "id-theirs"))
		time.Sleep(2 * time.Second)
		require.Empty(t, changed())
		time.Sleep(time.Second)
		require.Equal(t, []resource.URN{queueURN("theirs")}, changed())
	})
}

func TestAResultThatCouldNotBeWrittenIsTriedAgainAndThenGivenToTheJob(t *testing.T) {
	t.Parallel()
	for name, comesBack := range map[string]bool{"the store comes back": true, "the store stays away": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(unmarked)
				r := process.start(apitype.UpdateUpdate)
				w.send(r, w.begin(1, creating, queue("new", "")))
				w.failWritesOf("new")
				require.ErrorIs(t, w.reply(r, w.success(1, queue("new", "id-new"))), errOutage)
				if comesBack {
					w.failing.Store(nil)
				}
				require.ErrorIs(t, complete(r), errOutage)

				told := process.outcome()
				if comesBack {
					require.Equal(t, []resource.ID{"id-new"}, w.storedIDs("new"))
					require.Empty(t, told.Unstored)
					return
				}
				require.Contains(t, told.Failure, string(queueURN("new"))+"\n    id: id-new")
				require.Len(t, told.Unstored, 1)
				require.Equal(t, dev, told.Unstored[0].Stack)
				require.Empty(t, told.Warnings, "the result is saved, so nobody has to look for the object")

				require.ErrorIs(t, complete(r), errOutage)
				require.Len(t, process.outcome().Unstored, 1, "a run completes only once")
			})
		})
	}
}

func TestClosingEndsARunThatTheCLIDidNotComplete(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		process := w.cli(unmarked)
		w.send(process.start(apitype.UpdateUpdate), w.begin(1, creating, queue("new", "")))
		process.Close(t.Context())

		holders, err := lease.Leaseholders(t.Context(), diy.New(w.store).Records(), dev)
		require.NoError(t, err)
		require.Empty(t, holders)
		require.Len(t, w.record("new").Pending, 1)
		require.Contains(t, process.warnings(), string(queueURN("new")))
		require.Equal(t, apitype.FailedResult, process.LastUpdate(dev).Result)
	})
}

func TestTheLastUpdateIsTheJobsLatestAndNeverAPreview(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		process := w.cli(unmarked)
		requireLast := func(kind apitype.UpdateKind, result apitype.UpdateResult) {
			t.Helper()
			last := process.LastUpdate(dev)
			require.Equal(t, kind, last.Kind)
			require.Equal(t, result, last.Result)
		}
		earlier := apitype.UpdateInfo{Kind: apitype.DestroyUpdate, Result: apitype.SucceededResult}
		process.History.Updates = []protocol.PastUpdate{{Stack: dev, Info: earlier}}
		require.NoError(t, complete(process.start(apitype.PreviewUpdate)))
		requireLast(apitype.DestroyUpdate, apitype.SucceededResult)

		require.NoError(t, complete(process.start(apitype.RefreshUpdate)))
		requireLast(apitype.RefreshUpdate, apitype.SucceededResult)

		// The engine can report success after plunge has refused one of its calls.
		r := process.start(apitype.UpdateUpdate)
		r.update.Refused.Store(refused("a call"))
		require.Error(t, complete(r))
		requireLast(apitype.UpdateUpdate, apitype.FailedResult)

		require.Nil(t, process.LastUpdate(records.Stack{Project: "shop", Name: "prod"}))
	})
}

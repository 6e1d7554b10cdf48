package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// stateAt returns the resources that an export gives for a point, in a form that can be compared.
func stateAt(store *memstore.Store, point protocol.Point) ([]string, error) {
	commands := newSession(store, protocol.Settings{At: point}).Stacks
	export := commands.ExportEarlier
	if point.IsZero() {
		export = commands.Export
	}
	snapshot, err := export(context.Background(), stack)
	if err != nil {
		return nil, err
	}
	snapshot.Pending = nil
	return contents(convert[*apitype.DeploymentV3](snapshot)), nil
}

func mustBeAt(t *testing.T, store *memstore.Store, point protocol.Point) []string {
	t.Helper()
	state, err := stateAt(store, point)
	require.NoError(t, err, "%s", point)
	return state
}

func restoreWith(s *session.Session, point protocol.Point) (report.Restore, error) {
	request := protocol.RestoreRequest{Stack: stack, To: point}
	plan, err := s.Stacks.Restore(context.Background(), request)
	if request.Confirmed = plan.Digest; err != nil {
		return plan, err
	}
	return s.Stacks.Restore(context.Background(), request)
}

func mustRestore(t *testing.T, store *memstore.Store, point protocol.Point) report.Restore {
	t.Helper()
	done, err := restoreWith(sessionOn(store), point)
	require.NoError(t, err, "%s", point)
	return done
}

func runsOf(t *testing.T, store *memstore.Store) []report.LoggedRun {
	t.Helper()
	listed, err := sessionOn(store).Stacks.Log(t.Context(), protocol.LogRequest{Stack: stack, WithChanges: true})
	require.NoError(t, err)
	return listed.Runs
}

func lastRun(t *testing.T, store *memstore.Store) protocol.Point {
	return protocol.Point{Run: runsOf(t, store)[0].Number}
}

// summaryOf lists a run's changes, as in "update a".
func summaryOf(changes []report.StateChange) (lines []string) {
	for _, change := range changes {
		if change.URN != "" {
			change.Name = change.URN.Name()
		}
		lines = append(lines, change.Operation+" "+change.Name)
	}
	return slices.Sorted(slices.Values(lines))
}

func deploy(s *session.Session, objects *cloud, p program) error {
	return (&engine{ctx: context.Background(), rand: rand.New(rand.NewPCG(1, 1)), session: s, cloud: objects}).run(p)
}

// killAtEveryWrite runs do on copies of a store, with every write after the first few failing, for each number of those. It then
// calls check, on a clock that does not make it wait for the dead run's lease.
func killAtEveryWrite(t *testing.T, from *memstore.Store, do func(*memstore.Store) error, check func(t *testing.T, store *memstore.Store)) {
	t.Helper()
	whole := from.Clone()
	require.NoError(t, do(whole))
	for killAfter := range int32(whole.Writes() - from.Writes()) {
		t.Run(fmt.Sprint("after ", killAfter), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := from.Clone()
				var writes atomic.Int32
				store.AroundWrite = func(_ string, apply func() error) error {
					if writes.Add(1) > killAfter {
						return errCrashed
					}
					return apply()
				}
				_ = do(store)
				store.AroundWrite = nil
				check(t, store)
			})
		})
	}
}

var (
	firstProgram = program{outputs: map[string]any{"out": "x", "gone": "y"}, resources: []spec{
		{key: "a", name: "a", component: true}, {key: "b", name: "b", parent: "a"}, {key: "c", name: "c", deps: []string{"b"}},
		{key: "d", name: "d"}, {key: "e", name: "e"},
	}}
	secondProgram = program{outputs: map[string]any{"out": "z"}, resources: []spec{
		{key: "a", name: "a", component: true}, {key: "b", name: "b", parent: "a", value: 1}, {key: "d", name: "d2"}, {key: "e", name: "e", zone: 1},
		{key: "g", name: "g", deps: []string{"b"}},
	}}
)

// twoRuns returns a stack whose run 2 has deployed the first program, and whose run 3 the second.
func twoRuns(t *testing.T) (store *memstore.Store, first, second []string) {
	store, objects := newStack(t), newCloud()
	require.NoError(t, deploy(sessionOn(store), objects, firstProgram))
	first = mustBeAt(t, store, protocol.Point{})
	require.NoError(t, deploy(sessionOn(store), objects, secondProgram))
	return store, first, mustBeAt(t, store, protocol.Point{})
}

func TestTheLogSaysWhatEachRunHasDone(t *testing.T) {
	t.Parallel()
	store, _, _ := twoRuns(t)
	runs := runsOf(t, store)
	require.Len(t, runs, 3)
	require.Equal(t, []string{"update", "succeeded", "stack init"}, []string{runs[0].Kind, runs[0].Result, runs[2].Kind})
	require.Equal(t, []string{"create g", "delete c", "delete gone", "rename d2", "replace e", "update b", "update out"}, summaryOf(runs[0].Changes))
	require.Equal(t, map[string]int{"create": 1, "delete": 1, "rename": 1, "replace": 1, "update": 1}, runs[0].Counts)

	for name, want := range map[string][]int{"d": {3, 2}, "d2": {3}, "g": {3}, "never": nil} {
		listed, err := sessionOn(store).Stacks.Log(t.Context(), protocol.LogRequest{Stack: stack, Resource: queueURN(name)})
		require.NoError(t, err)
		var numbers []int
		for _, run := range listed.Runs {
			numbers = append(numbers, run.Number)
		}
		require.Equal(t, want, numbers, name)
	}
}

func TestEveryRunCanBeGoneBackTo(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seedsToPlay(40)) {
		r := rand.New(rand.NewPCG(seed, 18))
		store, objects, p := newStack(t), newCloud(), program{}
		left := map[protocol.Point][]string{}
		for range 6 {
			p = p.evolve(r, 1+r.IntN(4), true)
			// A run that fails half way has an entry like any other.
			_ = (&engine{ctx: t.Context(), rand: r, session: sessionOn(store), cloud: objects, failOneIn: 8}).run(p)
			left[lastRun(t, store)] = mustBeAt(t, store, protocol.Point{})
		}
		for point, want := range left {
			require.Equal(t, want, mustBeAt(t, store, point), "seed %d", seed)
			before := mustBeAt(t, store, protocol.Point{})
			done := mustRestore(t, store, point)
			require.Equal(t, want, mustBeAt(t, store, protocol.Point{}), "seed %d, run %s", seed, point)
			if done.Run > 0 && chance(r, 2) {
				mustRestore(t, store, protocol.Point{Run: done.Run, Before: true})
				require.Equal(t, before, mustBeAt(t, store, protocol.Point{}), "seed %d, undoing run %d", seed, done.Run)
			}
		}
	}
}

func TestAKilledUpdateIsLoggedAndCanBeUndone(t *testing.T) {
	t.Parallel()
	from, objects := newStack(t), newCloud()
	require.NoError(t, deploy(sessionOn(from), objects, firstProgram))
	first := mustBeAt(t, from, protocol.Point{})
	update := func(store *memstore.Store) error {
		return deploy(sessionOn(store), &cloud{objects: convert[map[string]map[string]any](objects.objects), made: objects.made}, secondProgram)
	}
	killAtEveryWrite(t, from, update, func(t *testing.T, store *memstore.Store) {
		difference, err := sessionOn(store).Stacks.Diff(t.Context(), protocol.DiffRequest{Stack: stack, From: protocol.Point{Run: 2}})
		require.NoError(t, err)
		if killed := runsOf(t, store)[0]; killed.Number == 3 {
			require.Contains(t, []string{"interrupted", "succeeded"}, killed.Result)
			require.Equal(t, first, mustBeAt(t, store, protocol.Point{Run: 3, Before: true}))
			require.Equal(t, mustBeAt(t, store, protocol.Point{}), mustBeAt(t, store, protocol.Point{Run: 3}))
			// A rename that is half done shows as a create in one, and as a rename in the other.
			notRenamed := func(lines []string) []string {
				return slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, " d") || strings.HasSuffix(line, " d2") })
			}
			require.ElementsMatch(t, notRenamed(summaryOf(difference.Changes)), notRenamed(summaryOf(killed.Changes)))
		} else {
			require.Empty(t, difference.Changes, "a record has changed with no entry in the log")
		}
		mustRestore(t, store, protocol.Point{Run: 2})
		require.Equal(t, first, mustBeAt(t, store, protocol.Point{}))
	})
}

func TestARestoreSurvivesAKillAtEveryWrite(t *testing.T) {
	t.Parallel()
	existing, first, second := twoRuns(t)
	removed := existing.Clone()
	require.NoError(t, sessionOn(removed).Store.SetTags(t.Context(), stack, stacks.Tags{"team": "a"}))
	require.NoError(t, sessionOn(removed).Stacks.RemoveStack(t.Context(), stack, true))
	for name, from := range map[string]*memstore.Store{"existing": existing, "removed": removed} {
		t.Run(name, func(t *testing.T) {
			restore := func(store *memstore.Store) error {
				_, err := restoreWith(sessionOn(store), protocol.Point{Run: 2})
				return err
			}
			killAtEveryWrite(t, from, restore, func(t *testing.T, store *memstore.Store) {
				// No run starts from a state that is neither the old one nor the new.
				request := apitype.BeginUpdateRequest{UpdateKind: apitype.PreviewUpdate}
				request.JournalVersion = 1
				if _, _, err := sessionOn(store).Runs.Begin(t.Context(), stack, request); err == nil {
					require.Contains(t, [][]string{first, second}, mustBeAt(t, store, protocol.Point{}))
				} else if !errors.Is(err, stacks.ErrNotFound) {
					require.ErrorContains(t, err, "plunge restore --stack organization/shop/dev 2")
				}
				if left, err := stateAt(store, protocol.Point{Run: lastRun(t, from).Run + 1}); err == nil && len(left) > 2 {
					require.Contains(t, [][]string{first, second}, left, "half a restore is no point to go back to")
				}
				undone := store.Clone()
				mustRestore(t, undone, protocol.Point{Run: 3})
				require.Equal(t, second, mustBeAt(t, undone, protocol.Point{}))

				require.NoError(t, restore(store))
				require.Equal(t, first, mustBeAt(t, store, protocol.Point{}))
				_, _, err := sessionOn(store).Runs.Begin(t.Context(), stack, request)
				require.NoError(t, err)
				tags, err := sessionOn(store).Store.Describe(t.Context(), stack)
				require.NoError(t, err)
				require.Equal(t, name == "removed", tags["team"] == "a")
			})
		})
	}
}

func TestAnImportOpensAStackWhoseRestoreCannotBeFinished(t *testing.T) {
	from, first, _ := twoRuns(t)
	wanted, err := newSession(from, protocol.Settings{At: protocol.Point{Run: 2}}).Stacks.ExportEarlier(t.Context(), stack)
	require.NoError(t, err)
	restore := func(store *memstore.Store) error {
		_, err := restoreWith(sessionOn(store), protocol.Point{Run: 2})
		return err
	}
	closed := 0
	killAtEveryWrite(t, from, restore, func(t *testing.T, store *memstore.Store) {
		opened, err := sessionOn(store).Store.Open(t.Context(), stack)
		require.NoError(t, err)
		if opened.UnfinishedMove() == nil {
			return
		}
		closed++
		entries, err := store.List(t.Context(), diy.RecordsPrefix+"log/")
		require.NoError(t, err)
		for _, entry := range entries {
			require.NoError(t, store.Delete(t.Context(), entry.Key, entry.Version))
		}
		require.ErrorContains(t, restore(store), "stack import --file state.json")

		edit := sessionOn(store).Stacks.Import(t.Context(), stack, wanted)
		require.True(t, refusal.Is(edit, refusal.HandoverRefused), "a `state` command gets: %v", edit)
		s := newSession(store, protocol.Settings{ReplacesState: true})
		require.NoError(t, s.Stacks.Import(t.Context(), stack, wanted))
		require.Contains(t, strings.Join(s.Close(t.Context()).Warnings, "\n"), "has taken the place of a restore")
		require.Equal(t, first, mustBeAt(t, store, protocol.Point{}))
		opened, err = sessionOn(store).Store.Open(t.Context(), stack)
		require.NoError(t, err)
		require.NoError(t, opened.CheckOurs())
	})
	require.Greater(t, closed, 5)
}

func TestARestoreThatWasCutShortDoesNotOverwriteWhatStockPulumiHasWrittenSince(t *testing.T) {
	store, _, _ := twoRuns(t)
	state, err := sessionOn(store).Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	opened, err := sessionOn(store).Store.Open(t.Context(), stack)
	require.NoError(t, err)
	require.NoError(t, opened.TakeExclusive(t.Context()))
	require.NoError(t, opened.BeginMove(t.Context(), stacks.Restoring(stack, protocol.Point{Run: 2})))
	opened.Ledger.Release(t.Context())
	checkpoint, err := store.Get(t.Context(), opened.Checkpoint.Key)
	require.NoError(t, err)
	stocks := map[string]any{"version": 3, "checkpoint": map[string]any{"stack": stack.QualifiedName(), "latest": convert[*apitype.DeploymentV3](state)}}
	_, err = store.Update(t.Context(), opened.Checkpoint.Key, convert[json.RawMessage](stocks), checkpoint.Version)
	require.NoError(t, err)

	_, err = restoreWith(sessionOn(store), protocol.Point{Run: 2})
	require.True(t, refusal.Is(err, refusal.StockCheckpoint), "%v", err)
	err = newSession(store, protocol.Settings{ReplacesState: true}).Stacks.Import(t.Context(), stack, state)
	require.True(t, refusal.Is(err, refusal.StockCheckpoint), "%v", err)

	checkpoint, err = store.Get(t.Context(), opened.Checkpoint.Key)
	require.NoError(t, err)
	require.NoError(t, store.Delete(t.Context(), opened.Checkpoint.Key, checkpoint.Version))
	mustRestore(t, store, protocol.Point{Run: 2})
}

func TestAStackWhoseRemovalIsKilledCanBeBroughtBack(t *testing.T) {
	t.Parallel()
	from, _, second := twoRuns(t)
	remove := func(store *memstore.Store) error {
		return sessionOn(store).Stacks.RemoveStack(context.Background(), stack, true)
	}
	killAtEveryWrite(t, from, remove, func(t *testing.T, store *memstore.Store) {
		mustRestore(t, store, protocol.Point{Run: 3})
		require.Equal(t, second, mustBeAt(t, store, protocol.Point{}))
	})
}

func TestRunsThatOverlapEachGiveTheStateAtTheirEnd(t *testing.T) {
	t.Parallel()
	store, objects := twoQueues(t)
	start := mustBeAt(t, store, protocol.Point{})
	create := func(s *script, operation int64, name string) {
		require.True(t, s.send(s.beginCreate(operation, name)))
		require.True(t, s.send(s.success(operation, s.queue(name, resource.ID("id-"+name)))))
	}
	slow := newScript(t, store, objects, agent{})
	create(slow, 1, "early")
	quick := newScript(t, store, objects, agent{})
	create(quick, 1, "quick")
	_, err := quick.end()
	require.NoError(t, err)
	atQuicksEnd := mustBeAt(t, store, protocol.Point{})
	create(slow, 2, "late")
	_, err = slow.end()
	require.NoError(t, err)
	atSlowsEnd := mustBeAt(t, store, protocol.Point{})
	require.Len(t, atSlowsEnd, len(start)+3)

	mustRestore(t, store, protocol.Point{Run: 2})
	require.Equal(t, start, mustBeAt(t, store, protocol.Point{}))
	require.Equal(t, atSlowsEnd, mustBeAt(t, store, protocol.Point{Run: 3}))
	require.Equal(t, atQuicksEnd, mustBeAt(t, store, protocol.Point{Run: 4}))
	require.Equal(t, atSlowsEnd, mustBeAt(t, store, protocol.Point{Time: runsOf(t, store)[0].Started.Add(-time.Nanosecond)}))
}

func TestAStateThatTheLogCannotProveIsRefused(t *testing.T) {
	t.Parallel()
	const log = diy.RecordsPrefix + "log/shop/dev/000000/0000000"
	record := diy.RecordsPrefix + stack.Key(records.KindResource, string(urnOf("", "pulumi:pulumi:Stack", "shop-dev")))
	output := diy.RecordsPrefix + stack.Key(records.KindOutput, "out")
	edit := func(key string, change func(fields map[string]any)) func(*memstore.Store) {
		return func(store *memstore.Store) {
			object, err := store.Get(t.Context(), key)
			require.NoError(t, err)
			if change == nil {
				require.NoError(t, store.Delete(t.Context(), key, object.Version))
				return
			}
			fields := convert[map[string]any](json.RawMessage(object.Body))
			change(fields)
			_, err = store.Update(t.Context(), key, convert[json.RawMessage](fields), object.Version)
			require.NoError(t, err)
		}
	}
	for name, harm := range map[string]func(*memstore.Store){
		"a later entry is lost":             edit(log+"3", nil),
		"a later entry is damaged":          edit(log+"3", func(fields map[string]any) { fields["replaced"] = []any{nil} }),
		"the entry has a newer format":      edit(log+"2", func(fields map[string]any) { fields["format"] = 2 }),
		"an older plunge has written since": edit(record, func(fields map[string]any) { delete(fields, "edition") }),
		"an output has come from nowhere":   edit(output, func(fields map[string]any) { fields["edition"] = "other.1" }),
	} {
		store, _, _ := twoRuns(t)
		harm(store)
		writes := store.Writes()
		_, err := restoreWith(sessionOn(store), protocol.Point{Run: 2})
		require.True(t, refusal.Is(err, refusal.NoEarlierState), "%s: %v", name, err)
		require.Equal(t, writes, store.Writes(), name)
		require.NotEmpty(t, runsOf(t, store), name)
	}
}

func TestARestoreDoesNotGiveTwoStacksOneObject(t *testing.T) {
	t.Parallel()
	store, first, _ := twoRuns(t)
	other := records.Stack{Project: "shop", Name: "prod"}
	require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), stack, other))
	_, err := restoreWith(sessionOn(store), protocol.Point{Run: 2})
	require.ErrorContains(t, err, "has since been renamed to shop/prod")

	third := records.Stack{Project: "shop", Name: "live"}
	require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), other, third))
	_, err = restoreWith(sessionOn(store), protocol.Point{Run: 2})
	require.ErrorContains(t, err, "has since been renamed to shop/live")

	reused := store.Clone()
	require.NoError(t, sessionOn(reused).Stacks.CreateStack(t.Context(), other, nil))
	require.NoError(t, sessionOn(reused).Stacks.Rename(t.Context(), other, stack))
	_, err = restoreWith(sessionOn(reused), protocol.Point{Run: 2})
	require.ErrorContains(t, err, "has since been renamed to shop/live")

	require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), third, stack))
	mustRestore(t, store, protocol.Point{Run: 2})
	require.Equal(t, first, mustBeAt(t, store, protocol.Point{}))
}

func TestOnlyTheRestoreThatWasShownIsMade(t *testing.T) {
	t.Parallel()
	store, _, _ := twoRuns(t)
	request := protocol.RestoreRequest{Stack: stack, To: protocol.Point{Run: 1}}
	plan, err := sessionOn(store).Stacks.Restore(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, plan.Unrecorded, 4)
	mustRestore(t, store, protocol.Point{Run: 2})
	request.Confirmed = plan.Digest
	_, err = sessionOn(store).Stacks.Restore(t.Context(), request)
	require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
	require.Len(t, runsOf(t, store), 4)
}

func TestALogThatCannotBeWrittenStopsARemovalButNoUpdate(t *testing.T) {
	t.Parallel()
	store, objects := newStack(t), newCloud()
	store.AroundWrite = func(key string, apply func() error) error {
		if strings.Contains(key, "/log/") {
			return errTimeout
		}
		return apply()
	}
	require.NoError(t, deploy(sessionOn(store), objects, firstProgram))
	deployed := mustBeAt(t, store, protocol.Point{})
	require.Len(t, objects.objects, 4)
	require.ErrorContains(t, sessionOn(store).Stacks.RemoveStack(t.Context(), stack, true), "could not be undone")
	require.Equal(t, deployed, mustBeAt(t, store, protocol.Point{}))
}

func TestEntriesExpire(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		store, objects := newStack(t), newCloud()
		require.NoError(t, deploy(newSession(store, protocol.Settings{LogRetention: 10 * day}), objects, firstProgram))
		first := mustBeAt(t, store, protocol.Point{})
		time.Sleep(11 * day)
		_, err := stateAt(store, protocol.Point{Run: 2})
		require.ErrorContains(t, err, "has no run 2")

		time.Sleep(90 * day)
		require.NoError(t, deploy(sessionOn(store), objects, secondProgram))
		require.Len(t, runsOf(t, store), 1)
		require.Equal(t, []string{diy.RecordsPrefix + "log/shop/dev/000000/00000003"},
			slices.DeleteFunc(keysOf(t, store), func(key string) bool {
				return !strings.Contains(key, "/log/") || strings.Contains(key, "/parts/00000003/")
			}))
		require.Equal(t, first, mustBeAt(t, store, protocol.Point{Run: 3, Before: true}))
	})
}

func TestANoteDuringARunIsNoPoint(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, objects := twoQueues(t)
		slow := newScript(t, store, objects, agent{})
		create := func(operation int64, name string) {
			require.True(t, slow.send(slow.beginCreate(operation, name)))
			require.True(t, slow.send(slow.success(operation, slow.queue(name, resource.ID("id-"+name)))))
			time.Sleep(time.Second)
		}
		create(1, "early")
		sessionOn(store).Store.NoteInLog(t.Context(), stack, "hold", "")
		create(2, "late")
		_, err := stateAt(store, protocol.Point{Run: 4})
		require.ErrorContains(t, err, "run 3 may have gone on")
		_, err = slow.end()
		require.NoError(t, err)
		_, err = stateAt(store, protocol.Point{Run: 4})
		require.ErrorContains(t, err, "run 3 may have gone on")

		sessionOn(store).Store.NoteInLog(t.Context(), stack, "unhold", "")
		require.Equal(t, mustBeAt(t, store, protocol.Point{}), mustBeAt(t, store, protocol.Point{Run: 5}))
	})
}

package stacks_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func TestOnlyAResourceThatIsReportedGoneLosesItsRecord(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"url": "a"}), queue("gone"), queue("untouched"))
		writes, stack := w.files.Writes(), w.open()
		stack.StageResources(map[resource.URN]journal.Resource{queueURN("gone"): {}}, stacks.Origin{LastRecord: stack.Record})
		require.Equal(t, writes, w.files.Writes(), "staging writes nothing")
		require.NotContains(t, stack.Index().Records, queueURN("gone"))
		require.NotNil(t, stack.Record(queueURN("gone")))
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		require.ElementsMatch(t, []resource.URN{dev.RootURN(), queueURN("untouched")}, w.storedURNs())
		require.Len(t, w.contents(recordsPrefix+"outputs/"), 1)
	})
}

func TestAnInterruptedCreateHasARecordButNoState(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy()
		stack := w.open()
		require.False(t, stack.HasRecords())
		stack.StageResources(map[resource.URN]journal.Resource{queueURN("a"): {Pending: creating("a")}}, stacks.Origin{LastRecord: stack.Record})
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		require.True(t, w.open().HasRecords())
		require.False(t, w.open().HasStates())
	})
}

func TestEachOutputHasARecordUntilTheRootDropsIt(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(root(map[string]any{"kept": "a", "dropped": "b"}))
		require.Len(t, w.contents(recordsPrefix+"outputs/"), 2)
		w.commit(w.open(), root(map[string]any{"kept": "a"}))
		stack := w.open()
		require.Empty(t, stack.Record(dev.RootURN()).States[0].Outputs)
		snapshot, err := stack.Snapshot()
		require.NoError(t, err)
		require.Equal(t, map[string]any{"kept": "a"}, snapshot.Resources[0].Outputs)
	})
}

func TestAddAbsentRemovesAllThatAWholeStateLacks(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(queue("kept"), queue("absent"))
		w.putRecord(&records.Record{Kind: records.KindOutput, Name: "left without a root", Value: "a"})
		stack, changed := w.open(), changesOf(queue("kept"), queue("new"))
		stack.AddAbsent(changed)
		stack.StageResources(changed, stacks.Origin{LastRecord: stack.Record})
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		require.ElementsMatch(t, []resource.URN{queueURN("kept"), queueURN("new")}, w.storedURNs())
		require.Empty(t, w.contents(recordsPrefix+"outputs/"))
	})
}

func TestStageExtrasReplacesTheExtrasAndNothingElse(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy(queue("a"))
		stack, before := w.open(), w.contents(recordsPrefix)
		stack.StageExtras(&records.Snapshot{Features: []string{"future"}, Extensions: map[string]any{"a": "b"}})
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		snapshot, err := w.open().Snapshot()
		require.NoError(t, err)
		require.Equal(t, []string{"future"}, snapshot.Features)
		require.Equal(t, map[string]any{"a": "b"}, snapshot.Extensions)
		stack.StageExtras(&records.Snapshot{})
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		require.Equal(t, before, w.contents(recordsPrefix))
	})
}

func TestARenamedResourceKeepsWhatItsOldRecordSaid(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy()
		program := &records.Program{Commit: "first"}
		w.putRecord(&records.Record{
			Kind: records.KindResource, URN: queueURN("old"), States: []*records.State{queue("old")},
			Ownership: &records.Ownership{By: records.ByMarker}, Program: program, Position: 7,
		})
		stack, renamed := w.open(), queue("old")
		renamed.URN = queueURN("new")
		stack.StageResources(map[resource.URN]journal.Resource{
			queueURN("old"): {},
			queueURN("new"): {States: []*records.State{renamed}, MovedFrom: []resource.URN{queueURN("old")}},
		}, stacks.Origin{LastRecord: stack.Record, Program: &records.Program{Commit: "second"}})
		// A run may be killed after any write, so each must leave the object in the state exactly once.
		w.files.AroundWrite = func(_ string, apply func() error) error {
			err := apply()
			reader, readErr := w.command().Open(w.ctx, dev)
			if readErr != nil {
				return readErr
			}
			if snapshot, _ := reader.Snapshot(); len(snapshot.Resources) != 1 {
				t.Errorf("the state has %v", urnsOf(snapshot))
			}
			return err
		}
		require.NoError(t, stack.Ledger.Commit(w.ctx))
		w.files.AroundWrite = nil

		require.Equal(t, []resource.URN{queueURN("new")}, w.storedURNs())
		record := w.open().Record(queueURN("new"))
		require.Equal(t, records.ByMarker, record.Ownership.By)
		require.Equal(t, []resource.URN{queueURN("old")}, record.Ownership.Formerly)
		require.Equal(t, "first", record.Program.Commit)
		require.Equal(t, 7, record.Position)
	})
}

func TestARecordTakesTheOwnershipThatTheUpdateDecided(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		w.deploy()
		stack := w.open()
		stack.StageResources(changesOf(queue("marked"), queue("undecided")), stacks.Origin{
			LastRecord: stack.Record,
			Decision: func(urn resource.URN) (decision owners.Decision) {
				if urn == queueURN("marked") {
					decision.Ownership = &records.Ownership{By: records.ByMarker}
				}
				return decision
			},
		})
		require.Equal(t, records.ByMarker, stack.Record(queueURN("marked")).Ownership.By)
		require.True(t, stack.Record(queueURN("undecided")).Ownership.Unchecked)
	})
}

func TestARecordNamesTheProgramThatCreatedItsObject(t *testing.T) {
	t.Parallel()
	early, late := time.Unix(1000, 0).UTC(), time.Unix(2000, 0).UTC()
	object := func(id resource.ID, created *time.Time) *records.State {
		state := queue("a")
		state.ID, state.Created = id, created
		return state
	}
	read := queue("a")
	read.External = true
	for name, c := range map[string]struct {
		before, after *records.State
		want          string
	}{
		"a new object":                        {nil, object("1", &early), "second"},
		"an updated object":                   {object("1", &early), object("1", &early), "first"},
		"a refresh that changed the ID":       {object("1", &early), object("2", &early), "first"},
		"a replacement with the same ID":      {object("1", &early), object("1", &late), "second"},
		"the same ID and no time of creation": {object("1", nil), object("1", nil), "first"},
		"another ID and no time of creation":  {object("1", nil), object("2", nil), "second"},
		"an object that is only read":         {nil, read, ""},
	} {
		runInWorld(t, name, func(t *testing.T, w *world) {
			w.stockWrites(holding())
			stack := w.open()
			last := func(resource.URN) *records.Record {
				if c.before == nil {
					return nil
				}
				return &records.Record{States: []*records.State{c.before}, Program: &records.Program{Commit: "first"}}
			}
			stack.StageResources(changesOf(c.after), stacks.Origin{LastRecord: last, Program: &records.Program{Commit: "second"}})
			var commit string
			if program := stack.Record(c.after.URN).Program; program != nil {
				commit = program.Commit
			}
			require.Equal(t, c.want, commit)
		})
	}
}

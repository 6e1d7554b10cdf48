package released

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestANoteIsStoredAsTheDocsDescribeIt(t *testing.T) {
	for name, test := range map[string]struct {
		object   Object
		wantName string
	}{
		"retained":      {retained("Jobs"), "aws:sqs/queue:Queue Jobs"},
		"moved":         {moved(dev, prod), "aws:sqs/queue:Queue jobs"},
		"given away":    {jobsGivenAway(), "aws:sqs/queue:Queue jobs unmarked"},
		"an Azure path": {Object{MarkedAs: urnOf(dev, groupType, "group"), ID: groupID}, groupType + " " + strings.ToLower(groupID)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(test.object)
			note, err := w.store.ReadRecord(w.ctx, dev, records.KindReleased, test.wantName)
			require.NoError(t, err)
			require.NotNil(t, note)
			require.Equal(t, test.object.MarkedAs, note.URN)
			require.Equal(t, test.object.MovedTo, note.MovedTo)
			require.Len(t, w.list(""), 1)
		})
	}
}

func TestEachObjectThatCanHaveMarkersIsNotedInItsOwnStack(t *testing.T) {
	w := newWorld(t)
	w.write(retained("a"), Object{MarkedAs: urnOf(dev, "random:index/randomPet:RandomPet", "pet"), ID: "b"}, retained("c"), moved(prod, stage))
	require.ElementsMatch(t, []Object{retained("a"), retained("c")}, w.notes(dev))
	require.Equal(t, []Object{moved(prod, stage)}, w.notes(prod))
	require.Empty(t, w.notes(stage))
}

func TestANewNoteReplacesAnEarlierOne(t *testing.T) {
	w := newWorld(t)
	for _, object := range []Object{moved(dev, stage), moved(dev, prod), retained("jobs")} {
		w.write(object)
		require.Equal(t, []Object{object}, w.notes(dev))
	}
}

func TestANoteThatAnotherRunHasJustWrittenWillDo(t *testing.T) {
	w := newWorld(t)
	w.write(moved(dev, stage))
	w.on("update", notesFolder, func() error { return write(w.ctx, w.direct, moved(dev, prod)) })
	w.write(retained("jobs"))
	require.Equal(t, []Object{moved(dev, prod)}, w.notes(dev))
}

func TestANoteThatCannotBeWrittenIsAnError(t *testing.T) {
	for _, operation := range []string{"create", "get", "update"} {
		t.Run(operation, func(t *testing.T) {
			w := newWorld(t)
			w.write(moved(dev, stage))
			w.fail(operation, notesFolder)
			err := Write(w.ctx, w.store, []Object{retained("jobs")})
			require.ErrorIs(t, err, errDown)
			require.ErrorContains(t, err, "stack dev lets go of jobs")
		})
	}
}

func TestAResourceThatMovesInIsNotedInEachStackThatItLeft(t *testing.T) {
	here := queueIn(prod)
	replaced, external := stateOf(here, "old"), stateOf(here, "jobs")
	replaced.Delete, external.External = true, true
	otherProject := records.Stack{Project: "blog", Name: "prod"}
	for name, test := range map[string]struct {
		formerly []resource.URN
		states   []*records.State
		isStored bool
		want     []Object
	}{
		"a new resource":                       {},
		"renamed within the stack":             {formerly: []resource.URN{urnOf(prod, queueType, "before")}},
		"from another stack":                   {formerly: []resource.URN{queueIn(dev)}, want: []Object{moved(dev, prod)}},
		"from a namesake in another project":   {formerly: []resource.URN{queueIn(otherProject)}, want: []Object{moved(otherProject, prod)}},
		"by way of a second stack":             {formerly: []resource.URN{queueIn(stage), queueIn(dev)}, want: []Object{moved(stage, prod), moved(dev, prod)}},
		"moved in by an earlier command":       {formerly: []resource.URN{queueIn(dev)}, isStored: true},
		"an object that the stack merely read": {formerly: []resource.URN{queueIn(dev)}, states: []*records.State{external}},
		"with an object that awaits deletion": {
			formerly: []resource.URN{queueIn(dev)}, states: []*records.State{stateOf(here, "jobs"), replaced},
			want: []Object{moved(dev, prod), {MarkedAs: queueIn(dev), ID: "old", MovedTo: here}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			record := recordOf(stateOf(here, "jobs"))
			record.Ownership.Formerly = test.formerly
			if test.states != nil {
				record.States = test.states
			}
			if test.isStored {
				w.put(record)
			}
			stack := w.open(prod)
			stack.Ledger.Stage(stack.ResourceKey(here), record)
			require.NoError(t, WriteForMovedIn(w.ctx, stack))
			var got []Object
			for _, each := range []records.Stack{dev, stage, prod, otherProject} {
				got = append(got, w.notes(each)...)
			}
			require.ElementsMatch(t, test.want, got)
		})
	}
}

func TestAMoveFromAStackThatIsNotServedIsRefused(t *testing.T) {
	w := newWorld(t)
	w.unserved = dev
	stack, record := w.open(prod), recordOf(stateOf(queueIn(prod), "jobs"))
	record.Ownership.Formerly = []resource.URN{queueIn(dev)}
	stack.Ledger.Stage(stack.ResourceKey(record.URN), record)
	err := WriteForMovedIn(w.ctx, stack)
	require.True(t, refusal.Is(err, refusal.StackNotAllowed), "got: %v", err)
	require.Empty(t, w.notes(dev))
}

package released

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestOnlyTheObjectThatWasLetGoOfHasANote(t *testing.T) {
	for name, test := range map[string]struct {
		noted                    Object
		wantFound, wantGivenAway bool
	}{
		"retained":                 {noted: retained("jobs"), wantFound: true},
		"moved":                    {noted: moved(dev, prod), wantFound: true},
		"given away":               {noted: jobsGivenAway(), wantGivenAway: true},
		"another ID":               {noted: retained("jobs-2")},
		"an AWS ID in other case":  {noted: retained("Jobs")},
		"another type":             {noted: Object{MarkedAs: urnOf(dev, topicType, "queue"), ID: "jobs"}},
		"another stack's":          {noted: Object{MarkedAs: queueIn(prod), ID: "jobs"}},
		"moved here from another":  {noted: moved(prod, dev)},
		"retained under other URN": {noted: Object{MarkedAs: urnOf(dev, queueType, "other"), ID: "jobs"}, wantFound: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(test.noted)
			note, err := Find(w.ctx, w.open(dev), queueType, "jobs")
			require.NoError(t, err)
			require.Equal(t, test.wantFound, note != nil)
			gaveAway, err := WasGivenAway(w.ctx, w.open(dev), queueType, "jobs")
			require.NoError(t, err)
			require.Equal(t, test.wantGivenAway, gaveAway)
		})
	}
}

func TestAnAzureObjectIsKnownAsGivenAwayInAnyLetterCase(t *testing.T) {
	w := newWorld(t)
	w.write(Object{MarkedAs: urnOf(dev, groupType, "group"), ID: groupID, Unmarked: true})
	gaveAway, err := WasGivenAway(w.ctx, w.open(dev), groupType, strings.ToUpper(groupID))
	require.NoError(t, err)
	require.True(t, gaveAway)
}

func TestANoteOfTheFirstVersionIsFoundUnlessThereIsANewerOne(t *testing.T) {
	w := newWorld(t)
	w.put(firstVersionNote())
	note, err := Find(w.ctx, w.open(dev), groupType, groupID)
	require.NoError(t, err)
	require.NotNil(t, note)

	newer := urnOf(dev, groupType, "newer")
	w.write(Object{MarkedAs: newer, ID: groupID})
	note, err = Find(w.ctx, w.open(dev), groupType, groupID)
	require.NoError(t, err)
	require.Equal(t, newer, note.URN)
}

func TestTheNoteOfAMoveStandsUntilTheObjectHasComeBack(t *testing.T) {
	movedOnTo := func(urn resource.URN) []Object { return []Object{{MarkedAs: queueIn(stage), ID: "jobs", MovedTo: urn}} }
	andBack := []Object{moved(stage, dev)}
	for name, test := range map[string]struct {
		// later are the notes since the object moved from dev to stage.
		later    []Object
		held     *records.State
		unserved records.Stack
		wantBack bool
	}{
		"it has stayed there":                   {held: stateOf(queueIn(stage), "jobs")},
		"its record there is lost":              {},
		"it was retained there":                 {later: movedOnTo("")},
		"it has moved on":                       {later: []Object{moved(stage, prod)}},
		"it has come back":                      {later: andBack, wantBack: true},
		"it has come back through a third":      {later: []Object{moved(stage, prod), moved(prod, dev)}, wantBack: true},
		"it came back and has left again":       {later: andBack, held: stateOf(queueIn(stage), "jobs")},
		"it left again and was renamed":         {later: andBack, held: stateOf(urnOf(stage, queueType, "renamed"), "jobs")},
		"it is back, and another has its place": {later: andBack, held: stateOf(queueIn(stage), "jobs-2"), wantBack: true},
		"it is back, and a topic has its ID":    {later: andBack, held: stateOf(urnOf(stage, topicType, "topic"), "jobs"), wantBack: true},
		"the notes run in a circle":             {later: []Object{moved(stage, prod), moved(prod, stage)}},
		"the other stack is not served":         {later: andBack, unserved: stage},
		"a note has no valid URN":               {later: movedOnTo("nonsense")},
		"a note has no valid stack":             {later: movedOnTo(queueIn(records.Stack{Project: "shop", Name: "no such"}))},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(append([]Object{moved(dev, stage)}, test.later...)...)
			if test.held != nil {
				w.put(recordOf(test.held))
			}
			w.unserved = test.unserved
			note, err := Find(w.ctx, w.open(dev), queueType, "jobs")
			require.NoError(t, err)
			if test.wantBack {
				require.Nil(t, note)
				return
			}
			require.NotNil(t, note)
			require.Equal(t, queueIn(stage), note.MovedTo)
		})
	}
}

func TestAFailedReadIsNotTakenToMeanThatThereIsNoNote(t *testing.T) {
	for name, failing := range map[string][2]string{
		"the stack's own note":      {"get", notesFolder + "shop/dev/"},
		"the other stack's note":    {"get", notesFolder + "shop/stage/"},
		"the other stack's records": {"list", "stacks/shop/stage/"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(moved(dev, stage), moved(stage, dev))
			stack := w.open(dev)
			w.fail(failing[0], failing[1])
			_, err := Find(w.ctx, stack, queueType, "jobs")
			require.ErrorIs(t, err, errDown)
		})
	}
}

func TestADamagedNoteIsAnError(t *testing.T) {
	w := newWorld(t)
	w.write(retained("jobs"), jobsGivenAway())
	for _, entry := range w.list(notesFolder) {
		w.putBytes(entry.Key, []byte("{"))
	}
	var damaged *records.DamagedError
	_, err := Find(w.ctx, w.open(dev), queueType, "jobs")
	require.ErrorAs(t, err, &damaged)
	_, err = WasGivenAway(w.ctx, w.open(dev), queueType, "jobs")
	require.ErrorAs(t, err, &damaged)
}

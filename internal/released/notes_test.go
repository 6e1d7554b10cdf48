package released

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func anyNote(*records.Record) bool { return true }

func allGone(string) bool { return true }

func queueStates(id resource.ID) []*records.State { return []*records.State{stateOf(queueIn(dev), id)} }

func TestAClaimedObjectLosesAllItsNotesAndNoOtherDoes(t *testing.T) {
	w := newWorld(t)
	others := []Object{retained("jobs-2"), {MarkedAs: urnOf(dev, topicType, "topic"), ID: "jobs"}}
	w.write(others...)
	w.write(retained("jobs"), jobsGivenAway(), moved(prod, dev), Object{MarkedAs: urnOf(dev, groupType, "group"), ID: groupID})
	w.put(firstVersionNote())
	NotesOf(w.open(dev)).RemoveForClaimed(w.ctx, append(queueStates("jobs"), stateOf(urnOf(dev, groupType, "group"), groupID)))
	require.ElementsMatch(t, others, w.notes(dev))
	require.Equal(t, []Object{moved(prod, dev)}, w.notes(prod))
	require.Empty(t, w.warnings())
}

func TestAStateThatDoesNotOwnAnObjectLeavesItsNote(t *testing.T) {
	for name, change := range map[string]func(*records.State){
		"it was only read":           func(state *records.State) { state.External = true },
		"its replacement is pending": func(state *records.State) { state.PendingReplacement = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(retained("jobs"))
			states := queueStates("jobs")
			change(states[0])
			NotesOf(w.open(dev)).RemoveForClaimed(w.ctx, states)
			require.Equal(t, []Object{retained("jobs")}, w.notes(dev))
		})
	}
}

func TestObjectsWithNoNoteCostOneListingInAll(t *testing.T) {
	w := newWorld(t)
	w.write(retained("jobs"))
	stack := w.open(dev)
	var notes *Notes
	require.Empty(t, w.requestsOf(func() {
		notes = NotesOf(stack)
		notes.RemoveForClaimed(w.ctx, []*records.State{stateOf(urnOf(dev, "random:index/randomPet:RandomPet", "pet"), "a")})
	}), "an object that cannot have a note needs no listing")
	require.Equal(t, []string{"list"}, w.requestsOf(func() {
		notes.RemoveForClaimed(w.ctx, queueStates("a"))
		notes.RemoveForClaimed(w.ctx, queueStates("b"))
		require.NoError(t, notes.RemoveForGone(w.ctx, topicType, "jobs", allGone))
	}))
	notes.RemoveForClaimed(w.ctx, queueStates("jobs"))
	require.Empty(t, w.requestsOf(func() { notes.RemoveForClaimed(w.ctx, queueStates("jobs")) }), "a removed note is forgotten")
}

func TestANoteWrittenAfterTheListingIsRemovedOnceItIsRemembered(t *testing.T) {
	w := newWorld(t)
	notes, states := NotesOf(w.open(dev)), queueStates("jobs")
	notes.RemoveForClaimed(w.ctx, states)
	w.write(retained("jobs"))
	notes.Remember(states[0])
	require.Len(t, w.notes(dev), 1)
	notes.RemoveForClaimed(w.ctx, states)
	require.Empty(t, w.notes(dev))
}

func TestAFailureToRemoveANoteIsAWarning(t *testing.T) {
	for _, operation := range []string{"list", "delete"} {
		t.Run(operation, func(t *testing.T) {
			w := newWorld(t)
			w.write(retained("jobs"))
			w.fail(operation, notesFolder)
			NotesOf(w.open(dev)).RemoveForClaimed(w.ctx, queueStates("jobs"))
			require.Len(t, w.notes(dev), 1)
			require.Len(t, w.warnings(), 1)
			require.Contains(t, w.warnings()[0], "shop/dev")
			require.Contains(t, w.warnings()[0], errDown.Error())
		})
	}
}

func TestACreateFailsIfTheNoteOfAGoneObjectWithItsNameStays(t *testing.T) {
	for _, operation := range []string{"list", "get", "delete"} {
		w := newWorld(t)
		w.write(retained("jobs"))
		w.fail(operation, notesFolder)
		require.ErrorContains(t, NotesOf(w.open(dev)).RemoveForGone(w.ctx, queueType, "jobs", allGone), "nothing was created", operation)
		require.Len(t, w.list(notesFolder), 1)
	}
}

func TestNoHeirIsRuledOutUntilTheNotesHaveBeenListed(t *testing.T) {
	w := newWorld(t)
	notes := NotesOf(w.open(dev))
	w.fail("list", notesFolder)
	_, err := notes.HeirOf(w.ctx, queueIn(dev), "jobs")
	require.ErrorIs(t, err, errDown)
	w.before = nil
	heir, err := notes.HeirOf(w.ctx, queueIn(dev), "jobs")
	require.NoError(t, err, "the listing is tried again")
	require.Empty(t, heir)
}

func TestAFailedRemovalIsTriedAgainAtTheNextStep(t *testing.T) {
	w := newWorld(t)
	w.write(retained("jobs"))
	notes := NotesOf(w.open(dev))
	w.fail("delete", notesFolder)
	notes.RemoveForClaimed(w.ctx, queueStates("jobs"))
	require.Len(t, w.notes(dev), 1)
	w.before = nil
	notes.RemoveForClaimed(w.ctx, queueStates("jobs"))
	require.Empty(t, w.notes(dev))
}

func TestANoteThatIsRewrittenJustBeforeItsDeletionStays(t *testing.T) {
	w := newWorld(t)
	w.write(retained("jobs"))
	w.on("delete", notesFolder, func() error { return write(w.ctx, w.direct, moved(dev, prod)) })
	NotesOf(w.open(dev)).RemoveForClaimed(w.ctx, queueStates("jobs"))
	require.Equal(t, []Object{moved(dev, prod)}, w.notes(dev))
	require.Empty(t, w.warnings())
}

func TestANoteThatAnotherRunHasRemovedCausesNoWarning(t *testing.T) {
	w := newWorld(t)
	w.write(retained("jobs"))
	notes := NotesOf(w.open(dev))
	notes.RemoveForClaimed(w.ctx, queueStates("other"))
	w.remove(notesFolder)
	notes.RemoveForClaimed(w.ctx, queueStates("jobs"))
	require.Empty(t, w.warnings())
}

func TestARecordedObjectLosesItsNoteOnlyIfTheStoreShowsThatItIsStillHeld(t *testing.T) {
	claim := func(withdraws bool) func(*world) {
		return func(w *world) {
			record := recordOf(queueStates("jobs")...)
			record.Claim = &records.Claim{Run: "other", Withdraws: withdraws}
			w.put(record)
		}
	}
	for name, test := range map[string]struct {
		sinceOpened func(*world)
		wantKept    bool
	}{
		"nothing has changed":            {func(*world) {}, false},
		"another run is updating it":     {claim(false), false},
		"another run is deleting it":     {claim(true), true},
		"another run dropped the record": {func(w *world) { w.remove(dev.Prefix()) }, true},
		"another run replaced it":        {func(w *world) { w.put(recordOf(queueStates("jobs-2")...)) }, true},
		"the record cannot be read":      {func(w *world) { w.fail("get", resourcesFolder) }, true},
		"the note cannot be read":        {func(w *world) { w.fail("get", notesFolder) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.put(recordOf(queueStates("jobs")...))
			w.write(retained("jobs"))
			stack := w.open(dev)
			test.sinceOpened(w)
			RemoveForRecorded(w.ctx, stack, anyNote)
			require.Equal(t, test.wantKept, len(w.notes(dev)) == 1)
		})
	}
}

func TestOnlyTheChosenNotesOfRecordedObjectsAreRemoved(t *testing.T) {
	w := newWorld(t)
	w.put(recordOf(queueStates("jobs")...))
	w.put(recordOf(stateOf(urnOf(dev, queueType, "mail"), "mail")))
	w.write(moved(dev, prod), retained("mail"), retained("unrecorded"))
	RemoveForRecorded(w.ctx, w.open(dev), func(note *records.Record) bool { return note.MovedTo == "" })
	require.ElementsMatch(t, []Object{moved(dev, prod), retained("unrecorded")}, w.notes(dev))
}

func TestACreateAsksOnlyAboutTheNotedObjectsThatHadItsName(t *testing.T) {
	// A key has only the first 40 characters of a note's name, which this type fills.
	const longType = "aws:elasticloadbalancingv2/targetGroup:TargetGroup"
	for name, test := range map[string]struct {
		noted     Object
		create    tokens.Type
		name      string
		wantAsked []string
	}{
		"the ID is the name":        {retained("jobs"), queueType, "jobs", []string{"jobs"}},
		"in another letter case":    {retained("Jobs"), queueType, "JOBS", []string{"Jobs"}},
		"an ARN":                    {retained("arn:aws:sqs:us-east-1:1:jobs"), queueType, "jobs", []string{"arn:aws:sqs:us-east-1:1:jobs"}},
		"a URL":                     {retained("https://sqs.example/1/jobs"), queueType, "jobs", []string{"https://sqs.example/1/jobs"}},
		"between a bar and a comma": {retained("a|jobs,b"), queueType, "jobs", []string{"a|jobs,b"}},
		"a name that is a path":     {retained("arn:group:/app/jobs"), queueType, "/app/jobs", []string{"arn:group:/app/jobs"}},
		"given away":                {jobsGivenAway(), queueType, "jobs", []string{"jobs"}},
		"an Azure path":             {Object{MarkedAs: urnOf(dev, groupType, "a"), ID: groupID}, groupType, "G", []string{strings.ToLower(groupID)}},
		"a long type":               {Object{MarkedAs: urnOf(dev, longType, "a"), ID: "jobs"}, longType, "jobs", []string{"jobs"}},
		"the start of a name":       {retained("jobs-2"), queueType, "jobs", nil},
		"the end of a name":         {retained("old-jobs"), queueType, "jobs", nil},
		"another type":              {retained("jobs"), topicType, "jobs", nil},
		"a type that begins alike":  {Object{MarkedAs: urnOf(dev, longType+"Attachment", "a"), ID: "a/jobs"}, longType, "jobs", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write(test.noted)
			notes := NotesOf(w.open(dev))
			var asked []string
			require.NoError(t, notes.RemoveForGone(w.ctx, test.create, test.name, func(id string) bool {
				asked = append(asked, id)
				return false
			}))
			require.Equal(t, test.wantAsked, asked)
			require.Len(t, w.notes(dev), 1, "an object that still exists keeps its note")

			require.NoError(t, notes.RemoveForGone(w.ctx, test.create, test.name, allGone))
			require.Equal(t, test.wantAsked == nil, len(w.notes(dev)) == 1)
		})
	}
}

func TestOfTwoObjectsWithOneNameOnlyTheOneThatIsGoneLosesItsNote(t *testing.T) {
	w := newWorld(t)
	w.write(retained("east/jobs"), retained("west/jobs"))
	require.NoError(t, NotesOf(w.open(dev)).RemoveForGone(w.ctx, queueType, "jobs", func(id string) bool { return id == "east/jobs" }))
	require.Equal(t, []Object{retained("west/jobs")}, w.notes(dev))
}

func TestACreateLeavesADamagedNote(t *testing.T) {
	w := newWorld(t)
	w.putBytes(dev.Key(records.KindReleased, queueType+" jobs"), []byte("{"))
	require.NoError(t, NotesOf(w.open(dev)).RemoveForGone(w.ctx, queueType, "jobs", allGone))
	require.Len(t, w.list(notesFolder), 1)
}

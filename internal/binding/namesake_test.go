package binding

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// ownedElsewhere has the ways in which an object with the create's name is known to be somebody else's.
var ownedElsewhere = map[string]func(w *world, id string){
	"another stack has marked it":    func(w *world, id string) { w.put(id, w.markersOf(w.inProd())) },
	"another resource has marked it": func(w *world, id string) { w.put(id, w.markersOf(w.sibling())) },
	"another record has it":          func(w *world, id string) { w.put(id, nil); w.record(w.sibling(), id) },
	"its record is the resource's, but another stack has marked it": func(w *world, id string) {
		w.put(id, w.markersOf(w.inProd()))
		w.record(w.urn, id)
	},
	"it has moved to another stack": func(w *world, id string) {
		w.orphan(id)
		w.release(released.Object{ID: resource.ID(id), MovedTo: w.inProd()})
	},
	"it has moved to another stack, which has yet to see that it is gone": func(w *world, id string) { w.moveToProd(id, w.urn) },
	"the resource has moved here with no object, and its old stack has marked it": func(w *world, id string) {
		w.put(id, w.markersOf(w.inProd()))
		w.record(w.urn, id).PendingReplacement = true
		w.records[len(w.records)-1].Ownership.Formerly = []resource.URN{w.inProd()}
	},
	"it was given away": func(w *world, id string) {
		w.put(id, nil)
		w.release(released.Object{ID: resource.ID(id), Unmarked: true})
	},
}

// moveToProd gives the other stack a record with that ID, which accepts the markers of those URNs. It creates no object.
func (w *world) moveToProd(id string, formerly ...resource.URN) {
	w.release(released.Object{ID: resource.ID(id), MovedTo: w.inProd()})
	state := &records.State{}
	state.URN, state.Type, state.Custom, state.ID = w.inProd(), w.urn.Type(), true, resource.ID(id)
	record := &records.Record{Kind: records.KindResource, URN: state.URN, States: []*records.State{state}, Ownership: &records.Ownership{By: records.ByMarker, Formerly: formerly}}
	body, err := record.Encode()
	require.NoError(w.t, err)
	_, err = w.update.Stack.Store.Backend.Records().Create(w.t.Context(), record.KeyIn(recorded.StackOf(state.URN)), body)
	require.NoError(w.t, err)
}

func TestTheNameOfAMovedObjectIsFreeOnceThatIsGoneAndItsOldMarkersNoLongerCount(t *testing.T) {
	inWorld(t, cluster, func(t *testing.T, w *world) {
		w.moveToProd("app")
		require.Equal(t, "create", verdict(w.look()))
	})
}

func retain(w *world, id string) {
	w.orphan(id)
	w.release(released.Object{ID: resource.ID(id)})
}

func requireName(t *testing.T, w *world, want string) {
	t.Helper()
	require.Equal(t, want, props.Text(w.request.Properties, "name"))
	require.Equal(t, want, w.row().Marking.Naming.Name)
}

func TestACreateNeverTakesAnotherOwnersObjectByItsName(t *testing.T) {
	for name, arrange := range ownedElsewhere {
		runInWorld(t, "the program's name is refused/"+name, cluster, func(t *testing.T, w *world) {
			arrange(w, "app")
			require.Equal(t, "OverwriteRefusedError", verdict(w.look()))
			requireName(t, w, "app")
		})
		runInWorld(t, "a stable name gives way/"+name, cluster, func(t *testing.T, w *world) {
			first := w.stableName()
			arrange(w, first)
			search := w.look()
			require.Equal(t, "create", verdict(search))
			requireName(t, w, autoname.SuccessorName(w.urn, first))
			require.Equal(t, map[string]string{"name": autoname.SuccessorName(w.urn, first)}, search.Names)
		})
	}
}

func TestWhatElseFollowsFromANameDependsOnWhetherTheCreateWouldFail(t *testing.T) {
	for _, test := range []struct {
		name              string
		arrange           func(*world)
		failing, upserted string
	}{
		{"it is free", func(*world) {}, "create", "create"},
		{"the resource's lost object has it", func(w *world) { w.put("app", w.own()) }, "bind app", "bind app"},
		{"the same resource in another store has it", func(w *world) { w.put("app", w.own().WithStore(otherStore)) }, "OtherStoreError", "OtherStoreError"},
		{"the object that is being replaced has it", func(w *world) { w.orphan("app"); w.record(w.urn, "app") }, "create", "create"},
		{"that object is recorded under an alias", func(w *world) {
			w.put("app", nil)
			w.begun.Olds = []*records.State{w.record(w.sibling(), "app")}
		}, "create", "create"},
		{"an unmarked object has it", func(w *world) { w.put("app", nil) }, "NameInUseError", "create"},
		{"an unmarked object has it in another region", func(w *world) {
			w.inputs["region"] = "us-east-2"
			w.put("app@us-east-2", nil, values{"region": "eu-west-1"})
		}, "create", "create"},
		{"an unmarked object has it, and there is another to bind", func(w *world) { w.put("app", nil); w.orphan("lost") }, "bind lost", "bind lost"},
		{"the store cannot say whether it was given away", func(w *world) { w.put("app", nil); w.files.getError = errDenied }, "BindRefusedError", "BindRefusedError"},
		{"it cannot be read", func(w *world) { w.readErrors["app"] = errDenied }, "create", "OverwriteRefusedError"},
	} {
		for k, want := range map[kind]string{logGroup: test.failing, cluster: test.upserted} {
			runInWorld(t, k.native+"/"+test.name, k, func(t *testing.T, w *world) {
				test.arrange(w)
				require.Equal(t, want, verdict(w.look()))
			})
		}
	}
}

func TestAGoneObjectThatAKilledRunHasCreatedAgainIsBound(t *testing.T) {
	for name, test := range map[string]struct {
		object        steps.Object
		isInterrupted bool
		want          string
	}{
		"the default refresh found it gone":  {steps.Object{Recreated: true}, true, "bind app"},
		"the engine's refresh found it gone": {steps.Object{LastRead: &provider.Observation{Gone: true, ByEngine: true}}, true, "bind app"},
		"it was never gone":                  {steps.Object{}, true, "create"},
		"no create was interrupted":          {steps.Object{Recreated: true}, false, "create"},
	} {
		runInWorld(t, name, logGroup, func(t *testing.T, w *world) {
			w.put("app", w.own())
			w.update.Table.ChangeObject(recorded.KeyOf(w.record(w.urn, "app")), func(object *steps.Object) { *object = test.object })
			if test.isInterrupted {
				w.interrupt(values{"name": "app"})
			}
			require.Equal(t, test.want, verdict(w.look()))
		})
	}
}

func TestARetainedObjectWithTheProgramsNameIsRefusedAndNotBound(t *testing.T) {
	inWorld(t, logGroup, func(t *testing.T, w *world) {
		retain(w, "app")
		search := w.look()
		require.Equal(t, "NameInUseError", verdict(search))
		require.Len(t, facts(search.Refused, "to import"), 1)
	})
}

func TestAnObjectThatAnotherRecordHasIsNotOfferedForImport(t *testing.T) {
	inWorld(t, cluster, func(t *testing.T, w *world) {
		w.put("app", w.markersOf(w.sibling()))
		w.record(w.sibling(), "app")
		search := w.look()
		require.ErrorContains(t, search.Refusal(), "alias")
		require.Equal(t, w.sibling(), search.Holder)
		require.Empty(t, facts(search.Refused, "to import"))
		require.Empty(t, facts(search.Refused, "to unmark"))
	})
}

func TestAnUnmarkedObjectLeavesAStableNameAsItIs(t *testing.T) {
	inWorld(t, cluster, func(t *testing.T, w *world) {
		name := w.stableName()
		w.put(name, nil)
		require.Equal(t, name, w.look().Unmarked)
		requireName(t, w, name)

		delete(w.objects[name].Properties.Fields, "arn")
		require.Empty(t, w.look().Unmarked, "an answer with no identity in it is no object to warn of")
	})
}

func TestTheRunAfterAKilledOneComesToTheSameSuccessorAndBindsIt(t *testing.T) {
	inWorld(t, logGroup, func(t *testing.T, w *world) {
		first := w.stableName()
		second := autoname.SuccessorName(w.urn, first)
		third := autoname.SuccessorName(w.urn, second)
		retain(w, first)
		retain(w, second)
		require.Equal(t, "create", verdict(w.look()))
		requireName(t, w, third)

		w.put(third, w.own())
		w.interrupt(values{"name": first})
		response, err := w.bind()
		require.NoError(t, err)
		require.Equal(t, third, response.Id)
		require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: third, PreventsDuplicate: true}, w.row().Marking.Naming.Autoname)
	})
}

// If both had one name, the create could answer with the old object, which the engine would then delete.
func TestAReplacementReusesANameOnlyIfTheOldObjectWasDeletedFirst(t *testing.T) {
	for name, wasDeleted := range map[string]bool{"deleted first": true, "created first": false} {
		runInWorld(t, name, cluster, func(t *testing.T, w *world) {
			want := w.stableName()
			old := w.record(w.urn, want)
			old.PendingReplacement, w.plan.Naming.Reused, w.begun.Olds = wasDeleted, true, []*records.State{old}
			if !wasDeleted {
				w.orphan(want)
				want = autoname.SuccessorName(w.urn, want)
			}
			require.Equal(t, "create", verdict(w.look()))
			requireName(t, w, want)
		})
	}
}

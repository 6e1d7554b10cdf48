package deletes

import (
	"cmp"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

type (
	states = []*records.State
	urns   = []resource.URN
	ids    = map[resource.URN]resource.ID
)

// object returns the state of a custom resource whose ID is its name.
func object(resourceType tokens.Type, name string, dependencies ...*records.State) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{
		URN: resource.NewURN("dev", "shop", "", resourceType, name), Type: resourceType, ID: resource.ID(name), Custom: true,
	}}
	for _, dependency := range dependencies {
		state.Dependencies = append(state.Dependencies, dependency.URN)
	}
	return state
}

func queue(name string, dependencies ...*records.State) *records.State {
	return object("cloud:index:Queue", name, dependencies...)
}

// with returns a changed copy of a state.
func with(state *records.State, change func(*records.State)) *records.State {
	changed := *state
	change(&changed)
	return &changed
}

// oldOf returns the state that a replacement which created first has left waiting to be deleted.
func oldOf(state *records.State, id resource.ID) *records.State {
	return with(state, func(old *records.State) { old.ID, old.Delete = id, true })
}

func through(provider, state *records.State) *records.State {
	return with(state, func(s *records.State) { s.Provider = string(provider.URN) + "::" + string(provider.ID) })
}

// stack lists states as the journal does: those that the update has registered, and then the others.
func stack(registered states, others ...*records.State) (all []journal.Listed) {
	for _, state := range registered {
		all = append(all, journal.Listed{State: state, Registered: true})
	}
	for _, state := range others {
		all = append(all, journal.Listed{State: state})
	}
	return all
}

// scenario is a moment at which deletes begin, and the states that are then expected to go and to stay.
type scenario struct {
	progress                  Progress
	renames                   map[resource.URN]resource.URN
	beginning, going, staying states
}

func (s scenario) foresee() Forecast {
	s.progress.CurrentURN = func(urn resource.URN) resource.URN { return cmp.Or(s.renames[urn], urn) }
	return Foresee(s.progress, s.beginning)
}

// describe makes a set of states that reads well in a failure.
func describe(all ...states) map[string]bool {
	described := map[string]bool{}
	for _, some := range all {
		for _, state := range some {
			text := state.URN.Name() + " id=" + string(state.ID)
			if state.Delete {
				text += " (old)"
			}
			described[text] = true
		}
	}
	return described
}

// play checks each scenario, and that its forecast has the flags of want.
func play(t *testing.T, want Forecast, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			forecast := s.foresee()
			require.Equal(t, want.IsReplacement, forecast.IsReplacement, "IsReplacement")
			require.Equal(t, want.IsFinal, forecast.IsFinal, "IsFinal")
			// Going is free to include the deletes that are beginning, or not.
			require.Equal(t, describe(s.beginning, s.going), describe(s.beginning, forecast.Going), "Going")
			var staying states
			for _, some := range forecast.Staying {
				staying = append(staying, some...)
			}
			require.Equal(t, describe(s.staying), describe(staying), "Staying")
		})
	}
}

func TestTheFirstOrdinaryDeleteShowsAllThatTheUpdateWillDelete(t *testing.T) {
	kept, a, b := queue("kept"), queue("a"), queue("b")
	old, user := oldOf(kept, "old"), queue("user", kept)
	play(t, Forecast{IsFinal: true}, map[string]scenario{
		"what the program no longer registers goes": {
			progress:  Progress{All: stack(states{kept}, a, b)},
			beginning: states{b}, going: states{a}, staying: states{kept},
		},
		"the old object of a replacement goes": {
			progress:  Progress{All: stack(states{kept}, old, a), Stepped: urns{kept.URN}},
			beginning: states{a}, going: states{old}, staying: states{kept},
		},
		"an old object that an earlier update left goes": {
			progress:  Progress{All: stack(states{kept}, old, a)},
			beginning: states{a}, going: states{old}, staying: states{kept},
		},
		"a targeted update deletes the old object of a resource that it replaced": {
			progress:  Progress{All: stack(states{kept}, old, a), IsPartial: true, Stepped: urns{kept.URN}},
			beginning: states{a}, going: states{old}, staying: states{kept},
		},
		"a targeted update leaves the old object of another resource": {
			progress:  Progress{All: stack(states{kept}, old, a, b), IsPartial: true},
			beginning: states{b}, going: states{a}, staying: states{kept},
		},
		"a state whose step has begun stays": {
			progress:  Progress{All: stack(nil, kept, a), Stepped: urns{kept.URN}},
			beginning: states{a}, staying: states{kept},
		},
		"what the update did counts, and not what its preview expected": {
			progress:  Progress{All: stack(states{kept}, a, b), IsPartial: true, Previewed: states{kept, b}},
			beginning: states{b}, going: states{a}, staying: states{kept},
		},
		"a registered resource is not being replaced, though it has the ID of one that was diffed": {
			progress:  Progress{All: stack(states{kept}, a, user), BeingReplaced: ids{kept.URN: kept.ID}},
			beginning: states{user}, going: states{a}, staying: states{kept},
		},
		"the delete of an old object is no first half of a replacement": {
			progress:  Progress{All: stack(states{kept}, old, a), AwaitingResult: urns{kept.URN}, BeingReplaced: ids{old.URN: old.ID}},
			beginning: states{old}, going: states{a}, staying: states{kept},
		},
		"a new resource of another type is no renamed one": {
			progress:  Progress{All: stack(nil, a, b), AwaitingResult: urns{object("cloud:index:Topic", "new").URN}},
			beginning: states{b}, going: states{a},
		},
	})
}

func TestADestroyDeletesAllThatItTargets(t *testing.T) {
	a, b, c := queue("a"), queue("b"), queue("c")
	old := oldOf(a, "old")
	play(t, Forecast{IsFinal: true}, map[string]scenario{
		"without targets": {
			progress:  Progress{All: stack(nil, a, old, b), IsDestroy: true},
			beginning: states{b}, going: states{a, old},
		},
		"with targets": {
			progress:  Progress{All: stack(states{a}, b, c), IsDestroy: true, IsPartial: true},
			beginning: states{c}, going: states{b}, staying: states{a},
		},
		"after running the program": {
			progress:  Progress{All: stack(states{a, b}, c), IsDestroy: true},
			beginning: states{b}, going: states{a, c},
		},
		"after running the program, beginning with an old object": {
			progress:  Progress{All: stack(states{a, b}, old), IsDestroy: true},
			beginning: states{old}, going: states{a, b},
		},
		"after running the program, with targets that the preview shows": {
			progress:  Progress{All: stack(states{a, b, c}), IsDestroy: true, IsPartial: true, Previewed: states{b, c}},
			beginning: states{c}, going: states{b}, staying: states{a},
		},
	})
}

func TestATargetedDestroyThatRunsTheProgramForeseesNothingWithoutAPreview(t *testing.T) {
	a, b := queue("a"), queue("b")
	forecast := scenario{progress: Progress{All: stack(states{a, b}), IsDestroy: true, IsPartial: true}, beginning: states{b}}.foresee()
	require.NotContains(t, forecast.Going, a)
	require.Equal(t, map[string]states{"a": {a}}, forecast.Staying)
}

func TestADeleteBeforeReplaceTakesNothingThatTheProgramHasYetToRegister(t *testing.T) {
	a, later := queue("a"), queue("later")
	user := object("cloud:index:Topic", "user", a)
	indirect := object("cloud:index:Topic", "indirect", user)
	child := with(queue("child"), func(s *records.State) { s.Parent = a.URN })
	provider := object("pulumi:providers:cloud", "provider")
	provided := through(provider, queue("provided"))
	moved := with(a, func(s *records.State) { s.URN = queue("moved").URN })
	twin := with(queue("twin"), func(s *records.State) { s.ID = a.ID })
	play(t, Forecast{IsReplacement: true}, map[string]scenario{
		"the resource itself": {
			progress:  Progress{All: stack(nil, a, later), AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID}},
			beginning: states{a}, staying: states{later},
		},
		"the dependents that their Diff replaces go too": {
			progress: Progress{
				All: stack(nil, a, user, indirect, later), AwaitingResult: urns{a.URN},
				BeingReplaced: ids{a.URN: a.ID, user.URN: user.ID, indirect.URN: indirect.ID},
			},
			beginning: states{indirect}, going: states{a, user}, staying: states{later},
		},
		"another state with its ID may stay": {
			progress:  Progress{All: stack(nil, a, twin), AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID}},
			beginning: states{a}, going: states{twin}, staying: states{twin},
		},
		"another state with its ID goes if its own Diff replaces it": {
			progress:  Progress{All: stack(nil, a, twin), AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID, twin.URN: a.ID}},
			beginning: states{a}, going: states{twin},
		},
		"another state with its ID may stay if its own replacement may create first": {
			progress: Progress{
				All: stack(nil, a, twin), AwaitingResult: urns{a.URN, twin.URN}, BeingReplaced: ids{a.URN: a.ID, twin.URN: a.ID},
			},
			beginning: states{a}, going: states{twin}, staying: states{twin},
		},
		"another state with its ID goes once its own delete has begun": {
			progress: Progress{
				All: stack(nil, a, twin), AwaitingResult: urns{a.URN, twin.URN}, BeingReplaced: ids{a.URN: a.ID}, Deleting: urns{twin.URN},
			},
			beginning: states{a}, going: states{twin},
		},
		"a dependent that its Diff does not replace stays": {
			progress:  Progress{All: stack(nil, a, user), AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID}},
			beginning: states{a}, staying: states{user},
		},
		"a forced replacement shows by the delete of an indirect dependent": {
			progress:  Progress{All: stack(nil, a, user, indirect), AwaitingResult: urns{a.URN}},
			beginning: states{indirect}, going: states{a}, staying: states{a, user},
		},
		"a forced replacement shows by the delete of a child": {
			progress:  Progress{All: stack(nil, a, child, later), AwaitingResult: urns{a.URN}},
			beginning: states{child}, going: states{a}, staying: states{a, later},
		},
		"a provider's replacement shows by the delete of its resource": {
			progress:  Progress{All: stack(nil, provider, provided, later), AwaitingResult: urns{provider.URN}},
			beginning: states{provided}, going: states{provider}, staying: states{later},
		},
		"a resource that is being updated at the same time stays": {
			progress:  Progress{All: stack(nil, a, later), AwaitingResult: urns{a.URN, later.URN}},
			beginning: states{a}, staying: states{later},
		},
		"an old object waits for the end of the program": {
			progress:  Progress{All: stack(nil, a, oldOf(a, a.ID)), AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID}},
			beginning: states{a},
		},
		"a dependent that has been deleted does not go again": {
			progress: Progress{
				All:            stack(nil, a, with(user, func(s *records.State) { s.PendingReplacement = true })),
				AwaitingResult: urns{a.URN}, BeingReplaced: ids{a.URN: a.ID, user.URN: user.ID},
			},
			beginning: states{a},
		},
		"a renamed resource is found by the ID in its Diff": {
			progress:  Progress{All: stack(nil, a, user, later), AwaitingResult: urns{queue("renamed").URN}, BeingReplaced: ids{queue("renamed").URN: a.ID}},
			beginning: states{user}, going: states{a}, staying: states{a, later},
		},
		"without a Diff, no state is guessed to be the renamed one": {
			progress:  Progress{All: stack(nil, a, user, later), AwaitingResult: urns{queue("renamed").URN}},
			beginning: states{user}, staying: states{a, later},
		},
		"a delete is announced under a former URN": {
			progress:  Progress{All: stack(nil, moved, later), AwaitingResult: urns{moved.URN}},
			renames:   map[resource.URN]resource.URN{a.URN: moved.URN},
			beginning: states{a}, staying: states{later},
		},
	})
}

func TestAfterAFailureAnyStateMayStayUntilItsDeleteBegins(t *testing.T) {
	failed, a, b := queue("failed"), queue("a"), queue("b")
	user := queue("user", failed)
	indirect, old := queue("indirect", user), oldOf(user, "old")
	after := func(all []journal.Listed, awaiting ...resource.URN) Progress {
		return Progress{All: all, Stepped: urns{failed.URN}, Failed: urns{failed.URN}, AwaitingResult: awaiting}
	}
	play(t, Forecast{}, map[string]scenario{
		"the resource that failed does not go": {
			progress:  after(stack(nil, failed, a, b)),
			beginning: states{b}, going: states{a}, staying: states{failed, a},
		},
		"what depends on it does not go": {
			progress:  after(stack(nil, failed, user, indirect, b), user.URN, indirect.URN),
			beginning: states{b}, staying: states{failed, user, indirect},
		},
		"an old object that depended on it still goes": {
			progress:  after(stack(nil, failed, old, b)),
			beginning: states{b}, going: states{old}, staying: states{failed},
		},
		"a create that was skipped is no renamed resource": {
			progress:  after(stack(nil, failed, a, b), queue("new").URN),
			beginning: states{b}, going: states{a}, staying: states{failed, a},
		},
	})
}

func TestAStateThatStaysIsFoundByTheIDOfOneThatGoes(t *testing.T) {
	const path = "/subscriptions/1/resourcegroups/shop"
	kept := queue("kept")
	twin := with(queue("twin"), func(s *records.State) { s.ID = kept.ID })
	removed := with(queue("removed"), func(s *records.State) { s.ID = kept.ID })
	group := with(object("azure:core:Group", "group"), func(s *records.State) { s.ID = "/subscriptions/1/resourceGroups/Shop" })
	for name, c := range map[string]struct {
		registered states
		going      *records.State
		want       map[string]states
	}{
		"a resource that was renamed without an alias": {states{kept}, removed, map[string]states{"kept": {kept}}},
		"a replacement that has its old object's ID":   {states{kept}, oldOf(kept, kept.ID), map[string]states{"kept": {kept}}},
		"each of several states":                       {states{kept, twin}, removed, map[string]states{"kept": {kept, twin}}},
		"an Azure path, whatever its letter case":      {states{group}, oldOf(group, path), map[string]states{path: {group}}},
	} {
		forecast := scenario{progress: Progress{All: stack(c.registered, c.going)}, beginning: states{c.going}}.foresee()
		require.Equal(t, c.want, forecast.Staying, name)
	}
}

func TestAStateThatHoldsNoLiveObjectCannotKeepOneFromBeingDeleted(t *testing.T) {
	removed := queue("removed")
	for name, change := range map[string]func(*records.State){
		"a component":                 func(s *records.State) { s.Custom = false },
		"a provider":                  func(s *records.State) { s.Type = "pulumi:providers:cloud" },
		"a resource that is read":     func(s *records.State) { s.External = true },
		"an object that is deleted":   func(s *records.State) { s.PendingReplacement = true },
		"an object that is to go yet": func(s *records.State) { s.Delete = true },
	} {
		other := with(queue("other"), change)
		other.ID = removed.ID
		forecast := scenario{progress: Progress{All: stack(states{other}, removed)}, beginning: states{removed}}.foresee()
		require.Empty(t, forecast.Staying, name)
	}
}

package journal_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

func TestARefreshRemovesEveryReferenceToWhatIsGone(t *testing.T) {
	gone, kept := urn("gone"), urn("kept")
	referringTo := func(one resource.URN, several ...resource.URN) *records.State {
		return queue("user", "3", childOf(one), needs(several...), func(s *records.State) {
			s.DeletedWith, s.ReplaceWith = one, several
			s.PropertyDependencies = map[resource.PropertyKey][]resource.URN{"p": several}
		})
	}
	for name, e := range map[string]*journal.Entry{
		"in place":           refreshed(nil, removeOld(0)),
		"with --run-program": success(1, nil, removeOld(0), isRefresh),
	} {
		t.Run(name, func(t *testing.T) {
			user := referringTo(gone, gone, kept)
			base := states{queue("gone", "1"), queue("kept", "2"), user}
			requireOutcome(t, base, nil, entries{e}, states{base[1], referringTo("", kept)})
			requireOutcome(t, base, nil, entries{e, rebuilt(), success(2, queue("c", "4"))}, states{queue("c", "4"), base[1], referringTo("", kept)})
			require.Equal(t, referringTo(gone, gone, kept), user, "the caller's state is not changed")

			j := start(base[0], base[1], referringTo(kept, kept))
			add(t, j, e)
			require.Equal(t, changed{gone: {}}, j.Changes().Resources, "a state that loses nothing is not reported")
		})
	}
}

func TestARefreshThatMovesAStateAheadOfItsDependencyDropsThatButKeepsItsParent(t *testing.T) {
	user := queue("user", "2", needs(urn("a")), childOf(urn("a")))
	j := start(queue("a", "1"), user)
	add(t, j, success(1, user, removeOld(1), isRefresh))
	require.Empty(t, j.States(user.URN)[0].Dependencies)
	require.Equal(t, urn("a"), j.States(user.URN)[0].Parent)
}

func TestEveryKindOfReferenceFollowsAnAlias(t *testing.T) {
	for name, refer := range map[string]func(*records.State, resource.URN){
		"dependency": func(s *records.State, to resource.URN) { s.Dependencies = urns{to} },
		"property": func(s *records.State, to resource.URN) {
			s.PropertyDependencies = map[resource.PropertyKey][]resource.URN{"p": {to}}
		},
		"provider":    func(s *records.State, to resource.URN) { s.Provider = string(to) + "::1" },
		"deletedWith": func(s *records.State, to resource.URN) { s.DeletedWith = to },
		"replaceWith": func(s *records.State, to resource.URN) { s.ReplaceWith = urns{to} },
		"viewOf":      func(s *records.State, to resource.URN) { s.ViewOf = to },
	} {
		t.Run(name, func(t *testing.T) {
			user := func(to string) *records.State {
				return queue("user", "2", func(s *records.State) { refer(s, urn(to)) })
			}
			requireOutcome(t, states{queue("old", "1"), user("old")}, nil,
				entries{success(1, queue("new", "1", aliasOf(urn("old"))), removeOld(0))}, states{queue("new", "1"), user("new")})
		})
	}
}

// After a refresh has rebuilt the base state, Pulumi's replayer goes on pruning references, and so cuts the children and
// dependents of an aliased resource loose. plunge departs from it here, and stops pruning at that point.
func TestARenameAfterARefreshKeepsItsDependents(t *testing.T) {
	requireOutcome(t, states{queue("gone", "0"), queue("old", "1"), queue("user", "2", needs(urn("old")))}, nil,
		entries{refreshed(nil, removeOld(0)), rebuilt(), success(1, queue("new", "1", aliasOf(urn("old"))), removeOld(0))},
		states{queue("new", "1"), queue("user", "2", needs(urn("new")))})
}

func TestAChildMovesWithItsParentsTypeUnlessThatHarmsALiveState(t *testing.T) {
	const (
		oldParent, newParent resource.URN = prefix + "x:x:Old::p", prefix + "x:x:New::p"
		oldChild, newChild   resource.URN = prefix + "x:x:Old$x:x:Child::c", prefix + "x:x:New$x:x:Child::c"
		oldLeaf, newLeaf     resource.URN = prefix + "x:x:Old$x:x:Child$x:x:Leaf::l", prefix + "x:x:New$x:x:Child$x:x:Leaf::l"
		otherOld, otherNew   resource.URN = prefix + "x:x:Old::other", prefix + "x:x:New::other"
	)
	for name, test := range map[string]struct{ base, want states }{
		"children and grandchildren move": {
			states{stateAt(oldChild, "1", childOf(oldParent)), stateAt(oldLeaf, "2", childOf(oldChild))},
			states{stateAt(newChild, "1", childOf(newParent)), stateAt(newLeaf, "2", childOf(newChild))}},
		"a replaced state moves with the live one": {
			states{stateAt(oldChild, "2", childOf(oldParent)), stateAt(oldChild, "1", childOf(oldParent), doomed)},
			states{stateAt(newChild, "2", childOf(newParent)), stateAt(newChild, "1", childOf(newParent), doomed)}},
		"a replaced state does not move a live one that has another parent": {
			states{stateAt(otherOld, ""), stateAt(oldChild, "2", childOf(otherOld)), stateAt(oldChild, "1", childOf(oldParent), doomed)},
			states{stateAt(otherOld, ""), stateAt(oldChild, "2", childOf(otherOld)), stateAt(oldChild, "1", childOf(newParent), doomed)}},
		"a child does not land on another resource": {
			states{stateAt(oldChild, "1", childOf(oldParent)), stateAt(otherNew, ""), stateAt(newChild, "2", childOf(otherNew))},
			states{stateAt(oldChild, "1", childOf(newParent)), stateAt(otherNew, ""), stateAt(newChild, "2", childOf(otherNew))}},
	} {
		t.Run(name, func(t *testing.T) {
			requireOutcome(t, append(states{stateAt(oldParent, "")}, test.base...), nil,
				entries{success(1, stateAt(newParent, "", aliasOf(oldParent)), removeOld(0))}, append(states{stateAt(newParent, "")}, test.want...))
		})
	}
}

func TestAChildOfARenamedStackResourceKeepsItsURN(t *testing.T) {
	const old, renamed resource.URN = prefix + "pulumi:pulumi:Stack::old", prefix + "pulumi:pulumi:Stack::new"
	requireOutcome(t, states{stateAt(old, ""), queue("a", "1", childOf(old))}, nil,
		entries{success(1, stateAt(renamed, "", aliasOf(old)), removeOld(0))}, states{stateAt(renamed, ""), queue("a", "1", childOf(renamed))})
}

package transfer_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/transfer"
	"github.com/plunge-iac/plunge/records"
)

var dev, prod = records.Stack{Project: "shop", Name: "dev"}, records.Stack{Project: "data", Name: "prod"}

const (
	site, queue, aws = "my:index:Site", "aws:sqs/queue:Queue", "pulumi:providers:aws"
	inSite           = site + "$"
)

func urn(stack records.Stack, tail string) resource.URN {
	return resource.URN("urn:pulumi:" + stack.Name + "::" + stack.Project + "::" + tail)
}

// state makes a resource from the end of its URN. A queue has the stack's default provider, and a resource in a site has the parent "site".
func state(stack records.Stack, tail string, edits ...func(*records.State)) *records.State {
	s := &records.State{ResourceV3: apitype.ResourceV3{URN: urn(stack, tail), Parent: stack.RootURN()}}
	if s.Type = s.URN.Type(); s.Type != site {
		s.Custom, s.ID = true, resource.ID(stack.Name+"-"+s.URN.Name())
	}
	if s.Type == queue {
		s.Provider = string(urn(stack, aws+"::default")) + "::" + stack.Name + "-default"
	}
	if strings.HasPrefix(tail, inSite) {
		s.Parent = urn(stack, site+"::site")
	}
	for _, edit := range edits {
		edit(s)
	}
	return s
}

func stackOf(name records.Stack, states ...*records.State) transfer.Stack {
	root := &records.State{ResourceV3: apitype.ResourceV3{URN: name.RootURN(), Type: resource.RootStackType}}
	return transfer.Stack{Name: name, States: append([]*records.State{root}, states...)}
}

// plan moves the resources of dev with those URNs, and requires that both stacks are whole afterwards.
func plan(t *testing.T, source, destination transfer.Stack, parent resource.URN, tails ...string) (transfer.Plan, error) {
	t.Helper()
	var named []resource.URN
	for _, tail := range tails {
		named = append(named, urn(dev, tail))
	}
	made, err := transfer.Make(transfer.Request{
		Source: source, Destination: destination, Parent: parent, Moving: transfer.Select(source, named, false).Moving,
		SameConfiguration: func(a, b *records.State) bool { return reflect.DeepEqual(a.Inputs, b.Inputs) },
	})
	for name, states := range map[records.Stack][]*records.State{dev: made.Staying, prod: slices.Concat(destination.States, made.Added)} {
		_, broken := records.Assemble(name, []*records.Record{{Kind: records.KindResource, States: states}})
		require.NoError(t, broken)
	}
	return made, err
}

func urnsOf(states []*records.State) (urns []resource.URN) {
	for _, s := range states {
		urns = append(urns, s.URN)
	}
	return urns
}

func TestSelect(t *testing.T) {
	t.Parallel()
	source := stackOf(dev, state(dev, aws+"::default"), state(dev, site+"::site"), state(dev, inSite+queue+"::a"), state(dev, inSite+queue+"::b"), state(dev, queue+"::c"))
	for name, c := range map[string]struct {
		named        resource.URN
		withParents  bool
		moving, tops string
	}{
		"a child":               {urn(dev, inSite+queue+"::a"), false, "a", "a"},
		"a parent":              {urn(dev, site+"::site"), false, "a b site", "site"},
		"a child, with parents": {urn(dev, inSite+queue+"::a"), true, "a b site", "site"},
		"the root":              {dev.RootURN(), false, "a b c site", "c site"},
		"nothing":               {"a", true, "", ""},
	} {
		names := func(urns []resource.URN) string {
			var all []string
			for _, urn := range urns {
				all = append(all, urn.Name())
			}
			return strings.Join(slices.Sorted(slices.Values(all)), " ")
		}
		selected := transfer.Select(source, []resource.URN{c.named}, c.withParents)
		require.Equal(t, c.moving, names(slices.Collect(maps.Keys(selected.Moving))), name)
		require.Equal(t, c.tops, names(selected.Tops), name)
		require.Equal(t, c.moving == "", len(selected.Missing) == 1, name)
	}
}

func TestAResourceGetsTheURNOfItsNewParentWithAllItsStates(t *testing.T) {
	t.Parallel()
	old := state(dev, inSite+queue+"::a", func(s *records.State) { s.ID, s.Delete = "old", true })
	source := stackOf(dev, state(dev, aws+"::default"), state(dev, site+"::site"), state(dev, inSite+queue+"::a"), old)
	made, err := plan(t, source, transfer.Stack{Name: prod}, "", inSite+queue+"::a")
	require.NoError(t, err)
	require.Equal(t, []resource.URN{prod.RootURN(), urn(prod, aws+"::default"), urn(prod, queue+"::a"), urn(prod, queue+"::a")}, urnsOf(made.Added))
	require.Equal(t, []report.MovedResource{{URN: old.URN, NewURN: urn(prod, queue+"::a"), LeavesParent: old.Parent}}, made.Resources)
	require.Equal(t, source.States[:3], made.Staying)

	made, err = plan(t, source, stackOf(prod, state(prod, site+"::other")), urn(prod, site+"::other"), site+"::site")
	require.NoError(t, err)
	require.Equal(t, urn(prod, inSite+inSite+queue+"::a"), made.Resources[1].NewURN)
}

func TestEachKindOfDependencyIsCutOnlyBetweenTheStacks(t *testing.T) {
	t.Parallel()
	a, b, c := urn(dev, queue+"::a"), urn(dev, queue+"::b"), urn(dev, queue+"::c")
	user := state(dev, queue+"::c", func(s *records.State) {
		s.Dependencies, s.ReplaceWith, s.DeletedWith = []resource.URN{a, b}, []resource.URN{a}, a
		s.PropertyDependencies = map[resource.PropertyKey][]resource.URN{"policy": {a, b}}
	})
	source := stackOf(dev, state(dev, aws+"::default"), state(dev, queue+"::a"), state(dev, queue+"::b"), user)
	cut := report.CutDependency{URN: c, DependsOn: a, Properties: []string{"policy"}, Options: []string{"deletedWith", "replaceWith"}}
	made, err := plan(t, source, stackOf(prod), "", queue+"::b", queue+"::c")
	require.NoError(t, err)
	require.Equal(t, []report.CutDependency{cut}, made.Cut)
	require.Equal(t, []resource.URN{urn(prod, queue+"::b")}, made.Added[2].PropertyDependencies["policy"])

	made, err = plan(t, source, stackOf(prod), "", queue+"::a")
	require.NoError(t, err)
	cut.DependencyMoves = true
	require.Equal(t, []report.CutDependency{cut}, made.Cut)
	require.Equal(t, []resource.URN{b}, made.Staying[3].Dependencies)
	require.Len(t, user.PropertyDependencies["policy"], 2, "the source's own states must not change")
}

func TestAnEqualProviderOfTheDestinationIsUsed(t *testing.T) {
	t.Parallel()
	made, err := plan(t, stackOf(dev, state(dev, aws+"::default"), state(dev, queue+"::a")), stackOf(prod, state(prod, aws+"::default")), "", queue+"::a")
	require.NoError(t, err)
	require.Equal(t, []*records.State{state(prod, queue+"::a", func(s *records.State) { s.ID = "dev-a" })}, made.Added)
}

func TestWhatIsInTheWayOfAMove(t *testing.T) {
	t.Parallel()
	own := state(dev, inSite+aws+"::own")
	usesOwn := func(s *records.State) { s.Provider = string(own.URN) + "::" + string(own.ID) }
	shared := func(s *records.State) { s.ID, s.Outputs = "one", map[string]any{"arn": "arn:aws:sqs:us-east-1:1:one"} }
	source := stackOf(dev, state(dev, aws+"::default"), state(dev, site+"::site"), own, state(dev, inSite+queue+"::a", func(s *records.State) { s.ID = "inner" }),
		state(dev, queue+"::a"), state(dev, queue+"::outside", usesOwn), state(dev, queue+"::x", shared), state(dev, queue+"::y", shared))
	elsewhere := state(prod, aws+"::default", func(s *records.State) { s.Inputs = map[string]any{"region": "eu-west-1"} })
	for says, c := range map[string]struct {
		destination []*records.State
		parent      resource.URN
		named       []string
	}{
		"the destination has a resource of its new URN": {destination: []*records.State{state(prod, aws+"::default"), state(prod, queue+"::a")}, named: []string{queue + "::a"}},
		"it would get the same URN":                     {named: []string{queue + "::a", inSite + queue + "::a"}},
		"has another configuration":                     {destination: []*records.State{elsewhere}, named: []string{queue + "::a"}},
		"the destination has no such resource":          {parent: urn(prod, site+"::site"), named: []string{queue + "::a"}},
		"is a child of a resource that moves":           {named: []string{site + "::site"}},
		"its object is also that of":                    {named: []string{queue + "::x"}},
	} {
		_, err := plan(t, source, stackOf(prod, c.destination...), c.parent, c.named...)
		require.ErrorContains(t, err, says)
	}
	made, err := plan(t, source, stackOf(prod), "", site+"::site", queue+"::outside", queue+"::x", queue+"::y")
	require.NoError(t, err)
	require.Contains(t, made.Providers, report.MovedProvider{URN: own.URN, NewURN: urn(prod, inSite+aws+"::own"), Moves: true})
}

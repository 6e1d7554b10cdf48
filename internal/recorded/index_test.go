package recorded

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestTheCurrentStateIsNeverOneThatWaitsToBeDeleted(t *testing.T) {
	current := stateOf(queue("replaced"), "new")
	index := indexOf(
		recordWith(current, stateOf(queue("replaced"), "old", awaitsDelete)),
		recordWith(stateOf(queue("going"), "1", awaitsDelete)),
		creating(stateOf(queue("coming"), "")),
	)
	require.Same(t, current, index.Current(queue("replaced")))
	for _, name := range []string{"going", "coming", "unknown"} {
		require.Nil(t, index.Current(queue(name)), name)
	}
}

func TestAResourceWithNoRecordHasNoOwnership(t *testing.T) {
	index := indexOf(recordWith(stateOf(queue("orders"), "1")))
	require.Equal(t, records.Ownership{By: records.ByMarker}, index.Ownership(queue("orders")))
	require.Zero(t, index.Ownership(queue("unknown")))
}

func TestACallIsMatchedToAStateOnlyWhenThereIsNoDoubt(t *testing.T) {
	orders, refunds, twin := stateOf(queue("orders"), "orders-2"), stateOf(queue("refunds"), "refunds-1"), stateOf(queue("west"), "twin")
	index := indexOf(
		recordWith(orders, stateOf(queue("orders"), "orders-1", awaitsDelete), stateOf(queue("orders"), "orders-2", awaitsDelete)),
		recordWith(refunds),
		recordWith(stateOf(queue("east"), "twin")),
		recordWith(twin),
		recordWith(stateOf(queue("read"), "read-1", onlyRead)),
		recordWith(stateOf(urnOf(topicType, "news"), "news-1")),
	)
	// The cases share the index, so a look-up that changed it would also fail.
	for name, c := range map[string]struct {
		resource, id string
		want         *records.State
	}{
		"its own URN and ID":                      {"orders", "orders-2", orders},
		"its own URN, and an ID that two have":    {"west", "twin", twin},
		"its own URN, and its old object's ID":    {"orders", "orders-1", nil},
		"its own URN, and another resource's ID":  {"orders", "refunds-1", nil},
		"a new URN":                               {"renamed", "refunds-1", refunds},
		"a new URN, and an old state has that ID": {"renamed", "orders-2", orders},
		"a new URN, and an ID that two have":      {"renamed", "twin", nil},
		"a new URN, and an old object's ID":       {"renamed", "orders-1", nil},
		"a new URN, and an ID that is only read":  {"renamed", "read-1", nil},
		"a new URN, and another type's ID":        {"renamed", "news-1", nil},
	} {
		t.Run(name, func(t *testing.T) { require.Same(t, c.want, index.StateOfCall(queue(c.resource), c.id)) })
	}
}

func TestAnObjectCountsAsRecordedUnlessItsOutputsShowThatItIsAnother(t *testing.T) {
	arn := func(account string) object { return object{"arn": "arn:aws:sqs:us-east-1:" + account + ":orders"} }
	in := func(account string) func(*records.State) { return func(s *records.State) { s.Outputs = arn(account) } }
	first, second := stateOf(queue("first"), "orders", in("111")), stateOf(queue("second"), "orders", in("222"))
	current, old := stateOf(queue("replaced"), "new", in("111")), stateOf(queue("replaced"), "old", awaitsDelete)
	group := stateOf(urnOf(groupType, "web"), "/subscriptions/1/resourceGroups/Web")
	index := indexOf(recordWith(first), recordWith(second), recordWith(current, old), recordWith(group),
		recordWith(stateOf(queue("read"), "read", onlyRead)), recordWith(stateOf(queue("gone"), "gone", deletedFirst)))
	for name, c := range map[string]struct {
		resourceType tokens.Type
		id           string
		outputs      object
		want         *records.State
	}{
		"the same ID and ARN":               {queueType, "orders", arn("111"), first},
		"the ARN of a second with that ID":  {queueType, "orders", arn("222"), second},
		"the same ID in a third account":    {queueType, "orders", arn("333"), nil},
		"no outputs to go by":               {queueType, "new", nil, current},
		"one that waits to be deleted":      {queueType, "old", nil, old},
		"an Azure path in another case":     {groupType, "/subscriptions/1/resourcegroups/web", nil, group},
		"the same ID in another type":       {topicType, "orders", nil, nil},
		"one that the stack only reads":     {queueType, "read", nil, nil},
		"the ID of one that is now deleted": {queueType, "gone", nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			outputs, err := structpb.NewStruct(c.outputs)
			require.NoError(t, err)
			require.Same(t, c.want, index.StateOfObject(c.resourceType, c.id, outputs))
		})
	}
}

func TestMarkersNameARecordByItsPresentOrAFormerURN(t *testing.T) {
	// The spellings are those of docs/formats.md.
	tags := func(stack, name string) markers.Tags {
		return markers.Tags{"plunge-stack": stack, "plunge-urn": "aws+3Asqs/queue:Queue::" + name}
	}
	labels := func(stack, name string) markers.Tags {
		ofStack, ofURN := sha256.Sum256([]byte(stack)), sha256.Sum256([]byte(queue(name)))
		return markers.Tags{"plunge-stack": hex.EncodeToString(ofStack[:8]), "plunge-urn": hex.EncodeToString(ofURN[:16])}
	}
	orders, reused := recordWith(stateOf(queue("orders"), "1")), recordWith(stateOf(queue("reused"), "2"))
	orders.Ownership.Formerly = []resource.URN{queue("reused"), queue("former")}
	index := indexOf(orders, reused)
	for name, c := range map[string]struct {
		tags markers.Tags
		want *records.Record
	}{
		"tags":                                   {tags("shop/dev", "orders"), orders},
		"labels":                                 {labels("shop/dev", "orders"), orders},
		"tags with a former URN":                 {tags("shop/dev", "former"), orders},
		"labels with a former URN":               {labels("shop/dev", "former"), orders},
		"tags with a former URN that is now had": {tags("shop/dev", "reused"), reused},
		"tags of another stack":                  {tags("shop/prod", "orders"), nil},
		"labels of another stack":                {labels("shop/prod", "orders"), nil},
		"tags of an unknown resource":            {tags("shop/dev", "unknown"), nil},
		"no markers":                             {nil, nil},
	} {
		t.Run(name, func(t *testing.T) { require.Same(t, c.want, index.NamedBy(c.tags)) })
	}
}

func TestOnlyAProviderOfTheSamePackageIsAnotherProvider(t *testing.T) {
	east := urnOf(providerType, "east")
	for urn, want := range map[resource.URN]bool{
		urnOf(providerType, "west"): true,
		resource.NewURN("dev", "shop", "my:index:Site", providerType, "east"): true,
		east:                                  false,
		urnOf("pulumi:providers:gcp", "west"): false,
		queue("orders"):                       false,
	} {
		require.Equal(t, want, IsOtherProvider(urn, east), urn)
		require.Equal(t, want, indexOf(recordWith(stateOf(east, "1")), recordWith(stateOf(urn, "2"))).HasOtherProvider(east), urn)
	}
	require.False(t, IsOtherProvider("", east))
}

// TestWhatCountsAsADependent has the plain cases.
func TestDependentsAreFoundThroughOldStatesAndDespiteDamage(t *testing.T) {
	type list = []*records.Record
	orders, other, outer, inner := queue("orders"), queue("other"), urnOf("my:index:Site", "outer"), urnOf("my:index:Site", "inner")
	alone := recordWith(stateOf(orders, "1"))
	for name, c := range map[string]struct {
		all  list
		want bool
	}{
		"replaceWith": {list{alone, recordWith(stateOf(other, "2", func(s *records.State) { s.ReplaceWith = []resource.URN{orders} }))}, true},
		"only another's old state depends on it": {list{
			alone, recordWith(stateOf(other, "3"), stateOf(other, "2", awaitsDelete, dependsOn(orders))),
		}, true},
		"it depends on another": {list{recordWith(stateOf(orders, "1", dependsOn(other))), recordWith(stateOf(other, "2"))}, false},
		"it depends on a component that it is in": {list{
			recordWith(stateOf(outer, "", component)), recordWith(stateOf(inner, "", component, childOf(outer))),
			recordWith(stateOf(orders, "1", childOf(inner), dependsOn(outer))),
		}, false},
		"its parent has no record": {list{recordWith(stateOf(orders, "1", childOf(outer)))}, false},
		"its components are each other's parents": {list{
			recordWith(stateOf(outer, "", component, childOf(inner))), recordWith(stateOf(inner, "", component, childOf(outer))),
			recordWith(stateOf(orders, "1", childOf(inner))), recordWith(stateOf(other, "2", dependsOn(outer))),
		}, true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, NewIndex(c.all).HasDependents(orders)) })
	}
}

func TestManyGoroutinesMayAskForDependentsAtOnce(t *testing.T) {
	index := indexOf(recordWith(stateOf(queue("orders"), "1")), recordWith(stateOf(queue("other"), "2", dependsOn(queue("orders")))))
	answers := make([]bool, 8)
	var asking sync.WaitGroup
	for i := range answers {
		asking.Go(func() { answers[i] = index.HasDependents(queue("orders")) })
	}
	asking.Wait()
	require.NotContains(t, answers, false)
}

func TestAHashIsFoundAnywhereInAName(t *testing.T) {
	named := func(name string) *records.State {
		return stateOf(queue(name), resource.ID(name), func(s *records.State) { s.Inputs = object{"name": name} })
	}
	last, inside, other := named("jobs-abc1234"), named("faceabc12345.fifo"), named("abc123")
	index := indexOf(recordWith(last), recordWith(inside), recordWith(other))
	require.ElementsMatch(t, []*records.State{last, inside}, index.NamedWith(queueType, "name", "abc1234"))
	require.Empty(t, index.NamedWith(queueType, "name", "abc1235"))
	require.Empty(t, index.NamedWith(queueType, "bucket", "abc1234"))
}

func TestARunGoesByTheNewRecordOfARename(t *testing.T) {
	old, renamed := urnOf("my:index:Site", "old"), urnOf("my:index:Site", "new")
	redirect, child := recordWith(stateOf(old, "", component)), stateOf(queue("child"), "1", childOf(old))
	redirect.MovedTo = renamed
	others := []*records.Record{redirect, recordWith(child), recordWith(stateOf(queue("user"), "2", dependsOn(old)))}
	require.NotNil(t, indexOf(others...).WithoutRenamed().Current(old), "the new record has no state yet")

	index := indexOf(append(others, recordWith(stateOf(renamed, "", component)))...).WithoutRenamed()
	require.Nil(t, index.Current(old))
	require.True(t, index.HasDependents(queue("child")))
	require.Equal(t, old, child.Parent, "the stored state stays as it is")
}

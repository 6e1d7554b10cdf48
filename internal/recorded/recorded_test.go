package recorded

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestOnlyAManagedResourceThatIsNotYetDeletedHasAnObject(t *testing.T) {
	orders := queue("orders")
	for name, c := range map[string]struct {
		state             *records.State
		hasObject, isLive bool
	}{
		"a managed resource":               {state: stateOf(orders, "1"), hasObject: true, isLive: true},
		"one that waits to be deleted":     {state: stateOf(orders, "1", awaitsDelete), hasObject: true},
		"one deleted before it's replaced": {state: stateOf(orders, "1", deletedFirst)},
		"one that is only read":            {state: stateOf(orders, "1", onlyRead)},
		"a component":                      {state: stateOf(orders, "", component)},
		"a provider":                       {state: stateOf(urnOf(providerType, "main"), "1")},
		"a view":                           {state: stateOf(orders, "1", func(s *records.State) { s.ViewOf = queue("module") })},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.hasObject, HasObject(c.state))
			require.Equal(t, c.isLive, IsLive(c.state))
			require.Equal(t, c.hasObject, len(indexOf(recordWith(c.state)).Objects[c.state.Type]) == 1)
		})
	}
}

func TestTheTwoObjectsOfAReplacementHaveDifferentKeys(t *testing.T) {
	orders := queue("orders")
	key := KeyOf(stateOf(orders, "1", under("east")))
	require.Equal(t, Key{ProviderID: "east", URN: orders, ID: "1"}, key)
	require.NotEqual(t, key, KeyOf(stateOf(orders, "2", under("east"))))
	require.NotEqual(t, key, KeyOf(stateOf(orders, "1", under("west"))))
	require.Equal(t, key, KeyOf(stateOf(orders, "1", under("east"), awaitsDelete)), "an object keeps its key when it is replaced")
}

func TestAURNNamesItsProjectAndStack(t *testing.T) {
	require.Equal(t, records.Stack{Project: "shop", Name: "dev"}, StackOf("urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"))
}

func TestAReferenceToAProviderIsSpelledAsPulumiSpellsIt(t *testing.T) {
	require.Equal(t, records.Reference("urn:pulumi:dev::shop::pulumi:providers:aws::main::east"),
		ReferenceTo(stateOf(urnOf(providerType, "main"), "east")))
}

func TestOnlyAPendingCreateIsACreate(t *testing.T) {
	for operation, want := range map[apitype.OperationType]bool{"creating": true, "importing": false, "updating": false, "deleting": false, "reading": false} {
		require.Equal(t, want, IsCreate(records.Operation{Type: operation}), operation)
	}
}

func TestARecordIsAComponentsOnlyIfItsFirstStateSaysSo(t *testing.T) {
	site := urnOf("my:index:Site", "docs")
	require.True(t, IsComponent(recordWith(stateOf(site, "", component))))
	require.True(t, IsComponent(recordWith(stateOf(site, "", component), stateOf(site, "1", awaitsDelete))))
	require.False(t, IsComponent(recordWith(stateOf(site, "1"))))
	require.False(t, IsComponent(creating(stateOf(site, ""))))
	require.False(t, IsComponent(nil))
}

func TestIDsIgnoreLetterCaseOnlyInAzurePaths(t *testing.T) {
	group := urnOf(groupType, "web")
	for name, c := range map[string]struct {
		urn  resource.URN
		a, b string
		same bool
	}{
		"equal IDs":                           {queue("orders"), "orders", "orders", true},
		"different IDs":                       {queue("orders"), "orders", "refunds", false},
		"an AWS name in another case":         {queue("orders"), "Orders", "orders", false},
		"an AWS name that looks like Azure's": {queue("orders"), "/subscriptions/A", "/subscriptions/a", false},
		"an Azure path in another case":       {group, "/subscriptions/1/resourceGroups/Web", "/subscriptions/1/resourcegroups/WEB", true},
		"different Azure paths":               {group, "/subscriptions/1/resourceGroups/web", "/subscriptions/2/resourceGroups/web", false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.same, SameID(c.urn, c.a, c.b))
			require.Equal(t, c.same, HoldsID(recordWith(stateOf(c.urn, resource.ID(c.a))), resource.ID(c.b)))
		})
	}
}

func TestARecordHoldsTheIDsOfItsStatesAndNotOfItsPendingOperations(t *testing.T) {
	orders := queue("orders")
	record := recordWith(stateOf(orders, "new"), stateOf(orders, "old", awaitsDelete))
	record.Pending = []records.Operation{{Type: Importing, Resource: stateOf(orders, "pending")}}
	require.True(t, HoldsID(record, "new"))
	require.True(t, HoldsID(record, "old"))
	require.False(t, HoldsID(record, "pending"))
	require.False(t, HoldsID(nil, "new"))
}

func TestPendingStatesAreListedLastAndAreNotWrittenIntoTheRecord(t *testing.T) {
	current, old, pending := stateOf(queue("orders"), "1"), stateOf(queue("orders"), "0", awaitsDelete), stateOf(queue("orders"), "")
	shared := []*records.State{current, old}
	record := creating(pending)
	record.States = shared[:1]
	require.Equal(t, []*records.State{current, pending}, StatesAndPending(record))
	require.Same(t, old, shared[1])
}

func TestASetOfReferencesIsNeededByWhatRefersDirectlyToAMember(t *testing.T) {
	set := References{}
	set.Add(stateOf(queue("member"), "1", dependsOn(queue("base"))))
	set.Add(stateOf(urnOf(providerType, "main"), "east"))
	for name, c := range map[string]struct {
		change func(*records.State)
		needs  bool
	}{
		"a child":                            {childOf(queue("member")), true},
		"a dependent, among others":          {dependsOn(queue("another"), queue("member")), true},
		"a resource of the provider":         {under("east"), true},
		"a dependent of the provider":        {dependsOn(urnOf(providerType, "main")), true},
		"a resource of its replacement":      {under("west"), false},
		"a dependent of what a member needs": {dependsOn(queue("base")), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.needs, set.IsNeededBy(stateOf(queue("other"), "2", c.change)))
		})
	}
}

func TestTheOldRecordOfARenameStandsUntilTheNewOneHoldsAState(t *testing.T) {
	type list = []*records.Record
	held := func(name string) *records.Record { return recordWith(stateOf(queue(name), "1")) }
	moved := func(from, to string) *records.Record {
		record := held(from)
		record.MovedTo = queue(to)
		return record
	}
	claimed := &records.Record{URN: queue("b"), Claim: &records.Claim{Run: "run"}}
	for name, c := range map[string]struct {
		all  list
		want []string
	}{
		"no rename":                       {list{held("b"), held("a")}, []string{"b", "a"}},
		"the new record is not written":   {list{moved("a", "b"), held("c")}, []string{"a", "c"}},
		"the new record has only a claim": {list{moved("a", "b"), claimed}, []string{"a", "b"}},
		"the new record is only pending":  {list{moved("a", "b"), creating(stateOf(queue("b"), ""))}, []string{"a", "b"}},
		"the new record holds a state":    {list{moved("a", "b"), held("b")}, []string{"b"}},
		"the new record is listed first":  {list{held("b"), moved("a", "b")}, []string{"b"}},
		"two renames in a row":            {list{moved("a", "b"), moved("b", "c"), held("c")}, []string{"c"}},
		"the second rename is unfinished": {list{moved("a", "b"), moved("b", "c")}, []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			var names []string
			for _, record := range WithoutRenamed(c.all) {
				names = append(names, record.URN.Name())
			}
			require.Equal(t, c.want, names)
		})
	}
}

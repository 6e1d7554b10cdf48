package owners

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	queueType = "aws:sqs/queue:Queue"

	orders   resource.URN = "urn:pulumi:dev::shop::" + queueType + "::orders"
	oldName  resource.URN = "urn:pulumi:dev::shop::" + queueType + "::old"
	oldest   resource.URN = "urn:pulumi:dev::shop::" + queueType + "::oldest"
	inProd   resource.URN = "urn:pulumi:prod::shop::" + queueType + "::orders"
	inBlog   resource.URN = "urn:pulumi:dev::blog::" + queueType + "::orders"
	noFamily resource.URN = "urn:pulumi:dev::shop::random:index/randomPet:RandomPet::pet"
)

var (
	dev          = Rules{Stack: records.Stack{Project: "shop", Name: "dev"}, StoreID: "here"}
	takingOver   = Rules{Stack: dev.Stack, StoreID: "here", TakeFromStore: "lost"}
	markersOff   = Rules{Stack: dev.Stack, StoreID: "here", NoMarkers: true}
	queuesListed = Rules{Stack: dev.Stack, StoreID: "here", RecordOwned: []string{queueType}}

	byMarker = *Marked(markers.AWSTags)
	byRecord = *ByRecord("the type has no tags argument")
	adopted  = records.Ownership{By: records.ByRecord, Why: "no update under plunge has checked the resource yet", Unchecked: true}
)

// tagsFor returns the markers that name urn and, unless it is empty, a store.
func tagsFor(urn resource.URN, store string) markers.Tags {
	tags, err := markers.AWSTags.For(urn)
	if err != nil {
		panic(err)
	}
	return tags.WithStore(store)
}

// stateOf returns the state of a managed object, with the markers that [markersInOutputs] is to find on it.
func stateOf(urn resource.URN, tags markers.Tags) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: urn, Type: urn.Type(), Custom: true, ID: "id", Outputs: map[string]any{"tags": tags},
	}}
}

func markersInOutputs(state *records.State) markers.Tags {
	return state.Outputs["tags"].(markers.Tags)
}

// with returns a copy of a value, changed by edit.
func with[T any](value T, edit func(*T)) T {
	edit(&value)
	return value
}

func TestOnlyMarkersThatTheRecordAccountsForPermitADelete(t *testing.T) {
	moved := records.Ownership{Formerly: []resource.URN{inProd}, FormerStores: []string{"former"}}
	imported := records.Ownership{ImportedAs: tagsFor(oldName, "").URN()}
	for name, c := range map[string]struct {
		rules     Rules
		ownership records.Ownership
		urn       resource.URN
		live      markers.Tags
		want      deletevet.Action
	}{
		"its own":                          {dev, byMarker, orders, tagsFor(orders, "here"), deletevet.Delete},
		"its own, with no store":           {dev, byMarker, orders, tagsFor(orders, ""), deletevet.Delete},
		"another resource's":               {dev, byMarker, orders, tagsFor(oldName, "here"), deletevet.Refuse},
		"another stack's":                  {dev, byMarker, orders, tagsFor(inProd, "here"), deletevet.Refuse},
		"another store's":                  {dev, byMarker, orders, tagsFor(orders, "lost"), deletevet.Refuse},
		"those of a store taken over from": {takingOver, byMarker, orders, tagsFor(orders, "lost"), deletevet.Delete},
		"those of a former stack":          {dev, moved, orders, tagsFor(inProd, "here"), deletevet.Delete},
		"those of a former store":          {dev, moved, orders, tagsFor(orders, "former"), deletevet.Delete},
		"those it was imported with":       {dev, imported, orders, tagsFor(oldName, "here"), deletevet.Delete},
		"those of a copied stack's URN":    {dev, byMarker, inProd, tagsFor(inProd, "here"), deletevet.Refuse},
		"those of a copied project's URN":  {dev, byMarker, inBlog, tagsFor(inBlog, "here"), deletevet.Refuse},
	} {
		t.Run(name, func(t *testing.T) {
			object := c.rules.Expect(c.ownership, c.urn)
			object.Markers = c.live
			require.Equal(t, c.want, deletevet.Judge(object).Action)
		})
	}
}

func TestExpectLeavesTheCallersURNsAsTheyAre(t *testing.T) {
	urns := []resource.URN{inProd, orders}
	object := dev.Expect(records.Ownership{Formerly: []resource.URN{oldName, orders}}, urns...)
	require.Equal(t, []resource.URN{orders, oldName}, object.URNs)
	require.Equal(t, []resource.URN{inProd, orders}, urns)
}

func TestAnObjectWithNoRecordIsOursIfItNamesThisStackAndNoOtherStore(t *testing.T) {
	for name, c := range map[string]struct {
		rules              Rules
		live               markers.Tags
		ours, inOtherStore bool
	}{
		"this store":                  {rules: dev, live: tagsFor(orders, "here"), ours: true},
		"no store":                    {rules: dev, live: tagsFor(orders, ""), ours: true},
		"another store":               {rules: dev, live: tagsFor(orders, "lost"), inOtherStore: true},
		"the store taken over from":   {rules: takingOver, live: tagsFor(orders, "lost"), ours: true},
		"a third store":               {rules: takingOver, live: tagsFor(orders, "third"), inOtherStore: true},
		"this store, its ID unloaded": {rules: Rules{Stack: dev.Stack}, live: tagsFor(orders, "here"), inOtherStore: true},
		"another stack":               {rules: dev, live: tagsFor(inProd, "here")},
		"no markers":                  {rules: dev},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.ours, c.rules.IsOurs(c.live))
			require.Equal(t, c.inOtherStore, c.rules.InOtherStore(c.live))
		})
	}
}

func TestClassifyIsCertainOnlyOfWhatIsNotToBeMarked(t *testing.T) {
	queue := *stateOf(orders, nil)
	for name, c := range map[string]struct {
		rules              Rules
		state              records.State
		certain, unchecked bool
		reason             Reason
	}{
		"a component":            {dev, with(queue, func(s *records.State) { s.Custom = false }), true, false, OtherReason},
		"a provider":             {dev, *stateOf("urn:pulumi:dev::shop::pulumi:providers:aws::default", nil), true, false, OtherReason},
		"a resource that's read": {dev, with(queue, func(s *records.State) { s.External = true }), true, true, OtherReason},
		"an unmarked provider's": {dev, *stateOf(noFamily, nil), true, true, ProviderNotMarked},
		"a listed type":          {queuesListed, queue, true, true, ListedByUser},
		"a type not listed":      {queuesListed, *stateOf("urn:pulumi:dev::shop::aws:sns/topic:Topic::news", nil), false, true, OtherReason},
		"markers turned off":     {markersOff, queue, false, true, OtherReason},
		"any other":              {dev, queue, false, true, OtherReason},
	} {
		t.Run(name, func(t *testing.T) {
			ownership, certain := c.rules.Classify(&c.state)
			require.Equal(t, c.certain, certain)
			require.Equal(t, records.ByRecord, ownership.By)
			require.Equal(t, c.unchecked, ownership.Unchecked)
			require.Equal(t, c.reason, ReasonOf(ownership))
		})
	}
}

// The sentences are spelled out here because stored records have them.
func TestTheReasonsInStoredRecordsAreStillUnderstood(t *testing.T) {
	for why, want := range map[string]Reason{
		"plunge does not mark this provider's objects": ProviderNotMarked,
		"the provider's schema could not be read":      SchemaUnreadable,
		"PLUNGE_RECORD_OWNED lists the type":           ListedByUser,
		"the type takes tags, at its creation only":    TagsFixedAtCreation,
		"the type takes tags":                          OtherReason,
		"":                                             OtherReason,
	} {
		require.Equal(t, want, ReasonOf(records.Ownership{Why: why}), why)
	}
}

func TestAMarkedObjectsRecordSaysWhetherItsTagsCanChange(t *testing.T) {
	require.Equal(t, &records.Ownership{By: records.ByMarker, Why: "the type takes tags"}, Marked(markers.AWSTags))
	fixed := Marked(markers.Placement{CreateOnly: true})
	require.Equal(t, records.ByMarker, fixed.By)
	require.Equal(t, TagsFixedAtCreation, ReasonOf(*fixed))
}

func TestAnObjectOlderThanItsTypesTagsTakesNoMarkers(t *testing.T) {
	for _, c := range []struct {
		native, id, arn string
		ignoresMarkers  bool
	}{
		{"aws_ecs_service", "arn:aws:ecs:eu-west-1:1:service/web", "", true},
		{"aws_ecs_service", "arn:aws:ecs:eu-west-1:1:service/cluster/web", "", false},
		{"aws_appautoscaling_target", "web", "", true},
		{"aws_appautoscaling_target", "web", "arn:aws:application-autoscaling:eu-west-1:1:scalable-target/1", false},
	} {
		state := stateOf(orders, nil)
		state.ID, state.Outputs["arn"] = resource.ID(c.id), c.arn
		require.Equal(t, c.ignoresMarkers, DescribeObject(markers.Type{Native: c.native}, state).IgnoresMarkers, c)
	}
}

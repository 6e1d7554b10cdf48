package marking

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	queueToken = "aws:sqs/queue:Queue"
	orders     = resource.URN("urn:pulumi:dev::shop::" + queueToken + "::orders")
	ourStore   = "5f0c9a1be742"
	otherStore = "0123456789ab"
)

var (
	aws       = markers.FamilyOf(queueToken)
	queueType = markers.Type{Native: "aws_sqs_queue", Placement: markers.AWSTags, Name: markers.NameInput{Path: "name"}}

	// These are spelled as in docs/formats.md.
	twoMarkers    = markers.Tags{"plunge-stack": "shop/dev", "plunge-urn": "aws+3Asqs/queue:Queue::orders"}
	threeMarkers  = twoMarkers.WithStore(ourStore)
	rawMarkers    = markers.Tags{"plunge-stack": "shop/dev", "plunge-urn": "aws:sqs/queue:Queue::orders"}
	formerMarkers = markers.Tags{"plunge-stack": "shop/dev", "plunge-urn": "aws+3Asqs/queue:Queue::former"}
)

// properties parses JSON. It returns nil for an empty text.
func properties(t *testing.T, text string) *structpb.Struct {
	t.Helper()
	if text == "" {
		return nil
	}
	parsed := &structpb.Struct{}
	require.NoError(t, protojson.Unmarshal([]byte(text), parsed))
	return parsed
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// tagged returns properties that have nothing but those tags.
func tagged(t *testing.T, tags markers.Tags) *structpb.Struct {
	t.Helper()
	return properties(t, `{"tags": `+asJSON(t, tags)+`}`)
}

func recordWith(ownership records.Ownership) *records.Record {
	return &records.Record{Ownership: &ownership}
}

// requireTags takes no tags and empty tags for the same.
func requireTags(t *testing.T, want, got markers.Tags) {
	t.Helper()
	if len(want) == 0 {
		require.Empty(t, got)
		return
	}
	require.Equal(t, want, got)
}

// decide asks as Check does, which fetches the store's ID only if that is wanted.
func decide(r Resource, described markers.Type) Plan {
	if StoreMarkerOf(r, described).IsWanted {
		return Decide(r, described, ourStore)
	}
	return Decide(r, described, "")
}

func queueTypeWithRoomFor(tags int) markers.Type {
	described := queueType
	described.Placement.MaxTags = tags
	return described
}

func TestAResourceThatTakesTagsIsMarkedAndGuarded(t *testing.T) {
	unescaped := queueType
	unescaped.Placement.Raw = true
	for name, c := range map[string]struct {
		described markers.Type
		had, own  markers.Tags
		raw       bool
		want      markers.Tags
	}{
		"a new object gets all three":                     {described: queueType, want: threeMarkers},
		"an adopted object gets all three":                {described: queueType, had: markers.Tags{"team": "a"}, want: threeMarkers},
		"an object that has all three keeps them":         {described: queueType, had: threeMarkers, want: threeMarkers},
		"an object with two does not get the third":       {described: queueType, had: twoMarkers, want: twoMarkers},
		"a renamed object gets its new URN and the third": {described: queueType, had: formerMarkers, want: threeMarkers},
		"a moved stack's object gets the new store's ID":  {described: queueType, had: twoMarkers.WithStore(otherStore), want: threeMarkers},
		"another spelling is kept":                        {described: queueType, had: rawMarkers.WithStore(ourStore), want: rawMarkers.WithStore(ourStore)},
		"raw markers replace escaped ones":                {described: queueType, had: twoMarkers, raw: true, want: rawMarkers},
		"a type that needs no escapes gets none":          {described: unescaped, want: rawMarkers.WithStore(ourStore)},
		"there is just room for three":                    {described: queueTypeWithRoomFor(4), own: markers.Tags{"team": "a"}, want: threeMarkers},
		"two stand alone if there is no room for three":   {described: queueTypeWithRoomFor(3), own: markers.Tags{"team": "a"}, want: twoMarkers},
	} {
		t.Run(name, func(t *testing.T) {
			plan := decide(Resource{URN: orders, Olds: tagged(t, c.had), News: tagged(t, c.own), RawMarkers: c.raw}, c.described)
			require.Equal(t, c.want, plan.Tags)
			require.Equal(t, records.ByMarker, plan.Ownership.By)
			require.True(t, plan.Marked)
			require.True(t, plan.Guarded)
			require.False(t, plan.LeavesMarkers)
		})
	}
}

func TestAResourceThatGetsNoMarkersIsRecordOwnedAndSaysWhy(t *testing.T) {
	noTags := markers.Type{WhyNot: "the type has no tags argument"}
	ownTag := tagged(t, markers.Tags{"team": "a"})
	for name, c := range map[string]struct {
		resource        Resource
		described       markers.Type
		why             string
		guarded, leaves bool
	}{
		"its type has no tags": {resource: Resource{URN: orders}, described: noTags, why: "no tags"},
		"its type has no tags, and the configuration lists it": {
			resource: Resource{URN: orders, ListedInConfig: true}, described: noTags, why: "no tags",
		},
		"its own tags leave no room": {
			resource: Resource{URN: orders, News: ownTag}, described: queueTypeWithRoomFor(2), why: "no room", guarded: true,
		},
		"its own tags now need the room that its markers had": {
			resource:  Resource{URN: orders, Olds: tagged(t, twoMarkers), News: ownTag},
			described: queueTypeWithRoomFor(2), why: "no room", guarded: true,
		},
		"the provider's default tags leave no room": {
			resource:  Resource{URN: orders, ProviderConfig: properties(t, `{"defaultTags": {"tags": {"team": "a"}}}`)},
			described: queueTypeWithRoomFor(2), why: "no room", guarded: true,
		},
		"its URN is too long": {
			resource: Resource{URN: orders + resource.URN(strings.Repeat("x", 4*256))}, described: queueType, why: "does not fit", guarded: true,
		},
		"its tags have another shape": {
			resource: Resource{URN: orders, News: properties(t, `{"tags": ["a"]}`)}, described: queueType, why: "shape", guarded: true,
		},
		"its type is never marked": {
			resource:  Resource{URN: orders, Olds: tagged(t, threeMarkers)},
			described: markers.Type{Placement: markers.AWSTags, WhyNot: "it adopts an object", IgnoresMarkers: true}, why: "adopts", leaves: true,
		},
		"the configuration lists its type": {
			resource: Resource{URN: orders, Olds: tagged(t, threeMarkers), ListedInConfig: true}, described: queueType, why: "plunge:recordOwned", leaves: true,
		},
		"it is an ECS service with a short ARN": {
			resource:  Resource{URN: orders, Current: &records.State{ResourceV3: apitype.ResourceV3{ID: "arn:aws:ecs:us-east-1:123456789012:service/web"}}},
			described: markers.Type{Native: "aws_ecs_service", Placement: markers.AWSTags}, why: "older than its type's tags", leaves: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := decide(c.resource, c.described)
			require.False(t, plan.Marked)
			require.Empty(t, plan.Tags)
			require.Equal(t, records.ByRecord, plan.Ownership.By)
			require.Contains(t, plan.Ownership.Why, c.why)
			require.Equal(t, c.guarded, plan.Guarded, "guarded")
			require.Equal(t, c.leaves, plan.LeavesMarkers, "leaves markers")
		})
	}
}

func TestAnObjectThatDroppedItsMarkersIsSentNoneAgain(t *testing.T) {
	r := Resource{URN: orders, Olds: tagged(t, threeMarkers), Record: recordWith(*owners.MarkersNotKept()), Current: &records.State{}}
	plan := decide(r, queueType)
	require.Empty(t, plan.Tags)
	require.True(t, plan.LeavesMarkers)
	require.Equal(t, records.ByRecord, plan.Ownership.By)
	require.True(t, plan.Ownership.DropsMarkers, "the next run has to know it too")

	r.Olds, r.Current = nil, nil
	require.Equal(t, threeMarkers, decide(r, queueType).Tags, "once that object is gone, a new one is marked")
}

func TestAJobIsMarkedOnlyIfItHasLabelsOrMarkersAlready(t *testing.T) {
	const token = "kubernetes:batch/v1:Job"
	described := markers.Type{Native: token, Placement: markers.FamilyOf(token).Usual}
	r := Resource{URN: "urn:pulumi:dev::shop::" + token + "::migrate"}
	require.False(t, StoreMarkerOf(r, described).IsWanted)
	require.Equal(t, records.ByRecord, decide(r, described).Ownership.By)

	r.News = properties(t, `{"metadata": {"labels": {"app": "shop"}}}`)
	labelled := decide(r, described)
	require.True(t, labelled.Marked)

	r.News = nil
	labelled.Write(&r.Olds)
	require.Equal(t, labelled.Tags, decide(r, described).Tags)
}

func TestTheRecordSaysIfMarkersCanBeWrittenOnlyAtCreation(t *testing.T) {
	described := queueType
	described.Placement.CreateOnly = true
	require.Equal(t, owners.TagsFixedAtCreation, owners.ReasonOf(*decide(Resource{URN: orders}, described).Ownership))
}

func TestTheStoresIDIsWantedOnlyWhereItMayBeWritten(t *testing.T) {
	for name, c := range map[string]struct {
		had            markers.Tags
		listed, noTags bool
		want           StoreMarker
	}{
		"a new object":             {want: StoreMarker{IsWanted: true}},
		"one that names no store":  {had: twoMarkers},
		"one that names a store":   {had: twoMarkers.WithStore(otherStore), want: StoreMarker{IsWanted: true, Old: otherStore}},
		"a renamed one":            {had: formerMarkers, want: StoreMarker{IsWanted: true}},
		"a type that is listed":    {listed: true},
		"a type that takes no tag": {noTags: true},
	} {
		described := queueType
		if c.noTags {
			described.WhyNot = "the type has no tags argument"
		}
		require.Equal(t, c.want, StoreMarkerOf(Resource{URN: orders, Olds: tagged(t, c.had), ListedInConfig: c.listed}, described), name)
	}
}

func TestOnlyTheEnvironmentTurnsMarkersOff(t *testing.T) {
	require.True(t, Resource{URN: orders, Rules: owners.Rules{NoMarkers: true}}.IsTurnedOff())
	require.True(t, Resource{URN: orders, Rules: owners.Rules{RecordOwned: []string{queueToken}}}.IsTurnedOff())
	require.False(t, Resource{URN: orders, Rules: owners.Rules{RecordOwned: []string{"aws:sns/topic:Topic"}}}.IsTurnedOff())
	require.False(t, Resource{URN: orders, ListedInConfig: true}.IsTurnedOff())
}

func TestTurningMarkersOffChangesNoObject(t *testing.T) {
	off, listed := owners.Rules{NoMarkers: true}, owners.Rules{RecordOwned: []string{queueToken}}
	for name, c := range map[string]struct {
		rules           owners.Rules
		current         *records.State
		had, live, want markers.Tags
		leaves          bool
	}{
		"a new object gets none":                         {rules: off},
		"existing markers stay":                          {rules: off, current: &records.State{}, had: threeMarkers, live: threeMarkers, want: threeMarkers},
		"a former URN's markers stay":                    {rules: off, current: &records.State{}, had: formerMarkers, live: formerMarkers, want: formerMarkers},
		"the inputs stay, whatever the object has":       {rules: off, current: &records.State{}, had: threeMarkers, want: threeMarkers},
		"a listed type's markers stay":                   {rules: listed, current: &records.State{}, had: threeMarkers, live: threeMarkers, want: threeMarkers},
		"they stay if there is no state under this URN":  {rules: listed, had: formerMarkers, want: formerMarkers},
		"a listed type that never had any gets none":     {rules: listed, current: &records.State{}},
		"those that the cloud denied are not sent again": {rules: listed, current: &records.State{}, had: threeMarkers, leaves: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := Resource{URN: orders, Olds: tagged(t, c.had), Current: c.current, Rules: c.rules}
			plan := TurnedOff(r, func(*records.State) markers.Tags { return c.live })
			requireTags(t, c.want, plan.Tags)
			require.Equal(t, c.leaves, plan.LeavesMarkers)
			require.False(t, plan.Marked)
			require.False(t, plan.Guarded)
			require.Nil(t, plan.Ownership)
		})
	}
}

func TestAnUnreadableSchemaChangesNoResourcesOwnership(t *testing.T) {
	byMarker, byRecord := recordWith(records.Ownership{By: records.ByMarker}), recordWith(records.Ownership{By: records.ByRecord})

	t.Run("a new resource is record-owned, and is checked before its delete", func(t *testing.T) {
		plan := WithoutSchema(Resource{URN: orders})
		require.Empty(t, plan.Tags)
		require.Equal(t, records.ByRecord, plan.Ownership.By)
		require.True(t, plan.Ownership.Unchecked)
	})
	t.Run("a record-owned one stays so", func(t *testing.T) {
		plan := WithoutSchema(Resource{URN: orders, Record: byRecord})
		require.Empty(t, plan.Tags)
		require.Nil(t, plan.Ownership)
		require.False(t, plan.Guarded)
	})
	t.Run("a marked one keeps its markers", func(t *testing.T) {
		plan := WithoutSchema(Resource{URN: orders, Record: byMarker, Olds: tagged(t, threeMarkers)})
		require.Equal(t, threeMarkers, plan.Tags)
		require.Nil(t, plan.Ownership)
		require.True(t, plan.Guarded)
	})
	t.Run("the replacement of a marked one is marked", func(t *testing.T) {
		plan := WithoutSchema(Resource{URN: orders, Record: byMarker})
		require.True(t, plan.Tags.NamesResource(orders))
		require.Nil(t, plan.Ownership)
		require.True(t, plan.Guarded)
	})
}

func TestTheConfigurationListsTypesAsTextOrAsJSON(t *testing.T) {
	for _, text := range []string{"aws:a/b:C,gcp:d/e:F", "aws:a/b:C, gcp:d/e:F,", `["aws:a/b:C","gcp:d/e:F"]`} {
		require.Equal(t, []string{"aws:a/b:C", "gcp:d/e:F"}, RecordOwnedIn(map[string]apitype.ConfigValue{"plunge:recordOwned": {String: text}}), text)
	}
	require.Empty(t, RecordOwnedIn(nil))
}

func TestAPlanPassesOnWhatTheRecordAndTheListersNeed(t *testing.T) {
	named := records.Autoname{By: records.NamedByProgram, Name: "mine"}
	plan := Plan{Family: aws, Described: queueType, Ownership: owners.ByRecord("why"), LeavesMarkers: true, Naming: Naming{Autoname: named, Kept: true}}
	require.Equal(t, listers.Type{Package: "aws", Native: "aws_sqs_queue"}, plan.Kind())
	require.Equal(t, owners.Decision{Ownership: plan.Ownership, LeavesMarkers: true, Name: named, NamePath: "name", KeptName: true}, plan.Decision())
	require.Equal(t, owners.Decision{MarksLater: true}, Plan{Placement: markers.Placement{Resubmits: true}}.Decision())
	require.Equal(t, owners.Decision{EmptyTags: true}, Plan{EmptyTags: true}.Decision())
	require.Zero(t, Plan{}.Decision())
}

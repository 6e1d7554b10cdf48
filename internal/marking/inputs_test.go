package marking

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestUnignoreLetsOnlyTheMarkersThrough(t *testing.T) {
	const marks = `{"plunge-stack": "s", "plunge-urn": "u"}`
	for _, c := range []struct {
		holder, news, live string
		rules, want        []string
		keepsTheirs        bool
	}{
		{"tags", `{"tags": ` + marks + `}`, `{"tags": {"theirs": "x"}}`, []string{`tags["own"]`, "size"}, []string{`tags["own"]`, "size"}, false},
		{"tags", `{"tags": ` + marks + `, "tagsAll": ` + marks + `}`, `{"tags": {"theirs": "x", "aws:own": "x"}}`, []string{"tagsAll", "tags.*", "size"}, []string{"size"}, true},
		{"tags", `{"tags": ` + marks + `, "size": 1}`, `{"tags": {"theirs": "x"}, "zone": "a", "__meta": ""}`, []string{"*"}, []string{"zone", "size"}, true},
		{
			"metadata.labels", `{"metadata": {"name": "n", "labels": ` + marks + `}, "data": {}}`, `{"metadata": {"annotations": {}, "labels": {"theirs": "x"}}}`,
			[]string{"metadata"}, []string{"metadata.annotations", "metadata.name"}, true,
		},
	} {
		news := properties(t, c.news)
		require.Equal(t, c.want, Plan{Placement: markers.Placement{Property: c.holder}}.Unignore(c.rules, properties(t, c.live), news))
		require.Equal(t, c.keepsTheirs, props.Text(news, c.holder+".theirs") == "x", c.rules)
		require.Empty(t, props.Text(news, c.holder+".aws:own"))
	}
}

func TestARuleCoversTheMarkersIfItReachesOneOfThem(t *testing.T) {
	for holder, rules := range map[string]map[string]bool{
		"tags": {
			"*": true, "tags": true, "tags.*": true, `tags["plunge-stack"]`: true, `tags["plunge-urn"]`: true, `tags["plunge-store"]`: true,
			"tags.team": false, "tagsAll": false, "size": false, "tags[": false,
		},
		"metadata.labels": {"metadata": true, "metadata.*": true, "metadata.labels": true, "metadata.annotations": false, "labels": false},
	} {
		for rule, want := range rules {
			require.Equal(t, want, CoversMarkers(rule, strings.Split(holder, ".")), rule)
		}
	}
}

// expandMarkers puts markers into JSON: the plan's for NEW, and those of the resource's former URN for OLD.
var expandMarkers = strings.NewReplacer(
	"NEW", `"plunge-stack": "shop/dev", "plunge-urn": "aws+3Asqs/queue:Queue::orders"`,
	"OLD", `"plunge-stack": "shop/dev", "plunge-urn": "aws+3Asqs/queue:Queue::former"`,
).Replace

var markingPlan = Plan{Family: aws, Placement: markers.AWSTags, Tags: twoMarkers, Marked: true}

func TestWritePutsTheMarkersBesideTheProgramsTags(t *testing.T) {
	const secret, unknown = `"` + sig.Key + `": "` + sig.Secret + `"`, `{"tags": "` + plugin.UnknownStringValue + `"}`
	for name, c := range map[string]struct{ inputs, want string }{
		"there are no inputs":       {"", `{"tags": {NEW}}`},
		"the program has tags":      {`{"size": 1, "tags": {"team": "a"}}`, `{"size": 1, "tags": {"team": "a", NEW}}`},
		"the provider has a copy":   {`{"tags": {OLD, "plunge-store": "x"}, "tagsAll": {"team": "a", OLD}}`, `{"tags": {NEW}, "tagsAll": {"team": "a", NEW}}`},
		"secret tags stay secret":   {`{"tags": {` + secret + `, "value": {"team": "a"}}}`, `{"tags": {` + secret + `, "value": {"team": "a", NEW}}}`},
		"unknown tags stay unknown": {unknown, unknown},
	} {
		inputs := properties(t, expandMarkers(c.inputs))
		markingPlan.Write(&inputs)
		require.JSONEq(t, expandMarkers(c.want), asJSON(t, inputs), name)
	}
}

func TestAPlanWithNoMarkersWritesNothing(t *testing.T) {
	inputs := tagged(t, formerMarkers)
	Plan{Placement: markers.AWSTags}.Write(&inputs)
	require.Equal(t, formerMarkers, markers.AWSTags.Read(inputs))

	inputs = nil
	Plan{}.Write(&inputs)
	require.Nil(t, inputs)
}

func TestMarkersChangeOnlyIfTheInputsHaveThePlansAndTheObjectDoesNot(t *testing.T) {
	for name, c := range map[string]struct {
		live, inputs markers.Tags
		want         bool
	}{
		"the object has none":         {nil, twoMarkers, true},
		"the object has others":       {formerMarkers, twoMarkers, true},
		"the object has them already": {twoMarkers, twoMarkers, false},
		"the inputs lack them":        {formerMarkers, nil, false},
		"the inputs have others":      {nil, formerMarkers, false},
	} {
		require.Equal(t, c.want, markingPlan.ChangesMarkers(tagged(t, c.live), tagged(t, c.inputs)), name)
	}
	turnedOff := Plan{Family: aws, Placement: markers.AWSTags, Tags: twoMarkers}
	require.False(t, turnedOff.ChangesMarkers(nil, tagged(t, twoMarkers)))
}

func TestADifferenceInMarkersIsIgnoredOnlyWhereAnUpdateWouldDoHarm(t *testing.T) {
	const accepter = "aws+3Aec2/vpcPeeringConnectionAccepter:VpcPeeringConnectionAccepter::peer"
	resubmitting := markingPlan
	resubmitting.Placement.Resubmits = true
	for name, c := range map[string]struct {
		plan Plan
		live markers.Tags
		want bool
	}{
		"the object has none":                 {markingPlan, nil, false},
		"the object has another resource's":   {markingPlan, formerMarkers, false},
		"an update does more than write tags": {resubmitting, nil, true},
		"this stack's accepter wrote them":    {markingPlan, markers.Tags{"plunge-stack": "shop/dev", "plunge-urn": accepter}, true},
		"another stack's accepter wrote them": {markingPlan, markers.Tags{"plunge-stack": "shop/prod", "plunge-urn": accepter}, false},
		"the plan leaves the markers alone":   {Plan{LeavesMarkers: true}, formerMarkers, true},
		"plunge does not mark the provider":   {Plan{}, formerMarkers, false},
	} {
		require.Equal(t, c.want, c.plan.IgnoresDifference(records.Stack{Project: "shop", Name: "dev"}, tagged(t, c.live)), name)
	}
}

func TestARespellingNamesTheSameResourceAndNoOtherStore(t *testing.T) {
	for name, c := range map[string]struct {
		live markers.Tags
		want bool
	}{
		"no escapes, and no store":      {rawMarkers, true},
		"no escapes, and this store":    {rawMarkers.WithStore(ourStore), true},
		"no escapes, and another store": {rawMarkers.WithStore(otherStore), false},
		"the same markers":              {threeMarkers, false},
		"only the store's is missing":   {twoMarkers, false},
		"another resource's":            {formerMarkers, false},
		"none":                          {nil, false},
	} {
		require.Equal(t, c.want, Plan{Tags: threeMarkers}.IsRespelling(orders, c.live), name)
	}
}

func TestWithMarkersSwapsTheMarkersInACopy(t *testing.T) {
	for name, c := range map[string]struct {
		inputs     string
		tags       markers.Tags
		olds, want string
	}{
		"each holder gets the others":       {`{"tags": {NEW}, "tagsAll": {NEW}}`, formerMarkers, "", `{"tags": {OLD}, "tagsAll": {OLD}}`},
		"unmarked inputs get none":          {`{"tags": {"team": "a"}}`, formerMarkers, "", `{"tags": {"team": "a"}}`},
		"the program's tags stay":           {`{"tags": {"team": "a", NEW}}`, nil, "", `{"tags": {"team": "a"}}`},
		"an emptied holder goes":            {`{"size": 1, "tags": {NEW}, "tagsAll": {NEW}}`, nil, `{"size": 1}`, `{"size": 1}`},
		"it stays if the old one is empty":  {`{"tags": {NEW}}`, nil, `{"tags": {}}`, `{"tags": {}}`},
		"the program's own empty tags, too": {`{"tags": {}}`, nil, "", `{"tags": {}}`},
	} {
		inputs := properties(t, expandMarkers(c.inputs))
		require.JSONEq(t, expandMarkers(c.want), asJSON(t, markingPlan.WithMarkersReplaced(inputs, c.tags, properties(t, c.olds))), name)
		require.JSONEq(t, expandMarkers(c.inputs), asJSON(t, inputs), name)
	}
}

func TestMirroredInputsDifferOnlyAsTheProgramsDo(t *testing.T) {
	for name, c := range map[string]struct{ outputs, olds, news, wantOlds, wantNews string }{
		"both get the object's markers": {
			`{"tags": {"theirs": "x", OLD}}`, `{"tags": {"team": "a"}}`, `{"tags": {"team": "b", NEW}}`,
			`{"tags": {"team": "a", OLD}}`, `{"tags": {"team": "b", OLD}}`,
		},
		"both lose those that the object lacks": {`{}`, `{"size": 1, "tags": {OLD}}`, `{"size": 2, "tags": {NEW}}`, `{"size": 1}`, `{"size": 2}`},
		"old empty tags are no change":          {`{}`, `{"tags": {}}`, `{"tags": {NEW}}`, `{"tags": {}}`, `{"tags": {}}`},
		"new empty tags are no change":          {`{}`, `{"tags": {OLD}}`, `{"tags": {}}`, `{"tags": {}}`, `{"tags": {}}`},
		"there are no inputs":                   {`{"tags": {OLD}}`, "", "", `{"tags": {OLD}}`, `{"tags": {OLD}}`},
	} {
		olds, news := properties(t, expandMarkers(c.olds)), properties(t, expandMarkers(c.news))
		markingPlan.MirrorMarkers(properties(t, expandMarkers(c.outputs)), &olds, &news)
		require.JSONEq(t, expandMarkers(c.wantOlds), asJSON(t, olds), name)
		require.JSONEq(t, expandMarkers(c.wantNews), asJSON(t, news), name)
	}
}

func TestMirroringReachesTheInputsThatAProviderKeepsInItsOutputs(t *testing.T) {
	outputs := properties(t, expandMarkers(`{"tags": {OLD}, "__inputs": {"size": 1, "tags": {NEW}}}`))
	olds, news := tagged(t, twoMarkers), tagged(t, twoMarkers)
	markingPlan.MirrorMarkers(outputs, &olds, &news)
	require.JSONEq(t, expandMarkers(`{"tags": {OLD}, "__inputs": {"size": 1, "tags": {OLD}}}`), asJSON(t, outputs))
}

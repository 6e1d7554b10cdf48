package events_test

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/events"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

const (
	unknown = plugin.UnknownStringValue
	rootURN = "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev"
)

type (
	obj    = map[string]any
	states = []*records.State
	steps  = []apitype.StepEventMetadata
	urns   = []resource.URN
	option = func(*records.State)
)

func custom(resourceType tokens.Type, name string) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: resource.NewURN("dev", "shop", "", resourceType, name), Type: resourceType, Custom: true, ID: resource.ID(name + "-id"), Parent: rootURN,
	}}
}

func provider(name string) *records.State { return custom("pulumi:providers:aws", name) }

// queue returns the state of a resource of the provider "east". Its ID is its name followed by "-id".
func queue(name string, options ...option) *records.State {
	state := custom("aws:sqs/queue:Queue", name)
	state.Provider = string(recorded.ReferenceTo(provider("east")))
	for _, apply := range options {
		apply(state)
	}
	return state
}

func pendingDelete(s *records.State) { s.Delete = true }
func withID(id resource.ID) option   { return func(s *records.State) { s.ID = id } }
func withInputs(inputs obj) option   { return func(s *records.State) { s.Inputs = inputs } }

func dependingOn(other *records.State) option {
	return func(s *records.State) { s.Dependencies = append(s.Dependencies, other.URN) }
}

// step returns a step as an event shows it. Either state may be nil. changed names the inputs that call for it.
func step(op apitype.OpType, old, next *records.State, changed ...string) apitype.StepEventMetadata {
	shown := apitype.StepEventMetadata{Op: op, Diffs: changed}
	show := func(s *records.State) *apitype.StepEventStateMetadata {
		if s == nil {
			return nil
		}
		shown.URN = string(s.URN)
		return &apitype.StepEventStateMetadata{
			URN: string(s.URN), ID: string(s.ID), Custom: s.Custom, Delete: s.Delete, Parent: string(s.Parent), Provider: s.Provider, Inputs: s.Inputs,
		}
	}
	shown.Old = show(old)
	shown.New = show(next)
	if op == apitype.OpCreateReplacement {
		shown.Keys = changed
	}
	return shown
}

// replace returns the create of a resource's replacement, which the named inputs force.
func replace(s *records.State, keys ...string) apitype.StepEventMetadata {
	return step(apitype.OpCreateReplacement, s, s, keys...)
}

func announce(sequence int, shown apitype.StepEventMetadata) apitype.EngineEvent {
	return apitype.EngineEvent{Sequence: sequence, ResourcePreEvent: &apitype.ResourcePreEvent{Metadata: shown}}
}

func statesIn(stack states) func(resource.URN) states {
	return func(urn resource.URN) states {
		return slices.DeleteFunc(slices.Clone(stack), func(s *records.State) bool { return s.URN != urn })
	}
}

func add(plan *events.Plan, stack states, all ...apitype.StepEventMetadata) *events.Plan {
	for i, shown := range all {
		plan.Add(announce(i, shown), statesIn(stack))
	}
	return plan
}

func preview(stack states, all ...apitype.StepEventMetadata) *events.Plan {
	return add(events.NewPlan(true), stack, all...)
}

// listed is what a plan has in its lists, in a form in which an empty one is nil.
type listed struct {
	deletes           states
	replaced, updated map[resource.URN]*records.State
	created, imported map[resource.URN]bool
}

func listsOf(plan *events.Plan) listed {
	return listed{plan.Deletes, orNil(plan.Replaced), orNil(plan.Updated), orNil(plan.Created), orNil(plan.Imported)}
}

func orNil[K comparable, V any](m map[K]V) map[K]V {
	if len(m) == 0 {
		return nil
	}
	return m
}

func TestAPreviewListsEachStepByItsKind(t *testing.T) {
	type oldStates = map[resource.URN]*records.State
	a, b, fresh := queue("a"), queue("b"), queue("fresh")
	deleteOld := step(apitype.OpDeleteReplaced, a, nil)
	for name, c := range map[string]struct {
		steps steps
		want  listed
	}{
		"a create":  {steps{step(apitype.OpCreate, nil, fresh)}, listed{created: map[resource.URN]bool{fresh.URN: true}}},
		"an import": {steps{step(apitype.OpImport, nil, fresh)}, listed{imported: map[resource.URN]bool{fresh.URN: true}}},
		"an update": {steps{step(apitype.OpUpdate, a, a)}, listed{updated: oldStates{a.URN: a}}},
		"deletes":   {steps{step(apitype.OpDelete, b, nil), step(apitype.OpDelete, a, nil)}, listed{deletes: states{b, a}}},
		"a replacement": {
			steps{replace(a), step(apitype.OpReplace, a, a), deleteOld}, listed{deletes: states{a}, replaced: oldStates{a.URN: a}},
		},
		"a replacement that deletes first": {
			steps{deleteOld, step(apitype.OpReplace, a, a), replace(a)}, listed{deletes: states{a}, replaced: oldStates{a.URN: a}},
		},
		"an import in place of an object": {
			steps{step(apitype.OpImportReplacement, a, a), step(apitype.OpReplace, a, a), deleteOld},
			listed{deletes: states{a}, imported: map[resource.URN]bool{a.URN: true}},
		},
		"an update with a rename": {steps{step(apitype.OpUpdate, a, fresh)}, listed{updated: oldStates{fresh.URN: a}}},
		"a replacement with a rename": {
			steps{step(apitype.OpCreateReplacement, a, fresh), deleteOld}, listed{deletes: states{a}, replaced: oldStates{fresh.URN: a}},
		},
		"steps that change no object": {steps: steps{
			step(apitype.OpSame, a, a), step(apitype.OpRefresh, a, a), step(apitype.OpRead, a, a), step(apitype.OpReadDiscard, a, nil),
			step(apitype.OpDiscardReplaced, a, nil), step(apitype.OpRemovePendingReplace, a, nil),
		}},
		"steps of a resource that the stack lacks": {steps: steps{
			step(apitype.OpUpdate, fresh, fresh), replace(fresh), step(apitype.OpDelete, fresh, nil),
		}},
		"steps that show no old state": {steps: steps{
			step(apitype.OpUpdate, nil, a), step(apitype.OpCreateReplacement, nil, a), step(apitype.OpDeleteReplaced, nil, a),
		}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, listsOf(preview(states{a, b}, c.steps...))) })
	}
}

func TestADeleteIsListedOnceThoughTheEngineAlsoReportsItsEnd(t *testing.T) {
	a := queue("a")
	shown := step(apitype.OpDelete, a, nil)
	plan := preview(states{a}, shown)
	plan.Add(apitype.EngineEvent{ResOutputsEvent: &apitype.ResOutputsEvent{Metadata: shown}}, statesIn(states{a}))
	require.Equal(t, states{a}, plan.Deletes)
}

func TestADeleteHasTheStacksOwnStateOfTheObjectThatTheEventNames(t *testing.T) {
	password := withInputs(obj{"password": "hunter2"})
	for name, c := range map[string]struct {
		id   resource.ID
		want *records.State
	}{
		"the live object":                        {"a-id", queue("a", password)},
		"an object pending deletion":             {"older", queue("a", withID("older"), pendingDelete)},
		"the second one pending deletion":        {"oldest", queue("a", withID("oldest"), pendingDelete)},
		"an object that a refresh gave a new ID": {"refreshed", queue("a", withID("refreshed"), password)},
	} {
		t.Run(name, func(t *testing.T) {
			stack := states{queue("a", password), queue("a", withID("older"), pendingDelete), queue("a", withID("oldest"), pendingDelete)}
			masked := queue("a", withID(c.id), withInputs(obj{"password": "[secret]"}))
			masked.Delete = c.want.Delete
			require.Equal(t, states{c.want}, preview(stack, step(apitype.OpDelete, masked, nil)).Deletes)
			require.Equal(t, queue("a", password), stack[0], "the stack's state must not change")
		})
	}
}

func TestOnlyAResourceWhoseObjectIsWrittenHasItsParentListed(t *testing.T) {
	a := queue("a")
	component := queue("group", func(s *records.State) { s.Custom = false })
	moved := queue("moved", func(s *records.State) { s.Parent = component.URN })
	type parents = map[resource.URN]resource.URN
	for name, c := range map[string]struct {
		step apitype.StepEventMetadata
		want parents
	}{
		"a create":                 {step(apitype.OpCreate, nil, a), parents{a.URN: rootURN}},
		"an update":                {step(apitype.OpUpdate, a, a), parents{a.URN: rootURN}},
		"a replacement":            {replace(a), parents{a.URN: rootURN}},
		"an update with a move":    {step(apitype.OpUpdate, a, moved), parents{moved.URN: component.URN}},
		"no change":                {step: step(apitype.OpSame, a, a)},
		"an import":                {step: step(apitype.OpImport, nil, a)},
		"a delete":                 {step: step(apitype.OpDelete, a, nil)},
		"a component":              {step: step(apitype.OpCreate, nil, component)},
		"a provider":               {step: step(apitype.OpCreate, nil, provider("west"))},
		"a step with no new state": {step: step(apitype.OpUpdate, a, nil, "name")},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, orNil(preview(states{a}, c.step).Parents)) })
	}
}

func TestAnUpdatesPlanListsNoSteps(t *testing.T) {
	a, b, fresh := queue("a"), queue("b"), queue("fresh")
	plan := add(events.NewPlan(false), states{a, b},
		step(apitype.OpCreate, nil, fresh), step(apitype.OpImport, nil, fresh), step(apitype.OpUpdate, b, b), replace(a), step(apitype.OpDeleteReplaced, a, nil))
	require.Zero(t, listsOf(plan))
	require.Empty(t, plan.Parents)
}

func TestTheEnginesCountsAreKeptForAPreviewAndForAnUpdate(t *testing.T) {
	counts := map[apitype.OpType]int{apitype.OpCreate: 2, apitype.OpSame: 5}
	for _, isPreview := range []bool{true, false} {
		plan := events.NewPlan(isPreview)
		plan.Add(apitype.EngineEvent{SummaryEvent: &apitype.SummaryEvent{ResourceChanges: counts}}, statesIn(nil))
		add(plan, nil, step(apitype.OpCreate, nil, queue("late")))
		require.Equal(t, counts, plan.Counts, "isPreview: %v", isPreview)
	}
}

func TestAReplacementDeletesFirstByItsEventsNumbersAndNotTheirArrival(t *testing.T) {
	a, renamed := queue("a"), queue("renamed")
	create, remove := step(apitype.OpCreateReplacement, a, renamed), step(apitype.OpDeleteReplaced, a, nil)
	type arrivals = []apitype.EngineEvent
	for name, c := range map[string]struct {
		events arrivals
		want   bool
	}{
		"delete, then create":             {arrivals{announce(1, remove), announce(2, create)}, true},
		"a first delete that comes late":  {arrivals{announce(2, create), announce(1, remove)}, true},
		"a delete whose create never ran": {arrivals{announce(1, remove)}, true},
		"create, then delete":             {arrivals{announce(1, create), announce(2, remove)}, false},
		"a first create that comes late":  {arrivals{announce(2, remove), announce(1, create)}, false},
		"a create whose delete never ran": {arrivals{announce(1, create)}, false},
		"an ordinary delete":              {arrivals{announce(1, step(apitype.OpDelete, a, nil))}, false},
		"no step":                         {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, isPreview := range []bool{true, false} {
				plan := events.NewPlan(isPreview)
				for _, event := range c.events {
					plan.Add(event, statesIn(states{a}))
				}
				require.Equal(t, c.want, plan.DeletesFirst(a.URN), "isPreview: %v", isPreview)
				require.False(t, plan.DeletesFirst(renamed.URN), "the answer goes by the old URN")
			}
		})
	}
}

func TestOnlyAKnownStringNumberOrBooleanMakesAStepSure(t *testing.T) {
	for name, c := range map[string]struct {
		inputs obj
		isSure bool
	}{
		"a string":                     {obj{"size": "large"}, true},
		"an empty string":              {obj{"size": ""}, true},
		"a number":                     {obj{"size": 0.0}, true},
		"a boolean":                    {obj{"size": false}, true},
		"an unknown":                   {obj{"size": unknown}, false},
		"a masked string":              {obj{"size": "[secret]"}, false},
		"a secret":                     {obj{"size": obj{resource.SigKey: resource.SecretSig, "ciphertext": "[secret]"}}, false},
		"a list with an unknown":       {obj{"size": []any{"large", unknown}}, false},
		"a map with an unknown":        {obj{"size": obj{"min": 1.0, "max": unknown}}, false},
		"a known input that is as was": {obj{"name": "a"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.inputs["zone"] = unknown
			old, next := queue("a", withInputs(obj{"name": "a", "size": "small", "zone": "x"})), queue("renamed", withInputs(c.inputs))

			updating := preview(states{old}, step(apitype.OpUpdate, old, next, "zone", "size"))
			require.Equal(t, c.isSure, updating.SurelyUpdated[next.URN], "an update")

			replacing := preview(states{old}, step(apitype.OpCreateReplacement, old, next, "zone", "size"))
			doubtful := replacing.DoubtfulReplacements(states{old}, func(urn resource.URN) bool { return urn == next.URN })
			require.Equal(t, c.isSure, !doubtful[recorded.KeyOf(old)], "a replacement")
		})
	}
}

func TestAReplacementIsDoubtfulIfOnlyAnUnknownExplainsIt(t *testing.T) {
	inputs := withInputs(obj{"name": "known", "zone": unknown})
	east, west := provider("east"), provider("west")
	east.Inputs = obj{"region": "known", "kubeconfig": unknown}
	a := queue("a", inputs)
	b := queue("b", inputs, dependingOn(a))
	c := queue("c", inputs, dependingOn(b))
	other := queue("other", inputs)
	stack := states{east, a, queue("a", withID("older"), pendingDelete), b, c, other}
	withKnownChange := replace(a, "zone")
	withKnownChange.Diffs = []string{"name", "zone"}

	for name, tc := range map[string]struct {
		steps    steps
		unknowns urns
		doubtful states
	}{
		"an unknown input":                   {steps{replace(a, "zone")}, urns{a.URN}, states{a}},
		"a known change that forces nothing": {steps{withKnownChange}, urns{a.URN}, states{a}},
		"a known input that forces it too":   {steps{replace(a, "zone", "name")}, urns{a.URN}, nil},
		"--replace or a taint":               {steps{replace(a, "id")}, urns{a.URN}, nil},
		"no unknown input of its own":        {steps{replace(a, "tags")}, urns{other.URN, west.URN}, nil},
		"no replacement":                     {steps{step(apitype.OpUpdate, a, a, "zone"), step(apitype.OpDelete, b, nil)}, urns{a.URN, b.URN}, nil},

		"an unknown in its provider":     {steps{replace(a, "provider")}, urns{east.URN}, states{a}},
		"a doubtful provider":            {steps{replace(east, "kubeconfig"), replace(a, "provider")}, urns{east.URN}, states{east, a}},
		"a doubtful, renamed provider":   {steps{step(apitype.OpCreateReplacement, east, west), replace(a, "provider")}, urns{west.URN}, states{east, a}},
		"a provider surely replaced":     {steps{replace(east, "region"), replace(a, "provider")}, urns{east.URN}, nil},
		"a chain from a doubtful one":    {steps{replace(a, "zone"), replace(b, "zone"), replace(c, "zone")}, urns{a.URN, b.URN, c.URN}, states{a, b, c}},
		"a chain from a sure one":        {steps{replace(c, "zone"), replace(b, "zone"), replace(a, "name")}, urns{b.URN, c.URN}, nil},
		"a chain through one that stays": {steps{replace(a, "name"), step(apitype.OpUpdate, b, b, "zone"), replace(c, "zone")}, urns{b.URN, c.URN}, states{c}},
		"a sure dependent":               {steps{replace(a, "zone"), replace(b, "name")}, urns{a.URN, b.URN}, states{a}},
		"an unrelated sure one":          {steps{replace(a, "name"), replace(other, "zone")}, urns{other.URN}, states{other}},
	} {
		t.Run(name, func(t *testing.T) {
			want := map[recorded.Key]bool{}
			for _, state := range tc.doubtful {
				want[recorded.KeyOf(state)] = true
			}
			hasUnknownInput := func(urn resource.URN) bool { return slices.Contains(tc.unknowns, urn) }
			require.Equal(t, want, preview(stack, tc.steps...).DoubtfulReplacements(stack, hasUnknownInput))
		})
	}
}

package marking

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// The resource and its stable name are fixed, since live objects have such names.
const (
	events     = resource.URN("urn:pulumi:floci::corpus-aws-ts::" + queueToken + "::events")
	stableName = "events-76012a7"
	randomName = "events-0a1b2c3"
)

var (
	markedQueue   = Plan{Family: aws, Described: queueType, Marked: true}
	markedSecret  = Plan{Family: aws, Described: markers.Type{Native: "aws_secretsmanager_secret", Name: markers.NameInput{Path: "name"}}, Marked: true}
	successorName = "events-" + autoname.SuccessorHash(events, stableName)
)

func withName(name string) string {
	if name == "" {
		return `{}`
	}
	return `{"name": "` + name + `"}`
}

func TestANameComesFromTheProgramThenTheObjectThenAPatternThenPlunge(t *testing.T) {
	const random, reserved = "${name}-${hex(4)}", "the type's names stay reserved after a delete"
	for name, c := range map[string]struct {
		plan            Plan
		old, given      string
		request         NameRequest
		by              records.Namer
		uncovered       string
		kept, proposing bool
	}{
		"the program's name comes first": {
			plan: markedQueue, old: stableName, given: "mine", request: NameRequest{HasPattern: true, RandomPattern: random}, by: records.NamedByProgram,
		},
		"so does one that a preview does not know": {plan: markedQueue, given: plugin.UnknownStringValue, by: records.NamedByProgram},
		"an object keeps its stable name":          {plan: markedQueue, old: stableName, by: records.NamedByPlunge, kept: true},
		"an object keeps its random name, whatever the pattern": {
			plan: markedQueue, old: randomName, request: NameRequest{HasPattern: true, RandomPattern: random},
			by: records.NamedByProvider, uncovered: "the object keeps the name that it had", kept: true,
		},
		"the type's reason comes before the object's": {plan: markedSecret, old: randomName, by: records.NamedByProvider, uncovered: reserved, kept: true},
		"a pattern comes before a stable name":        {plan: markedQueue, request: NameRequest{HasPattern: true}, by: records.NamedByPattern},
		"a random pattern can be allowed": {
			plan: markedQueue, request: NameRequest{HasPattern: true, RandomPattern: random, AllowsRandom: true},
			by: records.NamedByPattern, uncovered: "its pattern has a random part",
		},
		"a random pattern needs no leave for a type that is not covered": {
			plan: markedSecret, request: NameRequest{HasPattern: true, RandomPattern: random}, by: records.NamedByPattern, uncovered: "its pattern has a random part",
		},
		"a stable name counts only once the provider takes it": {
			plan: markedQueue, by: records.NamedByProvider, uncovered: "the provider did not take the proposed name", proposing: true,
		},
		"a type that is not covered gets no stable name": {plan: markedSecret, by: records.NamedByProvider, uncovered: reserved},
		"nor does a record-owned resource": {
			plan: Plan{Family: aws, Described: queueType}, by: records.NamedByProvider, uncovered: "the object carries no markers",
		},
		"nor does a type with no input for a name": {
			plan: Plan{Family: aws, Described: markers.Type{Native: "aws_vpc"}, Marked: true}, request: NameRequest{HasPattern: true, RandomPattern: random},
			by: records.NamedByProvider, uncovered: "the provider names no input of the type",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.request.URN, c.request.Olds, c.request.News = events, properties(t, withName(c.old)), properties(t, withName(c.given))
			naming, rule, err := ChooseNaming(c.plan, c.request)
			require.NoError(t, err)
			require.Equal(t, records.Autoname{By: c.by, Uncovered: c.uncovered}, naming.Autoname)
			require.Equal(t, c.kept, naming.Kept, "kept")
			require.Equal(t, c.plan.Marked && c.plan.Described == queueType, naming.Covered, "covered")
			require.Equal(t, c.proposing, rule != nil, "proposing")
		})
	}
}

func TestOnlyATypeThatCanBeFoundAgainGetsAStableName(t *testing.T) {
	for _, nameIsID := range []bool{true, false} {
		described := markers.Type{Native: "AWS::Made::Up", Name: markers.NameInput{Path: "name", Identifies: true, IsID: nameIsID}}
		_, rule, err := ChooseNaming(Plan{Family: markers.FamilyOf("aws-native:made:Up"), Described: described, Marked: true}, NameRequest{URN: events})
		require.NoError(t, err)
		require.Equal(t, nameIsID, rule != nil)
	}
}

func TestARandomPatternIsRefusedForANewObjectOfACoveredType(t *testing.T) {
	_, _, err := ChooseNaming(markedQueue, NameRequest{URN: events, HasPattern: true, RandomPattern: "${name}-${hex(4)}"})
	require.True(t, refusal.Is(err, refusal.RandomAutonamePattern), "%v", err)
	for _, text := range []string{string(events), "${name}-${hex(4)}", "PLUNGE_ALLOW_RANDOM_AUTONAMES=true"} {
		require.ErrorContains(t, err, text)
	}
}

func TestTheProvidersAnswerSettlesWhoNamedTheObject(t *testing.T) {
	for name, c := range map[string]struct {
		accepted, answer string
		taken            bool
	}{
		"it takes the proposal":    {stableName, stableName, true},
		"it changes the case":      {"Events-76012a7", "EVENTS-76012A7", true},
		"it adds a suffix":         {stableName, stableName + ".fifo", true},
		"it ignores the proposal":  {stableName, randomName, false},
		"it rejects each proposal": {"", randomName, false},
	} {
		t.Run(name, func(t *testing.T) {
			naming, _, err := ChooseNaming(markedQueue, NameRequest{URN: events})
			require.NoError(t, err)
			naming.Reused = true
			naming = naming.AfterCheck(events, "name", nil, properties(t, withName(c.answer)), c.accepted)
			want := records.Autoname{By: records.NamedByProvider, Name: c.answer, Uncovered: "the provider did not take the proposed name"}
			if c.taken {
				want = records.Autoname{By: records.NamedByPlunge, Name: c.answer, PreventsDuplicate: true}
			}
			require.Equal(t, want, naming.Autoname)
			require.Equal(t, []string{"name"}, naming.Generated)
			require.Equal(t, c.taken, naming.Reused, "reused")
			require.Equal(t, c.taken, naming.IsPredictable(), "predictable")
		})
	}
}

func TestANameFromTheProgramOrAPatternIsPredictableUnlessItIsRandom(t *testing.T) {
	for name, c := range map[string]struct {
		request     NameRequest
		generated   []string
		predictable bool
	}{
		"the program's":    {NameRequest{News: properties(t, withName("events"))}, nil, true},
		"a fixed pattern":  {NameRequest{HasPattern: true}, []string{"name"}, true},
		"a random pattern": {NameRequest{HasPattern: true, RandomPattern: "${hex(4)}", AllowsRandom: true}, []string{"name"}, false},
	} {
		naming, _, err := ChooseNaming(markedQueue, c.request)
		require.NoError(t, err, name)
		naming = naming.AfterCheck(events, "name", c.request.News, properties(t, withName("events")), "")
		require.Equal(t, c.generated, naming.Generated, name)
		require.Equal(t, c.predictable, naming.IsPredictable(), name)
		require.Equal(t, c.predictable, naming.PreventsDuplicate, name)
	}
}

func TestWithNoKnownInputForTheNameItIsFoundByItsBeginning(t *testing.T) {
	byProvider, before := Naming{Autoname: records.Autoname{By: records.NamedByProvider}}, properties(t, `{"title": "events of the day"}`)

	naming := byProvider.AfterCheck(events, "", before, properties(t, `{"title": "events of the day", "queueName": "Events0a1b", "tier": "basic"}`), "")
	require.Equal(t, []string{"queueName"}, naming.Generated)
	require.Equal(t, records.NamedByProvider, naming.By)
	require.False(t, naming.IsPredictable())

	naming = byProvider.AfterCheck(events, "", before, properties(t, `{"title": "events of the day", "tier": "basic"}`), "")
	require.Empty(t, naming.Generated)
	require.Equal(t, records.NamedByNone, naming.By)
	require.True(t, naming.IsPredictable())
}

func TestOnlyANameThatPlungeGaveIsStable(t *testing.T) {
	byPlunge := &records.Autoname{By: records.NamedByPlunge, Name: successorName}
	for name, c := range map[string]struct {
		kept     string
		recorded *records.Autoname
		want     string
	}{
		"a new resource has none":                      {},
		"an adopted stable name shows by its hash":     {kept: stableName, want: stableName},
		"an adopted random name is not stable":         {kept: randomName},
		"a successor shows by the record":              {kept: successorName, recorded: byPlunge, want: successorName},
		"a replacement's Check goes by the record":     {recorded: byPlunge, want: successorName},
		"a record of another name does not count":      {kept: randomName, recorded: byPlunge},
		"a name that the program set is not plunge's":  {recorded: &records.Autoname{By: records.NamedByProgram, Name: stableName}},
		"the object's name comes before an old record": {kept: stableName, recorded: byPlunge, want: stableName},
	} {
		var naming Naming
		if c.kept != "" {
			naming.Keep(events, c.kept)
			naming.Name = c.kept
		}
		require.Equal(t, c.want, naming.StableName(records.Ownership{Autoname: c.recorded}), name)
	}
}

// proposeAmong proposes names for the queue, in a stack whose recorded queues have the given names.
func proposeAmong(t *testing.T, old Predecessor, recorded ...string) (names []string, reused bool) {
	t.Helper()
	_, rule, err := ChooseNaming(markedQueue, NameRequest{URN: events})
	require.NoError(t, err)
	require.NotNil(t, rule)
	return Propose(events, *rule, old, func(hash string) string {
		for _, name := range recorded {
			if strings.Contains(name, hash) {
				return name
			}
		}
		return ""
	})
}

func TestAReplacementHasItsPredecessorsNameOnlyIfThatIsFree(t *testing.T) {
	for name, c := range map[string]struct {
		old    Predecessor
		want   []string
		reused bool
	}{
		"there is no predecessor": {Predecessor{}, []string{stableName, "events76012a7"}, false},
		"it is gone":              {Predecessor{Name: successorName, IsGone: true}, []string{successorName}, false},
		"it is deleted first":     {Predecessor{Name: successorName, PassesNameOn: true}, []string{successorName}, true},
		"it is a FIFO queue":      {Predecessor{Name: stableName + ".fifo", PassesNameOn: true}, []string{stableName}, true},
		"it is deleted last":      {Predecessor{Name: stableName}, []string{successorName, strings.ReplaceAll(successorName, "-", "")}, false},
	} {
		names, reused := proposeAmong(t, c.old)
		require.Equal(t, c.want, names, name)
		require.Equal(t, c.reused, reused, name)
	}
}

func TestAProposalPassesOverRecordedNamesAndIsTheSameOnEveryRun(t *testing.T) {
	for _, old := range []Predecessor{{}, {Name: stableName}} {
		recorded := []string{stableName}
		for range 4 {
			names, reused := proposeAmong(t, old, recorded...)
			require.False(t, reused)
			require.Regexp(t, `^events-[0-9a-f]{7}$`, names[0])
			require.NotContains(t, recorded, names[0])
			again, _ := proposeAmong(t, old, recorded...)
			require.Equal(t, names, again)
			recorded = append(recorded, names[0])
		}
	}
}

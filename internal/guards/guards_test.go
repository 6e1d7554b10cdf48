package guards_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

const (
	queueType = "aws:sqs/queue:Queue"
	east      = "urn:pulumi:dev::shop::pulumi:providers:aws::east::east-id"
	west      = "urn:pulumi:dev::shop::pulumi:providers:aws::west::west-id"
)

type (
	states = []*records.State
	urns   = []resource.URN
	option = func(*records.State)
)

var noReplace = protocol.Guards{NoReplace: true}

func maxDeletes(n int) protocol.Guards { return protocol.Guards{MaxDeletes: &n} }

// queue returns the state of a managed resource whose ID is its name followed by "-id".
func queue(name string, options ...option) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{Type: queueType, Custom: true, ID: resource.ID(name + "-id"), Provider: east}}
	for _, apply := range options {
		apply(state)
	}
	state.URN = resource.NewURN("dev", "shop", "", state.Type, name)
	return state
}

func retained(s *records.State)       { s.RetainOnDelete = true }
func awaitingDelete(s *records.State) { s.Delete = true }
func inWest(s *records.State)         { s.Provider = west }
func withID(id resource.ID) option    { return func(s *records.State) { s.ID = id } }
func ofType(name tokens.Type) option  { return func(s *records.State) { s.Type = name } }
func createdAt(second int64) option {
	return func(s *records.State) { s.Created = new(time.Unix(second, 0)) }
}

func noRenames(urn resource.URN) resource.URN { return urn }

// aliases maps old URNs to new ones. A test adds to it as a program would.
type aliases map[resource.URN]resource.URN

func (a aliases) current(urn resource.URN) resource.URN {
	if renamed, ok := a[urn]; ok {
		return renamed
	}
	return urn
}

func keysOf(all states) map[recorded.Key]bool {
	keys := map[recorded.Key]bool{}
	for _, state := range all {
		keys[recorded.KeyOf(state)] = true
	}
	return keys
}

func requireRefusal(t *testing.T, err error) *refusal.Error {
	t.Helper()
	var refused *refusal.Error
	require.ErrorAs(t, err, &refused)
	require.Equal(t, refusal.GuardRefused, refused.Name)
	return refused
}

func requireVerdict(t *testing.T, isRefused bool, err error) {
	t.Helper()
	if isRefused {
		require.True(t, refusal.Is(err, refusal.GuardRefused), "want a guard's refusal, got: %v", err)
	} else {
		require.NoError(t, err)
	}
}

// item is how a refusal lists a state.
func item(state *records.State, step string) refusal.Item {
	return refusal.Item{Subject: string(state.URN), Facts: []refusal.Fact{{Label: "id", Value: string(state.ID)}, {Label: "step", Value: step}}}
}

// The cases follow "What counts" in docs/operating.md.
func TestAPreviewAndAnUpdateCountWhatTheDocsSay(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		state                      *records.State
		isReplaced                 bool
		isForbidden, countsAsGoing bool
	}{
		"deleting an object":                   {state: queue("a"), countsAsGoing: true},
		"deleting through deletedWith":         {state: queue("a", func(s *records.State) { s.DeletedWith = queue("b").URN }), countsAsGoing: true},
		"replacing an object":                  {state: queue("a"), isReplaced: true, isForbidden: true, countsAsGoing: true},
		"deleting an earlier run's old object": {state: queue("a", awaitingDelete), countsAsGoing: true},
		"the same amid a replacement":          {state: queue("a", awaitingDelete), isReplaced: true, countsAsGoing: true},
		"succeeding a deleted object":          {state: queue("a", func(s *records.State) { s.PendingReplacement = true }), isReplaced: true},
		"removing a retained resource":         {state: queue("a", retained)},
		"replacing a retained resource":        {state: queue("a", retained), isReplaced: true, isForbidden: true},
		"replacing a component":                {state: queue("a", func(s *records.State) { s.Custom = false }), isReplaced: true},
		"replacing a provider":                 {state: queue("a", ofType("pulumi:providers:aws")), isReplaced: true},
		"replacing a resource that is read":    {state: queue("a", func(s *records.State) { s.External = true }), isReplaced: true},
	} {
		one := states{c.state}
		preview := guards.Preview{Deleted: one}
		if c.isReplaced {
			preview.Replaced = one
		}
		for way, judge := range map[string]func(protocol.Guards) error{
			"in a preview": func(limits protocol.Guards) error {
				_, _, err := guards.CheckPreview(limits, preview, noRenames)
				return err
			},
			"creating first": func(limits protocol.Guards) error {
				if c.isReplaced {
					return guards.NewTally(noRenames).Admit(limits, guards.Steps{Replaced: one})
				}
				return guards.NewTally(noRenames).Admit(limits, guards.Steps{Deletes: one})
			},
			"deleting first": func(limits protocol.Guards) error {
				return guards.NewTally(noRenames).Admit(limits, guards.Steps{Deletes: one, IsReplacement: c.isReplaced})
			},
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				t.Parallel()
				requireVerdict(t, c.isForbidden, judge(noReplace))
				requireVerdict(t, c.countsAsGoing, judge(maxDeletes(0)))
				require.NoError(t, judge(maxDeletes(1)))
				require.NoError(t, judge(protocol.Guards{}))
			})
		}
	}
}

func TestAPreviewOnlyWarnsOfADoubtfulReplacement(t *testing.T) {
	t.Parallel()
	a, b, c := queue("a"), queue("b"), queue("c")
	for name, tc := range map[string]struct {
		limits                      protocol.Guards
		deleted, replaced, doubtful states
		mayStop                     urns
		refused                     []refusal.Item
	}{
		"under --no-replace":    {limits: noReplace, deleted: states{b, a}, replaced: states{b, a}, doubtful: states{a, b}, mayStop: urns{a.URN, b.URN}},
		"over the limit":        {limits: maxDeletes(1), deleted: states{a, b}, replaced: states{b}, doubtful: states{b}, mayStop: urns{b.URN}},
		"within the limit":      {limits: maxDeletes(2), deleted: states{a, b}, replaced: states{b}, doubtful: states{b}},
		"beside a sure one":     {limits: noReplace, replaced: states{a, b}, doubtful: states{b}, refused: []refusal.Item{item(a, "replace")}},
		"beside many deletes":   {limits: maxDeletes(1), deleted: states{a, b, c}, replaced: states{b}, doubtful: states{b}, refused: []refusal.Item{item(a, "delete"), item(c, "delete")}},
		"of another old object": {limits: noReplace, replaced: states{a}, doubtful: states{queue("a", withID("other"))}, refused: []refusal.Item{item(a, "replace")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, mayStop, err := guards.CheckPreview(tc.limits, guards.Preview{Deleted: tc.deleted, Replaced: tc.replaced, Doubtful: keysOf(tc.doubtful)}, noRenames)
			require.Equal(t, tc.mayStop, mayStop)
			if tc.refused == nil {
				require.NoError(t, err)
			} else {
				require.Equal(t, tc.refused, requireRefusal(t, err).Items)
			}
		})
	}
}

func TestAnUpdateRefusesADoubtfulReplacementOnlyIfItIsReal(t *testing.T) {
	t.Parallel()
	a, b := states{queue("a")}, states{queue("b")}
	limits := protocol.Guards{NoReplace: true, MaxDeletes: new(1)}
	sure, _, err := guards.CheckPreview(limits, guards.Preview{Deleted: a, Replaced: a, Doubtful: keysOf(a)}, noRenames)
	require.NoError(t, err)

	require.NoError(t, sure.ForUpdate(noRenames).Admit(limits, guards.Steps{Deletes: b}))
	err = sure.ForUpdate(noRenames).Admit(limits, guards.Steps{Replaced: a})
	require.Equal(t, []refusal.Item{item(a[0], "replace")}, requireRefusal(t, err).Items)
}

func TestAnUpdateStartsWithWhatItsPreviewWasSureOf(t *testing.T) {
	t.Parallel()
	a, b, surprise := queue("a"), queue("b"), queue("surprise")
	sure, _, err := guards.CheckPreview(maxDeletes(2), guards.Preview{Deleted: states{a, b}, Replaced: states{b}}, noRenames)
	require.NoError(t, err)
	require.NoError(t, sure.ForUpdate(noRenames).Admit(maxDeletes(2), guards.Steps{Deletes: states{a, b}}))

	// The update above had a copy, so nothing is marked as begun here.
	err = sure.ForUpdate(noRenames).Admit(maxDeletes(2), guards.Steps{Deletes: states{surprise}})
	require.Equal(t, []refusal.Item{item(a, "delete"), item(b, "replace"), item(surprise, "delete")}, requireRefusal(t, err).Items)
}

func TestAnUpdateWithNoPreviewStartsWithNothing(t *testing.T) {
	t.Parallel()
	var none *guards.Tally
	tally := none.ForUpdate(noRenames)
	require.NoError(t, tally.Admit(maxDeletes(1), guards.Steps{Deletes: states{queue("a")}}))
	requireVerdict(t, true, tally.Admit(maxDeletes(1), guards.Steps{Deletes: states{queue("b")}}))
}

func TestAnUpdateFollowsItsOwnAliasesAndNotThoseOfItsPreview(t *testing.T) {
	t.Parallel()
	old, renamed := queue("old", withID("id")), queue("new", withID("id"))
	sure, _, err := guards.CheckPreview(maxDeletes(1), guards.Preview{Deleted: states{old}}, noRenames)
	require.NoError(t, err)
	require.NoError(t, sure.ForUpdate(aliases{old.URN: renamed.URN}.current).Admit(maxDeletes(1), guards.Steps{Deletes: states{renamed}}))
}

func TestTooManyDeletesAreRefusedBeforeTheFirst(t *testing.T) {
	t.Parallel()
	a, b, c := queue("a"), queue("b", awaitingDelete), queue("c")
	steps := guards.Steps{Deletes: states{c}, ToFollow: states{c, queue("kept", retained), b, a}}
	require.NoError(t, guards.NewTally(noRenames).Admit(maxDeletes(3), steps))

	refused := requireRefusal(t, guards.NewTally(noRenames).Admit(maxDeletes(2), steps))
	require.Equal(t, "this run would delete 3 objects, and --max-deletes is 2", refused.Cause)
	require.Equal(t, []refusal.Item{item(a, "delete"), item(b, "delete what an earlier run replaced"), item(c, "delete")}, refused.Items)
	require.Contains(t, refused.Fix, "None of these was deleted.")
	require.Contains(t, refused.Fix, "--max-deletes 3")
}

func TestALateRefusalSaysWhichDeletesHaveBegun(t *testing.T) {
	t.Parallel()
	a, b, c := queue("a"), queue("b"), queue("c")
	tally := guards.NewTally(noRenames)
	require.NoError(t, tally.Admit(maxDeletes(2), guards.Steps{Deletes: states{a}, ToFollow: states{b}, IsReplacement: true}))

	refused := requireRefusal(t, tally.Admit(maxDeletes(2), guards.Steps{Deletes: states{c}}))
	require.Equal(t, []refusal.Item{item(a, "replace (begun)"), item(b, "replace"), item(c, "delete")}, refused.Items)
	require.Contains(t, refused.Fix, "marked as begun")
	require.NotContains(t, refused.Fix, "None of these was deleted.")
}

func TestAReplacementIsRefusedBeforeTheDependentsThatGoFirst(t *testing.T) {
	t.Parallel()
	base, dependent := queue("base"), queue("dependent")
	tally := guards.NewTally(noRenames)
	require.NoError(t, tally.Admit(noReplace, guards.Steps{Deletes: states{queue("other")}}))

	refused := requireRefusal(t, tally.Admit(noReplace, guards.Steps{Deletes: states{dependent}, ToFollow: states{base}, IsReplacement: true}))
	require.Equal(t, "this run would replace 2 objects, and --no-replace is set", refused.Cause)
	require.Equal(t, []refusal.Item{item(base, "replace"), item(dependent, "replace")}, refused.Items)
	require.Contains(t, refused.Fix, "--no-replace=false")
}

func TestNoReplaceTellsADeleteFromTheFirstHalfOfAReplacement(t *testing.T) {
	t.Parallel()
	a, topic := states{queue("a")}, queue("topic", ofType("aws:sns/topic:Topic"))
	renamed := urns{queue("renamed").URN}
	for name, c := range map[string]struct {
		steps     guards.Steps
		isRefused bool
	}{
		"its own step is unfinished":          {guards.Steps{Deletes: a, AwaitingResult: urns{a[0].URN}}, true},
		"a step of its type is unfinished":    {guards.Steps{Deletes: a, AwaitingResult: renamed}, true},
		"one delete of two has that type":     {guards.Steps{Deletes: states{topic, a[0]}, AwaitingResult: renamed}, true},
		"a step of another type":              {guards.Steps{Deletes: a, AwaitingResult: urns{topic.URN}}, false},
		"an earlier run replaced it":          {guards.Steps{Deletes: states{queue("a", awaitingDelete)}, AwaitingResult: renamed}, false},
		"a destroy has checked it":            {guards.Steps{Deletes: a, AwaitingResult: urns{a[0].URN}, IsDestroy: true}, false},
		"a destroy looks like a replacement":  {guards.Steps{Deletes: a, IsReplacement: true, IsDestroy: true}, false},
		"a destroy has an unwrapped provider": {guards.Steps{Deletes: a, Unwrapped: a, IsDestroy: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireVerdict(t, c.isRefused, guards.NewTally(noRenames).Admit(noReplace, c.steps))
		})
	}
}

func TestMaxDeletesHoldsForADestroy(t *testing.T) {
	t.Parallel()
	a, b := queue("a"), queue("b")
	err := guards.NewTally(noRenames).Admit(maxDeletes(1), guards.Steps{Deletes: states{a}, ToFollow: states{b}, IsReplacement: true, IsDestroy: true})
	require.Equal(t, []refusal.Item{item(a, "delete"), item(b, "delete")}, requireRefusal(t, err).Items)
}

func TestNoReplaceRefusesTheDeleteOfAnUnwrappedProviderUnlessAPreviewShowedIt(t *testing.T) {
	t.Parallel()
	a := states{queue("a")}
	for name, c := range map[string]struct {
		limits    protocol.Guards
		deletes   states
		preview   *guards.Preview
		isRefused bool
	}{
		"no preview":                        {noReplace, a, nil, true},
		"previewed as a delete":             {noReplace, a, &guards.Preview{Deleted: a}, false},
		"not in the preview":                {noReplace, a, &guards.Preview{}, true},
		"previewed as a replacement":        {noReplace, a, &guards.Preview{Deleted: a, Replaced: a}, true},
		"previewed as a doubtful one":       {noReplace, a, &guards.Preview{Deleted: a, Replaced: a, Doubtful: keysOf(a)}, true},
		"previewed for another resource":    {noReplace, a, &guards.Preview{Deleted: states{queue("b", withID(a[0].ID))}}, true},
		"previewed for another old object":  {noReplace, a, &guards.Preview{Deleted: states{queue("a", withID("older"), awaitingDelete)}}, true},
		"an earlier run replaced it":        {noReplace, states{queue("a", awaitingDelete)}, nil, false},
		"only the number of deletes is set": {maxDeletes(1), a, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := guards.Steps{Deletes: c.deletes, Unwrapped: c.deletes}
			if c.preview != nil {
				var err error
				steps.Previewed, _, err = guards.CheckPreview(protocol.Guards{}, *c.preview, noRenames)
				require.NoError(t, err)
			}
			requireVerdict(t, c.isRefused, steps.Previewed.ForUpdate(noRenames).Admit(c.limits, steps))
		})
	}
}

func TestTheRefusalOfAnUnwrappedDeleteNamesItsProvider(t *testing.T) {
	t.Parallel()
	unwrapped := queue("b", inWest)
	refused := requireRefusal(t, guards.NewTally(noRenames).Admit(noReplace, guards.Steps{Deletes: states{queue("a"), unwrapped}, Unwrapped: states{unwrapped}}))
	require.Equal(t, []refusal.Item{{Subject: string(unwrapped.URN), Facts: []refusal.Fact{{Label: "id", Value: "b-id"}, {Label: "provider", Value: west}}}}, refused.Items)
	require.Contains(t, refused.Fix, "--no-replace=false")
}

func TestEachObjectCountsOnce(t *testing.T) {
	t.Parallel()
	id, azure := withID("id"), ofType("azure-native:storage:StorageAccount")
	old := queue("old", id, createdAt(1))
	replace, remove := guards.Steps{Replaced: states{old}}, guards.Steps{Deletes: states{old}}
	renamed := aliases{old.URN: queue("new").URN}
	for name, c := range map[string]struct {
		first guards.Steps
		// before is in force at the first step, and after at the delete that follows it.
		before, after aliases
		deleted       *records.State
		isAnother     bool
	}{
		"the second half of a replacement": {first: replace, deleted: queue("old", id, awaitingDelete)},
		"renamed in between":               {first: remove, after: renamed, deleted: queue("new", id)},
		"deleted under its former URN":     {first: guards.Steps{Deletes: states{queue("new", id)}}, after: renamed, deleted: old},
		"renamed by an alias that is gone": {first: remove, before: renamed, deleted: queue("new", id)},
		"replaced, and renamed unseen":     {first: replace, deleted: queue("new", id, createdAt(1), awaitingDelete)},
		"an Azure ID in another case": {
			first:   guards.Steps{Deletes: states{queue("a", azure, withID("/subscriptions/s/resourceGroups/G"))}},
			deleted: queue("a", azure, withID("/subscriptions/s/resourcegroups/g")),
		},

		"an older object of the resource":     {first: replace, deleted: queue("old", withID("older"), awaitingDelete), isAnother: true},
		"the ID in another resource in use":   {first: replace, deleted: queue("new", id, createdAt(1)), isAnother: true},
		"the ID after a mere delete":          {first: remove, deleted: queue("new", id, awaitingDelete), isAnother: true},
		"the ID with another provider":        {first: replace, deleted: queue("new", id, createdAt(1), awaitingDelete, inWest), isAnother: true},
		"the ID with another type":            {first: replace, deleted: queue("old", id, createdAt(1), awaitingDelete, azure), isAnother: true},
		"the ID, created at a different time": {first: replace, deleted: queue("new", id, createdAt(2), awaitingDelete), isAnother: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inForce := c.before
			tally := guards.NewTally(func(urn resource.URN) resource.URN { return inForce.current(urn) })
			require.NoError(t, tally.Admit(maxDeletes(1), c.first))
			inForce = c.after
			requireVerdict(t, c.isAnother, tally.Admit(maxDeletes(1), guards.Steps{Deletes: states{c.deleted}}))
		})
	}
}

func TestAnObjectThatTwoResourcesShareCountsOnce(t *testing.T) {
	t.Parallel()
	withARN := func(arn string) func(*records.State) {
		return func(state *records.State) { state.ID, state.Outputs = "id", map[string]any{"arn": arn} }
	}
	admit := func(limit int, deletes ...*records.State) error {
		return guards.NewTally(aliases{}.current).Admit(maxDeletes(limit), guards.Steps{Deletes: deletes})
	}
	a, twin, elsewhere := queue("a", withARN("arn:east")), queue("twin", withARN("arn:east")), queue("b", withARN("arn:west"))
	require.NoError(t, admit(1, a, twin))
	require.ErrorContains(t, admit(0, a, twin), "would delete 1 object,")
	require.ErrorContains(t, admit(1, a, twin, elsewhere), "would delete 2 objects,")
}

func TestAReplacedObjectIsStillListedAsReplacedAfterItsDelete(t *testing.T) {
	t.Parallel()
	a, b := queue("a"), queue("b")
	tally := guards.NewTally(noRenames)
	require.NoError(t, tally.Admit(maxDeletes(1), guards.Steps{Replaced: states{a}}))
	require.NoError(t, tally.Admit(maxDeletes(1), guards.Steps{Deletes: states{queue("a", awaitingDelete)}}))
	err := tally.Admit(maxDeletes(1), guards.Steps{Deletes: states{b}})
	require.Equal(t, []refusal.Item{item(a, "replace (begun)"), item(b, "delete")}, requireRefusal(t, err).Items)
}

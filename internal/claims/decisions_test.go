package claims

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// These tests give their ledgers no store, since the decisions that they cover make no request.

var testStack = records.Stack{Project: "shop", Name: "dev"}

func urnOf(name string) resource.URN {
	return resource.NewURN("dev", "shop", "", "aws:sqs/queue:Queue", name)
}

func keyFor(name string) string { return testStack.Key(records.KindResource, string(urnOf(name))) }

func referencesTo(names ...string) references {
	set := references{}
	for _, name := range names {
		set.add(records.Reference(urnOf(name)))
	}
	return set
}

// queue returns the record of a resource with one state, which depends on others.
func queue(name string, dependencies ...string) *records.Record {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urnOf(name), Type: urnOf(name).Type(), Custom: true, ID: resource.ID(name)}}
	for _, dependency := range dependencies {
		state.Dependencies = append(state.Dependencies, urnOf(dependency))
	}
	return &records.Record{Kind: records.KindResource, URN: state.URN, Ownership: &records.Ownership{By: records.ByRecord}, States: []*records.State{state}}
}

// replacing returns the record of next's resource with old's state beside its own, waiting to be deleted.
func replacing(next, old *records.Record) *records.Record {
	old.States[0].Delete, old.States[0].ID = true, "old"
	next.States = append(next.States, old.States[0])
	return next
}

func withState(record *records.Record, change func(*records.State)) *records.Record {
	change(record.States[0])
	return record
}

func ledgerOf(all ...*records.Record) *Ledger {
	l, read := newLedger(nil, testStack, Options{}), map[string]stored{}
	for _, record := range all {
		read[record.KeyIn(testStack)] = stored{raw: record, version: "1"}
	}
	l.setAllStored(read)
	return l
}

func TestTheOrderOfWrites(t *testing.T) {
	type changes map[string]*records.Record
	for name, test := range map[string]struct {
		stored  []*records.Record
		staged  changes
		result  string
		renamed [2]string
		// waves has each wave's writes: "a" writes a record, "-a" removes it, and "a>b" redirects it.
		waves []string
	}{
		"unrelated records go together": {
			staged: changes{"a": queue("a"), "b": queue("b")},
			waves:  []string{"a b"},
		},
		"a target goes before its referrers": {
			staged: changes{"a": queue("a", "b"), "b": queue("b", "c"), "c": queue("c"), "d": queue("d", "c")},
			waves:  []string{"c", "b d", "a"},
		},
		"a referrer is removed before its target": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": nil, "b": nil},
			waves:  []string{"-b", "-a"},
		},
		"a referrer moves to its new target before the old one goes": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": nil, "b": queue("b", "c"), "c": queue("c")},
			waves:  []string{"c", "b", "-a"},
		},
		"a dependency is dropped before it is reversed": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": queue("a", "b"), "b": queue("b")},
			waves:  []string{"b", "a"},
		},
		"records may refer to each other if their states form no cycle": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": replacing(queue("a", "b"), queue("a"))},
			waves:  []string{"a"},
		},
		"a cycle is not written": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": queue("a", "b")},
		},
		"a target that is still needed stays": {
			stored: []*records.Record{queue("a"), queue("b", "a")},
			staged: changes{"a": nil},
		},
		"a dangling reference is not written": {
			staged: changes{"a": queue("a", "missing")},
		},
		"a provider's result is written even so": {
			staged: changes{"a": queue("a", "missing")},
			result: "a",
			waves:  []string{"a"},
		},
		"a rename begins with its redirect and ends with the old record": {
			stored:  []*records.Record{queue("a"), queue("c", "a")},
			staged:  changes{"a": nil, "b": queue("b"), "c": queue("c", "b")},
			renamed: [2]string{"a", "b"},
			waves:   []string{"a>b", "b", "c", "-a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, names := &commit{Ledger: ledgerOf(test.stored...)}, map[string]string{}
			for name, record := range test.staged {
				c.Stage(keyFor(name), record)
				names[keyFor(name)] = name
			}
			c.StageResult(keyFor(test.result))
			c.StageMove(keyFor(test.renamed[0]), keyFor(test.renamed[1]))
			// Every announcement has passed its check.
			for key := range c.staged {
				c.checked[key] = records.Claim{Needs: c.unannounced(key).adds.list(), Withdraws: true}
			}

			var waves []string
			for wave := c.nextWave(); len(wave) > 0; wave = c.nextWave() {
				var writes []string
				for _, w := range wave {
					switch {
					case w.record == nil:
						writes = append(writes, "-"+names[w.key])
					case !w.final:
						writes = append(writes, names[w.key]+">"+w.record.MovedTo.Name())
					default:
						writes = append(writes, names[w.key])
					}
					c.noteWritten(w, w.record, "2")
				}
				waves = append(waves, strings.Join(writes, " "))
			}
			require.Equal(t, test.waves, waves)
		})
	}
}

func TestWhatARecordProvidesAndNeeds(t *testing.T) {
	const provider = "urn:pulumi:dev::shop::pulumi:providers:aws::default"
	for name, test := range map[string]struct {
		record                    *records.Record
		provides, needs, ordering references
	}{
		"no record":  {nil, references{}, references{}, references{}},
		"a resource": {queue("a", "b", "c"), referencesTo("a"), referencesTo("b", "c"), referencesTo("b", "c")},
		"a replacement": {
			replacing(queue("a", "b"), queue("a", "c")), referencesTo("a"), referencesTo("b", "c"), referencesTo("b"),
		},
		"only an old state": {
			withState(queue("a", "b"), func(s *records.State) { s.Delete = true }), referencesTo("a"), referencesTo("b"), referencesTo("b"),
		},
		"a provider": {
			withState(queue("a"), func(s *records.State) { s.URN, s.Type, s.ID = provider, "pulumi:providers:aws", "7" }),
			references{}.add(provider, provider+"::7"), references{}, references{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.provides, provides(test.record))
			require.Equal(t, test.needs, needs(test.record))
			require.Equal(t, test.ordering, orderingNeeds(test.record))
		})
	}
}

func TestTheKeyOfAReference(t *testing.T) {
	const provider = "urn:pulumi:dev::shop::pulumi:providers:aws::east"
	for name, test := range map[string]struct{ reference, target string }{
		"a resource":                     {string(urnOf("a")), string(urnOf("a"))},
		"a provider by its URN":          {provider, provider},
		"a provider with its ID":         {provider + "::7", provider},
		"a provider with :: in its name": {provider + "::1", provider + "::1"},
	} {
		t.Run(name, func(t *testing.T) {
			want := testStack.Key(records.KindResource, test.target)
			require.Equal(t, want, ledgerOf().keyOf(records.Reference(test.reference), func(key string) bool { return key == want }))
		})
	}
}

func TestWhoCountsAsAClaimant(t *testing.T) {
	l := ledgerOf()
	l.others.MarkEnded("ended")
	for name, test := range map[string]struct {
		claim *records.Claim
		// pending is the run that has an update pending on the record.
		pending                 string
		claimant                string
		ours, announces, hidden bool
	}{
		"no claim":                       {},
		"this run in a call":             {claim: &records.Claim{Run: l.RunID()}, pending: l.RunID(), ours: true, announces: true},
		"another run that has written":   {claim: &records.Claim{Run: "other"}, claimant: "other"},
		"another run in a call":          {claim: &records.Claim{Run: "other"}, pending: "other", claimant: "other", announces: true, hidden: true},
		"another run that will delete":   {claim: &records.Claim{Run: "other", Withdraws: true}, claimant: "other", announces: true},
		"another run that will refer":    {claim: &records.Claim{Run: "other", Needs: referencesTo("b").list()}, claimant: "other", announces: true},
		"a run that ended in a call":     {claim: &records.Claim{Run: "ended"}, pending: "ended", announces: true},
		"another run after one that did": {claim: &records.Claim{Run: "other"}, pending: "ended", claimant: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			record := queue("a")
			if record.Claim = test.claim; test.pending != "" {
				record.Pending = []records.Operation{{Type: apitype.OperationTypeUpdating, Resource: record.States[0], Run: test.pending}}
			}
			require.Equal(t, test.claimant, l.claimant(record))
			require.Equal(t, test.ours, l.claimedByUs(record))
			require.Equal(t, test.announces, hasAnnouncement(record))
			require.Equal(t, test.hidden, len(l.visible(record).Pending) < len(record.Pending))
		})
	}
}

func TestWhatAChangeAnnounces(t *testing.T) {
	for name, test := range map[string]struct {
		next       *records.Record
		operation  apitype.OperationType
		planned    bool
		adds, uses references
		withdraws  bool
	}{
		"a dropped reference": {next: queue("a")},
		"a new reference":     {next: queue("a", "b", "c"), adds: referencesTo("c")},
		"a removal":           {withdraws: true},
		"a planned removal":   {next: queue("a", "b"), planned: true, withdraws: true},
		"an update":           {next: queue("a", "b"), operation: apitype.OperationTypeUpdating, uses: referencesTo("b")},
		"a delete":            {next: queue("a", "b"), operation: apitype.OperationTypeDeleting, planned: true, withdraws: true},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgerOf(queue("a", "b"), queue("b"), queue("c"))
			if test.operation != "" {
				test.next.Pending = []records.Operation{{Type: test.operation, Resource: test.next.States[0], Run: l.RunID()}}
			}
			if l.Stage(keyFor("a"), test.next); test.planned {
				l.PlanRemoval(keyFor("a"))
			}
			got := l.unannounced(keyFor("a"))
			require.Equal(t, test.adds.list(), got.adds.list())
			require.Equal(t, test.uses.list(), got.uses.list())
			require.Equal(t, test.withdraws, got.withdraws)
			require.Equal(t, test.operation != "", got.begins)
		})
	}
}

func TestWhichChangesAreOnlyARefreshs(t *testing.T) {
	for name, test := range map[string]struct {
		next *records.Record
		want bool
	}{
		"new outputs":                      {withState(queue("a", "gone", "kept"), func(s *records.State) { s.Outputs = map[string]any{"size": 2.0} }), true},
		"an object that is gone":           {nil, true},
		"no reference to a gone object":    {queue("a", "kept"), true},
		"no reference to one that is kept": {queue("a", "gone"), false},
		"a new reference":                  {queue("a", "gone", "kept", "new"), false},
		"a new option":                     {withState(queue("a", "gone", "kept"), func(s *records.State) { s.Protect = true }), false},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgerOf(queue("a", "gone", "kept"))
			l.goneTargets = referencesTo("gone")
			l.Stage(keyFor("a"), test.next)
			require.False(t, l.isRefreshOnly(keyFor("a")), "only an update refreshes")
			l.SetFromUpdate()
			require.Equal(t, test.want, l.isRefreshOnly(keyFor("a")))
		})
	}
}

func TestWhichRefreshesWaitToLearnWhetherAnotherRunIsAlive(t *testing.T) {
	for name, test := range map[string]struct {
		next *records.Record
		want bool
	}{
		"new outputs":                   {withState(queue("a", "gone"), func(s *records.State) { s.Outputs = map[string]any{"size": 2.0} }), false},
		"new errors":                    {withState(queue("a", "gone"), func(s *records.State) { s.InitErrors = []string{"not ready"} }), false},
		"new inputs":                    {withState(queue("a", "gone"), func(s *records.State) { s.Inputs = map[string]any{"size": 2.0} }), true},
		"a new ID":                      {withState(queue("a", "gone"), func(s *records.State) { s.ID = "other" }), true},
		"an object that is gone":        {nil, true},
		"no reference to a gone object": {queue("a"), true},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.want, ledgerOf().stepsBuildOn(queue("a", "gone"), test.next))
		})
	}
}

func TestARecoveryThatBreaksAReferenceNamesTheEntryToSkip(t *testing.T) {
	for entry, record := range map[string]*records.Record{"a": nil, "c": queue("c", "missing")} {
		l := ledgerOf(queue("a"), queue("b", "a"))
		l.Stage(keyFor(entry), record)
		var refused *refusal.Error
		require.ErrorAs(t, l.CheckStagedWhole(), &refused)
		require.Len(t, refused.Items, 1)
		require.Contains(t, refused.Items[0].Facts, refusal.Fact{Label: protocol.EntryLabel, Value: keyFor(entry)})
	}
}

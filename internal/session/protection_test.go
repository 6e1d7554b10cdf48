package session_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var (
	threeQueues = program{resources: []spec{{key: "b", name: "b"}, {key: "c", name: "c"}, {key: "d", name: "d"}}}
	queueB      = urnOf("", queueType, "b")
	keepsB      = records.Protection{URNs: []resource.URN{queueB}}
	keepsQueues = records.Protection{Types: []tokens.Type{queueType}}
)

func protect(t *testing.T, store *memstore.Store, rules records.Protection) {
	t.Helper()
	_, err := sessionOn(store).Stacks.ChangeProtection(t.Context(), protocol.ProtectionChange{Stack: stack, Add: rules})
	require.NoError(t, err)
}

// protectedQueues returns a stack that has [threeQueues], in its run 2, and those rules.
func protectedQueues(t *testing.T, rules records.Protection) (*memstore.Store, *cloud) {
	store, objects := newStack(t), newCloud()
	require.NoError(t, deploy(sessionOn(store), objects, threeQueues))
	protect(t, store, rules)
	return store, objects
}

func requireProtected(t *testing.T, err error, says string) {
	t.Helper()
	require.True(t, refusal.Is(err, refusal.StackProtected), "%v", err)
	require.ErrorContains(t, err, says)
}

func TestStoredRulesHoldWhateverARunPasses(t *testing.T) {
	t.Parallel()
	b, c, d := threeQueues.resources[0], threeQueues.resources[1], threeQueues.resources[2]
	noDestroy, vetting := records.Protection{NoDestroy: true}, records.Protection{RequireVetting: true}
	lax := protocol.Settings{NoMarkers: true, Guards: protocol.Guards{MaxDeletes: new(100)}}
	for name, test := range map[string]struct {
		rules     records.Protection
		settings  protocol.Settings
		resources []spec
		destroy   bool
		// refused is what the refusal says, or "" if the run is allowed.
		refused string
	}{
		"destroy":                          {rules: noDestroy, settings: lax, destroy: true, refused: "may not be destroyed"},
		"an empty program":                 {rules: noDestroy, settings: lax, refused: "every object"},
		"a program that keeps one":         {rules: noDestroy, resources: []spec{c}},
		"the delete of a URN":              {rules: keepsB, settings: lax, resources: []spec{c}, refused: "--urn " + string(queueB)},
		"a destroy of a URN":               {rules: keepsB, destroy: true, refused: "must keep"},
		"the delete of another URN":        {rules: keepsB, resources: []spec{b}},
		"an update of a URN":               {rules: keepsB, resources: []spec{{key: "b", name: "b", value: 1}, c, d}},
		"a replacement":                    {rules: keepsB, resources: []spec{{key: "b", name: "b", zone: 1}, c, d}, refused: "must keep"},
		"a replacement that deletes first": {rules: keepsB, resources: []spec{{key: "b", name: "b", zone: 1, deleteFirst: true}, c, d}, refused: "must keep"},
		"an alias":                         {rules: keepsB, resources: []spec{{key: "b", name: "b2"}, c, d}, refused: "alias"},
		"an alias with no markers":         {rules: keepsB, settings: lax, resources: []spec{{key: "b", name: "b2"}, c, d}, refused: "alias"},
		"an alias within a type":           {rules: keepsQueues, resources: []spec{{key: "b", name: "b2"}, c, d}},
		"the delete of a type":             {rules: keepsQueues, settings: lax, resources: []spec{b, c}, refused: "--type " + queueType},
		"deletes over the limit":           {rules: records.Protection{DeleteLimit: new(1)}, settings: lax, resources: []spec{b}, refused: "its limit is 1"},
		"deletes within the limit":         {rules: records.Protection{DeleteLimit: new(2)}, resources: []spec{b}},
		"no markers":                       {rules: vetting, settings: lax, resources: []spec{b}, refused: "PLUNGE_MARKERS"},
		"a record-owned type":              {rules: vetting, settings: protocol.Settings{RecordOwned: []string{queueType}}, refused: "PLUNGE_RECORD_OWNED"},
		"another store's objects":          {rules: vetting, settings: protocol.Settings{TakeFromStore: "0123456789ab"}, refused: "--take-from-store"},
		"vetted deletes":                   {rules: vetting, resources: []spec{b}},
		"an allowed record-owned type": {
			rules: records.Protection{RequireVetting: true, AllowRecordOwned: []tokens.Type{queueType}}, settings: protocol.Settings{RecordOwned: []string{queueType}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			store, objects := protectedQueues(t, test.rules)
			var calls []string
			e := &engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: newSession(store, test.settings), cloud: objects, destroy: test.destroy}
			e.mutate = func(method string, _, _ *records.State, do func() string) error {
				calls = append(calls, method)
				do()
				return nil
			}
			err := e.run(program{resources: test.resources})
			if test.refused == "" {
				require.NoError(t, err)
				require.NotEmpty(t, calls)
				return
			}
			requireProtected(t, err, test.refused)
			require.Subset(t, []string{"Update"}, calls)
			require.Contains(t, keysOf(t, store), diy.RecordsPrefix+stack.Key(records.KindResource, string(queueB)))
		})
	}
}

func TestTheStacksConfigurationCannotTurnVettingOff(t *testing.T) {
	t.Parallel()
	store, _ := protectedQueues(t, records.Protection{RequireVetting: true})
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.JournalVersion, request.Program.Config = journal.Version, map[string]apitype.ConfigValue{"plunge:recordOwned": {String: queueType}}
	_, _, err := sessionOn(store).Runs.Begin(t.Context(), stack, request)
	requireProtected(t, err, "plunge:recordOwned")
}

func TestARuleStopsARunThatHasBegun(t *testing.T) {
	t.Parallel()
	store, objects := protectedQueues(t, records.Protection{NoStackRm: true})
	e := &engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: sessionOn(store), cloud: objects}
	e.began = func(*records.Snapshot) { protect(t, store, keepsB) }
	requireProtected(t, e.run(program{}), "must keep")
	require.NotNil(t, objects.get("id-001"))
}

func TestARunThatDeletesNothingDoesNotReadTheRules(t *testing.T) {
	t.Parallel()
	store, objects := protectedQueues(t, keepsB)
	var reads atomic.Int32
	watched := tapped{store, func(_, key string) {
		if strings.HasSuffix(key, stack.ProtectionKey()) {
			reads.Add(1)
		}
	}}
	more := program{resources: append(slices.Clone(threeQueues.resources), spec{key: "e", name: "e"})}
	require.NoError(t, deploy(newSession(watched, protocol.Settings{}), objects, more))
	require.Zero(t, reads.Load())
	require.NoError(t, deploy(newSession(watched, protocol.Settings{}), objects, threeQueues))
	require.NotZero(t, reads.Load())
}

func TestNoCommandOnTheStateGetsRoundTheRules(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	edit := func(change func(*records.State) (keep bool)) func(*memstore.Store) error {
		return func(store *memstore.Store) error {
			snapshot, err := sessionOn(store).Stacks.Export(ctx, stack)
			require.NoError(t, err)
			snapshot.Resources = slices.DeleteFunc(snapshot.Resources, func(state *records.State) bool { return state.URN == queueB && !change(state) })
			return newSession(store, protocol.Settings{ReplacesState: true}).Stacks.Import(ctx, stack, snapshot)
		}
	}
	rename := edit(func(state *records.State) bool { state.URN += "2"; return true })
	remove := func(store *memstore.Store) error { return sessionOn(store).Stacks.RemoveStack(ctx, stack, true) }
	limit := records.Protection{DeleteLimit: new(0)}
	for name, test := range map[string]struct {
		command func(*memstore.Store) error
		// The command is refused under forbids, and works under allows.
		forbids, allows records.Protection
	}{
		"stack rm":                  {remove, records.Protection{NoStackRm: true}, limit},
		"stack rm, with a resource": {remove, keepsB, limit},
		"state delete":              {edit(func(*records.State) bool { return false }), keepsQueues, limit},
		"state rename":              {rename, keepsB, keepsQueues},
		"an import as only read":    {edit(func(state *records.State) bool { state.External = true; return true }), keepsB, limit},
		"an import of another ID":   {edit(func(state *records.State) bool { state.ID = "other"; return true }), keepsB, limit},
		"restore": {func(store *memstore.Store) error {
			_, err := restoreWith(sessionOn(store), protocol.Point{Run: 1})
			return err
		}, keepsB, limit},
		"stack rename": {func(store *memstore.Store) error {
			return sessionOn(store).Stacks.Rename(ctx, stack, records.Stack{Project: "shop", Name: "prod"})
		}, limit, records.Protection{}},
		"stack eject": {func(store *memstore.Store) error {
			_, err := sessionOn(store).Stacks.Eject(ctx, protocol.HandoverRequest{Stack: stack})
			return err
		}, limit, records.Protection{}},
	} {
		t.Run(name, func(t *testing.T) {
			store, _ := protectedQueues(t, test.forbids)
			before := recordVersions(t, store)
			requireProtected(t, test.command(store), "plunge unprotect")
			require.Equal(t, before, recordVersions(t, store))

			store, _ = protectedQueues(t, test.allows)
			require.NoError(t, test.command(store))
			kept, _ := sessionOn(store).Stacks.Protection(ctx, stack)
			require.Equal(t, test.allows, kept, "the rules outlive the command")
		})
	}
}

func TestRulesThatCannotBeReadStillProtect(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"{", "null", `{"format": 1, "kind": "protection", "ofALaterRelease": true}`} {
		ctx, store, objects := t.Context(), newStack(t), newCloud()
		require.NoError(t, deploy(sessionOn(store), objects, threeQueues))
		_, err := store.Create(ctx, diy.RecordsPrefix+stack.ProtectionKey(), []byte(body))
		require.NoError(t, err)
		_, addErr := sessionOn(store).Stacks.ChangeProtection(ctx, protocol.ProtectionChange{Stack: stack, Add: keepsB})
		for _, err := range []error{addErr, deploy(sessionOn(store), objects, program{}), sessionOn(store).Stacks.RemoveStack(ctx, stack, true)} {
			require.True(t, refusal.Is(err, refusal.DamagedRecord), "%v", err)
		}
		status, err := sessionOn(store).Stacks.Status(ctx, stack)
		require.NoError(t, err)
		require.Contains(t, status.Problems[0].Fix, "plunge unprotect")

		_, err = sessionOn(store).Stacks.ChangeProtection(ctx, protocol.ProtectionChange{Stack: stack, RemoveAll: true})
		require.NoError(t, err)
		require.NoError(t, deploy(sessionOn(store), objects, program{}))
	}
}

func TestChangesOfTheRulesAreCheckedAndLogged(t *testing.T) {
	t.Parallel()
	store, _ := protectedQueues(t, records.Protection{NoDestroy: true})
	change := func(c protocol.ProtectionChange) error {
		c.Stack = stack
		_, err := sessionOn(store).Stacks.ChangeProtection(t.Context(), c)
		return err
	}
	for complaint, rules := range map[string]records.Protection{
		"not a resource type":     {Types: []tokens.Type{"aws:sqs:*"}},
		"is not a URN":            {URNs: []resource.URN{"b"}},
		"not a resource of stack": {URNs: []resource.URN{"urn:pulumi:other::shop::" + queueType + "::b"}},
		"no object of its own":    {URNs: []resource.URN{stack.RootURN()}},
		"0 or more":               {DeleteLimit: new(-1)},
		"give both":               {AllowRecordOwned: []tokens.Type{queueType}},
	} {
		require.ErrorContains(t, change(protocol.ProtectionChange{Add: rules}), complaint)
	}
	require.ErrorContains(t, change(protocol.ProtectionChange{Remove: keepsB}), "no such rule")
	protect(t, store, records.Protection{NoDestroy: true})
	protect(t, store, records.Protection{DeleteLimit: new(2)})
	require.NoError(t, change(protocol.ProtectionChange{Remove: records.Protection{NoDestroy: true}}))
	require.NoError(t, change(protocol.ProtectionChange{Remove: records.Protection{DeleteLimit: new(0)}}))
	require.NotContains(t, keysOf(t, store), diy.RecordsPrefix+stack.ProtectionKey())

	var logged []string
	for _, run := range runsOf(t, store)[:5] {
		logged = append(logged, run.Kind+": "+run.Message)
	}
	require.Equal(t, []string{
		"unprotect: from --delete-limit 2 to no rules", "unprotect: from --no-destroy --delete-limit 2 to --delete-limit 2",
		"protect: from --no-destroy to --no-destroy --delete-limit 2", "protect: from no rules to --no-destroy", "update: ",
	}, logged)
}

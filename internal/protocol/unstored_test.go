package protocol_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

const queueURN = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::"

var stack = records.Stack{Project: "shop", Name: "dev"}

func keyOf(name string) string { return stack.Key(records.KindResource, queueURN+name) }

func keysOf(names ...string) (keys []string) {
	for _, name := range names {
		keys = append(keys, keyOf(name))
	}
	return keys
}

func change(name string) protocol.Change { return protocol.Change{Key: keyOf(name)} }

func rename(from, to string) protocol.Change {
	return protocol.Change{Key: keyOf(from), MovesTo: keyOf(to)}
}

func step(operation apitype.OperationType, name string) protocol.FinishedStep {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: resource.URN(queueURN + name), Type: "aws:sqs/queue:Queue"}}
	return protocol.FinishedStep{Type: operation, State: state}
}

func secretsProvider(kind, state string) *apitype.SecretsProvidersV1 {
	return &apitype.SecretsProvidersV1{Type: kind, State: json.RawMessage(state)}
}

func TestSkippingAChangeLeavesOutItsWholeRenameAndNothingElse(t *testing.T) {
	type changes = []protocol.Change
	plain := changes{change("a"), change("b"), change("c")}
	renamed := changes{rename("a", "b"), change("b"), change("z")}
	chain := changes{rename("a", "b"), rename("b", "c"), rename("c", "d"), change("d"), change("z")}
	backwards := changes{change("z"), change("d"), rename("c", "d"), rename("b", "c"), rename("a", "b")}
	for name, c := range map[string]struct {
		changes changes
		skip    []string
		want    changes
	}{
		"no key":                   {renamed, nil, renamed},
		"one key":                  {plain, keysOf("b"), changes{change("a"), change("c")}},
		"one key, twice":           {plain, keysOf("b", "b"), changes{change("a"), change("c")}},
		"every key":                {plain, keysOf("c", "a", "b"), changes{}},
		"a rename's old key":       {renamed, keysOf("a"), changes{change("z")}},
		"a rename's new key":       {renamed, keysOf("b"), changes{change("z")}},
		"a key beside a rename":    {renamed, keysOf("z"), changes{rename("a", "b"), change("b")}},
		"the end of a chain":       {chain, keysOf("d"), changes{change("z")}},
		"the middle of a chain":    {chain, keysOf("c"), changes{change("z")}},
		"a chain listed backwards": {backwards, keysOf("a"), changes{change("z")}},
		"a swap of two names":      {changes{rename("a", "b"), rename("b", "a"), change("z")}, keysOf("a"), changes{change("z")}},
		"one of two renames": {
			changes{rename("a", "b"), change("b"), rename("c", "d"), change("d")}, keysOf("b"), changes{rename("c", "d"), change("d")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			saved := protocol.UnstoredChanges{Run: "run-1", Changes: slices.Clone(c.changes)}
			rest, err := saved.Without(c.skip)
			require.NoError(t, err)
			require.Equal(t, protocol.UnstoredChanges{Run: "run-1", Changes: c.want}, rest)
			require.Equal(t, c.changes, saved.Changes, "the original must keep every change")
		})
	}
}

func TestSkippingAKeyLeavesOutBothItsChangeAndItsSteps(t *testing.T) {
	type changes = []protocol.Change
	type steps = []protocol.FinishedStep
	createNew, deleteOld := step(apitype.OperationTypeCreating, "both"), step(apitype.OperationTypeDeleting, "both")
	update := step(apitype.OperationTypeUpdating, "step")
	allChanges := changes{rename("old", "new"), change("new"), change("both")}
	allSteps := steps{createNew, update, deleteOld}
	resultsWith := func(c changes, s steps) protocol.Unstored {
		return protocol.Unstored{
			Format: protocol.UnstoredStepsFormat, Stack: stack, Secrets: secretsProvider("passphrase", `{"salt":"one"}`),
			UnstoredChanges: protocol.UnstoredChanges{Run: "run-1", Changes: slices.Clone(c)},
			Steps:           slices.Clone(s), Program: &records.Program{Commit: "abc"},
		}
	}
	for name, c := range map[string]struct {
		skip    []string
		changes changes
		steps   steps
	}{
		"no key":                   {nil, allChanges, allSteps},
		"a key with only a change": {keysOf("new"), changes{change("both")}, allSteps},
		"a key with only a step":   {keysOf("step"), allChanges, steps{createNew, deleteOld}},
		"a key with both":          {keysOf("both"), changes{rename("old", "new"), change("new")}, steps{update}},
		"a key of each kind":       {keysOf("step", "old", "both"), changes{}, steps{}},
	} {
		t.Run(name, func(t *testing.T) {
			saved, skip := resultsWith(allChanges, allSteps), slices.Clone(c.skip)
			rest, err := saved.Without(skip)
			require.NoError(t, err)
			require.Equal(t, resultsWith(c.changes, c.steps), rest)
			require.Equal(t, resultsWith(allChanges, allSteps), saved, "the original must keep every result")
			require.Equal(t, c.skip, skip, "the caller prints these keys again if the recovery is refused")
		})
	}
}

func TestSkippingAKeyThatTheResultsLackFailsAndNamesIt(t *testing.T) {
	saved := protocol.Unstored{
		Stack:           stack,
		UnstoredChanges: protocol.UnstoredChanges{Changes: []protocol.Change{change("a")}},
		Steps:           []protocol.FinishedStep{step(apitype.OperationTypeCreating, "b"), {Type: apitype.OperationTypeCreating}},
	}
	for name, wrong := range map[string]string{
		"another resource's key":    keyOf("c"),
		"a URN in place of its key": queueURN + "b",
		"its key in another stack":  records.Stack{Project: "shop", Name: "prod"}.Key(records.KindResource, queueURN+"b"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := saved.Without([]string{keyOf("a"), keyOf("b"), wrong})
			require.ErrorContains(t, err, wrong)
		})
	}
}

func TestOnlyACreateUpdateOrDeleteOfAWholeStateCanBeRecovered(t *testing.T) {
	createWith := func(edit func(*records.State)) protocol.FinishedStep {
		create := step(apitype.OperationTypeCreating, "a")
		edit(create.State)
		return create
	}
	for name, c := range map[string]struct {
		step    protocol.FinishedStep
		damaged bool
	}{
		"a create":         {step(apitype.OperationTypeCreating, "a"), false},
		"an update":        {step(apitype.OperationTypeUpdating, "a"), false},
		"a delete":         {step(apitype.OperationTypeDeleting, "a"), false},
		"a read":           {step(apitype.OperationTypeReading, "a"), true},
		"no operation":     {step("", "a"), true},
		"no state":         {protocol.FinishedStep{Type: apitype.OperationTypeDeleting}, true},
		"no URN":           {createWith(func(s *records.State) { s.URN = "" }), true},
		"a malformed URN":  {createWith(func(s *records.State) { s.URN = "urn:pulumi:dev::shop" }), true},
		"no resource type": {createWith(func(s *records.State) { s.Type = "" }), true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.damaged, c.step.IsDamaged()) })
	}
}

func TestAStepHasTheKeyOfItsResourcesRecord(t *testing.T) {
	record := records.Record{Kind: records.KindResource, URN: queueURN + "a"}
	require.Equal(t, record.KeyIn(stack), step(apitype.OperationTypeUpdating, "a").KeyIn(stack))
	require.Empty(t, protocol.FinishedStep{}.KeyIn(stack))
}

func TestResultsMatchOnlyTheKeyThatEncryptedThem(t *testing.T) {
	passphrase := secretsProvider("passphrase", `{"salt":"one"}`)
	cloud := secretsProvider("cloud", `{"url":"awskms://a","encryptedkey":"b25l"}`)
	for name, c := range map[string]struct {
		saved, stacks *apitype.SecretsProvidersV1
		want          bool
	}{
		"the same salt":                  {passphrase, secretsProvider("passphrase", `{ "salt": "one" }`), true},
		"another salt":                   {passphrase, secretsProvider("passphrase", `{"salt":"two"}`), false},
		"the same data key at a new URL": {cloud, secretsProvider("cloud", `{"url":"awskms://b","encryptedkey":"b25l"}`), true},
		"another data key":               {cloud, secretsProvider("cloud", `{"url":"awskms://a","encryptedkey":"dHdv"}`), false},
		"another kind of provider":       {passphrase, cloud, false},
		"a stack with no provider":       {passphrase, nil, false},
		"results with no provider":       {nil, passphrase, false},
		"no provider on either side":     {nil, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, protocol.Unstored{Secrets: c.saved}.IsEncryptedWith(c.stacks))
		})
	}
}

// A file outlives the plunge that saved it, so its fields must keep these names.
func TestUnstoredResultsKeepTheirSavedFormat(t *testing.T) {
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	modified := created.Add(time.Hour)
	update := step(apitype.OperationTypeUpdating, "a")
	update.OldCreated, update.OldModified = &created, &modified
	state, err := json.Marshal(update.State)
	require.NoError(t, err)

	requireJSON(t, protocol.Unstored{
		Format: protocol.UnstoredFormat, Stack: stack, Secrets: secretsProvider("passphrase", `{"salt":"one"}`),
		UnstoredChanges: protocol.UnstoredChanges{Run: "run-1", Changes: []protocol.Change{
			{Key: "old", Was: json.RawMessage(`{"n":1}`), MovesTo: "new"},
			{Key: "new", Is: json.RawMessage(`{"n":2}`), Yields: true},
		}},
	}, `{
		"plungeUnstored": 1, "stack": {"project": "shop", "name": "dev"}, "run": "run-1",
		"secrets": {"type": "passphrase", "state": {"salt":"one"}},
		"changes": [{"key": "old", "was": {"n":1}, "movesTo": "new"}, {"key": "new", "is": {"n":2}, "yields": true}]
	}`)
	requireJSON(t, protocol.Unstored{
		Format: protocol.UnstoredStepsFormat, Stack: stack, Steps: []protocol.FinishedStep{update},
		Program: &records.Program{Commit: "abc", Time: created},
	}, `{
		"plungeUnstored": 2, "stack": {"project": "shop", "name": "dev"}, "run": "", "secrets": null, "changes": null,
		"steps": [{"type": "updating", "state": `+string(state)+`, "oldCreated": "2026-01-02T03:04:05Z", "oldModified": "2026-01-02T04:04:05Z"}],
		"program": {"commit": "abc", "time": "2026-01-02T03:04:05Z"}
	}`)
	requireJSON(t, protocol.StoreStamp{ID: "one", Location: "two"}, `{"storeID": "one", "location": "two"}`)
}

package session_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestRecoveringFinishedSteps(t *testing.T) {
	t.Parallel()
	hour := func(n int) *time.Time { return new(time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC)) }
	urn := func(name string) resource.URN { return resource.URN("urn:pulumi:dev::shop::test:index:Thing::" + name) }
	// The run that saved the steps was at work at hour 5.
	thing := func(name, id string, created, modified int, edits ...func(*records.State)) *records.State {
		state := &records.State{ResourceV3: apitype.ResourceV3{
			URN: urn(name), Type: "test:index:Thing", Custom: true, ID: resource.ID(id), Created: hour(created), Modified: hour(modified),
			Outputs: map[string]any{"at": fmt.Sprint(modified)},
		}}
		for _, edit := range edits {
			edit(state)
		}
		return state
	}
	needsA := func(s *records.State) { s.Dependencies = []resource.URN{urn("a")} }
	wasA := func(s *records.State) { s.Aliases = []resource.URN{urn("a")} }
	condemned := func(s *records.State) { s.Delete = true }
	deletedFirst := func(s *records.State) { s.PendingReplacement = true }
	fromOld := func(kind apitype.OperationType, state *records.State) protocol.FinishedStep {
		return protocol.FinishedStep{Type: kind, State: state, OldCreated: hour(1), OldModified: hour(1)}
	}
	old := thing("a", "old", 1, 1)
	create := protocol.FinishedStep{Type: apitype.OperationTypeCreating, State: thing("a", "new", 5, 5)}
	replace := fromOld(apitype.OperationTypeCreating, create.State)
	update := fromOld(apitype.OperationTypeUpdating, thing("a", "old", 1, 5))
	remove := fromOld(apitype.OperationTypeDeleting, old)

	onFunction := func(name string) func(*records.State) {
		return func(s *records.State) { s.Inputs, s.Outputs["function"] = map[string]any{"function": name}, name }
	}
	createOf := func(state *records.State) protocol.FinishedStep {
		return protocol.FinishedStep{Type: apitype.OperationTypeCreating, State: state}
	}
	const upper, lower = "/subscriptions/S/A", "/subscriptions/s/a"

	type states = []*records.State
	const refused = "refused"
	for name, c := range map[string]struct {
		stored states
		step   protocol.FinishedStep
		want   []string
	}{
		"a create":                               {nil, create, []string{"a new 5"}},
		"a create that a later run has bound":    {states{thing("a", "new", 7, 7)}, create, []string{"a new 7"}},
		"a create that a later run has repeated": {states{thing("a", "theirs", 7, 7)}, create, []string{refused}},
		"a create with an older object's ID":     {states{thing("b", "new", 1, 1)}, create, []string{"a new 5", "b new 1"}},
		"a replacement":                          {states{old}, replace, []string{"a new 5", "a old 1 to delete"}},
		"a replacement, after its delete":        {states{thing("a", "old", 1, 1, deletedFirst)}, replace, []string{"a new 5"}},
		"a replacement that a later run made":    {states{thing("a", "theirs", 7, 7)}, replace, []string{refused}},
		"a replacement of what is updated since": {states{thing("a", "old", 1, 7)}, replace, []string{refused}},
		"an update":                              {states{old}, update, []string{"a old 5"}},
		"an update that a later one has passed":  {states{thing("a", "old", 1, 7)}, update, []string{"a old 7"}},
		"an update of what is deleted since":     {nil, update, nil},
		"a create of what was gone, under its old ID": {
			states{thing("a", "old", 1, 1, onFunction("f"))}, fromOld(apitype.OperationTypeCreating, thing("a", "old", 5, 5, onFunction("f"))), []string{"a old 5"},
		},
		"a create imported under another name": {
			states{thing("b", "new", 7, 7, onFunction("f"))}, createOf(thing("a", "new", 5, 5, onFunction("f"))), []string{refused},
		},
		"a create with nothing but its ID in common with another": {states{thing("b", "new", 7, 7)}, create, []string{"a new 5", "b new 7"}},
		"a create of another object with one ID": {
			states{thing("b", "allow", 7, 7, onFunction("g"))}, createOf(thing("a", "allow", 5, 5, onFunction("f"))), []string{"a allow 5", "b allow 7"},
		},
		"a create of a type that has no IDs":    {states{thing("b", "none", 7, 7)}, createOf(thing("a", "none", 5, 5)), []string{"a none 5", "b none 7"}},
		"a create bound in another letter case": {states{thing("a", lower, 7, 7)}, createOf(thing("a", upper, 5, 5)), []string{"a " + lower + " 7"}},
		"a delete in another letter case":       {states{thing("a", lower, 1, 1)}, fromOld(apitype.OperationTypeDeleting, thing("a", upper, 1, 1)), nil},
		"an update under a new name": {
			states{old, thing("c", "c", 1, 1, needsA)}, fromOld(apitype.OperationTypeUpdating, thing("b", "old", 1, 5, wasA)), []string{"b old 5", "c c 1"},
		},
		"an update under a name that another has got": {
			states{old, thing("b", "theirs", 7, 7)}, fromOld(apitype.OperationTypeUpdating, thing("b", "old", 1, 5, wasA)), []string{refused},
		},
		"a replacement under a name that another has got": {
			states{old, thing("b", "theirs", 7, 7)}, fromOld(apitype.OperationTypeCreating, thing("b", "new", 5, 5, wasA)), []string{refused},
		},
		"a delete":                             {states{old}, remove, nil},
		"a delete of what is made again since": {states{thing("a", "old", 7, 7)}, remove, []string{"a old 7"}},
		"a delete ahead of a replacement":      {states{old, thing("c", "c", 1, 1, needsA)}, remove, []string{"a old 1 deleted", "c c 1"}},
		"a delete of a replaced object": {
			states{create.State, thing("a", "old", 1, 1, condemned)}, fromOld(apitype.OperationTypeDeleting, thing("a", "old", 1, 1, condemned)), []string{"a new 5"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStack(t)
			require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), stack, &records.Snapshot{Secrets: &passphrase, Resources: c.stored}))
			saved := protocol.Unstored{Format: protocol.UnstoredStepsFormat, Stack: stack, Secrets: &passphrase, Steps: []protocol.FinishedStep{c.step}}
			before := recordVersions(t, store)
			_, err := sessionOn(store).Stacks.Recover(t.Context(), saved)
			if len(c.want) > 0 && c.want[0] == refused {
				require.True(t, refusal.Is(err, refusal.RecoveryRefused), "%v", err)
				rest, err := saved.Without([]string{stack.Key(records.KindResource, string(c.step.State.URN))})
				require.NoError(t, err)
				_, err = sessionOn(store).Stacks.Recover(t.Context(), rest)
				require.NoError(t, err)
				require.Equal(t, before, recordVersions(t, store))
				return
			}
			require.NoError(t, err)
			snapshot, err := sessionOn(store).Stacks.Export(t.Context(), stack)
			require.NoError(t, err)
			var got []string
			for _, s := range snapshot.Resources {
				line := fmt.Sprint(s.URN.Name(), " ", s.ID, " ", s.Outputs["at"])
				if s.Delete {
					line += " to delete"
				} else if s.PendingReplacement {
					line += " deleted"
				}
				got = append(got, line)
			}
			require.ElementsMatch(t, c.want, got)
			again, err := sessionOn(store).Stacks.Recover(t.Context(), saved)
			require.NoError(t, err)
			require.Zero(t, again.Written, "a second recovery changes nothing")
		})
	}
}

func TestASavedUpdateIsSkippedOnlyForALaterState(t *testing.T) {
	t.Parallel()
	urn := queueURN("a")
	modifiedAt := func(hour int, value string) *records.State {
		return &records.State{ResourceV3: apitype.ResourceV3{
			URN: urn, Type: urn.Type(), Custom: true, ID: "a", Outputs: map[string]any{"value": value},
			Created: new(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)), Modified: new(time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC)),
		}}
	}
	// The failed run has updated a state of hour 3.
	for name, c := range map[string]struct {
		savedAt   int
		stored    []*records.State
		isSkipped bool
	}{
		"a later update":                           {5, []*records.State{modifiedAt(7, "later")}, true},
		"a later delete":                           {5, nil, true},
		"an import of an older state":              {5, []*records.State{modifiedAt(1, "older")}, false},
		"an update before the saved one":           {5, []*records.State{modifiedAt(4, "earlier")}, false},
		"an edit of the state":                     {5, []*records.State{modifiedAt(3, "edited")}, false},
		"an edit, and a saved time that is behind": {2, []*records.State{modifiedAt(3, "edited")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStack(t)
			put := func(states ...*records.State) {
				require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), stack, &records.Snapshot{Secrets: &passphrase, Resources: states}))
			}
			put(modifiedAt(3, "old"))
			record := storedRecord(t, store, "a")
			was, err := record.Encode()
			require.NoError(t, err)
			record.States = []*records.State{modifiedAt(c.savedAt, "saved")}
			is, err := record.Encode()
			require.NoError(t, err)
			put(c.stored...)

			before := exported(t, store, stack)
			done, err := sessionOn(store).Stacks.Recover(t.Context(), protocol.Unstored{
				Format: protocol.UnstoredStepsFormat, Stack: stack, Secrets: &passphrase, SkipsOvertaken: true,
				UnstoredChanges: protocol.UnstoredChanges{Run: "failed", Changes: []protocol.Change{{Key: record.KeyIn(stack), Was: was, Is: is}}},
			})
			if c.isSkipped {
				require.NoError(t, err)
				require.Equal(t, []string{string(urn)}, done.Overtaken)
			} else {
				require.True(t, refusal.Is(err, refusal.RecoveryRefused), "%v", err)
			}
			require.Equal(t, before, exported(t, store, stack))
		})
	}
}

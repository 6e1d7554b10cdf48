package session_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestARejectedEntryCostsNoResult(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]string{
		"an unknown kind":    `{"version": 1, "kind": 99, "sequenceID": 900}`,
		"an unknown version": `{"version": 9, "kind": 1, "sequenceID": 900}`,
		"undecodable":        `{"version": 1, "kind": "new", "sequenceID": 900, "state": []}`,
		"null":               `null`,
		"no URN":             `{"version": 1, "kind": 1, "sequenceID": 900, "state": {"type": "a:b:C"}}`,
		"a wrong position":   `{"version": 1, "kind": 4, "sequenceID": 900, "removeOld": 77}`,
		"a wrong layout":     `{"version": 2, "kind": 10, "sequenceID": 900, "layout": [{"baseIndex": 0}, {"baseIndex": 0}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			store, objects := twoQueues(t)
			s := newScript(t, store, objects, agent{})
			require.True(t, s.send(s.beginCreate(1, "before"), s.beginCreate(2, "after"), s.beginCreate(3, "later"),
				s.begin(4, apitype.OperationTypeUpdating, s.old("a"))))

			require.False(t, s.send(s.success(1, s.queue("before", "id-1")), json.RawMessage(bad), s.success(2, s.queue("after", "id-2"))))
			require.False(t, s.send(s.beginCreate(5, "refused")))
			// The rejected entry may have reordered the engine's states, so that a is where b was.
			updated := s.success(4, s.old("a"))
			updated.State.Outputs, updated.RemoveOld = map[string]any{"value": "new"}, s.index("b")
			require.True(t, s.send(s.success(3, s.queue("later", "id-3")), updated))
			_, err := s.end()
			require.Error(t, err)

			for name, id := range map[string]resource.ID{"before": "id-1", "after": "id-2", "later": "id-3", "a": s.old("a").ID, "b": s.old("b").ID} {
				require.Equal(t, []resource.ID{id}, storedIDs(t, store, name), name)
				require.Empty(t, storedRecord(t, store, name).Pending, name)
			}
			require.Equal(t, "new", storedRecord(t, store, "a").States[0].Outputs["value"])
			require.Nil(t, storedRecord(t, store, "refused"))
		})
	}
}

func TestAResultThatMustNotBeStoredLeavesItsCreatePendingAndNamesItsID(t *testing.T) {
	t.Parallel()
	for name, batch := range map[string]func(*script, *records.State) []any{
		"another key": func(s *script, created *records.State) []any {
			manager := s.entry(apitype.JournalEntryKindSecretsManager, 0, nil)
			manager.SecretsProvider = &apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"v1:other"}`)}
			return []any{manager, s.success(1, created)}
		},
		"a secret in the clear": func(s *script, created *records.State) []any {
			created.Outputs = map[string]any{"password": map[string]any{sig.Key: sig.Secret, "plaintext": `"hunter2"`}}
			return []any{s.success(1, created)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			store, objects := twoQueues(t)
			s := newScript(t, store, objects, agent{})
			require.True(t, s.send(s.beginCreate(1, "new")))
			require.False(t, s.send(batch(s, s.queue("new", "id-new"))...))
			warnings, err := s.end()
			require.True(t, refusal.Is(err, refusal.SecretsMismatch), "%v", err)
			require.Empty(t, storedIDs(t, store, "new"))
			require.Len(t, storedRecord(t, store, "new").Pending, 1)
			require.Contains(t, strings.Join(warnings, "\n"), "created with the ID id-new")
		})
	}
}

func nestedValue(depth int) (value any) {
	for range depth {
		value = []any{value}
	}
	return value
}

func TestWhateverMayBeginCanBeStoredAndReadAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it stores values that are nested thousands of levels deep")
	}
	t.Parallel()
	// No provider can send more than 5,000 levels: protocol buffers end at twice as many messages.
	for _, c := range []struct{ inputs, outputs int }{{505, 505}, {506, 506}, {507, 507}, {1, 513}, {1, 5000}, {5000, 5000}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			store, objects := twoQueues(t)
			s := newScript(t, store, objects, agent{})
			state := s.queue("deep", "")
			state.Inputs["value"] = nestedValue(c.inputs)
			require.True(t, s.send(s.begin(1, apitype.OperationTypeCreating, state)))
			state.ID, state.Outputs = "id-deep", map[string]any{"value": nestedValue(c.outputs)}
			require.True(t, s.send(s.success(1, state)))
			event := apitype.EngineEvent{ResOutputsEvent: &apitype.ResOutputsEvent{Metadata: apitype.StepEventMetadata{
				New: &apitype.StepEventStateMetadata{Inputs: state.Inputs, Outputs: state.Outputs},
			}}}
			require.True(t, s.request("POST", "/update/"+s.update.ID()+"/events/batch", apitype.EngineEventBatch{Events: []apitype.EngineEvent{event}}))
			_, err := s.end()
			require.NoError(t, err)

			// A `state` command exports the stack and imports it again.
			snapshot, err := s.session.Stacks.Export(t.Context(), stack)
			require.NoError(t, err)
			deployment, err := snapshot.Deployment()
			require.NoError(t, err)
			require.True(t, s.request("POST", "/import", deployment))
			require.Equal(t, []resource.ID{"id-deep"}, storedIDs(t, store, "deep"))
		})
	}
}

func TestAStepThatLeavesNoRoomForItsResultDoesNotBegin(t *testing.T) {
	t.Parallel()
	store, objects := twoQueues(t)
	s := newScript(t, store, objects, agent{})
	// It is within the limit on a request, as a record would indent it. Twice as much is not.
	const depth = 4000
	wide := strings.Repeat("[", depth) + strings.Repeat("0,", limits.Size*2/3/(2*depth)) + "0" + strings.Repeat("]", depth)
	state := s.queue("wide", "")
	state.Inputs["value"] = json.RawMessage(wide)
	require.False(t, s.send(s.begin(1, apitype.OperationTypeCreating, state)))
	_, err := s.end()
	require.ErrorIs(t, err, limits.ErrExceeded)
	require.Nil(t, storedRecord(t, store, "wide"))
}

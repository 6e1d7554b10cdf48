package session_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestAnImportListsTheObjectsThatLoseTheirRecords(t *testing.T) {
	t.Parallel()
	const kind = "test:index:Permission"
	// permission is on a function, and was created on a day.
	permission := func(name, id, function string, day int) *records.State {
		properties := map[string]any{"function": function}
		return &records.State{ResourceV3: apitype.ResourceV3{
			URN: urnOf("", kind, name), Type: kind, Custom: true, ID: resource.ID(id), Inputs: properties, Outputs: properties,
			Created: new(time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)),
		}}
	}
	type states = []*records.State
	for name, c := range map[string]struct {
		stored, imported states
		listed           bool
	}{
		"one of two with one ID":        {states{permission("a", "allow", "f", 1), permission("b", "allow", "g", 2)}, states{permission("b", "allow", "g", 2)}, true},
		"a replacement with its old ID": {states{permission("a", "allow", "g", 2)}, states{permission("a", "allow", "f", 1)}, true},
		"one of two that have no ID":    {states{permission("a", "none", "f", 1), permission("b", "none", "f", 2)}, states{permission("b", "none", "f", 2)}, true},
		"an earlier state of it":        {states{permission("a", "allow", "g", 1)}, states{permission("a", "allow", "f", 1)}, false},
		"it has no ID, and stays":       {states{permission("a", "none", "f", 1)}, states{permission("a", "none", "f", 1)}, false},
		"it has no ID, and is renamed":  {states{permission("a", "none", "f", 1)}, states{permission("b", "none", "f", 1)}, false},
		"it is held by another name":    {states{permission("a", "allow", "f", 1)}, states{permission("b", "allow", "f", 2)}, false},
		"its ID is in another case":     {states{permission("a", "/Subscriptions/S", "f", 1)}, states{permission("a", "/subscriptions/s", "g", 2)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			store := newStack(t)
			require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), stack, &records.Snapshot{Secrets: &passphrase, Resources: c.stored}))
			importing := startSession(diy.New(store), agent{}, protocol.Settings{ReplacesState: true})
			require.NoError(t, importing.Stacks.Import(t.Context(), stack, &records.Snapshot{Secrets: &passphrase, Resources: c.imported}))
			warnings := strings.Join(importing.Close(t.Context()).Warnings, "\n")
			require.Equal(t, c.listed, strings.Contains(warnings, string(urnOf("", kind, "a"))), warnings)
			require.NotContains(t, warnings, string(urnOf("", kind, "b")))
		})
	}
}

func TestAnImportIsWholeAfterEachWriteOfARing(t *testing.T) {
	t.Parallel()
	const kind = "test:index:Thing"
	thing := func(name, id string, awaitsDeletion bool, needs ...string) *records.State {
		state := &records.State{ResourceV3: apitype.ResourceV3{URN: urnOf("", kind, name), Type: kind, Custom: true, ID: resource.ID(id), Delete: awaitsDeletion}}
		for _, other := range needs {
			state.Dependencies = append(state.Dependencies, urnOf("", kind, other))
		}
		return state
	}
	store := newStack(t)
	ring := []*records.State{thing("a", "new", false), thing("b", "b", false, "a"), thing("a", "old", true, "b")}
	for _, states := range [][]*records.State{ring, ring, nil} {
		// The copy stands for the store that a kill would leave.
		var leftByKills []*memstore.Store
		var oneAtATime sync.Mutex
		store.AroundWrite = func(_ string, apply func() error) error {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			defer func() { leftByKills = append(leftByKills, store.Clone()) }()
			return apply()
		}
		importing := newSession(store, protocol.Settings{ReplacesState: true})
		require.NoError(t, importing.Stacks.Import(t.Context(), stack, &records.Snapshot{Secrets: &passphrase, Resources: states}))
		store.AroundWrite = nil
		require.NotEmpty(t, leftByKills)
		for _, left := range leftByKills {
			_, err := sessionOn(left).Stacks.Export(t.Context(), stack)
			require.NoError(t, err)
		}
		got, err := sessionOn(store).Stacks.Export(t.Context(), stack)
		require.NoError(t, err)
		require.Len(t, got.Resources, len(states))
		for i, state := range got.Resources {
			require.Equal(t, states[i].Dependencies, state.Dependencies)
		}
	}
}

func TestAnOldExportDoesNotGiveTwoStacksOneObject(t *testing.T) {
	t.Parallel()
	store, other := deployedStack(t), records.Stack{Project: "shop", Name: "prod"}
	before := exported(t, store, stack)
	old, err := sessionOn(store).Stacks.Export(t.Context(), stack)
	require.NoError(t, err)
	deployment, err := old.Deployment()
	require.NoError(t, err)
	require.NoError(t, sessionOn(store).Stacks.Rename(t.Context(), stack, other))

	_, err = sessionOn(store).Stacks.Adopt(t.Context(), protocol.HandoverRequest{Stack: stack, File: convert[json.RawMessage](deployment), FileName: "old.json"})
	require.True(t, refusal.Is(err, refusal.HandoverRefused), "%v", err)
	require.ErrorContains(t, err, "has since been renamed to shop/prod")

	require.NoError(t, sessionOn(store).Stacks.CreateStack(t.Context(), stack, nil))
	importOld := func() error {
		return newSession(store, protocol.Settings{ReplacesState: true}).Stacks.Import(t.Context(), stack, old)
	}
	empty := exported(t, store, stack)
	require.True(t, refusal.Is(importOld(), refusal.ImportRefused))
	require.Equal(t, empty, exported(t, store, stack))

	require.NoError(t, sessionOn(store).Stacks.RemoveStack(t.Context(), other, true))
	require.NoError(t, importOld())
	require.Equal(t, before, exported(t, store, stack))
}

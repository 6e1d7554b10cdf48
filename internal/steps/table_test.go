package steps_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

func queueState(name string, id resource.ID, providerID string) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{URN: queue(name), ID: id, Custom: true, Provider: string(mainProvider) + "::" + providerID}}
}

func everyRow(*steps.Row) bool { return true }

func TestReadingAnUnknownRowGivesTheZeroValueAndAddsNoRow(t *testing.T) {
	var table steps.Table
	require.Zero(t, table.Row(orders))
	require.Zero(t, table.ObjectOf(queueState("orders", "1", "main")))
	require.Empty(t, table.Where(everyRow))
	require.Empty(t, table.Recreated())
}

func TestARowKeepsWhatEachStageHasWritten(t *testing.T) {
	var table steps.Table
	table.Change(orders, func(row *steps.Row) { row.MayHaveCreated = true })
	table.Change(orders, func(row *steps.Row) { row.CreatedID = "1" })
	require.Equal(t, steps.Row{MayHaveCreated: true, CreatedID: "1"}, table.Row(orders))
	require.Zero(t, table.Row(queue("other")))
}

func TestAnObjectsRowKeepsWhatEachStageHasWritten(t *testing.T) {
	var table steps.Table
	key, approved := recorded.KeyOf(queueState("orders", "1", "main")), &steps.ApprovedDelete{}
	table.ChangeObject(key, func(object *steps.Object) { object.Recreated = true })
	table.ChangeObject(key, func(object *steps.Object) { object.Approved = approved })
	require.Equal(t, steps.Object{Recreated: true, Approved: approved}, table.Object(key))
}

func TestWhatIsNotedOfOneObjectHoldsForNoOther(t *testing.T) {
	var table steps.Table
	// The key is as the engine's Delete call gives it, and the states are as the journal does.
	table.ChangeObject(recorded.Key{ProviderID: "main", URN: orders, ID: "1"}, func(object *steps.Object) {
		object.Approved, object.Recreated = &steps.ApprovedDelete{}, true
	})
	itself := queueState("orders", "1", "main")
	require.NotNil(t, table.ObjectOf(itself).Approved)
	require.True(t, table.IsRecreated(itself))

	for name, other := range map[string]*records.State{
		"its replacement":                    queueState("orders", "2", "main"),
		"the same ID under another provider": queueState("orders", "1", "west"),
		"the same ID under another resource": queueState("other", "1", "main"),
	} {
		require.Zero(t, table.ObjectOf(other), name)
		require.False(t, table.IsRecreated(other), name)
	}
}

func TestOnlyTheObjectsThatAreCreatedAgainCountAsRecreated(t *testing.T) {
	var table steps.Table
	leftGone := queueState("left", "3", "main")
	for _, state := range []*records.State{queueState("a", "1", "main"), queueState("b", "2", "main"), leftGone} {
		table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) {
			object.LastRead, object.Recreated = &provider.Observation{Gone: true}, state != leftGone
		})
	}
	require.ElementsMatch(t, []resource.URN{queue("a"), queue("b")}, table.Recreated())
	require.False(t, table.IsRecreated(leftGone))
}

func TestWhereListsTheMatchingResourcesSorted(t *testing.T) {
	var table steps.Table
	var failed []resource.URN
	for i := 49; i >= 0; i-- {
		urn := queue(fmt.Sprintf("%02d", i))
		table.Change(urn, func(row *steps.Row) { row.HasFailed = i%2 == 0 })
		if i%2 == 0 {
			failed = append([]resource.URN{urn}, failed...)
		}
	}
	require.Equal(t, failed, table.Where(func(row *steps.Row) bool { return row.HasFailed }))
}

func TestStepsThatRunInParallelLoseNoChange(t *testing.T) {
	const workers, changes = 8, 200
	var table steps.Table
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := range changes {
				state := queueState(fmt.Sprint(worker, "-", i), "1", "main")
				table.Change(orders, func(row *steps.Row) { row.CreatedID += "x" })
				table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) { object.Recreated = true })
				// These reads are for the race detector.
				table.Row(orders)
				table.ObjectOf(state)
				table.Where(func(row *steps.Row) bool { return row.CreatedID != "" })
			}
			table.Recreated()
		})
	}
	group.Wait()
	require.Len(t, table.Row(orders).CreatedID, workers*changes)
	require.Len(t, table.Recreated(), workers*changes)
}

func TestOperationIsTheOneThatHasBegunOrElseTheZeroValue(t *testing.T) {
	require.Zero(t, steps.Row{}.WhatHasBegun())
	begun := steps.Begun{IsImport: true, Parent: queue("parent")}
	require.Equal(t, begun, steps.Row{Begun: &begun}.WhatHasBegun())
}

func TestABackgroundReadAloneDoesNotFreeAName(t *testing.T) {
	for name, c := range map[string]struct {
		object            steps.Object
		isGone, freesName bool
	}{
		"not read":                         {},
		"found by the engine":              {object: steps.Object{LastRead: &provider.Observation{ByEngine: true}}},
		"found by the default refresh":     {object: steps.Object{LastRead: &provider.Observation{}}},
		"gone, says the engine":            {object: steps.Object{LastRead: &provider.Observation{Gone: true, ByEngine: true}}, isGone: true, freesName: true},
		"gone, says the default refresh":   {object: steps.Object{LastRead: &provider.Observation{Gone: true}}, isGone: true},
		"gone, and is being created again": {object: steps.Object{LastRead: &provider.Observation{Gone: true}, Recreated: true}, isGone: true, freesName: true},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.isGone, c.object.IsGone())
			require.Equal(t, c.freesName, c.object.FreesItsName())
		})
	}
}

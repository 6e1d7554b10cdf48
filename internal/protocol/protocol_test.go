package protocol_test

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// requireJSON checks that value is written as text, and that text is read as value.
func requireJSON[T any](t *testing.T, value T, text string) {
	t.Helper()
	written, err := json.Marshal(value)
	require.NoError(t, err)
	require.JSONEq(t, text, string(written))
	var read T
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	require.Equal(t, value, read)
}

// Settings leave out guards whose IsZero is true, so a guard that IsZero overlooked would never reach the host.
func TestEachGuardReachesTheHostEvenAlone(t *testing.T) {
	for name, c := range map[string]struct {
		guards protocol.Guards
		isZero bool
	}{
		"no guard":             {protocol.Guards{}, true},
		"--no-replace":         {protocol.Guards{NoReplace: true}, false},
		"--max-deletes 0":      {protocol.Guards{MaxDeletes: new(0)}, false},
		"--max-deletes 3":      {protocol.Guards{MaxDeletes: new(3)}, false},
		"--no-overwrite-drift": {protocol.Guards{NoOverwriteDrift: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.isZero, c.guards.IsZero())
			sent, err := json.Marshal(protocol.Settings{Guards: c.guards})
			require.NoError(t, err)
			var received protocol.Settings
			require.NoError(t, json.Unmarshal(sent, &received))
			require.Equal(t, c.guards, received.Guards)
		})
	}
}

func TestAPlansStampKeepsItsSavedFormat(t *testing.T) {
	requireJSON(t, protocol.PlanStamp{
		Stack: stack, Records: protocol.Stamp{"key": "write-1"},
		Repairs: map[resource.URN]protocol.PlannedRepair{"changed": protocol.PlannedUpdate, "gone": protocol.PlannedCreate},
	}, `{"stack": {"project": "shop", "name": "dev"}, "records": {"key": "write-1"}, "repairs": {"changed": "update", "gone": "create"}}`)
}

// A plan whose stamp has no "records" is refused as one that plunge did not save.
func TestThePlanOfAnEmptyStackStillListsItsRecords(t *testing.T) {
	requireJSON(t, protocol.PlanStamp{Stack: stack, Records: protocol.Stamp{}}, `{"stack": {"project": "shop", "name": "dev"}, "records": {}}`)
}

func TestACommandThatNeedsHistoryIsRefusedWithTheAlternative(t *testing.T) {
	var refused *refusal.Error
	require.ErrorAs(t, protocol.NoHistory("stack history"), &refused)
	require.EqualValues(t, "UnsupportedOnRecordsError", refused.Name)
	require.Equal(t, 42, refused.ExitCode())
	require.Contains(t, refused.Cause, "`stack history`")
	require.Contains(t, refused.Fix, "plunge stack export --at")
}

func TestAnUnstampedPlanIsRefusedWithACommandThatCanBePasted(t *testing.T) {
	for path, word := range map[string]string{
		"plan.json":    "plan.json",
		"my plan.json": "'my plan.json'",
		"$HOME.json":   "'$HOME.json'",
		"100%s.json":   "100%s.json",
	} {
		t.Run(path, func(t *testing.T) {
			var refused *refusal.Error
			require.ErrorAs(t, protocol.UnstampedPlan(path), &refused)
			require.EqualValues(t, "UnstampedPlanError", refused.Name)
			require.Equal(t, 40, refused.ExitCode())
			require.Contains(t, refused.Cause, path)
			require.Contains(t, refused.Fix, "plunge preview --save-plan "+word)
		})
	}
}

func TestAMissingPluginsErrorSaysHowToInstallIt(t *testing.T) {
	missing := &protocol.MissingPlugin{Cause: "aws is not installed", Install: "pulumi plugin install resource aws"}
	require.ErrorContains(t, missing, missing.Cause)
	require.ErrorContains(t, missing, missing.Install)
}

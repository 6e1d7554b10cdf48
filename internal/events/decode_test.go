package events_test

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/events"
)

func TestABatchGivesThePlanThatItsWholeEventsWould(t *testing.T) {
	inputs := withInputs(obj{"zone": "a", "size": 1.0})
	same, updated, replaced, deleted := queue("same", inputs), queue("updated", inputs), queue("replaced", inputs), queue("deleted")
	stack := states{same, updated, replaced, deleted}
	whole := []apitype.EngineEvent{
		{SummaryEvent: &apitype.SummaryEvent{ResourceChanges: map[apitype.OpType]int{apitype.OpSame: 1}}},
		{ResOutputsEvent: &apitype.ResOutputsEvent{Metadata: step(apitype.OpDelete, deleted, nil)}},
	}
	for i, shown := range []apitype.StepEventMetadata{
		step(apitype.OpSame, same, same), step(apitype.OpUpdate, updated, updated, "size"), step(apitype.OpDeleteReplaced, replaced, nil),
		replace(replaced, "zone"), step(apitype.OpDelete, deleted, nil), step(apitype.OpCreate, nil, queue("new")), step(apitype.OpImport, nil, queue("imported")),
	} {
		whole = append(whole, announce(i+1, shown))
	}
	text, err := json.Marshal(apitype.EngineEventBatch{Events: whole})
	require.NoError(t, err)
	var batch events.Batch
	require.NoError(t, json.Unmarshal(text, &batch))
	needed, err := batch.ForPlan()
	require.NoError(t, err)

	planOf := func(all []apitype.EngineEvent) *events.Plan {
		plan := events.NewPlan(true)
		for _, event := range all {
			plan.Add(event, statesIn(stack))
		}
		return plan
	}
	require.Equal(t, planOf(whole), planOf(needed))
	require.True(t, planOf(needed).SurelyUpdated[updated.URN])
}

package events

import (
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// Batch is the JSON of an [apitype.EngineEventBatch], without the parts that a [Plan] has no use for. The events of one
// resource hold its properties up to eight times, and a plan looks only at the inputs of those that change.
type Batch struct {
	Events []struct {
		Sequence     int                   `json:"sequence"`
		SummaryEvent *apitype.SummaryEvent `json:"summaryEvent"`
		Announcement *struct {
			Step step `json:"metadata"`
		} `json:"resourcePreEvent"`
		Result *result `json:"resOutputsEvent"`
	} `json:"events"`
}

// step is the part of an [apitype.StepEventMetadata] that a plan needs.
type step struct {
	Op    apitype.OpType `json:"op"`
	URN   string         `json:"urn"`
	Keys  []string       `json:"keys"`
	Diffs []string       `json:"diffs"`
	Old   *struct {
		URN string `json:"urn"`
		ID  string `json:"id"`
	} `json:"old"`
	New *struct {
		Custom   bool           `json:"custom"`
		Provider string         `json:"provider"`
		Parent   string         `json:"parent"`
		Inputs   jsontext.Value `json:"inputs"`
	} `json:"new"`
}

// ForPlan returns the events that have anything for [Plan.Add], with only the fields that it reads.
func (b Batch) ForPlan() (events []apitype.EngineEvent, _ error) {
	for _, event := range b.Events {
		if event.SummaryEvent != nil {
			events = append(events, apitype.EngineEvent{Sequence: event.Sequence, SummaryEvent: event.SummaryEvent})
		}
		if outputs, err := event.Result.stackOutputs(); err != nil {
			return nil, err
		} else if outputs != nil {
			events = append(events, apitype.EngineEvent{Sequence: event.Sequence, ResOutputsEvent: outputs})
		}
		if event.Announcement == nil || event.Announcement.Step.changesNothing() {
			continue
		}
		metadata, err := event.Announcement.Step.metadata()
		if err != nil {
			return nil, err
		}
		events = append(events, apitype.EngineEvent{Sequence: event.Sequence, ResourcePreEvent: &apitype.ResourcePreEvent{Metadata: metadata}})
	}
	return events, nil
}

// changesNothing reports whether a step leaves its resource as it is, even under the same URN.
func (s step) changesNothing() bool {
	return s.Op == apitype.OpSame && (s.Old == nil || s.Old.URN == s.URN)
}

func (s step) metadata() (metadata apitype.StepEventMetadata, err error) {
	metadata = apitype.StepEventMetadata{Op: s.Op, URN: s.URN, Keys: s.Keys, Diffs: s.Diffs}
	if s.Old != nil {
		metadata.Old = &apitype.StepEventStateMetadata{URN: s.Old.URN, ID: s.Old.ID}
	}
	if s.New != nil {
		metadata.New = &apitype.StepEventStateMetadata{Custom: s.New.Custom, Provider: s.New.Provider, Parent: s.New.Parent}
		// The inputs are read only by the names in Keys and Diffs.
		if len(s.New.Inputs) > 0 && len(s.Keys)+len(s.Diffs) > 0 {
			err = json.Unmarshal(s.New.Inputs, &metadata.New.Inputs)
		}
	}
	return metadata, err
}

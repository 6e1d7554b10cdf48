package events

import (
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// This file picks the stack's own outputs out of a preview's events.

// result is the part of an [apitype.ResOutputsEvent] that a plan needs.
type result struct {
	Step struct {
		Type string `json:"type"`
		New  *struct {
			Parent  string         `json:"parent"`
			Outputs jsontext.Value `json:"outputs"`
		} `json:"new"`
	} `json:"metadata"`
}

// stackOutputs returns the event if it has the outputs of the stack's root resource, and otherwise nil. r may be nil.
func (r *result) stackOutputs() (_ *apitype.ResOutputsEvent, err error) {
	if r == nil || r.Step.Type != string(resource.RootStackType) || r.Step.New == nil || r.Step.New.Parent != "" {
		return nil, nil
	}
	root := &apitype.StepEventStateMetadata{}
	if len(r.Step.New.Outputs) > 0 {
		err = json.Unmarshal(r.Step.New.Outputs, &root.Outputs)
	}
	return &apitype.ResOutputsEvent{Metadata: apitype.StepEventMetadata{Type: r.Step.Type, New: root}}, err
}

// addOutputs keeps the stack's outputs, if an event has them. The root resource's step shows the old ones before the program
// registers the new, so the last event counts.
func (p *Plan) addOutputs(event apitype.EngineEvent) {
	if !p.isPreview || event.ResOutputsEvent == nil || event.Sequence < p.outputsAt {
		return
	}
	if step := event.ResOutputsEvent.Metadata; step.Type == string(resource.RootStackType) && step.New != nil {
		if p.Outputs, p.outputsAt = step.New.Outputs, event.Sequence; p.Outputs == nil {
			p.Outputs = map[string]any{}
		}
	}
}

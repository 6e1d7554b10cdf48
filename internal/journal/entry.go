package journal

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// Version is the newest version of Pulumi's journal format that plunge understands.
const Version = 2

// Entry is [apitype.JournalEntry], with its states in types that keep the JSON fields which this plunge does not know.
// What a newer CLI adds to a state is thus not lost. The fields declared here hide the embedded ones of the same names.
type Entry struct {
	apitype.JournalEntry

	State            *records.State     `json:"state,omitempty"`
	Operation        *records.Operation `json:"operation,omitempty"`
	NewSnapshot      *records.Snapshot  `json:"newSnapshot,omitempty"`
	Snippets         []records.Snippet  `json:"snippets,omitempty"`
	Extension        any                `json:"extension,omitempty"`
	States           []*records.State   `json:"states,omitempty"`
	BaseStatePatches []BasePatch        `json:"baseStatePatches,omitempty"`
	NewStatePatches  []NewPatch         `json:"newStatePatches,omitempty"`

	// Problem is set by whoever decodes the entry, if its JSON could not be read whole, or if it begins a step that is too
	// large to record. [Check] returns it.
	Problem error `json:"-"`
}

// BasePatch is part of a state migration. It replaces the state that was at Index in the base before the migration.
type BasePatch struct {
	Index int64          `json:"index"`
	State *records.State `json:"state"`
}

// NewPatch is part of a state migration. It replaces the state that an earlier operation of this update produced.
type NewPatch struct {
	OperationID int64          `json:"operationID"`
	State       *records.State `json:"state"`
}

// Begins reports whether the entry announces an operation, such as a create or a delete, which the engine does not start
// until it has the reply. It is false for the begin entry of an unchanged resource or of a refresh, which has no operation.
func (e *Entry) Begins() bool { return e.Kind == apitype.JournalEntryKindBegin && e.Operation != nil }

// Carried lists every state in the entry, without copying them. The list can hold nil if the entry has not passed [Check].
func (e *Entry) Carried() []*records.State {
	var states []*records.State
	if e.State != nil {
		states = append(states, e.State)
	}
	if e.Operation != nil {
		states = append(states, e.Operation.Resource)
	}
	if e.NewSnapshot != nil {
		states = append(states, e.NewSnapshot.Resources...)
		for _, operation := range e.NewSnapshot.Pending {
			states = append(states, operation.Resource)
		}
	}
	states = append(states, e.States...)
	for _, patch := range e.BaseStatePatches {
		states = append(states, patch.State)
	}
	for _, patch := range e.NewStatePatches {
		states = append(states, patch.State)
	}
	return states
}

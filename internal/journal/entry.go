package journal

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// Version is the newest journal that plunge understands.
const Version = 2

// Entry is [apitype.JournalEntry], with states that keep the fields we do not know.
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

	// Problem is set for an entry that could not be read whole, or is past a limit. [Check] rejects it.
	Problem error `json:"-"`
}

// BasePatch replaces a state of the base in a migration.
type BasePatch struct {
	Index int64          `json:"index"`
	State *records.State `json:"state"`
}

// NewPatch replaces an earlier operation's result in a migration.
type NewPatch struct {
	OperationID int64          `json:"operationID"`
	State       *records.State `json:"state"`
}

// Begins reports whether the engine waits for the reply to this entry before it acts on a resource.
func (e *Entry) Begins() bool { return e.Kind == apitype.JournalEntryKindBegin && e.Operation != nil }

// Carried lists every state in the entry.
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

package protocol

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Decisions are what plunge itself has decided in a run, and Pulumi's own output does not show. They are for --report.
type Decisions struct {
	// Stack is "<project>/<stack>".
	Stack string  `json:"stack,omitempty"`
	Binds []Bind  `json:"binds"`
	Drift []Drift `json:"drift"`
	// Notes are the lines that the user is shown at the end of the run.
	Notes []string `json:"notes"`
}

// Bind is a resource that gets an object which exists, in place of a new one. In a preview, it would.
type Bind struct {
	URN resource.URN `json:"urn"`
	ID  string       `json:"id"`
}

// Drift is a difference between an object and its record that the default refresh has found, and what plunge does about it.
type Drift struct {
	URN     resource.URN `json:"urn"`
	Finding DriftFinding `json:"finding"`
	// Properties names the top-level properties that have changed. Their values are never reported.
	Properties []string    `json:"properties,omitempty"`
	Action     DriftAction `json:"action"`
}

// DriftFinding says how an object differs from its record.
type DriftFinding string

// The findings.
const (
	DriftChanged    DriftFinding = "changed"
	DriftGone       DriftFinding = "gone"
	DriftAdded      DriftFinding = "added"
	DriftUnreadable DriftFinding = "unreadable"
)

// DriftAction says what a run does about drift.
type DriftAction string

// The actions.
const (
	// UndoDrift puts the program's values back, or creates the object again.
	UndoDrift DriftAction = "undo"
	// LeaveDrift leaves the object as it is.
	LeaveDrift DriftAction = "leave"
	// RefuseDrift refuses the run, because of --no-overwrite-drift.
	RefuseDrift DriftAction = "refuse"
)

// Rewritten returns a copy in which each text that may have a secret has been through rewrite.
func (d Decisions) Rewritten(rewrite func(string) string) Decisions {
	copied := Decisions{Stack: d.Stack}
	for _, bind := range d.Binds {
		copied.Binds = append(copied.Binds, Bind{URN: resource.URN(rewrite(string(bind.URN))), ID: rewrite(bind.ID)})
	}
	for _, drift := range d.Drift {
		drift.URN = resource.URN(rewrite(string(drift.URN)))
		copied.Drift = append(copied.Drift, drift)
	}
	for _, note := range d.Notes {
		copied.Notes = append(copied.Notes, rewrite(note))
	}
	return copied
}

package protocol

import (
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// HoldRequest is the request of `plunge hold`. A hold keeps updates from starting on a stack while someone repairs it,
// and lasts until `plunge unhold`.
type HoldRequest struct {
	Stack  records.Stack `json:"stack"`
	Reason string        `json:"reason"`
}

// HoldResult describes the hold that the stack is now under.
type HoldResult struct {
	Hold records.Hold `json:"hold"`
	// Already is set if the stack was on hold for the same reason before the request.
	Already bool `json:"already,omitempty"`
	// Runs are the runs that had begun to write before the hold. A hold does not stop them, so the stack can change
	// until they have ended.
	Runs []refusal.Blocker `json:"runs,omitempty"`
}

// UnholdResult says what `plunge unhold` has found.
type UnholdResult struct {
	// Lifted is false if the stack was not on hold.
	Lifted bool `json:"lifted"`
	// Was is the hold that was lifted. It is nil if there was none, or if its record could not be decoded.
	Was *records.Hold `json:"was,omitempty"`
}

package protocol

import (
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// HoldRequest asks for a hold.
type HoldRequest struct {
	Stack  records.Stack `json:"stack"`
	Reason string        `json:"reason"`
}

// HoldResult is a hold that stands.
type HoldResult struct {
	Hold records.Hold `json:"hold"`
	// Already is set if it stood before the request.
	Already bool `json:"already,omitempty"`
	// Runs had begun to write before the hold, and go on to their end.
	Runs []refusal.Blocker `json:"runs,omitempty"`
}

// UnholdResult says what `plunge unhold` has found.
type UnholdResult struct {
	Lifted bool `json:"lifted"`
	// Was is nil if there was no hold, or it was damaged.
	Was *records.Hold `json:"was,omitempty"`
}

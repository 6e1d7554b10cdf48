package link

import (
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/records"
)

// What the job asks of the host about holds.
const (
	Hold Method[run.HoldRequest, run.HoldResult] = "hold"
	// ConfirmHold says whether stock Pulumi keeps the stack.
	ConfirmHold Method[records.Stack, bool]          = "confirm-hold"
	Unhold      Method[records.Stack, run.Unholding] = "unhold"
)

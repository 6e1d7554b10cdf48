package link

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// What the job asks of the host about holds.
const (
	Hold Method[protocol.HoldRequest, protocol.HoldResult] = "hold"
	// ConfirmHold says whether stock Pulumi keeps the stack.
	ConfirmHold Method[records.Stack, bool]                  = "confirm-hold"
	Unhold      Method[records.Stack, protocol.UnholdResult] = "unhold"
)

package link

import (
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// This file has the calls by which plunge's own commands, which run no Pulumi, have the host do their work.

// What the job asks of the host to report on stacks. None of it changes anything.
const (
	Status   Method[records.Stack, report.Status]        = "status"
	Overview Method[None, report.Overview]               = "overview"
	Audit    Method[protocol.AuditRequest, report.Audit] = "audit"
)

// What the job asks of the host about holds.
const (
	Hold Method[protocol.HoldRequest, protocol.HoldResult] = "hold"
	// ConfirmHold says whether stock Pulumi keeps the stack.
	ConfirmHold Method[records.Stack, bool]                  = "confirm-hold"
	Unhold      Method[records.Stack, protocol.UnholdResult] = "unhold"
)

// SetAside lists a stack's damaged keys, or moves those that the user has confirmed.
const SetAside Method[protocol.AsideRequest, []protocol.Damage] = "set-aside"

// What a job that has saved results asks of the host, before [Recover].
const (
	IdentifyStore Method[None, protocol.StoreStamp] = "identify-store"
	// CanRecover says whether a stack is in a state to take any results.
	CanRecover Method[RecoveryTarget, bool] = "can-recover"
)

// RecoveryTarget is the stack that saved results are for.
type RecoveryTarget struct {
	Stack records.Stack `json:"stack"`
}

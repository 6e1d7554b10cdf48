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

// What the job asks of the host about holds. A hold keeps updates from starting on a stack until `plunge unhold`.
const (
	Hold Method[protocol.HoldRequest, protocol.HoldResult] = "hold"
	// ConfirmHold fails unless the hold still stands, once the runs that began before it have ended. Its result is true if
	// stock Pulumi wrote the stack last, which matters because a hold does not stop stock Pulumi.
	ConfirmHold Method[records.Stack, bool]                  = "confirm-hold"
	Unhold      Method[records.Stack, protocol.UnholdResult] = "unhold"
)

// PlanProgress says how far earlier runs have got with the saved plan that `up --plan` is about to apply. It changes nothing.
const PlanProgress Method[protocol.PlanStamp, protocol.PlanProgress] = "plan-progress"

// SetAside lists the files of a stack that cannot be read as records, or moves those that the user has confirmed out of
// the stack, so that it can be opened again.
const SetAside Method[protocol.AsideRequest, []protocol.Damage] = "set-aside"

// What a job asks of the host before [Recover], when it has saved results: those that an update could not write to the
// store, and that the job has kept in a local file.
const (
	// IdentifyStore says which store the host has opened, so that results are not recovered into another.
	IdentifyStore Method[None, protocol.StoreStamp] = "identify-store"
	// CanRecover says whether a stack can take results at all. It cannot if it is missing, is being moved, or is kept by
	// stock Pulumi.
	CanRecover Method[RecoveryTarget, bool] = "can-recover"
)

// RecoveryTarget is the stack that saved results are for.
type RecoveryTarget struct {
	Stack records.Stack `json:"stack"`
}

// What the job asks of the host about a stack's log of runs. Restore and PruneLog change nothing until the request is confirmed.
const (
	ListRuns Method[protocol.LogRequest, report.Log]          = "list-runs"
	ShowRun  Method[protocol.ShowRequest, report.ShownRun]    = "show-run"
	Diff     Method[protocol.DiffRequest, report.Difference]  = "diff"
	Restore  Method[protocol.RestoreRequest, report.Restore]  = "restore"
	PruneLog Method[protocol.PruneRequest, []protocol.Pruned] = "prune-log"
)

// The calls of `plunge move`. PlanMove changes nothing. ApplyMove carries out the last plan that was made on this link, and changes
// both of its stacks.
const (
	PlanMove  Method[protocol.MoveRequest, report.Move] = "plan-move"
	ApplyMove Method[None, report.Move]                 = "apply-move"
)

// The calls of `stack change-secrets-provider`. The job makes the first two.
const (
	ReadKey   Method[records.Stack, protocol.StackKey]                    = "read-key"
	ChangeKey Method[protocol.KeyChangeRequest, protocol.KeyChangeResult] = "change-key"
	// KeyChanged comes from the host during ChangeKey, as soon as the stack has its new key. The job then saves the stack's file.
	KeyChanged Method[None, None] = "key-changed"
)

package protocol

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Outcome is the host's report on one CLI process. The job collects it once the CLI has ended, to tell the user and to
// save what has to outlast the process.
type Outcome struct {
	Warnings []string `json:"warnings,omitempty"`
	// Refusal is the first refusal that the host has reported during the command.
	Refusal *refusal.Error `json:"refusal,omitempty"`
	// Failure is the message for an update whose state was not stored. If it is set, the command must not exit 0.
	Failure string `json:"failure,omitempty"`
	// HasWritten is set if the command may have changed anything in the store.
	HasWritten bool `json:"hasWritten,omitempty"`
	// Unstored has an entry for each update that could not store a provider's result. The job saves each in a file.
	Unstored []Unstored `json:"unstored,omitempty"`
	// AtRisk lists the resources of other stacks that use what the command deletes, replaces, removes or changes.
	AtRisk []ReaderAtRisk `json:"atRisk,omitempty"`
	// Plan is set after `preview --save-plan`. The job adds it to the plan file that the CLI has written.
	Plan *PlanStamp `json:"plan,omitempty"`
	// Decisions are those of the process's last run. They are set only if [Settings.Reports] is.
	Decisions Decisions `json:"decisions,omitzero"`
	// Earlier is set after `stack export --at`.
	Earlier *Earlier `json:"earlier,omitempty"`
	// Updates has the last update of each stack that the process has updated. The job keeps them for its [History].
	Updates []PastUpdate `json:"updates,omitempty"`
}

// History has the last update of each stack that one job has run. The job keeps it in local files, and sends it to the
// host for each new CLI process. It exists because the Automation API runs `pulumi stack history` after every update,
// and an update that has changed nothing is not in the stack's log.
type History struct {
	Updates []PastUpdate `json:"updates,omitempty"`
}

// PastUpdate is an update that has ended. The secrets in its configuration are ciphertext.
type PastUpdate struct {
	Stack records.Stack      `json:"stack"`
	Info  apitype.UpdateInfo `json:"info"`
}

// Earlier tells the user which version of a stack's state `stack export --at` has exported.
type Earlier struct {
	Stack records.Stack `json:"stack"`
	At    time.Time     `json:"at"`
	// Point is set if the state is from the stack's log. Last and Next are then not.
	Point Point `json:"point,omitzero"`
	// Last is when the state last changed up to At, and Next is when it first changed after At. Next is zero if it has
	// not changed since.
	Last time.Time `json:"last"`
	Next time.Time `json:"next,omitzero"`
}

package protocol

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Outcome is what the job tells its user once the CLI has ended.
type Outcome struct {
	Warnings []string       `json:"warnings,omitempty"`
	Refusal  *refusal.Error `json:"refusal,omitempty"`
	// Failure is set when an update's state was not stored, so the command must not exit 0.
	Failure string `json:"failure,omitempty"`
	// Unstored is for the job to save: one for each update that could not store a provider's result.
	Unstored []Unstored `json:"unstored,omitempty"`
	// Plan is the stamp for the plan that a preview has saved.
	Plan *PlanStamp `json:"plan,omitempty"`
	// Earlier is set by an export of an earlier time.
	Earlier *Earlier `json:"earlier,omitempty"`
	// Updates are for the job's [History]: the last of each stack that the process has run.
	Updates []PastUpdate `json:"updates,omitempty"`
}

// History remembers the last update of each stack that one job ran. The Automation API reads that
// after every update. No other history is kept.
type History struct {
	Updates []PastUpdate `json:"updates,omitempty"`
}

// PastUpdate is an update that has ended. The secrets in its configuration are ciphertext.
type PastUpdate struct {
	Stack records.Stack      `json:"stack"`
	Info  apitype.UpdateInfo `json:"info"`
}

// Earlier says which state an export with [Settings.At] has given.
type Earlier struct {
	Stack records.Stack `json:"stack"`
	At    time.Time     `json:"at"`
	// Last and Next are the changes on either side of it. Next is zero if there has been none.
	Last time.Time `json:"last"`
	Next time.Time `json:"next,omitzero"`
}

package vetting

import (
	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/steps"
)

func logVerdict(u *steps.Update, message string, c *steps.DeleteCandidate, verdict deletevet.Verdict) {
	why := verdict.Why
	if c.Object.Unreadable != nil {
		// The verdict quotes the provider's error, which may have a secret in it and so must not be logged.
		why = "it cannot be read"
	}
	u.Log.Debug(message, "urn", c.State.URN, "mayDelete", verdict.Action == deletevet.Delete, "why", why)
}

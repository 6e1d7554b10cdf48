// Package protocol defines the values that a job and its host exchange: a command's settings, its requests, and their results.
//
// The job is the process that runs pulumi and holds the cloud's credentials. The host is the one that holds the store.
// Both import this package, so it must know neither of them, and it does no I/O. Package link carries its values.
package protocol

import "github.com/plunge-iac/plunge/internal/refusal"

// MinimumCLI is the oldest Pulumi that plunge runs.
const MinimumCLI = "3.274.0"

// DuringHoldVariable lets an update through a hold. Its value is the hold's reason, so that a setting that is
// left behind in a shell or a pipeline does not defeat the next hold.
const DuringHoldVariable = "PLUNGE_DURING_HOLD"

// NoHistory refuses a command that needs a stack's history or backups.
func NoHistory(command string) error {
	return refusal.New(refusal.UnsupportedOnRecords, "`%s` needs a stack's history or backups, and plunge keeps none", command).
		WithFix("The present state is in: plunge stack export\nIn a bucket, an earlier one is in: plunge stack export --at <time>")
}

// UnstampedPlan refuses a plan that says nothing of the state it was made from.
func UnstampedPlan(path string) error {
	return refusal.New(refusal.UnstampedPlan, "%s was not saved under plunge, so nothing shows that the state is as it was", path).
		WithFix("Nothing was changed. Make the plan again with: %s", "plunge preview --save-plan "+refusal.Command(path))
}

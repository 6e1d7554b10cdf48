// Package protocol defines the values that plunge's two sides exchange: a command's settings, its requests, and their
// results.
//
// The job is the side that runs pulumi, and has the cloud's credentials and the stack's secrets key. The host is the
// side that has the store, where each stack's state is kept as records: one for each resource, in place of a single
// checkpoint. The two are one process, unless the host is a plunged sidecar. For each Pulumi command, the job sends its
// [Settings], gets a [Receipt] for each batch of the engine's journal entries, and collects an [Outcome] at the end.
// plunge's own commands, such as `plunge hold`, have request and result types of their own.
//
// Both sides import this package, so it must know neither of them, nor package link, which carries its values. It does
// no I/O. [Unstored] and [PlanStamp] are also saved in files that a later plunge reads, so their JSON must stay
// compatible.
package protocol

import "github.com/plunge-iac/plunge/internal/refusal"

// MinimumCLI is the oldest version of the Pulumi CLI that plunge runs.
const MinimumCLI = "3.274.0"

// DuringHoldVariable names the environment variable that lets an update run on a stack that is on hold. It must be set
// to the hold's reason, so that a value that is left behind in a shell or a pipeline does not defeat the next hold.
const DuringHoldVariable = "PLUNGE_DURING_HOLD"

// NoHistory returns the refusal of a Pulumi command, such as "stack history", that needs a snapshot for each update.
func NoHistory(command string) error {
	return refusal.New(refusal.UnsupportedOnRecords, "`%s` needs a numbered copy of the stack for each update, and plunge keeps a log of runs instead", command).
		WithFix("To list the runs: plunge log\nTo see what one has changed: plunge log show <run>\n" +
			"To export an earlier state: plunge stack export --at <run or time>\nTo go back to one: plunge restore <run>")
}

// UnstampedPlan returns the refusal of a plan file that has no [PlanStamp], such as one that stock Pulumi saved.
// Without the stamp, plunge cannot tell whether the state has changed since the plan was made.
func UnstampedPlan(path string) error {
	return refusal.New(refusal.UnstampedPlan, "%s was not saved under plunge, so nothing shows that the state is as it was", path).
		WithFix("Make the plan again with: %s", "plunge preview --save-plan "+refusal.Command(path))
}

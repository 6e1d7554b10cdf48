// Package commands defines the commands that plunge adds to Pulumi's, such as `status`, `claim` and `stack adopt`: their flags,
// their help, and what they print. Each reaches the store through package process.
//
// It must not know how a Pulumi command is run, and makes no decision about a resource or a record.
package commands

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/cli/process"
)

// All returns the commands that stand directly under `plunge`.
func All(a *process.App) []*cobra.Command {
	return slices.Concat([]*cobra.Command{
		newStackCommand(a), newLoginCommand(a), newLogoutCommand(a), newDoctorCommand(a), newShellenvCommand(a),
		newStatusCommand(a), newAuditCommand(a), newLogCommand(a), newDiffCommand(a), newRestoreCommand(a),
		newFindCommand(a), newGraphCommand(a), newReindexCommand(a),
		newProtectCommand(a), newUnprotectCommand(a), newPolicyCommand(a),
	}, ownershipCommands(a), holdCommands(a))
}

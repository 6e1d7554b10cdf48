package access

import (
	"fmt"

	"github.com/plunge-iac/plunge/internal/link"
)

// This file has the level that each request of a job needs. One that is not listed is refused at every level.

// Calls has the level of each call on a link, by its method's name.
var Calls = map[string]Level{
	string(link.Hello): Outputs, string(link.Backend): Outputs, string(link.Stopping): Outputs, string(link.Finish): Outputs,
	string(link.Conceal): Outputs, string(link.IdentifyStore): Outputs, string(link.HasWritten): Outputs,

	string(link.Engine): Preview, string(link.AwaitEnd): Preview, string(link.CanRecover): Preview,
	string(link.Status): Preview, string(link.Overview): Preview, string(link.Audit): Preview, string(link.PlanRetag): Preview,
	string(link.ListRuns): Preview, string(link.ShowRun): Preview, string(link.Diff): Preview, string(link.ReadKey): Preview,
	string(link.ListStacks): Preview, string(link.Find): Preview, string(link.Graph): Preview,
	string(link.ShowProtection): Preview, string(link.PlanProgress): Preview, string(link.PlanMove): Preview,

	string(link.Adopt): Update, string(link.Recover): Update, string(link.ApplyRetag): Update, string(link.Restore): Update,
	string(link.Hold): Update, string(link.ConfirmHold): Update, string(link.ApplyMove): Update, string(link.Reindex): Update,

	string(link.Unhold): Admin, string(link.Eject): Admin, string(link.SetAside): Admin, string(link.PruneLog): Admin, string(link.ChangeKey): Admin,
	string(link.ChangeProtection): Admin,
}

const project, stack = "/api/stacks/{organization}/{project}", project + "/{stack}"

// Routes has the level of each route of the backend that the Pulumi CLI talks to, by its pattern. Beginning an update that is no
// preview also needs [Update].
var Routes = map[string]Level{
	"/": Outputs, "GET /api/user": Outputs, "GET /api/user/organizations/default": Outputs, "GET /api/capabilities": Outputs,
	"GET /api/user/stacks": Outputs, "HEAD " + project: Outputs, "GET " + stack: Outputs, "GET " + stack + "/outputs": Outputs,

	"GET " + stack + "/export": Preview, "GET " + stack + "/updates": Preview, "GET " + stack + "/updates/latest": Preview,
	"POST " + stack + "/begin-update": Preview, "POST " + stack + "/update/{update}/events/batch": Preview,
	"POST " + stack + "/update/{update}/renew_lease": Preview, "POST " + stack + "/update/{update}/complete": Preview,

	"POST " + project: Update, "DELETE " + stack: Update, "PATCH " + stack + "/tags": Update, "POST " + stack + "/rename": Update,
	"POST " + stack + "/import": Update, "GET " + stack + "/update/finished": Update, "PATCH " + stack + "/update/{update}/journalentries": Update,

	// These are only ever answered with the reason why plunge does not have them.
	"GET " + stack + "/export/{version}": Outputs, "POST " + stack + "/encrypt": Outputs, "POST " + stack + "/decrypt": Outputs,
	"POST " + stack + "/batch-encrypt": Outputs, "POST " + stack + "/batch-decrypt": Outputs, "POST " + stack + "/update": Outputs,
	"POST " + stack + "/preview": Outputs, "POST " + stack + "/refresh": Outputs, "POST " + stack + "/destroy": Outputs,
}

// CheckRequest refuses a request that the job's level does not allow. levels is [Calls] or [Routes], and name a key of that.
func (r Rights) CheckRequest(levels map[string]Level, name string) error {
	needed, isListed := levels[name]
	if !isListed {
		return fmt.Errorf("plunge has a bug; please report this: %s has no level in package access", name)
	}
	return r.Check(needed, "this command")
}

// Package refresh is the default refresh: it reads a stack's live objects for `up` and `preview`, and has the update undo what was
// changed from outside. A changed value is put back, and an object that is gone is created again. What was added stays, and no
// object that exists is replaced.
//
// The engine itself does not refresh, and so starts from the records just as it would under stock Pulumi. What the reads find reaches it
// only through the answers to its Diff calls. A refresh that the user asks for is Pulumi's own, and has nothing to do with this package.
//
// The package must not know the journal, and writes nothing to the store.
package refresh

import (
	"context"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

const (
	// readsAtOnce bounds the reads that one provider has under way, and readTimeout the time for each.
	readsAtOnce = 32
	readTimeout = 2 * time.Minute
)

// Refresher is one update's default refresh. It is safe for concurrent use.
type Refresher struct {
	update *steps.Update
	// reads holds each object's one read. An update shares those of its preview.
	reads *parallel.Map[recorded.Key, func() liveRead]
	// sweeps holds, by the ID of a provider, the reading of all its objects.
	sweeps parallel.Map[string, *sweep]
	// readers are processes of plunge's own, so that a Read which crashes its provider does not take the engine's with it.
	readers parallel.Map[*provider.Instance, provider.Connect]
	// running ends the reads and their processes.
	running context.Context
	stop    context.CancelFunc
	// hasViews holds the resources that have views.
	hasViews map[resource.URN]bool
}

// New returns an update's refresher, which reads nothing until it is asked to. preview is that of the update's preview, or nil.
func New(u *steps.Update, preview *Refresher) *Refresher {
	r := &Refresher{update: u, reads: &parallel.Map[recorded.Key, func() liveRead]{}, hasViews: map[resource.URN]bool{}}
	if preview != nil {
		r.reads = preview.reads
	}
	r.running, r.stop = context.WithCancel(context.Background())
	for _, state := range u.Base.Resources {
		if state.ViewOf != "" {
			r.hasViews[state.ViewOf] = true
		}
	}
	return r
}

// Stop ends the reads that are under way, and their processes.
func (r *Refresher) Stop() { r.stop() }

// readsAll reports whether every object is read, in parallel and ahead of need. Otherwise each is read when the engine diffs it.
func (r *Refresher) readsAll() bool {
	u := r.update
	return u.Settings.Refresh == protocol.RefreshAll && u.Settings.Plan == nil && !u.Command.HasTargets
}

// covers reports whether the default refresh reads a state's object.
func (r *Refresher) covers(state *records.State) bool {
	// A dynamic provider's code is the program's own, and often has a read that was never meant to run.
	pkg, _, _ := strings.Cut(string(state.Type), ":")
	isEngines := pkg == "pulumi" || pkg == "pulumi-nodejs" || pkg == "pulumi-python"
	// A resource with views would report them to the engine as it is read.
	return recorded.IsLive(state) && !isEngines && !r.hasViews[state.URN]
}

// Summarize notes for the user, when the update completes, what the refresh has had to leave as it is.
func (r *Refresher) Summarize() {
	u := r.update
	if unread := u.Table.Where(func(row *steps.Row) bool { return row.Drift.ReadError != nil }); len(unread) > 0 {
		cause, _, _ := strings.Cut(u.Report.Conceal(provider.Message(u.Table.Row(unread[0]).Drift.ReadError)), "\n")
		u.Note("warning: %s could not be refreshed, and the run went by the records. The first is %s: %s", advice.CountOfObjects(len(unread)), unread[0], cause)
	}
	if added := len(u.Table.Where(func(row *steps.Row) bool { return row.Drift.HasAdditions })); added > 0 {
		u.Note("something has been added to %s from outside the program, and is left as it is. To see what, run: %s", advice.CountOfObjects(added), u.Advice().Command("audit"))
	}
}

// PlannedRepairs lists what a preview's refresh has had the engine do, for a saved plan.
func (r *Refresher) PlannedRepairs() map[resource.URN]protocol.PlannedRepair {
	planned := map[resource.URN]protocol.PlannedRepair{}
	for _, urn := range r.update.Table.Where(func(row *steps.Row) bool { return row.Drift.Repair != nil }) {
		planned[urn] = protocol.PlannedUpdate
	}
	for _, urn := range r.update.Table.Recreated() {
		planned[urn] = protocol.PlannedCreate
	}
	return planned
}

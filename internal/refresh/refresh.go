// Package refresh is the default refresh, which plunge does for `up` and `preview` without being asked. It reads a
// stack's live objects, and has the update undo what was changed outside Pulumi. A changed value is put back, and an
// object that is gone is created again. What was added stays, and no object that exists is replaced.
//
// An object is the thing in the cloud that a resource stands for, and its record is what the stack's state says of it.
// A repair is an update that puts changed values back. An addition is something that the object has and its record does
// not, such as a new tag.
//
// The engine itself does not refresh, and so starts from the records just as it would under stock Pulumi. Package
// intercept stands between the engine and each provider, and calls a [Refresher] in this order:
//
//   - [Refresher.ProviderConfigured] starts to read the provider's objects in the background.
//   - [Refresher.Diff] changes the provider's answer to a Diff, so that the engine plans an update or a replacement.
//   - [Refresher.AwaitProvider] holds back the provider's changes until the reads have ended.
//   - [Refresher.PrepareRepair] changes the request of an Update, so that the provider sees what it has to put back.
//
// What the refresh decides is kept in the update's [steps.Table], where other packages find it. A refresh that the user
// asks for is Pulumi's own, and has nothing to do with this package.
//
// The package must not know the engine's journal, and writes nothing to the store in which the records are kept.
package refresh

import (
	"context"
	"slices"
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
	// readsAtOnce bounds the reads that one provider has under way, unless the user has asked for fewer. readTimeout bounds the time
	// for each.
	readsAtOnce = 32
	readTimeout = 2 * time.Minute
)

// Refresher is one update's default refresh. It is safe for concurrent use.
type Refresher struct {
	update *steps.Update
	// reads holds, for each object, its one read. An update shares this map with its preview, so it acts on what the user was
	// shown.
	reads *parallel.Map[recorded.Key, *sharedRead]
	// sweeps holds, by the ID of a provider, the reading of all its objects.
	sweeps parallel.Map[string, *sweep]
	// readers has a second process for each of the engine's providers. The reads go through those, so that a Read which
	// crashes a provider does not fail the engine's calls.
	readers parallel.Map[*provider.Instance, *reader]
	// running is the context of the reads and of their processes, and stop ends it.
	running context.Context
	stop    context.CancelFunc
	// hasViews holds the resources that have views.
	hasViews map[resource.URN]bool
}

// New returns an update's refresher, which reads nothing until it is asked to. preview is the refresher of the preview
// that ran just before the update, or nil. The caller must call [Refresher.Stop] when the update ends.
func New(u *steps.Update, preview *Refresher) *Refresher {
	r := &Refresher{update: u, reads: &parallel.Map[recorded.Key, *sharedRead]{}, hasViews: map[resource.URN]bool{}}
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

// readsAll reports whether every object is read, in parallel and before the engine diffs it. That is not so with
// PLUNGE_REFRESH=changed, a saved plan or --target, where an object is read only when a Diff needs it.
func (r *Refresher) readsAll() bool {
	u := r.update
	return u.Settings.Refresh == protocol.RefreshAll && u.Settings.Plan == nil && !u.Command.HasTargets
}

// WillRead reports whether the refresh has yet to start reading objects of that package, and will once their provider is configured.
func (r *Refresher) WillRead(pkg string) bool {
	return r.readsAll() && !r.update.HasPreview && slices.ContainsFunc(r.update.Base.Resources, func(state *records.State) bool {
		if !strings.HasPrefix(string(state.Type), pkg+":") || !r.covers(state) {
			return false
		}
		_, hasStarted := r.sweeps.Get(recorded.KeyOf(state).ProviderID)
		return !hasStarted
	})
}

// covers reports whether the default refresh reads a state's object.
func (r *Refresher) covers(state *records.State) bool {
	// A built-in resource, such as a StackReference, has no object. A dynamic provider's code is the program's own, and
	// often has a read that was never meant to run.
	pkg, _, _ := strings.Cut(string(state.Type), ":")
	isBuiltInOrDynamic := pkg == "pulumi" || pkg == "pulumi-nodejs" || pkg == "pulumi-python"
	// A resource with views would report them to the engine as it is read.
	return recorded.IsLive(state) && !isBuiltInOrDynamic && !r.hasViews[state.URN]
}

// Summarize tells the user, at the end of the update, how many objects could not be refreshed, and how many have
// additions that were left in place.
func (r *Refresher) Summarize() {
	u := r.update
	if unread := u.Table.Where(func(row *steps.Row) bool { return row.Drift.ReadError != nil }); len(unread) > 0 {
		cause, _, _ := strings.Cut(u.Report.Conceal(provider.Message(u.Table.Row(unread[0]).Drift.ReadError)), "\n")
		u.Note("warning: %s could not be refreshed, and the run went by the records, so any drift there is left as it is. The first is %s: %s", advice.CountOfObjects(len(unread)), unread[0], cause)
	}
	if added := len(u.Table.Where(func(row *steps.Row) bool { return row.Drift.HasAdditions })); added > 0 {
		u.Note("something has been added to %s from outside the program, and is left as it is. To see what, run: %s", advice.CountOfObjects(added), u.Advice().Command("audit"))
	}
}

// PlannedRepairs lists the resources that a preview's refresh would repair or create again. `preview --save-plan` keeps
// the list with the plan, and the refresh of `up --plan` then leaves all other resources alone.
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

package liveops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file has what `plunge claim` and `plunge release` share. Each makes a plan, which the user is asked to confirm, and
// then applies it.
//
// To claim a record is not the same as `plunge claim`. It is to lock the record against other runs, and both commands do it.

// Retag is a planned `plunge claim` or `plunge release`. Its providers keep running until the context that was given to
// [Commands.PlanRetag] ends, so that context must outlast [Retag.Apply].
type Retag struct {
	stack     *stacks.Stack
	providers *storedProviders
	request   protocol.RetagRequest
	objects   []*retagTarget
	// only, if it is not nil, limits a claim of all the stack's resources to these.
	only map[resource.URN]bool
}

// retagTarget is one object of a [Retag].
type retagTarget struct {
	protocol.MarkerChange
	// state is nil for `plunge release --id`, whose object no record holds.
	state *records.State
	// read reads the object from its provider, and live is the latest result. Both are nil if the plan had no need to read
	// the object, as when its type takes no markers.
	read func(context.Context) (*liveObject, error)
	live *liveObject
	// unmarked, if set, is the ownership to write in the record of an object that gets no markers. It says why, and makes
	// the object record-owned, so that it can be deleted without them.
	unmarked *records.Ownership

	// An object is left as it is if it is settled, which means that it and its record are already as wanted, or skipped for
	// the reason given, or refused because of an obstacle. failed is set with the obstacle if the change was tried, and did
	// not work.
	settled  bool
	skipped  string
	obstacle *obstacle
	failed   bool
}

// changes reports whether the object's markers or its record are to be changed.
func (r *retagTarget) changes() bool { return !r.settled && r.skipped == "" && r.obstacle == nil }

// obstacle says why an object is refused, and what the user can do about it. facts are further lines of the refusal, as a
// label and a value in turn.
type obstacle struct {
	cause, fix string
	facts      []string
}

// PlanRetag reads the objects that a request is about, and works out their new markers. It changes nothing. An object that
// has to be refused is no error here, and appears in [Retag.Report].
func (c *Commands) PlanRetag(ctx context.Context, request protocol.RetagRequest) (*Retag, error) {
	if request.URN != "" && !request.URN.IsValid() || request.Release && request.URN == "" {
		return nil, fmt.Errorf("%q is not a URN; `plunge status --json` and `plunge stack --show-urns` list the stack's resources", request.URN)
	}
	stack, err := c.store.Open(ctx, request.Stack)
	if err != nil {
		return nil, err
	}
	if err := stack.CheckOurs(); err != nil {
		return nil, err
	}
	// A stack in which a resource refers to one that has no record is refused.
	if _, err := stack.Snapshot(); err != nil {
		return nil, err
	}
	r := c.newRetag(ctx, stack, request)
	switch {
	case request.ID != "":
		r.planUnrecordedRelease(ctx)
	case request.Release:
		err = r.planRelease(ctx)
	default:
		err = r.planClaim(ctx)
	}
	return r, err
}

func (c *Commands) newRetag(ctx context.Context, stack *stacks.Stack, request protocol.RetagRequest) *Retag {
	r := &Retag{stack: stack, providers: c.providersOf(ctx, stack), request: request}
	r.providers.env = func(providerType tokens.Type) []string { return markers.FamilyOf(providerType).RetagEnvironment() }
	return r
}

// Report describes the plan or, after [Retag.Apply], the outcome. All the refused objects share one refusal.
func (r *Retag) Report() (report protocol.RetagReport) {
	refused := &refusal.Error{Name: refusal.ClaimRefused}
	var fixes []string
	for _, object := range r.objects {
		switch {
		case object.obstacle != nil:
			refused.About(string(object.URN), slices.Concat([]string{"id", object.ID, "cause", object.obstacle.cause}, object.obstacle.facts)...)
			fixes = lists.AppendNew(fixes, object.obstacle.fix)
		case object.settled:
			report.Settled++
		case object.skipped != "":
			report.Skipped = append(report.Skipped, protocol.Skipped{URN: object.URN, Why: object.skipped})
		default:
			report.Changes = append(report.Changes, object.MarkerChange)
		}
		if object.failed {
			report.Failed = append(report.Failed, object.URN)
		}
	}
	if len(refused.Items) == 0 {
		return report
	}
	refused.Cause = fmt.Sprintf("stack %s cannot mark %s as its own", r.stack.Name, advice.CountOfObjects(len(refused.Items)))
	if r.request.Release {
		refused.Name, refused.Cause = refusal.ReleaseRefused, fmt.Sprintf("stack %s cannot release an object", r.stack.Name)
	}
	report.Refusal = refused.WithFix("%s", strings.Join(fixes, "\n")).Rewritten(r.stack.Store.Report.Conceal)
	return report
}

// Apply claims the records, changes the objects' markers, and then updates or drops the records. The records come last, so
// if the command is killed, running it again finishes the work. The failure of one object is not returned and does not stop
// the others. It appears in [Retag.Report].
func (r *Retag) Apply(ctx context.Context) (err error) {
	changing := slices.DeleteFunc(slices.Clone(r.objects), func(object *retagTarget) bool { return !object.changes() })
	if len(changing) == 0 {
		return nil
	}
	// Once an object has changed, its record has to be written even if the command is interrupted.
	detached := context.WithoutCancel(ctx)
	kind := "claim"
	if r.request.Release {
		kind = "release"
	}
	defer r.stack.Change(ctx, kind)(&err)
	r.stack.Entry.Description.Message = cmp.Or(r.stack.Entry.Description.Message, r.describeForLog(changing))
	if err := r.claimRecords(ctx, changing); err != nil {
		return err
	}
	parallel.Each(provider.ParallelReads, changing, func(object *retagTarget) {
		if err := r.change(ctx, object); err != nil {
			object.obstacle, object.failed = r.obstacleFor(object, err), true
		}
	})
	changed := slices.DeleteFunc(changing, func(object *retagTarget) bool { return object.failed || object.state == nil })
	stage := r.stageClaimed
	if r.request.Release {
		stage = r.stageReleased
	}
	err = stage(detached, changed)
	if err == nil {
		err = r.stack.Ledger.Commit(detached)
	}
	if err != nil {
		return fmt.Errorf("the markers have changed, and the records have not; run the command again: %w", err)
	}
	// The release of an object that has no record writes none, and so has no entry in the log yet.
	if !r.stack.Entry.HasBegun() && slices.ContainsFunc(r.objects, func(object *retagTarget) bool { return object.changes() && !object.failed }) {
		r.stack.Store.NoteInLog(ctx, r.stack.Name, kind, "an object with no record, marked as "+string(r.objects[0].URN))
	}
	return r.stack.Publish(detached)
}

// describeForLog says which objects are to get other markers, and from which other stacks they are taken. The log shows only changes of state otherwise.
func (r *Retag) describeForLog(objects []*retagTarget) string {
	text := "the markers of " + advice.CountOfObjects(len(objects))
	if len(objects) == 1 {
		text = "the markers of " + string(objects[0].URN)
	}
	var others []string
	for _, object := range objects {
		if owner := object.Before.Stack(); owner != "" && owner != r.stack.Name.String() {
			others = lists.AppendNew(others, owner)
		}
	}
	if len(others) > 0 {
		text += ", which had named " + strings.Join(others, " and ")
	}
	return text
}

// claimRecords locks the objects' records until the ledger is released, so that no other run calls a provider for those
// objects. It also writes the ownership of the objects that get no markers.
func (r *Retag) claimRecords(ctx context.Context, objects []*retagTarget) error {
	if r.request.ID != "" {
		return r.claimUnrecorded(ctx, objects[0])
	}
	if err := r.stack.PrepareToChange(ctx); err != nil {
		return err
	}
	if !r.request.Release {
		if err := r.keepPlannedStoreID(ctx); err != nil {
			return err
		}
	}
	r.stageRecordOwned()
	for _, object := range objects {
		// This removes nothing. It has the commit take the claim that a run takes before a delete.
		r.stack.Ledger.PlanRemoval(r.stack.ResourceKey(object.URN))
	}
	if err := r.stack.Ledger.Commit(ctx); err != nil {
		return err
	}
	// Claiming a record succeeds even if a refresh has rewritten it since the plan, so look each state up again.
	for _, object := range objects {
		states := r.stack.Record(object.URN).States
		i := slices.IndexFunc(states, func(now *records.State) bool {
			return now.CanonicalID() == object.state.CanonicalID() && now.Delete == object.state.Delete
		})
		if i < 0 {
			return refusal.New(refusal.RecordConflict, "a refresh has given an object of stack %s another ID", r.stack.Name).
				About(string(object.URN), "id", object.ID).WithFix("Run the command again.")
		}
		object.state = states[i]
	}
	return nil
}

// change gives one object its planned markers. The user may have taken long to confirm the plan, so it reads the object
// again, and fails if the markers are no longer those that the plan showed.
func (r *Retag) change(ctx context.Context, object *retagTarget) (err error) {
	if object.read == nil {
		return nil
	}
	if object.live, err = object.read(ctx); err != nil {
		return err
	}
	if now := object.live.markers(); !maps.Equal(now, object.Before) {
		return fmt.Errorf("its markers have changed meanwhile, to %s", advice.DescribeMarkers(now))
	}
	if maps.Equal(object.Before, object.After) {
		return nil
	}
	return object.live.retag(ctx, object.After, r.stack.Ledger.Confirm)
}

var errGone = errors.New("its provider does not find it")

// reader returns a function that reads a state's object from its provider, and fails with errGone if there is none.
func (r *Retag) reader(p *provider.Instance, state *records.State, placement markers.Placement) func(context.Context) (*liveObject, error) {
	return func(ctx context.Context) (*liveObject, error) {
		live, err := readState(ctx, r.stack.Keys, p, state)
		if err != nil {
			return nil, err
		}
		if provider.Observe(state.URN, live).Gone {
			return nil, errGone
		}
		r.stack.Store.Report.Secrets.IncludeProperties(live.Inputs)
		// An object that is read by its ID alone lacks what the provider keeps in the outputs, such as the Kubernetes field
		// manager.
		if len(state.Outputs) == 0 {
			markers.FamilyOf(state.Type).RestoreOutputs(live.Properties)
		}
		object := &liveObject{provider: p, urn: state.URN, placement: placement, ReadResponse: live}
		if state.CustomTimeouts != nil {
			object.timeout = state.CustomTimeouts.Update
		}
		return object, nil
	}
}

// describeFor starts a state's provider, and returns it with its description of a type: where the markers go, or why the
// type takes none. It fails if the provider's configuration would hide or override the markers.
func (r *Retag) describeFor(ctx context.Context, state *records.State, resourceType tokens.Type) (*provider.Instance, markers.Type, error) {
	p, err := r.providers.of(state)
	if err != nil {
		return nil, markers.Type{}, err
	}
	if conflicts := markers.FamilyOf(resourceType).Conflicts(p.Config()); len(conflicts) > 0 {
		return nil, markers.Type{}, fmt.Errorf("in the stored configuration of its provider, %s", conflicts[0])
	}
	described, err := p.DescribeType(ctx, resourceType, p.Client)
	if err != nil {
		return nil, described, fmt.Errorf("its provider's schema cannot be read: %s", provider.Message(err))
	}
	return p, described, nil
}

// obstacleFor turns a failure to read an object, or to change its markers, into an obstacle with the advice that fits.
func (r *Retag) obstacleFor(object *retagTarget, err error) *obstacle {
	o := &obstacle{cause: err.Error(), fix: "Fix the cause, and run the command again."}
	_, wouldChange := errors.AsType[wouldChangeError](err)
	switch replaces := errors.Is(err, errWouldReplace); {
	case object.state == nil && errors.Is(err, errGone):
		o.fix = "Check the ID, the type in the URN, and the provider's account and region."
	case object.state == nil && (replaces || wouldChange):
		o.fix = "The object keeps its markers for as long as it exists. To delete it, import it and then leave it out of the program."
		o.facts = []string{"to import", r.stack.Advice().ImportCommand(object.URN, object.ID)}
	case errors.Is(err, errGone):
		o.fix, o.facts = "If it exists, the credentials or the region are wrong. If not, drop its record.", []string{"to drop", r.stack.Advice().DropCommand(object.URN)}
	case replaces && r.request.Release:
		o.fix = "Dropping the record leaves the object as it is, with its markers. `plunge move` hands both to another stack."
		o.facts = []string{"to drop", r.stack.Advice().DropCommand(object.URN)}
	case replaces:
		o.fix = "To leave objects of this type unmarked, so that they are deleted without a check of their owner, set: " + r.stack.Advice().RecordOwnedSetting(object.URN.Type())
	case wouldChange:
		o.fix = "Let an update settle that first, and run the command again: " + r.stack.Advice().Command("up")
	}
	return o
}

// recordOf returns a resource's record. If there is none, or it has no state, it returns a refusal with the given name.
func (r *Retag) recordOf(name refusal.Name, urn resource.URN) (*records.Record, error) {
	if record := r.stack.Record(urn); record != nil && len(record.States) > 0 {
		return record, nil
	}
	refused := refusal.New(name, "stack %s has no record of a resource", r.stack.Name).About(string(urn))
	switch {
	case r.stack.Owners().IsForeign(urn):
		return nil, refused.WithFix("The URN is another stack's. Name that one with: --stack %s", refusal.Command(recorded.StackOf(urn).QualifiedName()))
	case r.request.Release:
		return nil, refused.WithFix("It may be released already. For an object that has markers and no record, add --id. These are listed by: %s", r.stack.Advice().Command("audit"))
	}
	return nil, refused.WithFix("Take an object that has no record in with `plunge import`. The stack's resources are listed by: %s", r.stack.Advice().Command("status"))
}

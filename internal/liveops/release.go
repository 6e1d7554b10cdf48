package liveops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file is `plunge release`: it takes markers off an object, and drops the record that holds it, if one does.

// planRelease plans the release of a resource that has a record.
func (r *Retag) planRelease(ctx context.Context) error {
	record, err := r.recordOf(refusal.ReleaseRefused, r.request.URN)
	if err != nil {
		return err
	}
	if err := r.stack.CheckMayDrop(ctx, record.States...); err != nil {
		return err
	}
	state := record.States[0]
	object := &retagTarget{MarkerChange: protocol.MarkerChange{URN: state.URN, ID: string(state.ID)}, state: state}
	r.objects = []*retagTarget{object}
	if object.obstacle = r.keepsRecord(record); object.obstacle != nil {
		return nil
	}
	if err := r.examineToRelease(ctx, object, *record.Ownership); err != nil {
		object.obstacle = r.obstacleFor(object, err)
	}
	return nil
}

// keepsRecord returns the obstacle that keeps a release from dropping a record, or nil if there is none.
func (r *Retag) keepsRecord(record *records.Record) *obstacle {
	state := record.States[0]
	switch {
	case !state.Manages() || state.PendingReplacement:
		return &obstacle{"the stack manages no object for it", "There are no markers to take off. Drop its record.", []string{"to drop", r.stack.Advice().DropCommand(state.URN)}}
	case len(record.States) > 1 || state.Delete:
		return &obstacle{"an old object of it awaits its delete", "Let an update finish the replacement first.", []string{"first", r.stack.Advice().Command("up")}}
	case slices.ContainsFunc(record.Pending, func(o records.Operation) bool { return o.Type == apitype.OperationTypeCreating }):
		return &obstacle{"a run ended while it was replacing it", "Let an update finish the replacement first.", []string{"first", r.stack.Advice().Command("up")}}
	case r.isHalfRenamed(record):
		return &obstacle{"a run ended while it was renaming it", "Let an update finish the rename first.", []string{"first", r.stack.Advice().Command("up")}}
	case state.Protect:
		return &obstacle{"it is protected", "Lift that, and run the command again.", []string{"first", r.stack.Advice().Command("state unprotect", refusal.Quoted(string(state.URN)))}}
	}
	var facts []string
	for _, dependent := range r.dependentsOf(state.URN) {
		command := r.stack.Advice().DropCommand(dependent.URN)
		if dependent.Manages() {
			command = r.stack.Advice().Command("release", refusal.Quoted(string(dependent.URN)))
		}
		facts = append(facts, "first", command)
	}
	if len(facts) == 0 {
		return nil
	}
	return &obstacle{
		cause: "other resources depend on it, or are its children", facts: facts,
		fix: "Release those first, in that order. To keep them, take their references to it out of the program, and run `plunge up`.",
	}
}

// isHalfRenamed reports whether two records stand for the resource, so that dropping one would bring the other back.
func (r *Retag) isHalfRenamed(record *records.Record) bool {
	for _, other := range r.stack.Index().Records {
		if other.MovedTo == record.URN {
			return true
		}
	}
	return record.MovedTo != ""
}

// dependentsOf returns the resources that depend on a resource or are its children, directly or not. Each comes before those
// that it depends on, which is the order in which they can be released.
func (r *Retag) dependentsOf(urn resource.URN) (dependents []*records.State) {
	// PlanRetag has already checked that the snapshot has no error.
	snapshot, _ := r.stack.Snapshot()
	going := map[records.Reference]bool{records.Reference(urn): true}
	for _, state := range snapshot.Resources {
		if state.URN != urn && slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return going[need] }) {
			if !going[records.Reference(state.URN)] {
				dependents = append(dependents, state)
			}
			for _, provided := range state.Provides() {
				going[provided] = true
			}
		}
	}
	slices.Reverse(dependents)
	return dependents
}

// examineToRelease reads a recorded object, and checks that its provider can take the markers off. If it has none, or
// another owner's, the release only drops the record.
func (r *Retag) examineToRelease(ctx context.Context, object *retagTarget, ownership records.Ownership) error {
	state := object.state
	// Do not read an object that cannot have markers. Nor read one whose type is in PLUNGE_RECORD_OWNED, unless its state
	// shows markers: the user may have listed the type because it cannot be read.
	if !markers.InFamily(state.Type) || r.stack.Owners().IsExemptedByUser(state.Type) && len(r.stack.Keys.MarkersOf(state)) == 0 {
		return nil
	}
	p, described, err := r.describeFor(ctx, state, state.Type)
	if err != nil || described.WhyNot != "" {
		return err
	}
	object.read = r.reader(p, state, described.Placement)
	if object.live, err = object.read(ctx); err != nil {
		return err
	}
	expected := r.stack.Owners().Expect(ownership, state.URN)
	object.Before, expected.Markers = object.live.markers(), object.live.markers()
	// Another owner's markers stay: it may have imported the object since a release that was cut short.
	if len(object.Before) == 0 || deletevet.OtherOwner(expected) != "" {
		object.After = object.Before
		return nil
	}
	_, err = object.live.retagging(ctx, nil)
	return err
}

// stageReleased stages the removal of each object's record. First it stores a note that the object was released, so that no
// later create of this stack takes the object over by its name.
func (r *Retag) stageReleased(ctx context.Context, objects []*retagTarget) error {
	for _, object := range objects {
		if err := released.Write(ctx, r.stack.Store, []released.Object{{MarkedAs: object.URN, ID: object.state.ID, Unmarked: true}}); err != nil {
			return err
		}
		r.stack.Ledger.Stage(r.stack.ResourceKey(object.URN), nil)
	}
	return nil
}

// planUnrecordedRelease plans `plunge release --id`, for an object that no record holds. The URN gives only its type.
func (r *Retag) planUnrecordedRelease(ctx context.Context) {
	urn := r.request.URN
	object := &retagTarget{MarkerChange: protocol.MarkerChange{URN: urn, ID: r.request.ID}}
	r.objects = []*retagTarget{object}
	if !markers.InFamily(urn.Type()) {
		object.skipped = owners.WhyNoFamily
		return
	}
	stored, unclear := r.chooseProvider(urn.Type())
	if object.obstacle = unclear; unclear != nil {
		return
	}
	if err := r.examineUnrecorded(ctx, object, stored); err != nil {
		object.obstacle = r.obstacleFor(object, err)
	}
}

// chooseProvider returns the state of the provider through which to reach an object with no record: the one that --provider
// names, or the stack's only one for the type's package if the flag is not given.
func (r *Retag) chooseProvider(resourceType tokens.Type) (*records.State, *obstacle) {
	pkg := markers.FamilyOf(resourceType).Package
	var candidates []*records.State
	var facts []string
	for _, reference := range slices.Sorted(maps.Keys(r.providers.known)) {
		if state := r.providers.known[reference]; string(state.Type.Name()) == pkg && !state.Delete {
			if state.URN == r.request.Provider {
				return state, nil
			}
			candidates = append(candidates, state)
			facts = append(facts, "or", r.stack.Advice().ReleaseCommand(r.request.URN, r.request.ID, markers.Tags{markers.StackKey: r.request.From}, state.URN))
		}
	}
	switch {
	case len(candidates) == 0:
		return nil, &obstacle{
			cause: "the stack has no record of a provider for " + pkg + ", by which to reach it",
			fix:   "Name a stack that has one, with --stack, and the markers' owner with --from. Or have this one record it: " + r.stack.Advice().Command("up", "--target <provider-urn>"),
		}
	case len(candidates) == 1 && r.request.Provider == "":
		return candidates[0], nil
	}
	facts[0] = "either"
	return nil, &obstacle{"--provider does not name one of the stack's providers for " + pkg, "Choose the one for the object's account and region.", facts}
}

// examineUnrecorded reads an object by its ID, through the provider whose state is stored, and checks that its markers may
// and can be taken off.
func (r *Retag) examineUnrecorded(ctx context.Context, object *retagTarget, stored *records.State) error {
	p, described, err := r.describeFor(ctx, stored, object.URN.Type())
	if object.skipped = described.WhyNot; err != nil || object.skipped != "" {
		return err
	}
	byID := &records.State{ResourceV3: apitype.ResourceV3{URN: object.URN, Type: object.URN.Type(), ID: resource.ID(object.ID)}}
	object.read = r.reader(p, byID, described.Placement)
	if object.live, err = object.read(ctx); err != nil {
		return err
	}
	object.Before = object.live.markers()
	if object.obstacle, err = r.stillHeld(ctx, object); err != nil || object.obstacle != nil {
		return err
	}
	switch {
	case len(object.Before) == 0:
		object.settled = true
	case !mayFree(object.Before, r.stack.Name, r.request.From), object.Before.OfStack(r.stack.Name.String()) && r.stack.Owners().InOtherStore(object.Before):
		object.obstacle = &obstacle{
			cause: "its marker names another owner", fix: "Release an object only if its owner is done with it: that owner can then no longer delete it.",
			facts: []string{"marker", object.Before.String(), "to unmark", r.stack.Advice().ReleaseCommand(object.URN, object.ID, object.Before, r.request.Provider)},
		}
	default:
		_, err = object.live.retagging(ctx, nil)
	}
	return err
}

// mayFree reports whether the markers name the stack that --from gives or, without that flag, this stack or no stack.
func mayFree(live markers.Tags, stack records.Stack, from string) bool {
	return live.Stack() == "" && from == "" || live.OfStack(cmp.Or(from, stack.String()))
}

// stillHeld returns an obstacle if a record holds the object after all. It looks in this stack, in the one that the markers
// name, and in one that the resource has been moved to. It cannot look in a stack that the markers give only as a digest.
func (r *Retag) stillHeld(ctx context.Context, object *retagTarget) (*obstacle, error) {
	resourceType, live := object.URN.Type(), object.live.ReadResponse
	holder := r.stack.Index().StateOfObject(resourceType, live.Id, live.Properties)
	note, err := released.Find(ctx, r.stack, resourceType, live.Id)
	if err != nil {
		return nil, err
	}
	candidates := []resource.URN{object.Before.Resource()}
	if note != nil {
		candidates = append(candidates, note.MovedTo)
	}
	for _, urn := range candidates {
		if holder != nil || urn == "" || recorded.StackOf(urn).Check() != nil || !r.stack.Store.Serves(recorded.StackOf(urn)) {
			continue
		}
		record, err := r.stack.Store.ReadRecord(ctx, recorded.StackOf(urn), records.KindResource, string(urn))
		if err != nil {
			return nil, err
		}
		if record != nil {
			holder = sameobject.Find(record.States, deletevet.Description{Type: resourceType, ID: live.Id, Outputs: live.Properties})
		}
	}
	if holder == nil {
		return nil, nil
	}
	return &obstacle{
		cause: fmt.Sprintf("stack %s has a record of it", recorded.StackOf(holder.URN)), fix: "Release it with its record.",
		facts: []string{"to release", advice.OwnersReleaseCommand(holder.URN)},
	}, nil
}

// claimUnrecorded locks the whole stack, since there is no record to claim and any live run may be about to write one. It
// then checks again that no record holds the object.
func (r *Retag) claimUnrecorded(ctx context.Context, object *retagTarget) error {
	if err := r.stack.TakeExclusive(ctx); err != nil {
		return err
	}
	var err error
	if object.obstacle, err = r.stillHeld(ctx, object); object.obstacle != nil {
		return r.Report().Refusal
	}
	return err
}

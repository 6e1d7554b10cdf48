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

func (r *Retag) planRelease(ctx context.Context) error {
	record, err := r.recordOf(refusal.ReleaseRefused, r.request.URN)
	if err != nil {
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

// keepsRecord says why a record cannot be dropped, or returns nil.
func (r *Retag) keepsRecord(record *records.Record) *obstacle {
	state := record.States[0]
	switch {
	case !state.Manages() || state.PendingReplacement:
		return &obstacle{"the stack manages no object for it", "There are no markers to take off. Drop its record.", []string{"to drop", r.stack.Advice().Drop(state.URN)}}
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
		command := r.stack.Advice().Drop(dependent.URN)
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
		fix: "Let go of those first, in that order. To keep them, take their references to it out of the program, and run `plunge up`.",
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

// dependentsOf lists what needs a resource, directly or not, each ahead of what it needs.
func (r *Retag) dependentsOf(urn resource.URN) (dependents []*records.State) {
	// The plan has seen that it is whole.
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

func (r *Retag) examineToRelease(ctx context.Context, object *retagTarget, ownership records.Ownership) error {
	state := object.state
	// A type that the user wants record-owned may be one that cannot be read.
	if !markers.InFamily(state.Type) || r.stack.Owners().IsListed(state.Type) && len(r.stack.Keys.MarkersOf(state)) == 0 {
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
	claim := r.stack.Owners().Expect(ownership, state.URN)
	object.Before, claim.Markers = object.live.markers(), object.live.markers()
	// Another owner's markers stay: it may have imported the object since a release that was cut short.
	if len(object.Before) == 0 || deletevet.OtherOwner(claim) != "" {
		object.After = object.Before
		return nil
	}
	_, err = object.live.retagging(ctx, nil)
	return err
}

// stageReleased notes the object first, so that no create of this stack's takes it for a free one.
func (r *Retag) stageReleased(ctx context.Context, objects []*retagTarget) error {
	for _, object := range objects {
		if err := released.Write(ctx, r.stack.Store, []released.Object{{MarkedAs: object.URN, ID: object.state.ID, Unmarked: true}}); err != nil {
			return err
		}
		r.stack.Ledger.Stage(r.stack.ResourceKey(object.URN), nil)
	}
	return nil
}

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
			facts = append(facts, "or", r.stack.Advice().Free(r.request.URN, r.request.ID, markers.Tags{markers.StackKey: r.request.From}, state.URN))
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
			cause: "its marker names another owner", fix: "Free an object only if its owner is done with it: that owner can then no longer delete it.",
			facts: []string{"marker", object.Before.String(), "to free", r.stack.Advice().Free(object.URN, object.ID, object.Before, r.request.Provider)},
		}
	default:
		_, err = object.live.retagging(ctx, nil)
	}
	return err
}

// mayFree reports whether markers are those of the owner that the user has named, who is by default the stack itself.
func mayFree(live markers.Tags, stack records.Stack, from string) bool {
	return live.Stack() == "" && from == "" || live.OfStack(cmp.Or(from, stack.String()))
}

// stillHeld looks for a record of the object: in this stack, in the one that its markers name, and in one that it has moved to.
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
		facts: []string{"to release", advice.ReleaseByOwner(holder.URN)},
	}, nil
}

// claimUnrecorded takes the whole stack, since there is no record to claim, and any live run may be about to write one.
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

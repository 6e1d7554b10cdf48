package liveops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file is `plunge claim`: it writes a stack's markers on the objects that its records hold.

// planClaim plans the markers of the resource that the request names, or of all the stack's resources. It includes old
// objects that await their delete, and leaves out the old record of a rename that has reached its new one.
func (r *Retag) planClaim(ctx context.Context) error {
	if r.stack.Store.Settings.NoMarkers {
		return refusal.New(refusal.ClaimRefused, "PLUNGE_MARKERS is false, so no markers are written").WithFix("Unset it, and run the command again.")
	}
	index := r.stack.Index()
	urns := slices.Sorted(maps.Keys(index.Records))
	if r.only != nil {
		urns = slices.DeleteFunc(urns, func(urn resource.URN) bool { return !r.only[urn] })
	}
	if urn := r.request.URN; urn != "" {
		if _, err := r.recordOf(refusal.ClaimRefused, urn); err != nil {
			return err
		}
		urns = []resource.URN{urn}
	}
	for _, urn := range urns {
		record := index.Records[urn]
		for _, state := range record.States {
			if state.Manages() && !state.PendingReplacement && !record.HasMovedTo(index.Records[record.MovedTo]) {
				r.objects = append(r.objects, &retagTarget{MarkerChange: protocol.MarkerChange{URN: urn, ID: string(state.ID)}, state: state})
			}
		}
	}
	if len(r.objects) == 0 && r.request.URN != "" {
		r.objects = []*retagTarget{{MarkerChange: protocol.MarkerChange{URN: r.request.URN}, skipped: "the stack manages no object for it"}}
		return nil
	}
	r.skipSharers()
	parallel.Each(provider.ParallelReads, r.objects, func(object *retagTarget) {
		if object.skipped != "" {
			return
		}
		err := r.examineToClaim(ctx, object, index.Ownership(object.URN))
		if errors.Is(err, errGone) && r.request.URN == "" {
			object.skipped = err.Error()
		} else if err != nil {
			object.obstacle = r.obstacleFor(object, err)
		}
	})
	return nil
}

// skipSharers skips each target whose object is also that of an earlier target, since markers can name only one resource.
func (r *Retag) skipSharers() {
	compared := func(object *retagTarget) deletevet.Description {
		return r.stack.Keys.Describe(object.state, r.providers.known[records.Reference(object.state.Provider)])
	}
	byID := map[string][]*retagTarget{}
	for _, object := range r.objects {
		if !markers.InFamily(object.state.Type) {
			continue
		}
		id := object.state.CanonicalID()
		for _, earlier := range byID[id] {
			if object.skipped == "" && deletevet.Compare(compared(earlier), compared(object)) >= deletevet.SameIDAndPlace {
				object.skipped = "its object is also that of " + string(earlier.URN)
			}
		}
		byID[id] = append(byID[id], object)
	}
}

// examineToClaim reads one object and decides what `plunge claim` does with it. It sets the markers before and after, or
// else notes that the object is settled, skipped or refused. It changes nothing in the cloud or the store.
func (r *Retag) examineToClaim(ctx context.Context, object *retagTarget, ownership records.Ownership) error {
	state := object.state
	if classified, certain := r.stack.Owners().Classify(state); certain {
		object.skipped = classified.Why
		return nil
	}
	if r.stack.Owners().IsForeign(state.URN) {
		object.obstacle = &obstacle{cause: "its URN is another stack's", fix: "Give it this stack's with `plunge state rename` or `plunge state move` first."}
		return nil
	}
	p, described, err := r.describeFor(ctx, state, state.Type)
	if described = owners.DescribeObject(described, state); err != nil || described.WhyNot != "" {
		// The object takes no markers. Its record is to say so if that had not been checked yet, or if it relies on markers
		// that mean nothing on this object.
		if object.skipped = described.WhyNot; err == nil && (ownership.Unchecked && ownership.By == records.ByRecord || ownership.By == records.ByMarker && described.IgnoresMarkers) {
			object.unmarked = &records.Ownership{By: records.ByRecord, Why: object.skipped}
		}
		return err
	}
	// This object has lost the markers that it was sent before. Try again only if the user names it.
	if ownership.DropsMarkers && r.request.URN == "" {
		object.skipped = ownership.Why
		return nil
	}
	described.Placement.Raw = described.Placement.Raw || r.stack.Store.Settings.RawMarkers
	object.read = r.reader(p, state, described.Placement)
	if object.live, err = object.read(ctx); err != nil {
		return err
	}
	object.Before = object.live.markers()
	object.After, object.skipped = markers.FamilyOf(state.Type).For(state.URN, r.stack.Store.ID(), described.Placement, object.live.Inputs, p.Config())
	expected := r.stack.Owners().Expect(ownership, state.URN)
	expected.Markers = object.Before
	// owned is true if the object's present markers would already let this resource delete it.
	owned := deletevet.Judge(expected).Action == deletevet.Delete
	switch why := deletevet.OtherOwner(expected); {
	case object.skipped != "" && !owned && (ownership.Unchecked || ownership.By == records.ByMarker):
		// The markers do not fit on the object. Skipping it would hide that it cannot be deleted until its record says that
		// it takes none.
		object.obstacle = &obstacle{cause: object.skipped, fix: "An update records that the object cannot be marked, after which it can be deleted: " + r.stack.Advice().Command("up")}
		return nil
	case object.skipped != "":
		return nil
	case why != "" && !r.isToldToTake(expected):
		object.obstacle = &obstacle{
			cause: why, fix: "Take an object only if its owner is done with it: that owner can then neither update nor delete it.",
			facts: []string{"marker", object.Before.String(), "to take", r.stack.Advice().ClaimCommand(state.URN, object.Before)},
		}
		return nil
	case described.Placement.Resubmits && why == "" && !owned:
		// An update of this type's tags has side effects, such as a restart, so the object stays unmarked until the program
		// asks for an update.
		object.After, object.unmarked = object.Before, owners.AwaitingUpdate()
		// A record that relies on markers which are gone has to change, or the object could never be deleted.
		if ownership.By != records.ByMarker {
			object.skipped = object.unmarked.Why
		}
		return nil
	case object.Before.NamesResource(state.URN):
		// The markers already name the resource, perhaps in another spelling. Keep that, and set only the store's marker.
		object.After = object.Before.WithStore(object.After.Store())
	}
	if !maps.Equal(object.Before, object.After) {
		// Check that the provider can change the markers in place. That decides it, unless the object is already this
		// resource's and the change would replace it or have side effects.
		if !owned || !described.Placement.Resubmits {
			if _, err = object.live.retagging(ctx, object.After); !owned || !errors.Is(err, errWouldReplace) {
				return err
			}
		}
		// In that case the object keeps the markers that it has. If they name a former URN, the record lists that already,
		// and there is nothing to do unless it also has to list their store.
		object.After = object.Before
		if !object.Before.NamesResource(state.URN) && !r.isTakingFromStore(object.Before, ownership) {
			object.settled = true
			return nil
		}
	}
	// The markers stay as they are. The object is settled only if its record needs no change either.
	object.settled = ownership.By == records.ByMarker && len(ownership.Formerly) == 0 && ownership.ImportedAs == "" &&
		maps.Equal(r.stack.Keys.MarkersOf(state), object.Before) && !r.isTakingFromStore(object.Before, ownership)
	return nil
}

// isToldToTake reports whether --from names the other owner of an object. --from is not enough for a stack of this name in
// another store. That takes --take-from-store, with which the object does not count as another's.
func (r *Retag) isToldToTake(object deletevet.Object) bool {
	return isFrom(object.Markers, r.request.From) && (!object.InOtherStore() || !object.Markers.OfStack(object.Stack))
}

// isTakingFromStore reports whether markers name another store that the record does not list yet. It is called for markers
// that have been accepted, so --take-from-store has named that store.
func (r *Retag) isTakingFromStore(live markers.Tags, ownership records.Ownership) bool {
	return live.Store() != "" && live.Store() != r.stack.Store.ID() && !slices.Contains(ownership.FormerStores, live.Store())
}

// keepPlannedStoreID writes the store's ID, if none is stored yet, before it is put on any object. It refuses if another run
// has stored a different one, since the planned markers then have the wrong ID.
func (r *Retag) keepPlannedStoreID(ctx context.Context) error {
	planned := r.stack.Store.ID()
	if err := r.stack.Store.SaveID(ctx); err != nil || r.stack.Store.ID() == planned {
		return err
	}
	return refusal.New(refusal.RecordConflict, "another run has just given the store its ID").WithFix("Run the command again.")
}

// isFrom reports whether from, the value of --from, is the stack that the markers name.
func isFrom(tags markers.Tags, from string) bool { return from != "" && tags.OfStack(from) }

// stageRecordOwned stages, for each object that gets no markers, a record that says why, as an update would. The object is
// then record-owned, and no longer counts as not yet marked.
func (r *Retag) stageRecordOwned() {
	for _, object := range r.objects {
		if object.unmarked != nil {
			key := r.stack.ResourceKey(object.URN)
			record := *r.stack.Ledger.Next(key)
			object.unmarked.Autoname, record.Ownership = record.Ownership.Autoname, object.unmarked
			r.stack.Ledger.Stage(key, &record)
		}
	}
}

// stageClaimed stages each object's record as an update that marked the object would have left it.
func (r *Retag) stageClaimed(ctx context.Context, objects []*retagTarget) error {
	for _, object := range objects {
		key := r.stack.ResourceKey(object.URN)
		record := *r.stack.Ledger.Next(key)
		state, err := r.marked(ctx, object)
		if err != nil {
			return fmt.Errorf("%s: %w", object.URN, err)
		}
		record.States = slices.Clone(record.States)
		record.States[slices.Index(record.States, object.state)] = state
		ownership := cmp.Or(object.unmarked, owners.Marked(object.live.placement))
		ownership.Autoname, ownership.FormerStores = record.Ownership.Autoname, r.stack.Owners().FormerStores(record.Ownership.FormerStores, record.States, r.stack.Keys.MarkersOf)
		// The former URNs have to stay for as long as any of the record's objects may still be marked with one.
		if !owners.MarkersOf(r.stack.Keys.MarkersOf).AllName(object.URN, record.States) {
			ownership.Formerly, ownership.ImportedAs = record.Ownership.Formerly, record.Ownership.ImportedAs
		}
		record.Ownership = ownership
		r.stack.Ledger.Stage(key, &record)
		r.stack.Ledger.StageResult(key)
	}
	return nil
}

// marked returns the state to store for an object after the claim. It has the live outputs. Its inputs stay the program's,
// with the markers added unless the object gets none.
func (r *Retag) marked(ctx context.Context, object *retagTarget) (*records.State, error) {
	state := *object.state
	inputs, err := r.stack.Keys.WithSecrets(state.Inputs)
	if err != nil {
		return nil, err
	}
	if object.unmarked == nil {
		object.live.placement.Write(inputs, object.After)
	}
	r.stack.Store.Report.Secrets.MakeSecret(ctx, object.live.Properties, state.Outputs)
	var inputsErr, outputsErr error
	state.Inputs, inputsErr = r.stack.Keys.ToStore(ctx, state.Inputs, inputs, nil)
	state.Outputs, outputsErr = r.stack.Keys.ToStore(ctx, state.Outputs, object.live.Properties, state.AdditionalSecretOutputs)
	state.Modified = new(time.Now().UTC())
	return &state, cmp.Or(inputsErr, outputsErr)
}

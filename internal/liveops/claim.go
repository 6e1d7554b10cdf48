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

func (r *Retag) planClaim(ctx context.Context) error {
	if r.stack.Store.Settings.NoMarkers {
		return refusal.New(refusal.ClaimRefused, "PLUNGE_MARKERS is false, so no markers are written").WithFix("Unset it, and run the command again.")
	}
	index := r.stack.Index()
	urns := slices.Sorted(maps.Keys(index.Records))
	if urn := r.request.URN; urn != "" {
		if _, err := r.recordOf(refusal.ClaimRefused, urn); err != nil {
			return err
		}
		urns = []resource.URN{urn}
	}
	for _, urn := range urns {
		for _, state := range index.Records[urn].States {
			if state.Manages() && !state.PendingReplacement && index.Current(index.Records[urn].MovedTo) == nil {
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

// skipSharers leaves an object that several states hold to the first, since it has room for one owner.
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
		if object.skipped = described.WhyNot; err == nil && (ownership.Unchecked && ownership.By == records.ByRecord || ownership.By == records.ByMarker && described.IgnoresMarkers) {
			object.unmarked = &records.Ownership{By: records.ByRecord, Why: object.skipped}
		}
		return err
	}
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
	claim := r.stack.Owners().Expect(ownership, state.URN)
	claim.Markers = object.Before
	owned := deletevet.Judge(claim).Action == deletevet.Delete
	switch why := deletevet.OtherOwner(claim); {
	case object.skipped != "" && !owned && (ownership.Unchecked || ownership.By == records.ByMarker):
		// Until its record says that it takes none, its delete is refused.
		object.obstacle = &obstacle{cause: object.skipped, fix: "An update makes such an object record-owned: " + r.stack.Advice().Command("up")}
		return nil
	case object.skipped != "":
		return nil
	case why != "" && !r.isToldToTake(claim):
		object.obstacle = &obstacle{
			cause: why, fix: "Take an object only if its owner is done with it: that owner can then neither update nor delete it.",
			facts: []string{"marker", object.Before.String(), "to take", r.stack.Advice().Take(state.URN, object.Before)},
		}
		return nil
	case described.Placement.Resubmits && why == "" && !owned:
		object.After, object.unmarked = object.Before, owners.AwaitingUpdate()
		// A record that relies on markers which are gone has to change, or the object could never be deleted.
		if ownership.By != records.ByMarker {
			object.skipped = object.unmarked.Why
		}
		return nil
	case object.Before.Name(state.URN):
		// Its other markers keep their spelling.
		object.After = object.Before.WithStore(object.After.Store())
	}
	if !maps.Equal(object.Before, object.After) {
		if !owned || !described.Placement.Resubmits {
			if _, err = object.live.retagging(ctx, object.After); !owned || !errors.Is(err, errWouldReplace) {
				return err
			}
		}
		// Such an object keeps the markers that it was made with. Its record lists their name, and has to list their store.
		object.After = object.Before
		if !object.Before.Name(state.URN) && !r.isTakingFromStore(object.Before, ownership) {
			object.settled = true
			return nil
		}
	}
	object.settled = ownership.By == records.ByMarker && len(ownership.Formerly) == 0 && ownership.ImportedAs == "" &&
		maps.Equal(r.stack.Keys.MarkersOf(state), object.Before) && !r.isTakingFromStore(object.Before, ownership)
	return nil
}

// isToldToTake reports whether the user has named the owner of an object that is another's.
func (r *Retag) isToldToTake(object deletevet.Object) bool {
	return isFrom(object.Markers, r.request.From) && (!object.InOtherStore() || !object.Markers.OfStack(object.Stack))
}

// isTakingFromStore reports whether only this command's --take-from-store makes those markers the stack's own.
func (r *Retag) isTakingFromStore(live markers.Tags, ownership records.Ownership) bool {
	return live.Store() != "" && live.Store() != r.stack.Store.ID() && !slices.Contains(ownership.FormerStores, live.Store())
}

// keepPlannedStoreID stores the ID that the planned markers have.
func (r *Retag) keepPlannedStoreID(ctx context.Context) error {
	planned := r.stack.Store.ID()
	if err := r.stack.Store.KeepID(ctx); err != nil || r.stack.Store.ID() == planned {
		return err
	}
	return refusal.New(refusal.RecordConflict, "another run has just given the store its ID").WithFix("Nothing was changed. Run the command again.")
}

// isFrom reports whether the user has named the owner that markers name.
func isFrom(tags markers.Tags, from string) bool { return from != "" && tags.OfStack(from) }

// stageRecordOwned notes why a type takes no markers, as an update would. Its records then no longer pass for unmarked.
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

// stageClaimed gives each record what an update that marked its object would have left.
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
		if !owners.MarkersOf(r.stack.Keys.MarkersOf).AllName(object.URN, record.States) {
			ownership.Formerly, ownership.ImportedAs = record.Ownership.Formerly, record.Ownership.ImportedAs
		}
		record.Ownership = ownership
		r.stack.Ledger.Stage(key, &record)
		r.stack.Ledger.StageResult(key)
	}
	return nil
}

// marked is an object's state with its live outputs. Its inputs stay the program's, with the markers added.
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

package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file is `plunge claim`: it writes a stack's markers on the objects that its records hold.

func (r *Retag) planClaim(ctx context.Context) error {
	if r.session.settings.NoMarkers {
		return refusal.New(refusal.ClaimRefused, "PLUNGE_MARKERS is false, so no markers are written").WithFix("Unset it, and run the command again.")
	}
	holds := r.holdings()
	urns := slices.Sorted(maps.Keys(holds.records))
	if urn := r.request.URN; urn != "" {
		if _, err := r.recordOf(refusal.ClaimRefused, urn); err != nil {
			return err
		}
		urns = []resource.URN{urn}
	}
	for _, urn := range urns {
		for _, state := range holds.records[urn].States {
			if state.Manages() && !state.PendingReplacement && holds.current(holds.records[urn].MovedTo) == nil {
				r.objects = append(r.objects, &retagTarget{MarkerChange: protocol.MarkerChange{URN: urn, ID: string(state.ID)}, state: state})
			}
		}
	}
	if len(r.objects) == 0 && r.request.URN != "" {
		r.objects = []*retagTarget{{MarkerChange: protocol.MarkerChange{URN: r.request.URN}, skipped: "the stack manages no object for it"}}
		return nil
	}
	r.skipSharers()
	inParallel(r.objects, func(object *retagTarget) {
		if object.skipped != "" {
			return
		}
		err := r.examineToClaim(ctx, object, holds.ownership(object.URN))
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
	describe := func(object *retagTarget) deletevet.Description {
		return r.description(managed{object.state, r.known[records.Reference(object.state.Provider)]})
	}
	byID := map[string][]*retagTarget{}
	for _, object := range r.objects {
		if !markers.InFamily(object.state.Type) {
			continue
		}
		id := object.state.CanonicalID()
		for _, earlier := range byID[id] {
			if object.skipped == "" && deletevet.Compare(describe(earlier), describe(object)) >= deletevet.SameIDAndPlace {
				object.skipped = "its object is also that of " + string(earlier.URN)
			}
		}
		byID[id] = append(byID[id], object)
	}
}

func (r *Retag) examineToClaim(ctx context.Context, object *retagTarget, ownership records.Ownership) error {
	state := object.state
	if classified, certain := r.session.classify(state); certain {
		object.skipped = classified.Why
		return nil
	}
	if r.isForeign(state.URN) {
		object.obstacle = &obstacle{cause: "its URN is another stack's", fix: "Give it this stack's with `plunge state rename` or `plunge state move` first."}
		return nil
	}
	p, described, err := r.describeFor(ctx, state, state.Type)
	if described = describeObject(described, state); err != nil || described.WhyNot != "" {
		if object.skipped = described.WhyNot; err == nil && (ownership.Unchecked && ownership.By == records.ByRecord || ownership.By == records.ByMarker && described.IgnoresMarkers) {
			object.unmarked = &records.Ownership{By: records.ByRecord, Why: object.skipped}
		}
		return err
	}
	if ownership.DropsMarkers && r.request.URN == "" {
		object.skipped = ownership.Why
		return nil
	}
	described.Placement.Raw = described.Placement.Raw || r.session.settings.RawMarkers
	object.read = r.reader(p, state, described.Placement)
	if object.live, err = object.read(ctx); err != nil {
		return err
	}
	object.Before = object.live.markers()
	object.After, object.skipped = markers.FamilyOf(state.Type).For(state.URN, r.session.storeID(), described.Placement, object.live.Inputs, p.config())
	claim := r.claimTo(ownership, state.URN)
	claim.Markers = object.Before
	owned := deletevet.Judge(claim).Action == deletevet.Delete
	switch why := deletevet.OtherOwner(claim); {
	case object.skipped != "" && !owned && (ownership.Unchecked || ownership.By == records.ByMarker):
		// Until its record says that it takes none, its delete is refused.
		object.obstacle = &obstacle{cause: object.skipped, fix: "An update makes such an object record-owned: " + r.command("up")}
		return nil
	case object.skipped != "":
		return nil
	case why != "" && !r.isToldToTake(claim):
		object.obstacle = &obstacle{
			cause: why, fix: "Take an object only if its owner is done with it: that owner can then neither update nor delete it.",
			facts: []string{"marker", object.Before.String(), "to take", r.takeCommand(state.URN, object.Before)},
		}
		return nil
	case described.Placement.Resubmits && why == "" && !owned:
		object.After, object.unmarked = object.Before, new(ownershipAwaitingUpdate)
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
		maps.Equal(r.markersOf(state), object.Before) && !r.isTakingFromStore(object.Before, ownership)
	return nil
}

// isToldToTake reports whether the user has named the owner of an object that is another's.
func (r *Retag) isToldToTake(object deletevet.Object) bool {
	return isFrom(object.Markers, r.request.From) && (!object.InOtherStore() || !object.Markers.OfStack(object.Stack))
}

// isTakingFromStore reports whether only this command's --take-from-store makes those markers the stack's own.
func (r *Retag) isTakingFromStore(live markers.Tags, ownership records.Ownership) bool {
	return live.Store() != "" && live.Store() != r.session.storeID() && !slices.Contains(ownership.FormerStores, live.Store())
}

// keepPlannedStoreID stores the ID that the planned markers have.
func (r *Retag) keepPlannedStoreID(ctx context.Context) error {
	planned := r.session.storeID()
	if err := r.session.keepStoreID(ctx); err != nil || r.session.storeID() == planned {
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
			key := r.resourceKey(object.URN)
			record := *r.ledger.Next(key)
			object.unmarked.Autoname, record.Ownership = record.Ownership.Autoname, object.unmarked
			r.ledger.Stage(key, &record)
		}
	}
}

// stageClaimed gives each record what an update that marked its object would have left.
func (r *Retag) stageClaimed(ctx context.Context, objects []*retagTarget) error {
	for _, object := range objects {
		key := r.resourceKey(object.URN)
		record := *r.ledger.Next(key)
		state, err := r.marked(ctx, object)
		if err != nil {
			return fmt.Errorf("%s: %w", object.URN, err)
		}
		record.States = slices.Clone(record.States)
		record.States[slices.Index(record.States, object.state)] = state
		ownership := cmp.Or(object.unmarked, markedOwnership(object.live.placement))
		ownership.Autoname, ownership.FormerStores = record.Ownership.Autoname, r.formerStores(record.Ownership.FormerStores, record.States)
		if !r.allNamed(object.URN, record.States) {
			ownership.Formerly, ownership.ImportedAs = record.Ownership.Formerly, record.Ownership.ImportedAs
		}
		record.Ownership = ownership
		r.ledger.Stage(key, &record)
		r.ledger.StageResult(key)
	}
	return nil
}

// marked is an object's state with its live outputs. Its inputs stay the program's, with the markers added.
func (r *Retag) marked(ctx context.Context, object *retagTarget) (*records.State, error) {
	state := *object.state
	inputs, err := r.withSecrets(state.Inputs)
	if err != nil {
		return nil, err
	}
	if object.unmarked == nil {
		object.live.placement.Write(inputs, object.After)
	}
	r.session.concealNew(ctx, object.live.Properties, state.Outputs)
	var inputsErr, outputsErr error
	state.Inputs, inputsErr = r.toStore(ctx, state.Inputs, inputs, nil)
	state.Outputs, outputsErr = r.toStore(ctx, state.Outputs, object.live.Properties, state.AdditionalSecretOutputs)
	state.Modified = new(time.Now().UTC())
	return &state, cmp.Or(inputsErr, outputsErr)
}

// toStore encrypts a provider's properties. One that is as it was stored keeps that form, which has its assets' contents.
func (o *openStack) toStore(ctx context.Context, stored map[string]any, now *structpb.Struct, secret []resource.PropertyKey) (map[string]any, error) {
	before, err := o.withSecrets(stored)
	if err != nil {
		return nil, err
	}
	properties, err := plugin.UnmarshalProperties(now, plugin.MarshalOptions{KeepSecrets: true, KeepResources: true, RejectUnknowns: true})
	if err != nil {
		return nil, err
	}
	next := map[string]any{}
	for key, value := range properties {
		if name := string(key); proto.Equal(before.Fields[name], now.Fields[name]) {
			next[name] = stored[name]
			delete(properties, key)
		} else if slices.Contains(secret, key) && !value.IsSecret() {
			properties[key] = resource.MakeSecret(value)
		}
	}
	changed, err := stack.SerializeProperties(ctx, properties, o.keys, false)
	if err != nil {
		return nil, err
	}
	// A record holds plain JSON values, and no types of Pulumi's.
	body, err := json.Marshal(changed)
	if err != nil {
		return nil, err
	}
	return next, json.Unmarshal(body, &next)
}

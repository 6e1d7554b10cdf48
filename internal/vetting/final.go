package vetting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// ChangedRecords has the resource records that other runs have written since this one read the stack. A record that they have
// removed has a nil entry.
type ChangedRecords = map[resource.URN]*records.Record

// Final is the last check before a provider's Delete, and before a create binds an object. It is safe for concurrent use.
type Final struct {
	Update *steps.Update
	// ChangedByOthers returns all the records that other runs have changed. Its answer may be a few seconds old.
	ChangedByOthers func(context.Context) (ChangedRecords, error)

	// stayingReads caches the answers of [Final.readStaying].
	stayingReads parallel.Map[*records.State, *rpc.ReadResponse]
}

// MayDelete reports whether the engine's Delete call is to be passed on to the provider p. False with no error means that the object is
// gone, or that another state holds it. The caller then tells the engine that the delete has succeeded, so that only the state is dropped.
//
// It refuses any delete that [Early.Approve] has not approved for that provider, URN and ID.
func (f *Final) MayDelete(ctx context.Context, p *provider.Instance, urn resource.URN, id resource.ID) (bool, error) {
	u := f.Update
	approved := u.Table.Object(recorded.Key{ProviderID: p.ID(), URN: urn, ID: id}).Approved
	switch {
	case approved == nil:
		return false, refusal.New(refusal.DeleteRefused, "the engine asked for a delete that it had not announced").
			About(string(urn), "id", string(id)).
			WithFix("Nothing was deleted. Please report this, with the version of Pulumi.")
	case u.Table.IsRecreated(approved.Going.State):
		// The refresh found the object gone, and the run creates it again. The new one may have the same ID, and must not be deleted.
		u.Log.Debug("skipped a delete, since the object was gone and has been created again", "urn", urn)
		return false, nil
	case approved.Vetted != nil:
		return f.vetAgain(ctx, p, approved, *approved.Vetted)
	case u.Settings.NoMarkers:
		return true, nil
	}
	// The object was not vetted, since it was expected to go with the resource in its deletedWith option. The engine has called
	// its provider after all, so it is vetted now.
	if approved.Unvetted != nil {
		c := *approved.Unvetted
		c.Provider, c.Connect = p, p.Client
		var staying []journal.Listed
		for _, other := range approved.Staying {
			staying = append(staying, journal.Listed{State: other.State})
		}
		if err := judgeAll(ctx, u, []*steps.DeleteCandidate{&c}, func() []journal.Listed { return staying }, nil); err != nil {
			return false, err
		}
	}
	vetted := u.Table.ObjectOf(approved.Going.State).Vetted
	if vetted == nil {
		return false, fmt.Errorf("the delete of %s could not be vetted, and was not made; run the command again", urn)
	}
	return f.vetAgain(ctx, p, approved, *vetted)
}

// vetAgain judges, on fresh facts, a candidate that has passed before. It checks that the run still holds its lease on the records, that
// no other state has the same object, and that the markers still allow the delete. The markers are read last, so that no wait for the
// store comes between that read and the verdict.
func (f *Final) vetAgain(ctx context.Context, p *provider.Instance, approved *steps.ApprovedDelete, c steps.DeleteCandidate) (mayDelete bool, _ error) {
	u, state := f.Update, approved.Going.State
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return false, err
	}
	changed, err := f.ChangedByOthers(ctx)
	if err != nil {
		return false, err
	}
	// A state whose record another run has removed no longer holds its object.
	staying := slices.DeleteFunc(slices.Clone(approved.Staying), func(other steps.Managed) bool {
		record, isChanged := changed[other.State.URN]
		return isChanged && record == nil
	})
	leaveTo := func(sharer *records.State) (bool, error) {
		u.Log.Debug("skipped a delete, since a state that stays has the same object", "urn", state.URN, "heldBy", sharer.URN)
		u.Report.Warn("%s was not deleted with the old state of %s, since %s still has it. "+
			"If the resource was renamed, an alias says so.", state.ID, state.URN, sharer.URN)
		return false, nil
	}
	if c.Sharer != nil {
		return leaveTo(c.Sharer)
	}
	if sharer := f.findSharer(ctx, p, approved.Going, staying); sharer != nil {
		return leaveTo(sharer)
	}
	if sharer := f.findSharer(ctx, p, approved.Going, recordedByOthers(changed, u.Start, state)); sharer != nil {
		return false, refusal.New(refusal.RecordConflict, "another run has recorded an object that this run was about to delete").
			About(string(state.URN), "id", string(state.ID), "also in", string(sharer.URN)).
			WithFix("The object was not deleted. Run the command again, which starts from the records as they are now.")
	}

	// An object that was excused for having no markers is read again too, since another owner may have marked it by now.
	// A read of the last few seconds is not repeated, unless a state with the same ID stays. That resource's create, in this very
	// run, may have written its own markers on the object since.
	if c.NeedsMarkers && (!isStillKnown(u, c.ReadAt) || len(staying) > 0) {
		c.Connect, c.Object.RecordOwned = p.Client, false
		readMarkers(ctx, u, &c)
		c.Object.RecordOwned = owners.IsExcused(c.State, c.Ownership, c.Object, describerOf(ctx, &c))
	}
	verdict := deletevet.Judge(c.Object)
	logVerdict(u, "vetted a delete again, just before the call", &c, verdict)
	// If the markers now name a resource that stays and has the same ID, the object is that resource's.
	for _, other := range staying {
		if verdict.Action == deletevet.Refuse && !c.Object.InOtherStore() && c.Object.Markers.NamesResource(other.State.URN) {
			return leaveTo(other.State)
		}
	}
	switch verdict.Action {
	case deletevet.Delete:
		return true, nil
	case deletevet.Forget:
		u.Report.Warn("%s was not found, so only the record of %s was dropped. If it exists, the credentials or the region are wrong. "+
			"Mend those, and take it back with: %s", state.ID, state.URN, u.Advice().ImportCommand(state.URN, string(state.ID)))
		return false, nil
	default:
		refused := refusal.New(refusal.DeleteRefused, "just before its delete, stack %s could no longer show an object to be its own", u.Stack.Name)
		addToRefusal(u, refused, &c, verdict)
		return false, refused.WithFix("It was not deleted. %s\n%s", strings.Join(adviceFor(u.Advice(), c.State.Type, c.Object), "\n"), droppingAdvice)
	}
}

// isStillKnown reports whether markers that were read at that time need not be read again before a provider call.
func isStillKnown(u *steps.Update, readAt time.Time) bool {
	return provider.IsFresh(readAt) && !u.Stack.Ledger.HasMetOthersSince(readAt)
}

// CheckUnrecorded refuses to bind an object to the resource with that URN if another run has the object in a record. This run can have
// missed both records of a resource that was being renamed as it read the stack, since a listing is not atomic.
func (f *Final) CheckUnrecorded(ctx context.Context, urn resource.URN, id string) error {
	changed, err := f.ChangedByOthers(ctx)
	for holder, record := range changed {
		if record != nil && holder.Type() == urn.Type() && recorded.HoldsID(record, resource.ID(id)) {
			return refusal.New(refusal.RecordConflict, "another run has recorded an object that this run was about to bind").
				About(string(urn), "id", id, "also in", string(holder)).
				WithFix("The object was not changed. Run the command again, which starts from the records as they are now.")
		}
	}
	return err
}

// recordedByOthers picks, from the records that other runs have changed, the live states and the imports in progress that have the
// ID of the state to be deleted. start has the records as this run first read them, for the providers that have not changed.
func recordedByOthers(changed ChangedRecords, start recorded.Index, going *records.State) (found []steps.Managed) {
	for _, record := range changed {
		if record == nil {
			continue
		}
		states := slices.Clone(record.States)
		for _, operation := range record.Pending {
			if operation.Type == recorded.Importing {
				imported := *operation.Resource
				imported.ID = cmp.Or(imported.ID, imported.ImportID)
				states = append(states, &imported)
			}
		}
		for _, state := range states {
			if recorded.IsLive(state) && state.CanonicalID() == going.CanonicalID() {
				urn, _ := state.ProviderURN()
				found = append(found, withProviderAmong(state, cmp.Or(changed[urn], start.Records[urn], &records.Record{}).States))
			}
		}
	}
	return found
}

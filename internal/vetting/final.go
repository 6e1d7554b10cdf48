package vetting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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

// ChangedRecords has the resource records that other runs have written since this one read the stack. One that they have removed is nil.
type ChangedRecords = map[resource.URN]*records.Record

// Final is the last check before a provider's Delete. It is safe for concurrent use.
type Final struct {
	Update *steps.Update
	// ChangedByOthers returns what other runs had changed no more than a few seconds ago.
	ChangedByOthers func(context.Context) (ChangedRecords, error)

	// stayingReads holds the reads of the states that stay, and have the ID of one that goes.
	stayingReads parallel.Map[*records.State, *rpc.ReadResponse]
}

// MayDelete reports whether the engine's Delete is to be passed on to the provider. If not, and there is no error, the engine is told that
// it has succeeded, and so drops only the state. It refuses any delete that has not been approved for that provider and ID.
func (f *Final) MayDelete(ctx context.Context, p *provider.Instance, urn resource.URN, id resource.ID) (bool, error) {
	u := f.Update
	approved := u.Table.Object(recorded.Key{ProviderID: p.ID(), URN: urn, ID: id}).Approved
	switch {
	case approved == nil:
		return false, refusal.New(refusal.DeleteRefused, "the engine asked for a delete that it had not announced").
			About(string(urn), "id", string(id)).
			WithFix("Nothing was deleted. Please report this, with the version of Pulumi.")
	case u.Table.IsRecreated(approved.Going.State):
		// The object was gone already, and its replacement may have its ID.
		u.Log.Debug("skipped a delete, since the object was gone and has been created again", "urn", urn)
		return false, nil
	case approved.Vetted != nil:
		return f.vetAgain(ctx, p, approved, *approved.Vetted)
	case u.Settings.NoMarkers:
		return true, nil
	}
	// The object was expected to go with its deletedWith, but that stays, and so the engine calls the provider after all.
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

// vetAgain judges a candidate on fresh facts. Whatever may have to wait for the store comes first, and the markers are read last.
func (f *Final) vetAgain(ctx context.Context, p *provider.Instance, approved *steps.ApprovedDelete, c steps.DeleteCandidate) (mayDelete bool, _ error) {
	u, state := f.Update, approved.Going.State
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return false, err
	}
	changed, err := f.ChangedByOthers(ctx)
	if err != nil {
		return false, err
	}
	staying := slices.DeleteFunc(slices.Clone(approved.Staying), func(other steps.Managed) bool {
		record, isChanged := changed[other.State.URN]
		return isChanged && record == nil
	})
	leaveTo := func(sharer *records.State) (bool, error) {
		u.Log.Debug("skipped a delete, since a state that stays has the same object", "urn", state.URN, "heldBy", sharer.URN)
		u.Report.Warn("%s was not deleted with the old state of %s, since %s still holds it. "+
			"If the resource was renamed, an alias says so.", state.ID, state.URN, sharer.URN)
		return false, nil
	}
	if c.Sharer != nil {
		return leaveTo(c.Sharer)
	}
	if sharer := f.sharer(ctx, p, approved.Going, staying); sharer != nil {
		return leaveTo(sharer)
	}
	if sharer := f.sharer(ctx, p, approved.Going, recordedByOthers(changed, u.Start, state)); sharer != nil {
		return false, refusal.New(refusal.RecordConflict, "another run has recorded an object that this run was about to delete").
			About(string(state.URN), "id", string(state.ID), "held by", string(sharer.URN)).
			WithFix("The object was not deleted. Run the command again, which starts from the records as they are now.")
	}

	// An object that is allowed to lack markers can still get another owner's.
	mayLackMarkers := (c.Ownership.DropsMarkers || c.Ownership.AwaitsUpdate) && !u.Stack.Owners().IsListed(state.Type)
	// If a state with the same ID stays, a create of this very run may have marked the object since even a fresh read.
	if (!c.Object.RecordOwned || mayLackMarkers) && (!provider.IsFresh(c.ReadAt) || len(staying) > 0) {
		c.Connect, c.Object.RecordOwned = p.Client, false
		readMarkers(ctx, u, &c)
		c.Object.RecordOwned = owners.IsExcused(c.State, c.Ownership, c.Object, describerOf(ctx, &c))
	}
	verdict := deletevet.Judge(c.Object)
	logVerdict(u, "vetted a delete again, just before the call", &c, verdict)
	for _, other := range staying {
		if verdict.Action == deletevet.Refuse && !c.Object.InOtherStore() && c.Object.Markers.Name(other.State.URN) {
			return leaveTo(other.State)
		}
	}
	switch verdict.Action {
	case deletevet.Delete:
		return true, nil
	case deletevet.Forget:
		u.Report.Warn("%s was not found, so only the record of %s was dropped. If it exists, the credentials or the region are wrong. "+
			"Mend those, and take it back with: %s", state.ID, state.URN, u.Advice().Import(state.URN, string(state.ID)))
		return false, nil
	default:
		refused := refusal.New(refusal.DeleteRefused, "just before its delete, stack %s could no longer show an object to be its own", u.Stack.Name)
		describeRefusal(u, refused, &c, verdict)
		return false, refused.WithFix("It was not deleted. %s\n%s", strings.Join(adviceFor(u.Advice(), c.Object), "\n"), droppingAdvice)
	}
}

// recordedByOthers picks, from other runs' records, the live states and the imports in progress that have the ID of the state that goes.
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

package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file is the last check before a provider's Delete. A delete is first vetted early, so that a refused run deletes
// nothing. But a run can wait at its prompt, or in a slow step, for an hour, so the facts are looked at again here.

// freshFor is how long something that was read still counts as known.
const freshFor = 3 * time.Second

// isFresh goes by the wall clock too, since the monotonic one stands still while a laptop sleeps.
func isFresh(readAt time.Time) bool {
	return time.Since(readAt) < freshFor && time.Since(readAt.Round(0)) < freshFor
}

// announcedDelete is a delete that the engine has begun, and that has passed its early vetting.
type announcedDelete struct {
	going managed
	// vetted is nil with PLUNGE_MARKERS=false, and for an object that was expected to go with its deletedWith.
	vetted   *deleteCandidate
	unvetted *deleteCandidate
	all      []journal.Listed
	// staying are the other live states that have its ID.
	staying []managed
}

// Delete passes on no delete that this update has not vetted for that provider and ID, on facts that are fresh.
func (p *Provider) Delete(ctx context.Context, request *rpc.DeleteRequest,
	next next[rpc.DeleteRequest, emptypb.Empty],
) (*emptypb.Empty, error) {
	u := p.session.running()
	if u == nil || u.dryRun() {
		return nil, p.refuse(outsideUpdate(request.Urn))
	}
	begun := u.table.object(objectKey{providerID: p.identity().id, urn: resource.URN(request.Urn), id: resource.ID(request.Id)}).announced
	if begun == nil {
		return nil, p.refuse(refusal.New(refusal.DeleteRefused, "the engine asked for a delete that it had not announced").
			About(request.Urn, "id", request.Id).
			WithFix("Nothing was deleted. Please report this, with the version of Pulumi."))
	}
	announced := *begun
	// It was gone already, and its successor may have its ID.
	if u.isRecreated(announced.going.state) {
		return &emptypb.Empty{}, nil
	}
	if announced.vetted == nil && !u.session.settings.NoMarkers {
		var err error
		if announced.vetted, err = u.vetAlone(ctx, p, announced); err != nil {
			return nil, p.fail(err)
		}
	}
	if announced.vetted != nil {
		if goesAhead, err := u.vetAgain(ctx, p, announced); err != nil {
			return nil, p.fail(err)
		} else if !goesAhead {
			return &emptypb.Empty{}, nil
		}
	}
	if err := p.confirmClaims(ctx, u); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

// vetAlone vets an object for which the engine calls the provider after all, since its deletedWith stays.
func (u *Update) vetAlone(ctx context.Context, p *Provider, announced announcedDelete) (*deleteCandidate, error) {
	state := announced.going.state
	if announced.unvetted != nil {
		s := *announced.unvetted
		s.provider, s.connect = p, p.liveClient
		if err := u.judgeAll(ctx, []*deleteCandidate{&s}, func() []journal.Listed { return announced.all }); err != nil {
			return nil, err
		}
	}
	vetted := u.table.object(keyOf(state)).vetted
	if vetted == nil {
		return nil, fmt.Errorf("the delete of %s could not be vetted, and was not made; run the command again", state.URN)
	}
	return vetted, nil
}

// vetAgain reports whether the provider is to be called. If not, and there is no error, only the state is dropped.
func (u *Update) vetAgain(ctx context.Context, p *Provider, announced announcedDelete) (goesAhead bool, _ error) {
	state, s := announced.going.state, *announced.vetted
	// Whatever may have to wait for the store comes first, and the marker is read last.
	if err := u.ledger.Confirm(ctx); err != nil {
		return false, err
	}
	changed, err := u.changedByOthers(ctx)
	if err != nil {
		return false, err
	}
	staying := slices.DeleteFunc(slices.Clone(announced.staying), func(other managed) bool {
		record, isChanged := changed[other.state.URN]
		return isChanged && record == nil
	})
	leaveTo := func(sharer *records.State) (bool, error) {
		u.session.warn("%s was not deleted with the old state of %s, since %s still holds it. "+
			"If the resource was renamed, an alias says so.", state.ID, state.URN, sharer.URN)
		return false, nil
	}
	if s.sharer != nil {
		return leaveTo(s.sharer)
	}
	if sharer := u.sharer(ctx, p, announced.going, staying); sharer != nil {
		return leaveTo(sharer)
	}
	if sharer := u.sharer(ctx, p, announced.going, u.recordedWithID(changed, state)); sharer != nil {
		return false, refusal.New(refusal.RecordConflict, "another run has recorded an object that this run was about to delete").
			About(string(state.URN), "id", string(state.ID), "held by", string(sharer.URN)).
			WithFix("The object was not deleted. Run the command again, which starts from the records as they are now.")
	}
	// An object that may lack markers can still get another owner's.
	mayLackMarkers := (s.ownership.DropsMarkers || s.ownership.AwaitsUpdate) && !u.session.recordOwned(state.Type)
	// A create of this very run may have marked the object since even a fresh read.
	if (!s.object.RecordOwned || mayLackMarkers) && (!isFresh(s.readAt) || len(staying) > 0) {
		s.connect, s.object.RecordOwned = p.liveClient, false
		u.readMarkers(ctx, &s)
		s.object.RecordOwned = s.needsNoMarkers(ctx)
	}
	verdict := deletevet.Judge(s.object)
	for _, other := range staying {
		if verdict.Action == deletevet.Refuse && !s.object.InOtherStore() && s.object.Markers.Name(other.state.URN) {
			return leaveTo(other.state)
		}
	}
	switch verdict.Action {
	case deletevet.Delete:
		return true, nil
	case deletevet.Forget:
		u.session.warn("%s was not found, so only the record of %s was dropped. If it exists, the credentials or the region are wrong. "+
			"Mend those, and take it back with: %s", state.ID, state.URN, u.importCommand(state.URN, string(state.ID)))
		return false, nil
	default:
		refused := refusal.New(refusal.DeleteRefused, "just before its delete, stack %s could no longer show an object to be its own", u.name)
		u.describeRefusal(refused, &s, verdict)
		return false, refused.WithFix("It was not deleted. %s\n%s", strings.Join(u.adviceFor(s.object), "\n"), droppingAdvice)
	}
}

type othersChanges struct {
	readAt  time.Time
	changed map[resource.URN]*records.Record
}

func (u *Update) changedByOthers(ctx context.Context) (map[resource.URN]*records.Record, error) {
	isKnown := func() bool { last := u.seen.others.Load(); return last != nil && isFresh(last.readAt) }
	var err error
	if !isKnown() {
		u.worker.do(func() {
			if isKnown() {
				return
			}
			var changed map[resource.URN]*records.Record
			if changed, err = u.ledger.ChangedByOthers(ctx); err == nil {
				u.seen.others.Store(&othersChanges{time.Now(), changed})
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return u.seen.others.Load().changed, nil
}

// recordedWithID picks, from other runs' records, the live states and the imports in progress that have a state's ID.
func (u *Update) recordedWithID(changed map[resource.URN]*records.Record, going *records.State) (found []managed) {
	for _, record := range changed {
		if record == nil {
			continue
		}
		states := slices.Clone(record.States)
		for _, operation := range record.Pending {
			if operation.Type == importing {
				imported := *operation.Resource
				imported.ID = cmp.Or(imported.ID, imported.ImportID)
				states = append(states, &imported)
			}
		}
		for _, state := range states {
			if state.Manages() && !state.Delete && !state.PendingReplacement && state.CanonicalID() == going.CanonicalID() {
				urn, _ := state.ProviderURN()
				provider := cmp.Or(changed[urn], u.holds.records[urn], &records.Record{})
				found = append(found, withProvider(state, provider.States))
			}
		}
	}
	return found
}

package intercept

import (
	"context"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/binding"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
)

type createCall = provider.Call[rpc.CreateRequest, rpc.CreateResponse]

// Create first looks for an object that has the resource's markers and no record, as a killed run leaves. If there is one, it "binds"
// that: it answers with the existing object, and creates nothing. It refuses if the search finds something in the way, such as another
// owner's object of the same name. Otherwise it has the provider create the object.
func (p *Provider) Create(ctx context.Context, request *rpc.CreateRequest, next createCall) (_ *rpc.CreateResponse, err error) {
	defer func() { err = p.toEngine(err) }()
	u, urn := p.running(), resource.URN(request.Urn)
	if err := p.admit(ctx, u, request.Urn, request.Preview); err != nil {
		return nil, err
	}
	if u == nil || !urn.IsValid() {
		return next(ctx, request)
	}
	// A policy's remediation may have dropped the markers from the inputs since Check.
	plan := u.Table.Row(urn).Marking
	plan.Write(&request.Properties)
	search, err := binding.Look(ctx, u.Update, p.Instance, request)
	if err != nil {
		return nil, err
	}
	if request.Preview {
		// What the search has found is in the resource's row. The end of the preview reports that, for all its creates at once.
		response, err := next(ctx, request)
		if err == nil && search.ImportsExisting {
			// With its ID known, the preview can also show the imports of the resources that are named after this one.
			response.Id = search.ID
		}
		return response, err
	}
	if err := search.Refusal(); err != nil {
		return nil, err
	}
	if search.CanBind() {
		if err := u.Final.CheckUnrecorded(ctx, urn, search.ID); err != nil {
			return nil, err
		}
		return search.Bind(ctx, request)
	}
	// The notes are changed only under a lease too. This does not use whileLeased, since a create that it stopped would stay pending.
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return nil, err
	}
	if err := p.removeOutdatedNotes(ctx, u, plan, request, search.FreeID); err != nil {
		return nil, err
	}
	// That can take requests, during which the run may have been paused.
	if err := u.Stack.Ledger.Confirm(ctx); err != nil {
		return nil, err
	}
	response, err := p.createAndTrack(ctx, u, request, next)
	if err != nil {
		if search.Unmarked != "" {
			u.Note("warning: the create of %s failed, and %s has its name already, with no markers. If that is the cause, import the object, "+
				"delete it, or give the resource another name.", urn, search.Unmarked)
		}
		p.explainDeniedTagging(u, plan, urn, request.Properties, err)
		return nil, err
	}
	u.checkMarkersKept(plan, urn, response.GetProperties())
	if search.Unmarked != "" && recorded.SameID(urn, search.Unmarked, response.Id) {
		u.Report.Warn("%s existed, unmarked, and the create of %s accepted that. It is now this stack's, and is deleted when the resource is. If it must stay, give the resource the option retainOnDelete.", response.Id, urn)
	}
	return response, nil
}

// removeOutdatedNotes comes just before a create. The store has a note of each object that the stack has let go of, as by
// retainOnDelete, so that no run binds it. If such an object is gone and had this create's name, the new one may get its ID. The note is
// then removed, or it would keep the next run from binding the new object if this create were interrupted. freeID, if set, is known to be gone.
func (p *Provider) removeOutdatedNotes(ctx context.Context, u *Update, plan marking.Plan, request *rpc.CreateRequest, freeID string) error {
	// An object with no name among its inputs gets an ID that the cloud makes up, and so never an earlier object's.
	urn, name := resource.URN(request.Urn), props.Text(request.Properties, plan.Described.Name.Path)
	if !plan.Marked || name == "" {
		return nil
	}
	return u.Released.RemoveForGone(ctx, urn.Type(), name, func(id string) bool {
		if freeID != "" && recorded.SameID(urn, id, freeID) {
			return true
		}
		live, err := provider.ReadByID(ctx, p.Instance.Client, urn, id)
		return err == nil && provider.IsGone(live)
	})
}

// createAndTrack calls the provider's Create, and notes in the row whether that may have made an object. A failed create that may have
// stays in the record as a pending operation, so that the next run looks for its object. The journal cannot tell which it is, since the
// engine reports a provider that died just as it does one that turned the create down.
func (p *Provider) createAndTrack(ctx context.Context, u *Update, request *rpc.CreateRequest, next createCall) (*rpc.CreateResponse, error) {
	urn := resource.URN(request.Urn)
	// This comes before the call, because the engine can report a failure before the call returns here.
	var earlierMayHave bool
	u.Table.Change(urn, func(row *steps.Row) { earlierMayHave, row.MayHaveCreated = row.MayHaveCreated, true })
	started := time.Now()
	response, err := next(ctx, request)
	timedOut := request.Timeout > 0 && time.Since(started).Seconds() >= request.Timeout
	// Only the provider's own answer shows that nothing was made. After a timeout or a cancellation, it may merely have stopped waiting
	// for the cloud. Nor does the answer say anything of an earlier try in this update.
	if !earlierMayHave && provider.MadeNothing(err) && !timedOut && ctx.Err() == nil && !p.Instance.IsCancelled() {
		u.Table.Change(urn, func(row *steps.Row) { row.MayHaveCreated = false })
		u.Refresh.CreateFailed(urn)
	}
	return response, err
}

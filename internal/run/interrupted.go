package run

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps track of interrupted creates: those that may have made an object whose ID no record holds.
// Such a create stays in its record as a pending operation until a run finds the object, or the user clears it.

// TrackedCreate is [Provider.Create]. It also notes whether the provider's call may have made an object,
// since the engine reports a provider that died just as it does one that refused.
func (p *Provider) TrackedCreate(ctx context.Context, request *rpc.CreateRequest,
	next next[rpc.CreateRequest, rpc.CreateResponse],
) (*rpc.CreateResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if u == nil || request.Preview || !urn.IsValid() {
		return p.Create(ctx, request, next)
	}
	return p.Create(ctx, request, func(ctx context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
		u.removeNotesOfGone(ctx, p, urn, request.Properties)
		// This comes first because the engine can report the failure before the call returns here.
		earlier := u.table.row(urn).createInDoubt
		u.table.change(urn, func(r *row) { r.createInDoubt = true })
		started := time.Now()
		response, err := next(ctx, request)
		timedOut := request.Timeout > 0 && time.Since(started).Seconds() >= request.Timeout
		if !earlier && isPlainError(err) && !timedOut && ctx.Err() == nil && p.cancelled.Err() == nil {
			u.table.change(urn, func(r *row) { r.createInDoubt = false })
			u.warnIfNotRecreated(urn)
		}
		return response, err
	})
}

// stoppedWaiting matches what providers and gRPC say when a request may have been carried out, and they never
// learned its answer. A connection that could not be opened is not among these, since nothing was sent.
var stoppedWaiting = regexp.MustCompile(`(?i)` +
	// The provider, or something on the way, gave up.
	`context canceled|deadline exceeded|timeout (while waiting|awaiting|exceeded)|timed out|i/o timeout|\bETIMEDOUT\b|gateway time-?out|bad gateway` +
	// The connection broke.
	`|connection (was )?(reset|aborted|closed|lost)|forcibly closed|closed (network |idle )?connection|broken pipe|(unexpected|:) EOF\b` +
	`|socket hang up|\bECONN(RESET|ABORTED)\b|\bEPIPE\b|\bGOAWAY\b|stream error` +
	// The answer could not be passed on.
	`|message larger than max`)

// isPlainError reports whether err is a provider's own answer that it has made nothing.
func isPlainError(err error) bool {
	answer, fromProvider := status.FromError(err)
	switch answer.Code() {
	case codes.OK, codes.Unavailable, codes.Canceled, codes.DeadlineExceeded, codes.Internal, codes.DataLoss:
		return false
	default:
		madeObject := slices.ContainsFunc(answer.Details(), func(detail any) bool {
			partial, ok := detail.(*rpc.ErrorResourceInitFailed)
			return ok && partial.Id != ""
		})
		return fromProvider && !madeObject && !stoppedWaiting.MatchString(answer.Message())
	}
}

// mayHaveCreated reports whether a step that the engine calls failed is a create that may have made an object.
func (u *Update) mayHaveCreated(operationID int64) bool {
	operation, running := u.runningSteps[operationID]
	return running && isCreate(operation) && u.table.row(operation.Resource.URN).createInDoubt
}

func isCreate(operation records.Operation) bool {
	return operation.Type == apitype.OperationTypeCreating
}

// noteInterruptedCreates comes after the claims, which is when the run that began a create is known to have ended.
func (u *Update) noteInterruptedCreates(begins []*journal.Entry) {
	for _, entry := range begins {
		urn := entry.Operation.Resource.URN
		if r := u.table.row(urn); r.begun != nil {
			begun := *r.begun
			begun.interruptedCreates = u.ledger.InterruptedCreates(u.resourceKey(urn))
			u.table.change(urn, func(r *row) { r.begun = &begun })
		}
	}
}

// noteCreated remembers the ID in a create's result, before it is known whether that result can be stored.
func (u *Update) noteCreated(entry *journal.Entry) {
	if entry == nil || entry.State == nil || entry.State.ID == "" || entry.Kind != apitype.JournalEntryKindSuccess {
		return
	}
	if operation, running := u.runningSteps[entry.OperationID]; running && isCreate(operation) && operation.Resource.Manages() {
		u.table.change(operation.Resource.URN, func(r *row) { r.createdID = entry.State.ID })
	}
}

// warnOfOpenCreates says where a run may have left an object that no record holds.
func (u *Update) warnOfOpenCreates() {
	for _, operation := range u.ledger.OpenCreates() {
		urn := operation.Resource.URN
		// A preview leaves to its update those that it can look for.
		if found := u.table.row(urn).finding; u.dryRun() && found.thorough {
			continue
		}
		if id := u.table.row(urn).createdID; id != "" && !holdsID(u.recorded(urn), id) {
			u.session.warn("%s was created with the ID %s, but its result could not be stored. The create stays pending, and the next `up` "+
				"binds the object if it can find it. Otherwise import it: %s", urn, id, u.importCommand(urn, string(id)))
			continue
		}
		u.session.warn("a run ended while it was creating %s, or its provider did, so there may be an object with no record. Look for one, "+
			"and import it if it exists. Then run: %s", urn, u.clearCreatesCommand())
	}
}

func holdsID(record *records.Record, id resource.ID) bool {
	return record != nil && slices.ContainsFunc(record.States, func(state *records.State) bool {
		return state.CanonicalID() == records.CanonicalID(state.Type, string(id))
	})
}

func (h *header) clearCreatesCommand() string { return h.command("refresh --clear-pending-creates") }

// checkNoOpenCreates refuses a command that would lose track of an interrupted create for which lost is true.
func (o *openStack) checkNoOpenCreates(command string, lost func(records.Operation) bool) error {
	refused := refusal.New(refusal.PendingCreate, "`%s` would lose track of a create in stack %s that was interrupted, and may have made an object", command, o.name)
	for _, operation := range o.ledger.OpenCreates() {
		if lost(operation) {
			refused.About(string(operation.Resource.URN))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Nothing was changed. To have plunge look for the object and record it, with the resource in the program, run: %s\n"+
		"If there is no such object, or you have imported or deleted it, run: %s", o.command("up"), o.clearCreatesCommand())
}

// isFoundByMarkers reports whether a later run would look for a create's object by markers that name the stack.
func isFoundByMarkers(operation records.Operation) bool {
	return markers.InFamily(operation.Resource.Type)
}

// addOpenCreatesTo adds the stack's interrupted creates to a state that lacks them. `stack import` and
// `state move` drop all pending operations, and the user has not said that these made no object.
func (o *openStack) addOpenCreatesTo(snapshot *records.Snapshot) {
	imported := byURN(snapshot)
	for _, operation := range o.ledger.OpenCreates() {
		urn := operation.Resource.URN
		if slices.ContainsFunc(imported[urn].Pending, isCreate) {
			continue
		}
		snapshot.Pending = append(snapshot.Pending, operation)
		o.session.warn("the interrupted create of %s stays pending, since it may have made an object. The next `up` looks for that. "+
			"If there is none, run: %s", urn, o.clearCreatesCommand())
	}
}

package refresh

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file changes the answer to a Diff, so that the engine plans a step which undoes what the refresh has found.

// diffCall passes a Diff on to the real provider.
type diffCall = provider.Call[rpc.DiffRequest, rpc.DiffResponse]

// diffedState returns the state that the engine is diffing, or nil if the default refresh is not to look at its object.
func (r *Refresher) diffedState(request *rpc.DiffRequest) *records.State {
	u, urn := r.update, resource.URN(request.Urn)
	if u.Settings.Refresh == "" || !urn.IsValid() {
		return nil
	}
	if plan := u.Settings.Plan; plan != nil && plan.Repairs[urn] == "" {
		return nil
	}
	state := u.Start.StateOfCall(urn, request.Id)
	if state == nil || !r.covers(state) {
		return nil
	}
	return state
}

// HasExpired reports whether the object that the engine is diffing has removed itself, as a finished Kubernetes Job
// with a time to live does. The caller then adds no update of its own, since that would run the job again. It reports
// false for an object that the refresh does not look at.
func (r *Refresher) HasExpired(ctx context.Context, p *provider.Instance, request *rpc.DiffRequest) (bool, error) {
	state := r.diffedState(request)
	if state == nil || !markers.FamilyOf(state.Type).Expires(state.Type, request.OldInputs) {
		return false, nil
	}
	read, err := r.readForDiff(ctx, p, state)
	return read.expired, err
}

// Diff returns the answer that the engine is to get to a Diff call. fromRecord is the provider's own answer, which
// compares the record with the program, and must not ask for a replacement. next makes further Diff calls to the
// provider.
//
// If the object is gone and can safely be created again, the answer asks for a replacement. If it has changed values
// that an update can put back, the answer asks for an update, and the resource's row gets a [steps.Repair]. Otherwise
// the answer is fromRecord, as it also is if the object cannot be read.
func (r *Refresher) Diff(ctx context.Context, p *provider.Instance, request *rpc.DiffRequest, fromRecord *rpc.DiffResponse, next diffCall) (*rpc.DiffResponse, error) {
	u, urn, state := r.update, resource.URN(request.Urn), r.diffedState(request)
	if state == nil {
		return fromRecord, nil
	}
	// The engine updates a resource that has init errors even if its diff is empty.
	programChanges := len(state.InitErrors) > 0 || diffs.HasChanges(diffs.Resolved(fromRecord, request))
	if u.Settings.Refresh == protocol.RefreshChanged && !programChanges {
		u.Log.Debug("the refresh skips an object, since the program does not change it", "urn", urn)
		return fromRecord, nil
	}
	read, err := r.readForDiff(ctx, p, state)
	switch {
	case err != nil:
		return nil, err
	case read.isMissing():
		if recreates, err := r.planRecreation(ctx, p, urn, state, next); !recreates || err != nil {
			return fromRecord, err
		}
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{"id"}},
			r.announce(urn, "is gone, though no run deleted it; this run creates it again", protocol.DriftGone)
	case read.err != nil:
		r.noteUnread(urn, read.err)
	}
	if read.Drifted == nil {
		return fromRecord, nil
	}
	repair, err := r.planRepair(ctx, request, steps.Repair{State: state, IsOnlyReason: !programChanges}, read.Drifted, next)
	if err != nil {
		r.noteUnread(urn, err)
	}
	if len(repair.Undone) == 0 {
		u.Log.Debug("an object differs from its record, and the refresh has nothing to put back", "urn", urn)
		return fromRecord, nil
	}
	u.Table.Change(urn, func(row *steps.Row) { row.Drift.Repair = &repair })
	if repair.IsOnlyReason {
		// The program changes nothing, so the engine has to be told to update. This diff names no property, so that no
		// replaceOnChanges option can turn the update into a replacement.
		fromRecord = &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Stables: fromRecord.Stables}
	}
	return fromRecord, r.announce(urn, "has been changed from outside; this run puts back: "+strings.Join(repair.Undone, ", "), protocol.DriftChanged, repair.Undone...)
}

// noteUnread keeps, for [Refresher.Summarize], the reason why an object could not be read or compared with its record.
func (r *Refresher) noteUnread(urn resource.URN, err error) {
	r.update.Log.Debug("the refresh goes by the record, since the object could not be compared with it", "urn", urn, "code", status.Code(err))
	r.update.Table.Change(urn, func(row *steps.Row) { row.Drift.ReadError = err })
	r.update.NoteDrift(urn, protocol.DriftUnreadable, protocol.LeaveDrift)
}

// planRepair fills in a repair's Changed and Undone. It asks the provider for the diff from the live object, without
// its additions, to the program. It warns of each change that has to be left as it is. If Undone is empty, there is
// nothing to repair.
func (r *Refresher) planRepair(ctx context.Context, request *rpc.DiffRequest, repair steps.Repair, live *rpc.ReadResponse, next diffCall) (steps.Repair, error) {
	u, urn := r.update, resource.URN(request.Urn)
	asked := proto.CloneOf(request)
	// The Update will have plunge's ownership tags among its inputs, so this Diff has them too.
	u.Table.Row(urn).Marking.Write(&asked.News)
	diffFrom := func(olds, oldInputs *structpb.Struct) (*rpc.DiffResponse, error) {
		// Some providers leave ignoreChanges to the engine, so the ignored properties are given their recorded values
		// here.
		asked.Olds, asked.OldInputs = proto.CloneOf(olds), proto.CloneOf(oldInputs)
		if err := errors.Join(
			diffs.KeepIgnored(asked.Olds, request.Olds, request.IgnoreChanges), diffs.KeepIgnored(asked.OldInputs, request.OldInputs, request.IgnoreChanges),
		); err != nil {
			return nil, err
		}
		diff, err := next(ctx, asked)
		if err != nil {
			return nil, err
		}
		return diffs.Resolved(diff, asked), nil
	}
	split := drift.Compare(request.Olds, live.Properties, request.OldInputs, markers.InFamily(urn.Type()))
	repair.Changed = split.Changed
	// Each round leaves out the changes that would take a replacement to undo.
	for len(repair.Changed) > 0 {
		diff, err := diffFrom(withLiveValues(urn, request.Olds, request.OldInputs, live, repair.Changed))
		if err != nil {
			return repair, err
		}
		forcing := diffs.ForcingReplacement(diff, repair.State.ReplaceOnChanges, repair.Changed)
		if len(forcing) == 0 {
			repair.Undone = undoneBy(diff, repair)
			break
		}
		u.NoteDrift(urn, protocol.DriftChanged, protocol.LeaveDrift, forcing...)
		u.Note("warning: %s has been changed from outside (%s), and only a replacement would undo that, so it is left as it is. To replace it, run: %s",
			urn, strings.Join(forcing, ", "), u.Advice().Command("up --refresh"))
		repair.Changed = slices.DeleteFunc(slices.Clone(repair.Changed), func(name string) bool { return slices.Contains(forcing, name) })
	}
	// A list that has both lost and gained members may have been edited, or another resource may have added to it.
	// Either guess could do harm, so the whole object is left alone.
	if swapped := slices.DeleteFunc(split.LostAndGained, func(name string) bool { return !slices.Contains(repair.Undone, name) }); len(swapped) > 0 {
		u.NoteDrift(urn, protocol.DriftChanged, protocol.LeaveDrift, repair.Undone...)
		u.Note("warning: %s has been changed from outside (%s), where some values have gone and others have been added. plunge cannot tell "+
			"whether those are to stay, so the object is left as it is. To put back the program's values, run: %s", urn, strings.Join(swapped, ", "), u.Advice().Command("up --refresh"))
		repair.Undone = nil
		return repair, nil
	}
	// Most additions are values that the cloud has filled in, so the user hears only of those that show in the
	// provider's diff. After a preview, the user has been told already.
	if len(split.Added.Fields) > 0 && repair.IsOnlyReason && !u.HasPreview {
		if diff, err := diffFrom(withAdditions(request.Olds, split.Added, nil), request.OldInputs); err == nil && diffs.HasChanges(diff) {
			u.Table.Change(urn, func(row *steps.Row) { row.Drift.HasAdditions = true })
			u.NoteDrift(urn, protocol.DriftAdded, protocol.LeaveDrift)
		}
	}
	return repair, nil
}

// undoneBy names the properties that the update which follows from a diff would put back.
func undoneBy(diff *rpc.DiffResponse, planned steps.Repair) []string {
	if !diffs.HasChanges(diff) {
		return nil
	}
	// A diff may name no property, or an input whose output has another name. If the program asks for no change, that
	// diff can only be due to the changed values, so they all count.
	if undone := diffs.ChangedAmong(diff, planned.Changed); len(undone) > 0 || !planned.IsOnlyReason {
		return undone
	}
	return planned.Changed
}

// announce tells the user that the run is about to undo a change made from outside. With --no-overwrite-drift it refuses
// that instead: an update at once, and a preview at its end, so that it can name all such changes.
func (r *Refresher) announce(urn resource.URN, what string, finding protocol.DriftFinding, properties ...string) error {
	u := r.update
	u.Log.Debug("the refresh has found a change from outside", "urn", urn, "finding", what)
	if !u.Settings.Guards.NoOverwriteDrift {
		u.NoteDrift(urn, finding, protocol.UndoDrift, properties...)
		u.Note("%s %s", urn, what)
		return nil
	}
	u.NoteDrift(urn, finding, protocol.RefuseDrift, properties...)
	u.Table.Change(urn, func(row *steps.Row) { row.Drift.Forbidden = what })
	if u.Command.IsPreview {
		return nil
	}
	return r.CheckGuard()
}

// CheckGuard returns a GuardRefusedError that lists the changes from outside which the run would undo although
// --no-overwrite-drift is set. It returns nil if there are none. A preview has to call it at its end.
func (r *Refresher) CheckGuard() error {
	u := r.update
	refused := refusal.New(refusal.GuardRefused, "this run would undo changes that were made from outside, and --no-overwrite-drift is set")
	for _, urn := range u.Table.Where(func(row *steps.Row) bool { return row.Drift.Forbidden != "" }) {
		refused.About(string(urn), "cause", "it "+u.Table.Row(urn).Drift.Forbidden)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("None of these was changed. Put in the program the changes that are to stay. To see them, run: %s\n"+
		"To undo them, run the command again with: --no-overwrite-drift=false", u.Advice().Command("audit"))
}

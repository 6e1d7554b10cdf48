package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file has the engine undo what the default refresh has found, and nothing more. A changed value is put back by
// an update, and an object that is gone is made again. What was added stays, and no object that exists is replaced.

// repair is an update that undoes a change which was made from outside.
type repair struct {
	state *records.State
	// changed names the outputs in which the provider is to see the live value, and undone the properties that it will put back.
	changed, undone []string
	// isAll is set if the program itself asks for no change.
	isAll bool
}

// diffedState returns the state that the engine is diffing, if the default refresh is to look at its object.
func (u *Update) diffedState(request *rpc.DiffRequest) *records.State {
	urn, settings := resource.URN(request.Urn), u.session.settings
	if settings.Refresh == "" || !urn.IsValid() {
		return nil
	}
	if plan := settings.Plan; plan != nil && plan.Repairs[urn] == "" {
		return nil
	}
	state := u.holds.calledAbout(urn, request.Id)
	if state == nil || !u.isRefreshed(state) {
		return nil
	}
	return state
}

// hasExpired reports whether the object that the engine is diffing has removed itself, as a finished job does.
func (p *Provider) hasExpired(ctx context.Context, u *Update, request *rpc.DiffRequest) bool {
	state := u.diffedState(request)
	if state == nil || !markers.FamilyOf(state.Type).Expires(state.Type, request.OldInputs) {
		return false
	}
	// The Diff meets any error again.
	read, _ := p.refreshed(ctx, u, state)
	return read.expired
}

// diffDrift returns what the engine is to hear in place of recorded, the provider's diff from the record to the program.
func (p *Provider) diffDrift(ctx context.Context, u *Update, request *rpc.DiffRequest, recorded *rpc.DiffResponse,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (*rpc.DiffResponse, error) {
	state := u.diffedState(request)
	if state == nil {
		return recorded, nil
	}
	programChanges := len(state.InitErrors) > 0 || hasChanges(withEnginesDiff(recorded, request))
	if u.session.settings.Refresh == protocol.RefreshChanged && !programChanges {
		return recorded, nil
	}
	urn := resource.URN(request.Urn)
	read, err := p.refreshed(ctx, u, state)
	switch {
	case err != nil:
		return nil, err
	case read.gone && !read.expired:
		if recreates, err := p.planRecreation(ctx, u, urn, state, next); !recreates || err != nil {
			return recorded, err
		}
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{"id"}},
			p.undoing(u, urn, "is gone, though no run deleted it; this run creates it again")
	case read.err != nil:
		u.table.change(urn, func(r *row) { r.unreadBecause = cmp.Or(describe(read.err), "no cause was given") })
	}
	if read.live == nil {
		return recorded, nil
	}
	planned, err := u.planRepair(ctx, request, repair{state: state, isAll: !programChanges}, read.live, next)
	if err != nil {
		u.table.change(urn, func(r *row) { r.unreadBecause = cmp.Or(describe(err), "no cause was given") })
	}
	if len(planned.undone) == 0 {
		return recorded, nil
	}
	u.table.change(urn, func(r *row) { r.repair = &planned })
	if planned.isAll {
		// It names no property, so that no replaceOnChanges can make a replacement of it.
		recorded = &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Stables: recorded.Stables}
	}
	return recorded, p.undoing(u, urn, "has been changed from outside; this run puts back: "+strings.Join(planned.undone, ", "))
}

// planRepair asks the provider what an update would undo, if it saw the object without what has been added to it.
func (u *Update) planRepair(ctx context.Context, request *rpc.DiffRequest, planned repair, live *rpc.ReadResponse,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (repair, error) {
	urn := resource.URN(request.Urn)
	asked := proto.CloneOf(request)
	c := u.table.row(urn).checked
	c.write(&asked.News)
	diffFrom := func(olds, oldInputs *structpb.Struct) (*rpc.DiffResponse, error) {
		// Some providers leave ignoreChanges to the engine.
		asked.Olds, asked.OldInputs = proto.CloneOf(olds), proto.CloneOf(oldInputs)
		if err := errors.Join(keepIgnored(asked.Olds, request.Olds, request.IgnoreChanges), keepIgnored(asked.OldInputs, request.OldInputs, request.IgnoreChanges)); err != nil {
			return nil, err
		}
		diff, err := next(ctx, asked)
		if err != nil {
			return nil, err
		}
		return withEnginesDiff(diff, asked), nil
	}
	split := drift.Compare(request.Olds, live.Properties, request.OldInputs, markers.InFamily(urn.Type()))
	planned.changed = split.Changed
	// Each round leaves out the changes that would take a replacement to undo.
	for len(planned.changed) > 0 {
		diff, err := diffFrom(asSeen(urn, request.Olds, request.OldInputs, live, planned.changed))
		if err != nil {
			return planned, err
		}
		forcing := forcingReplacement(diff, planned.state.ReplaceOnChanges, planned.changed)
		if len(forcing) == 0 {
			planned.undone = undoneBy(diff, planned)
			break
		}
		u.note("warning: %s has been changed from outside (%s), and only a replacement would undo that, so it is left as it is. To replace it, run: %s",
			urn, strings.Join(forcing, ", "), u.command("up --refresh"))
		planned.changed = slices.DeleteFunc(slices.Clone(planned.changed), func(name string) bool { return slices.Contains(forcing, name) })
	}
	if swapped := among(split.Swapped, planned.undone); len(swapped) > 0 {
		u.note("warning: %s has been changed from outside (%s), where some values have gone and others have been added. plunge cannot tell "+
			"whether those are to stay, so the object is left as it is. To put back the program's values, run: %s", urn, strings.Join(swapped, ", "), u.command("up --refresh"))
		planned.undone = nil
		return planned, nil
	}
	// An addition is worth a line only if the provider minds it. Most are values that the cloud has filled in.
	if len(split.Added.Fields) > 0 && planned.isAll && u.preview == nil {
		if diff, err := diffFrom(joined(request.Olds, split.Added, nil), request.OldInputs); err == nil && hasChanges(diff) {
			u.table.change(urn, func(r *row) { r.hasAdditions = true })
		}
	}
	return planned, nil
}

// asSeen returns the recorded outputs and inputs, with the live values of the named properties and without what has been added to those.
func asSeen(urn resource.URN, outputs, inputs *structpb.Struct, live *rpc.ReadResponse, names []string) (_, _ *structpb.Struct) {
	overlay := func(recorded, now *structpb.Struct) *structpb.Struct {
		seen, result := drift.Compare(recorded, now, inputs, markers.InFamily(urn.Type())).Seen, joined(recorded, nil, nil)
		for _, name := range names {
			if result.Fields[name] = seen.Fields[name]; seen.Fields[name] == nil {
				delete(result.Fields, name)
			}
		}
		return result
	}
	return overlay(outputs, live.Properties), overlay(inputs, cmp.Or(live.Inputs, inputs))
}

// joined returns a copy of properties with additions, which may be nil. For inputs, outputs are as [drift.Join] takes them.
func joined(properties, added, outputs *structpb.Struct) *structpb.Struct {
	result := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(result, properties)
	for name, addition := range added.GetFields() {
		result.Fields[name] = drift.Join(result.Fields[name], addition, outputs.GetFields()[name])
	}
	return result
}

// withEnginesDiff fills in a diff that the provider has left to the engine.
func withEnginesDiff(diff *rpc.DiffResponse, request *rpc.DiffRequest) *rpc.DiffResponse {
	if diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN {
		return diff
	}
	filled := proto.CloneOf(diff)
	if diffInputs(filled, request.OldInputs, request.News) != nil {
		return diff
	}
	return filled
}

func hasChanges(diff *rpc.DiffResponse) bool {
	return diff.Changes != rpc.DiffResponse_DIFF_NONE || replaces(diff)
}

// forcingReplacement picks, from the changed properties, those for which a diff would replace the object.
// If it would, and names none of them, that is all of them.
func forcingReplacement(diff *rpc.DiffResponse, replaceOnChanges, changed []string) []string {
	replacing := &rpc.DiffResponse{Replaces: slices.Clone(diff.Replaces)}
	for path, change := range diff.DetailedDiff {
		if replaces(&rpc.DiffResponse{DetailedDiff: map[string]*rpc.PropertyDiff{path: change}}) {
			replacing.Replaces = append(replacing.Replaces, path)
		}
	}
	for _, rule := range replaceOnChanges {
		covered, _ := resource.ParsePropertyPath(rule)
		for _, name := range changedProperties(diff) {
			if len(covered) > 0 && covered[:1].Contains(resource.PropertyPath{name}) && slices.Contains(changed, name) {
				replacing.Replaces = append(replacing.Replaces, name)
			}
		}
	}
	if len(replacing.Replaces) == 0 {
		return nil
	}
	if named := among(changedProperties(replacing), changed); len(named) > 0 {
		return named
	}
	return changed
}

// undoneBy names the properties that the update which follows from a diff would put back.
func undoneBy(diff *rpc.DiffResponse, planned repair) []string {
	if !hasChanges(diff) {
		return nil
	}
	// If the program asks for no change, the whole diff comes of the drift, whichever properties it names.
	if undone := among(changedProperties(diff), planned.changed); len(undone) > 0 || !planned.isAll {
		return undone
	}
	return planned.changed
}

func among(names, allowed []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(allowed, name) })
}

// undoing says that the run is about to undo a change made from outside. With --no-overwrite-drift it refuses
// that: a preview at its end, so that it names all such changes, and an update at once.
func (p *Provider) undoing(u *Update, urn resource.URN, what string) error {
	if !u.session.settings.Guards.NoOverwriteDrift {
		u.note("%s %s", urn, what)
		return nil
	}
	if u.table.change(urn, func(r *row) { r.forbiddenRepair = what }); u.dryRun() {
		return nil
	}
	return p.fail(u.guardDrift())
}

func (u *Update) guardDrift() error {
	refused := refusal.New(refusal.GuardRefused, "this run would undo changes that were made from outside, and --no-overwrite-drift is set")
	for _, urn := range u.table.where(func(r row) bool { return r.forbiddenRepair != "" }) {
		what := u.table.row(urn).forbiddenRepair
		refused.About(string(urn), "cause", "it "+what)
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("None of these was changed. Put in the program the changes that are to stay. To see them, run: %s\n"+
		"To undo them, run the command again with: --no-overwrite-drift=false", u.command("audit"))
}

// plannedRepairs lists what a preview's refresh has had the engine do, for a saved plan.
func (u *Update) plannedRepairs() map[resource.URN]protocol.PlannedRepair {
	planned := map[resource.URN]protocol.PlannedRepair{}
	for _, urn := range u.table.where(func(r row) bool { return r.repair != nil }) {
		planned[urn] = protocol.PlannedUpdate
	}
	for _, urn := range u.table.recreated() {
		planned[urn] = protocol.PlannedCreate
	}
	return planned
}

package refresh

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// This file decides whether an object that is gone is created again. The engine is told to replace it, which keeps its
// record until the new object exists. The old object is marked as Recreated in the update's table, and that keeps the
// replacement's Delete from reaching the provider. Otherwise it could delete the new object, which may have the same
// ID.

// planRecreation reports whether a state's object can be created again without harm to anything else. If so, it marks
// that object as Recreated, along with its dependents that are gone too. If not, it warns. urn is the name that the
// program now gives the resource.
func (r *Refresher) planRecreation(ctx context.Context, p *provider.Instance, urn resource.URN, state *records.State, diff diffCall) (bool, error) {
	ctx, cancel := p.UntilCancelled(ctx)
	defer cancel()
	u, key := r.update, recorded.KeyOf(state)
	var gone []*records.State
	var obstacle string
	switch plan := u.Settings.Plan; {
	case plan != nil && plan.Repairs[urn] != protocol.PlannedCreate:
		obstacle = "the saved plan does not create it"
	case u.Command.HasTargets:
		obstacle = "this run has targets"
	default:
		// Even with PLUNGE_REFRESH=changed, all of the provider's objects are read first, so that nothing is created in
		// a wrong account. For a saved plan, its preview has done that.
		if plan == nil {
			if err := r.startSweep(p, key.ProviderID).await(ctx); err != nil {
				return false, err
			}
		}
		gone, obstacle = r.statesToRecreate(ctx, p, state, diff)
	}
	if obstacle != "" {
		u.Log.Debug("an object is gone, and is not created again", "urn", urn, "why", obstacle)
		u.NoteDrift(urn, protocol.DriftGone, protocol.LeaveDrift)
		u.Note("warning: %s is gone, and is not created again, since %s. To create it, run: %s", urn, obstacle, u.Advice().Command("up --refresh"))
		return false, nil
	}
	markRecreated := func(object *steps.Object) { object.Recreated = true }
	for _, other := range gone {
		u.Table.ChangeObject(recorded.KeyOf(other), markRecreated)
	}
	// After a rename, the engine may delete the old state under the new URN.
	key.URN = urn
	u.Table.ChangeObject(key, markRecreated)
	return true, nil
}

// statesToRecreate lists first, whose object is gone, and the states that depend on it and whose objects are gone too.
//
// A new object can have a new ID and new outputs, which the engine passes on to its dependents. If that might replace
// an object that exists, or if one of the listed resources must not be replaced, it returns an obstacle instead. That
// is a clause for the warning to the user.
func (r *Refresher) statesToRecreate(ctx context.Context, p *provider.Instance, first *records.State, diff diffCall) (gone []*records.State, obstacle string) {
	if obstacle := obstacleToReplacing(first); obstacle != "" {
		return nil, "it " + obstacle
	}
	gone = []*records.State{first}
	// changing holds the resources whose outputs may change: those that are created again, those that are updated or
	// read again as a result, and the components that they are in.
	changing := r.withComponents(nil, first)
	// A state comes after all that it depends on, so one pass finds the indirect dependents too.
	for _, other := range r.update.Base.Resources {
		if !other.Custom || other.Delete || other.PendingReplacement || other.URN == first.URN {
			continue
		}
		inputs, replacedByOption := inputsFrom(changing, other), optionReplacesWith(changing, other)
		switch {
		case other.External:
			// A resource that the program only reads, with get, is never replaced. But it may now find another object.
			if dependsOnAny(other.Dependencies, changing) {
				changing = append(changing, other)
			}
		case len(inputs) == 0 && !replacedByOption:
		case recorded.KeyOf(other).ProviderID != recorded.KeyOf(first).ProviderID || !r.covers(other):
			// This dependent cannot be read or diffed through p, so the worst is assumed.
			return nil, fmt.Sprintf("%s depends on it, and might be replaced", other.URN)
		case r.readOnce(p, other).isMissing():
			if obstacle := obstacleToReplacing(other); obstacle != "" {
				return nil, fmt.Sprintf("%s, which depends on it and is gone too, %s", other.URN, obstacle)
			}
			gone, changing = append(gone, other), r.withComponents(changing, other)
		case replacedByOption || r.mightBeReplacedFor(ctx, other, inputs, diff):
			return nil, fmt.Sprintf("%s depends on it, and might be replaced", other.URN)
		default:
			changing = r.withComponents(changing, other)
		}
	}
	return gone, ""
}

// obstacleToReplacing says why the refresh must not have a resource replaced, or returns "".
func obstacleToReplacing(state *records.State) string {
	switch {
	case state.Protect:
		return "is protected"
	case state.ImportID != "":
		return "was imported"
	case len(state.ResourceHooks[resource.BeforeDelete])+len(state.ResourceHooks[resource.AfterDelete]) > 0:
		return "has delete hooks, which would run"
	}
	return ""
}

func dependsOnAny(dependencies []resource.URN, states []*records.State) bool {
	return slices.ContainsFunc(states, func(state *records.State) bool { return slices.Contains(dependencies, state.URN) })
}

// optionReplacesWith reports whether other's deletedWith, replaceWith or replacementTrigger option may have it replaced
// along with one of the states, whatever its provider says.
func optionReplacesWith(states []*records.State, other *records.State) bool {
	return dependsOnAny(append([]resource.URN{other.DeletedWith}, other.ReplaceWith...), states) ||
		other.ReplacementTrigger != nil && dependsOnAny(other.Dependencies, states)
}

// inputsFrom names those of a resource's inputs that come from one of the states.
func inputsFrom(states []*records.State, other *records.State) (names []string) {
	for name, dependencies := range other.PropertyDependencies {
		if dependsOnAny(dependencies, states) {
			names = append(names, string(name))
		}
	}
	return names
}

// withComponents adds a state to a list, with the components that it is in. Their outputs may come from it.
func (r *Refresher) withComponents(states []*records.State, state *records.State) []*records.State {
	for state != nil && !slices.Contains(states, state) {
		if states = append(states, state); !recorded.IsComponent(r.update.Start.Records[state.Parent]) {
			break
		}
		state = r.update.Start.Current(state.Parent)
	}
	return states
}

// mightBeReplacedFor reports whether new values of the named inputs might replace a state's object. It asks the
// provider for a diff with those inputs unknown, as the engine does before a delete-first replacement. If it cannot
// tell, it reports true.
func (r *Refresher) mightBeReplacedFor(ctx context.Context, state *records.State, names []string, diff diffCall) bool {
	inputs, outputs, err := r.update.Stack.Keys.PlainState(state)
	if err != nil {
		return true
	}
	request := &rpc.DiffRequest{
		Id: string(state.ID), Urn: string(state.URN), Name: state.URN.Name(), Type: string(state.Type),
		Olds: outputs, OldInputs: inputs, News: proto.CloneOf(inputs), IgnoreChanges: state.IgnoreChanges,
	}
	for name := range request.News.Fields {
		if slices.Contains(names, name) {
			request.News.Fields[name] = structpb.NewStringValue(plugin.UnknownStringValue)
		}
	}
	response, err := diff(ctx, request)
	return err != nil || len(diffs.ForcingReplacement(diffs.Resolved(response, request), state.ReplaceOnChanges, names)) > 0
}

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
// record until the new object exists.

// planRecreation reports whether a state's object can be created again without harm to anything else, and warns if not.
// urn is the name that the program now gives the resource.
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
		// Whatever the mode of the refresh, nothing is created before it is clear that the account is the right one.
		if plan == nil {
			if err := r.startSweep(p, key.ProviderID).await(ctx); err != nil {
				return false, err
			}
		}
		gone, obstacle = r.goneWith(ctx, p, state, diff)
	}
	if obstacle != "" {
		u.Log.Debug("an object is gone, and is not created again", "urn", urn, "why", obstacle)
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

// goneWith lists a state whose object is gone, and those that depend on it and are gone too. A new object can have a
// new ID, and the engine passes that on. So there is an obstacle if that would replace an object that exists.
func (r *Refresher) goneWith(ctx context.Context, p *provider.Instance, first *records.State, diff diffCall) (gone []*records.State, obstacle string) {
	if obstacle := cannotBeReplaced(first); obstacle != "" {
		return nil, "it " + obstacle
	}
	gone = []*records.State{first}
	// changing holds the resources whose outputs may change: those, any that are updated for them, and the components around them.
	changing := r.withComponents(nil, first)
	// A state comes after all that it depends on.
	for _, other := range r.update.Base.Resources {
		if !other.Custom || other.Delete || other.PendingReplacement || other.URN == first.URN {
			continue
		}
		inputs, followsAsAWhole := inputsFrom(changing, other), goesWith(changing, other)
		switch {
		case other.External:
			if dependsOnAny(other.Dependencies, changing) {
				changing = append(changing, other)
			}
		case len(inputs) == 0 && !followsAsAWhole:
		case recorded.KeyOf(other).ProviderID != recorded.KeyOf(first).ProviderID || !r.covers(other):
			return nil, fmt.Sprintf("%s depends on it, and might be replaced", other.URN)
		case r.readOnce(p, other).isMissing():
			if obstacle := cannotBeReplaced(other); obstacle != "" {
				return nil, fmt.Sprintf("%s, which depends on it and is gone too, %s", other.URN, obstacle)
			}
			gone, changing = append(gone, other), r.withComponents(changing, other)
		case followsAsAWhole || r.mightBeReplacedFor(ctx, other, inputs, diff):
			return nil, fmt.Sprintf("%s depends on it, and might be replaced", other.URN)
		default:
			changing = r.withComponents(changing, other)
		}
	}
	return gone, ""
}

// cannotBeReplaced says what keeps the engine from quietly replacing a resource, or returns "".
func cannotBeReplaced(state *records.State) string {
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

// goesWith reports whether an option may have a resource replaced along with one of the states.
func goesWith(states []*records.State, other *records.State) bool {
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

// mightBeReplacedFor asks the provider, as the engine does ahead of a delete-first replacement, what new values of some inputs would do.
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
	return err != nil || len(diffs.ForcingReplacement(diffs.Completed(response, request), state.ReplaceOnChanges, names)) > 0
}

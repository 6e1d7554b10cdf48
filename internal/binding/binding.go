// Package binding looks in the cloud, ahead of each create, for an object that exists already, and decides what the create does about it.
//
// plunge tags each object with "markers", which name its stack, its resource and the store that has the stack's state. The store keeps
// that state as one "record" for each resource. A killed run or a lost store leaves an object that has markers and no record. If a create
// finds such an object of its resource, it is answered with that object, and nothing is created. That is called binding.
//
// The search may also find an object that is not the resource's, under the name that the create would use. If that is a "stable name",
// which plunge derives from the URN in place of Pulumi's random one, and the object is known to be another's or to have been let go of,
// the create moves on to the next such name, its "successor". Otherwise it is refused if it would take the object from its owner, or
// is sure to fail.
//
// The caller begins with [Look]. Outside a preview it then asks [Search.Refusal] and [Search.CanBind], and either calls [Search.Bind] or
// has the provider create the object. The result also goes into the resource's row in the update's [steps.Table], from which a preview
// is reported and the record is written. docs/markers.md has the rules.
//
// The package must not know the engine's journal or the proxy between the engine and its providers, and changes no record.
package binding

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// maxSuccessors bounds the successor names that one create tries. It is high because a stack with retainOnDelete leaves one more
// object, and so uses up one more name, each time that it is destroyed and deployed again.
const maxSuccessors = 1000

// Look searches for an existing object ahead of a create, and puts what it finds in the resource's row. It changes nothing in the cloud.
// It returns an error only if ctx or the provider is cancelled; a refusal is part of the result.
//
// If the resource's stable name is taken, as by an object that is retained, has moved to another stack, or is yet to be deleted,
// Look changes the name in the request's inputs to the first successor that is free.
func Look(ctx context.Context, u *steps.Update, p *provider.Instance, request *rpc.CreateRequest) (*Search, error) {
	urn := resource.URN(request.Urn)
	s, err := searchForFreeName(ctx, u, p, urn, request.Properties)
	if err != nil {
		return nil, err
	}
	if request.Preview && s.CanBind() {
		// A preview binds nothing, but has to show whether the update would refuse to, which prepare notes in the search.
		// An error is ignored, since the same call may succeed in the update.
		_, _ = s.prepare(ctx, request)
	}
	s.log()
	// An object can be without its record only if a create was interrupted, or the stack's records were lost altogether.
	// If the search could then have missed it, the user is warned at the end of the update.
	// An empty stack is far more often a new one, so that is not said of a provider whose objects plunge never looks for.
	mayBeLost := len(s.step.InterruptedCreates) > 0 || len(u.Start.Objects) == 0 && markers.InFamily(urn.Type())
	u.Table.Change(urn, func(row *steps.Row) {
		row.Finding = s.Finding
		row.IsUnsearched = row.IsUnsearched || mayBeLost && !s.Thorough && !u.Settings.NoMarkers
	})
	return s, nil
}

// searchForFreeName searches under the name in inputs, and again under each successor for as long as a stable name is taken. It
// changes the name in inputs and in the row as it goes. Only the last search counts, so a refusal over an earlier name is dropped.
func searchForFreeName(ctx context.Context, u *steps.Update, p *provider.Instance, urn resource.URN, inputs *structpb.Struct) (*Search, error) {
	plan, names := u.Table.Row(urn).Marking, map[string]string{}
	for attempt := 0; ; attempt++ {
		s := newSearch(u, p, plan, urn, inputs)
		if s.Names = names; !plan.Marked && plan.Family != nil && u.Settings.ImportExisting && !catalog.Of(s.kind.Native).Adopts {
			return s, s.searchUnmarked(ctx)
		} else if !plan.Marked {
			return s, nil
		}
		// A replacement reuses its old object's name only if that object is deleted first. If its state is not pending replacement,
		// it has not been, as when the program sets deleteBeforeReplace to false. The name is then known to be taken without a search.
		s.nameTaken = attempt == 0 && plan.Naming.Reused && slices.ContainsFunc(s.step.Olds, func(old *records.State) bool { return !old.PendingReplacement })
		if !s.nameTaken {
			if err := s.run(ctx); err != nil {
				return nil, err
			}
		}
		if !s.nameTaken || len(s.matches) > 0 || plan.Naming.By != records.NamedByPlunge || attempt == maxSuccessors {
			return s, nil
		}
		u.Log.Debug("a stable name is taken, so the create moves on to its successor", "urn", urn)
		plan.Naming.Name = autoname.SuccessorName(urn, plan.Naming.Name)
		s.setName(inputs, plan.Described.Name.Path, plan.Naming.Name)
		u.Table.Change(urn, func(row *steps.Row) { row.Marking = plan })
	}
}

// setName puts a name into inputs in place of the one that the provider's Check gave. The engine knows only that one, and would store
// it, so the name also goes into the finding's Names, from which the resource's stored inputs are corrected.
func (s *Search) setName(inputs *structpb.Struct, path, name string) {
	s.Names[path], props.Place(inputs, path).Kind = name, structpb.NewStringValue(name).Kind
}

// CanBind reports whether the search has found exactly one object with the resource's markers and no record, and has refused nothing.
func (s *Search) CanBind() bool { return s.Refused == nil && len(s.matches) == 1 }

// Refusal returns the error with which the create has to be refused, or nil. It is for a real create: a preview does not know the
// resource's parent yet, and calls [AdviseImport] when it does. Each call adds the advice to the refusal, so do not ask for one twice.
func (s *Search) Refusal() error {
	if s.Refused == nil {
		return nil
	}
	AdviseImport(s.update, s.urn, s.Finding, s.step.Parent, len(s.step.Olds) > 0)
	return s.Refused
}

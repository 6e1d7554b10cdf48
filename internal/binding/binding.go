// Package binding looks, ahead of each create, for an object that exists already.
//
// If one has the resource's markers and no record, as after a killed run or a lost store, the create is answered with that object
// in place of a new one. That is called binding. If an object that is not the resource's has the name that the create would use,
// the create is refused, or moves on to the next stable name.
//
// The package must not know the journal or the proxy, and changes no record.
package binding

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// maxSuccessors bounds the names that one create tries. A stack that retains an object passes one more name each time
// that it is destroyed and deployed again.
const maxSuccessors = 1000

// Look searches for the object of a create, and puts what it finds in the resource's row. It fails only if it is cancelled.
//
// Where the resource's stable name is taken, as by an object that is retained, has moved to another stack, or is yet to be
// deleted, it changes the request to the next name.
func Look(ctx context.Context, u *steps.Update, p *provider.Instance, request *rpc.CreateRequest) (*Search, error) {
	urn := resource.URN(request.Urn)
	s, err := searchForFreeName(ctx, u, p, urn, request.Properties)
	if err != nil {
		return nil, err
	}
	if request.Preview && s.CanBind() {
		// This finds out whether the update would refuse the bind. If a call fails now, the update's may yet succeed.
		_, _ = s.prepare(ctx, request)
	}
	s.log()
	// An object can be without its record only if a create was interrupted, or the stack's records were lost altogether.
	mayBeLost := len(s.step.InterruptedCreates) > 0 || len(u.Start.Objects) == 0
	u.Table.Change(urn, func(row *steps.Row) {
		row.Finding = s.Finding
		row.IsUnsearched = row.IsUnsearched || mayBeLost && !s.Thorough && !u.Settings.NoMarkers
	})
	return s, nil
}

func searchForFreeName(ctx context.Context, u *steps.Update, p *provider.Instance, urn resource.URN, inputs *structpb.Struct) (*Search, error) {
	plan, names := u.Table.Row(urn).Plan, map[string]string{}
	for attempt := 0; ; attempt++ {
		s := newSearch(u, p, plan, urn, inputs)
		if s.Names = names; !plan.Marked {
			return s, nil
		}
		// The name was to come from an object that is deleted first. If that still exists, the program has overruled the order.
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
		plan.Naming.Name = autoname.Succeed(urn, plan.Naming.Name)
		s.setName(inputs, plan.Described.Name.Path, plan.Naming.Name)
		u.Table.Change(urn, func(row *steps.Row) { row.Plan = plan })
	}
}

// setName puts a name into inputs in place of the one that Check gave, and notes that the resource's state has to have it too.
func (s *Search) setName(inputs *structpb.Struct, path, name string) {
	s.Names[path], props.Place(inputs, path).Kind = name, structpb.NewStringValue(name).Kind
}

// CanBind reports whether the search has found just one object that is the resource's, and nothing in the way.
func (s *Search) CanBind() bool { return s.Refused == nil && len(s.matches) == 1 }

// Refusal returns the refusal of a create that has begun, or nil.
func (s *Search) Refusal() error {
	if s.Refused == nil {
		return nil
	}
	AdviseImport(s.update, s.urn, s.Finding, s.step.Parent, len(s.step.Olds) > 0)
	return s.Refused
}

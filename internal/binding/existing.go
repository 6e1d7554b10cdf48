package binding

import (
	"context"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
)

// This file is --import-existing: a create takes the object that has its name already, if nobody owns that. The object is then brought to the
// program's inputs, as a bound one is. Only an object that has no markers, or that this resource has left behind, ever gets here.

// considerImport remembers an object that has the create's name and no owner, if it is to be imported. That is only so for a name that the program
// has given: an object that merely has a generated name is not known to be meant for the resource.
func (s *Search) considerImport(live *rpc.ReadResponse) {
	if s.update.Settings.ImportExisting && len(s.plan.Naming.Generated) == 0 && !provider.IsTerminating(live) {
		s.existing = live
	}
}

// searchUnmarked is the search for a resource that takes no markers. Nothing on such an object shows whose it is, so it is looked for only when
// the user has asked for that, and only by the name in the inputs of this create or of an interrupted one.
func (s *Search) searchUnmarked(ctx context.Context) error {
	ctx, cancel := s.provider.UntilCancelled(ctx)
	defer cancel()
	// The listing has the account and region from which an ID is built.
	scope := s.provider.List(ctx, s.update.Stack.Name, listers.Request{}, time.Time{}).Scope
	var named []*structpb.Struct
	for _, operation := range s.step.InterruptedCreates {
		// Inputs that cannot be decrypted give no ID.
		inputs, _ := s.update.Stack.Keys.Plain(operation.Resource.Inputs)
		named = append(named, inputs)
	}
	if len(s.plan.Naming.Generated) == 0 {
		named = append(named, s.inputs)
	}
	s.Thorough = len(named) > 0
	for _, inputs := range named {
		live, isSure := s.readUnmarked(ctx, inputs, scope)
		if s.Thorough = s.Thorough && isSure; live == nil || s.update.Start.StateOfObject(s.urn.Type(), live.Id, live.Properties) != nil {
			continue
		}
		// Some such types have tags all the same, and another owner's markers there count.
		if s.judgeNamesake(ctx, live.Id, live); s.Refused == nil && len(s.matches) == 0 {
			s.existing = live
		}
		if s.Refused != nil || s.existing != nil || len(s.matches) > 0 {
			break
		}
	}
	s.conclude()
	return ctx.Err()
}

// readUnmarked returns the object that a create with those inputs would make, or nil if there is none. isSure is unset if that could not be found out.
func (s *Search) readUnmarked(ctx context.Context, inputs *structpb.Struct, scope listers.Scope) (_ *rpc.ReadResponse, isSure bool) {
	if id := s.idFor(inputs, scope); id != "" {
		live, err := s.read(ctx, id)
		if err != nil {
			s.update.Note("warning: %s is not imported, since %s could not be read: %s\nTo import it, fix the cause and run the command again.", s.urn, id, provider.Message(err))
		}
		if err != nil || provider.IsGone(live) {
			return nil, err == nil
		}
		return live, true
	}
	// If the type's IDs have no known form, the name may be the ID. Only an object that turns out to have that name proves it.
	name := props.Text(inputs, "name")
	if name == "" || s.kind.IsReadableByName() {
		return nil, false
	}
	if live, err := s.readGuess(ctx, name); err == nil && !provider.IsGone(live) && props.Text(live.Properties, "name") == name {
		return live, true
	}
	return nil, false
}

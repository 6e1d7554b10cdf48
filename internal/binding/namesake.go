package binding

import (
	"context"
	"slices"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/records"
)

// This file deals with an object that has the name which a create is about to use.

// judgeNamesake looks at the object that has the name which the create is about to use.
func (s *Search) judgeNamesake(ctx context.Context, live *rpc.ReadResponse) {
	seen, object := provider.Observe(s.urn, live), s.step.Expected
	if seen.Gone {
		return
	}
	object.Markers = seen.Markers
	why, holder := deletevet.OtherOwner(object), s.update.Start.StateOfObject(s.urn.Type(), live.Id, live.Properties)
	facts, fix := s.update.HowToObtain(s.provider, s.urn, live.Id, seen.Markers)
	fix = "Give the resource another name, or obtain the object and then import it.\n" + fix
	switch {
	case holder != nil && holder.URN != s.urn && !slices.ContainsFunc(s.step.Olds, func(old *records.State) bool { return old.CanonicalID() == holder.CanonicalID() }):
		s.Holder, why = holder.URN, "another resource of this stack holds it"
		facts, fix = nil, advice.Alias(holder.URN)+"\nOtherwise give it another name, or remove the other resource in an update of its own."
	case why != "" && (holder != nil || !seen.Markers.Name(s.urn)):
	case holder != nil:
		return
	case len(seen.Markers) == 0:
		gaveAway, err := released.WasGivenAway(ctx, s.update.Stack, s.urn.Type(), live.Id)
		if err != nil {
			s.doubt(live.Id, err)
		} else if gaveAway {
			why, facts = "this stack has released it", nil
			fix = "Take the resource out of the program, or give it another name. To have the object back, import it."
			break
		}
		s.noteNameInUse(live, "it has no markers")
		// A provider that only renders files has an answer for any ID, but no identity in it.
		if props.Text(live.Properties, "arn")+props.Text(live.Properties, "metadata.uid") != "" {
			s.Unmarked = live.Id
		}
		return
	default:
		note := s.accept(ctx, live)
		if s.nameTaken = note != nil; note == nil {
			return
		}
		if note.MovedTo == "" {
			s.noteNameInUse(live, "this stack left it in the cloud when its resource was deleted")
			return
		}
		why = "it has moved to " + string(note.MovedTo)
		facts = []string{"to release", advice.ReleaseByOwner(note.MovedTo)}
		fix = "Give the resource another name, or have its owner release the object, and then import it."
	}
	s.nameTaken, s.ID, s.Importable = true, live.Id, s.Holder == ""
	s.Refused = refusal.New(refusal.OverwriteRefused, "a create would take an existing object from its owner").
		About(string(s.urn), append([]string{"id", live.Id, "cause", why, "marker", advice.DescribeMarkers(seen.Markers)}, facts...)...).WithFix("%s", fix)
}

// namesake is an object that nobody owns, and beside which the create is sure to fail. The cloud's own error would come in the
// middle of the update, and would not say what to do. cause says why the object is not the stack's.
type namesake struct{ id, cause string }

// noteNameInUse keeps an object that has the create's name, if the create cannot succeed beside it.
func (s *Search) noteNameInUse(live *rpc.ReadResponse, cause string) {
	// A read by name can look in the provider's region, where the resource names another.
	region := props.Text(s.inputs, "region")
	samePlace := region == "" || region == props.Text(live.Properties, "region")
	if samePlace && autoname.HasUniqueNames(s.plan.Described) && !s.plan.Kind().Upserts() {
		s.inUse = &namesake{id: live.Id, cause: cause}
	}
}

func (s *Search) refuseNameInUse() {
	if s.inUse == nil {
		return
	}
	s.ID, s.Importable = s.inUse.id, true
	s.Refused = refusal.New(refusal.NameInUse, "a create would fail, since an object that this stack does not own has its name").
		About(string(s.urn), "id", s.ID, "cause", s.inUse.cause).
		WithFix("plunge gives a resource the same name each time that it is created, and so a name that is built from that one is the same too. " +
			"Some services make an object such as a log group again by themselves, after it has been deleted.\n" +
			"If the object is meant for this resource, import it. If not, delete it, or give the resource another name.")
}

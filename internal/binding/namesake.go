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
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/records"
)

// This file deals with a namesake: an existing object that has the name which a create is about to use.

// judgeFreeID is for a create whose ID no object has. It refuses the create if another stack would take the new object for one that has moved there.
func (s *Search) judgeFreeID(ctx context.Context, id string) {
	s.FreeID = id
	heir, err := s.update.Released.HeirOf(ctx, s.urn, id)
	if err != nil {
		s.refuseUnreadable(id, err)
	} else if heir != "" {
		s.nameTaken, s.ID = true, id
		s.Refused = refusal.New(refusal.OverwriteRefused, "another stack would take the object of a create for its own").
			About(string(s.urn), "id", id, "cause", "an object with this ID has moved to "+string(heir)+", which still accepts this resource's markers").
			WithFix("Give the resource another name, or first bring that stack up to date.\nIf its object is gone, run: %s\nIf not, run: %s",
				advice.CommandOn(recorded.StackOf(heir), "refresh"), advice.CommandOn(recorded.StackOf(heir), "claim --all"))
	}
}

// judgeNamesake decides what follows from the read of the ID that the create's name gives. The object may be the resource's own, to be
// bound, or have no owner, or have another. Each case of the switch that does not return ends in the OverwriteRefusedError below it.
func (s *Search) judgeNamesake(ctx context.Context, id string, live *rpc.ReadResponse) {
	seen, object := provider.Observe(s.urn, live), s.step.Expected
	if seen.Gone {
		s.judgeFreeID(ctx, id)
		return
	}
	object.Markers = seen.Markers
	why, holder := deletevet.OtherOwner(object), s.holderOf(live)
	facts, fix := s.update.HowToObtain(s.provider, s.urn, live.Id, seen.Markers)
	fix = "Give the resource another name, or obtain the object and then import it.\n" + fix
	switch {
	case holder != nil && !s.isOwn(holder):
		// Another resource's record has the object, and that is not this resource under an alias.
		s.Holder, why = holder.URN, "another resource of this stack has it"
		facts, fix = nil, advice.Alias(holder.URN)+"\nOtherwise give it another name, or remove the other resource in an update of its own."
	case why != "" && (holder != nil || !seen.Markers.NamesResource(s.urn)):
		// The markers name another owner, and why says which.
	case holder != nil:
		// The object is in the resource's own state, as when it is being replaced, so there is nothing to bind or refuse.
		s.nameTaken = s.isCreatedBeside(holder)
		return
	case len(seen.Markers) == 0:
		// The object has no owner. It is refused only if this stack has released or moved it, or the create would fail.
		gaveAway, err := released.WasGivenAway(ctx, s.update.Stack, s.urn.Type(), live.Id)
		// An object that has no markers has only this note to show that it is now another stack's.
		var note *records.Record
		if err == nil {
			note, err = released.Find(ctx, s.update.Stack, s.urn.Type(), live.Id)
		}
		if err != nil {
			s.refuseUnreadable(live.Id, err)
		} else if note != nil && note.MovedTo != "" {
			why, facts, fix = describeMove(note)
			break
		} else if gaveAway {
			why, facts = "this stack has released it", nil
			fix = "Take the resource out of the program, or give it another name. To have the object back, import it."
			break
		}
		s.noteNameInUse(live, "it has no markers")
		// A Kubernetes provider that only renders YAML files answers a read of any ID. Only an ARN or a UID shows that an object
		// really exists, and is worth a warning.
		if props.Text(live.Properties, "arn")+props.Text(live.Properties, "metadata.uid") != "" {
			s.Unmarked = live.Id
		}
		if s.Unmarked != "" || s.kind.Package != "kubernetes" {
			s.considerImport(live)
		}
		return
	case namesAnotherStack(object):
		// The resource has moved here with no object, as in the middle of a replacement. Its old stack may have made another since.
		why = "its marker names the stack that the resource has moved from, and no record of this stack has it"
	case !seen.Markers.NamesResource(s.urn):
		s.noteNameInUse(live, "it has no record, and its markers name another URN that the resource has had")
		return
	default:
		// The object has markers and no record. It is bound if they are the resource's, unless the stack has let go of it.
		note := s.addIfMatch(ctx, live)
		if s.nameTaken = note != nil; note == nil {
			return
		}
		if note.MovedTo == "" {
			s.noteNameInUse(live, "this stack left it in the cloud when its resource was deleted")
			s.considerImport(live)
			return
		}
		why, facts, fix = describeMove(note)
	}
	s.nameTaken, s.ID, s.Importable = true, live.Id, s.Holder == ""
	s.Refused = refusal.New(refusal.OverwriteRefused, "a create would take an existing object from its owner").
		About(string(s.urn), append([]string{"id", live.Id, "cause", why, "marker", advice.DescribeMarkers(seen.Markers)}, facts...)...).WithFix("%s", fix)
}

func namesAnotherStack(object deletevet.Object) bool {
	return object.Markers.Stack() != "" && !object.Markers.OfStack(object.Stack)
}

// isOwn reports whether a state is the resource's, under its own URN or an alias. It may be that of an earlier object which awaits deletion.
func (s *Search) isOwn(state *records.State) bool {
	return state.URN == s.urn || slices.ContainsFunc(s.step.Olds, func(old *records.State) bool {
		return old.URN == state.URN || old.CanonicalID() == state.CanonicalID()
	})
}

// isCreatedBeside reports whether the object of one of the resource's states is to be deleted only after this create.
func (s *Search) isCreatedBeside(holder *records.State) bool {
	return holder.Delete || slices.ContainsFunc(s.step.Olds, func(old *records.State) bool {
		return old.CanonicalID() == holder.CanonicalID() && !old.PendingReplacement
	})
}

// holderOf returns the state that has an object, or nil. A state does not count if this run has found its object gone, and an interrupted
// create of the resource has since made another with the same ID.
func (s *Search) holderOf(live *rpc.ReadResponse) *records.State {
	holder := s.update.Start.StateOfObject(s.urn.Type(), live.Id, live.Properties)
	if holder == nil || len(s.step.InterruptedCreates) == 0 || !provider.Observe(s.urn, live).Markers.NamesResource(s.urn) {
		return holder
	}
	if s.update.Table.ObjectOf(holder).FreesItsName() {
		return nil
	}
	return holder
}

// describeMove returns the parts of the refusal over an object that has moved to another stack.
func describeMove(note *records.Record) (why string, facts []string, fix string) {
	return "it has moved to " + string(note.MovedTo), []string{"to release", advice.OwnersReleaseCommand(note.MovedTo)},
		"Give the resource another name, or have its owner release the object, and then import it."
}

// unownedNamesake is an object that nobody owns, and whose name is sure to make the create fail. It is refused ahead of that, since the
// cloud's own error would come in the middle of the update, and would not say what to do. cause says why the object is not the stack's.
type unownedNamesake struct{ id, cause string }

// noteNameInUse remembers an object that has the create's name, if the create is sure to fail on that. It does not refuse yet,
// since the search may still find an object to bind, and nothing is then created.
func (s *Search) noteNameInUse(live *rpc.ReadResponse, cause string) {
	// The read may have looked in the provider's region while the resource names another, where the name may well be free.
	region := props.Text(s.inputs, "region")
	samePlace := region == "" || region == props.Text(live.Properties, "region")
	if samePlace && autoname.FailsOnTakenName(s.plan.Described) {
		s.inUse = &unownedNamesake{id: live.Id, cause: cause}
	}
}

// refuseNameInUse refuses the create if noteNameInUse has remembered an object.
func (s *Search) refuseNameInUse() {
	if s.inUse == nil {
		return
	}
	s.ID, s.Importable = s.inUse.id, true
	s.Refused = refusal.New(refusal.NameInUse, "a create would fail, since an object that this stack does not own has its name").
		About(string(s.urn), "id", s.ID, "cause", s.inUse.cause).
		WithFix("plunge gives a resource the same name each time that it is created, and so a name that is built from that one is the same too. " +
			"Some services make an object such as a log group again by themselves, after it has been deleted.\n" +
			"If the object is meant for this resource, import it. If not, delete it, or give the resource another name. " +
			"With --import-existing, a run imports each such object whose name the program sets.")
}

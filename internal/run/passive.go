package run

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file is about the objects whose markers plunge leaves as they are: for good, or until the program asks for an update.

// recordOwnedKey is the stack's own PLUNGE_RECORD_OWNED, in its configuration.
const recordOwnedKey = "plunge:recordOwned"

var (
	ownershipAwaitingUpdate = records.Ownership{
		By: records.ByRecord, AwaitsUpdate: true,
		Why: "an update of its tags would do more than that, so it gets its markers with the next update that the program asks for",
	}
	ownershipWithoutMarkers = records.Ownership{By: records.ByRecord, DropsMarkers: true, Why: "the cloud did not keep its markers"}
)

// configuredRecordOwned lists the types in the stack's [recordOwnedKey].
func (u *Update) configuredRecordOwned() []string {
	listed := u.request.Program.Config[recordOwnedKey].String
	// The value is a text with commas, or a list in JSON.
	return strings.FieldsFunc(listed, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
}

// passiveOwnership returns the ownership of a resource whose markers are to be left alone, and nil for any other.
func (u *Update) passiveOwnership(urn resource.URN, described markers.Type) *records.Ownership {
	current := u.holds.current(urn)
	if current != nil {
		described = describeObject(described, current)
	}
	switch {
	case described.IgnoresMarkers:
		return &records.Ownership{By: records.ByRecord, Why: described.WhyNot}
	case described.WhyNot != "":
		return nil
	case slices.Contains(u.configuredRecordOwned(), string(urn.Type())):
		return &records.Ownership{By: records.ByRecord, Why: "the stack's " + recordOwnedKey + " lists the type"}
	case current != nil && u.holds.ownership(urn).DropsMarkers:
		return new(ownershipWithoutMarkers)
	}
	return nil
}

func describeObject(described markers.Type, state *records.State) markers.Type {
	return described.ForObject(string(state.ID), storedText(state.Outputs, "arn"))
}

// diffLeavingMarkers returns the diff that there is if the object keeps whatever markers it has.
func (c checked) diffLeavingMarkers(ctx context.Context, request *rpc.DiffRequest,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (*rpc.DiffResponse, error) {
	request = proto.CloneOf(request)
	c.mirrorMarkers(request.Olds, &request.OldInputs, &request.News)
	response, err := next(ctx, request)
	if err == nil && response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		err = diffInputs(response, request.OldInputs, request.News)
	}
	return response, err
}

// keepLiveMarkers has an update leave the object's markers on it, unless the program's own tags need the room.
func (p *Provider) keepLiveMarkers(c checked, request *rpc.UpdateRequest) {
	_, live := c.family.Find(request.Olds)
	if fitting, _ := c.family.Fit(live, live.Store(), c.placement, request.News, p.config()); len(fitting) == len(live) {
		c.mirrorMarkers(request.Olds, &request.OldInputs, &request.News)
	}
}

// mirrorMarkers gives the old and the new inputs the markers that the outputs show, so that no provider finds a change in them.
func (c checked) mirrorMarkers(outputs *structpb.Struct, olds, news **structpb.Struct) {
	mirrored := func(inputs, like *structpb.Struct) *structpb.Struct {
		if inputs = c.withMarkers(inputs, nil, like); inputs == nil {
			inputs = &structpb.Struct{}
		}
		c.placement.Mirror(inputs, outputs)
		return inputs
	}
	*news = mirrored(*news, *olds)
	*olds = mirrored(*olds, *news)
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = mirrored(kept, *news).Fields
	}
}

// needsNoMarkers reports whether a record owns an object that its markers would not let it delete.
// The provider is asked only now, since most deletes need no description of their type.
func (s *deleteCandidate) needsNoMarkers(ctx context.Context) bool {
	if s.provider == nil || !markers.InFamily(s.state.Type) || deletevet.Judge(s.object).Action != deletevet.Refuse {
		return false
	}
	hasNoOtherOwner := s.object.Unreadable == nil && deletevet.OtherOwner(s.object) == ""
	if s.ownership.DropsMarkers {
		return hasNoOtherOwner
	}
	described, err := s.provider.describeType(ctx, s.state.Type, s.connect)
	if err != nil {
		return false
	}
	awaitsUpdate := described.Placement.Resubmits && s.ownership.By == records.ByRecord
	return describeObject(described, s.state).IgnoresMarkers || awaitsUpdate && hasNoOtherOwner
}

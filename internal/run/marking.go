package run

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// This file keeps the writing of markers from doing anything else to an object, and explains it when that is not allowed.

// diffWithMarkers is the provider's diff, with an update for the markers only where that is needed and harmless.
func (p *Provider) diffWithMarkers(ctx context.Context, u *Update, request *rpc.DiffRequest,
	next next[rpc.DiffRequest, rpc.DiffResponse],
) (*rpc.DiffResponse, error) {
	urn := resource.URN(request.Urn)
	c := u.table.row(urn).checked
	if c.passive {
		return c.diffLeavingMarkers(ctx, request, next)
	}
	if !c.changesMarkers(request.Olds, request.News) {
		return next(ctx, request)
	}
	_, live := c.family.Find(request.Olds)
	isRespelling := live.Name(urn) && !p.session.settings.RawMarkers && !maps.Equal(live.WithStore(""), c.tags.WithStore("")) &&
		(live.Store() == "" || live.Store() == c.tags.Store())
	if isRespelling {
		c.tags = live
		u.table.change(urn, func(r *row) { r.checked, r.isChecked = c, true })
		return c.diffLeavingMarkers(ctx, request, next)
	}
	if u.leavesMarkers(c, request.Olds) {
		response, err := c.diffLeavingMarkers(ctx, request, next)
		if err != nil || response.Changes == rpc.DiffResponse_DIFF_NONE {
			return response, err
		}
	}
	return p.diffMarking(ctx, u, c, proto.CloneOf(request), next)
}

// leavesMarkers reports whether the markers of an object with those outputs are no reason for an update, whatever they are.
func (u *Update) leavesMarkers(c checked, outputs *structpb.Struct) bool {
	if !c.marked {
		return c.passive
	}
	_, live := c.family.Find(outputs)
	return c.placement.Resubmits || live.CameFromNeighbor() && live.OfStack(u.name.String())
}

// blindToLeftMarkers returns a Diff for the default refresh, which is not to put back markers that are to be left.
func (u *Update) blindToLeftMarkers(diff next[rpc.DiffRequest, rpc.DiffResponse]) next[rpc.DiffRequest, rpc.DiffResponse] {
	return func(ctx context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
		c := u.table.row(resource.URN(request.Urn)).checked
		// An update that only writes the markers asks for the rest of the object as it is, and so undoes nothing.
		if c.onlyMarkers && c.family.UpdateStrips() {
			return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
		}
		if u.leavesMarkers(c, request.Olds) {
			return c.diffLeavingMarkers(ctx, request, diff)
		}
		return diff(ctx, request)
	}
}

// previewUpdate answers with the recorded outputs if the update only writes markers. A provider may say that it does not
// know them yet, and the preview would then update or replace whatever depends on them.
func (p *Provider) previewUpdate(ctx context.Context, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	response, err := next(ctx, request)
	if err != nil || u == nil {
		return response, err
	}
	if c := u.table.row(urn).checked; c.onlyMarkers {
		if state := u.holds.calledAbout(urn, request.Id); state != nil {
			response.Properties, err = u.asProperties(state.Outputs)
		}
	}
	return response, err
}

// updateOnlyMarkers asks for the object as it is now, but for its markers. An update with the program's inputs
// would take other managers' fields off it, and stock Pulumi would have made no update at all.
func (p *Provider) updateOnlyMarkers(ctx context.Context, c checked, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	live, err := readObject(ctx, p.liveClient, resource.URN(request.Urn), request.Id, request.Olds, request.OldInputs)
	if err != nil {
		return nil, err
	}
	if isGone(live) || live.Inputs == nil {
		return next(ctx, request)
	}
	asItIs := proto.CloneOf(request)
	asItIs.Olds, asItIs.OldInputs, asItIs.News, asItIs.IgnoreChanges = live.Properties, live.Inputs, proto.CloneOf(live.Inputs), nil
	c.family.KeepLive(asItIs.News, live.Properties)
	props.KeepSecrets(asItIs.News, live.Properties)
	c.placement.Write(asItIs.News, c.tags)
	response, err := next(ctx, asItIs)
	if err != nil {
		return nil, withProgramInputs(err, request.News)
	}
	keepProgramInputs(response.Properties, request.News)
	return response, nil
}

// keepProgramInputs puts the program's inputs where the provider keeps those of its last update, since its next diff starts from them.
func keepProgramInputs(outputs, inputs *structpb.Struct) {
	if kept := props.Object(outputs.GetFields()[markers.InputsKey]); kept != nil {
		kept.Fields = proto.CloneOf(inputs).GetFields()
	}
}

// withProgramInputs is [keepProgramInputs] for the state in the error of an object that was updated and is not ready.
func withProgramInputs(err error, inputs *structpb.Struct) error {
	failure := status.Convert(err).Proto()
	for _, detail := range failure.Details {
		var state rpc.ErrorResourceInitFailed
		if detail.UnmarshalTo(&state) != nil {
			continue
		}
		keepProgramInputs(state.Properties, inputs)
		if state.Inputs = inputs; detail.MarshalFrom(&state) == nil {
			return status.ErrorProto(failure)
		}
	}
	return err
}

// namesTagging finds the right to write tags in a cloud's error: iam:TagRole, ec2:CreateTags, s3:PutBucketTagging,
// Microsoft.Resources/tags/write or compute.disks.setLabels.
var namesTagging = regexp.MustCompile(`\b[\w-]+: ?(Tag[A-Z]\w*|(Create|Add|Put|Update|Change)\w*Tag\w*)|/tags/write\b|\.setLabels\b`)

// explainDeniedTagging refuses by name if a call has failed only because the deployer may not write the markers.
// The engine still has to get the provider's own error, which may have the state of an object that was created.
func (p *Provider) explainDeniedTagging(u *Update, c checked, urn resource.URN, inputs *structpb.Struct, err error) {
	if !c.marked || !saysDenied.MatchString(describe(err)) || c.family.HasOtherTags(c.placement, inputs, p.config()) {
		return
	}
	right := namesTagging.FindString(describe(err))
	if right == "" {
		return
	}
	inConfig := strings.Join(lists.AppendNew(u.configuredRecordOwned(), string(urn.Type())), ",")
	_ = p.refuse(refusal.New(refusal.MarkerRefused, "the cloud does not allow this deployer to write an object's markers").
		About(string(urn), "denied", right, "to leave unmarked", u.command("config set", recordOwnedKey, refusal.Command(inConfig))).
		WithFix("Give the deployer that right. Or leave objects of this type unmarked, and delete them on their records' word: "+
			"in the stack's configuration, as shown, or with %s", p.session.recordOwnedSetting(urn.Type())))
}

// recordOwnedSetting is the setting that adds a type to those that are record-owned already.
func (s *Session) recordOwnedSetting(resourceType tokens.Type) string {
	listed := lists.AppendNew(slices.Clone(s.settings.RecordOwned), string(resourceType))
	return "PLUNGE_RECORD_OWNED=" + refusal.Command(strings.Join(listed, ","))
}

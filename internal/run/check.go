package run

import (
	"context"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// checked is what has been settled, from its type and its inputs, for one resource of a marked family.
type checked struct {
	family    *markers.Family
	described markers.Type
	// placement and tags are the markers for its inputs. Unless it is marked, they are those that it had.
	placement markers.Placement
	tags      markers.Tags
	marked    bool
	// passive is set where the record owns the object, and whatever markers that shows are left as they are.
	passive bool
	// emptyTags is set if the program gives it an empty map or list of tags, and not none at all.
	emptyTags bool
	// onlyMarkers is set once a diff has asked for an update that changes nothing but the markers.
	onlyMarkers bool
	// guarded is set where an update must not write over another owner's marker.
	guarded bool
	// ownership is nil where the record's is to stand.
	ownership *records.Ownership
	naming    naming
}

func (c checked) kind() listers.Type {
	return listers.Type{Package: c.family.Package, Native: c.described.Native}
}

func (c checked) write(inputs **structpb.Struct) {
	if len(c.tags) == 0 {
		return
	}
	if *inputs == nil {
		*inputs = &structpb.Struct{}
	}
	// The provider may have copied the markers that Check gave it, as into tagsAll.
	markers.Rewrite(*inputs, c.tags)
	c.placement.Write(*inputs, c.tags)
}

// CheckConfig sees the configuration that the program gives a provider. The one in the state is not
// judged, so that a program can mend it.
func (p *Provider) CheckConfig(urn resource.URN, config *structpb.Struct) error {
	u := p.session.running()
	if u == nil || !urn.IsValid() {
		return nil
	}
	u.noteCheck(urn, config)
	family := markers.FamilyOf(urn.Type())
	if family == nil || p.session.settings.NoMarkers {
		return nil
	}
	conflicts := family.Conflicts(config)
	if len(conflicts) == 0 {
		return nil
	}
	refused := refusal.New(refusal.MarkerRefused, "a provider's configuration would keep the markers from its objects")
	for _, conflict := range conflicts {
		refused.About(string(urn), "cause", conflict)
	}
	return p.refuse(refused.WithFix("Take those entries out. Other default tags and ignore rules are fine."))
}

func (u *Update) noteCheck(urn resource.URN, inputs *structpb.Struct) {
	u.seen.programStarted.Store(true)
	u.session.secrets.includeProperties(inputs)
	u.table.change(urn, func(r *row) { r.awaitsResult = true })
	if u.dryRun() && props.HasUnknown(inputs) {
		u.table.change(urn, func(r *row) { r.hasUnknownInput = true })
	}
}

// Check adds the markers and a name to a resource's inputs, so the engine stores them and the create call writes them.
func (p *Provider) Check(ctx context.Context, request *rpc.CheckRequest,
	next next[rpc.CheckRequest, rpc.CheckResponse],
) (*rpc.CheckResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if u == nil || !urn.IsValid() {
		return next(ctx, request)
	}
	u.noteCheck(urn, request.News)
	// `pulumi import` takes an object as it is. The next update marks it.
	if u.request.UpdateKind == apitype.ResourceImportUpdate {
		return next(ctx, request)
	}
	markers.Rewrite(request.News, nil)
	if !markers.InFamily(urn.Type()) {
		return next(ctx, request)
	}
	c, err := p.settle(ctx, u, urn, request.Olds, request.News)
	if err != nil {
		return nil, p.fail(err)
	}
	c.emptyTags = len(c.tags) > 0 && props.IsEmpty(props.At(request.News, c.placement.Property))
	c.write(&request.News)
	response, err := p.checkNamed(ctx, u, &c, request, next)
	u.table.change(urn, func(r *row) { r.checked, r.isChecked = c, true })
	if inputs := response.GetInputs(); len(c.tags) > 0 && props.IsUnknown(props.At(inputs, c.placement.Property)) {
		// A saved plan has to allow for the markers that are hidden there once the tags are known.
		inputs.Fields[markers.HiddenKey] = structpb.NewStringValue(plugin.UnknownStringValue)
	}
	// A costly type is listed only for a create that needs it.
	if c.marked && !c.kind().Costly() {
		p.survey.want(c.kind(), response.GetInputs())
	}
	return response, err
}

// settle decides whether a resource is marked, and with what.
func (p *Provider) settle(ctx context.Context, u *Update, urn resource.URN, olds, news *structpb.Struct) (checked, error) {
	s := p.session
	c := checked{family: markers.FamilyOf(urn.Type())}
	c.placement, c.tags = c.family.Find(olds)
	// Markers that never reached the object, as when the cloud denied them, are not sent again.
	if current := u.holds.current(urn); s.recordOwned(urn.Type()) && len(c.tags) > 0 && current != nil && len(u.markersOf(current)) == 0 {
		c.tags, c.passive = nil, true
	}
	if s.settings.NoMarkers || s.recordOwned(urn.Type()) {
		return c, nil
	}
	var err error
	if c.described, err = p.describeType(ctx, urn.Type(), p.liveClient); err != nil {
		if c.guarded = u.holds.ownership(urn).By == records.ByMarker; c.guarded && !c.tags.Name(urn) {
			c.tags, _ = c.placement.For(urn)
		} else if u.holds.records[urn] == nil {
			c.ownership = &records.Ownership{By: records.ByRecord, Why: whyUnreadable, Unchecked: true}
		}
		// The catalog has warned that it cannot be read.
		return c, nil
	}
	if c.ownership = u.passiveOwnership(urn, c.described); c.ownership != nil {
		c.placement, c.tags, c.passive = c.described.Placement, nil, true
		return c, nil
	}
	had, whyNot := c.tags, c.described.ForInputs(olds, news).WhyNot
	c.placement, c.tags, c.guarded = c.described.Placement, nil, whyNot == ""
	c.placement.Raw = c.placement.Raw || s.settings.RawMarkers
	if whyNot == "" {
		store, err := u.storeMarkerFor(ctx, urn, had)
		if err != nil {
			return c, err
		}
		// Markers that name the resource keep their spelling, so that an upgrade of plunge changes no object.
		if had.Name(urn) && !s.settings.RawMarkers {
			c.tags, whyNot = c.family.Fit(had, store, c.placement, news, p.config())
		} else {
			c.tags, whyNot = c.family.For(urn, store, c.placement, news, p.config())
		}
	}
	c.ownership = &records.Ownership{By: records.ByRecord, Why: whyNot}
	if c.marked = whyNot == ""; c.marked {
		c.ownership = markedOwnership(c.placement)
	}
	return c, nil
}

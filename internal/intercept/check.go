package intercept

import (
	"cmp"
	"context"
	"slices"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/renames"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

type checkCall = provider.Call[rpc.CheckRequest, rpc.CheckResponse]

// Check adds the markers to a resource's inputs, proposes a stable name, and keeps the plan for both in the resource's row. The engine
// stores the inputs that Check returns, and sends them with the create or the update.
func (p *Provider) Check(ctx context.Context, request *rpc.CheckRequest, next checkCall) (_ *rpc.CheckResponse, err error) {
	defer func() { err = p.toEngine(err) }()
	u, urn := p.running(), resource.URN(request.Urn)
	if u == nil || !urn.IsValid() {
		return next(ctx, request)
	}
	u.noteChecked(urn, request.News)
	// `pulumi import` takes an object as it is. The next update marks it.
	if u.Command.IsImport() {
		return next(ctx, request)
	}
	// A program may have copied another resource's tags, markers and all. Those are removed from any provider's inputs.
	markers.Rewrite(request.News, nil)
	if !markers.InFamily(urn.Type()) {
		response, err := next(ctx, request)
		p.noteIfNew(u, request, response, marking.GeneratedNames(urn, "", request.News, response.GetInputs()))
		return response, err
	}
	plan, err := p.planMarkers(ctx, u, urn, request.Olds, request.News)
	if err != nil {
		return nil, err
	}
	plan.EmptyTags = len(plan.Tags) > 0 && props.IsEmpty(props.At(request.News, plan.Placement.Property))
	plan.Write(&request.News)
	response, err := u.checkWithName(ctx, &plan, request, next)
	u.Table.Change(urn, func(row *steps.Row) { row.Marking, row.HasMarking = plan, true })
	p.noteIfNew(u, request, response, plan.Naming.Generated)
	u.Log.Debug("checked a resource", "urn", urn, "marked", plan.Marked, "why", cmp.Or(plan.Ownership, &records.Ownership{Why: "its record's ownership stays"}).Why, "namedBy", plan.Naming.By)
	if inputs := response.GetInputs(); len(plan.Tags) > 0 && props.IsUnknown(props.At(inputs, plan.Placement.Property)) {
		// The markers cannot be added to tags that a preview does not know. The update will add them and hide them in this property, so
		// a plan that is saved with --save-plan has to allow for any value there.
		inputs.Fields[markers.HiddenKey] = structpb.NewStringValue(plugin.UnknownStringValue)
	}
	// Create looks for a lost object in one listing of the cloud that serves all of the provider's creates, so that has to cover this
	// type. A type that is costly to list is added only by a create that needs it.
	if plan.Marked && !plan.Kind().Costly() {
		p.Instance.NoteInterest(plan.Kind(), response.GetInputs())
	}
	return response, err
}

// noteChecked notes that the program has registered a resource or a provider with those inputs. Their secrets are masked in messages
// from now on.
func (u *Update) noteChecked(urn resource.URN, inputs *structpb.Struct) {
	u.ProgramStarted.Store(true)
	u.Report.Secrets.IncludeProperties(inputs)
	hasUnknown := u.Command.IsPreview && props.HasUnknown(inputs)
	u.Table.Change(urn, func(row *steps.Row) {
		row.IsChecked, row.AwaitsResult, row.HasUnknownInput = true, true, row.HasUnknownInput || hasUnknown
	})
}

// noteIfNew keeps the checked inputs of a resource that a preview may be about to create, to compare with those that it deletes.
// generated has the paths at which the provider has filled in a name.
func (p *Provider) noteIfNew(u *Update, request *rpc.CheckRequest, response *rpc.CheckResponse, generated []string) {
	if urn := resource.URN(request.Urn); u.Command.IsPreview && response != nil && u.Start.Current(urn) == nil {
		created := &renames.Created{URN: urn, Provider: p.Instance.URN(), Inputs: response.Inputs, Generated: generated}
		u.Table.Change(urn, func(row *steps.Row) { row.New = created })
	}
}

// planMarkers has package marking decide whether a resource is marked, and with what. It fetches what that takes: the provider's
// description of the type, and the store's ID.
func (p *Provider) planMarkers(ctx context.Context, u *Update, urn resource.URN, olds, news *structpb.Struct) (marking.Plan, error) {
	r := marking.Resource{
		URN: urn, Olds: olds, News: news, ProviderConfig: p.Instance.Config(), Record: u.Start.Records[urn], Current: u.Start.Current(urn),
		Rules: u.Stack.Owners(), RawMarkers: u.Settings.RawMarkers,
		ListedInConfig: slices.Contains(marking.RecordOwnedIn(u.Command.Config), string(urn.Type())),
	}
	if r.IsTurnedOff() {
		return marking.TurnedOff(r, u.Stack.Keys.MarkersOf), nil
	}
	described, err := p.Instance.DescribeType(ctx, urn.Type(), p.Instance.Client)
	if err != nil {
		return marking.WithoutSchema(r), nil //nolint:nilerr // DescribeType has warned of it, and the run goes on
	}
	storeMarker, store := marking.StoreMarkerOf(r, described), u.Stack.Store
	if !storeMarker.IsWanted {
		return marking.Decide(r, described, ""), nil
	}
	// Until the store's ID is written to the store, it is only derived from the store's location, and would change if the store moved.
	// So it is written before it is first put on an object. A preview writes nothing, and if the old inputs have the ID, an earlier run
	// has written it.
	if u.Command.IsPreview || storeMarker.Old != "" && storeMarker.Old == store.ID() {
		err = store.LoadID(ctx)
	} else {
		err = store.SaveID(ctx)
	}
	return marking.Decide(r, described, store.ID()), err
}

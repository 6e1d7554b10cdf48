package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps an update or an import from taking another owner's marker. The delete check would
// pass after that.

// Update vets the object, and restores the markers if a policy has dropped them since Check.
func (p *Provider) Update(ctx context.Context, request *rpc.UpdateRequest,
	next next[rpc.UpdateRequest, rpc.UpdateResponse],
) (*rpc.UpdateResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if request.Preview {
		return p.previewUpdate(ctx, request, next)
	}
	if u == nil || u.dryRun() {
		return nil, p.refuse(outsideUpdate(request.Urn))
	}
	c := u.table.row(urn).checked
	c.write(&request.News)
	if c.passive {
		p.keepLiveMarkers(c, request)
	}
	live := request.Olds
	if c.guarded {
		var refused *refusal.Error
		if live, refused = p.vetUpdate(ctx, u, request); refused != nil {
			return nil, p.refuse(refused)
		}
	}
	if c.changesMarkers(live, request.News) {
		request.IgnoreChanges = c.unignore(request.IgnoreChanges, live, request.News)
	}
	if err := p.confirmClaims(ctx, u); err != nil {
		return nil, err
	}
	var response *rpc.UpdateResponse
	var err error
	if c.onlyMarkers && c.family.UpdateStrips() {
		response, err = p.updateOnlyMarkers(ctx, c, request, next)
	} else {
		response, err = next(ctx, request)
	}
	if err != nil {
		p.explainDeniedTagging(u, c, urn, request.News, err)
		return nil, err
	}
	p.checkMarkersKept(c, urn, response.GetProperties())
	u.keepRefreshedSecrets(ctx, urn, response.GetProperties())
	return response, nil
}

// vetUpdate returns the object's freshest outputs. Just after a refresh it makes no call.
func (p *Provider) vetUpdate(ctx context.Context, u *Update, request *rpc.UpdateRequest) (*structpb.Struct, *refusal.Error) {
	urn, outputs := resource.URN(request.Urn), request.Olds
	begun := u.table.row(urn).step()
	key := objectKey{providerID: p.identity().id, urn: urn, id: resource.ID(request.Id)}
	if len(begun.olds) > 0 {
		key = keyOf(begun.olds[0])
	}
	seen := u.table.object(key).lastRead
	if seen == nil || !isFresh(seen.readAt) {
		live, err := readObject(ctx, p.liveClient, urn, request.Id, request.Olds, request.OldInputs)
		if err != nil {
			return nil, p.session.unreadableOwner(urn, request.Id, err)
		}
		seen, outputs = new(readResultOf(urn, live)), cmp.Or(live.Properties, outputs)
	}
	return outputs, u.judgeUpdate(urn, request.Id, begun.claim, *seen)
}

func (u *Update) judgeUpdate(urn resource.URN, id string, claim deletevet.Object, seen readResult) *refusal.Error {
	claim.Gone, claim.Markers = seen.gone, seen.markers
	why := deletevet.OtherOwner(claim)
	if why == "" {
		return nil
	}
	fix := "If the object is this resource's after all, take it. If not, drop the record, which leaves the object as it is."
	if claim.InOtherStore() && seen.markers.OfStack(claim.Stack) {
		fix = u.otherStoreAdvice() + "\nDropping a record leaves its object as it is."
	}
	return refusal.New(refusal.OverwriteRefused, "an update would take an object from its owner").
		About(string(urn), "id", id, "cause", why, "marker", seen.markers.String(), "to take", u.takeCommand(urn, seen.markers), "to drop", u.dropCommand(urn)).
		WithFix("%s", fix)
}

func (s *Session) unreadableOwner(urn resource.URN, id string, err error) *refusal.Error {
	return refusal.New(refusal.OverwriteRefused, "an object's marker cannot be read, so a write might take it from its owner").
		About(string(urn), "id", id, "cause", describe(err)).
		WithFix("Fix the cause, and run the command again. For a type that its provider cannot read, set: %s", s.recordOwnedSetting(urn.Type()))
}

// checkMarkersKept makes an object that has come back with no markers record-owned. Of one that has come back with
// others, it warns now, since that would otherwise come to light only at the delete.
func (p *Provider) checkMarkersKept(c checked, urn resource.URN, outputs *structpb.Struct) {
	if !c.marked {
		return
	}
	if _, live := c.family.Find(outputs); len(live) == 0 {
		c.ownership = new(ownershipWithoutMarkers)
		u := p.session.running()
		u.table.change(urn, func(r *row) { r.checked, r.isChecked = c, true })
	} else if !maps.Equal(live.WithStore(""), c.tags.WithStore("")) {
		p.session.warn("the cloud did not keep the markers of %s, so its delete will be refused. To delete it on its record's word, set: %s",
			urn, p.session.recordOwnedSetting(urn.Type()))
	}
}

// vetImport judges an object that has been read by its ID alone. A preview cannot yet tell an import from
// a `get`, so there the refusal waits for the step's event.
func (p *Provider) vetImport(ctx context.Context, u *Update, urn resource.URN, live *rpc.ReadResponse) error {
	begun := u.table.row(urn).step()
	seen := readResultOf(urn, live)
	if !u.dryRun() && !begun.imports || seen.gone || !markers.InFamily(urn.Type()) {
		return nil
	}
	if u.request.UpdateKind == apitype.ResourceImportUpdate {
		// The CLI generates code from these.
		live.Inputs = withoutMarkers(urn, live.Inputs)
	}
	if p.session.settings.NoMarkers {
		return nil
	}
	c, err := p.settle(ctx, u, urn, nil, live.Inputs)
	if err != nil {
		return p.fail(err)
	}
	if c.described.IgnoresMarkers {
		seen.markers = nil
	}
	claim := u.claimTo(u.holds.ownership(urn), urn)
	claim.Names, claim.Markers = lists.AppendNew(claim.Names, begun.claim.Names...), seen.markers
	claim.Stores = lists.AppendNew(claim.Stores, begun.claim.Stores...)

	refused := u.judgeImport(p, urn, live.Id, c, claim)
	if u.dryRun() {
		u.table.change(urn, func(r *row) { r.finding = finding{id: live.Id, refused: refused, imported: true} })
		return nil
	}
	if refused != nil {
		return p.refuse(refused)
	}
	if deletevet.OtherOwner(claim) != "" && c.ownership != nil {
		c.ownership.ImportedAs = seen.markers.URN()
	}
	u.table.change(urn, func(r *row) { r.checked, r.isChecked = c, true })
	return nil
}

// judgeImport lets through a marker of this stack's that no record answers to, as `state delete` leaves.
func (u *Update) judgeImport(p *Provider, urn resource.URN, id string, c checked, object deletevet.Object) *refusal.Error {
	refused := refusal.New(refusal.ImportRefused, "stack %s cannot take an object as its own", u.name)
	switch why, holder := deletevet.OtherOwner(object), u.holds.namedBy(object.Markers); {
	case why != "" && !object.Markers.OfStack(object.Stack):
		facts, fix := u.toObtain(p, urn, id, object.Markers)
		return refused.About(string(urn), append([]string{"id", id, "cause", why, "marker", object.Markers.String()}, facts...)...).
			WithFix("%s Then import it again.\n`plunge state move` hands over the object and its record in one step.", fix)
	case why != "" && object.InOtherStore():
		return refused.About(string(urn), "id", id, "cause", why, "marker", object.Markers.String(), "to take", "run this command again with "+takeFromStoreFlag(object.Markers)).
			WithFix("%s", u.otherStoreAdvice())
	case why != "" && holder != nil:
		return refused.About(string(urn), "id", id, "cause", why, "held by", string(holder.URN), "to release", releaseByOwner(holder.URN)).
			WithFix("%s\nOtherwise release the object from that resource, and import it again.", aliasAdvice(holder.URN))
	case c.marked && c.placement.CreateOnly && !c.placement.Resubmits && !object.Markers.Name(urn):
		return refused.About(string(urn), "id", id, "cause", "its tags are set only at its creation, so marking it would replace it").
			WithFix("To import it unmarked, and delete it on its record's word, set: %s", u.session.recordOwnedSetting(urn.Type()))
	}
	return nil
}

func withoutMarkers(urn resource.URN, inputs *structpb.Struct) *structpb.Struct {
	placement, _ := markers.FamilyOf(urn.Type()).Find(inputs)
	return checked{placement: placement}.withMarkers(inputs, nil, nil)
}

func aliasAdvice(former resource.URN) string {
	return fmt.Sprintf("If the resource was renamed, give it an alias: %s", refusal.Quoted(string(former)))
}

// noteStep tells the provider hooks of an operation other than a delete that is about to begin.
func (u *Update) noteStep(operation records.Operation, olds []*records.State) {
	state := operation.Resource
	begun := step{imports: operation.Type == importing, parent: state.Parent, olds: olds, ignored: state.IgnoreChanges, claim: u.claimTo(records.Ownership{}, state.URN)}
	for _, old := range olds {
		if recorded := u.recorded(u.journal.Current(old.URN)); recorded != nil {
			claim := u.claimTo(*recorded.Ownership, old.URN)
			begun.claim.Names, begun.claim.ImportedAs = lists.AppendNew(begun.claim.Names, claim.Names...), claim.ImportedAs
			begun.claim.Stores = lists.AppendNew(begun.claim.Stores, claim.Stores...)
		}
	}
	u.table.change(state.URN, func(r *row) { r.begun = &begun })
}

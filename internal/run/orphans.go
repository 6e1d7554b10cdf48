package run

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// orphanCandidate is a listed object that no record seems to hold.
type orphanCandidate struct {
	listers.Object
	provider *Provider
	scope    listers.Scope
}

// warnOfOrphans names the objects that have the stack's marker and no record. Nothing is done to them.
// An update that had a preview leaves this to that.
func (u *Update) warnOfOrphans(ctx context.Context) {
	kind, settings := u.request.UpdateKind, u.session.settings
	if kind != apitype.UpdateUpdate && kind != apitype.PreviewUpdate || u.preview != nil || settings.NoMarkers || settings.NoListers {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	orphanCandidates := u.listAll(ctx)
	now := u.holdings()
	orphanCandidates = unaccounted(unaccounted(orphanCandidates, u.holds, u.plan.created), now, u.plan.created)
	if len(orphanCandidates) == 0 {
		return
	}
	// Another run may have recorded them since this one read the stack.
	if fresh, err := u.session.open(ctx, u.name); err == nil {
		now = fresh.holdings()
	}
	connections := map[*Provider]connector{}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, s := range unaccounted(orphanCandidates, now, u.plan.created) {
		if connections[s.provider] == nil {
			connections[s.provider] = sync.OnceValues(func() (rpc.ResourceProviderClient, error) { return s.provider.startAgain(ctx) })
		}
		connect := connections[s.provider]
		group.Go(func() error {
			u.confirmOrphan(ctx, s, now, connect)
			return nil
		})
	}
	_ = group.Wait()
}

// listAll lists for each provider that has marked something in this update.
func (u *Update) listAll(ctx context.Context) (orphanCandidates []orphanCandidate) {
	providers := slices.DeleteFunc(u.session.allProviders(), func(p *Provider) bool { return !p.serves(u) || len(p.survey.interests().Types) == 0 })
	listings := make([]listing, len(providers))
	var group sync.WaitGroup
	for i, p := range providers {
		group.Go(func() { listings[i] = p.listFor(ctx, u.name, p.survey.interests(), time.Time{}) })
	}
	group.Wait()
	refs := map[string]bool{}
	for i, l := range listings {
		for _, object := range l.Objects {
			if !refs[object.Ref] && !u.session.inOtherStore(object.Markers) {
				refs[object.Ref], orphanCandidates = true, append(orphanCandidates, orphanCandidate{object, providers[i], l.Scope})
			}
		}
	}
	return orphanCandidates
}

// unaccounted leaves out the objects that the records explain without a Read: those of a resource that is
// about to be bound, and those of one that holds as many as have its markers. A listed name is often not the ID.
func unaccounted(orphanCandidates []orphanCandidate, holds holdings, toCreate map[resource.URN]bool) []orphanCandidate {
	room := map[string]int{}
	give := func(urn resource.URN, objects int) {
		for _, placement := range []markers.Placement{{Raw: true}, {Digests: true}} {
			if tags, err := placement.For(urn); err == nil {
				room[tags.URN()] += objects
			}
		}
	}
	for urn, record := range holds.records {
		for _, name := range append([]resource.URN{urn}, record.Ownership.Formerly...) {
			give(name, len(record.States))
		}
		if record.Ownership.ImportedAs != "" {
			room[record.Ownership.ImportedAs]++
		}
	}
	for urn := range toCreate {
		give(urn, 1)
	}
	key := func(s orphanCandidate) string {
		tags := markers.Tags(s.Markers)
		if urn := tags.Resource(); urn != "" {
			return string(urn.QualifiedType()) + "::" + urn.Name()
		}
		return tags.URN()
	}
	for _, s := range orphanCandidates {
		room[key(s)]--
	}
	return slices.DeleteFunc(slices.Clone(orphanCandidates), func(s orphanCandidate) bool { return room[key(s)] >= 0 })
}

func (u *Update) confirmOrphan(ctx context.Context, s orphanCandidate, holds holdings, connect connector) {
	for _, urn := range u.guessURNs(s) {
		described, err := s.provider.describeType(ctx, urn.Type(), connect)
		if err != nil || described.WhyNot != "" || isCopy(urn.Type(), holds.namedBy(s.Markers)) {
			continue
		}
		kind := listers.Type{Package: markers.FamilyOf(urn.Type()).Package, Native: described.Native}
		letGo := func(id string) bool {
			// If the store cannot tell, a warning does no harm.
			released, _ := u.released(ctx, urn.Type(), id)
			return released != nil
		}
		for _, id := range kind.IDsOf(s.Object, s.scope) {
			if slices.ContainsFunc(holds.objects[urn.Type()], func(state *records.State) bool { return sameID(urn, string(state.ID), id) }) || letGo(id) {
				return
			}
			live, err := readObject(ctx, connect, urn, id, nil, nil)
			if err != nil {
				continue
			}
			seen := readResultOf(urn, live)
			if seen.gone || !seen.markers.OfStack(u.name.String()) || u.session.inOtherStore(seen.markers) {
				continue
			}
			if holds.holder(urn.Type(), live) == nil && !letGo(live.Id) {
				u.session.warn("%s %s has this stack's markers (%s), and no record. plunge leaves it as it is.\n  to import: %s\n  to free:   %s",
					urn.Type(), live.Id, seen.markers, u.importCommand(urn, live.Id), u.freeCommand(urn, live.Id, nil, u.ifAmbiguous(u.holds, s.provider.identity().urn)))
			}
			return
		}
	}
}

// isCopy reports whether the cloud has copied an object's markers from another, as GKE does from a cluster to its
// nodes: they name a record of another type.
func isCopy(resourceType tokens.Type, named *records.Record) bool {
	if named == nil {
		return false
	}
	// One Kubernetes kind has a token for each of its API versions.
	if markers.FamilyOf(resourceType).Source == markers.ByToken {
		return named.URN.Type().Name() != resourceType.Name()
	}
	return named.URN.Type() != resourceType
}

// guessURNs returns URNs by which to read an object. Digests tell nothing, so there the listed name gives the type.
func (o *openStack) guessURNs(s orphanCandidate) (urns []resource.URN) {
	family := markers.FamilyOf(s.provider.identity().urn.Type())
	if urn := markers.Tags(s.Markers).Resource(); urn != "" {
		if strings.HasPrefix(string(urn.Type()), family.Package+":") {
			urns = append(urns, urn)
		}
		return urns
	}
	add := func(token tokens.Type) {
		urns = append(urns, resource.NewURN(tokens.QName(o.name.Name), tokens.PackageName(o.name.Project), "", token, "unrecorded"))
	}
	natives := listers.NativeTypes(family.Package, s.Object)
	if family.Source == markers.ByToken {
		for _, native := range natives {
			add(tokens.Type(native))
		}
	} else if catalog := s.provider.loadedCatalog(); catalog != nil {
		for token, described := range catalog.All() {
			if slices.Contains(natives, described.Native) {
				add(token)
			}
		}
	}
	return urns
}

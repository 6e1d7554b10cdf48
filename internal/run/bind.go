package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// finding is what a create or an import has found in the cloud.
type finding struct {
	// id is that of the object to bind, or of the one that refused is about.
	id       string
	refused  *refusal.Error
	imported bool
	// holder is the resource of this stack that has the object which refused is about.
	holder resource.URN
	// thorough is set if an object that an earlier create had made would have been found.
	thorough bool
	// names are the object's own, by input, in place of those that Check made up.
	names map[string]string
}

// Create binds the resource's object if it exists, and otherwise has it made. It restores the markers,
// if a policy has dropped them since Check.
func (p *Provider) Create(ctx context.Context, request *rpc.CreateRequest,
	next next[rpc.CreateRequest, rpc.CreateResponse],
) (*rpc.CreateResponse, error) {
	u, urn := p.session.running(), resource.URN(request.Urn)
	if !request.Preview && (u == nil || u.dryRun()) {
		return nil, p.refuse(outsideUpdate(request.Urn))
	}
	if u == nil || !urn.IsValid() {
		return next(ctx, request)
	}
	c, _ := u.seen.checked.get(urn)
	c.write(&request.Properties)
	s, err := p.searchFor(ctx, u, c, urn, request.Properties)
	if err != nil {
		return nil, err
	}
	u.seen.findings.set(urn, s.finding)
	cutShort := len(s.step.cutShort) > 0
	if !s.thorough && !p.session.settings.NoMarkers && (cutShort || len(u.holds.objects) == 0) {
		u.seen.unsought.set(urn.Type(), true)
	}
	if request.Preview {
		return next(ctx, request)
	}
	if s.refused != nil {
		return nil, p.refuse(s.refused)
	}
	if len(s.matches) == 1 {
		return p.bind(ctx, s, request)
	}
	if err := p.confirmClaims(ctx, u); err != nil {
		return nil, err
	}
	response, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	p.checkMarkersKept(c, urn, response.GetProperties())
	if s.unmarked != "" && sameID(urn, s.unmarked, response.Id) {
		p.session.warn("%s existed, unmarked, and the create of %s accepted that. It is now this stack's, and goes when the resource does.", response.Id, urn)
	}
	return response, nil
}

// maxSuccessors bounds the names that one create tries.
const maxSuccessors = 16

// searchFor searches for a marked resource. Where its stable name is taken, as by an object that is retained,
// has moved to another stack, or is yet to be deleted, it changes the inputs to the next one.
func (p *Provider) searchFor(ctx context.Context, u *Update, c checked, urn resource.URN, inputs *structpb.Struct) (*search, error) {
	path, names := c.described.Name.Path, map[string]string{}
	for attempt := 0; ; attempt++ {
		s := p.newSearch(u, c, urn, inputs)
		if s.names = names; !c.marked {
			return s, nil
		}
		// The program has overruled the Diff that asked to delete first.
		s.nameTaken = attempt == 0 && c.naming.reused && slices.ContainsFunc(s.step.olds, func(old *records.State) bool { return !old.PendingReplacement })
		if !s.nameTaken {
			if err := s.run(ctx); err != nil {
				return nil, err
			}
		}
		if !s.nameTaken || len(s.matches) > 0 || c.naming.By != records.NamedByPlunge || attempt == maxSuccessors {
			return s, nil
		}
		c.naming.Name = autoname.Succeed(urn, c.naming.Name)
		names[path], props.Place(inputs, path).Kind = c.naming.Name, structpb.NewStringValue(c.naming.Name).Kind
		u.seen.checked.set(urn, c)
	}
}

// bind brings the object that a search has found to the program's inputs, and answers the create with it.
func (p *Provider) bind(ctx context.Context, s *search, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	live, inputs := s.matches[0], proto.CloneOf(request.Properties)
	for _, path := range s.checked.naming.generated {
		if name := cmp.Or(props.Text(live.Inputs, path), props.Text(live.Properties, path)); name != "" {
			s.names[path], props.Place(inputs, path).Kind = name, structpb.NewStringValue(name).Kind
		}
	}
	if err := keepIgnored(inputs, live.Inputs, s.step.ignored); err != nil {
		return nil, err
	}
	// An object that names no store is bound as it is, since a stack in another store may hold it too. So is one whose tags cannot change.
	if found := sightingOf(s.urn, live).markers; found.Store() == "" || s.checked.placement.CreateOnly {
		s.checked.tags = s.checked.tags.WithStore(found.Store())
	}
	s.checked.write(&inputs)
	client, err := p.liveClient()
	if err != nil {
		return nil, err
	}
	s.checked.family.Resume(live.Properties)
	// Read by its ID alone, an object has every default among its inputs, and the diff would remove them.
	shaped, err := client.Read(ctx, readRequest(s.urn, live.Id, live.Properties, inputs))
	shaped, unready := partialRead(shaped, err)
	if err != nil && !unready {
		return nil, err
	}
	if sightingOf(s.urn, shaped).gone {
		return nil, errors.New(live.Id + " was deleted as it was being bound; run the command again")
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: shaped.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: shaped.Properties, OldInputs: shaped.Inputs, News: inputs,
	})
	if err != nil {
		return nil, err
	}
	if replaces(diff) {
		facts := []string{"id", shaped.Id, "differs in", strings.Join(diff.Replaces, ", "), "to import", s.update.importCommand(s.urn, shaped.Id)}
		return nil, p.refuse(refusal.New(refusal.BindRefused, "an object has a resource's markers and no record, and the program's inputs would replace it").
			About(request.Urn, append(facts, s.update.toFree(p, s.urn, shaped.Id, s.checked.tags)...)...).
			WithFix("If it is the resource's, import it; the next `up` then replaces it. If not, free it, which takes its markers off."))
	}
	response := &rpc.CreateResponse{Id: shaped.Id, Properties: shaped.Properties, RefreshBeforeUpdate: shaped.RefreshBeforeUpdate}
	s.update.noteBound(s, shaped.Id)
	if diff.Changes != rpc.DiffResponse_DIFF_NONE || unready {
		if err := p.confirmClaims(ctx, s.update); err != nil {
			return nil, err
		}
		updated, err := client.Update(ctx, &rpc.UpdateRequest{
			Id: shaped.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: shaped.Properties, OldInputs: shaped.Inputs, News: inputs,
			Timeout: request.Timeout, ResourceStatusAddress: request.ResourceStatusAddress, ResourceStatusToken: request.ResourceStatusToken,
		})
		if err != nil {
			return nil, err
		}
		response.Properties, response.RefreshBeforeUpdate = updated.Properties, updated.RefreshBeforeUpdate
	}
	props.KeepSecrets(response.Properties, request.Properties)
	p.session.concealNew(ctx, response.Properties, nil)
	s.update.note("bound %s to %s, which existed", s.urn, response.Id)
	return response, nil
}

// keepIgnored does for a bound object what the engine does for a recorded one: it takes what ignoreChanges names from the object.
func keepIgnored(inputs, live *structpb.Struct, rules []string) error {
	if len(rules) == 0 {
		return nil
	}
	options := plugin.MarshalOptions{KeepSecrets: true, KeepResources: true}
	news, newsErr := plugin.UnmarshalProperties(inputs, options)
	olds, oldsErr := plugin.UnmarshalProperties(live, options)
	if err := errors.Join(newsErr, oldsErr); err != nil {
		return err
	}
	for _, rule := range rules {
		if path, err := resource.ParsePropertyPath(rule); err == nil {
			path.Reset(olds, news)
		}
	}
	kept, err := plugin.MarshalProperties(news, options)
	inputs.Fields = kept.GetFields()
	return err
}

func (u *Update) noteBound(s *search, id string) {
	s.id, s.thorough = id, true
	u.seen.findings.set(s.urn, s.finding)
	c := s.checked
	if name, ok := s.names[c.described.Name.Path]; ok && name != c.naming.Name {
		c.naming.keep(s.urn, name)
		c.naming.Name, c.naming.C1 = name, c.naming.Uncovered == ""
		u.seen.checked.set(s.urn, c)
	}
}

// settleCreate takes in what the proxy found for a create, when the engine sends a state of the resource.
// The engine has the name that Check made up among the inputs, and with that its next run would replace the object.
func (u *Update) settleCreate(state *records.State) {
	found, _ := u.seen.findings.get(state.URN)
	for path, name := range found.names {
		if holder, key := storedHolder(state.Inputs, path); storedText(state.Inputs, path) != "" {
			holder[key] = name
		}
	}
	if begun, _ := u.seen.steps.get(state.URN); found.thorough && len(begun.cutShort) > 0 {
		u.journal.CloseCreates(state.URN)
		u.ledger.CloseCreates(u.resourceKey(state.URN))
	}
}

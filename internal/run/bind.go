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
	// importable is set if importing the object resolves the refusal. importProvider is the provider to name in that, if any.
	importable     bool
	importProvider resource.URN
	// unreadable is set if the refusal is for a read that failed.
	unreadable bool
	// unmarked is the ID of an object that has the name and no marker, if the create goes ahead all the same.
	unmarked string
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
	c := u.table.row(urn).checked
	c.write(&request.Properties)
	s, err := p.searchFor(ctx, u, c, urn, request.Properties)
	if err != nil {
		return nil, err
	}
	if request.Preview && s.refused == nil && len(s.matches) == 1 {
		// This finds out whether the update would refuse the bind. If a call fails, the update's may yet succeed.
		_, _ = p.planBinding(ctx, s, request)
	}
	u.table.change(urn, func(r *row) { r.finding = s.finding })
	interruptedCreates := len(s.step.interruptedCreates) > 0
	if !s.thorough && !p.session.settings.NoMarkers && (interruptedCreates || len(u.holds.objects) == 0) {
		u.seen.unsearchedTypes.set(urn.Type(), true)
	}
	if request.Preview {
		return next(ctx, request)
	}
	if s.refused != nil {
		return nil, p.refuse(u.refuseCreate(urn, s.finding))
	}
	if len(s.matches) == 1 {
		return p.bind(ctx, s, request)
	}
	if err := p.confirmClaims(ctx, u); err != nil {
		return nil, err
	}
	response, err := next(ctx, request)
	if err != nil {
		if s.unmarked != "" {
			u.note("warning: the create of %s failed, and %s has its name already, with no markers. If that is the cause, import the object, "+
				"delete it, or give the resource another name.", urn, s.unmarked)
		}
		p.explainDeniedTagging(u, c, urn, request.Properties, err)
		return nil, err
	}
	p.checkMarkersKept(c, urn, response.GetProperties())
	if s.unmarked != "" && sameID(urn, s.unmarked, response.Id) {
		p.session.warn("%s existed, unmarked, and the create of %s accepted that. It is now this stack's, and goes when the resource does.", response.Id, urn)
	}
	return response, nil
}

// maxSuccessors bounds the names that one create tries. A stack that retains an object passes one more name each time
// that it is destroyed and deployed again.
const maxSuccessors = 1000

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
		u.table.change(urn, func(r *row) { r.checked, r.isChecked = c, true })
	}
}

// binding is what it takes to bring the object that a search has found to the program's inputs.
type binding struct {
	object *rpc.ReadResponse
	inputs *structpb.Struct
	// needsUpdate is set if the object differs from the inputs, or is not ready.
	needsUpdate bool
}

// planBinding changes nothing in the cloud. If the inputs would replace the object, it sets the search's refusal.
func (p *Provider) planBinding(ctx context.Context, s *search, request *rpc.CreateRequest) (*binding, error) {
	live, inputs := s.matches[0], proto.CloneOf(request.Properties)
	unknown := assumeUnchanged(inputs, live.Inputs)
	for _, path := range s.checked.naming.generated {
		if name := cmp.Or(props.Text(live.Inputs, path), props.Text(live.Properties, path)); name != "" {
			s.names[path], props.Place(inputs, path).Kind = name, structpb.NewStringValue(name).Kind
		}
	}
	if err := keepIgnored(inputs, live.Inputs, s.step.ignored); err != nil {
		return nil, err
	}
	// An object that names no store is bound as it is, since a stack in another store may hold it too. So is one whose tags cannot change.
	found := readResultOf(s.urn, live).markers
	if found.Store() == "" || s.checked.placement.CreateOnly {
		s.checked.tags = s.checked.tags.WithStore(found.Store())
	}
	// Its other markers keep their spelling.
	s.checked.tags = found.WithStore(s.checked.tags.Store())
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
	if readResultOf(s.urn, shaped).gone {
		return nil, errors.New(live.Id + " was deleted as it was being bound; run the command again")
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: shaped.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: shaped.Properties, OldInputs: shaped.Inputs, News: inputs,
	})
	if err != nil {
		return nil, err
	}
	if replacing := slices.DeleteFunc(replacingInputs(diff), func(name string) bool { return unknown[name] }); len(replacing) > 0 {
		fix := "If it is the resource's, import it; the next `up` then replaces it. If not, free it, which takes its markers off."
		if request.Preview {
			fix += "\nA preview cannot see a new resource's ignoreChanges. If that covers these inputs, `plunge up --skip-preview` binds the object as it is."
		}
		facts := []string{"id", shaped.Id, "differs in", strings.Join(replacing, ", ")}
		s.id, s.importable = shaped.Id, true
		s.refused = refusal.New(refusal.BindRefused, "an object has a resource's markers and no record, and the program's inputs would replace it").
			About(request.Urn, append(facts, s.update.toFree(p, s.urn, shaped.Id, s.checked.tags)...)...).WithFix("%s", fix)
	}
	return &binding{object: shaped, inputs: inputs, needsUpdate: diff.Changes != rpc.DiffResponse_DIFF_NONE || unready}, nil
}

// assumeUnchanged gives each input that a preview does not wholly know the object's own value, and returns their names.
func assumeUnchanged(inputs, live *structpb.Struct) map[string]bool {
	unknown := map[string]bool{}
	for name, value := range inputs.GetFields() {
		if !props.HasUnknown(&structpb.Struct{Fields: map[string]*structpb.Value{name: value}}) {
			continue
		}
		unknown[name] = true
		if own, ok := live.GetFields()[name]; ok {
			inputs.Fields[name] = proto.CloneOf(own)
		} else {
			delete(inputs.Fields, name)
		}
	}
	return unknown
}

// replacingInputs lists, in order, the top-level inputs for which a diff asks for a replacement.
func replacingInputs(diff *rpc.DiffResponse) []string {
	names := slices.Clone(diff.Replaces)
	for path, change := range diff.DetailedDiff {
		if plugin.DiffKind(change.GetKind()).IsReplace() {
			names = append(names, path)
		}
	}
	for i, path := range names {
		if end := strings.IndexAny(path, ".["); end > 0 {
			names[i] = path[:end]
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// bind brings the object that a search has found to the program's inputs, and answers the create with it.
func (p *Provider) bind(ctx context.Context, s *search, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	planned, err := p.planBinding(ctx, s, request)
	if err != nil {
		return nil, err
	}
	if s.refused != nil {
		return nil, p.refuse(s.update.refuseCreate(s.urn, s.finding))
	}
	object := planned.object
	response := &rpc.CreateResponse{Id: object.Id, Properties: object.Properties, RefreshBeforeUpdate: object.RefreshBeforeUpdate}
	s.update.noteBound(s, object.Id)
	if planned.needsUpdate {
		client, err := p.liveClient()
		if err != nil {
			return nil, err
		}
		if err := p.confirmClaims(ctx, s.update); err != nil {
			return nil, err
		}
		updated, err := client.Update(ctx, &rpc.UpdateRequest{
			Id: object.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: object.Properties, OldInputs: object.Inputs, News: planned.inputs,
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
	u.table.change(s.urn, func(r *row) { r.finding = s.finding })
	c := s.checked
	if name, ok := s.names[c.described.Name.Path]; ok && name != c.naming.Name {
		c.naming.keep(s.urn, name)
		c.naming.Name, c.naming.C1 = name, c.naming.Uncovered == ""
		u.table.change(s.urn, func(r *row) { r.checked, r.isChecked = c, true })
	}
}

// settleCreate takes in what the proxy found for a create, when the engine sends a state of the resource.
// The engine has the name that Check made up among the inputs, and with that its next run would replace the object.
func (u *Update) settleCreate(state *records.State) {
	found := u.table.row(state.URN).finding
	for path, name := range found.names {
		if holder, key := parentMap(state.Inputs, path); storedText(state.Inputs, path) != "" {
			holder[key] = name
		}
	}
	if begun := u.table.row(state.URN).step(); found.thorough && len(begun.interruptedCreates) > 0 {
		u.journal.CloseCreates(state.URN)
		u.ledger.CloseCreates(u.resourceKey(state.URN))
	}
}

func (f finding) isSet() bool {
	return f.id != "" || f.refused != nil || f.unmarked != "" || f.unreadable
}

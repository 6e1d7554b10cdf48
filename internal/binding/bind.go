package binding

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
)

// This file brings the object that a search has found to the program's inputs, and answers the create with it.

// preparation is what it takes to bring the object that a search has found to the program's inputs.
type preparation struct {
	object *rpc.ReadResponse
	inputs *structpb.Struct
	// needsUpdate is set if the object differs from the inputs, or is not ready.
	needsUpdate bool
}

// prepare works out what binding the object takes, and changes nothing in the cloud. If the inputs would replace the object, it sets the search's refusal.
func (s *Search) prepare(ctx context.Context, request *rpc.CreateRequest) (*preparation, error) {
	live, inputs := s.matches[0], proto.CloneOf(request.Properties)
	unknown := assumeUnchanged(inputs, live.Inputs)
	for _, path := range s.plan.Naming.Generated {
		if name := cmp.Or(props.Text(live.Inputs, path), props.Text(live.Properties, path)); name != "" {
			s.setName(inputs, path, name)
		}
	}
	if err := diffs.KeepIgnored(inputs, live.Inputs, s.step.IgnoreChanges); err != nil {
		return nil, err
	}
	// An object that names no store is bound as it is, since a stack in another store may hold it too. So is one whose tags cannot change.
	found := provider.Observe(s.urn, live).Markers
	if found.Store() == "" || s.plan.Placement.CreateOnly {
		s.plan.Tags = s.plan.Tags.WithStore(found.Store())
	}
	// Its other markers keep their spelling.
	s.plan.Tags = found.WithStore(s.plan.Tags.Store())
	s.plan.Write(&inputs)
	client, err := s.provider.Client()
	if err != nil {
		return nil, err
	}
	s.plan.Family.Resume(live.Properties)
	// Read by its ID alone, an object has every default among its inputs, and the diff would remove them.
	shaped, err := client.Read(ctx, provider.ReadRequest(s.urn, live.Id, live.Properties, inputs))
	shaped, unready := provider.PartialState(shaped, err)
	if err != nil && !unready {
		return nil, err
	}
	if provider.Observe(s.urn, shaped).Gone {
		return nil, errors.New(live.Id + " was deleted as it was being bound; run the command again")
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: shaped.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: shaped.Properties, OldInputs: shaped.Inputs, News: inputs,
	})
	if err != nil {
		return nil, err
	}
	if replacing := slices.DeleteFunc(diffs.ReplacingInputs(diff), func(name string) bool { return unknown[name] }); len(replacing) > 0 {
		fix := "If it is the resource's, import it; the next `up` then replaces it. If not, free it, which takes its markers off."
		if request.Preview {
			fix += "\nA preview cannot see a new resource's ignoreChanges. If that covers these inputs, `plunge up --skip-preview` binds the object as it is."
		}
		facts := []string{"id", shaped.Id, "differs in", strings.Join(replacing, ", ")}
		s.ID, s.Importable = shaped.Id, true
		s.Refused = refusal.New(refusal.BindRefused, "an object has a resource's markers and no record, and the program's inputs would replace it").
			About(request.Urn, append(facts, s.update.HowToFree(s.provider, s.urn, shaped.Id, s.plan.Tags)...)...).WithFix("%s", fix)
	}
	return &preparation{object: shaped, inputs: inputs, needsUpdate: diff.Changes != rpc.DiffResponse_DIFF_NONE || unready}, nil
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

// Bind answers a create with the object that the search has found, after any update that the program's inputs call for.
// Call it only if [Search.CanBind].
func (s *Search) Bind(ctx context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	u := s.update
	prepared, err := s.prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := s.Refusal(); err != nil {
		return nil, err
	}
	object := prepared.object
	response := &rpc.CreateResponse{Id: object.Id, Properties: object.Properties, RefreshBeforeUpdate: object.RefreshBeforeUpdate}
	s.noteBound(object.Id)
	if prepared.needsUpdate {
		client, err := s.provider.Client()
		if err != nil {
			return nil, err
		}
		if err := u.Stack.Ledger.Confirm(ctx); err != nil {
			return nil, err
		}
		updated, err := client.Update(ctx, &rpc.UpdateRequest{
			Id: object.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: object.Properties, OldInputs: object.Inputs, News: prepared.inputs,
			Timeout: request.Timeout, ResourceStatusAddress: request.ResourceStatusAddress, ResourceStatusToken: request.ResourceStatusToken,
		})
		if err != nil {
			return nil, err
		}
		response.Properties, response.RefreshBeforeUpdate = updated.Properties, updated.RefreshBeforeUpdate
	}
	props.KeepSecrets(response.Properties, request.Properties)
	u.Report.Secrets.MakeSecret(ctx, response.Properties, nil)
	u.Note("bound %s to %s, which existed", s.urn, response.Id)
	return response, nil
}

// noteBound puts the bound object, and the name that it turns out to have, in the resource's row.
func (s *Search) noteBound(id string) {
	s.ID, s.Thorough = id, true
	s.update.Table.Change(s.urn, func(row *steps.Row) {
		row.Finding = s.Finding
		if name, ok := s.Names[s.plan.Described.Name.Path]; ok && name != s.plan.Naming.Name {
			row.Plan = s.plan
			naming := &row.Plan.Naming
			naming.Keep(s.urn, name)
			naming.Name, naming.C1 = name, naming.Uncovered == ""
		}
	})
}

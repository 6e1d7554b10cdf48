package binding

import (
	"cmp"
	"context"
	"errors"
	"maps"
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

// preparation has the arguments of the update that brings the object which a search has found to the program's inputs.
type preparation struct {
	// object is the provider's latest read of it.
	object *rpc.ReadResponse
	// inputs are the program's, with the object's own generated name, ignored properties and markers.
	inputs *structpb.Struct
	// needsUpdate is set if the object differs from the inputs, or if the provider says that it exists but is not ready.
	needsUpdate bool
}

// prepare reads the one matching object again and diffs it against the program's inputs. It changes neither the cloud nor the request.
// If the inputs would replace the object, it sets the search's refusal, and returns no error.
func (s *Search) prepare(ctx context.Context, request *rpc.CreateRequest) (*preparation, error) {
	live, inputs := s.matches[0], proto.CloneOf(request.Properties)
	unknown := assumeUnchanged(inputs, live.Inputs)
	// Where the program gives no name, the object keeps its own, since the one that Check has made up would replace it.
	for _, path := range s.plan.Naming.Generated {
		if name := cmp.Or(props.Text(live.Inputs, path), props.Text(live.Properties, path)); name != "" {
			s.setName(inputs, path, name)
		}
	}
	if err := diffs.KeepIgnored(inputs, live.Inputs, s.step.IgnoreChanges); err != nil {
		return nil, err
	}
	// An object that has no store marker is not given one, since a stack of the same name in another store may have a record of it too.
	// Nor is the store marker changed on an object that a change of tags would replace.
	found := provider.Observe(s.urn, live).Markers
	if len(found) > 0 && s.plan.Marked {
		if found.Store() == "" || s.plan.Placement.CreateOnly {
			s.plan.Tags = s.plan.Tags.WithStore(found.Store())
		}
		// A URN can be spelled in more than one way in a marker. The object keeps its spelling, so that this alone causes no update.
		s.plan.Tags = found.WithStore(s.plan.Tags.Store())
	}
	s.plan.Write(&inputs)
	// A read by ID lacks what the provider would have remembered from the create, such as the Kubernetes field manager.
	s.plan.Family.RestoreOutputs(live.Properties)
	prepared, diff, err := s.compare(ctx, request, live, inputs)
	if err != nil {
		return nil, err
	}
	// An input that a preview does not know is no reason to refuse, since it may turn out to be what the object has.
	replacing := func() []string {
		return slices.DeleteFunc(diffs.ReplacingInputs(diff), func(name string) bool { return unknown[name] })
	}
	if assumed, names := s.withUnreported(live, inputs, replacing()); len(names) > 0 {
		if prepared, diff, err = s.compare(ctx, request, assumed, inputs); err != nil {
			return nil, err
		}
		if len(replacing()) == 0 && len(s.step.InterruptedCreates) == 0 {
			s.update.Note("warning: the provider cannot read back the %s of %s, so plunge takes %s to have the program's values there. "+
				"If those have changed since it was created, replace it.", strings.Join(names, ", "), s.urn, live.Id)
		}
	}
	if len(replacing()) > 0 {
		s.refuseReplacement(request, prepared.object.Id, replacing())
	}
	s.Changes = diffs.ChangedProperties(diff)
	return prepared, nil
}

// compare reads an object again, and has the provider diff it against the inputs.
func (s *Search) compare(ctx context.Context, request *rpc.CreateRequest, live *rpc.ReadResponse, inputs *structpb.Struct) (*preparation, *rpc.DiffResponse, error) {
	client, err := s.provider.Client()
	if err != nil {
		return nil, nil, err
	}
	// The search read the object by its ID alone, which gives inputs that spell out every default, and a diff would remove those.
	// Given the program's inputs, as in a refresh, the provider answers with inputs of the same shape.
	current, err := client.Read(ctx, provider.ReadRequest(s.urn, live.Id, live.Properties, inputs))
	current, unready := provider.PartialState(current, err)
	if err != nil && !unready {
		return nil, nil, err
	}
	now := provider.Observe(s.urn, current)
	if now.Gone {
		return nil, nil, errors.New(live.Id + " was deleted as it was being bound; run the command again")
	}
	// The search may have waited for the cloud's index since it read the markers.
	if !maps.Equal(now.Markers, provider.Observe(s.urn, live).Markers) {
		return nil, nil, errors.New("the markers of " + live.Id + " changed as it was being bound; run the command again")
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: current.Id, Urn: request.Urn, Name: request.Name, Type: request.Type, Olds: current.Properties, OldInputs: current.Inputs, News: inputs,
	})
	return &preparation{object: current, inputs: inputs, needsUpdate: diff.GetChanges() != rpc.DiffResponse_DIFF_NONE || unready}, diff, err
}

// withUnreported returns a copy of an object in which those of the named inputs that its read has no value for have the values that it was created
// with, and the names of those. The values are an interrupted create's, or else the program's.
//
// A provider cannot read back some inputs, such as a key pair's public key, and keeps for them whatever the state has. Any other input it overwrites with
// what the object really has. So one more read, with this copy as the state, tells an input that is not reported from one that is not set.
func (s *Search) withUnreported(live *rpc.ReadResponse, inputs *structpb.Struct, names []string) (_ *rpc.ReadResponse, filled []string) {
	// Nothing suggests that an object which plunge did not create has the program's values.
	if s.ImportsExisting {
		return live, nil
	}
	for _, operation := range s.step.InterruptedCreates {
		// Inputs that cannot be decrypted give no values.
		inputs, _ = s.update.Stack.Keys.Plain(operation.Resource.Inputs)
	}
	live = proto.CloneOf(live)
	// This output would undo what is filled in below.
	delete(live.Properties.Fields, props.RawStateKey)
	for _, name := range names {
		reported, value := props.At(live.Properties, name), inputs.GetFields()[name]
		if value != nil && (props.IsAbsent(reported) || props.IsEmpty(reported) || reported.AsInterface() == "") {
			live.Properties.Fields[name], filled = proto.CloneOf(value), append(filled, name)
		}
	}
	return live, filled
}

// refuseReplacement refuses the create, since the object with that ID differs from the program in inputs that cannot be changed in place.
func (s *Search) refuseReplacement(request *rpc.CreateRequest, id string, replacing []string) {
	cause := "an object has a resource's markers and no record, and the program's inputs would replace it"
	fix := "If it is the resource's, import it; the next `up` then replaces it. If not, take its markers off."
	facts := []string{"id", id, "differs in", strings.Join(replacing, ", ")}
	if s.ImportsExisting {
		cause = "--import-existing has found an object with a resource's name, but the program's inputs would replace it"
		fix = "Give the resource the object's values for these inputs, or another name. If you import the object as it is, the next `up` replaces it."
	} else {
		facts = append(facts, s.update.HowToFree(s.provider, s.urn, id, s.plan.Tags)...)
	}
	if request.Preview {
		fix += "\nA preview cannot see a new resource's ignoreChanges. If that covers these inputs, `plunge up --skip-preview` binds the object as it is."
	}
	s.ID, s.Importable = id, true
	s.Refused = refusal.New(refusal.BindRefused, "%s", cause).About(request.Urn, facts...).WithFix("%s", fix)
}

// assumeUnchanged replaces each top-level input that a preview does not wholly know with the object's own, from live, or removes it
// if the object has none. It returns the names of those inputs.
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
// It returns a BindRefusedError, and changes nothing, if those inputs would replace the object.
// Call it only if [Search.CanBind], and never in a preview.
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
		// A run whose lease on the stack has expired must change nothing, since another run may have taken over.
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
	// The engine has seen none of these calls, so the outputs that have a secret in them are marked as secret here.
	props.KeepSecrets(response.Properties, request.Properties)
	u.Report.Secrets.MakeSecret(ctx, response.Properties, nil)
	u.NoteBind(s.urn, response.Id)
	if s.ImportsExisting {
		u.Note("imported %s as %s, in place of creating it", response.Id, s.urn)
	} else {
		u.Note("bound %s to %s, which existed", s.urn, response.Id)
	}
	return response, nil
}

// noteBound puts the bound object in the resource's row. If that has another name than Check gave, the row's naming is corrected too,
// so that the record says who really named the object, and whether a repeated create would come to that name (C1).
func (s *Search) noteBound(id string) {
	s.ID, s.Thorough = id, true
	s.update.Table.Change(s.urn, func(row *steps.Row) {
		row.Finding = s.Finding
		if name, ok := s.Names[s.plan.Described.Name.Path]; ok && name != s.plan.Naming.Name {
			row.Marking = s.plan
			naming := &row.Marking.Naming
			naming.Keep(s.urn, name)
			naming.Name, naming.PreventsDuplicate = name, naming.Uncovered == ""
		}
	})
}

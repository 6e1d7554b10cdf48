package session_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// lostCloud is a provider of one type, whose objects a lister finds and no record holds.
type lostCloud struct {
	plugin
	token   tokens.Type
	source  string
	listing listers.Listing
	// objects has their properties, by their IDs in lower case.
	objects map[string]map[string]any
	// afterSearch, if set, is what an object has become by the read that follows the search, which is the first with a state.
	afterSearch map[string]any
}

func (c *lostCloud) Client() rpc.ResourceProviderClient { return c }

func (c *lostCloud) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return c, "", nil
}

func (c *lostCloud) Catalog(context.Context, protocol.CatalogKey) (*markers.Catalog, error) {
	return markers.FamilyOf(c.token).Parse([]byte(c.source))
}

func (c *lostCloud) ListMarked(_ context.Context, request listers.Request) (listers.Listing, error) {
	if request.Stack != c.listing.Objects[0].Markers[markers.StackKey] {
		return listers.Listing{}, nil
	}
	return c.listing, nil
}

func (c *lostCloud) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	object := c.objects[strings.ToLower(request.Id)]
	if object == nil {
		return &rpc.ReadResponse{}, nil
	}
	if c.afterSearch != nil && len(request.Properties.GetFields()) > 0 {
		object = c.afterSearch
	}
	return &rpc.ReadResponse{Id: request.Id, Properties: toStruct(object), Inputs: toStruct(object)}, nil
}

// Diff replaces an object whose name would change.
func (c *lostCloud) Diff(_ context.Context, request *rpc.DiffRequest, _ ...grpc.CallOption) (*rpc.DiffResponse, error) {
	for name, value := range request.News.Fields {
		if value.GetStringValue() != request.Olds.Fields[name].GetStringValue() {
			return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{name}}, nil
		}
	}
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
}

// The families with no real provider in the rig: each listed name leads to the provider's ID, for a bind and for an orphan.
func TestBindingByWhatEachCloudLists(t *testing.T) {
	const group = "/subscriptions/s/resourceGroups/"
	bridged := func(terraform, token, tags string) string {
		return `{"resources": {"` + terraform + `": {"tok": "` + token + `", "fields": {"name": {"default": {"autonamed": true}}}}},
			"provider": {"resources": {"` + terraform + `": {"` + tags + `": {"type": 6, "optional": true}}}}}`
	}
	const tags = `{"tags": {"additionalProperties": {"type": "string"}}}`
	for _, c := range []struct {
		token, source, nameInput, ref, id string
		// programNames is set where the program gives the name, so the object is found by that too.
		programNames bool
	}{
		{"gcp:pubsub/topic:Topic", bridged("google_pubsub_topic", "gcp:pubsub/topic:Topic", "labels"), "name",
			"//pubsub.googleapis.com/projects/s/topics/", "projects/s/topics/", false},
		{"azure:core/group:Group", bridged("azurerm_resource_group", "azure:core/group:Group", "tags"), "name", group, group, true},
		{"azure-native:resources:ResourceGroup", `{"resources": {"azure-native:resources:ResourceGroup": {"inputProperties": ` + tags + `, "properties": ` + tags + `}}}`,
			"resourceGroupName", group, group, false},
		{"aws-native:sns:Topic", `{"resources": {"aws-native:sns:Topic": {"cf": "AWS::SNS::Topic", "tagsProperty": "tags", "tagsStyle": "stringMap",
			"autoNamingSpec": {"sdkName": "topicName"}}}}`, "topicName", "arn:aws:sns:r:s:", "arn:aws:sns:r:s:", false},
	} {
		t.Run(c.token, func(t *testing.T) {
			token := tokens.Type(c.token)
			urnOf := func(token tokens.Type, name string) resource.URN {
				return resource.NewURN("dev", "shop", "", token, name)
			}
			cloud := &lostCloud{token: token, source: c.source, objects: map[string]map[string]any{}}
			cloud.listing.Scope = listers.Scope{Partition: "aws", Region: "r", Account: "s"}
			for _, name := range []string{"main", "stray"} {
				placement := markers.FamilyOf(token).Usual
				marks, err := placement.For(urnOf(token, name))
				require.NoError(t, err)
				object, listed := toStruct(map[string]any{c.nameInput: name + "1111"}), name+"1111"
				placement.Shape = markers.Map
				placement.Write(object, marks)
				if c.programNames {
					listed = strings.ToUpper(listed)
				}
				cloud.objects[strings.ToLower(c.id+listed)] = object.AsMap()
				cloud.listing.Objects = append(cloud.listing.Objects, listers.Object{Ref: c.ref + listed, Markers: marks})
			}

			store := newStack(t)
			session := newSession(store, protocol.Settings{})
			request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
			request.JournalVersion = journal.Version
			update, _, err := session.Runs.Begin(t.Context(), stack, request)
			require.NoError(t, err)
			sequence := int64(0)
			send := func(entry journal.Entry, kind apitype.JournalEntryKind, operation int64) {
				sequence++
				entry.JournalEntry = apitype.JournalEntry{Version: 1, Kind: kind, SequenceID: sequence, OperationID: operation}
				require.NoError(t, update.Journal(t.Context(), []*journal.Entry{&entry}))
			}
			providerType := "pulumi:providers:" + tokens.Type(token.Package())
			providerURN := urnOf(providerType, "default")
			send(journal.Entry{State: &records.State{ResourceV3: apitype.ResourceV3{URN: providerURN, Type: providerType, Custom: true, ID: "p"}}},
				apitype.JournalEntryKindSuccess, 1)
			p := session.Interceptor.NewProvider(cloud)
			_, err = p.Configure(t.Context(), &rpc.ConfigureRequest{Urn: new(string(providerURN)), Id: new("p")},
				func(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
					return &rpc.ConfigureResponse{}, nil
				})
			require.NoError(t, err)

			urn, program := urnOf(token, "main"), map[string]any{}
			if c.programNames {
				program[c.nameInput] = "main1111"
			}
			checked, err := p.Check(t.Context(), &rpc.CheckRequest{Urn: string(urn), News: toStruct(program)},
				func(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
					inputs := request.News.AsMap()
					if inputs[c.nameInput] == nil {
						inputs[c.nameInput] = "main2222"
					}
					return &rpc.CheckResponse{Inputs: toStruct(inputs)}, nil
				})
			require.NoError(t, err)
			goal := records.State{ResourceV3: apitype.ResourceV3{
				URN: urn, Type: token, Custom: true, Provider: string(providerURN) + "::p", Inputs: checked.Inputs.AsMap(),
			}}
			send(journal.Entry{Operation: &records.Operation{Type: apitype.OperationTypeCreating, Resource: new(goal)}}, apitype.JournalEntryKindBegin, 2)
			create := func() (*rpc.CreateResponse, error) {
				return p.Create(t.Context(), &rpc.CreateRequest{Urn: string(urn), Properties: toStruct(checked.Inputs.AsMap())},
					func(context.Context, *rpc.CreateRequest) (*rpc.CreateResponse, error) {
						return &rpc.CreateResponse{Id: "a second object", Properties: &structpb.Struct{}}, nil
					})
			}
			cloud.afterSearch = map[string]any{c.nameInput: "main1111"}
			_, err = create()
			require.ErrorContains(t, err, "changed as it was being bound", "someone has taken the markers off")
			cloud.afterSearch = nil
			created, err := create()
			require.NoError(t, err)
			require.Equal(t, c.id+"main1111", created.Id)
			goal.ID, goal.Outputs = resource.ID(created.Id), created.Properties.AsMap()
			send(journal.Entry{State: &goal}, apitype.JournalEntryKindSuccess, 2)
			require.NoError(t, update.Complete(t.Context(), apitype.UpdateStatusSucceeded))

			warnings := session.Close(t.Context()).Warnings
			require.Len(t, warnings, 1)
			require.Contains(t, strings.ToLower(warnings[0]), strings.ToLower(c.id)+"stray1111 has this stack's markers")
			_, base, err := newSession(store, protocol.Settings{}).Runs.Begin(t.Context(), stack, request)
			require.NoError(t, err)
			require.Equal(t, "main1111", base.Resources[1].Inputs[c.nameInput])
		})
	}
}

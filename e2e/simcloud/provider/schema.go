package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// The bridge's numbers for Terraform's types.
const (
	terraformString = 4
	terraformList   = 5
	terraformMap    = 6
)

// kind is one resource type. All have the same properties, but for their tags.
type kind struct {
	token, terraform string
	// tags is the Terraform type of the tags argument, or zero if there is none.
	tags int
	// upserts is set where a create of an existing name returns the existing object.
	upserts bool
	// reservesValues is set where a tag's value may not begin with "aws:".
	reservesValues bool
}

var kinds = []kind{
	{token: "sqs/queue:Queue", terraform: "aws_sqs_queue", tags: terraformMap},
	{token: "sns/topic:Topic", terraform: "aws_sns_topic", tags: terraformMap, upserts: true},
	{token: "iam/role:Role", terraform: "aws_iam_role", tags: terraformMap, reservesValues: true},
	{token: "s3/bucketPolicy:BucketPolicy", terraform: "aws_s3_bucket_policy", upserts: true},
	{token: "autoscaling/group:Group", terraform: "aws_autoscaling_group", tags: terraformList},
}

func kindOf(urn string) (kind, error) {
	_, token, _ := strings.Cut(string(resource.URN(urn).Type()), ":")
	for _, k := range kinds {
		if k.token == token {
			return k, nil
		}
	}
	return kind{}, fmt.Errorf("%s has an unknown type", urn)
}

func (s *server) GetSchema(_ context.Context, request *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	plain := schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "string"}}
	secret := schema.PropertySpec{TypeSpec: plain.TypeSpec, Secret: true}
	configuration := map[string]schema.PropertySpec{"region": plain, "token": secret}
	spec := schema.PackageSpec{
		Name: s.pkg, Version: ownVersion(),
		Meta:     &schema.MetadataSpec{ModuleFormat: "(.*)(?:/[^/]*)"},
		Config:   schema.ConfigSpec{Variables: configuration},
		Provider: &schema.ResourceSpec{InputProperties: configuration},
		Resources: map[string]schema.ResourceSpec{s.pkg + ":" + siteToken: {
			IsComponent:     true,
			InputProperties: map[string]schema.PropertySpec{"value": plain},
		}},
	}
	if s.parameter != nil {
		spec.Version = request.SubpackageVersion
		spec.Parameterization = &schema.ParameterizationSpec{
			BaseProvider: schema.BaseProviderSpec{Name: s.plugin, Version: ownVersion()}, Parameter: s.parameter,
		}
	}
	for _, k := range kinds {
		inputs := map[string]schema.PropertySpec{"name": plain, "zone": plain, "value": plain, "password": plain}
		switch k.tags {
		case terraformMap:
			inputs["tags"] = schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "object", AdditionalProperties: &plain.TypeSpec}}
		case terraformList:
			inputs["tags"] = schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "array", Items: &plain.TypeSpec}}
		}
		outputs := maps.Clone(inputs)
		outputs["arn"] = plain
		spec.Resources[s.pkg+":"+k.token] = schema.ResourceSpec{
			ObjectTypeSpec: schema.ObjectTypeSpec{Type: "object", Properties: outputs}, InputProperties: inputs,
		}
	}
	body, err := json.Marshal(spec)
	return &rpc.GetSchemaResponse{Schema: string(body)}, err
}

// mapping has the shape of the bridge's.
type mapping struct {
	Name     string `json:"name"`
	Provider struct {
		Resources map[string]map[string]argument `json:"resources"`
	} `json:"provider"`
	Resources map[string]mappedResource `json:"resources"`
}

type argument struct {
	Type     int  `json:"type"`
	Optional bool `json:"optional,omitempty"`
	ForceNew bool `json:"forceNew,omitempty"`
}

type mappedResource struct {
	Token string `json:"tok"`
}

func (s *server) GetMapping(ctx context.Context, request *rpc.GetMappingRequest) (*rpc.GetMappingResponse, error) {
	if err := s.enter(ctx, "GetMapping", "", ""); err != nil || request.Key != "terraform" {
		return &rpc.GetMappingResponse{}, err
	}
	m := mapping{Name: "aws", Resources: map[string]mappedResource{}}
	m.Provider.Resources = map[string]map[string]argument{}
	for _, k := range kinds {
		arguments := map[string]argument{
			"name":  {Type: terraformString, Optional: true, ForceNew: true},
			"zone":  {Type: terraformString, Optional: true, ForceNew: true},
			"value": {Type: terraformString, Optional: true},
		}
		if k.tags != 0 {
			arguments["tags"] = argument{Type: k.tags, Optional: true}
		}
		m.Provider.Resources[k.terraform], m.Resources[k.terraform] = arguments, mappedResource{Token: s.pkg + ":" + k.token}
	}
	body, err := json.Marshal(m)
	return &rpc.GetMappingResponse{Provider: m.Name, Data: body}, err
}

package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// The bridge's numbers for Terraform's types.
const (
	terraformString = 4
	terraformList   = 5
	terraformMap    = 6
)

// kind is one resource type. All have the same properties, but for their tags.
type kind struct {
	// token has no package. terraform is the kind of its objects in the cloud.
	token, terraform string
	// pkg is set for a type that only the provider of that name has.
	pkg string
	// tags is the Terraform type of the tags argument, or zero if there is none. property is its name, if not "tags".
	tags     int
	property string
	// pairs is set where the tags are a list of keys and values, and frozen where changing them replaces the object.
	pairs, frozen bool
	maxTags       int
	// upserts is set where a create of an existing name returns the existing object.
	upserts bool
	// reservesValues is set where a tag's value may not begin with "aws:".
	reservesValues bool
	// maxName is set for a type that the provider names. serverID is set where the name is not the ID.
	maxName  int
	serverID bool
	// staysInUse is set where an object cannot be deleted while another has its ARN as its value.
	staysInUse bool
	// strictImport is set where a read by the ID alone fails for an object that does not exist.
	strictImport bool
	// crashesOnARN is set where the provider does not expect an ARN as the ID to read, and ends.
	crashesOnARN bool
	// vague is set where the preview of an update does not know the ARN.
	vague bool
	// inZone is set where an ID is unique only within the object's zone, as a Lambda permission's is within its function.
	inZone bool
	// hasNoARN is set where only the ID and the inputs say which object it is.
	hasNoARN bool
	// resubmits is set where every update sends the whole object again, even one of the tags alone.
	resubmits bool
	// tagsWhatItUses is set where the cloud writes an object's tags over those of the object whose ARN is its value.
	tagsWhatItUses bool
	// nodes is the kind of an object that the cloud makes and deletes with this one, and gives the same tags.
	nodes string
}

var kinds = []kind{
	{token: "sqs/queue:Queue", terraform: "aws_sqs_queue", tags: terraformMap, maxName: 80},
	{token: "sns/topic:Topic", terraform: "aws_sns_topic", tags: terraformMap, upserts: true, maxName: 256, strictImport: true},
	{token: "iam/role:Role", terraform: "aws_iam_role", tags: terraformMap, reservesValues: true, maxName: 64},
	{token: "s3/bucketPolicy:BucketPolicy", terraform: "aws_s3_bucket_policy", upserts: true},
	{token: "autoscaling/group:Group", terraform: "aws_autoscaling_group", tags: terraformList},
	{token: "ec2/vpc:Vpc", terraform: "aws_vpc", tags: terraformMap, serverID: true},
	{token: "lb/targetGroup:TargetGroup", terraform: "aws_lb_target_group", tags: terraformMap, maxName: 32, serverID: true, staysInUse: true},
	{token: "s3/bucketObject:BucketObject", terraform: "aws_s3_object", tags: terraformMap, maxTags: 10},
	{token: "eks/cluster:Cluster", terraform: "aws_eks_cluster", tags: terraformMap, vague: true},
	{token: "lambda/permission:Permission", terraform: "aws_lambda_permission", inZone: true, hasNoARN: true},
	{token: "cloudwatch/logGroup:LogGroup", terraform: "aws_cloudwatch_log_group", tags: terraformMap, maxName: 512},
	{token: "kms/alias:Alias", terraform: "aws_kms_alias"},
	{token: "secretsmanager/secret:Secret", terraform: "aws_secretsmanager_secret", tags: terraformMap, maxName: 512, serverID: true},
	{token: "new/widget:Widget", terraform: "aws_new_widget", tags: terraformMap, serverID: true, crashesOnARN: true},
	{token: "route53/record:Record", terraform: "aws_route53_record", upserts: true, hasNoARN: true},

	{pkg: "aws-native", token: "logs:LogGroup", terraform: "log_group", tags: terraformList, pairs: true, maxName: 512},
	{pkg: "aws-native", token: "sagemaker:App", terraform: "app", tags: terraformList, pairs: true, frozen: true},
	{pkg: "azure", token: "core/resourceGroup:ResourceGroup", terraform: "azurerm_resource_group", tags: terraformMap, maxName: 24},
	{pkg: "azure", token: "network/subnet:Subnet", terraform: "azurerm_subnet", upserts: true, hasNoARN: true},
	{pkg: "azure-native", token: "resources:ResourceGroup", terraform: "resource_group", tags: terraformMap},
	{pkg: "gcp", token: "pubsub/topic:Topic", terraform: "google_pubsub_topic", tags: terraformMap, property: "labels", maxName: 255},
	{pkg: "gcp", token: "compute/address:Address", terraform: "google_compute_address", tags: terraformMap, property: "labels", frozen: true},
}

func (k kind) tagsProperty() string { return cmp.Or(k.property, "tags") }

func (k kind) autonamed() bool { return k.maxName > 0 && os.Getenv(simcloud.AutonameVariable) != "" }

// regionOf is where the cloud keeps the object that has those properties.
func (s *server) regionOf(k kind, properties *structpb.Struct) string {
	if k.inZone {
		return s.region + "/" + text(properties, "zone")
	}
	return s.region
}

func (s *server) kinds() []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.pkg != "" && k.pkg != s.pkg })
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
	anything := schema.PropertySpec{TypeSpec: schema.TypeSpec{Ref: "pulumi.json#/Any"}}
	configuration := map[string]schema.PropertySpec{
		"region": plain, "token": secret, "defaultTags": anything, "ignoreTags": anything, "defaultLabels": anything,
	}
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
	if strings.HasSuffix(s.pkg, "-native") {
		spec.Meta = nil
	}
	if s.parameter != nil {
		spec.Version = request.SubpackageVersion
		spec.Parameterization = &schema.ParameterizationSpec{
			BaseProvider: schema.BaseProviderSpec{Name: s.plugin, Version: ownVersion()}, Parameter: s.parameter,
		}
	}
	for _, k := range s.kinds() {
		inputs := map[string]schema.PropertySpec{"name": plain, "zone": plain, "value": plain, "password": plain}
		inputs[skipDestroy] = schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "boolean"}}
		switch {
		case k.pairs:
			inputs["tags"] = anything
		case k.tags == terraformMap:
			inputs[k.tagsProperty()] = schema.PropertySpec{TypeSpec: schema.TypeSpec{Type: "object", AdditionalProperties: &plain.TypeSpec}}
		case k.tags == terraformList:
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
	Token  string                 `json:"tok"`
	Fields map[string]mappedField `json:"fields"`
}

type mappedField struct {
	Default struct {
		Autonamed bool `json:"autonamed"`
	} `json:"default"`
}

func (s *server) GetMapping(ctx context.Context, request *rpc.GetMappingRequest) (*rpc.GetMappingResponse, error) {
	if err := s.enter(ctx, "GetMapping", "", ""); err != nil || request.Key != "terraform" {
		return &rpc.GetMappingResponse{}, err
	}
	m := mapping{Name: s.pkg, Resources: map[string]mappedResource{}}
	m.Provider.Resources = map[string]map[string]argument{}
	for _, k := range s.kinds() {
		arguments := map[string]argument{
			"name":  {Type: terraformString, Optional: true, ForceNew: true},
			"zone":  {Type: terraformString, Optional: true, ForceNew: true},
			"value": {Type: terraformString, Optional: true},
		}
		if k.tags != 0 {
			arguments[strings.Replace(k.tagsProperty(), "Labels", "_labels", 1)] = argument{Type: k.tags, Optional: true}
		}
		var name mappedField
		name.Default.Autonamed = k.autonamed()
		m.Provider.Resources[k.terraform] = arguments
		m.Resources[k.terraform] = mappedResource{Token: s.pkg + ":" + k.token, Fields: map[string]mappedField{"name": name}}
	}
	body, err := json.Marshal(m)
	return &rpc.GetMappingResponse{Provider: m.Name, Data: body}, err
}

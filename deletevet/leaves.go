package deletevet

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// leaveRule describes Terraform types whose delete succeeds but leaves the object in the cloud, with its markers.
type leaveRule struct {
	// pkg is the Pulumi package that has the types.
	pkg string
	// types is empty where the rule holds for all of the package's types.
	types []string
	// property and value give the setting that has this effect. property is empty if the delete always leaves the
	// object.
	property string
	value    any
}

var leaveRules = []leaveRule{
	{pkg: "aws", property: "skipDestroy", value: true, types: strings.Fields(`
		aws_cloudwatch_log_group aws_ecs_task_definition aws_lambda_function aws_db_parameter_group aws_db_option_group
		aws_dx_connection aws_imagebuilder_component aws_mq_configuration aws_organizations_policy`)},
	{pkg: "aws", property: "retainOnDelete", value: true, types: []string{"aws_cloudfront_distribution"}},
	{pkg: "aws", property: "preserve", value: true, types: []string{"aws_eks_addon"}},
	{pkg: "gcp", property: "deletionPolicy", value: "ABANDON"},
	{pkg: "gcp", types: strings.Fields(`
		google_bigquery_job google_clouddomains_registration google_apihub_api_hub_instance google_kms_crypto_key`)},
}

// LeavesObject reports whether a provider's delete leaves the object in the cloud, as Pulumi's retainOnDelete option does.
//
// pkg is the Pulumi package, such as "aws". terraformType returns the type's name in the bridged Terraform provider, such
// as "aws_lambda_function", without the "_legacy" suffix that the bridge adds to some. property returns the value that
// the resource's state has for a property, or nil. Both functions can be costly, so they are called only as needed.
func LeavesObject(pkg string, terraformType func() string, property func(name string) *structpb.Value) bool {
	return slices.ContainsFunc(leaveRules, func(rule leaveRule) bool {
		if rule.pkg != pkg || rule.property != "" && props.Unwrap(property(rule.property)).AsInterface() != rule.value {
			return false
		}
		return len(rule.types) == 0 || slices.Contains(rule.types, terraformType())
	})
}

package autoname

import (
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/markers"
)

// The reasons for which a type keeps its provider's naming. docs/names.md lists them.
const (
	whyFamily     = "plunge reads no autoname schema for this provider"
	whyNoName     = "the provider names no input of the type"
	whyInUse      = "the type cannot be deleted while it is in use"
	whyReserved   = "the type's names are global, or stay reserved after a delete"
	whyNotUnique  = "the type's names are not known to be unique"
	whyNoMarkers  = "the object carries no markers"
	whyUnfindable = "neither a lister nor its name finds the type"
)

// RuleFor decides whether a type is covered, which means that it gets stable names. It returns the rule for those names,
// or else a reason, for the user to read, why the type keeps its provider's naming.
//
// A type is covered only if its names are unique, its objects carry markers (the tags that say which resource owns an
// object), and it is findable: an object that a killed run created but did not record can be found again, by listing
// the type or by its name. family is the type's provider package, and described is what that provider says of the type.
func RuleFor(family *markers.Family, described markers.Type, findable bool) (rule Rule, whyNot string) {
	rule, unique := uniqueNames[described.Native]
	// A name that is part of the object's identifier is unique, so such a type need not be listed.
	if described.Name.Identifies {
		rule, unique = Rule{maxLength: described.Name.MaxLength, others: "-_./"}, true
	}
	switch {
	// Only a bridged provider's Terraform mapping and aws-native's metadata say which input the provider autonames.
	case family.Source != markers.Mapping && family.Source != markers.Metadata:
		return Rule{}, whyFamily
	case described.Name.Path == "":
		return Rule{}, whyNoName
	case slices.Contains(inUse, described.Native):
		return Rule{}, whyInUse
	case slices.Contains(reservedNames, described.Native):
		return Rule{}, whyReserved
	case !unique:
		return Rule{}, whyNotUnique
	case described.WhyNot != "":
		return Rule{}, whyNoMarkers
	case !findable:
		return Rule{}, whyUnfindable
	}
	return rule, ""
}

// HasUniqueNames reports whether it is known that no two objects of a type can have the same name in the same
// scope, such as an account and region. It can be true of a type that [RuleFor] rejects for another reason.
func HasUniqueNames(described markers.Type) bool {
	_, unique := uniqueNames[described.Native]
	return unique || described.Name.Identifies
}

// inUse lists the Terraform and CloudFormation types that the cloud will not delete while something uses them. What uses
// them is updated and not replaced, so it is still attached when a replacement deletes first, and that delete would fail.
var inUse = strings.Fields(`
	aws_alb_target_group aws_lb_target_group aws_security_group aws_launch_template aws_placement_group aws_iam_policy
	aws_iam_server_certificate aws_db_subnet_group aws_db_parameter_group aws_db_option_group aws_rds_cluster_parameter_group
	aws_elasticache_subnet_group aws_elasticache_parameter_group aws_redshift_subnet_group aws_redshift_parameter_group
	aws_docdb_subnet_group aws_docdb_cluster_parameter_group aws_neptune_subnet_group aws_neptune_parameter_group
	aws_neptune_cluster_parameter_group aws_batch_compute_environment aws_ecs_capacity_provider aws_backup_vault
	aws_wafv2_web_acl aws_wafv2_ip_set aws_wafv2_rule_group aws_wafv2_regex_pattern_set aws_networkfirewall_firewall_policy
	AWS::IAM::ServerCertificate AWS::ECS::CapacityProvider AWS::Lambda::CapacityProvider AWS::Backup::BackupVault
	AWS::RDS::DBSubnetGroup AWS::RDS::DBParameterGroup AWS::RDS::DBClusterParameterGroup AWS::RDS::OptionGroup
	AWS::Neptune::DBSubnetGroup AWS::Neptune::DBParameterGroup AWS::Neptune::DBClusterParameterGroup
	AWS::MemoryDB::ACL AWS::MemoryDB::SubnetGroup AWS::MemoryDB::ParameterGroup AWS::CloudFront::KeyValueStore
	AWS::Redshift::ClusterSubnetGroup AWS::Redshift::ClusterParameterGroup AWS::ElastiCache::SubnetGroup
	AWS::WAFv2::WebACL AWS::WAFv2::IPSet AWS::WAFv2::RuleGroup AWS::WAFv2::RegexPatternSet
	azurerm_public_ip azurerm_network_interface azurerm_network_security_group azurerm_route_table azurerm_service_plan
	azurerm_virtual_network azurerm_managed_disk azurerm_availability_set azurerm_nat_gateway
	google_compute_address google_compute_global_address google_compute_disk google_compute_instance_template`)

// reservedNames lists the types whose names are shared by all accounts, or stay reserved for a time after a delete. A
// stable name could belong to someone else, or be refused when the resource is created again.
var reservedNames = strings.Fields(`
	aws_s3_bucket aws_secretsmanager_secret aws_db_instance aws_rds_cluster
	AWS::S3::Bucket AWS::Lightsail::Bucket AWS::Lightsail::Domain AWS::IoT::ThingType
	azurerm_storage_account azurerm_key_vault azurerm_container_registry azurerm_cosmosdb_account azurerm_mssql_server
	azurerm_linux_web_app azurerm_windows_web_app azurerm_linux_function_app azurerm_windows_function_app azurerm_redis_cache
	azurerm_servicebus_namespace azurerm_eventhub_namespace azurerm_api_management azurerm_cognitive_account
	azurerm_app_configuration azurerm_log_analytics_workspace azurerm_automation_account
	google_storage_bucket google_project google_kms_crypto_key google_sql_database_instance`)

// uniqueNames gives the rule for each Terraform type whose names are unique in their scope. The list is kept by hand,
// since a bridged provider's Terraform mapping does not say which names are unique.
var uniqueNames = rulesByType([]ruleRow{
	// These two limits leave room for the ".fifo" that the provider adds after the hash for a FIFO queue or topic.
	{Rule{75, "-_", false}, "aws_sqs_queue"},
	{Rule{251, "-_", false}, "aws_sns_topic"},
	{Rule{512, "-_./", false}, "aws_cloudwatch_log_group aws_ssm_parameter"},
	{Rule{255, "-_.", false}, `aws_dynamodb_table aws_cloudwatch_metric_alarm aws_cloudwatch_composite_alarm aws_cloudwatch_event_bus
		aws_glue_job aws_glue_crawler aws_glue_trigger`},
	{Rule{255, "-_", false}, "aws_ecs_cluster aws_ecs_service aws_cloudwatch_metric_stream"},
	{Rule{256, "-_./", true}, "aws_ecr_repository"},
	{Rule{128, "-_.", false}, "aws_kinesis_stream aws_athena_workgroup aws_iam_instance_profile aws_ssm_document"},
	{Rule{100, "-_", false}, "aws_eks_cluster aws_codebuild_project aws_codepipeline aws_codedeploy_app aws_cloudtrail"},
	{Rule{80, "-_", false}, "aws_sfn_state_machine aws_sfn_activity"},
	{Rule{64, "-_.", false}, `aws_iam_role aws_iam_user aws_cloudwatch_event_rule aws_kinesis_firehose_delivery_stream
		aws_scheduler_schedule_group aws_pipes_pipe`},
	{Rule{64, "-_", false}, "aws_lambda_function"},
	{Rule{63, "-", false}, "aws_sagemaker_endpoint aws_sagemaker_model"},
	{Rule{32, "-", false}, "aws_elb"},

	{Rule{90, "-_.", false}, "azurerm_resource_group"},
	{Rule{80, "-_.", false}, "azurerm_lb azurerm_application_gateway azurerm_application_insights azurerm_monitor_action_group"},
	{Rule{64, "-_", false}, "azurerm_private_endpoint azurerm_user_assigned_identity azurerm_logic_app_workflow azurerm_firewall"},
	{Rule{63, "-_", false}, "azurerm_kubernetes_cluster"},
	{Rule{63, "-", true}, `azurerm_container_group
		google_compute_instance google_compute_image google_compute_snapshot google_compute_forwarding_rule
		google_compute_global_forwarding_rule google_cloudfunctions_function google_cloudfunctions2_function`},
	{Rule{32, "-", true}, "azurerm_container_app"},

	{Rule{255, "-_.", false}, "google_pubsub_topic google_pubsub_subscription"},
	{Rule{49, "-", true}, "google_cloud_run_v2_service google_cloud_run_v2_job"},
	{Rule{40, "-", true}, "google_container_cluster google_redis_instance"},
})

type ruleRow struct {
	rule  Rule
	types string
}

func rulesByType(rows []ruleRow) map[string]Rule {
	rules := map[string]Rule{}
	for _, row := range rows {
		for native := range strings.FieldsSeq(row.types) {
			rules[native] = row.rule
		}
	}
	return rules
}

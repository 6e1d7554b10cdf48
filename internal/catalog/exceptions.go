package catalog

// This file has what no schema says, or what the generator gets wrong. Each group has its reason.

const inResourceGroup = "/subscriptions/{ACCOUNT}/resourceGroups/{resourceGroupName}/providers/Microsoft."

// formExceptions take the place of a type's generated forms. The generator has the real provider read their IDs too.
var formExceptions = []exception{
	// The ID is not in the ARN as it stands.
	{"aws_sqs_queue AWS::SQS::Queue", listedAs("sqs:{name|queueName}", "https://sqs.{REGION}.{DOMAIN}/{ACCOUNT}/{name|queueName}")},
	{"AWS::CloudFormation::Stack", listedAs("cloudformation:stack/{NAME}/{ID}", "{ARN}")},
	{"aws_secretsmanager_secret AWS::SecretsManager::Secret", listedAs("secretsmanager:secret:{NAME*}", "{ARN}")},
	{"AWS::EKS::Nodegroup", listedAs("eks:nodegroup/{clusterName}/{nodegroupName}/{ID}", "{clusterName}/{nodegroupName}")},
	{"AWS::ECS::Service", listedAs("ecs:service/{cluster}/{serviceName}", "{ARN}|{cluster}")},
	{"AWS::ElastiCache::CacheCluster", listedAs("elasticache:cluster:{clusterName}", "{clusterName}")},
	// The reference has the name where the real ARN has an ID that the provider does not take.
	{"aws_key_pair", formedAs("{keyName}")},
	{"aws_placement_group", formedAs("{name}")},
	{"AWS::EC2::KeyPair", formedAs("{keyName}")},
	// One kind of ARN has several forms.
	{"aws_cloudwatch_log_group AWS::Logs::LogGroup", listedAs("logs:log-group:{name|logGroupName*}:*", "{name|logGroupName}", "logs:log-group:{name|logGroupName*}", "{name|logGroupName}")},
	{"aws_cloudwatch_event_rule", listedAs("events:rule/{eventBusName*}/{name}", "{eventBusName}/{name}", "events:rule/{name}", "{name}")},
	{"AWS::Events::Rule", listedAs("events:rule/{eventBusName*}/{name}", "{ARN}", "events:rule/{name}", "{ARN}")},
	{"aws_lb aws_alb AWS::ElasticLoadBalancingV2::LoadBalancer", listedAs("elasticloadbalancing:loadbalancer/{KIND}/{NAME}/{ID}", "{ARN}")},
	{"aws_*lb_listener AWS::ElasticLoadBalancingV2::Listener", listedAs("elasticloadbalancing:listener/{ID*}", "{ARN}")},
	{"aws_*lb_listener_rule AWS::ElasticLoadBalancingV2::ListenerRule", listedAs("elasticloadbalancing:listener-rule/{ID*}", "{ARN}")},
	{"aws_wafv2_ip_set aws_wafv2_regex_pattern_set aws_wafv2_rule_group aws_wafv2_web_acl",
		listedAs("wafv2:global/{KIND}/{NAME}/{ID}", "{ID}/{NAME}/CLOUDFRONT", "wafv2:regional/{KIND}/{NAME}/{ID}", "{ID}/{NAME}/REGIONAL")},
	{"AWS::WAFv2::IPSet AWS::WAFv2::RegexPatternSet AWS::WAFv2::RuleGroup AWS::WAFv2::WebACL",
		listedAs("wafv2:global/{KIND}/{NAME}/{ID}", "{NAME}|{ID}|CLOUDFRONT", "wafv2:regional/{KIND}/{NAME}/{ID}", "{NAME}|{ID}|REGIONAL")},
	{"google_container_cluster", listedAs("container/projects/{project|ACCOUNT}/{WORD}/{location}/clusters/{name}", "projects/{project|ACCOUNT}/locations/{location}/clusters/{name}")},
	// The ARN does not say whether a name of one segment began with a slash.
	{"aws_ssm_parameter AWS::SSM::Parameter", listedAs("ssm:parameter/{name}", "{name} /{name}", "ssm:parameter{name*}", "{name}")},
	// The SDK's example of an ID is missing, or is not in the usual words.
	{"aws_api_gateway_domain_name", listedAs("apigateway:/domainnames/{domainName}", "{domainName}")},
	{"aws_api_gateway_stage", listedAs("apigateway:/restapis/{restApi|restApiId}/stages/{stageName}", "{restApi|restApiId}/{stageName}")},
	{"aws_ecs_service", listedAs("ecs:service/{cluster}/{name}", "{cluster}/{name}")},
	{"aws_batch_job_definition", listedAs("batch:job-definition/{NAME}:{REVISION}", "{ARN}")},
	{"aws_cognito_identity_pool AWS::Cognito::IdentityPool", listedAs("cognito-identity:identitypool/{ID*}", "{ID}")},
	{"aws_ecs_task_definition", listedAs("ecs:task-definition/{FAMILY}:{REVISION}", "{ARN}")},
	{"aws_eks_addon", listedAs("eks:addon/{clusterName}/{addonName}/{ID}", "{clusterName}:{addonName}")},
	{"aws_iam_service_linked_role", listedAs("iam:role/aws-service-role/{SERVICE}/{NAME}", "{ARN}")},
	{"aws_s3_object aws_s3_bucket_object", formedAs("{bucket}/{key}")},
	{"google_storage_bucket", listedAs("storage/{name}", "{name}")},
	{"google_bigquery_table", listedAs("bigquery/projects/{project|ACCOUNT}/datasets/{datasetId}/tables/{tableId}", "projects/{project|ACCOUNT}/datasets/{datasetId}/tables/{tableId}")},
	{"google_bigtable_instance", listedAs("bigtable/projects/{project|ACCOUNT}/instances/{name}", "projects/{project|ACCOUNT}/instances/{name}")},
	{"google_cloud_run_service", listedAs("run/projects/{project|ACCOUNT}/locations/{location}/services/{name}", "locations/{location}/namespaces/{project|ACCOUNT}/services/{name}")},
	{"google_kms_crypto_key", listedAs("cloudkms/projects/{PROJECT}/locations/{PLACE}/keyRings/{RING}/cryptoKeys/{name}", "projects/{PROJECT}/locations/{PLACE}/keyRings/{RING}/cryptoKeys/{name}")},
	{"google_project", formedAs("projects/{projectId}")},
	// The kind of ARN is not named as the type is.
	{"AWS::ApiGateway::Stage", listedAs("apigateway:/restapis/{restApiId}/stages/{stageName}", "{restApiId}|{stageName}")},
	{"aws_eip", listedAs("ec2:elastic-ip/eipalloc-{ID}", "eipalloc-{ID}")},
	{"aws_flow_log", listedAs("ec2:vpc-flow-log/{ID}", "{ID}")},
	{"aws_ec2_host", listedAs("ec2:dedicated-host/{ID}", "{ID}")},
	{"aws_ec2_transit_gateway_connect aws_ec2_transit_gateway_peering_attachment aws_ec2_transit_gateway_vpc_attachment", listedAs("ec2:transit-gateway-attachment/{ID}", "{ID}")},
	{"azure-native:dbformysql:Server", listedAs(inResourceGroup+"DBforMySQL/flexibleServers/{serverName}", "")},
	{"azure-native:dbforpostgresql:Server", listedAs(inResourceGroup+"DBforPostgreSQL/flexibleServers/{serverName}", "")},
	{"azure-native:*:IotHubResource", listedAs(inResourceGroup+"Devices/iotHubs/{resourceName}", "")},
	{"azure-native:*:PrivateZone", listedAs(inResourceGroup+"Network/privateDnsZones/{privateZoneName}", "")},
	{"azure-native:network:VirtualNetworkGatewayConnection", listedAs(inResourceGroup+"Network/connections/{virtualNetworkGatewayConnectionName}", "")},
	{"azure-native:network:WebApplicationFirewallPolicy", listedAs(inResourceGroup+"Network/applicationGatewayWebApplicationFirewallPolicies/{policyName}", "")},
	{"azure-native:resources:ResourceGroup", listedAs("/subscriptions/{ACCOUNT}/resourceGroups/{resourceGroupName}", "")},
	{"azure-native:web:AppServicePlan", listedAs(inResourceGroup+"Web/serverFarms/{name}", "")},
	{"azure-native:web:WebApp", listedAs(inResourceGroup+"Web/sites/{name}", "")},
	{"azure-native:webpubsub:WebPubSub", listedAs(inResourceGroup+"SignalRService/webPubSub/{resourceName}", "")},
}

var otherExceptions = []exception{
	// Resource Manager tracks these children, although they take their location from their parent.
	{`azurerm_*_app_slot azurerm_cdn_frontdoor_endpoint azurerm_mssql_database azurerm_private_dns_zone_virtual_network_link azurerm_virtual_machine_extension`, isListed(true)},
	// Nothing in a registry says which types Cloud Asset Inventory has. These are known to be in it, under their names and with their labels.
	{`google_alloydb_* google_artifact_registry_repository google_bigquery_dataset google_certificate_manager_certificate google_certificate_manager_certificate_map
		google_certificate_manager_dns_authorization google_clouddeploy_delivery_pipeline google_clouddeploy_target google_cloudfunctions*_function google_cloud_run_v2_job
		google_cloud_run_v2_service google_composer_environment google_compute_*address google_compute_*disk google_compute_*forwarding_rule google_compute_*vpn_gateway
		google_compute_image google_compute_instance google_compute_snapshot google_compute_vpn_tunnel google_data_fusion_instance google_dataplex_lake
		google_datastream_connection_profile google_datastream_stream google_eventarc_trigger google_filestore_backup google_filestore_instance google_memcache_instance
		google_privateca_ca_pool google_pubsub_subscription google_pubsub_topic google_redis_instance google_secret_manager_secret google_spanner_instance`, isListed(true)},
	// Its tags are among its tag specifications, where the generator does not look.
	{"AWS::EC2::CapacityReservation", isListed(true)},
	// IAM is not in the tagging API, and plunge has no list of its own for these.
	{"aws_iam_virtual_mfa_device AWS::IAM::VirtualMFADevice", isListed(false)},
	// The reference gives a directory bucket the ARN of any other.
	{"aws_s3_directory_bucket", isListed(false)},

	// The first release gave names by these rules. Live objects have such names, so the rules may never change. Two of the limits leave room for
	// the ".fifo" that the provider adds.
	{"aws_sqs_queue", named(75, "-_", false)},
	{"aws_sns_topic", named(251, "-_", false)},
	{"aws_cloudwatch_log_group aws_ssm_parameter", named(512, "-_./", false)},
	{`aws_dynamodb_table aws_cloudwatch_metric_alarm aws_cloudwatch_composite_alarm aws_cloudwatch_event_bus aws_glue_job aws_glue_crawler aws_glue_trigger
		google_pubsub_topic google_pubsub_subscription`, named(255, "-_.", false)},
	{"aws_ecs_cluster aws_ecs_service aws_cloudwatch_metric_stream", named(255, "-_", false)},
	{"aws_ecr_repository", named(256, "-_./", true)},
	{"aws_kinesis_stream aws_athena_workgroup aws_iam_instance_profile aws_ssm_document", named(128, "-_.", false)},
	{"aws_eks_cluster aws_codebuild_project aws_codepipeline aws_codedeploy_app aws_cloudtrail", named(100, "-_", false)},
	{"aws_sfn_state_machine aws_sfn_activity", named(80, "-_", false)},
	{"aws_iam_role aws_iam_user aws_cloudwatch_event_rule aws_kinesis_firehose_delivery_stream aws_scheduler_schedule_group aws_pipes_pipe", named(64, "-_.", false)},
	{"aws_lambda_function azurerm_private_endpoint azurerm_user_assigned_identity azurerm_logic_app_workflow azurerm_firewall", named(64, "-_", false)},
	{"aws_sagemaker_endpoint aws_sagemaker_model", named(63, "-", false)},
	{"aws_elb", named(32, "-", false)},
	{"azurerm_resource_group", named(90, "-_.", false)},
	{"azurerm_lb azurerm_application_gateway azurerm_application_insights azurerm_monitor_action_group", named(80, "-_.", false)},
	{"azurerm_kubernetes_cluster", named(63, "-_", false)},
	{`azurerm_container_group google_compute_instance google_compute_image google_compute_snapshot google_compute_*forwarding_rule google_cloudfunctions*_function`, named(63, "-", true)},
	{"azurerm_container_app", named(32, "-", true)},
	{"google_cloud_run_v2_service google_cloud_run_v2_job", named(49, "-", true)},
	{"google_container_cluster google_redis_instance", named(40, "-", true)},
	// The cloud makes up the ID, and still allows only one object of a name.
	{`aws_*lb_target_group aws_security_group aws_launch_template aws_wafv2_ip_set aws_wafv2_regex_pattern_set aws_wafv2_rule_group aws_wafv2_web_acl`,
		func(e *Entry) { e.Name.Unique = true }},
	// The name is a part of a host name, or is one of a set that all customers share.
	{`aws_s3_bucket AWS::S3::Bucket aws_lightsail_bucket AWS::Lightsail::Bucket google_storage_bucket azurerm_storage_account azurerm_container_registry
		azurerm_*_app azurerm_*_app_flex_consumption azurerm_app_service azurerm_logic_app_standard azurerm_*_namespace azurerm_*_flexible_server azurerm_redis_*
		azurerm_batch_account azurerm_cdn_endpoint azurerm_cdn_frontdoor_endpoint azurerm_communication_service azurerm_data_factory azurerm_digital_twins_instance
		azurerm_frontdoor azurerm_hdinsight_* azurerm_healthcare_* azurerm_iothub* azurerm_kusto_cluster azurerm_managed_redis azurerm_mongo_cluster azurerm_purview_account
		azurerm_search_service azurerm_signalr_service azurerm_spring_cloud_service azurerm_synapse_workspace azurerm_traffic_manager_profile azurerm_web_pubsub*
		azurerm_bot_* azurerm_analysis_services_server azurerm_attestation_provider azurerm_confidential_ledger azurerm_dashboard_grafana azurerm_eventgrid_domain
		azurerm_eventgrid_topic azurerm_fabric_capacity azurerm_powerbi_embedded azurerm_service_fabric_* azurerm_trusted_signing_account`,
		func(e *Entry) { e.Name.Global = e.Name.Others == "" }},
	{"AWS::S3::Bucket AWS::Lightsail::Bucket", func(e *Entry) { e.Name.Lower = true }},
	// A deleted object keeps its name for a time, or for ever, so a stable name would fail the first deployment after a destroy.
	{`aws_signer_signing_profile aws_swf_domain aws_sagemaker_*_job AWS::SageMaker::*Job aws_bedrock_custom_model
		aws_secretsmanager_secret aws_iot_thing_type AWS::IoT::ThingType azurerm_key_vault azurerm_key_vault_managed_hardware_security_module
		azurerm_api_management azurerm_app_configuration azurerm_automation_account azurerm_cognitive_account azurerm_ai_* azurerm_cosmosdb_account azurerm_mssql_server
		azurerm_mssql_managed_instance azurerm_log_analytics_workspace azurerm_log_analytics_cluster azurerm_machine_learning_workspace azurerm_recovery_services_vault
		azurerm_data_protection_backup_vault google_project google_sql_database_instance google_privateca_* google_kms_* google_parameter_manager_* google_apihub_*
		google_clouddomains_registration google_bigquery_job google_cloud_tasks_queue`, func(e *Entry) { e.Name.Reserved = true }},
	// The create succeeds on a name that is taken, and returns or overwrites that object.
	{`aws_sns_topic aws_sqs_queue aws_s3_bucket aws_s3_object aws_s3_bucket_object aws_ssm_parameter aws_ecs_cluster aws_cloudwatch_metric_alarm aws_cloudwatch_composite_alarm
		aws_cloudwatch_metric_stream aws_cloudwatch_event_rule aws_sfn_state_machine aws_sfn_activity aws_elb aws_glue_job aws_glue_trigger`,
		func(e *Entry) { e.OnTakenName = TakesOver }},

	{"aws_default_* aws_*_accepter aws_route53domains_registered_domain google_network_connectivity_group",
		func(e *Entry) { e.Adopts, e.NeverMarked = true, "the type adopts an object, which others may hold too" }},
	{`azurerm_kubernetes_cluster azure-native:containerservice:ManagedCluster google_compute_*instance_template aws_cloudformation_stack aws_cloudformation_stack_set
		aws_serverlessapplicationrepository_cloudformation_stack AWS::CloudFormation::Stack AWS::CloudFormation::StackSet`, neverMarked("the cloud copies the type's tags to other objects")},
	{"aws_s3_object aws_s3_object_copy aws_s3_bucket_object azurerm_key_vault_secret azure-native:keyvault:Secret", neverMarked("a new version of the object, written from outside, has no tags")},
	{"aws_inspector_resource_group", neverMarked("the type's tags select other objects")},
	{"AWS::SecurityHub::AutomationRule", neverMarked("the type's tags take no hyphen in a key")},
	// An accepter's tags go onto its requester's connection, and an AKS cluster's onto its route table.
	{"aws_*_accepter azurerm_kubernetes_cluster azure-native:containerservice:ManagedCluster", func(e *Entry) { e.OverwritesNeighbors = true }},
	// An update submits the template, the script or the job again. For the providers that are not bridged, package markers tells that from the schema.
	{"azurerm_*_template_deployment azurerm_virtual_machine_run_command azurerm_virtual_machine_extension google_dataflow_*job", func(e *Entry) { e.Resubmits = true }},
	// The delete succeeds, and leaves the object. The generator finds the types that do so with skipDestroy.
	{"aws_cloudfront_distribution", func(e *Entry) { e.LeftWith = "retainOnDelete" }},
	{"aws_eks_addon", func(e *Entry) { e.LeftWith = "preserve" }},
	{"google_bigquery_job google_clouddomains_registration google_apihub_api_hub_instance google_kms_crypto_key", func(e *Entry) { e.AlwaysLeft = true }},
	// The object removes itself, or reads as gone, once it has done its work.
	{`aws_emr_cluster google_dataflow_*job azurerm_resource_deployment_script_* azure-native:resources:Azure*Script azure-native:resources:DeploymentScript`, expires()},
	{"kubernetes:batch/*:Job", expires("spec.ttlSecondsAfterFinished")},
	{"google_dataproc_cluster", expires("clusterConfig.lifecycleConfig.idleDeleteTtl", "clusterConfig.lifecycleConfig.autoDeleteTime")},
	{"google_bigquery_table", expires("expirationTime")},
	{"google_compute_instance google_compute_instance_from_template", expires("scheduling.maxRunDuration", "scheduling.terminationTime")},
}

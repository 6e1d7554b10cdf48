# The inputs of one resource of each type that TestEveryTypeOnMotoIsFoundAgain deploys. A key is a Terraform type without "aws_".
# A type with no name here is named by plunge or by the provider.
acm_certificate: {domainName: example.com, validationMethod: DNS}
batch_scheduling_policy: {}
cloudwatch_event_bus: {}
cloudwatch_event_rule: {scheduleExpression: rate(5 minutes)}
cloudwatch_log_delivery_destination: {deliveryDestinationConfigurations: [{destinationResourceArn: "${cloudwatch_log_group.arn}"}]}
cloudwatch_log_delivery_source: {logType: ACCESS_LOGS, resourceArn: "arn:aws:cloudfront::123456789012:distribution/E1"}
cloudwatch_log_destination: {roleArn: "${iam_role.arn}", targetArn: "arn:aws:kinesis:us-east-1:123456789012:stream/data"}
cloudwatch_log_group: {}
codebuild_project: {serviceRole: "${iam_role.arn}", artifacts: {type: NO_ARTIFACTS}, source: {type: S3, location: data/source.zip}, environment: {computeType: BUILD_GENERAL1_SMALL, image: "aws/codebuild/standard:7.0", type: LINUX_CONTAINER}}
config_config_rule: {source: {owner: AWS, sourceIdentifier: S3_BUCKET_VERSIONING_ENABLED}}
customer_gateway: {bgpAsn: "65000", ipAddress: 172.83.124.10, type: ipsec.1}
db_cluster_snapshot: {dbClusterIdentifier: "${rds_cluster.id}", dbClusterSnapshotIdentifier: snapshot}
db_event_subscription: {snsTopic: "${sns_topic.arn}"}
db_option_group: {engineName: mysql, majorEngineVersion: "8.0"}
db_parameter_group: {family: mysql8.0}
db_subnet_group: {subnetIds: ["${subnet.id}"]}
docdb_cluster_parameter_group: {family: docdb5.0}
docdb_subnet_group: {subnetIds: ["${subnet.id}"]}
dynamodb_table: {hashKey: id, billingMode: PAY_PER_REQUEST, attributes: [{name: id, type: S}]}
ebs_snapshot: {description: d, volumeId: "${ebs_volume.id}"}
ebs_volume: {availabilityZone: us-east-1a, size: 1}
ec2_managed_prefix_list: {addressFamily: IPv4, maxEntries: 5}
ec2_transit_gateway: {}
ecr_repository: {}
ecs_capacity_provider: {name: capacity, autoScalingGroupProvider: {autoScalingGroupArn: "arn:aws:autoscaling:us-east-1:123456789012:autoScalingGroup:1:autoScalingGroupName/g"}}
ecs_cluster: {}
ecs_task_definition: {family: web, containerDefinitions: '[{"name":"web","image":"nginx","memory":128,"essential":true}]'}
efs_access_point: {fileSystemId: "${efs_file_system.id}"}
efs_file_system: {}
eks_cluster: {roleArn: "${iam_role.arn}", vpcConfig: {subnetIds: ["${subnet.id}"]}}
eks_fargate_profile: {clusterName: "${eks_cluster.name}", fargateProfileName: profile, podExecutionRoleArn: "${iam_role.arn}", selectors: [{namespace: web}]}
elasticache_subnet_group: {subnetIds: ["${subnet.id}"]}
flow_log: {vpcId: "${vpc.id}", trafficType: ALL, logDestination: "${cloudwatch_log_group.arn}", iamRoleArn: "${iam_role.arn}"}
glue_catalog_database: {name: database}
glue_crawler: {databaseName: "${glue_catalog_database.name}", role: "${iam_role.arn}", s3Targets: [{path: "s3://data"}]}
glue_trigger: {type: ON_DEMAND, actions: [{jobName: job}]}
iam_instance_profile: {}
iam_openid_connect_provider: {url: "https://example.com", clientIdLists: [client], thumbprintLists: [cf23df2207d99a74fbe169e3eba035e633b65d94]}
iam_policy: {policy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}'}
iam_role: {path: /team/, assumeRolePolicy: '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sts:AssumeRole"}]}'}
iam_user: {}
instance: {ami: ami-12c6146b, instanceType: t3.micro, subnetId: "${subnet.id}"}
internet_gateway: {vpcId: "${vpc.id}"}
key_pair: {keyName: key, publicKey: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"}
kinesis_firehose_delivery_stream: {destination: extended_s3, extendedS3Configuration: {roleArn: "${iam_role.arn}", bucketArn: "arn:aws:s3:::data"}}
kms_key: {}
lambda_function: {functionName: function, role: "${iam_role.arn}", packageType: Image, imageUri: "123456789012.dkr.ecr.us-east-1.amazonaws.com/web:latest"}
lb: {loadBalancerType: network, subnets: ["${subnet.id}"]}
lb_target_group: {port: 80, protocol: TCP, vpcId: "${vpc.id}"}
memorydb_subnet_group: {name: memory, subnetIds: ["${subnet.id}"]}
nat_gateway: {connectivityType: private, subnetId: "${subnet.id}"}
neptune_cluster_parameter_group: {family: neptune1}
neptune_parameter_group: {family: neptune1}
neptune_subnet_group: {subnetIds: ["${subnet.id}"]}
network_interface: {subnetId: "${subnet.id}"}
pipes_pipe: {roleArn: "${iam_role.arn}", source: "arn:aws:kinesis:us-east-1:123456789012:stream/data", target: "${sns_topic.arn}"}
rds_cluster: {clusterIdentifier: cluster, engine: aurora-mysql, masterUsername: admin, masterPassword: correct-horse, skipFinalSnapshot: true}
rds_cluster_parameter_group: {family: aurora-mysql8.0}
redshift_parameter_group: {family: redshift-1.0}
redshift_subnet_group: {subnetIds: ["${subnet.id}"]}
resourcegroups_group: {resourceQuery: {query: '{"ResourceTypeFilters":["AWS::EC2::Instance"],"TagFilters":[{"Key":"a","Values":["b"]}]}'}}
route_table: {vpcId: "${vpc.id}"}
sagemaker_model_package_group: {modelPackageGroupName: packages}
sagemaker_notebook_instance: {instanceType: ml.t2.medium, roleArn: "${iam_role.arn}"}
scheduler_schedule_group: {}
secretsmanager_secret: {}
security_group: {vpcId: "${vpc.id}"}
servicecatalog_portfolio: {providerName: team}
sesv2_dedicated_ip_pool: {poolName: pool}
sfn_activity: {}
signer_signing_profile: {name: profile, platformId: AWSLambda-SHA384-ECDSA}
sns_topic: {}
sqs_queue: {}
ssm_document: {documentType: Command, content: '{"schemaVersion":"2.2","description":"d","mainSteps":[{"action":"aws:runShellScript","name":"a","inputs":{"runCommand":["true"]}}]}'}
ssm_parameter: {name: /a/b, type: String, value: v}
subnet: {vpcId: "${vpc.id}", cidrBlock: 10.0.1.0/24, availabilityZone: us-east-1a}
vpc: {cidrBlock: 10.0.0.0/16}
vpc_peering_connection: {vpcId: "${vpc.id}", peerVpcId: "${vpc.id}"}
vpclattice_service: {}
vpclattice_service_network: {}
vpn_connection: {customerGatewayId: "${customer_gateway.id}", transitGatewayId: "${ec2_transit_gateway.id}", type: ipsec.1}

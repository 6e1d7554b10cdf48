package listers

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/catalog"
)

var (
	inAWS   = Scope{Partition: "aws", Region: "eu-west-1", Account: "111122223333"}
	inAzure = Scope{Account: "sub"}
	inGCP   = Scope{Account: "shop", Region: "us-east1", Zone: "us-east1-b"}
	scopes  = map[string]Scope{
		"aws": inAWS, "aws-native": inAWS, "azure": inAzure, "azure-native": inAzure, "gcp": inGCP, "kubernetes": {Namespace: "team"},
	}
)

const (
	here  = ":eu-west-1:111122223333:"
	group = "/subscriptions/sub/resourceGroups/rg"
)

func TestKnownIDs(t *testing.T) {
	for _, c := range []struct{ pkg, native, ref, want string }{
		{"aws", "aws_sns_topic", "arn:aws:sns" + here + "news", "arn:aws:sns" + here + "news"},
		{"aws", "aws_sns_topic", "arn:aws:sns" + here + "news:a-subscription", ""},
		{"aws", "aws_sns_topic", "arn:aws:sqs" + here + "news", ""},
		{"aws", "aws_sqs_queue", "arn:aws:sqs" + here + "jobs.fifo", "https://sqs.eu-west-1.amazonaws.com/111122223333/jobs.fifo"},
		{"aws", "aws_vpc", "arn:aws:ec2" + here + "vpc/vpc-1", "vpc-1"},
		{"aws", "aws_vpc", "arn:aws:ec2" + here + "vpc-endpoint/vpce-1", ""},
		{"aws", "aws_vpc", "arn:aws:ec2:us-west-2:111122223333:vpc/vpc-1", "vpc-1@us-west-2"},
		{"aws", "aws_instance", "arn:aws:ec2" + here + "volume/vol-1", ""},
		{"aws", "aws_s3_bucket", "arn:aws:s3:::my.site", "my.site"},
		{"aws", "aws_s3_bucket", "arn:aws:s3" + here + "accesspoint/door", ""},
		{"aws", "aws_cloudwatch_log_group", "arn:aws:logs" + here + "log-group:/aws/lambda/f", "/aws/lambda/f"},
		{"aws", "aws_cloudwatch_log_group", "arn:aws:logs" + here + "log-group:/aws/lambda/f:*", "/aws/lambda/f"},
		{"aws", "aws_ssm_parameter", "arn:aws:ssm" + here + "parameter/a/b", "/a/b"},
		{"aws", "aws_ssm_parameter", "arn:aws:ssm" + here + "parameter/a", "a /a"},
		{"aws", "aws_iam_role", "arn:aws:iam::111122223333:role/team/ci/deploy", "deploy"},
		{"aws", "aws_iam_role", "arn:aws:iam::111122223333:role/deploy", "deploy"},
		{"aws", "aws_route53_zone", "arn:aws:route53:::hostedzone/Z1", "Z1"},
		{"aws", "aws_cloudwatch_event_rule", "arn:aws:events" + here + "rule/bus/tick", "bus/tick"},
		{"aws", "aws_cloudwatch_event_rule", "arn:aws:events" + here + "rule/tick", "tick"},
		{"aws", "aws_eks_addon", "arn:aws:eks" + here + "addon/main/kube-proxy/74c9", "main:kube-proxy"},
		{"aws", "aws_elb", "arn:aws:elasticloadbalancing" + here + "loadbalancer/app/web/50dc", ""},
		{"aws", "aws_lb", "arn:aws:elasticloadbalancing" + here + "loadbalancer/classic", ""},
		{"aws", "aws_wafv2_web_acl", "arn:aws:wafv2" + here + "regional/webacl/acl/fddc", "fddc/acl/REGIONAL"},
		{"aws", "aws_appconfig_environment", "arn:aws:appconfig" + here + "application/app1/environment/env1", "env1:app1"},
		{"aws", "aws_connect_quick_connect", "arn:aws:connect" + here + "instance/i1/transfer-destination/q1", "i1:q1"},
		{"aws", "aws_appmesh_virtual_node", "arn:aws:appmesh" + here + "mesh/m/virtualNode/n", "m/n"},
		{"aws-native", "AWS::AppConfig::Environment", "arn:aws:appconfig" + here + "application/app1/environment/env1", "app1|env1"},
		{"aws-native", "AWS::WAFv2::WebACL", "arn:aws:wafv2" + here + "regional/webacl/acl/fddc", "acl|fddc|REGIONAL"},
		{"aws-native", "AWS::ApiGateway::Stage", "arn:aws:apigateway:eu-west-1::/restapis/a1/stages/prod", "a1|prod"},
		{"aws-native", "AWS::SQS::Queue", "arn:aws-cn:sqs:cn-north-1:1:jobs", "https://sqs.cn-north-1.amazonaws.com.cn/1/jobs"},
		{"azure", "azurerm_resource_group", "/subscriptions/sub/resourcegroups/rg", group},
		{"azure", "azurerm_resource_group", group + "/providers/Microsoft.Web/sites/web", ""},
		{"azure", "azurerm_service_plan", group + "/providers/microsoft.web/serverfarms/Plan", group + "/providers/Microsoft.Web/serverFarms/Plan"},
		{"azure", "azurerm_mssql_server", group + "/providers/Microsoft.Sql/servers/s/databases/d", ""},
		{"azure", "azurerm_mssql_database", group + "/providers/Microsoft.Sql/servers/s/databases/d", group + "/providers/Microsoft.Sql/servers/s/databases/d"},
		{"azure-native", "azure-native:containerservice/v20240101:ManagedCluster", group + "/providers/Microsoft.Network/loadBalancers/kubernetes", ""},
		{"gcp", "google_storage_bucket", "//storage.googleapis.com/assets", "assets"},
		{"gcp", "google_pubsub_topic", "//pubsub.googleapis.com/projects/shop/topics/news", "projects/shop/topics/news"},
		{"gcp", "google_compute_instance", "//compute.googleapis.com/projects/shop/zones/z/disks/boot", ""},
		{"gcp", "google_container_cluster", "//container.googleapis.com/projects/shop/zones/z/clusters/c", "projects/shop/locations/z/clusters/c"},
		{"kubernetes", "kubernetes:autoscaling/v1:HorizontalPodAutoscaler", "autoscaling/v2:HorizontalPodAutoscaler team/web", "team/web"},
		{"kubernetes", "kubernetes:rbac.authorization.k8s.io/v1:ClusterRole", "rbac.authorization.k8s.io/v1:ClusterRole a:b c", "a:b c"},
		{"kubernetes", "kubernetes:core/v1:Service", "serving.knative.dev/v1:Service team/web", ""},
		{"kubernetes", "kubernetes:core/v1:ServicePatch", "core/v1:Service team/web", ""},
		{"random", "random_pet", "anything", ""},
	} {
		ids := Type{c.pkg, c.native}.ReadingsOf(Object{Ref: c.ref}, nil, scopes[c.pkg]).IDs
		assert.Equal(t, c.want, strings.Join(ids, " "), "%s from %s", c.native, c.ref)
	}
}

// inputs reads "name=a metadata.name=b".
func inputs(pairs string) Input {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return func(path ...string) string { return values[strings.Join(path, ".")] }
}

func TestIDFor(t *testing.T) {
	for _, c := range []struct{ pkg, native, inputs, want string }{
		{"aws", "aws_sns_topic", "name=news", "arn:aws:sns" + here + "news"},
		{"aws", "aws_sns_topic", "name=news region=eu-west-1", "arn:aws:sns" + here + "news"},
		{"aws", "aws_sns_topic", "name=news region=us-west-2", "arn:aws:sns:us-west-2:111122223333:news@us-west-2"},
		{"aws", "aws_sns_topic", "namePrefix=news", ""},
		{"aws", "aws_sqs_queue", "name=jobs", "https://sqs.eu-west-1.amazonaws.com/111122223333/jobs"},
		{"aws", "aws_ssm_parameter", "name=/a/b", "/a/b"},
		{"aws", "aws_iam_policy", "name=read", "arn:aws:iam::111122223333:policy/read"},
		{"aws", "aws_iam_policy", "name=read path=/team/", "arn:aws:iam::111122223333:policy/team/read"},
		{"aws", "aws_lambda_function", "name=f", "f"},
		{"aws", "aws_lambda_function", "functionName=f", "f"},
		{"aws", "aws_cloudwatch_event_rule", "name=tick eventBusName=default", "tick"},
		{"aws", "aws_cloudwatch_event_rule", "name=tick eventBusName=bus", "bus/tick"},
		{"aws", "aws_ecs_service", "name=web cluster=arn:aws:ecs" + here + "cluster/main", "main/web"},
		{"aws", "aws_key_pair", "keyName=k", "k"},
		{"aws", "aws_vpc", "name=x ID=x", ""},
		{"aws", "aws_secretsmanager_secret", "name=x", ""},
		{"aws-native", "AWS::SNS::Topic", "topicName=news", "arn:aws:sns" + here + "news"},
		{"aws-native", "AWS::Events::Rule", "name=tick eventBusName=arn:aws:events" + here + "event-bus/bus", "arn:aws:events" + here + "rule/bus/tick"},
		{"aws-native", "AWS::Logs::LogGroup", "logGroupName=x", "x"},
		{"azure", "azurerm_resource_group", "name=rg", group},
		{"azure", "azurerm_key_vault", "name=v resourceGroupName=rg", group + "/providers/Microsoft.KeyVault/vaults/v"},
		{"azure", "azurerm_key_vault", "name=v", ""},
		{"azure", "azurerm_mssql_database", "name=d resourceGroupName=rg", ""},
		{"azure", "azurerm_mssql_database", "name=d serverId=/s", "/s/databases/d"},
		{"azure", "azurerm_dns_a_record", "name=www zoneName=z resourceGroupName=rg", group + "/providers/Microsoft.Network/dnsZones/z/A/www"},
		{"aws", "aws_s3_bucket_policy", "bucket=b", "b"},
		{"aws", "aws_iam_role_policy_attachment", "role=r policyArn=arn:aws:iam::1:policy/p", "r/arn:aws:iam::1:policy/p"},
		{"gcp", "google_alloydb_instance", "instanceId=i cluster=projects/p/locations/l/clusters/c", "projects/p/locations/l/clusters/c/instances/i"},
		{"azure-native", "azure-native:resources:ResourceGroup", "resourceGroupName=rg", group},
		{"azure-native", "azure-native:storage/v20230101:StorageAccount", "accountName=a resourceGroupName=rg", group + "/providers/Microsoft.Storage/storageAccounts/a"},
		{"gcp", "google_storage_bucket", "name=assets", "assets"},
		{"gcp", "google_pubsub_topic", "name=projects/other/topics/news project=other", "projects/other/topics/news"},
		{"gcp", "google_compute_instance", "name=vm", "projects/shop/zones/us-east1-b/instances/vm"},
		{"gcp", "google_cloud_run_v2_service", "name=web", ""},
		{"gcp", "google_kms_crypto_key", "name=k location=us", ""},
		{"kubernetes", "kubernetes:core/v1:ConfigMap", "metadata.name=a", "team/a"},
		{"kubernetes", "kubernetes:core/v1:ConfigMap", "metadata.name=a metadata.namespace=b", "b/a"},
		{"kubernetes", "kubernetes:core/v1:ConfigMap", "metadata.generateName=a", ""},
		{"kubernetes", "kubernetes:core/v1:Namespace", "metadata.name=a metadata.namespace=b", "a"},
		{"kubernetes", "kubernetes:longhorn.io/v1:Node", "metadata.name=a metadata.namespace=b", "b/a"},
		{"kubernetes", "kubernetes:cert-manager.io/v1:ClusterIssuer", "metadata.name=a", "a"},
		{"kubernetes", "kubernetes:helm.sh/v3:Release", "metadata.name=a", ""},
	} {
		assert.Equal(t, c.want, Type{c.pkg, c.native}.IDFor(inputs(c.inputs), scopes[c.pkg]), "%s with %s", c.native, c.inputs)
	}
}

func TestNoIDWithoutTheAccountThatItHolds(t *testing.T) {
	for _, kind := range []Type{{"aws", "aws_sqs_queue"}, {"aws", "aws_sns_topic"}, {"azure", "azurerm_resource_group"}, {"gcp", "google_pubsub_topic"}} {
		assert.Empty(t, kind.IDFor(inputs("name=a"), Scope{Partition: "aws", Region: "eu-west-1"}), kind.Native)
	}
}

func TestWhatFindsAType(t *testing.T) {
	type ways struct{ listed, apart, byName bool }
	for kind, want := range map[Type]ways{
		{"aws", "aws_vpc"}:                                  {listed: true},
		{"aws", "aws_sns_topic"}:                            {listed: true, byName: true},
		{"aws", "aws_iam_role"}:                             {listed: true, apart: true, byName: true},
		{"aws", "aws_route53_zone"}:                         {listed: true, apart: true},
		{"aws", "aws_route53_resolver_rule"}:                {listed: true},
		{"aws", "aws_db_proxy"}:                             {byName: true},
		{"aws", "aws_new_thing"}:                            {},
		{"aws-native", "AWS::IAM::Role"}:                    {listed: true, apart: true, byName: true},
		{"azure", "azurerm_mssql_database"}:                 {listed: true, byName: true},
		{"azure-native", "azure-native:new:Thing"}:          {},
		{"gcp", "google_dns_managed_zone"}:                  {byName: true},
		{"gcp", "google_kms_crypto_key"}:                    {listed: true},
		{"kubernetes", "kubernetes:core/v1:Event"}:          {byName: true},
		{"kubernetes", "kubernetes:core/v1:PodList"}:        {},
		{"kubernetes", "kubernetes:acme.io/v1:AccessList"}:  {listed: true, byName: true},
		{"kubernetes", "kubernetes:apps/v1:DaemonSetPatch"}: {},
	} {
		assert.Equal(t, want, ways{kind.IsListable(), kind.IsListedApart(), kind.IsReadableByName()}, kind.Native)
	}
}

func TestNativeTypes(t *testing.T) {
	assert.Equal(t, []string{"google_cloud_run_service", "google_cloud_run_v2_service"},
		NativeTypes("gcp", Object{Ref: "//run.googleapis.com/projects/shop/locations/l/services/web"}))
	assert.Empty(t, NativeTypes("gcp", Object{Ref: "//run.googleapis.com/projects/shop/locations/l/revisions/web-1"}))
	assert.Equal(t, []string{"kubernetes:core/v1:ConfigMap"},
		NativeTypes("kubernetes", Object{Ref: KubernetesKind{Version: "v1", Kind: "ConfigMap"}.Ref("team", "a")}))
}

// A slip in a form shows as an ID with a part that neither the listed name nor the inputs give.
func TestEveryListedTypeGivesAnID(t *testing.T) {
	sample := func(part catalog.Part) string {
		if part == "path" {
			return "/p/"
		}
		return "x"
	}
	anyInput := func(...string) string { return "x" }
	for pkg, prefix := range map[string]string{"aws": "aws_", "aws-native": "AWS::", "azure": "azurerm_", "azure-native": "azure-native:", "gcp": "google_"} {
		for entry := range catalog.All(prefix) {
			for _, form := range entry.Forms {
				if !entry.Listed || form.Listed == "" {
					continue
				}
				ref := form.Listed.Fill(sample)
				switch pkg {
				case "aws", "aws-native":
					ref = "arn:aws:" + strings.Replace(ref, ":", here, 1)
				case "gcp":
					ref = "//" + strings.Replace(ref, "/", ".googleapis.com/", 1)
				}
				assert.NotEmpty(t, Type{pkg, entry.Type}.ReadingsOf(Object{Ref: ref}, anyInput, scopes[pkg]).IDs, "%s from %s", entry.Type, ref)
			}
		}
	}
}

func TestGuesses(t *testing.T) {
	for _, c := range []struct{ pkg, native, ref, want string }{
		{"aws", "aws_new_thing", "arn:aws:new" + here + "thing/a", "arn:aws:new" + here + "thing/a a"},
		{"aws", "aws_new_thing", "arn:aws:new" + here + "mesh/a/node/b", "arn:aws:new" + here + "mesh/a/node/b b a/node/b a/b b/a a,b b,a a:b b:a a"},
		{"aws", "aws_new_thing", "arn:aws:new:us-west-2:1:thing/a", "arn:aws:new:us-west-2:1:thing/a@us-west-2 a@us-west-2"},
		{"aws", "aws_new_thing", "not an ARN", ""},
		{"aws-native", "AWS::New::Thing", "arn:aws:new" + here + "thing/a/b", "arn:aws:new" + here + "thing/a/b b a/b a|b b|a a"},
		{"aws", "aws_vpc", "arn:aws:ec2" + here + "vpc/vpc-1", "arn:aws:ec2" + here + "vpc/vpc-1"},
		{"azure", "azurerm_new_thing", "/subscriptions/sub/resourcegroups/rg/providers/microsoft.new/Things/A",
			"/subscriptions/sub/resourcegroups/rg/providers/microsoft.new/Things/A " + group + "/providers/Microsoft.New/things/A"},
		{"azure-native", "azure-native:new:Thing", group + "/providers/Microsoft.New/things/a", group + "/providers/Microsoft.New/things/a"},
		{"gcp", "google_new_thing", "//new.googleapis.com/projects/shop/things/a", "projects/shop/things/a"},
	} {
		guesses := Type{c.pkg, c.native}.ReadingsOf(Object{Ref: c.ref}, nil, scopes[c.pkg]).Guesses
		assert.Equal(t, c.want, strings.Join(guesses, " "), "%s from %s", c.native, c.ref)
	}
}

func TestWhyNotFindable(t *testing.T) {
	for _, c := range []struct {
		token            string
		isMarked, random bool
		want             string
	}{
		{"aws:ec2/vpc:Vpc", true, false, ""},
		{"aws:index/snsTopic:SnsTopic", true, true, ""},
		{"gcp:dns/managedZone:ManagedZone", true, false, ""},
		{"gcp:dns/managedZone:ManagedZone", true, true, "a random name"},
		{"aws:new/thing:Thing", true, false, "can only guess"},
		{"aws:s3/bucketPolicy:BucketPolicy", false, false, "--import-existing"},
		{"kubernetes:core/v1:ConfigMap", true, true, ""},
		{"random:index/randomPet:RandomPet", false, false, "no markers"},
	} {
		why := TypeOfToken(c.token).WhyNotFindable(c.isMarked, c.random)
		assert.Contains(t, why, c.want, c.token)
		assert.Equal(t, c.want == "", why == "", c.token)
	}
}

package markers

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
)

func TestKindsOfTypes(t *testing.T) {
	for native, want := range map[string]string{
		"aws_default_vpc": "ignores", "aws_vpc_peering_connection_accepter": "ignores", "aws_s3_object": "ignores",
		"AWS::CloudFormation::Stack": "ignores", "azure-native:containerservice/v20240101:ManagedCluster": "ignores",
		"azure-native:keyvault:Secret": "ignores", "azurerm_kubernetes_cluster": "ignores",
		"azurerm_resource_group_template_deployment": "resubmits", "google_dataflow_job": "resubmits",
		"aws_vpc_peering_connection": "", "azurerm_kubernetes_cluster_node_pool": "", "google_container_cluster": "", "aws_s3_bucket": "",
	} {
		described := Type{Native: native, Placement: AWSTags}.withExceptions()
		require.Equal(t, want == "ignores", described.IgnoresMarkers, native)
		require.Equal(t, want == "ignores", described.WhyNot != "", native)
		require.Equal(t, want == "resubmits", described.Placement.Resubmits, native)
	}
	service, target := Type{Native: "aws_ecs_service"}, Type{Native: "aws_appautoscaling_target"}
	require.True(t, service.ForObject("arn:aws:ecs:r:1:service/web", "").IgnoresMarkers)
	require.False(t, service.ForObject("arn:aws:ecs:r:1:service/cluster/web", "").IgnoresMarkers)
	require.True(t, target.ForObject("table/a", "").IgnoresMarkers)
	require.False(t, target.ForObject("table/a", "arn:aws:application-autoscaling:r:1:scalable-target/a").IgnoresMarkers)
}

func TestMarkersFromANeighbor(t *testing.T) {
	for token, want := range map[string]bool{
		"aws:ec2/vpcPeeringConnectionAccepter:VpcPeeringConnectionAccepter": true, "aws:ec2/vpcPeeringConnection:VpcPeeringConnection": false,
		"azure:containerservice/kubernetesCluster:KubernetesCluster": true, "azure-native:containerservice:ManagedCluster": true,
		"my:index:Accepter$aws:ec2/vpc:Vpc": false,
	} {
		tags, err := AWSTags.For(resource.URN(prefix + token + "::accepter"))
		require.NoError(t, err)
		require.Equal(t, want, tags.CameFromNeighbor(), token)
	}
}

func TestObjectsThatRemoveThemselves(t *testing.T) {
	for _, c := range []struct {
		token  tokens.Type
		inputs string
		want   bool
	}{
		{"kubernetes:batch/v1:Job", `{"spec": {"ttlSecondsAfterFinished": 0}}`, true},
		{"kubernetes:batch/v1:Job", `{"spec": {}}`, false},
		{"aws:emr/cluster:Cluster", `{}`, true},
		{"aws:index/emrCluster:EmrCluster", `{}`, true},
		{"aws:eks/cluster:Cluster", `{}`, false},
		{"azure:core/resourceDeploymentScriptAzureCli:ResourceDeploymentScriptAzureCli", `{}`, true},
		{"azure:core/resourceDeploymentScriptPowerShell:ResourceDeploymentScriptPowerShell", `{}`, true},
		{"azure-native:resources/v20230801:AzurePowerShellScript", `{}`, true},
		{"gcp:dataflow/job:Job", `{}`, true},
		{"gcp:dataproc/cluster:Cluster", `{"clusterConfig": {"lifecycleConfig": {"idleDeleteTtl": "600s"}}}`, true},
		{"gcp:dataproc/cluster:Cluster", `{"clusterConfig": {"lifecycleConfig": {"idleDeleteTtl": ""}}}`, false},
		{"gcp:bigquery/table:Table", `{"expirationTime": 1}`, true},
		{"gcp:bigquery/table:Table", `{"expirationTime": 0}`, false},
		{"gcp:index/computeInstance:ComputeInstance", `{"scheduling": [{"maxRunDuration": [{"seconds": 60}]}]}`, true},
		{"gcp:compute/instance:Instance", `{"scheduling": {"maxRunDuration": null}}`, false},
	} {
		require.Equal(t, c.want, FamilyOf(c.token).Expires(c.token, properties(t, c.inputs)), "%s %s", c.token, c.inputs)
	}
}

func TestAJobWithNoLabelsIsNotMarked(t *testing.T) {
	const job, deployment = "kubernetes:batch/v1:Job", "kubernetes:apps/v1:Deployment"
	labelled := func(labels string) string { return `{"metadata": {"labels": {` + labels + `}}}` }
	for name, c := range map[string]struct {
		token      tokens.Type
		olds, news string
		isMarked   bool
	}{
		"no labels":               {job, `{}`, `{}`, false},
		"empty labels":            {job, `{}`, labelled(``), false},
		"secret empty labels":     {job, `{}`, labelled(secretOf + `{}`), false},
		"labels of its own":       {job, `{}`, labelled(`"own": "a"`), true},
		"its last label has gone": {job, labelled(`"own": "a", ` + asMap), `{}`, false},
		"it was marked earlier":   {job, labelled(asMap), `{}`, true},
		"another kind":            {deployment, `{}`, `{}`, true},
	} {
		described := describeKubernetes(c.token).ForInputs(properties(t, c.olds), properties(t, c.news))
		require.Equal(t, c.isMarked, described.WhyNot == "", name)
	}
}

func TestMirroringMarkers(t *testing.T) {
	inputs := properties(t, `{"tagsAll": {"a": "b"}, "value": "v"}`)
	AWSTags.Mirror(inputs, properties(t, `{"tags": {"c": "d", `+asMap+`}, "tagsAll": {`+asMap+`}, "other": {`+asMap+`}}`))
	require.JSONEq(t, `{"tags": {`+asMap+`}, "tagsAll": {"a": "b", `+asMap+`}, "value": "v"}`, protojson.Format(inputs))
}

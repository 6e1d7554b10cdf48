package plugin

import (
	"maps"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These types stand for those on which a marker or a refresh would do harm.
func init() {
	kinds = append(kinds,
		kind{token: "ec2/defaultVpc:DefaultVpc", terraform: "aws_default_vpc", tags: terraformMap, upserts: true},
		kind{token: "ecs/cluster:Cluster", terraform: "aws_ecs_cluster", tags: terraformMap, reservesValues: true},

		// pulumi-aws 6 has both of these.
		kind{token: "s3/bucketV2:BucketV2", terraform: "aws_s3_bucket", tags: terraformMap, upserts: true, maxName: 63},
		kind{token: "s3/bucket:Bucket", terraform: "aws_s3_bucket_legacy", tags: terraformMap, upserts: true, maxName: 63},

		kind{token: "cloudformation/stack:Stack", terraform: "aws_cloudformation_stack", tags: terraformMap, resubmits: true},
		kind{pkg: "aws-native", token: "lambda:Function", terraform: "function", tags: terraformList, pairs: true, resubmits: true},
		kind{pkg: "azure-native", token: "web:WebApp", terraform: "web_app", tags: terraformMap, resubmits: true},

		kind{pkg: "azure", token: "containerservice/kubernetesCluster:KubernetesCluster", terraform: "azurerm_kubernetes_cluster", tags: terraformMap, tagsWhatItUses: true},
		kind{pkg: "azure", token: "network/routeTable:RouteTable", terraform: "azurerm_route_table", tags: terraformMap},
		kind{pkg: "gcp", token: "container/cluster:Cluster", terraform: "google_container_cluster", tags: terraformMap, property: "resourceLabels", nodes: "google_compute_instance"},
		kind{pkg: "gcp", token: "compute/instance:Instance", terraform: "google_compute_instance", tags: terraformMap, property: "labels"},

		// These read as gone once they have finished. A test removes the object to say that it has.
		kind{token: "emr/cluster:Cluster", terraform: "aws_emr_cluster", tags: terraformMap, serverID: true},
		kind{pkg: "gcp", token: "dataflow/job:Job", terraform: "google_dataflow_job", tags: terraformMap, property: "labels", serverID: true},
		kind{pkg: "azure-native", token: "resources:AzureCliScript", terraform: "script", tags: terraformMap},
		kind{
			pkg: "azure", token: "core/resourceDeploymentScriptAzureCli:ResourceDeploymentScriptAzureCli",
			terraform: "azurerm_resource_deployment_script_azure_cli", tags: terraformMap,
		},
	)
}

// spreadTags does what AKS and GKE do with the tags of a cluster that has just been written.
func (s *server) spreadTags(k kind, cluster simcloud.Object) error {
	if k.nodes != "" {
		return s.cloud.Put(nodeOf(k, cluster))
	}
	if !k.tagsWhatItUses {
		return nil
	}
	all, err := s.cloud.Objects()
	for _, used := range all {
		if arnOf(used) == cluster.Value {
			tags := map[string]string{}
			maps.Copy(tags, used.Tags)
			maps.Copy(tags, cluster.Tags)
			used.Tags = tags
			return s.cloud.Put(used)
		}
	}
	return err
}

func nodeOf(k kind, cluster simcloud.Object) simcloud.Object {
	return simcloud.Object{Region: cluster.Region, Kind: k.nodes, ID: cluster.ID + "-node", Tags: cluster.Tags}
}

func (s *server) removeNode(k kind, cluster simcloud.Object) error {
	if k.nodes == "" {
		return nil
	}
	return s.cloud.Remove(nodeOf(k, cluster))
}

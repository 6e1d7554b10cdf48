package main

// These types stand for those on which a marker would do harm. Their names are what matters.
func init() {
	kinds = append(kinds,
		kind{token: "ec2/defaultVpc:DefaultVpc", terraform: "aws_default_vpc", tags: terraformMap, upserts: true},
		kind{token: "emr/cluster:Cluster", terraform: "aws_emr_cluster", tags: terraformMap, serverID: true},
		kind{token: "cloudformation/stack:Stack", terraform: "aws_cloudformation_stack", tags: terraformMap},
		kind{pkg: "aws-native", token: "lambda:Function", terraform: "function", tags: terraformList, pairs: true},
		kind{pkg: "azure", token: "containerservice/kubernetesCluster:KubernetesCluster", terraform: "azurerm_kubernetes_cluster", tags: terraformMap},
		kind{pkg: "azure", token: "network/routeTable:RouteTable", terraform: "azurerm_route_table", tags: terraformMap},
	)
}

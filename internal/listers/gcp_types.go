package listers

// gcpKind relates one shape of asset name to a type. A type with several shapes takes the first that fits.
type gcpKind struct {
	// asset is the full resource name without its first "//" and without ".googleapis.com". It is empty for a type
	// that is not listed.
	asset shape
	// terraform is the type without "google_".
	terraform string
	// id is the shape of the ID to import by, or relative.
	id shape
}

// relative is the usual ID: the asset's name after its service.
const relative = "relative"

// gcpOwnLists are the types that are also listed by their own service, which does not lag as Cloud Asset Inventory does.
const gcpOwnLists = "google_pubsub_subscription google_pubsub_topic google_storage_bucket"

var gcpKinds = []gcpKind{
	{"alloydb/projects/{project}/locations/{location}/backups/{backupId}", "alloydb_backup", relative},
	{"alloydb/projects/{project}/locations/{location}/clusters/{clusterId}", "alloydb_cluster", relative},
	{"alloydb/projects/{project}/locations/{location}/clusters/{CLUSTER}/instances/{instanceId}", "alloydb_instance", relative},
	{"artifactregistry/projects/{project}/locations/{location}/repositories/{repositoryId}", "artifact_registry_repository", relative},
	{"bigquery/projects/{project}/datasets/{datasetId}", "bigquery_dataset", relative},
	{"bigquery/projects/{project}/datasets/{datasetId}/tables/{tableId}", "bigquery_table", relative},
	{"bigtable/projects/{project}/instances/{name}", "bigtable_instance", relative},
	{"certificatemanager/projects/{project}/locations/{location}/certificates/{name}", "certificate_manager_certificate", relative},
	{"certificatemanager/projects/{project}/locations/global/certificateMaps/{name}", "certificate_manager_certificate_map", relative},
	{"certificatemanager/projects/{project}/locations/{location}/dnsAuthorizations/{name}", "certificate_manager_dns_authorization", relative},
	{"clouddeploy/projects/{project}/locations/{location}/deliveryPipelines/{name}", "clouddeploy_delivery_pipeline", relative},
	{"clouddeploy/projects/{project}/locations/{location}/targets/{name}", "clouddeploy_target", relative},
	{"cloudfunctions/projects/{project}/locations/{location}/functions/{name}", "cloudfunctions2_function", relative},
	{"cloudfunctions/projects/{project}/locations/{region}/functions/{name}", "cloudfunctions_function", relative},
	{"cloudkms/projects/{project}/locations/{location}/keyRings/{RING}/cryptoKeys/{name}", "kms_crypto_key", relative},
	{"composer/projects/{project}/locations/{region}/environments/{name}", "composer_environment", relative},
	{"compute/projects/{project}/global/addresses/{name}", "compute_global_address", relative},
	{"compute/projects/{project}/global/externalVpnGateways/{name}", "compute_external_vpn_gateway", relative},
	{"compute/projects/{project}/global/forwardingRules/{name}", "compute_global_forwarding_rule", relative},
	{"compute/projects/{project}/global/images/{name}", "compute_image", relative},
	{"compute/projects/{project}/global/snapshots/{name}", "compute_snapshot", relative},
	{"compute/projects/{project}/regions/{region}/addresses/{name}", "compute_address", relative},
	{"compute/projects/{project}/regions/{region}/disks/{name}", "compute_region_disk", relative},
	{"compute/projects/{project}/regions/{region}/forwardingRules/{name}", "compute_forwarding_rule", relative},
	{"compute/projects/{project}/regions/{region}/vpnGateways/{name}", "compute_ha_vpn_gateway", relative},
	{"compute/projects/{project}/regions/{region}/vpnTunnels/{name}", "compute_vpn_tunnel", relative},
	{"compute/projects/{project}/zones/{zone}/disks/{name}", "compute_disk", relative},
	{"compute/projects/{project}/zones/{zone}/instances/{name}", "compute_instance", relative},
	{"container/projects/{project}/locations/{location}/clusters/{name}", "container_cluster", relative},
	{"container/projects/{project}/zones/{location}/clusters/{name}", "container_cluster", "projects/{project}/locations/{location}/clusters/{name}"},
	{"datafusion/projects/{project}/locations/{region}/instances/{name}", "data_fusion_instance", relative},
	{"dataplex/projects/{project}/locations/{location}/lakes/{name}", "dataplex_lake", relative},
	{"datastream/projects/{project}/locations/{location}/connectionProfiles/{connectionProfileId}", "datastream_connection_profile", relative},
	{"datastream/projects/{project}/locations/{location}/streams/{streamId}", "datastream_stream", relative},
	{"eventarc/projects/{project}/locations/{location}/triggers/{name}", "eventarc_trigger", relative},
	{"file/projects/{project}/locations/{location}/backups/{name}", "filestore_backup", relative},
	{"file/projects/{project}/locations/{location}/instances/{name}", "filestore_instance", relative},
	{"memcache/projects/{project}/locations/{region}/instances/{name}", "memcache_instance", relative},
	{"privateca/projects/{project}/locations/{location}/caPools/{name}", "privateca_ca_pool", relative},
	{"pubsub/projects/{project}/subscriptions/{name}", "pubsub_subscription", relative},
	{"pubsub/projects/{project}/topics/{name}", "pubsub_topic", relative},
	{"redis/projects/{project}/locations/{region}/instances/{name}", "redis_instance", relative},
	{"run/projects/{project}/locations/{location}/jobs/{name}", "cloud_run_v2_job", relative},
	{"run/projects/{project}/locations/{location}/services/{name}", "cloud_run_v2_service", relative},
	{"run/projects/{project}/locations/{location}/services/{name}", "cloud_run_service", "locations/{location}/namespaces/{project}/services/{name}"},
	{"secretmanager/projects/{project}/secrets/{secretId}", "secret_manager_secret", relative},
	{"spanner/projects/{project}/instances/{name}", "spanner_instance", "{project}/{name}"},
	{"storage/{name}", "storage_bucket", relative},
	// These are found only by name. Cloud Asset Inventory names them by a number, or shows other labels than the resource's,
	// or they are in no project that could be searched.
	{"", "compute_instance_template", "projects/{project}/global/instanceTemplates/{name}"},
	{"", "dns_managed_zone", "projects/{project}/managedZones/{name}"},
	{"", "project", "projects/{projectId}"},
}

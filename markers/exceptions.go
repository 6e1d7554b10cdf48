package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// This file lists the types on which a marker would do harm, or would mean nothing. A pattern matches [Type.Native],
// and has at most one "*".

// unmarkable lists the types that have tags but get no markers, grouped by the reason.
var unmarkable = []struct {
	why      string
	patterns []string
}{
	{"the type adopts an object, which others may hold too", strings.Fields(`
		aws_default_* aws_*_accepter aws_route53domains_registered_domain google_network_connectivity_group`)},
	{"the cloud copies the type's tags to other objects", strings.Fields(`
		azurerm_kubernetes_cluster azure-native:containerservice*:ManagedCluster
		google_compute_instance_template google_compute_region_instance_template
		aws_cloudformation_stack aws_cloudformation_stack_set aws_serverlessapplicationrepository_cloudformation_stack
		AWS::CloudFormation::Stack AWS::CloudFormation::StackSet`)},
	{"a new version of the object, written from outside, has no tags", strings.Fields(`
		aws_s3_object aws_s3_object_copy aws_s3_bucket_object azurerm_key_vault_secret azure-native:keyvault*:Secret`)},
	{"the type's tags select other objects", strings.Fields(`aws_inspector_resource_group`)},
	{"the type's tags take no hyphen in a key", strings.Fields(`AWS::SecurityHub::AutomationRule`)},
}

// resubmitting are the bridged types for which any update, even of the tags alone, runs something again. The other
// families work that out from their schemas.
var resubmitting = strings.Fields(`
	azurerm_*_template_deployment azurerm_virtual_machine_run_command azurerm_virtual_machine_extension
	google_dataflow_job google_dataflow_flex_template_job`)

// withExceptions applies the lists above to a type. It changes only one that would take markers according to its
// provider's schema.
func (t Type) withExceptions() Type {
	if t.WhyNot != "" {
		return t
	}
	for _, kind := range unmarkable {
		if matchesAny(t.Native, kind.patterns) {
			t.WhyNot, t.IgnoresMarkers = kind.why, true
		}
	}
	t.Placement.Resubmits = t.Placement.Resubmits || matchesAny(t.Native, resubmitting)
	return t
}

func matchesAny(text string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, suffix, isWild := strings.Cut(pattern, "*")
		rest, begins := strings.CutPrefix(text, prefix)
		return begins && (rest == "" || isWild) && strings.HasSuffix(rest, suffix)
	})
}

// ForObject adjusts the type for one existing object, given its ID and its arn output. An object that was created before
// AWS supported tags on its type cannot take markers. Those are an ECS service whose ARN has the old, short form without
// the cluster's name, and a scalable target with no ARN.
func (t Type) ForObject(id, arn string) Type {
	hasShortARN := t.Native == "aws_ecs_service" && strings.HasPrefix(id, "arn:") && strings.Count(id, "/") == 1
	hasNoARN := t.Native == "aws_appautoscaling_target" && arn == ""
	if t.WhyNot == "" && (hasShortARN || hasNoARN) {
		t.WhyNot, t.IgnoresMarkers = "the object is older than its type's tags, and takes none", true
	}
	return t
}

// CameFromNeighbor reports whether the markers name a resource whose tags the cloud copies to the objects of other
// resources: an accepter's to its requester's connection, and an AKS cluster's to its route table. plunge does not mark
// such resources, but its first release did, and their markers may have overwritten those of the neighboring object.
func (t Tags) CameFromNeighbor() bool {
	urn := t.Resource()
	return urn != "" && matchesAny(normalizedToken(urn.Type()), []string{
		"aws:*accepter", "azure:kubernetescluster", "azure:containerservicekubernetescluster", "azure-native:containerservicemanagedcluster",
	})
}

// normalizedToken returns the same text for a type's token in a provider's own SDK and in Pulumi's dynamic bridge:
// aws:emr/cluster:Cluster and aws:index/emrCluster:EmrCluster both give "aws:emrcluster". It is used where there is no
// catalog to give the native type.
func normalizedToken(token tokens.Type) string {
	pkg, rest, _ := strings.Cut(string(token), ":")
	module, name, _ := strings.Cut(rest, ":")
	if module, _, _ = strings.Cut(module, "/"); module == "index" {
		module = ""
	}
	return strings.ToLower(pkg + ":" + module + name)
}

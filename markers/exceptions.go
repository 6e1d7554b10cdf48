package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// This file lists the types on which a marker would do harm, or would mean nothing. A pattern matches [Type.Native],
// and has at most one "*".

// unmarkable are the types that have tags and get no markers, by the reason.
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

// resubmitting are the bridged types whose every update runs something again. Other families tell by rules of their own.
var resubmitting = strings.Fields(`
	azurerm_*_template_deployment azurerm_virtual_machine_run_command azurerm_virtual_machine_extension
	google_dataflow_job google_dataflow_flex_template_job`)

// withExceptions applies the lists above to a type that its provider's description would have marked.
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

// ForObject describes the type for one object, which may date from before AWS gave the type tags.
func (t Type) ForObject(id, arn string) Type {
	hasShortARN := t.Native == "aws_ecs_service" && strings.HasPrefix(id, "arn:") && strings.Count(id, "/") == 1
	hasNoARN := t.Native == "aws_appautoscaling_target" && arn == ""
	if t.WhyNot == "" && (hasShortARN || hasNoARN) {
		t.WhyNot, t.IgnoresMarkers = "the object is older than its type's tags, and takes none", true
	}
	return t
}

// CameFromNeighbor reports whether the markers name a resource whose tags land on the objects of other resources:
// an accepter's on its requester's connection, and an AKS cluster's on its route table. Such resources are no longer
// marked, but those that were have written over the markers of their neighbors.
func (t Tags) CameFromNeighbor() bool {
	urn := t.Resource()
	return urn != "" && matchesAny(normalizedToken(urn.Type()), []string{
		"aws:*accepter", "azure:kubernetescluster", "azure:containerservicekubernetescluster", "azure-native:containerservicemanagedcluster",
	})
}

// normalizedToken spells a token the same for a provider's own SDK and for Pulumi's dynamic bridge, where no catalog is at
// hand to give the native type: aws:emr/cluster:Cluster and aws:index/emrCluster:EmrCluster are both "aws:emrcluster".
func normalizedToken(token tokens.Type) string {
	pkg, rest, _ := strings.Cut(string(token), ":")
	module, name, _ := strings.Cut(rest, ":")
	if module, _, _ = strings.Cut(module, "/"); module == "index" {
		module = ""
	}
	return strings.ToLower(pkg + ":" + module + name)
}

package listers

import (
	"strings"
	"sync"
)

// Type is a resource type. Its methods say how an object of the type can be found: in a listing, by an ID that follows
// from its inputs, in both ways or in neither.
type Type struct {
	// Package is as in [Request].
	Package string
	// Native is the Terraform type for aws, azure and gcp; the CloudFormation type for aws-native;
	// and Pulumi's token for azure-native and kubernetes.
	Native string
}

// Input returns a resource's string input, by Pulumi's names for its path, or "" if it is absent or unknown.
// The inputs are those that the provider's Check returned.
type Input func(path ...string) string

// rules map between one type's inputs, its IDs and its cloud's names for its objects. Each method backs the exported
// one of [Type] that has the same name.
type rules interface {
	listed() bool
	idsOf(ref string, scope Scope) []string
	readByName() bool
	idFor(input Input, scope Scope) string
}

// knownRules caches the rules of each [Type], so that the tables are searched once for each type and not for each
// resource.
var knownRules sync.Map

func (t Type) rules() rules {
	known, ok := knownRules.Load(t)
	if !ok {
		known = t.findRules()
		knownRules.Store(t, known)
	}
	return known.(rules)
}

func (t Type) findRules() rules {
	switch t.Package {
	case "aws":
		return awsTerraformRules(t.Native)
	case "aws-native":
		return awsNativeRules(t.Native)
	case "azure":
		return azureTerraformRules(t.Native)
	case "azure-native":
		return azureNativeRules(t.Native)
	case "gcp":
		return gcpRulesOf(t.Native)
	case "kubernetes":
		return kubernetesRulesOf(t.Native)
	}
	return noRules{}
}

// IsListable reports whether the lister covers the type. A listing with no gap then has all its marked objects, once the
// cloud's index has caught up.
func (t Type) IsListable() bool { return t.rules().listed() }

// IsListedApart reports whether listing the type takes calls of its own, besides the one search that serves most types.
// They are made only if it is in [Request.Types].
func (t Type) IsListedApart() bool {
	return t.AWSGlobalKind() != "" || t.Package == "gcp" && hasWord(gcpOwnLists, t.Native)
}

// Costly reports whether listing the type takes a call for each such object in the account, marked or not. Such a
// type is worth asking for only when nothing else can find the object.
func (t Type) Costly() bool {
	kind := t.AWSGlobalKind()
	return strings.HasPrefix(kind, "iam:") && kind != "iam:role" && kind != "iam:user"
}

// IDsOf returns the IDs by which the provider may read a listed object, the likeliest first.
// It returns none if the object is certainly not of the type. For an AWS, Azure or Google Cloud type that is not
// [Type.IsListable], the IDs are only guesses from the object's name.
//
// They are IDs to import by. The provider's Read may answer with another, which is the one that a state holds.
func (t Type) IDsOf(object Object, scope Scope) []string { return t.rules().idsOf(object.Ref, scope) }

// IsReadableByName reports whether the type's IDs follow from its inputs, so that [Type.IDFor] can give them.
func (t Type) IsReadableByName() bool { return t.rules().readByName() }

// IDFor returns the ID, in the sense of [Type.IDsOf], of what a create with those inputs would make,
// or "" if it cannot be told beforehand.
func (t Type) IDFor(input Input, scope Scope) string { return t.rules().idFor(input, scope) }

// NativeTypes returns the types that a listed object may have, each as in [Type.Native]. It is for Google Cloud and
// Kubernetes, whose labels hold only a digest of the URN and so do not name the type. For other packages it returns none.
func NativeTypes(pkg string, object Object) []string {
	switch pkg {
	case "gcp":
		return gcpTypesOf(object.Ref)
	case "kubernetes":
		return kubernetesTypesOf(object.Ref)
	}
	return nil
}

// noRules are the rules of a type whose objects can be found neither in a listing nor by name.
type noRules struct{}

func (noRules) listed() bool                 { return false }
func (noRules) idsOf(string, Scope) []string { return nil }
func (noRules) readByName() bool             { return false }
func (noRules) idFor(Input, Scope) string    { return "" }

// upsertingTypes are the Terraform types whose create succeeds on a name that is taken.
const upsertingTypes = `aws_sns_topic aws_sqs_queue aws_s3_bucket aws_s3_object aws_s3_bucket_object aws_ssm_parameter aws_ecs_cluster
	aws_cloudwatch_metric_alarm aws_cloudwatch_composite_alarm aws_cloudwatch_metric_stream aws_cloudwatch_event_rule
	aws_sfn_state_machine aws_sfn_activity aws_elb aws_glue_job aws_glue_trigger`

// Upserts reports whether a create of the type may take over an existing object of the same name. The cloud cannot
// then be relied on to refuse a name that someone else is using.
func (t Type) Upserts() bool {
	return t.Package == "kubernetes" || t.Package == "azure-native" || hasWord(upsertingTypes, t.Native)
}

package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// expiring lists the types whose objects remove themselves, or read as gone, once they have done their work. The
// patterns are matched against [normalizedToken]. If inputs are listed, only an object that sets one of them expires.
var expiring = []struct{ patterns, inputs string }{
	{patterns: "kubernetes:batchjob", inputs: "spec.ttlSecondsAfterFinished"},
	{patterns: "aws:emrcluster"},
	{patterns: "azure:*resourcedeploymentscriptazurecli azure:*resourcedeploymentscriptazurepowershell azure:coreresourcedeploymentscriptpowershell"},
	{patterns: "azure-native:resourcesazurecliscript azure-native:resourcesazurepowershellscript azure-native:resourcesdeploymentscript"},
	{patterns: "gcp:dataflowjob gcp:dataflowflextemplatejob"},
	{patterns: "gcp:dataproccluster", inputs: "clusterConfig.lifecycleConfig.idleDeleteTtl clusterConfig.lifecycleConfig.autoDeleteTime"},
	{patterns: "gcp:bigquerytable", inputs: "expirationTime"},
	{patterns: "gcp:computeinstance gcp:computeinstancefromtemplate", inputs: "scheduling.maxRunDuration scheduling.terminationTime"},
}

// Expires reports whether an object with those inputs removes itself when it has done its work. If such an object is
// gone, that is not drift, and to create it again would run the work again.
func (f *Family) Expires(resourceType tokens.Type, inputs *structpb.Struct) bool {
	// A refresh may store the zero value of an input that the program never set.
	isSet := func(path string) bool {
		return slices.ContainsFunc(props.Settings(inputs, path), func(value *structpb.Value) bool {
			live := value.AsInterface()
			// Zero counts as set only in Kubernetes, the one ByToken family. It removes a Job with a time to live of zero
			// as soon as the Job finishes.
			return live != "" && (live != 0.0 || f.Source == ByToken)
		})
	}
	for _, kind := range expiring {
		if matchesAny(normalizedToken(resourceType), strings.Fields(kind.patterns)) {
			return kind.inputs == "" || slices.ContainsFunc(strings.Fields(kind.inputs), isSet)
		}
	}
	return false
}

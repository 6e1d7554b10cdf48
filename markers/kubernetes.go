package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

var kubernetesLabels = Placement{Property: "metadata.labels", Digests: true}

// No schema has the custom resources, and every object has labels.
var _ = register(&Family{
	Package: "kubernetes", Source: ByToken, Usual: kubernetesLabels, byToken: describeKubernetes,
	expires: func(token tokens.Type, inputs *structpb.Struct) bool {
		return token == "kubernetes:batch/v1:Job" && !props.IsAbsent(props.At(inputs, "spec.ttlSecondsAfterFinished"))
	},
	resume: resumeFieldManager,
})

// resumeFieldManager has the provider go on as the manager that wrote the markers. Under a new name,
// its server-side apply would conflict with the old one over each field that it changes.
func resumeFieldManager(outputs *structpb.Struct) {
	for _, item := range props.At(outputs, "metadata.managedFields").GetListValue().GetValues() {
		entry := props.Object(item)
		if props.Text(entry, "operation") == "Apply" && props.At(entry, "fieldsV1.f:metadata.f:labels.f:"+URNKey) != nil {
			outputs.Fields["__fieldManager"] = structpb.NewStringValue(props.Text(entry, "manager"))
		}
	}
}

// requests are kinds that the server answers and does not store.
var requests = strings.Fields(`Binding TokenRequest TokenReview LocalSubjectAccessReview SelfSubjectAccessReview
	SelfSubjectReview SelfSubjectRulesReview SubjectAccessReview`)

func describeKubernetes(token tokens.Type) Type {
	module, kind, _ := strings.Cut(strings.TrimPrefix(string(token), "kubernetes:"), ":")
	group, _, _ := strings.Cut(module, "/")
	builtIn := !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
	described := Type{Native: string(token)}
	switch {
	case slices.Contains([]string{"helm.sh", "yaml", "kustomize"}, group):
		described.WhyNot = "a Helm, YAML or Kustomize resource has no labels of its own"
	case strings.HasSuffix(kind, "Patch"):
		described.WhyNot = "a Patch resource holds some fields of another's object"
	case builtIn && (group == "meta" || strings.HasSuffix(kind, "List") || slices.Contains(requests, kind)):
		described.WhyNot = "the type is not a stored object"
	default:
		described.Placement, described.Name.Path = kubernetesLabels, "metadata.name"
	}
	return described
}

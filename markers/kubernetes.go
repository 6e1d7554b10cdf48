package markers

import (
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

var kubernetesLabels = Placement{Property: "metadata.labels", Digests: true}

// Kubernetes types are described by their tokens, since no schema lists the custom resources, and every stored object
// has labels.
var _ = register(&Family{
	Package: "kubernetes", Source: ByToken, Usual: kubernetesLabels, byToken: describeKubernetes,
	resume: resumeFieldManager, keepLive: keepManagedFields,
	// A server-side apply fails on a label that another field manager owns, unless it is forced. Forcing is safe in an
	// update of the markers alone: all else that it applies is the live values, so no other field is taken from its
	// manager.
	retagEnvironment: []string{"PULUMI_K8S_ENABLE_PATCH_FORCE=true"},
})

// inheritingLabels are the kinds that get the labels of their pod template if they have none at all. Those cannot be
// copied in beside the markers, since the API server adds to a Job's template labels such as controller-uid.
var inheritingLabels = strings.Fields(`kubernetes:batch/v1:Job kubernetes:core/v1:ReplicationController`)

// ForInputs adjusts the type for one resource, given its old and new inputs. A Job or a ReplicationController with no
// labels gets no markers, since they would keep it from inheriting its pod template's labels.
func (t Type) ForInputs(olds, news *structpb.Struct) Type {
	if t.WhyNot != "" || !slices.Contains(inheritingLabels, t.Native) {
		return t
	}
	had, labels := props.At(olds, t.Placement.Property), props.At(news, t.Placement.Property)
	// An object that has been marked without labels of its own stays as it is.
	hadOnlyMarkers := len(markersIn(had)) > 0 && len(otherTagsIn(had)) == 0
	if (props.IsAbsent(labels) || props.IsEmpty(labels)) && !hadOnlyMarkers {
		t.WhyNot = "it has no labels, and with markers it would not get those of its pod template"
	}
	return t
}

// resumeFieldManager sets the provider's field manager to the one that wrote the markers. Under a new name, its
// server-side apply would conflict with the old manager over each field that it changes.
func resumeFieldManager(outputs *structpb.Struct) {
	for _, item := range props.At(outputs, "metadata.managedFields").GetListValue().GetValues() {
		entry := props.Object(item)
		if props.Text(entry, "operation") == "Apply" && props.At(entry, "fieldsV1.f:metadata.f:labels.f:"+URNKey) != nil {
			outputs.Fields["__fieldManager"] = structpb.NewStringValue(props.Text(entry, "manager"))
		}
	}
}

// absorbedManagers are the prefixes of the field managers whose fields the provider takes over before it applies.
var absorbedManagers = []string{"kubectl", "before-first-apply", "pulumi-resource-kubernetes"}

// keepManagedFields copies into inputs each live field that the provider manages or is about to take over. A
// server-side apply would remove those that it leaves out.
func keepManagedFields(inputs, outputs *structpb.Struct) {
	for _, item := range props.At(outputs, "metadata.managedFields").GetListValue().GetValues() {
		entry := props.Object(item)
		manager := props.Text(entry, "manager")
		own := manager == props.Text(outputs, "__fieldManager") || strings.HasPrefix(manager, "pulumi-kubernetes") && props.Text(entry, "operation") == "Update"
		if props.Text(entry, "subresource") != "status" && (own || hasAnyPrefix(manager, absorbedManagers...)) {
			copyFields(inputs, outputs, props.Object(props.At(entry, "fieldsV1")))
		}
	}
}

// copyFields copies the fields that a Kubernetes FieldsV1 set names. A list is copied whole, since the set names its
// items by their keys.
func copyFields(to, from, set *structpb.Struct) {
	for member, inner := range set.GetFields() {
		name, isField := strings.CutPrefix(member, "f:")
		value := from.GetFields()[name]
		if !isField || value == nil {
			continue
		}
		if to.Fields == nil {
			to.Fields = map[string]*structpb.Value{}
		}
		if props.Object(value) == nil || len(props.Object(inner).GetFields()) == 0 {
			to.Fields[name] = proto.CloneOf(value)
			continue
		}
		if props.Object(to.Fields[name]) == nil {
			to.Fields[name] = structpb.NewStructValue(&structpb.Struct{})
		}
		copyFields(props.Object(to.Fields[name]), props.Object(value), props.Object(inner))
	}
}

// requestOnlyKinds are kinds that the server answers and does not store.
var requestOnlyKinds = strings.Fields(`Binding TokenRequest TokenReview LocalSubjectAccessReview SelfSubjectAccessReview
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
	case builtIn && (group == "meta" || strings.HasSuffix(kind, "List") || slices.Contains(requestOnlyKinds, kind)):
		described.WhyNot = "the type is not a stored object"
	default:
		described.Placement, described.Name.Path = kubernetesLabels, "metadata.name"
		// An operator may copy a custom resource's labels to its pods, and so restart them.
		described.Placement.Resubmits = !builtIn
	}
	return described
}

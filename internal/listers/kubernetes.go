package listers

import (
	"cmp"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// KubernetesKind is a kind at one version. The core group is "".
type KubernetesKind struct{ Group, Version, Kind string }

// KubernetesKindOf returns the kind that Pulumi's token names, if it names one.
func KubernetesKindOf(token string) (KubernetesKind, bool) {
	values, ok := catalog.Shape("kubernetes:{group}/{version}:{kind}").Match(token)
	if values["group"] == "core" {
		values["group"] = ""
	}
	return KubernetesKind{values["group"], values["version"], values["kind"]}, ok
}

// Token returns Pulumi's token for the kind.
func (k KubernetesKind) Token() string {
	return "kubernetes:" + cmp.Or(k.Group, "core") + "/" + k.Version + ":" + k.Kind
}

// Ref returns the [Object.Ref] of an object, such as "apps/v1:Deployment default/web".
func (k KubernetesKind) Ref(namespace, name string) string {
	return strings.TrimPrefix(k.Token(), "kubernetes:") + " " + kubernetesID(namespace, name)
}

func kubernetesID(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

func splitKubernetesRef(ref string) (kind KubernetesKind, id string, ok bool) {
	token, id, _ := strings.Cut(ref, " ")
	kind, ok = KubernetesKindOf("kubernetes:" + token)
	return kind, id, ok && id != ""
}

func kubernetesTypesOf(ref string) []string {
	if kind, _, ok := splitKubernetesRef(ref); ok {
		return []string{kind.Token()}
	}
	return nil
}

type kubernetesRules KubernetesKind

// kubernetesRulesOf returns no rules for a type that is not one whole object, such as a patch, a list or a Helm chart.
func kubernetesRulesOf(token string) rules {
	kind, ok := KubernetesKindOf(token)
	r := kubernetesRules(kind)
	if !ok || hasWord(notObjectGroups, r.Group) || strings.HasSuffix(r.Kind, "Patch") || r.builtIn() && strings.HasSuffix(r.Kind, "List") {
		return noRules{}
	}
	return r
}

func (r kubernetesRules) builtIn() bool { return r.Group == "" || hasWord(builtInGroups, r.Group) }

func (r kubernetesRules) listed() bool { return !r.builtIn() || !hasWord(unlistedKinds, r.Kind) }

// readingsOf ignores the API version, since a cluster serves the same object at every version.
func (r kubernetesRules) readingsOf(ref string, _ Input, _ Scope) Readings {
	if kind, id, ok := splitKubernetesRef(ref); ok && kind.Group == r.Group && kind.Kind == r.Kind {
		return Readings{IDs: []string{id}}
	}
	return Readings{}
}

func (r kubernetesRules) readByName() bool { return true }

func (r kubernetesRules) idFor(input Input, scope Scope) string {
	namespace, name := input("metadata", "namespace"), input("metadata", "name")
	switch {
	case name == "":
		return ""
	case !r.builtIn():
		// For a custom resource, the provider's Check has filled in the namespace if the kind has one.
		return kubernetesID(namespace, name)
	case hasWord(clusterScopedKinds, r.Kind):
		return name
	}
	return kubernetesID(cmp.Or(namespace, scope.Namespace, "default"), name)
}

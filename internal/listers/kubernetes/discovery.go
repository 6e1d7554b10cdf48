package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// kind is a kind to list, at the cluster's preferred version for it.
type kind struct {
	listers.KubernetesKind
	resource   schema.GroupVersionResource
	namespaced bool
	// tokens are Pulumi's type tokens for the kind, one for each version.
	tokens []string
}

// discover asks the cluster which kinds it serves. It avoids client-go's discovery package, which would link every
// built-in type into the binary.
//
// wanted has the type tokens that the caller cares about. It does not limit the kinds that are returned, only the failures
// that are reported: an API group that does not answer is a gap just for the wanted types in it, since many clusters have a
// broken group for metrics. A failure of the core group is an error.
func discover(ctx context.Context, api rest.Interface, wanted []string, found *survey.Survey) ([]kind, error) {
	var groups metav1.APIGroupList
	if err := get(ctx, api, "/apis", &groups); err != nil {
		return nil, err
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		for _, version := range group.Versions { // The preferred one is first.
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	served := make([]metav1.APIResourceList, len(versions))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, version := range versions {
		calls.Go(func() error {
			if version.Group == "" {
				return get(ctx, api, "/api/v1", &served[i])
			}
			if err := get(ctx, api, "/apis/"+version.String(), &served[i]); err != nil {
				if types := inGroup(wanted, version.Group); len(types) > 0 {
					found.AddError(fmt.Errorf("ask the cluster for the kinds of %s: %w", version, err), types...)
				}
			}
			return ctx.Err()
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	return kindsOf(versions, served), nil
}

func get(ctx context.Context, api rest.Interface, path string, reply any) error {
	result := api.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx)
	body, _ := result.Raw()
	if err := result.Error(); err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

func inGroup(tokens []string, group string) []string {
	return slices.DeleteFunc(slices.Clone(tokens), func(token string) bool {
		k, ok := listers.KubernetesKindOf(token)
		return !ok || k.Group != group
	})
}

// kindsOf picks the kinds to list, where served[i] is what the cluster serves at versions[i]. A kind that has several
// versions is returned once, at the first of them, since each version shows the same objects.
func kindsOf(versions []schema.GroupVersion, served []metav1.APIResourceList) []kind {
	var kinds []kind
	places := map[schema.GroupResource]int{}
	for i, version := range versions {
		for _, r := range served[i].APIResources {
			k := listers.KubernetesKind{Group: version.Group, Version: version.Version, Kind: r.Kind}
			// A name with a slash is a subresource, such as pods/status. A kind that cannot be created is not a program's
			// resource, but may show markers: pod metrics have their pod's labels. Listed rules out a few more kinds,
			// such as Events, which are too many.
			if strings.Contains(r.Name, "/") || !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "create") ||
				!(listers.Type{Package: "kubernetes", Native: k.Token()}).IsListable() {
				continue
			}
			resource := version.WithResource(r.Name)
			place, known := places[resource.GroupResource()]
			if !known {
				place, places[resource.GroupResource()] = len(kinds), len(kinds)
				kinds = append(kinds, kind{KubernetesKind: k, resource: resource, namespaced: r.Namespaced})
			}
			kinds[place].tokens = append(kinds[place].tokens, k.Token())
		}
	}
	return kinds
}

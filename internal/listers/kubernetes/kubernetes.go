// Package kubernetes finds a stack's objects in a cluster by their markers, the labels with which plunge names an object's
// stack and resource. It connects as Pulumi's Kubernetes provider would, and asks for the objects with the stack's label,
// one kind at a time. What it could not list is reported as a [listers.Gap], so that it is not taken to be absent.
//
// It only reads. It must not know of the stack's state, or of what is done with the objects that it finds.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/plunge-iac/plunge/internal/kubeclient"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
)

const callsAtOnce = 16

// List is the [listers.List] for the Kubernetes provider. It searches the kinds that can be both created and listed, whether
// or not they are in request.Types.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		// This is the default namespace as far as it is known, in case the kubeconfig is never loaded.
		found.SetScope(listers.Scope{Namespace: settings.Namespace})
		if settings.RenderYAMLToDirectory != "" {
			// Such a provider writes files, and creates nothing in a cluster.
			return nil
		}
		selector, err := labels.ValidatedSelectorFromSet(labels.Set{markers.StackKey: request.Stack})
		if err != nil {
			return err
		}
		config, namespace, err := settings.load()
		if err != nil {
			return err
		}
		found.SetScope(listers.Scope{Namespace: namespace})
		found.AddSecrets(config.BearerToken, config.Password)
		config = metadata.ConfigFor(config)
		httpClient, err := kubeclient.For(config)
		if err != nil {
			return err
		}
		api, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
		if err != nil {
			return err
		}
		client, err := metadata.NewForConfigAndClient(config, httpClient)
		if err != nil {
			return err
		}
		kinds, err := discover(ctx, api, request.Types, found)
		if err != nil {
			return fmt.Errorf("ask the cluster for its kinds: %w", err)
		}
		namespaces := slices.DeleteFunc(lists.Union([]string{namespace}, request.Namespaces), func(name string) bool { return name == "" })
		lister{client: client, selector: selector.String(), namespaces: namespaces, found: found}.listAll(ctx, kinds)
		return nil
	})
}

type lister struct {
	client   metadata.Interface
	selector string
	// namespaces are the provider's default namespace and those that the stack is known to use. They are searched one by
	// one if the user may not list a kind across the whole cluster.
	namespaces []string
	found      *survey.Survey
}

var (
	services  = listers.KubernetesKind{Version: "v1", Kind: "Service"}
	endpoints = listers.KubernetesKind{Version: "v1", Kind: "Endpoints"}
)

// listAll adds the stack's objects of those kinds to the listing. It leaves out the objects that a controller has made,
// such as a Deployment's ReplicaSets: they may have copied the markers, but they are not resources of the stack.
func (l lister) listAll(ctx context.Context, kinds []kind) {
	var mu sync.Mutex
	objects := map[listers.KubernetesKind][]metav1.PartialObjectMetadata{}
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for _, k := range kinds {
		calls.Go(func() error {
			items := l.listKind(ctx, k)
			mu.Lock()
			defer mu.Unlock()
			objects[k.KubernetesKind] = items
			return nil
		})
	}
	_ = calls.Wait()
	objects[endpoints] = slices.DeleteFunc(objects[endpoints], func(e metav1.PartialObjectMetadata) bool { return copiesService(e, objects[services]) })
	for k, items := range objects {
		for _, item := range items {
			if metav1.GetControllerOf(&item) == nil {
				l.found.AddObject(k.Ref(item.Namespace, item.Name), item.Labels)
			}
		}
	}
}

// copiesService reports whether an Endpoints object has only copied its labels from a Service. Unlike an EndpointSlice,
// it has no owner reference to show that.
func copiesService(e metav1.PartialObjectMetadata, services []metav1.PartialObjectMetadata) bool {
	return e.Labels["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" ||
		slices.ContainsFunc(services, func(s metav1.PartialObjectMetadata) bool {
			return s.Namespace == e.Namespace && s.Name == e.Name && s.Labels[markers.URNKey] == e.Labels[markers.URNKey]
		})
}

// listKind returns a kind's marked objects from the whole cluster, or from l.namespaces if that is forbidden. It reports a
// failure as a gap. If every one of those namespaces could be listed, the gap is only partial, which tells the caller that
// nothing is missing where the stack is known to have objects.
func (l lister) listKind(ctx context.Context, k kind) []metav1.PartialObjectMetadata {
	items, err := l.list(ctx, k, metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) || !k.namespaced {
		l.found.AddError(describeFailure(err), k.tokens...)
		return items
	}
	whole := true
	for _, namespace := range l.namespaces {
		more, err := l.list(ctx, k, namespace)
		l.found.AddError(describeFailure(err), k.tokens...)
		items, whole = append(items, more...), whole && err == nil
	}
	if whole {
		l.found.AddGap(listers.Gap{Types: k.tokens, Permission: "list", Partial: true,
			Why: "this user may not list these kinds across the cluster, so they were listed only in " + strings.Join(l.namespaces, ", ")})
	}
	return items
}

// list returns a kind's marked objects in a namespace. After an error, it still returns the pages that it had got. When a
// continue token has expired, the pager starts again without paging, and the earlier pages are then dropped.
func (l lister) list(ctx context.Context, k kind, namespace string) ([]metav1.PartialObjectMetadata, error) {
	var items []metav1.PartialObjectMetadata
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := l.client.Resource(k.resource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		if options.Continue == "" {
			items = nil
		}
		items = append(items, page.Items...)
		return page, nil
	})
	_, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: l.selector})
	return items, err
}

// describeFailure turns the error of a list into the reason for a gap. It does not name the kind, so that equal
// failures of many kinds are merged. It returns nil if there is no gap to report.
func describeFailure(err error) error {
	var status apierrors.APIStatus
	unanswered, isUnanswered := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsNotFound(err): // The kind's definition has been deleted since discovery.
		return nil
	case apierrors.IsForbidden(err):
		return &survey.Denied{Permission: "list", Why: "this user may not list these kinds"}
	case errors.As(err, &status):
		return fmt.Errorf("the cluster answered a list with %d %s", status.Status().Code, status.Status().Reason)
	case isUnanswered:
		return fmt.Errorf("the cluster did not answer a list: %w", unanswered.Err)
	}
	return err
}

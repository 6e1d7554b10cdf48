package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // lets a kubeconfig use the oidc auth provider, as kubectl does
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plunge-iac/plunge/internal/kubeclient"
	"github.com/plunge-iac/plunge/internal/remote"
)

// Driver returns the driver for plunge+k8s://<namespace> URLs. What package remote calls a bucket is here a namespace,
// and the URL's kubeconfig and context tell apart namespaces of the same name in different clusters.
func Driver() remote.Driver {
	return remote.Driver{
		QueryKeys: []string{"kubeconfig", "context", "in_cluster", "estate"},
		Place:     func(query url.Values) []string { return []string{query.Get("kubeconfig"), query.Get("context")} },
		Open:      open,
	}
}

func open(_ context.Context, address remote.Address) (*remote.Bucket, error) {
	s := service{namespace: address.Bucket, estate: cmp.Or(address.Query.Get("estate"), address.Bucket)}
	if problems := validation.IsDNS1123Label(s.namespace); len(problems) > 0 {
		return nil, fmt.Errorf("%q cannot name a namespace: %s", s.namespace, problems[0])
	}
	if problems := validation.IsValidLabelValue(s.estate); len(problems) > 0 {
		return nil, fmt.Errorf("the estate %q cannot be a label's value: %s", s.estate, problems[0])
	}
	config, source, err := findCluster(address)
	if err != nil {
		return nil, err
	}
	// The dynamic client's settings know of no types, so none has to be registered.
	config = dynamic.ConfigFor(config)
	config.APIPath, config.GroupVersion = "/api", &schema.GroupVersion{Version: "v1"}
	// Turn off the client's own limit of five requests a second. The server throttles if it has to.
	config.QPS, config.UserAgent, config.WarningHandler = -1, manager, rest.NoWarnings{}
	client, err := kubeclient.For(config)
	if err == nil {
		s.client, err = rest.RESTClientForConfigAndClient(config, client)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", remote.ErrNoCredentials, err)
	}
	return &remote.Bucket{Service: s, Location: remote.LocationOf(config.Host), Credentials: source + ", for " + config.Host, Fits: fits}, nil
}

// findCluster returns the configuration of the cluster that the URL selects. source tells the user where the
// credentials came from.
func findCluster(address remote.Address) (config *rest.Config, source string, err error) {
	on, err := address.Switches("in_cluster")
	if err != nil {
		return nil, "", err
	}
	rules, chosen := clientcmd.NewDefaultClientConfigLoadingRules(), address.Query.Get("context")
	rules.ExplicitPath = address.Query.Get("kubeconfig")
	switch {
	case on["in_cluster"] && rules.ExplicitPath+chosen != "":
		return nil, "", errors.New("in_cluster uses no kubeconfig and no context; take one or the other out of the store's URL")
	case on["in_cluster"]:
		source = "the pod's service account"
		config, err = rest.InClusterConfig()
	default:
		source = "the kubeconfig, or else the pod's service account"
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: chosen}).ClientConfig()
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w; set KUBECONFIG, or put kubeconfig and context in the store's URL", remote.ErrNoCredentials, err)
	}
	return config, source, nil
}

package kubernetes

import (
	"cmp"
	"errors"
	"fmt"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // The provider accepts a kubeconfig that signs in with OIDC.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// settings are the provider's configuration. The fields' names differ from the keys only in letter case.
type settings struct {
	// Kubeconfig is a path, or the content as text or as an object.
	Kubeconfig                                         survey.Text
	Context, Cluster, Namespace, RenderYAMLToDirectory string
	KubeClientSettings                                 survey.List[struct {
		QPS   float32
		Burst int
	}]
}

// load returns the client's configuration, and the namespace for an object that names none.
func (s settings) load() (*rest.Config, string, error) {
	source, err := s.source()
	if err != nil {
		return nil, "", err
	}
	config, err := source.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	namespace, _, err := source.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	// At client-go's 5 calls a second, a cluster's kinds would take most of a minute.
	config.QPS, config.Burst = 200, 400
	for _, limits := range s.KubeClientSettings {
		config.QPS, config.Burst = cmp.Or(limits.QPS, config.QPS), cmp.Or(limits.Burst, config.Burst)
	}
	config.WarningHandler = rest.NoWarnings{}
	if config.ExecProvider != nil {
		// Nobody can answer a prompt from the credential plugin during a listing.
		config.ExecProvider.StdinUnavailable = true
	}
	return config, namespace, nil
}

// source returns the provider's kubeconfig, with its context, cluster and namespace settings applied. If it has none, the
// usual places are tried: KUBECONFIG or ~/.kube/config, and then the pod's service account.
func (s settings) source() (clientcmd.ClientConfig, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: s.Context, Context: api.Context{Cluster: s.Cluster, Namespace: s.Namespace}}
	if s.Kubeconfig == "" {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // They would copy a kubeconfig from its old location, and a listing must not write.
		return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), nil
	}
	content, err := survey.FileOrContent(string(s.Kubeconfig))
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Load(content)
	if err != nil {
		// The parser's error may quote a token.
		return nil, errors.New("the provider's kubeconfig is neither a kubeconfig nor the path of one")
	}
	return clientcmd.NewDefaultClientConfig(*kubeconfig, overrides), nil
}

// Package kubeclient makes the HTTP client with which the Kubernetes store and lister reach a cluster.
package kubeclient

import (
	"errors"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// client-go logs to stderr, in the middle of the progress display. When it fails to renew a token, its
// message quotes what the exec plugin printed.
func init() { klog.SetLogger(klog.Logger{}) }

// For returns a client that signs in as the configuration says.
func For(config *rest.Config) (*http.Client, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil || config.ExecProvider == nil {
		return client, err
	}
	return &http.Client{Transport: retryAfter401{client.Transport}, Timeout: client.Timeout}, nil
}

// retryAfter401 sends a request once more after a 401. client-go runs the exec plugin again when it sees that
// answer, but keeps the new token for the next request. A request that got a 401 has changed nothing.
type retryAfter401 struct{ signed http.RoundTripper }

func (r retryAfter401) RoundTrip(request *http.Request) (*http.Response, error) {
	// The copy is made first, because client-go adds no token to a request that has one.
	again := request.Clone(request.Context())
	response, err := r.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || request.Body != nil && request.GetBody == nil {
		return response, err
	}
	_ = response.Body.Close()
	if request.Body != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return r.send(again)
}

// send cuts client-go's error short where it would quote the plugin's output, which may hold a token.
func (r retryAfter401) send(request *http.Request) (*http.Response, error) {
	response, err := r.signed.RoundTrip(request)
	if err != nil {
		if before, _, quotes := strings.Cut(err.Error(), "decoding stdout"); quotes {
			return nil, errors.New(before + "the kubeconfig's exec plugin printed no valid ExecCredential")
		}
	}
	return response, err
}

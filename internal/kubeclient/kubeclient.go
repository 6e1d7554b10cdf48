// Package kubeclient makes the HTTP client with which the Kubernetes store and the Kubernetes lister reach a cluster.
// The client renews an exec plugin's token, and keeps the plugin's output out of errors and logs.
//
// It must not know which requests are sent with it.
package kubeclient

import (
	"errors"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// This turns client-go's log off. It would write to stderr in the middle of the progress display, and its message about
// a failed renewal quotes what the exec plugin printed, which may hold a token.
func init() { klog.SetLogger(klog.Logger{}) }

// For returns a client that signs in as the configuration says.
func For(config *rest.Config) (*http.Client, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil || config.ExecProvider == nil {
		return client, err
	}
	return &http.Client{Transport: retryAfter401{client.Transport}, Timeout: client.Timeout}, nil
}

// retryAfter401 sends a request once more after a 401. On that answer client-go runs the exec plugin again, but uses
// the new token only for the next request. Repeating is safe, since a request that got a 401 has changed nothing.
type retryAfter401 struct{ signed http.RoundTripper }

func (r retryAfter401) RoundTrip(request *http.Request) (*http.Response, error) {
	// Copy the request before client-go adds the old token to it, since it would not replace that token.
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

// send makes one try. It cuts client-go's error short where that would quote the plugin's output, which may hold a
// token.
func (r retryAfter401) send(request *http.Request) (*http.Response, error) {
	response, err := r.signed.RoundTrip(request)
	if err != nil {
		if before, _, quotes := strings.Cut(err.Error(), "decoding stdout"); quotes {
			return nil, errors.New(before + "the kubeconfig's exec plugin printed no valid ExecCredential")
		}
	}
	return response, err
}

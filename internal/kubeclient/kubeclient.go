// Package kubeclient makes the HTTP client with which plunge reaches a Kubernetes cluster, whether to keep its own data
// there or to list the cluster's objects.
//
// A kubeconfig may name an exec plugin, a command such as "aws eks get-token" that prints a short-lived token. The
// client renews that token when the cluster rejects it, and keeps the plugin's stdout out of errors and logs. The
// plugin's stderr still goes straight to this process's stderr.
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

// init turns client-go's log off for the whole process. The log would write to stderr in the middle of the progress
// display, and its message about a failed renewal quotes what the exec plugin printed, which may hold a token.
func init() { klog.SetLogger(klog.Logger{}) }

// For returns a client that signs in as config says. If config names an exec plugin, the client repeats a request once
// after a 401, with a new token.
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
	// A request whose body cannot be read a second time is not repeated, so the caller gets the 401.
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

// send sends the request once. If the plugin's stdout cannot be parsed, client-go's error says "decoding stdout" and
// may go on to quote it, token included, so send replaces the error's text from those words on.
func (r retryAfter401) send(request *http.Request) (*http.Response, error) {
	response, err := r.signed.RoundTrip(request)
	if err != nil {
		if before, _, quotes := strings.Cut(err.Error(), "decoding stdout"); quotes {
			return nil, errors.New(before + "the kubeconfig's exec plugin printed no valid ExecCredential")
		}
	}
	return response, err
}

package kubeclient

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestOnlyARequestThatGotA401IsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		body io.Reader
		// answers are those that the request is to use up.
		answers []int
	}{
		"accepted":                         {answers: []int{200}},
		"forbidden":                        {answers: []int{403}},
		"expired token":                    {answers: []int{401, 200}},
		"expired token, with a body":       {body: strings.NewReader("body"), answers: []int{401, 200}},
		"revoked user":                     {answers: []int{401, 401}},
		"a body that cannot be read twice": {body: io.MultiReader(strings.NewReader("body")), answers: []int{401}},
	} {
		t.Run(name, func(t *testing.T) {
			sent := 0
			transport := retryAfter401{transportFunc(func(request *http.Request) (*http.Response, error) {
				require.Empty(t, request.Header.Get("Authorization"), "client-go would keep the old token")
				request.Header.Set("Authorization", "Bearer token")
				if c.body != nil {
					body, err := io.ReadAll(request.Body)
					require.NoError(t, err)
					require.Equal(t, "body", string(body))
				}
				sent++
				require.LessOrEqual(t, sent, len(c.answers))
				return &http.Response{StatusCode: c.answers[sent-1], Body: http.NoBody}, nil
			})}
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://cluster.invalid", c.body)
			require.NoError(t, err)
			response, err := transport.RoundTrip(request)
			require.NoError(t, err)
			defer response.Body.Close()
			require.Equal(t, len(c.answers), sent)
			require.Equal(t, c.answers[sent-1], response.StatusCode)
		})
	}
}

func TestAnErrorDoesNotQuoteThePlugin(t *testing.T) {
	for failure, want := range map[string]string{
		`getting credentials: decoding stdout: cannot decode "hunter2"`: "getting credentials: the kubeconfig's exec plugin printed no valid ExecCredential",
		"connection refused": "connection refused",
	} {
		transport := retryAfter401{transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New(failure) })}
		_, err := transport.RoundTrip(&http.Request{}) //nolint:bodyclose // there is no response
		require.EqualError(t, err, want)
	}
}

func TestOnlyAnExecPluginsClientRetries(t *testing.T) {
	plugin := &api.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "never-run", InteractiveMode: api.NeverExecInteractiveMode}
	for retries, config := range map[bool]*rest.Config{
		true:  {Host: "https://cluster.invalid", ExecProvider: plugin},
		false: {Host: "https://cluster.invalid", BearerToken: "fixed"},
	} {
		client, err := For(config)
		require.NoError(t, err)
		_, wrapped := client.Transport.(retryAfter401)
		require.Equal(t, retries, wrapped)
	}
}

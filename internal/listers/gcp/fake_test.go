package gcp

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/cloudasset/v1"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/pubsub/v1"
	"google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

// description is an API's discovery document, or one of the resources in it.
type description struct {
	ServicePath string
	Parameters  map[string]struct{ Pattern string }
	Resources   map[string]description
	Methods     map[string]description
	// These are a method's.
	ID, HTTPMethod, Path string
}

// route is a method, as its API describes it.
type route struct {
	description
	path   *regexp.Regexp
	common description
}

const (
	search        = "cloudasset.searchAllResources"
	buckets       = "storage.buckets.list"
	topics        = "pubsub.projects.topics.list"
	subscriptions = "pubsub.projects.subscriptions.list"
	impersonation = "iamcredentials.projects.serviceAccounts.generateAccessToken"
)

// answers has each method's last page. The page before it is empty.
var answers = map[string]any{
	search: cloudasset.SearchAllResourcesResponse{Results: []*cloudasset.ResourceSearchResult{
		{Name: "//secretmanager.googleapis.com/projects/42/secrets/key", Project: "projects/42", Labels: ours},
		{Name: "//pubsub.googleapis.com/projects/shop/topics/news", Project: "projects/42", Labels: ours},
		{Name: "//storage.googleapis.com/loose-match", Project: "projects/42", Labels: map[string]string{"plunge-stack": stack + "-2"}},
	}},
	buckets:       storage.Buckets{Items: []*storage.Bucket{{Name: "assets", Labels: ours}, {Name: "theirs"}}},
	topics:        pubsub.ListTopicsResponse{Topics: []*pubsub.Topic{{Name: "projects/shop/topics/news", Labels: ours}}},
	subscriptions: pubsub.ListSubscriptionsResponse{Subscriptions: []*pubsub.Subscription{{Name: "projects/shop/subscriptions/reader", Labels: ours}}},
	impersonation: iamcredentials.GenerateAccessTokenResponse{AccessToken: "impersonated"},
}

// routes come from the documents in the SDK's module. They are read before TestMain moves the home folder.
var routes = func() (found []route) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		panic(err)
	}
	var walk func(api, resource description)
	walk = func(api, resource description) {
		for _, method := range resource.Methods {
			if answers[method.ID] == nil {
				continue
			}
			path := regexp.MustCompile(`\{\+?\w+\}`).ReplaceAllStringFunc(method.Path, func(name string) string {
				return strings.Trim(method.Parameters[strings.Trim(name, "{+}")].Pattern, "^$")
			})
			found = append(found, route{method, regexp.MustCompile("^/" + api.ServicePath + path + "$"), api})
		}
		for _, child := range resource.Resources {
			walk(api, child)
		}
	}
	for _, name := range []string{"cloudasset", "iamcredentials", "pubsub", "storage"} {
		var api description
		document, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), name, "v1", name+"-api.json"))
		if err == nil {
			err = json.Unmarshal(document, &api)
		}
		if err != nil {
			panic(err)
		}
		walk(api, api)
	}
	return found
}()

type call struct {
	*http.Request
	method, body string
}

// fake serves only the paths and parameters that the APIs describe.
type fake struct {
	*httptest.Server
	t     *testing.T
	calls listertest.Log[call]
	// failures has, by method, the error with which to answer its next call.
	failures sync.Map
}

func newFake(t *testing.T) *fake {
	listertest.StayHome(t)
	f := &fake{t: t}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

type failure struct {
	code   int
	reason string
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		fmt.Fprintf(w, `{"access_token":"for-%s","token_type":"Bearer","expires_in":3600}`, r.FormValue("refresh_token"))
		return
	}
	for _, route := range routes {
		if route.HTTPMethod == r.Method && route.path.MatchString(r.URL.Path) {
			f.answer(w, r, route)
			return
		}
	}
	f.t.Errorf("no API has %s %s", r.Method, r.URL)
	w.WriteHeader(http.StatusNotFound)
}

func (f *fake) answer(w http.ResponseWriter, r *http.Request, route route) {
	for name := range r.URL.Query() {
		_, own := route.Parameters[name]
		_, common := route.common.Parameters[name]
		assert.True(f.t, own || common, "%s has no parameter %s", route.ID, name)
	}
	body, _ := io.ReadAll(r.Body)
	f.calls.Add(call{r, route.ID, string(body)})
	if stored, ok := f.failures.LoadAndDelete(route.ID); ok {
		w.WriteHeader(stored.(failure).code)
		fmt.Fprintf(w, `{"error":{"code":%d,"message":"no","details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":%q}]}}`,
			stored.(failure).code, stored.(failure).reason)
	} else if r.Method == http.MethodGet && r.FormValue("pageToken") != "more" {
		fmt.Fprint(w, `{"nextPageToken":"more"}`)
	} else {
		assert.NoError(f.t, json.NewEncoder(w).Encode(answers[route.ID]))
	}
}

// first returns the first call since the last were taken.
func (f *fake) first() call {
	calls := f.calls.Take()
	require.NotEmpty(f.t, calls)
	return calls[0]
}

package azure

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

// fake is a private cloud: a metadata host, an authority, and Resource Manager, which answers with the SDK's models.
// Each page of a list has one object, unless perPage is set.
type fake struct {
	*httptest.Server
	t         *testing.T
	resources []*armresources.GenericResourceExpanded
	perPage   int
	// denied is the end of a path.
	denied   string
	throttle atomic.Bool

	requests atomic.Int64
	signIns  listertest.Log[url.Values]
	lists    listertest.Log[string]
}

var trustTestServers sync.Once

func newFake(t *testing.T) *fake {
	listertest.StayHome(t)
	f := &fake{t: t}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metadata/endpoints", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name":"Private","resourceManager":"%[1]s/arm/","authentication":{"loginEndpoint":%[1]q,"audiences":["https://arm.test"]}}`, f.URL)
	})
	mux.HandleFunc("GET /tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":"%[1]s/v2.0","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token"}`, f.URL+"/tenant")
	})
	mux.HandleFunc("POST /tenant/token", f.token)
	mux.HandleFunc("GET /identity", f.token)
	mux.HandleFunc("GET /github", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"value":"%s for %s"}`, r.Header.Get("Authorization"), r.FormValue("audience"))
	})
	mux.HandleFunc("POST /pipeline", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"oidcToken":"%s for %s"}`, r.Header.Get("Authorization"), r.FormValue("serviceConnectionId"))
	})
	mux.HandleFunc("GET /arm/subscriptions/sub/resourcegroups", f.guard(f.listGroups))
	mux.HandleFunc("GET /arm/subscriptions/sub/resources", f.guard(f.listResources))
	mux.HandleFunc("GET /arm/subscriptions/sub/resourceGroups/{group}/resources", f.guard(f.listResources))
	f.Server = httptest.NewTLSServer(mux)
	t.Cleanup(f.Close)
	trustTestServers.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(f.Certificate())
		x509.SetFallbackRoots(roots)
	})
	return f
}

func (f *fake) token(w http.ResponseWriter, r *http.Request) {
	assert.NoError(f.t, r.ParseForm())
	f.signIns.Add(r.Form)
	if secret := r.Form.Get("client_secret"); strings.HasPrefix(secret, "wrong") {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"AADSTS7000215: %s"}`, secret)
		return
	}
	fmt.Fprint(w, `{"access_token":"granted","expires_in":3600,"token_type":"Bearer"}`)
}

func (f *fake) guard(list func(r *http.Request, page int, next *string) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(f.t, "Bearer granted", r.Header.Get("Authorization"))
		f.requests.Add(1)
		query := r.URL.Query()
		page, _ := strconv.Atoi(query.Get("$skiptoken"))
		if page == 0 {
			f.lists.Add(strings.TrimSpace(strings.TrimPrefix(r.URL.Path, "/arm/subscriptions/sub/") + " " + query.Get("$filter")))
		}
		switch {
		case page == 1 && f.throttle.Swap(false):
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case f.denied != "" && strings.HasSuffix(r.URL.Path, f.denied):
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"error":{"code":"AuthorizationFailed","message":"no"}}`)
		default:
			query.Set("$skiptoken", strconv.Itoa(page+1))
			assert.NoError(f.t, json.NewEncoder(w).Encode(list(r, page, new(f.URL+r.URL.Path+"?"+query.Encode()))))
		}
	}
}

func (f *fake) listGroups(_ *http.Request, page int, next *string) any {
	if page == 0 {
		return armresources.ResourceGroupListResult{NextLink: next}
	}
	return armresources.ResourceGroupListResult{Value: []*armresources.ResourceGroup{{ID: new(group), Tags: marked(stack)}}}
}

func (f *fake) listResources(r *http.Request, page int, next *string) any {
	perPage := max(1, f.perPage)
	if page*perPage >= len(f.resources) {
		return armresources.ResourceListResult{}
	}
	result := armresources.ResourceListResult{NextLink: next}
	for _, each := range f.resources[page*perPage : min(len(f.resources), (page+1)*perPage)] {
		resource := *each
		keep := strings.Contains(strings.ToLower(*resource.ID), "/"+r.PathValue("group"))
		if r.FormValue("$filter") != "" {
			keep, resource.Tags = *resource.Tags["Plunge-Stack"] == stack, nil
		}
		if keep {
			result.Value = append(result.Value, &resource)
		}
	}
	return result
}

func marked(stack string) map[string]*string {
	return map[string]*string{"Plunge-Stack": &stack, "plunge-urn": new("u")}
}

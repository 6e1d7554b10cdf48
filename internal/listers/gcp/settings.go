package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/option"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// settings are the provider's configuration. The fields' names differ from the keys only in letter case.
type settings struct {
	Project, Region, Zone, UniverseDomain               survey.Text
	BillingProject, UserProjectOverride, RequestReason  survey.Text
	Credentials, AccessToken, ImpersonateServiceAccount survey.Text
	ImpersonateServiceAccountDelegates, Scopes          survey.List[string]
	ExternalCredentials                                 survey.List[survey.StringMap]

	// all has every setting by its key. The custom endpoints are read from it, since each service has a key of its own.
	all survey.StringMap
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *settings) UnmarshalJSON(data []byte) error {
	type fields settings
	if err := json.Unmarshal(data, (*fields)(s)); err != nil {
		return err
	}
	return json.Unmarshal(data, &s.all)
}

// scope returns the provider's project (as Account), region and zone. If no region is set, it is that of the zone.
func (s settings) scope() listers.Scope {
	scope := listers.Scope{
		Account: s.Project.OrEnv("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"),
		Region:  s.Region.OrEnv("GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"),
		Zone:    s.Zone.OrEnv("GOOGLE_ZONE", "GCLOUD_ZONE", "CLOUDSDK_COMPUTE_ZONE"),
	}
	if end := strings.LastIndex(scope.Zone, "-"); scope.Region == "" && end > 0 {
		scope.Region = scope.Zone[:end]
	}
	return scope
}

// endpoints returns the provider's custom endpoints, by the service's name in lower case. A setting such as
// cloudAssetCustomEndpoint takes precedence over its variable, GOOGLE_CLOUD_ASSET_CUSTOM_ENDPOINT.
func (s settings) endpoints() map[string]string {
	urls := map[string]string{}
	set := func(key, url string) {
		if service, ok := strings.CutSuffix(strings.ToLower(strings.ReplaceAll(key, "_", "")), "customendpoint"); ok && url != "" {
			urls[service] = url
		}
	}
	for _, variable := range os.Environ() {
		if variable, ok := strings.CutPrefix(variable, "GOOGLE_"); ok {
			name, url, _ := strings.Cut(variable, "=")
			set(name, url)
		}
	}
	for key, url := range s.all {
		set(key, url)
	}
	return urls
}

// connection is what a service's client needs.
type connection struct {
	credentials *auth.Credentials
	endpoints   map[string]string
	options     []option.ClientOption
}

func (s settings) connect(ctx context.Context, found *survey.Survey) (connection, error) {
	c := connection{endpoints: s.endpoints(), options: []option.ClientOption{
		option.WithUniverseDomain(string(s.UniverseDomain)),
		option.WithRequestReason(s.RequestReason.OrEnv("CLOUDSDK_CORE_REQUEST_REASON")),
	}}
	var err error
	if c.credentials, err = s.ownCredentials(); err != nil {
		return c, err
	}
	if err := signIn(ctx, c.credentials, found); err != nil {
		return c, err
	}
	if account := s.ImpersonateServiceAccount.OrEnv("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"); account != "" {
		if c.credentials, err = s.impersonate(ctx, c, account); err != nil {
			return c, err
		}
	}
	if s.UserProjectOverride.IsOn("USER_PROJECT_OVERRIDE") {
		c.options = append(c.options, option.WithQuotaProject(cmp.Or(s.BillingProject.OrEnv("GOOGLE_BILLING_PROJECT"), s.scope().Account)))
	}
	return c, nil
}

// googleEndpoint matches an endpoint of Google's own, such as a regional or a private one.
var googleEndpoint = regexp.MustCompile(`(?i)^https://[a-z0-9.-]+\.googleapis\.com(:443)?(/|$)`)

// outsideGoogle reports whether any custom endpoint is not Google's. The provider may then be set up for an emulator, with
// credentials that must not be sent to Google.
func (c connection) outsideGoogle() bool {
	for _, url := range c.endpoints {
		if !googleEndpoint.MatchString(url) {
			return true
		}
	}
	return false
}

// open makes a service's client. service is the start of the provider's setting for its endpoint, such as "cloudAsset" for
// cloudAssetCustomEndpoint. If any endpoint is outside Google, open refuses a service that has no custom endpoint, since
// its calls would go to the real Google Cloud.
func open[Service any](ctx context.Context, c connection, service string,
	newService func(context.Context, ...option.ClientOption) (*Service, error),
) (*Service, error) {
	// The SDK writes to the credentials that it is given, so each client has a copy.
	options := append([]option.ClientOption{option.WithAuthCredentials(new(*c.credentials))}, c.options...)
	url, custom := c.endpoints[strings.ToLower(service)]
	if !custom && c.outsideGoogle() {
		return nil, fmt.Errorf("the provider has custom endpoints, but no %sCustomEndpoint", service)
	}
	if custom {
		// The provider's URLs end in the API's version, which every client but Storage's adds itself.
		if url = strings.TrimSuffix(url, "/"); service != "storage" {
			url = strings.TrimSuffix(url, "/v1")
		}
		options = append(options, option.WithEndpoint(url+"/"))
	}
	return newService(ctx, options...)
}

package gcp

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

func TestMain(m *testing.M) { listertest.Main(m) }

const (
	stack  = "4b15e6333f1fce1b"
	topic  = "//pubsub.googleapis.com/projects/shop/topics/news"
	secret = "//secretmanager.googleapis.com/projects/shop/secrets/key"
	bucket = "//storage.googleapis.com/assets"
)

var (
	ours      = map[string]string{"plunge-stack": stack}
	ownListed = []string{"google_storage_bucket", "google_pubsub_topic", "google_pubsub_subscription"}
)

type config = listertest.Config

func (f *fake) request(more config, types ...string) listers.Request {
	all := config{"project": "shop", "zone": "us-east1-b", "accessToken": "given",
		"cloudAssetCustomEndpoint": f.URL + "/v1/", "pubsubCustomEndpoint": f.URL + "/v1/", "storageCustomEndpoint": f.URL + "/storage/v1/"}
	maps.Copy(all, more)
	return listers.Request{Package: "gcp", Config: listertest.JSON(f.t, all), Stack: stack, Types: types}
}

func (f *fake) list(more config, types ...string) listers.Listing {
	return List(f.t.Context(), f.request(more, types...))
}

func TestSearchesTheInventoryThroughThrottling(t *testing.T) {
	f := newFake(t)
	f.failures.Store(search, failure{code: http.StatusTooManyRequests})
	listing := f.list(nil, "google_compute_instance")
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, listers.Scope{Account: "shop", Region: "us-east1", Zone: "us-east1-b"}, listing.Scope)
	assert.Equal(t, []string{topic, secret}, listertest.Refs(listing))
	calls := f.calls.Take()
	require.Len(t, calls, 3)
	assert.Equal(t, "/v1/projects/shop:searchAllResources", calls[2].URL.Path)
	assert.Equal(t, "labels.plunge-stack:"+stack, calls[2].FormValue("query"))
	assert.Equal(t, "Bearer given", calls[2].Header.Get("Authorization"))
}

func TestAddsTheOwnListsAndOtherProjects(t *testing.T) {
	f := newFake(t)
	request := f.request(nil, ownListed...)
	request.Projects = []string{"other"}
	listing := List(t.Context(), request)
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, []string{"//pubsub.googleapis.com/projects/shop/subscriptions/reader", topic,
		"//secretmanager.googleapis.com/projects/other/secrets/key", secret, bucket}, listertest.Refs(listing))
}

func TestAGapIsWhatNeitherListHas(t *testing.T) {
	f := newFake(t)
	f.failures.Store(topics, failure{code: http.StatusForbidden})
	assert.Empty(t, f.list(nil, ownListed...).Gaps)

	f.failures.Store(topics, failure{code: http.StatusForbidden})
	f.failures.Store(search, failure{http.StatusForbidden, "IAM_PERMISSION_DENIED"})
	listing := f.list(nil, ownListed...)
	require.Len(t, listing.Gaps, 2)
	assert.Equal(t, "cloudasset.assets.searchAllResources", listing.Gaps[0].Permission)
	assert.Contains(t, listing.Gaps[0].Types, "google_compute_instance")
	assert.NotContains(t, listing.Gaps[0].Types, "google_storage_bucket")
	assert.Equal(t, listers.Gap{Types: []string{"google_pubsub_topic"}, Permission: "pubsub.topics.list", Why: "Google Cloud denied pubsub.topics.list: no"}, listing.Gaps[1])
	assert.Contains(t, listertest.Refs(listing), bucket)
}

func TestTellsTheKindsOfRefusalApart(t *testing.T) {
	for reason, permission := range map[string]string{"SERVICE_DISABLED": "", "USER_PROJECT_DENIED": "serviceusage.services.use"} {
		f := newFake(t)
		f.failures.Store(search, failure{http.StatusForbidden, reason})
		assert.Equal(t, permission, listertest.OnlyGap(t, f.list(nil)).Permission)
	}
}

func TestAnEmulatorsProviderStaysOffThePublicCloud(t *testing.T) {
	f := newFake(t)
	t.Setenv("GOOGLE_STORAGE_CUSTOM_ENDPOINT", f.URL+"/storage/v1/")
	onlyStorage := config{"cloudAssetCustomEndpoint": "", "pubsubCustomEndpoint": nil, "storageCustomEndpoint": nil}
	listing := f.list(onlyStorage, "google_storage_bucket")
	assert.Equal(t, []string{bucket}, listertest.Refs(listing))
	assert.Equal(t, "the provider has custom endpoints, but no cloudAssetCustomEndpoint", listertest.OnlyGap(t, listing).Why)

	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"impersonateServiceAccount": "a@b"})).Why, "no iamCredentialsCustomEndpoint")
}

// The proxy of [listertest.Main] notes the hosts, and passes nothing on.
func TestAnEndpointServesOnlyItsOwnService(t *testing.T) {
	f := newFake(t)
	t.Setenv("STORAGE_EMULATOR_HOST", f.URL)
	f.list(config{"cloudAssetCustomEndpoint": nil, "pubsubCustomEndpoint": nil, "storageCustomEndpoint": nil})
	assert.Equal(t, []string{"cloudasset.googleapis.com:443"}, listertest.Elsewhere.Take())

	f.list(config{"cloudAssetCustomEndpoint": nil, "pubsubCustomEndpoint": nil, "storageCustomEndpoint": "https://storage-a.p.googleapis.com/storage/v1/"})
	assert.Equal(t, []string{"cloudasset.googleapis.com:443"}, listertest.Elsewhere.Take(), "a private endpoint of Google's is no emulator")
	assert.Empty(t, f.calls.Take())
}

// This shows too that the other tests would notice a stray request.
func TestUsesTheEnvironmentsProxy(t *testing.T) {
	assert.Len(t, newFake(t).list(config{"cloudAssetCustomEndpoint": "https://emulator.test/v1/"}).Gaps, 1)
	assert.Equal(t, []string{"emulator.test:443"}, listertest.Elsewhere.Take())
}

func TestSignsInAsTheProviderWould(t *testing.T) {
	f := newFake(t)
	key := func(name string) string {
		return string(listertest.JSON(t, config{"type": "external_account_authorized_user", "client_id": "c", "client_secret": "s",
			"refresh_token": name, "token_url": f.URL + "/token"}))
	}
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "key.json")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	bearer := func(c config) string {
		require.Empty(t, f.list(c).Gaps)
		return f.first().Header.Get("Authorization")
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file(key("default")))
	assert.Equal(t, "Bearer for-default", bearer(config{"accessToken": nil}))
	t.Setenv("GOOGLE_CREDENTIALS", file(key("variable")))
	assert.Equal(t, "Bearer for-variable", bearer(config{"accessToken": nil}))
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "ambient")
	assert.Equal(t, "Bearer ambient", bearer(config{"accessToken": nil}))
	assert.Equal(t, "Bearer for-setting", bearer(config{"accessToken": nil, "credentials": key("setting")}))

	broken := f.list(config{"accessToken": nil, "credentials": `{"type":"hunter2"}`})
	assert.Equal(t, "the provider's credentials are neither a key nor the path of one", listertest.OnlyGap(t, broken).Why)
}

func TestImpersonatesAndBillsAnotherProject(t *testing.T) {
	f := newFake(t)
	impersonating := config{"impersonateServiceAccount": "deploy@shop", "impersonateServiceAccountDelegates": `["hop@shop"]`,
		"iamCredentialsCustomEndpoint": f.URL + "/v1/", "userProjectOverride": "true", "billingProject": "payer"}
	assert.Empty(t, f.list(impersonating).Gaps)
	calls := f.calls.Take()
	require.Len(t, calls, 3)
	assert.Equal(t, "/v1/projects/-/serviceAccounts/deploy@shop:generateAccessToken", calls[0].URL.Path)
	assert.Equal(t, "Bearer given", calls[0].Header.Get("Authorization"))
	assert.JSONEq(t, `{"delegates":["projects/-/serviceAccounts/hop@shop"],"scope":["https://www.googleapis.com/auth/cloud-platform"]}`, calls[0].body)
	assert.Equal(t, "Bearer impersonated", calls[1].Header.Get("Authorization"))
	assert.Equal(t, "payer", calls[1].Header.Get("X-Goog-User-Project"))

	f.failures.Store(impersonation, failure{code: http.StatusForbidden})
	assert.Equal(t, "iam.serviceAccounts.getAccessToken", listertest.OnlyGap(t, f.list(impersonating)).Permission)
	assert.Len(t, f.calls.Take(), 1)
}

func TestSendsNothingThatItCannotAskExactly(t *testing.T) {
	f := newFake(t)
	request := f.request(nil)
	request.Stack = "a OR name:b"
	assert.Contains(t, listertest.OnlyGap(t, List(t.Context(), request)).Why, "cannot be a label's value")
	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"project": ""})).Why, "no project")
	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"externalCredentials": config{"audience": "a"}})).Why, "externalCredentials")
	assert.Empty(t, f.calls.Take())
}

func TestSaysNothingOfWhatACredentialHelperPrinted(t *testing.T) {
	f := newFake(t)
	t.Setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1")
	key := config{"type": "external_account", "audience": "a", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"token_url": f.URL + "/token", "credential_source": config{"executable": config{"command": "echo hunter2"}}}
	why := listertest.OnlyGap(t, f.list(config{"accessToken": nil, "credentials": key})).Why
	assert.Contains(t, why, "unable to parse")
	assert.NotContains(t, why, "hunter2")
}

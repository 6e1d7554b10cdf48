//go:debug x509usefallbackroots=1

package azure

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

func TestMain(m *testing.M) { listertest.Main(m) }

const (
	stack  = "o'brien/dev"
	filter = " tagName eq 'plunge-stack' and tagValue eq 'o''brien/dev'"
	group  = "/subscriptions/sub/resourceGroups/ours"
	site   = group + "/providers/Microsoft.Web/sites/web"
)

type config = listertest.Config

var withSecret = config{"clientSecret": "hunter2"}

func (f *fake) list(more config) listers.Listing {
	all := config{"metadataHost": f.Listener.Addr().String(), "subscriptionId": "sub", "tenantId": "tenant", "clientId": "client"}
	maps.Copy(all, more)
	return List(f.t.Context(), listers.Request{Package: "azure", Config: listertest.JSON(f.t, all), Stack: stack})
}

func (f *fake) add(id, stack string) {
	f.resources = append(f.resources, &armresources.GenericResourceExpanded{ID: &id, Tags: marked(stack)})
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func TestGetsTheTagsFromOnlyTheGroupsThatHaveAMatch(t *testing.T) {
	f := newFake(t)
	const disk = "/subscriptions/sub/resourceGroups/OURS/providers/Microsoft.Compute/disks/d"
	f.add(group+"/providers/Microsoft.Web/sites/neighbour", "other/dev")
	f.add(site, stack)
	f.add(disk, stack)
	f.add("/subscriptions/sub/resourceGroups/theirs/providers/Microsoft.Web/sites/web", "other/dev")
	f.throttle.Store(true)
	markers := map[string]string{"plunge-stack": stack, "plunge-urn": "u"}
	assert.Equal(t, listers.Listing{
		Scope:   listers.Scope{Account: "sub"},
		Objects: []listers.Object{{Ref: disk, Markers: markers}, {Ref: group, Markers: markers}, {Ref: site, Markers: markers}},
	}, f.list(withSecret))
	assert.False(t, f.throttle.Load())
	assert.Equal(t, []string{"resourcegroups" + filter, "resources" + filter, "resourceGroups/ours/resources"}, f.lists.Take())
}

func TestFindsAnObjectThatIsInNoGroup(t *testing.T) {
	f := newFake(t)
	const stray = "/subscriptions/sub/providers/Microsoft.Security/things/a"
	f.add(stray, stack)
	assert.Equal(t, []string{stray, group}, listertest.Refs(f.list(withSecret)))
}

func TestNamesAMissingPermission(t *testing.T) {
	for path, want := range map[string]listers.Gap{
		"sub/resourcegroups": {Permission: "Microsoft.Resources/subscriptions/resourceGroups/read", Types: []string{"azurerm_resource_group"}},
		"sub/resources":      {Permission: "Microsoft.Resources/subscriptions/resources/read"},
		"ours/resources":     {Permission: "Microsoft.Resources/subscriptions/resourceGroups/resources/read"},
	} {
		f := newFake(t)
		f.add(site, stack)
		f.denied = path
		listing := f.list(withSecret)
		want.Why = "Azure denied " + want.Permission
		assert.Equal(t, want, listertest.OnlyGap(t, listing))
		assert.Len(t, listing.Objects, 1)
	}
}

func TestSignsInAsTheProviderWould(t *testing.T) {
	for name, c := range map[string]struct {
		configure   func(t *testing.T, url string) config
		field, want string
	}{
		"a secret in a variable": {func(t *testing.T, _ string) config {
			t.Setenv("ARM_CLIENT_SECRET", "ambient")
			return config{"useOidc": true, "oidcToken": "jwt"}
		}, "client_secret", "ambient"},
		"a secret in a file": {func(t *testing.T, _ string) config {
			return config{"clientSecretFilePath": write(t, "secret", "filed\n")}
		}, "client_secret", "filed"},
		"a certificate": {func(t *testing.T, _ string) config {
			return config{"clientCertificate": base64.StdEncoding.EncodeToString(certificate(t)), "clientSecret": "unused"}
		}, "client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"an OIDC token": {func(*testing.T, string) config {
			return config{"useOidc": "true", "oidcToken": "jwt"}
		}, "client_assertion", "jwt"},
		"GitHub Actions": {func(t *testing.T, url string) config {
			t.Setenv("ARM_USE_OIDC", "true")
			t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", url+"/github")
			t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")
			return nil
		}, "client_assertion", "Bearer job for api://AzureADTokenExchange"},
		"Azure Pipelines": {func(t *testing.T, url string) config {
			t.Setenv("SYSTEM_OIDCREQUESTURI", url+"/pipeline")
			t.Setenv("SYSTEM_ACCESSTOKEN", "job")
			return config{"useOidc": true, "adoPipelineServiceConnectionId": "link"}
		}, "client_assertion", "Bearer job for link"},
		"an AKS workload": {func(t *testing.T, _ string) config {
			t.Setenv("AZURE_FEDERATED_TOKEN_FILE", write(t, "token", "projected"))
			return config{"useAksWorkloadIdentity": true}
		}, "client_assertion", "projected"},
		"a managed identity": {func(t *testing.T, url string) config {
			// These keep the SDK from choosing the machine's metadata address.
			t.Setenv("IDENTITY_ENDPOINT", url+"/overridden")
			t.Setenv("IDENTITY_HEADER", "header")
			return config{"useMsi": true, "msiEndpoint": url + "/identity", "clientId": rand.Text()} // The SDK caches tokens by client.
		}, "resource", "https://arm.test"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			listing := f.list(c.configure(t, f.URL))
			require.Empty(t, listing.Gaps)
			assert.Equal(t, []string{group}, listertest.Refs(listing))
			signIns := f.signIns.Take()
			require.Len(t, signIns, 1)
			assert.Equal(t, c.want, signIns[0].Get(c.field))
		})
	}
}

func certificate(t *testing.T) []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	require.NoError(t, err)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...)
}

func TestTakesTheSubscriptionFromTheCLI(t *testing.T) {
	f := newFake(t)
	az := write(t, "az", `#!/bin/sh
case "$*" in
"account show --output=json") echo '{"id":"sub","environmentName":"Private"}' ;;
*get-access-token*--subscription*sub*) echo '{"accessToken":"granted","expires_on":32503680000}' ;;
*) exit 1 ;;
esac`)
	t.Setenv("PATH", filepath.Dir(az))
	listing := f.list(config{"subscriptionId": ""})
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, "sub", listing.Scope.Account)
	assert.Equal(t, []string{group}, listertest.Refs(listing))

	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"useCli": false})).Why, "useCli is off")
}

func TestAFailedSignInKeepsItsSecret(t *testing.T) {
	f := newFake(t)
	listing := f.list(config{"clientSecret": "wrong-hunter2"})
	gap := listertest.OnlyGap(t, listing)
	assert.Contains(t, gap.Why, "AADSTS7000215")
	assert.NotContains(t, gap.Why, "hunter2")
	assert.Equal(t, "sub", listing.Scope.Account)
	assert.Empty(t, f.lists.Take())
}

func TestNeverFallsBackToThePublicCloud(t *testing.T) {
	f := newFake(t)
	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"clientSecret": "hunter2", "metadataHost": "", "environment": "stack"})).Why, "not known")
	assert.Contains(t, listertest.OnlyGap(t, f.list(config{"clientSecret": "hunter2", "metadataHost": f.URL + "/nothing"})).Why, "404")
}

func TestKnowsBothProvidersNamesForTheClouds(t *testing.T) {
	for name, want := range map[string]cloud.Configuration{
		"": cloud.AzurePublic, "public": cloud.AzurePublic, "AzureCloud": cloud.AzurePublic, "china": cloud.AzureChina,
		"AzureChinaCloud": cloud.AzureChina, "usgovernment": cloud.AzureGovernment, "AzureUSGovernment": cloud.AzureGovernment,
	} {
		got, err := findCloud(t.Context(), name, "")
		assert.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
}

// Resource Manager gives 1,000 objects a page, and throttles a caller after 250 reads at once.
func TestALargeSubscriptionTakesFewRequests(t *testing.T) {
	f := newFake(t)
	f.perPage = 1000
	for i := range 50_000 {
		if id := strconv.Itoa(i); i%1000 == 999 {
			f.add(site+id, stack)
		} else {
			f.add("/subscriptions/sub/resourceGroups/theirs/providers/Microsoft.Web/sites/"+id, "other/dev")
		}
	}
	f.throttle.Store(true)
	listing := f.list(withSecret)
	assert.Empty(t, listing.Gaps)
	assert.Len(t, listing.Objects, 51)
	assert.Less(t, f.requests.Load(), int64(250))
}

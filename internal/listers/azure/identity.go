package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

type method int

// The ways to sign in. If several are configured, [settings.identity] chooses among them in the providers' order.
// byDefaultChain is the SDK's DefaultAzureCredential, and byPipeline is OIDC with an Azure Pipelines service connection.
const (
	byDefaultChain method = iota + 1
	byCertificate
	bySecret
	byOIDC
	byPipeline
	byManagedIdentity
	byCLI
)

// identity is how the provider signs in, with the values from its variables and files filled in.
type identity struct {
	method         method
	tenant, client string

	secret, certificatePassword string
	certificate                 []byte

	oidcToken, requestURL, requestToken, audience, serviceConnection string

	managedIdentityEndpoint string
	// skipDiscovery keeps the SDK from asking the public cloud about a private authority.
	skipDiscovery bool
}

func (i identity) secrets() []string {
	return []string{i.secret, i.certificatePassword, i.oidcToken, i.requestToken}
}

// identity chooses how to sign in for the provider package pkg, which is azure or azure-native. Even with an error it
// returns the values that it has read, so that the caller can mask the secrets among them.
func (s settings) identity(pkg string) (identity, error) {
	var failures error
	valueOrFile := func(value, path string) string {
		if value != "" || path == "" {
			return value
		}
		content, err := os.ReadFile(path)
		failures = errors.Join(failures, err)
		return strings.TrimSpace(string(content))
	}
	i := identity{
		tenant:              s.TenantID.OrEnv("ARM_TENANT_ID"),
		client:              valueOrFile(s.ClientID.OrEnv("ARM_CLIENT_ID"), s.ClientIDFilePath.OrEnv("ARM_CLIENT_ID_FILE_PATH")),
		secret:              valueOrFile(s.ClientSecret.OrEnv("ARM_CLIENT_SECRET"), s.ClientSecretFilePath.OrEnv("ARM_CLIENT_SECRET_FILE_PATH")),
		certificatePassword: s.ClientCertificatePassword.OrEnv("ARM_CLIENT_CERTIFICATE_PASSWORD"),
		requestURL:          s.OIDCRequestURL.OrEnv("ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"),
		requestToken:        s.OIDCRequestToken.OrEnv("ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"),
		audience:            s.OIDCAudience.OrEnv("ARM_OIDC_AUDIENCE"),
		serviceConnection:   s.ADOPipelineServiceConnectionID.OrEnv("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID"),
		skipDiscovery:       s.metadataHost() != "" || s.DisableInstanceDiscovery.IsOn("ARM_DISABLE_INSTANCE_DISCOVERY"),
	}
	if pkg == "azure" {
		i.managedIdentityEndpoint = s.MSIEndpoint.OrEnv("ARM_MSI_ENDPOINT") // azure-native accepts it, and ignores it.
	}
	useOIDC, tokenFile := s.UseOIDC.IsOn("ARM_USE_OIDC"), s.OIDCTokenFilePath.OrEnv("ARM_OIDC_TOKEN_FILE_PATH")
	if s.UseAKSWorkloadIdentity.IsOn("ARM_USE_AKS_WORKLOAD_IDENTITY") {
		useOIDC, tokenFile = true, survey.Text(tokenFile).OrEnv("AZURE_FEDERATED_TOKEN_FILE")
		i.tenant, i.client = survey.Text(i.tenant).OrEnv("AZURE_TENANT_ID"), survey.Text(i.client).OrEnv("AZURE_CLIENT_ID")
	}
	if useOIDC {
		i.oidcToken = valueOrFile(s.OIDCToken.OrEnv("ARM_OIDC_TOKEN"), tokenFile)
	}
	var err error
	i.certificate, err = s.certificate()

	switch {
	case s.UseDefaultAzureCredential.IsOn("ARM_USE_DEFAULT_AZURE_CREDENTIAL"):
		i.method = byDefaultChain
	case len(i.certificate) > 0:
		i.method = byCertificate
	case i.secret != "":
		i.method = bySecret
	case useOIDC && i.oidcToken == "" && i.serviceConnection != "":
		i.method = byPipeline
	case useOIDC && (i.oidcToken != "" || i.requestURL != ""):
		i.method = byOIDC
	case s.UseMSI.IsOn("ARM_USE_MSI"):
		i.method = byManagedIdentity
	case s.UseCLI.OrEnv("ARM_USE_CLI") == "" || s.UseCLI.IsOn("ARM_USE_CLI"):
		i.method = byCLI
	default:
		failures = errors.Join(failures, errors.New("the provider has no credentials, and useCli is off"))
	}
	return i, errors.Join(failures, err)
}

func (s settings) certificate() ([]byte, error) {
	if encoded := s.ClientCertificate.OrEnv("ARM_CLIENT_CERTIFICATE"); encoded != "" {
		certificate, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, fmt.Errorf("read clientCertificate: %w", err)
		}
		return certificate, nil
	}
	if path := s.ClientCertificatePath.OrEnv("ARM_CLIENT_CERTIFICATE_PATH"); path != "" {
		return os.ReadFile(path)
	}
	return nil, nil
}

func (i identity) credential(a account) (azcore.TokenCredential, error) {
	options := policy.ClientOptions{Cloud: a.cloud}
	switch i.method {
	case byDefaultChain:
		return azidentity.NewDefaultAzureCredential(
			&azidentity.DefaultAzureCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: i.skipDiscovery, TenantID: i.tenant})
	case byCertificate:
		chain, key, err := azidentity.ParseCertificates(i.certificate, []byte(i.certificatePassword))
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		return azidentity.NewClientCertificateCredential(i.tenant, i.client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: i.skipDiscovery})
	case bySecret:
		return azidentity.NewClientSecretCredential(i.tenant, i.client, i.secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: i.skipDiscovery})
	case byOIDC:
		return azidentity.NewClientAssertionCredential(i.tenant, i.client, i.assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: i.skipDiscovery})
	case byPipeline:
		return azidentity.NewAzurePipelinesCredential(i.tenant, i.client, i.serviceConnection, i.requestToken,
			&azidentity.AzurePipelinesCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: i.skipDiscovery})
	case byManagedIdentity:
		return i.managedIdentity(options)
	}
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{Subscription: a.subscription})
}

// assertion returns the OIDC token, which GitHub Actions gives only on request.
func (i identity) assertion(ctx context.Context) (string, error) {
	if i.oidcToken != "" {
		return i.oidcToken, nil
	}
	address, err := url.Parse(i.requestURL)
	if err != nil {
		return "", err
	}
	query := address.Query()
	if i.audience != "" {
		query.Set("audience", i.audience)
	} else if !query.Has("audience") {
		query.Set("audience", "api://AzureADTokenExchange")
	}
	address.RawQuery = query.Encode()
	var token struct{ Value string }
	err = getJSON(ctx, address.String(), i.requestToken, &token)
	return token.Value, err
}

func (i identity) managedIdentity(client policy.ClientOptions) (azcore.TokenCredential, error) {
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: client}
	if i.client != "" {
		options.ID = azidentity.ClientID(i.client)
	}
	if i.managedIdentityEndpoint != "" {
		endpoint, err := url.Parse(i.managedIdentityEndpoint)
		if err != nil {
			return nil, fmt.Errorf("read msiEndpoint: %w", err)
		}
		options.PerCallPolicies = []policy.Policy{sendTo{endpoint}}
	}
	return azidentity.NewManagedIdentityCredential(options)
}

// sendTo redirects requests to a managed identity's custom endpoint, for which the SDK has no option.
type sendTo struct{ endpoint *url.URL }

func (s sendTo) Do(request *policy.Request) (*http.Response, error) {
	raw := request.Raw()
	raw.URL.Scheme, raw.URL.Host, raw.URL.Path, raw.Host = s.endpoint.Scheme, s.endpoint.Host, s.endpoint.Path, s.endpoint.Host
	return request.Next()
}

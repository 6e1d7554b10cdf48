package azblob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

const (
	accountVariable    = "AZURE_STORAGE_ACCOUNT"
	keyVariable        = "AZURE_STORAGE_KEY"
	sasVariable        = "AZURE_STORAGE_SAS_TOKEN"
	connectionVariable = "AZURE_STORAGE_CONNECTION_STRING"
	// otherConnectionVariable is read when connectionVariable is not set.
	otherConnectionVariable = "AZURE_STORAGEBLOB_CONNECTIONSTRING"
)

// Driver is how plunge opens an azblob:// URL.
func Driver() remote.Driver {
	return remote.Driver{
		QueryKeys: []string{
			"storage_account", "domain", "protocol", "cdn", "localemu", "endpoint", "metadata_host", "resource_group", "subscription_id",
		},
		Settings: []string{blobVersioning, lifecycleManagement, publicAccess},
		Place: func(query url.Values) []string {
			// An error in the query is reported by open.
			a, _ := findAccount(remote.Address{Query: query})
			return []string{a.endpoint}
		},
		Open: open,
	}
}

// account is where a URL and the environment say that the container is.
type account struct {
	name, endpoint string
	// emulator is set for an endpoint that might not be Azure's. Only a key, a SAS token or a connection string from
	// the environment is used with it.
	emulator bool
	// cdn is set where the domain is that of a CDN in front of the account.
	cdn bool
}

func connectionString() string {
	return strings.TrimRight(cmp.Or(os.Getenv(connectionVariable), os.Getenv(otherConnectionVariable)), ";")
}

// connectionPart returns the last value of that name, as the SDK does.
func connectionPart(name string) string {
	for _, part := range slices.Backward(strings.Split(connectionString(), ";")) {
		if value, ok := strings.CutPrefix(part, name+"="); ok {
			return value
		}
	}
	return ""
}

// findAccount reads the URL's query and the environment as Pulumi's DIY backend does. The query key endpoint overrides
// all the others.
func findAccount(address remote.Address) (a account, err error) {
	query := address.Query
	on, err := address.Switches("cdn", "localemu")
	if err != nil {
		return a, err
	}
	for key, variable := range map[string]string{"cdn": "AZURE_STORAGE_IS_CDN", "localemu": "AZURE_STORAGE_IS_LOCAL_EMULATOR"} {
		if !query.Has(key) {
			on[key], _ = strconv.ParseBool(os.Getenv(variable))
		}
	}
	a.name, a.cdn = cmp.Or(query.Get("storage_account"), accountInEnvironment()), on["cdn"]
	protocol := cmp.Or(query.Get("protocol"), os.Getenv("AZURE_STORAGE_PROTOCOL"), connectionPart("DefaultEndpointsProtocol"), "https")
	domain := cmp.Or(query.Get("domain"), os.Getenv("AZURE_STORAGE_DOMAIN"), "blob.core.windows.net")
	switch a.endpoint = strings.TrimSuffix(query.Get("endpoint"), "/"); {
	case protocol != "http" && protocol != "https":
		return a, fmt.Errorf("the protocol is %q; set it to http or https", protocol)
	case a.endpoint != "":
		a.endpoint = remote.WithScheme(a.endpoint, protocol)
		_, isAzure := cloudOf(a.endpoint)
		a.emulator = !isAzure
	case a.name == "":
		return a, fmt.Errorf("the storage account is not known; put it in the store's URL, as in ?storage_account=acme, or set %s", accountVariable)
	case on["localemu"] || strings.HasPrefix(domain, "127.0.0.1") || strings.HasPrefix(domain, "localhost"):
		a.endpoint, a.emulator = protocol+"://"+domain+"/"+a.name, true
	case a.cdn:
		a.endpoint = protocol + "://" + domain
	default:
		a.endpoint = protocol + "://" + a.name + "." + domain
	}
	a.emulator = a.emulator || query.Get("metadata_host") != ""
	return a, nil
}

func hostOf(endpoint string) string {
	if parsed, err := url.Parse(endpoint); err == nil {
		return strings.ToLower(parsed.Hostname())
	}
	return ""
}

// cloudOf returns the Azure cloud that an endpoint is in, if any.
func cloudOf(endpoint string) (cloud.Configuration, bool) {
	for suffix, configuration := range map[string]cloud.Configuration{
		".core.windows.net": cloud.AzurePublic, ".storage.azure.net": cloud.AzurePublic,
		".core.usgovcloudapi.net": cloud.AzureGovernment, ".core.chinacloudapi.cn": cloud.AzureChina,
	} {
		if strings.HasSuffix(hostOf(endpoint), suffix) {
			return configuration, true
		}
	}
	return cloud.AzurePublic, false
}

// clientOptions turns off the SDK's retries, since package remote does the retrying.
func clientOptions() azcore.ClientOptions {
	return azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}, Transport: &http.Client{Transport: remote.Transport()}}
}

func open(ctx context.Context, address remote.Address) (*remote.Bucket, error) {
	a, err := findAccount(address)
	if err != nil {
		return nil, err
	}
	identity := sync.OnceValues(func() (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) })
	client, source, err := a.connect(ctx, address, identity)
	if err != nil {
		return nil, err
	}
	// A connection string has an endpoint of its own.
	a.endpoint = client.URL()
	host := hostOf(a.endpoint)
	a.emulator = a.emulator || host == "localhost" || net.ParseIP(host).IsLoopback()
	_, isAzure := cloudOf(a.endpoint)
	s := service{client, address.Bucket, newManagement(a, address, identity)}
	return &remote.Bucket{
		Service: s, Location: locationOf(a.endpoint), Credentials: source, Custom: !isAzure, NeedsTombstones: true, Inspections: s.management.inspections(),
	}, nil
}

// connect makes the container's client with the first credentials that it finds, in the order that Pulumi's DIY backend
// uses: an account key, a SAS token, a connection string, then Microsoft Entra ID. source tells the user which it was.
func (a account) connect(
	ctx context.Context, address remote.Address, identity func() (azcore.TokenCredential, error),
) (client *container.Client, source string, err error) {
	options := &container.ClientOptions{ClientOptions: clientOptions()}
	location := a.endpoint + "/" + url.PathEscape(address.Bucket)
	signer := os.Getenv(accountVariable)
	if a.emulator {
		signer = cmp.Or(a.name, signer)
	}
	switch key, sas, connection := os.Getenv(keyVariable), os.Getenv(sasVariable), connectionString(); {
	case key != "" && signer != "":
		if err := a.checkAccount(address.Query, accountVariable, accountsNamed(os.Getenv(accountVariable), "")); err != nil {
			return nil, "", err
		}
		shared, err := container.NewSharedKeyCredential(signer, key)
		if err != nil {
			return nil, "", fmt.Errorf("%w: %s is not an account's key: %w", remote.ErrNoCredentials, keyVariable, err)
		}
		client, err = container.NewClientWithSharedKeyCredential(location, shared, options)
		return client, keyVariable, err
	case sas != "":
		if err := a.checkAccount(address.Query, accountVariable, accountsNamed(os.Getenv(accountVariable), "")); err != nil {
			return nil, "", err
		}
		client, err = container.NewClientWithNoCredential(location+"?"+strings.TrimPrefix(sas, "?"), options)
		return client, sasVariable, err
	case connection != "":
		if address.Query.Get("endpoint") != "" {
			connection += ";BlobEndpoint=" + a.endpoint
		}
		if client, err = container.NewClientFromConnectionString(connection, address.Bucket, options); err != nil {
			return nil, "", fmt.Errorf("%w: %s: %w", remote.ErrNoCredentials, connectionVariable, err)
		}
		return client, connectionVariable, a.checkConnectionString(address.Query, client.URL())
	case a.emulator:
		return nil, "", refusal.New(refusal.EmulatorCredentials, "an azblob:// URL that names an emulator signs only with the environment's credentials, and there are none").
			WithFix("Set %s and %s, or %s.", accountVariable, keyVariable, sasVariable)
	}
	credential, err := identity()
	if err == nil {
		_, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	if err != nil {
		return nil, "", errors.Join(fmt.Errorf("%w; run `az login`, or set %s and %s", remote.ErrNoCredentials, accountVariable, keyVariable), err)
	}
	client, err = container.NewClient(location, credential, options)
	return client, "Microsoft Entra ID", err
}

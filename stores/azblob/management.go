package azblob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"

	"github.com/plunge-iac/plunge/internal/remote"
)

// management reads a storage account's settings. Only Azure Resource Manager has them, and it does not accept an
// account key.
type management struct {
	commands
	// records is the prefix of the blobs that hold plunge's records. It begins with the container's name, as the
	// prefixes of a lifecycle rule do.
	records string
	// clients returns the Resource Manager clients, or the reason why the settings cannot be read.
	clients func() (*armstorage.ClientFactory, error)
	// access tells the user what to do so that the settings can be read.
	access string
}

// newManagement sends no request and never fails, since blobs can be used without Resource Manager. Whatever is missing
// is reported when a setting is read. The query key metadata_host names an emulator's stand-in for Resource Manager.
func newManagement(a account, address remote.Address, identity func() (azcore.TokenCredential, error)) management {
	m := management{records: address.Bucket + "/" + address.Records, commands: commands{
		account:      a.name,
		group:        cmp.Or(address.Query.Get("resource_group"), os.Getenv("AZURE_RESOURCE_GROUP")),
		subscription: cmp.Or(address.Query.Get("subscription_id"), os.Getenv("AZURE_SUBSCRIPTION_ID")),
	}}
	unavailable := func(why, access string) management {
		m.clients, m.access = func() (*armstorage.ClientFactory, error) { return nil, errors.New(why) }, access
		return m
	}
	options := &arm.ClientOptions{ClientOptions: clientOptions(), DisableRPRegistration: true}
	options.Cloud, _ = cloudOf(a.endpoint)
	switch host := address.Query.Get("metadata_host"); {
	case a.emulator && host == "":
		return unavailable("the emulator has no management API", "name the emulator's management API with metadata_host")
	case m.group == "" || m.subscription == "" || m.account == "":
		return unavailable("the account's subscription or resource group is not known",
			"put subscription_id and resource_group in the store's URL, or set AZURE_SUBSCRIPTION_ID and AZURE_RESOURCE_GROUP")
	case a.emulator:
		endpoint := remote.WithScheme(host, "https")
		options.Cloud = cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint},
		}}
		options.InsecureAllowCredentialWithHTTP = true
		identity = func() (azcore.TokenCredential, error) { return emulatorToken{}, nil }
	}
	m.access = "log in with `az login` or as a service principal, and have it granted: " + m.grantReader()
	m.clients = sync.OnceValues(func() (*armstorage.ClientFactory, error) {
		credential, err := identity()
		if err != nil {
			return nil, err
		}
		return armstorage.NewClientFactory(m.subscription, credential, options)
	})
	return m
}

// emulatorToken is a dummy credential for an emulator's management API, so that no real token is sent there.
type emulatorToken struct{}

func (emulatorToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "emulator", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func (m management) inspections() []remote.Inspection {
	inspection := func(setting string, inspect func(context.Context, *armstorage.ClientFactory) ([]remote.Finding, error)) remote.Inspection {
		return remote.Inspection{
			Settings: []string{setting}, MayDestroy: setting == lifecycleManagement, Access: m.access,
			Inspect: func(ctx context.Context) ([]remote.Finding, error) {
				clients, err := m.clients()
				if err != nil {
					return nil, err
				}
				findings, err := inspect(ctx, clients)
				switch code := codeOf(err); code {
				case "ResourceNotFound", "ResourceGroupNotFound", "SubscriptionNotFound", "ParentResourceNotFound":
					return nil, fmt.Errorf("%s; check the account's subscription_id and resource_group", code)
				}
				return findings, classify(err)
			},
		}
	}
	return []remote.Inspection{
		inspection(blobVersioning, func(ctx context.Context, clients *armstorage.ClientFactory) ([]remote.Finding, error) {
			properties, err := m.properties(ctx, clients)
			return m.judgeVersioning(properties), err
		}),
		inspection(lifecycleManagement, func(ctx context.Context, clients *armstorage.ClientFactory) ([]remote.Finding, error) {
			rules, err := m.rules(ctx, clients)
			return m.judgeLifecycle(rules, m.records), err
		}),
		inspection(publicAccess, func(ctx context.Context, clients *armstorage.ClientFactory) ([]remote.Finding, error) {
			response, err := clients.NewAccountsClient().GetProperties(ctx, m.group, m.account, nil)
			return m.judgePublicAccess(valueOf(response.Properties)), err
		}),
	}
}

func (m management) properties(ctx context.Context, clients *armstorage.ClientFactory) (armstorage.BlobServicePropertiesProperties, error) {
	response, err := clients.NewBlobServicesClient().GetServiceProperties(ctx, m.group, m.account, nil)
	return valueOf(response.BlobServiceProperties.BlobServiceProperties), err
}

func (m management) rules(ctx context.Context, clients *armstorage.ClientFactory) ([]*armstorage.ManagementPolicyRule, error) {
	response, err := clients.NewManagementPoliciesClient().Get(ctx, m.group, m.account, armstorage.ManagementPolicyNameDefault, nil)
	if codeOf(err) == "ManagementPolicyNotFound" {
		err = nil
	}
	return valueOf(valueOf(response.Properties).Policy).Rules, err
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return answer.ErrorCode
	}
	return ""
}

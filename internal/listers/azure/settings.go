package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// settings are the configuration of the azure and azure-native providers. The fields' names differ from the keys only
// in letter case.
type settings struct {
	SubscriptionID, TenantID, Environment, MetadataHost, DisableInstanceDiscovery survey.Text

	ClientID, ClientIDFilePath, ClientSecret, ClientSecretFilePath      survey.Text
	ClientCertificate, ClientCertificatePath, ClientCertificatePassword survey.Text

	UseOIDC, OIDCToken, OIDCTokenFilePath, OIDCRequestURL, OIDCRequestToken, OIDCAudience survey.Text
	ADOPipelineServiceConnectionID, UseAKSWorkloadIdentity                                survey.Text

	UseMSI, MSIEndpoint, UseCLI, UseDefaultAzureCredential survey.Text
}

func (s settings) subscription() string { return s.SubscriptionID.OrEnv("ARM_SUBSCRIPTION_ID") }

func (s settings) metadataHost() string {
	return s.MetadataHost.OrEnv("ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST")
}

// account is the cloud and the subscription that the provider works in, and its credential.
type account struct {
	cloud        cloud.Configuration
	subscription string
	credential   azcore.TokenCredential
}

// signIn works out the provider's cloud and subscription, and gets a token before anything is listed, so that a failure
// to sign in is reported once. It tells found the provider's secrets, which are then masked in the listing's errors.
func (s settings) signIn(ctx context.Context, pkg string, found *survey.Survey) (account, error) {
	who, err := s.identity(pkg)
	found.AddSecrets(who.secrets()...)
	if err != nil {
		return account{}, err
	}
	a := account{subscription: s.subscription()}
	environment := s.Environment.OrEnv("ARM_ENVIRONMENT", "AZURE_ENVIRONMENT")
	if who.method == byCLI {
		current, err := showCLIAccount(ctx, a.subscription)
		if err != nil {
			return a, err
		}
		a.subscription, environment = current.ID, cmp.Or(environment, current.EnvironmentName)
	}
	if a.subscription == "" {
		return a, errors.New("the provider has no subscription")
	}
	if a.cloud, err = findCloud(ctx, environment, s.metadataHost()); err != nil {
		return a, err
	}
	credential, err := who.credential(a)
	if err != nil {
		return a, fmt.Errorf("sign in to Azure: %w", err)
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{a.cloud.Services[cloud.ResourceManager].Audience + "/.default"}})
	if err != nil {
		return a, fmt.Errorf("sign in to Azure: %w", err)
	}
	a.credential = fixedToken(token)
	return a, nil
}

// fixedToken is a credential that always gives the same token, which is valid for longer than a listing takes. The
// Azure CLI's credential would run `az` again for each request.
type fixedToken azcore.AccessToken

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken(t), nil
}

type cliAccount struct{ ID, EnvironmentName string }

// showCLIAccount asks the Azure CLI for the ID and the cloud of the given subscription, or of its current one if none
// is given.
func showCLIAccount(ctx context.Context, subscription string) (cliAccount, error) {
	show := exec.CommandContext(ctx, "az", "account", "show", "--output=json")
	if subscription != "" {
		show.Args = append(show.Args, "--subscription="+subscription)
	}
	var current cliAccount
	output, err := show.Output()
	if err == nil {
		err = json.Unmarshal(output, &current)
	}
	if err != nil {
		return current, fmt.Errorf("the provider has no other credentials, and `az account show` failed: %w", err)
	}
	return current, nil
}

func findCloud(ctx context.Context, environment, metadataHost string) (cloud.Configuration, error) {
	if metadataHost != "" {
		return describedCloud(ctx, environment, metadataHost)
	}
	switch strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(environment), "azure"), "cloud") {
	case "", "public", "global":
		return cloud.AzurePublic, nil
	case "usgovernment", "usgov", "usgovernmentl4":
		return cloud.AzureGovernment, nil
	case "china":
		return cloud.AzureChina, nil
	}
	return cloud.Configuration{}, fmt.Errorf("the Azure environment %q is not known, and the provider has no metadataHost", environment)
}

type cloudDescription struct {
	Name, ResourceManager string
	Authentication        struct {
		LoginEndpoint string
		Audiences     []string
	}
}

// describedCloud asks a metadata host for its endpoints. An older host describes several clouds.
func describedCloud(ctx context.Context, environment, host string) (cloud.Configuration, error) {
	base := "https://" + strings.TrimPrefix(host, "https://")
	var described survey.List[cloudDescription]
	if err := getJSON(ctx, runtime.JoinPaths(base, "/metadata/endpoints?api-version=2022-09-01"), "", &described); err != nil {
		return cloud.Configuration{}, fmt.Errorf("ask the metadata host: %w", err)
	}
	for _, d := range described {
		if (len(described) == 1 || strings.EqualFold(d.Name, environment)) && d.Authentication.LoginEndpoint != "" && len(d.Authentication.Audiences) > 0 {
			return cloud.Configuration{
				ActiveDirectoryAuthorityHost: d.Authentication.LoginEndpoint,
				Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
					cloud.ResourceManager: {Endpoint: cmp.Or(d.ResourceManager, base), Audience: d.Authentication.Audiences[0]},
				},
			}, nil
		}
	}
	return cloud.Configuration{}, fmt.Errorf("the metadata host %s does not describe the environment %q", host, environment)
}

func getJSON(ctx context.Context, url, bearer string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

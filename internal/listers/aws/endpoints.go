package aws

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

const taggingService = "resourcegroupstaggingapi"

// endpoints are the custom endpoints that a provider is set to use.
type endpoints struct {
	// byService has keys from [serviceKey].
	byService map[string]string
	// general is for every service that has none of its own.
	general string
	// skipsSignIn is set if skipCredentialsValidation and skipRequestingAccountId are both on, as is usual with an
	// emulator. The provider then never checks its credentials with STS.
	skipsSignIn bool
}

// serviceKey normalizes a service's name, so that its SDK ID, its environment variable, and its keys in a profile and
// in the provider's settings all give the same key.
func serviceKey(name string) string {
	key := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(name))
	if key == "resourcegroupstagging" {
		return taggingService
	}
	return key
}

// customEndpoints collects the custom endpoints from the profile, the environment and the provider's settings. Later
// sources override earlier ones.
func customEndpoints(ctx context.Context, s settings, loaded sdk.Config) endpoints {
	e := endpoints{byService: map[string]string{}, general: sdk.ToString(loaded.BaseEndpoint),
		skipsSignIn: s.SkipCredentialsValidation.IsOn() && s.SkipRequestingAccountID.IsOn()}
	set := func(service, url string) {
		if url != "" {
			e.byService[serviceKey(service)] = url
		}
	}
	if ignored, _, _ := sdkconfig.GetIgnoreConfiguredEndpoints(ctx, loaded.ConfigSources); !ignored {
		for _, source := range loaded.ConfigSources {
			if profile, ok := source.(sdkconfig.SharedConfig); ok && os.Getenv("AWS_ENDPOINT_URL") == "" {
				for service, values := range profile.Services.ServiceValues {
					set(service, values["endpoint_url"])
				}
			}
		}
		for _, variable := range os.Environ() {
			name, url, _ := strings.Cut(variable, "=")
			if service, ok := strings.CutPrefix(name, "AWS_ENDPOINT_URL_"); ok {
				set(service, url)
			}
		}
	}
	// The Terraform provider still reads these older variables.
	for _, service := range []string{"DYNAMODB", "IAM", "S3", "STS"} {
		set(service, survey.Text(e.byService[serviceKey(service)]).OrEnv("TF_AWS_"+service+"_ENDPOINT", "AWS_"+service+"_ENDPOINT"))
	}
	for _, block := range s.Endpoints {
		for service, url := range block {
			set(service, url)
		}
	}
	return e
}

// amazonSTS matches an endpoint of AWS's own STS, such as a regional or a private one.
var amazonSTS = regexp.MustCompile(`(?i)^(https://)?([a-z0-9-]+\.)?sts(-fips)?\.([a-z0-9-]+\.){0,2}(amazonaws\.com(\.cn)?|api\.aws)(:443)?/?$`)

// outsideAWS reports whether the provider's credentials are for an emulator or another vendor, and so must
// not be sent to AWS. A custom endpoint for STS decides this by its host. Without one, a provider that checks its
// credentials does so at AWS and has an account there, whatever its other endpoints. A provider that skips the check is
// taken to be outside AWS if any service has an endpoint of its own.
func (e *endpoints) outsideAWS() bool {
	if url := e.byService["sts"]; url != "" {
		return !amazonSTS.MatchString(url)
	}
	return e.skipsSignIn && len(e.byService) > 0
}

// noEndpoint is the error for a service that has no custom endpoint, when the credentials must not be sent to AWS.
type noEndpoint string

func (service noEndpoint) Error() string {
	return "the provider has custom endpoints and does not sign in at AWS, so set its endpoint for " + string(service) + " too, or AWS_ENDPOINT_URL for all"
}

// ResolveEndpoint returns the custom endpoint that is set for the service, or the one that is set for all. If there is
// none, the SDK sends the request to AWS. When the credentials are from outside AWS, that is refused for the tagging API
// and IAM, which the provider itself may never call. The calls that fetch credentials go where the provider's would.
//
//nolint:staticcheck // See [settings.load].
func (e *endpoints) ResolveEndpoint(service, region string, _ ...any) (sdk.Endpoint, error) {
	key := serviceKey(service)
	url := cmp.Or(e.byService[key], e.general)
	if url == "" && (key == taggingService || key == "iam") && e.outsideAWS() {
		return sdk.Endpoint{}, noEndpoint(key)
	}
	if url == "" {
		return sdk.Endpoint{}, &sdk.EndpointNotFoundError{}
	}
	if !strings.Contains(url, "://") {
		url = "https://" + url
	}
	// In the commercial partition, IAM's requests are signed for us-east-1, whatever the provider's region.
	if key == "iam" && partitionOf(region).name == "aws" {
		region = partitionOf(region).home
	}
	return sdk.Endpoint{URL: url, SigningRegion: region, Source: sdk.EndpointSourceCustom}, nil
}

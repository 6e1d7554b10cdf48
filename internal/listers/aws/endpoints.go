package aws

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

const taggingService = "resourcegroupstaggingapi"

// endpoints are a provider's custom ones.
type endpoints struct {
	// byService has keys from [serviceKey].
	byService map[string]string
	// general is for every service that has none of its own.
	general string
}

// serviceKey is the same for a service's SDK ID, its variable, and its keys in a profile and in the provider.
func serviceKey(name string) string {
	key := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(name))
	if key == "resourcegroupstagging" {
		return taggingService
	}
	return key
}

// customEndpoints gathers them from the weakest source to the strongest.
func customEndpoints(ctx context.Context, blocks []survey.Strings, loaded sdk.Config) endpoints {
	e := endpoints{byService: map[string]string{}, general: sdk.ToString(loaded.BaseEndpoint)}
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
		set(service, survey.Text(e.byService[serviceKey(service)]).Or("TF_AWS_"+service+"_ENDPOINT", "AWS_"+service+"_ENDPOINT"))
	}
	for _, block := range blocks {
		for service, url := range block {
			set(service, url)
		}
	}
	return e
}

// noEndpoint is the refusal to call a service in the public cloud.
type noEndpoint string

func (service noEndpoint) Error() string {
	return "the provider has custom endpoints, but none for " + string(service)
}

// ResolveEndpoint leaves a service to the SDK only if the provider has no custom endpoint at all,
// or if the service merely signs a user in.
//
//nolint:staticcheck // See [settings.load].
func (e *endpoints) ResolveEndpoint(service, region string, _ ...any) (sdk.Endpoint, error) {
	key := serviceKey(service)
	url := cmp.Or(e.byService[key], e.general)
	if url == "" && len(e.byService) > 0 && slices.Contains([]string{taggingService, "iam", "sts"}, key) {
		urls := slices.Compact(slices.Sorted(maps.Values(e.byService)))
		if len(urls) > 1 {
			return sdk.Endpoint{}, noEndpoint(key)
		}
		url = urls[0]
	}
	if url == "" {
		return sdk.Endpoint{}, &sdk.EndpointNotFoundError{}
	}
	if !strings.Contains(url, "://") {
		url = "https://" + url
	}
	if key == "iam" && partitionOf(region).name == "aws" {
		region = partitionOf(region).home
	}
	return sdk.Endpoint{URL: url, SigningRegion: region, Source: sdk.EndpointSourceCustom}, nil
}

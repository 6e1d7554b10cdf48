package aws

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"golang.org/x/net/http/httpproxy"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// settings are the parts of a provider's configuration that decide how to reach AWS. [survey.Run] decodes them from
// JSON, whose keys differ from the fields' names only in letter case.
//
// They cover pulumi-aws in any version, Terraform's AWS provider as added with "pulumi package add", and aws-native.
// These name some settings differently, which is why there are both singular and plural fields.
type settings struct {
	Region, STSRegion, Profile  string
	AccessKey, SecretKey, Token string

	SharedCredentialsFile                     string
	SharedCredentialsFiles, SharedConfigFiles survey.List[string]

	AssumeRole, AssumeRoles                                survey.List[role]
	AssumeRoleWithWebIdentity, AssumeRoleWithWebIdentities survey.List[role]

	Endpoints                             survey.List[survey.StringMap]
	UseFIPSEndpoint, UseDualstackEndpoint survey.Text

	HTTPProxy, HTTPSProxy, NoProxy, CustomCABundle string
	Insecure, MaxRetries                           survey.Text

	EC2MetadataServiceEndpoint                                               string
	SkipMetadataAPICheck, SkipCredentialsValidation, SkipRequestingAccountID survey.Text
}

// secrets returns the values to mask in error messages. A proxy's URL is among them since it may hold a password.
func (s settings) secrets() []string {
	secrets := []string{s.SecretKey, s.Token, s.HTTPProxy, s.HTTPSProxy}
	for _, identity := range s.webIdentities() {
		secrets = append(secrets, identity.WebIdentityToken)
	}
	return secrets
}

func (s settings) webIdentities() []role {
	return slices.Concat(s.AssumeRoleWithWebIdentity, s.AssumeRoleWithWebIdentities)
}

// load returns the SDK's configuration. Its region is set, as far as it is known, even on failure.
func (s settings) load(ctx context.Context, pkg string) (sdk.Config, error) {
	partial := sdk.Config{Region: survey.Text(s.Region).OrEnv("AWS_REGION", "AWS_DEFAULT_REGION")}
	options, err := s.loadOptions(pkg)
	if err != nil {
		return partial, err
	}
	// The endpoints are given as a resolver. Unlike a client's own endpoint, that also applies to the STS client which
	// the SDK makes for a profile's role. The resolver starts empty and is filled in below, since some endpoints come
	// from the profile that this call loads.
	var custom endpoints
	loaded, err := sdkconfig.LoadDefaultConfig(ctx, append(options, sdkconfig.WithEndpointResolverWithOptions(&custom))...) //nolint:staticcheck
	if err != nil {
		return partial, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if loaded.Region == "" {
		return partial, errors.New("the provider has no region")
	}
	custom = customEndpoints(ctx, s, loaded)
	loaded.Credentials, err = s.assumeRoles(loaded)
	return loaded, err
}

func (s settings) loadOptions(pkg string) ([]func(*sdkconfig.LoadOptions) error, error) {
	if pkg == "aws-native" {
		// In aws-native, AWS_PROFILE also takes precedence over keys in the environment.
		s.Profile = survey.Text(s.Profile).OrEnv("AWS_PROFILE")
	}
	options := []func(*sdkconfig.LoadOptions) error{
		sdkconfig.WithRegion(s.Region),
		sdkconfig.WithSharedConfigProfile(s.Profile),
		sdkconfig.WithSharedConfigFiles(expandPaths(s.SharedConfigFiles)),
		sdkconfig.WithSharedCredentialsFiles(expandPaths(append(s.SharedCredentialsFiles, s.SharedCredentialsFile))),
		sdkconfig.WithEC2IMDSEndpoint(s.EC2MetadataServiceEndpoint),
		sdkconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(s.configureTransport)),
		sdkconfig.WithRetryer(s.newRetryer),
	}
	if s.AccessKey != "" || s.SecretKey != "" {
		options = append(options, sdkconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, s.Token)))
	}
	if s.SkipMetadataAPICheck.IsOn() {
		options = append(options, sdkconfig.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	if s.UseFIPSEndpoint.IsOn() {
		options = append(options, sdkconfig.WithUseFIPSEndpoint(sdk.FIPSEndpointStateEnabled))
	}
	if s.UseDualstackEndpoint.IsOn() {
		options = append(options, sdkconfig.WithUseDualStackEndpoint(sdk.DualStackEndpointStateEnabled))
	}
	if s.CustomCABundle != "" {
		bundle, err := os.ReadFile(survey.ExpandHome(s.CustomCABundle))
		if err != nil {
			return nil, fmt.Errorf("read customCaBundle: %w", err)
		}
		options = append(options, sdkconfig.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	return options, nil
}

// expandPaths expands "~" and variables in the paths. It returns nil if there are none, so that the SDK uses its
// default files.
func expandPaths(paths []string) []string {
	var expanded []string
	for _, path := range paths {
		if path != "" {
			expanded = append(expanded, survey.ExpandHome(os.ExpandEnv(path)))
		}
	}
	return expanded
}

func (s settings) configureTransport(transport *http.Transport) {
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = cmp.Or(s.HTTPProxy, proxies.HTTPProxy)
	// The provider uses httpProxy for HTTPS too, where nothing else is set.
	proxies.HTTPSProxy = cmp.Or(s.HTTPSProxy, proxies.HTTPSProxy, s.HTTPProxy)
	proxies.NoProxy = cmp.Or(s.NoProxy, proxies.NoProxy)
	proxyFor := proxies.ProxyFunc()
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
	if s.Insecure.IsOn() {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
}

// newRetryer follows the provider's maxRetries only if that is low. The default of 25 would take longer than a listing
// may.
func (s settings) newRetryer() sdk.Retryer {
	attempts := 6
	if limit, err := strconv.Atoi(string(s.MaxRetries)); err == nil && limit > 0 {
		attempts = min(attempts, limit)
	}
	return retry.NewStandard(func(o *retry.StandardOptions) {
		// The default quota of retries would run out on IAM's calls for tags.
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = attempts, 4*time.Second, ratelimit.None
	})
}

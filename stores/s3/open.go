package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/plunge-iac/plunge/internal/remote"
)

// switchKeys are the query keys that take true or false.
var switchKeys = []string{
	"anonymous", "hostname_immutable", "dualstack", "fips", "accelerate", "use_path_style", "s3ForcePathStyle", "disable_https", "disableSSL",
}

// Driver is how plunge opens an s3:// URL.
func Driver() remote.Driver {
	return remote.Driver{
		// awssdk and rate_limiter_capacity configure the DIY backend's own client. They are accepted and ignored.
		QueryKeys: append([]string{
			"region", "profile", "role", "endpoint", "bucket_owner", "ssetype", "kmskeyid",
			"request_checksum_calculation", "response_checksum_validation", "awssdk", "rate_limiter_capacity",
		}, switchKeys...),
		Settings: []string{versioning, lifecycle, publicAccessBlock},
		Place:    func(query url.Values) []string { return []string{query.Get("endpoint")} },
		Open:     open,
	}
}

// options are a URL's query, read as Pulumi's DIY backend reads it.
type options struct {
	query url.Values
	// on says which of switchKeys are true.
	on map[string]bool
	// endpoint is the URL's endpoint, with a scheme, or empty if the URL names none.
	endpoint string
	// emulator is set if that endpoint is any server but Amazon S3, such as MinIO or R2. An endpoint that comes from
	// the environment or a profile does not count.
	emulator bool
}

func readOptions(address remote.Address) (o options, err error) {
	o.query, o.endpoint = address.Query, address.Query.Get("endpoint")
	if o.on, err = address.Switches(switchKeys...); err != nil || o.endpoint == "" {
		return o, err
	}
	if !strings.Contains(o.endpoint, "://") {
		o.endpoint = "https://" + o.endpoint
	} else {
		// A scheme that is written out wins over disableSSL, though not over disable_https.
		o.on["disableSSL"] = false
	}
	endpoint, err := url.Parse(o.endpoint)
	if err != nil || endpoint.Host == "" {
		return o, fmt.Errorf("the endpoint %q is not a URL; write it as in https://minio.example.com:9000", o.query.Get("endpoint"))
	}
	if o.on["disableSSL"] || o.on["disable_https"] {
		endpoint.Scheme = "http"
	}
	o.endpoint, o.emulator = endpoint.String(), !isAmazon(endpoint.String())
	return o, nil
}

func open(ctx context.Context, address remote.Address) (*remote.Bucket, error) {
	o, err := readOptions(address)
	if err != nil {
		return nil, err
	}
	s := &service{bucket: &address.Bucket, owner: orNil(o.query.Get("bucket_owner")), kmsKey: orNil(o.query.Get("kmskeyid"))}
	if s.encryption, err = oneOf(o.query, "ssetype", types.ServerSideEncryption("").Values()); err != nil {
		return nil, err
	}
	loaded, err := o.load(ctx)
	if err != nil {
		return nil, err
	}
	s.client = s3.NewFromConfig(loaded, o.apply)
	bucket := &remote.Bucket{
		Service: s, Location: locationOf(s.client.Options()), Credentials: "none",
		// A variable or a profile can name an endpoint too.
		Custom:      s.client.Options().BaseEndpoint != nil,
		Respell:     func() { s.unquotedETags.Store(!s.unquotedETags.Load()) },
		Inspections: s.inspections(commands{bucket: address.Bucket, flags: o.commandFlags()}, address.Records),
	}
	if s.client.Options().Region == "" {
		return nil, errors.New("the bucket's region is not known; put it in the store's URL, as in ?region=eu-west-1, or set AWS_REGION")
	}
	if !o.on["anonymous"] {
		found, err := loaded.Credentials.Retrieve(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run `aws sso login`", remote.ErrNoCredentials, err)
		}
		bucket.Credentials = found.Source
	}
	return bucket, nil
}

// oneOf returns the one of values that a query key is set to, in any letter case, or "" if the key is not set.
func oneOf[T ~string](query url.Values, key string, values []T) (T, error) {
	text := query.Get(key)
	if i := slices.IndexFunc(values, func(value T) bool { return strings.EqualFold(string(value), text) }); i >= 0 {
		return values[i], nil
	}
	if text != "" {
		return "", fmt.Errorf("the query key %s is %q; set it to one of %v", key, text, values)
	}
	return "", nil
}

// load reads the SDK's configuration and chooses the credentials. An emulator gets only static keys, so that using one
// never calls on a metadata server, SSO or STS.
func (o options) load(ctx context.Context) (loaded aws.Config, err error) {
	loads := []func(*config.LoadOptions) error{
		config.WithRegion(o.query.Get("region")), config.WithSharedConfigProfile(o.query.Get("profile")),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = remote.Connections
		})),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	for _, key := range []string{"request_checksum_calculation", "response_checksum_validation"} {
		if _, err := oneOf(o.query, key, []string{"when_required", "when_supported"}); err != nil {
			return loaded, err
		}
	}
	if o.emulator {
		// The mode "auto" would ask the metadata server for its region.
		loads = append(loads, config.WithDefaultsMode(aws.DefaultsModeLegacy))
	}
	if o.on["anonymous"] || o.emulator {
		// This keeps the SDK from setting up its own chain of credentials.
		loads = append(loads, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	loaded, err = config.LoadDefaultConfig(ctx, loads...)
	if o.emulator && !o.on["anonymous"] && (err == nil || isAboutProfile(err)) {
		keys, err := o.staticKeys(loaded, err)
		loaded.Credentials = credentials.StaticCredentialsProvider{Value: keys}
		return loaded, err
	}
	if err != nil {
		return loaded, fmt.Errorf("%w: %w", remote.ErrNoCredentials, err)
	}
	if role := o.query.Get("role"); role != "" && !o.emulator {
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), role), renewEarly)
	}
	return loaded, nil
}

// renewEarly has credentials renewed a minute before they expire. By default the SDK uses them up to their last
// instant, and a request that arrives with an expired token would fail the run.
func renewEarly(cache *aws.CredentialsCacheOptions) {
	cache.ExpiryWindow = max(cache.ExpiryWindow, time.Minute)
}

// apply sets the URL's options on the S3 client. It turns the SDK's retries off, since package remote does the retrying.
func (o options) apply(client *s3.Options) {
	client.Retryer, client.RetryMaxAttempts = aws.NopRetryer{}, 0
	// The SDK's warnings would break into the progress display.
	client.Logger = logging.Nop{}
	client.UseAccelerate = o.on["accelerate"]
	client.UsePathStyle = o.on["use_path_style"] || o.on["s3ForcePathStyle"] || o.on["hostname_immutable"] && o.endpoint != ""
	client.EndpointOptions.DisableHTTPS = o.on["disable_https"] || o.on["disableSSL"]
	if o.on["dualstack"] {
		client.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if o.on["fips"] {
		client.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	if o.endpoint != "" {
		// The SDK rejects the FIPS and dual-stack options together with an endpoint.
		client.BaseEndpoint = &o.endpoint
		client.EndpointOptions.UseFIPSEndpoint, client.EndpointOptions.UseDualStackEndpoint = aws.FIPSEndpointStateDisabled, aws.DualStackEndpointStateDisabled
	}
	if o.emulator {
		client.Region = cmp.Or(client.Region, "us-east-1")
	}
	// Many servers that imitate S3 reject the checksums that the SDK sends by default. So with an endpoint, checksums
	// are used only when required, unless the URL or the environment says otherwise.
	checksums := func(key string) string {
		if chosen := cmp.Or(o.query.Get(key), os.Getenv("AWS_"+strings.ToUpper(key))); chosen != "" || client.BaseEndpoint == nil {
			return strings.ToLower(chosen)
		}
		return "when_required"
	}
	switch checksums("request_checksum_calculation") {
	case "when_required":
		client.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	case "when_supported":
		client.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported
	}
	switch checksums("response_checksum_validation") {
	case "when_required":
		client.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	case "when_supported":
		client.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenSupported
	}
}

// commandFlags returns the flags that lead the AWS CLI to the same bucket.
func (o options) commandFlags() (flags []string) {
	for _, flag := range [][]string{{"--endpoint-url", o.endpoint}, {"--region", o.query.Get("region")}, {"--profile", o.query.Get("profile")}} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	return flags
}

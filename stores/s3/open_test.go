package s3

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// The requests go to a function, and never to the network.
func TestWhereRequestsGo(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-west-2", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "",
	} {
		t.Setenv(name, value)
	}
	for rawQuery, want := range map[string]string{
		"":                                     "https://acme.s3.us-west-2.amazonaws.com/key",
		"region=eu-west-1&use_path_style=true": "https://s3.eu-west-1.amazonaws.com/acme/key",
		"fips=true&dualstack=true":             "https://acme.s3-fips.dualstack.us-west-2.amazonaws.com/key",
		"accelerate=true&disableSSL=true":      "http://acme.s3-accelerate.amazonaws.com/key",
		"endpoint=store.invalid":               "https://acme.store.invalid/key",

		"endpoint=store.invalid:9000&disableSSL=true&s3ForcePathStyle=true":      "http://store.invalid:9000/acme/key",
		"endpoint=https://store.invalid&disableSSL=true&hostname_immutable=true": "https://store.invalid/acme/key",
	} {
		query, err := url.ParseQuery(rawQuery)
		require.NoError(t, err)
		bucket, err := open(t.Context(), remote.Address{Bucket: "acme", Query: query})
		require.NoError(t, err)
		require.Equal(t, query.Has("endpoint"), bucket.Custom)

		var sent []string
		s := bucket.Service.(*service)
		s.client = s3.New(s.client.Options(), func(o *s3.Options) {
			o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
				sent = append(sent, r.URL.Scheme+"://"+r.URL.Host+r.URL.Path)
				return nil, &url.Error{Err: errors.New("connection reset")}
			})
		})
		_, err = s.Put(t.Context(), "key", []byte("x"), "")
		require.ErrorIs(t, err, remote.ErrUnavailable)
		require.Equal(t, []string{want}, sent, "the SDK makes one try")
	}
}

package s3

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// standIn opens a bucket whose every request, to STS too, gets an answer that no emulator gives.
func standIn(t *testing.T, query url.Values, profile string, answer http.HandlerFunc) *remote.Bucket {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	profiles := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profiles, []byte("[profile ci]\n"+profile), 0o600))
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-west-2", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": profiles, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
		"AWS_ENDPOINT_URL_S3": server.URL, "AWS_ENDPOINT_URL_STS": server.URL, "AWS_ENDPOINT_URL": server.URL,
	} {
		t.Setenv(name, value)
	}
	bucket, err := open(t.Context(), remote.Address{Bucket: "acme", Query: query, Records: "team/.pulumi/records/"})
	require.NoError(t, err)
	return bucket
}

func TestAmazonsAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, want string
	}{
		{http.StatusBadRequest, "KMS.ThrottlingException", remote.ErrBusy.Error()},
		{http.StatusConflict, "ConditionalRequestConflict", remote.ErrBusy.Error()},
		{http.StatusServiceUnavailable, "SlowDown", remote.ErrUnavailable.Error()},
		{http.StatusBadRequest, "RequestTimeout", remote.ErrUnavailable.Error()},
		{http.StatusBadRequest, "ExpiredToken", remote.ErrDenied.Error()},
		{http.StatusForbidden, "AccessDenied", remote.ErrDenied.Error()},
		{http.StatusForbidden, "InvalidObjectState", "has been archived"},
		{http.StatusNotFound, "NoSuchBucket", remote.ErrNoBucket.Error()},
		{http.StatusMovedPermanently, "PermanentRedirect", "region=eu-west-1"},
	} {
		bucket := standIn(t, nil, "", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", c.code)
		})
		_, err := bucket.Service.Get(t.Context(), "key")
		require.ErrorContains(t, err, c.want, c.code)
	}
}

func TestCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	const (
		role    = "arn:aws:iam::123456789012:role/deploy"
		profile = "role_arn = " + role + "\nsource_profile = ci\naws_access_key_id = dummy\naws_secret_access_key = dummy\n"
	)
	for _, query := range []url.Values{{"role": {role}}, {"profile": {"ci"}}} {
		var issued atomic.Int64
		var token atomic.Value
		bucket := standIn(t, query, profile, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				token.Store(r.Header.Get("X-Amz-Security-Token"))
				return
			}
			n, life := issued.Add(1), time.Hour
			if n == 1 {
				life = 30 * time.Second
			}
			_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>token-%d</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
				n, time.Now().Add(life).UTC().Format(time.RFC3339))
		})
		_, err := bucket.Service.Get(t.Context(), "key")
		require.NoError(t, err)
		require.Equal(t, "token-2", token.Load(), query)
	}
}

func TestARuleThatArchivesRecordsIsAWarning(t *testing.T) {
	for _, c := range []struct {
		prefix, class string
		warnings      int
	}{{"", "GLACIER", 1}, {"team/", "DEEP_ARCHIVE", 1}, {"", "GLACIER_IR", 0}, {"logs/", "GLACIER", 0}} {
		bucket := standIn(t, nil, "", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `<LifecycleConfiguration>
				<Rule><Status>Enabled</Status><Filter/><NoncurrentVersionExpiration><NoncurrentDays>5</NoncurrentDays></NoncurrentVersionExpiration></Rule>
				<Rule><Status>Enabled</Status><Filter><Prefix>`+c.prefix+`</Prefix></Filter>
				<Transition><Days>90</Days><StorageClass>`+c.class+`</StorageClass></Transition></Rule></LifecycleConfiguration>`)
		})
		findings := remote.New(bucket, remote.Options{}).Inspect(t.Context(), []string{versioning, publicAccessBlock})
		require.Len(t, findings, c.warnings, c)
		for _, finding := range findings {
			require.Equal(t, remote.Advice, finding.Severity)
		}
	}
}

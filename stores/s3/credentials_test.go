package s3

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// In these profiles, and in the cases below, SERVER stands for the test's server.
const testProfiles = `
[default]
aws_access_key_id = default
aws_secret_access_key = x
[profile minio]
aws_access_key_id = minio
aws_secret_access_key = x
[profile temporary]
aws_access_key_id = temporary
aws_secret_access_key = x
aws_session_token = own-token
[profile addressed]
aws_access_key_id = addressed
aws_secret_access_key = x
endpoint_url = SERVER
[profile role]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = minio
[profile role-with-keys]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = role-with-keys
aws_access_key_id = source
aws_secret_access_key = x
[profile role-of-environment]
role_arn = arn:aws:iam::123456789012:role/deploy
credential_source = Environment
[profile role-without-source]
role_arn = arn:aws:iam::123456789012:role/deploy
source_profile = absent
[profile sso]
sso_start_url = https://sso.invalid
sso_region = us-east-1
sso_account_id = 123456789012
sso_role_name = deploy
[profile process]
credential_process = false
[profile empty]
region = eu-west-1
`

func TestWhichKeysGoToAnotherServer(t *testing.T) {
	const (
		ambient = " AWS_ACCESS_KEY_ID=ambient AWS_SECRET_ACCESS_KEY=x AWS_SESSION_TOKEN=ambient-token"
		refused = "refused"
	)
	// Each case is a query, followed by the variables that are set. Its outcome is a key ID and a session token.
	for input, want := range map[string]string{
		"endpoint=SERVER&profile=minio":                             "minio",
		"endpoint=SERVER&profile=minio" + ambient:                   "minio",
		"endpoint=SERVER&profile=minio AWS_PROFILE=sso" + ambient:   "minio",
		"endpoint=SERVER&profile=temporary" + ambient:               "temporary own-token",
		"endpoint=SERVER&profile=in-credentials-file" + ambient:     "filed",
		"endpoint=SERVER&profile=default" + ambient:                 "default",
		"endpoint=SERVER&profile=minio&anonymous=true" + ambient:    "",
		"endpoint=SERVER AWS_PROFILE=minio":                         "minio",
		"endpoint=SERVER AWS_PROFILE=minio AWS_SESSION_TOKEN=stray": "minio",
		"endpoint=SERVER AWS_DEFAULT_PROFILE=minio":                 "minio",
		"endpoint=SERVER AWS_PROFILE=sso" + ambient:                 "ambient ambient-token",
		"endpoint=SERVER" + ambient:                                 "ambient ambient-token",
		"profile=addressed" + ambient:                               "addressed",
		"profile=minio AWS_ENDPOINT_URL_S3=SERVER" + ambient:        "minio",
		"endpoint=SERVER":                                                    refused,
		"endpoint=SERVER AWS_PROFILE=sso":                                    refused,
		"endpoint=SERVER&profile=role" + ambient:                             refused,
		"endpoint=SERVER&profile=role-with-keys" + ambient:                   refused,
		"endpoint=SERVER&profile=role-of-environment" + ambient:              refused,
		"endpoint=SERVER&profile=role-without-source" + ambient:              refused,
		"endpoint=SERVER&profile=sso" + ambient:                              refused,
		"endpoint=SERVER&profile=process" + ambient:                          refused,
		"endpoint=SERVER&profile=empty" + ambient:                            refused,
		"endpoint=SERVER&profile=absent" + ambient:                           refused,
		"endpoint=SERVER&profile=minio&role=arn:aws:iam::1:role/a" + ambient: refused,
	} {
		t.Run(input, func(t *testing.T) {
			signers := make(chan string, 10)
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				keyID := strings.TrimPrefix(regexp.MustCompile(`Credential=[^/]+`).FindString(r.Header.Get("Authorization")), "Credential=")
				signers <- strings.TrimSpace(keyID + " " + r.Header.Get("X-Amz-Security-Token"))
			}))
			defer server.Close()
			file := func(content string) string {
				path := filepath.Join(t.TempDir(), "profiles")
				require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "SERVER", server.URL)), 0o600))
				return path
			}
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "")
					require.NoError(t, os.Unsetenv(name))
				}
			}
			words := strings.Fields(strings.ReplaceAll(input, "SERVER", server.URL))
			for _, variable := range append(words[1:],
				"AWS_CONFIG_FILE="+file(testProfiles), "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
				"AWS_SHARED_CREDENTIALS_FILE="+file("[in-credentials-file]\naws_access_key_id = filed\naws_secret_access_key = x\n"),
				"AWS_ENDPOINT_URL_STS="+server.URL, "AWS_ENDPOINT_URL_SSO="+server.URL,
			) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			query, err := url.ParseQuery(words[0])
			require.NoError(t, err)

			bucket, err := open(t.Context(), remote.Address{Bucket: "acme", Query: query})
			require.Empty(t, signers, "opening asks no server")
			if want == refused {
				require.True(t, refusal.Is(err, refusal.EmulatorCredentials), "%v", err)
				if !query.Has("role") {
					require.ErrorContains(t, err, cmp.Or(query.Get("profile"), os.Getenv("AWS_PROFILE")))
				}
				return
			}
			require.NoError(t, err)
			_, err = bucket.Service.Get(t.Context(), "key")
			require.NoError(t, err)
			require.Equal(t, want, <-signers)
		})
	}
}

package storeurl

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

// A store's ID is derived from its location, so the test pins each spelling. Opening sends nothing.
func TestOnePlaceHasOneLocation(t *testing.T) {
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	cluster := func(server string) string {
		return file(fmt.Sprintf(`{"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": %q}}],
			"contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, server))
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if cloud, _, _ := strings.Cut(name, "_"); cloud == "AWS" || cloud == "AZURE" || cloud == "GOOGLE" || cloud == "STORAGE" {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-west-2", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "GOOGLE_OAUTH_ACCESS_TOKEN": "dummy",
		"AWS_CONFIG_FILE": file("[profile minio]\nendpoint_url = https://minio.invalid\naws_access_key_id = a\naws_secret_access_key = b\n"),
	} {
		t.Setenv(name, value)
	}
	const sas, connection = " AZURE_STORAGE_SAS_TOKEN=sig=secret", " AZURE_STORAGE_CONNECTION_STRING="

	// Each spelling is a URL, followed by the variables that are set for it.
	for want, spellings := range map[string][]string{
		"": {
			"s3://b", "s3://b?region=eu-west-1&fips=true", "s3://b?endpoint=S3.eu-west-1.amazonaws.com",
			"s3://b AWS_ENDPOINT_URL_S3=https://bucket.vpce-1a2b.s3.us-west-2.vpce.amazonaws.com",
			"gs://b", "gs://b?universe_domain=googleapis.com&anonymous=true",
		},
		"aws-cn":     {"s3://b?region=cn-north-1", "s3://b?region=cn-northwest-1&endpoint=s3.cn-northwest-1.amazonaws.com.cn"},
		"aws-us-gov": {"s3://b?region=us-gov-west-1"},
		"minio.invalid": {
			"s3://b?endpoint=minio.invalid", "s3://b?endpoint=https://MinIO.invalid:443/&region=cn-north-1", "s3://b?profile=minio",
			"s3://b?endpoint=minio.invalid&disableSSL=true", "s3://b AWS_ENDPOINT_URL=https://user:secret@minio.invalid/",
			"s3://b AWS_ENDPOINT_URL_S3=https://minio.invalid AWS_ENDPOINT_URL=https://other.invalid",
		},
		"s3-1.us-west-2.elb.amazonaws.com": {"s3://b?endpoint=s3-1.us-west-2.elb.amazonaws.com"},
		"localhost:9000": {
			"s3://b?endpoint=http://127.0.0.1:9000", "s3://b?endpoint=localhost:9000",
			"gs://b STORAGE_EMULATOR_HOST=localhost:9000", "gs://b STORAGE_EMULATOR_HOST=http://[::1]:9000/",
		},
		"storage.cloud.invalid": {"gs://b?universe_domain=cloud.invalid", "gs://b GOOGLE_CLOUD_UNIVERSE_DOMAIN=cloud.invalid"},
		"acme.blob.core.windows.net": {
			"azblob://b?storage_account=acme" + sas, "azblob://b AZURE_STORAGE_ACCOUNT=Acme AZURE_STORAGE_KEY=ZHVtbXk=",
			"azblob://b?endpoint=ACME.privatelink.blob.core.windows.net/" + sas,
			"azblob://b" + connection + "AccountName=acme;AccountKey=ZHVtbXk=",
			"azblob://b?storage_account=acme" + connection + "BlobEndpoint=https://acme.blob.core.windows.net/;SharedAccessSignature=sig=secret",
		},
		"other.blob.core.windows.net":      {"azblob://b?storage_account=other" + sas},
		"acme.blob.core.usgovcloudapi.net": {"azblob://b?storage_account=acme&domain=blob.core.usgovcloudapi.net" + sas},
		"localhost:10000/acme": {
			"azblob://b?endpoint=http://127.0.0.1:10000/acme/" + sas, "azblob://b?storage_account=acme&domain=localhost:10000" + sas,
			"azblob://b" + connection + "AccountName=acme;AccountKey=ZHVtbXk=;BlobEndpoint=http://127.0.0.1:10000/acme",
		},
		"cluster.invalid:6443": {
			"k8s://b?kubeconfig=" + cluster("https://Cluster.invalid:6443/"), "k8s://b?estate=e KUBECONFIG=" + cluster("cluster.invalid:6443"),
		},
		"rancher.invalid/k8s/clusters/c-1": {"k8s://b?kubeconfig=" + cluster("https://rancher.invalid/k8s/clusters/c-1")},
	} {
		for _, spelling := range spellings {
			t.Run(spelling, func(t *testing.T) {
				words := strings.Fields(spelling)
				for _, variable := range words[1:] {
					name, value, _ := strings.Cut(variable, "=")
					t.Setenv(name, value)
				}
				parsed, err := url.Parse(words[0])
				require.NoError(t, err)
				opened, err := drivers[parsed.Scheme].Open(t.Context(), remote.Address{Bucket: parsed.Host, Query: parsed.Query()})
				require.NoError(t, err)
				require.Equal(t, want, opened.Location)
			})
		}
	}
}

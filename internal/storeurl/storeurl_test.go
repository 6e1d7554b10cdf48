package storeurl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for text, want := range map[string]string{
		"plunge+file:///srv/state/":           "plunge+file:///srv/state",
		" plunge+file:///srv/state\r\n":       "plunge+file:///srv/state",
		"plunge+file://state":                 "plunge+file:///project/state",
		"plunge+file://../state":              "plunge+file:///state",
		"plunge+file://~":                     "plunge+file:///home/a",
		"plunge+file://~/a b%20c":             "plunge+file:///home/a/a b%20c",
		"plunge+file://.?no_tmp_dir=1":        "plunge+file:///project",
		"plunge+file:///srv?create_dir=yes":   "plunge+file:///srv?create_dir=true",
		"plunge+file:///srv?create_dir=false": "plunge+file:///srv",
	} {
		parsed, err := Parse(text, "/project")
		require.NoError(t, err, text)
		require.Equal(t, want, parsed.WithOptions(), text)
		again, err := Parse(want, "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.True(t, parsed.Matches(strings.TrimPrefix(want, Prefix), "/elsewhere"))
	}
}

func TestParseNamesTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"file:///srv":                      "as in plunge+file:///srv",
		"plunge+file://":                   "names no directory",
		"plunge+file:///srv?createdir=1":   "takes create_dir",
		"plunge+postgresql://a:hunter2@db": "k8s:// or postgres://",

		"s3://a:hunter2@b":                                         "as in plunge+s3://a:xxxxx@b",
		"plunge+s3://":                                             "names no bucket",
		"plunge+s3://a:hunter2%@b":                                 "it is not a URL",
		"plunge+s3://b?secret_key=hunter2":                         `UnknownQueryKeyError: the store's URL has the unknown query key "secret_key"`,
		"plunge+gs://b?region=r":                                   "A gs:// URL takes: access_id, allow_insecure",
		"plunge+s3://b?region=a&region=b":                          "more than one value",
		"plunge+s3://b?endpoint=http://a:hunter2@m":                "credentials go in the environment",
		"plunge+azblob://c?endpoint=http://m/a?sig=hunter2":        "credentials go in the environment",
		"plunge+s3://b?allow_insecure=versioning,lifecycel":        `names "lifecycel"`,
		"plunge+s3://b?allow_insecure=conditional_writes":          "not a setting that can be waived",
		"plunge+gs://b?allow_insecure=versioning":                  "it takes object_versioning",
		"plunge+k8s://n":                                           "MissingMetadataURLError",
		"plunge+k8s://n?metadata=postgres://a:hunter2@db":          "MissingMetadataURLError",
		"plunge+k8s://n?metadata=s3://b?region=r&profile=p":        "write each & in that URL as %26",
		"plunge+k8s://n?metadata=s3://b?endpoint=http://hunter2@m": "credentials go in the environment",
	} {
		_, err := Parse(text, "/project")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRemoteURLs(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	for text, want := range map[string]struct{ spelt, root string }{
		"s3://b":                               {"s3://b", ""},
		"s3://user:hunter2@b//a/b%20c":         {"s3://b//a/b%20c", "a/b c/"},
		"s3://b/x/?region=r&prefix=p/":         {"s3://b/x/?prefix=p/&region=r", "p/x/"},
		"s3://b?endpoint=http%3A%2F%2Fm:9":     {"s3://b?endpoint=http://m:9", ""},
		"gs://b/x?allow_insecure=":             {"gs://b/x?allow_insecure=", "x/"},
		"azblob://c/a%23b?storage_account=s":   {"azblob://c/a%23b?storage_account=s", "a__0x23__b/"},
		"k8s://n/x?metadata=file://meta":       {"k8s://n/x?metadata=file:///project/meta", "x/"},
		"k8s://n?metadata=gs://b&kubeconfig=k": {"k8s://n?kubeconfig=/project/k&metadata=gs://b", ""},

		"k8s://n?metadata=s3://b/m?region=r%26fips=true": {"k8s://n?metadata=s3://b/m%3Ffips%3Dtrue%26region%3Dr", ""},
	} {
		parsed, err := Parse(Prefix+text, "/project")
		require.NoError(t, err, text)
		require.Equal(t, Prefix+want.spelt, parsed.String())
		require.Equal(t, want.root, parsed.root())
		again, err := Parse(parsed.WithOptions(), "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	}
}

func TestEveryKeyOfDIYsIsTaken(t *testing.T) {
	for scheme, keys := range map[string]string{
		"s3": `region profile role anonymous endpoint hostname_immutable dualstack fips rate_limiter_capacity request_checksum_calculation
			response_checksum_validation ssetype kmskeyid accelerate use_path_style s3ForcePathStyle disable_https disableSSL awssdk prefix`,
		"gs":     "anonymous access_id private_key_path universe_domain prefix",
		"azblob": "storage_account domain protocol cdn localemu prefix",
		"file":   "create_dir dir_file_mode no_tmp_dir metadata prefix",
	} {
		_, err := Parse(Prefix+scheme+"://b?"+strings.Join(strings.Fields(keys), "=1&")+"=p/", "/")
		require.NoError(t, err)
	}
}

func TestMatches(t *testing.T) {
	t.Setenv("AZURE_STORAGE_ACCOUNT", "acme")
	for _, c := range []struct {
		store, other string
		want         bool
	}{
		{"s3://b/x?region=r&allow_insecure=versioning", "s3://b/x/", true},
		{"s3://b/x?endpoint=m:9", "s3://b?prefix=x/&endpoint=https://m:9/", true},
		{"s3://b/x", "s3://b/y", false},
		{"s3://b", "s3://b?endpoint=m:9", false},
		{"s3://b", "gs://b", false},
		{"azblob://c", "azblob://c?storage_account=acme", true},
		{"azblob://c", "azblob://c?storage_account=other", false},
		{"k8s://n?metadata=s3://b/m", "s3://b/m", true},
		{"k8s://n?metadata=s3://b/m", "plunge+s3://b/m", false},
		{"k8s://n?metadata=s3://b/m", "plunge+k8s://n?metadata=s3://b/m&context=other", false},
	} {
		parsed, err := Parse(Prefix+c.store, "/")
		require.NoError(t, err)
		require.Equal(t, c.want, parsed.Matches(c.other, "/"), c)
	}
}

func TestTheCommandThatCreatesABucketHasAWholeEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"s3://b?endpoint=store.invalid:9000&disableSSL=true":    "--endpoint-url http://store.invalid:9000",
		"s3://b?endpoint=store.invalid":                         "--endpoint-url https://store.invalid",
		"s3://b?endpoint=https://store.invalid&disableSSL=true": "--endpoint-url https://store.invalid",
		"azblob://b?endpoint=store.invalid/acme&protocol=http":  "--blob-endpoint http://store.invalid/acme",
	} {
		u, err := Parse(Prefix+text, "/")
		require.NoError(t, err)
		require.Contains(t, u.createCommand(), want)
	}
}

func TestAPasswordIsRedactedWhateverItHasInIt(t *testing.T) {
	for _, password := range []string{"plain", "pa#ss", "pa?ss", "pa/ss", "pa@ss", "pa=ss"} {
		require.Equal(t, "s3://user:xxxxx@bucket/path?region=r", Redact("s3://user:"+password+"@bucket/path?region=r"))
	}
}

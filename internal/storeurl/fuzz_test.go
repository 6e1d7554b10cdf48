package storeurl

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A URL is printed, saved by a login and sent to a host, and has to name the same store when it is read again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"file:///srv/state?create_dir=true&prefix=a/", "file://~/a b%20c", "file://../state", "file:///srv/a /", "file:///srv?prefix=a%3F/",
		"s3://user:pw@bucket/a%20b/?region=eu-west-1&endpoint=http://localhost:9000&allow_insecure=versioning",
		"gs://bucket?prefix=a/", "azblob://state/x?storage_account=acme",
		"k8s://records/a?kubeconfig=kube/config&metadata=s3://bucket/meta?region=a%26profile=b",
		"postgres://", "postgres://me%40corp:pw@[::1]:5432/a%20b%40?table=t&create_table=1&sslrootcert=ca.pem", "postgres:///db?host=/run/postgresql&password=pw",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, inner string) {
		require.NotPanics(t, func() { Redact(inner) })
		u, err := Parse(Prefix+inner, "/project")
		if err != nil {
			return
		}
		again, err := Parse(u.WithOptions(), "/elsewhere")
		require.NoError(t, err, u.WithOptions())
		require.Equal(t, u.Place(), again.Place())
		require.Equal(t, u.WithOptions(), again.WithOptions())
		require.True(t, u.Matches(u.String(), "/elsewhere"))
		again, err = Parse(u.WithPassword(), "/elsewhere")
		require.NoError(t, err)
		require.Equal(t, u.password, again.password)
	})
}

package azblob

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/azureblob"

	"github.com/plunge-iac/plunge/internal/remote"
)

// DIY's own client says where a URL leads. Opening sends nothing.
func TestAURLLeadsWhereItDoesInDIY(t *testing.T) {
	t.Setenv(accountVariable, "acme")
	t.Setenv(keyVariable, "ZHVtbXk=")
	for rawQuery, custom := range map[string]bool{
		"": false, "storage_account=acme&protocol=http": false, "domain=blob.core.usgovcloudapi.net": false,
		"domain=cdn.invalid&cdn=true": true, "domain=azurite.invalid:10000&localemu=true": true, "domain=localhost:10000&protocol=http": true,
	} {
		query, err := url.ParseQuery(rawQuery)
		require.NoError(t, err)
		bucket, err := open(t.Context(), remote.Address{Bucket: "state", Query: query})
		require.NoError(t, err)
		require.Equal(t, custom, bucket.Custom, rawQuery)

		opener := azureblob.URLOpener{MakeClient: azureblob.NewDefaultClient, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
		diy, err := opener.OpenBucketURL(t.Context(), &url.URL{Host: "state", RawQuery: rawQuery})
		require.NoError(t, err)
		ours := bucket.Service.(service).client
		theirs := ours
		require.True(t, diy.As(&theirs))
		require.NotSame(t, ours, theirs)
		require.Equal(t, theirs.URL(), ours.URL())
	}
}

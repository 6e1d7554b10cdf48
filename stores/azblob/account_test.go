package azblob

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// Each case is a query, followed by the variables that are set. Opening sends nothing.
func TestCredentialsHaveToBeForTheURLsAccount(t *testing.T) {
	const (
		secret      = "c2VjcmV0"
		connection  = " " + connectionVariable + "="
		acme        = connection + "AccountName=acme;AccountKey=" + secret
		acmeBySAS   = connection + "BlobEndpoint=https://acme.blob.core.windows.net/;SharedAccessSignature=sig=" + secret
		acmeByKey   = " " + accountVariable + "=acme " + keyVariable + "=" + secret
		acmeByToken = " " + accountVariable + "=acme " + sasVariable + "=sig=" + secret
		inAzure     = "acme.blob.core.windows.net"
		refused     = "refused"
		localDomain = "&protocol=http&domain=127.0.0.1:10000"
	)
	for input, want := range map[string]string{
		"storage_account=acme" + acme:                                                               inAzure,
		"storage_account=ACME" + acmeBySAS:                                                          inAzure,
		"storage_account=acme" + acmeByKey:                                                          inAzure,
		"storage_account=acme" + acmeByToken:                                                        inAzure,
		"storage_account=acme " + sasVariable + "=sig=" + secret:                                    inAzure,
		"protocol=https" + acmeBySAS:                                                                inAzure,
		"protocol=https AZURE_STORAGE_ACCOUNT=other" + acme:                                         inAzure,
		"domain=cdn.invalid&cdn=true" + acme:                                                        inAzure,
		"endpoint=acme.privatelink.blob.core.windows.net" + acmeBySAS:                               inAzure,
		"storage_account=acme" + acmeByKey + connection + "AccountName=unused;AccountKey=" + secret: inAzure,
		"storage_account=acme" + acme + ";EndpointSuffix=core.usgovcloudapi.net":                    "acme.blob.core.usgovcloudapi.net",
		"storage_account=acme" + localDomain + acme + ";BlobEndpoint=http://localhost:10000/acme":   "localhost:10000/acme",
		"endpoint=http://127.0.0.1:10000/acme" + acme:                                               "localhost:10000/acme",
		"endpoint=gateway.invalid/azure&storage_account=acme" + acme:                                "gateway.invalid/azure",

		"storage_account=other" + acme:                       refused,
		"storage_account=other" + acmeBySAS:                  refused,
		"storage_account=other" + acmeByKey:                  refused,
		"storage_account=other" + acmeByToken:                refused,
		"endpoint=other.blob.core.windows.net" + acmeByToken: refused,
		"storage_account=other AZURE_STORAGEBLOB_CONNECTIONSTRING=AccountName=acme;AccountKey=" + secret:                      refused,
		"storage_account=acme" + acme + ";AccountName=other":                                                                  refused,
		"storage_account=acme" + acme + ";BlobEndpoint=https://other.blob.core.windows.net":                                   refused,
		"storage_account=other" + connection + "BlobEndpoint=http://127.0.0.1:10000/acme;SharedAccessSignature=sig=" + secret: refused,
		"endpoint=other.blob.core.windows.net" + acme:                                                                         refused,
		"endpoint=other.blob.core.windows.net" + acmeByKey:                                                                    refused,
		"endpoint=http://127.0.0.1:10000/other" + acmeBySAS:                                                                   refused,
		"storage_account=other" + localDomain + acmeByKey:                                                                     refused,
		"storage_account=acme" + localDomain + acme:                                                                           refused,
		"storage_account=acme&domain=blob.core.chinacloudapi.cn" + acme:                                                       refused,
	} {
		t.Run(input, func(t *testing.T) {
			words := strings.Fields(input)
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AZURE_") {
					t.Setenv(name, "")
				}
			}
			for _, variable := range words[1:] {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			query, err := url.ParseQuery(words[0])
			require.NoError(t, err)
			bucket, err := open(t.Context(), remote.Address{Bucket: "state", Query: query})
			if want == refused {
				require.True(t, refusal.Is(err, refusal.BackendMismatch), "%v", err)
				require.ErrorContains(t, err, "acme")
				require.NotContains(t, err.Error(), secret)
				return
			}
			require.NoError(t, err)
			require.Equal(t, want, bucket.Location)
			require.Equal(t, "acme", strings.ToLower(bucket.Service.(service).management.account), "the account whose settings are checked")
		})
	}
}

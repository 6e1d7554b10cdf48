package storeurl

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// Azurite has no management API, so a stand-in answers at Resource Manager's paths.
func testAzureBucketChecks(t *testing.T, server rig.Store, _ *rig.Proxy) {
	access := server.Via(server.Server, "checks")
	access.Setenv(t)
	_, _, err := tryOpen(t, "plunge+"+access.Inner, Request{Changes: true})
	require.Len(t, fixesIn(t, err), 3)
	require.ErrorContains(t, err, "no management API")

	open := func(query string, answers map[string]string, request Request) error {
		manager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			path, ours := strings.CutPrefix(r.URL.Path, "/subscriptions/sub/resourceGroups/infra/providers/Microsoft.Storage/storageAccounts/rig")
			answer, known := answers[path]
			if !ours {
				answer = `{"error": {"code": "ResourceGroupNotFound"}}`
			} else if !known {
				answer = `{"error": {"code": "ManagementPolicyNotFound"}}`
			}
			if !ours || !known {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, answer)
		}))
		defer manager.Close()
		_, _, err := tryOpen(t, "plunge+"+access.Inner+"&metadata_host="+manager.URL+query, request)
		return err
	}
	bare := map[string]string{"": `{"properties": {}}`, "/blobServices/default": `{"properties": {}}`}
	require.ErrorContains(t, open("", bare, Request{Changes: true}), "subscription_id and resource_group")
	t.Setenv("AZURE_SUBSCRIPTION_ID", "sub")
	t.Setenv("AZURE_RESOURCE_GROUP", "other")
	require.ErrorContains(t, open("", bare, Request{Changes: true}), "ResourceGroupNotFound")

	const group = "&resource_group=infra"
	fixes := fixesIn(t, open(group, bare, Request{}))
	require.Len(t, fixes, 3)
	require.Equal(t, "az storage account update --name rig --resource-group infra --subscription sub --allow-blob-public-access false", fixes["public_access"])
	fix := words(t, fixes["lifecycle_management"])
	require.Contains(t, fix[len(fix)-1], `"state/checks/.pulumi/records/"`)
	good := map[string]string{
		"":                            `{"properties": {"allowBlobPublicAccess": false}}`,
		"/blobServices/default":       `{"properties": {"isVersioningEnabled": true}}`,
		"/managementPolicies/default": `{"properties": {"policy": ` + fix[len(fix)-1] + `}}`,
	}
	require.NoError(t, open(group, good, Request{Changes: true}))
	good["/managementPolicies/default"] = `{"properties": {"policy": {"rules": [{"name": "cold", "enabled": true,
		"definition": {"actions": {"baseBlob": {"tierToArchive": {"daysAfterModificationGreaterThan": 9}}}}}]}}}`
	require.ErrorContains(t, open(group, good, Request{Waivers: "lifecycle_management"}), "cannot be waived")
}

func testAzureCredentials(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	access := server.Via(server.Server, "credentials")
	_, err := recordsAt(t, access).Create(t.Context(), "key", []byte("x"))
	require.NoError(t, err)
	key := os.Getenv("AZURE_STORAGE_KEY")
	credential, err := container.NewSharedKeyCredential("rig", key)
	require.NoError(t, err)
	signature, err := sas.BlobSignatureValues{ContainerName: rig.Bucket, Permissions: "rl", ExpiryTime: time.Now().Add(time.Hour)}.SignWithSharedKey(credential)
	require.NoError(t, err)

	access.URL = "plunge+azblob://state/credentials?allow_insecure=blob_versioning,lifecycle_management,public_access&endpoint=" + proxy.URL + "/rig"
	connection := "AZURE_STORAGE_CONNECTION_STRING=AccountName=rig;AccountKey=" + key + ";BlobEndpoint=" + server.Server + "/other;"
	for _, setting := range []string{connection, "AZURE_STORAGE_SAS_TOKEN=?" + signature.Encode()} {
		access.Env = []string{"AZURE_STORAGE_ACCOUNT=", "AZURE_STORAGE_KEY=", setting}
		_, err := recordsAt(t, access).Get(t.Context(), "key")
		require.NoError(t, err)
		require.NotEmpty(t, proxy.Take())
	}
	_, err = recordsAt(t, access).Create(t.Context(), "other", []byte("x"))
	require.ErrorContains(t, err, "refused the credentials")

	proxy.Set(rig.Reset)
	parsed, err := Parse(access.URL, "/")
	require.NoError(t, err)
	impatient := Opener{Options: Options{Timeout: func() (time.Duration, error) { return 0, nil }}}
	_, _, err = impatient.Open(t.Context(), parsed, Request{})
	require.ErrorContains(t, err, "unavailable")
	require.NotContains(t, err.Error(), "sig=")
}

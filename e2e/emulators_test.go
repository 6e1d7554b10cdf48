package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// standIn counts the connections that are made to it, and refuses every request.
func standIn(t *testing.T) (address string, connections *atomic.Int64) {
	connections = &atomic.Int64{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), connections
}

// Each case points one link of a credential chain at a stand-in. A URL of the real cloud has to ask it,
// which shows that the case works; one that names an emulator must not.
func TestAnEmulatorAsksNoCredentialServer(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).withoutAWS()
	server, asked := standIn(t)
	emulator, reached := standIn(t)
	// Whatever would leave the machine goes here.
	outside, left := standIn(t)
	w = w.with("HTTPS_PROXY=http://"+outside, "HTTP_PROXY=http://"+outside, "PLUNGE_STORE_TIMEOUT=0s")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	serviceAccount, err := json.Marshal(obj{
		"type": "service_account", "client_email": "rig@example.invalid", "token_uri": "http://" + server,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	require.NoError(t, err)
	w.write(fmt.Sprintf("../home/.aws/sso/cache/%x.json", sha1.Sum([]byte("https://rig.invalid"))), `{"accessToken": "dummy", "expiresAt": "2999-01-01T00:00:00Z"}`)
	w.write("../home/.aws/config", "[profile sso]\nsso_start_url = https://rig.invalid\nsso_region = us-east-1\nsso_account_id = 123456789012\nsso_role_name = rig\n")

	type cloud struct {
		real, emulated       string
		emulating, variables []string
	}
	aws := cloud{"s3://state?region=us-east-1", "s3://state?region=us-east-1&endpoint=http://" + emulator,
		[]string{"AWS_DEFAULTS_MODE=auto"}, []string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy"}}
	google := cloud{"gs://state", "gs://state", []string{"STORAGE_EMULATOR_HOST=" + emulator}, []string{"GOOGLE_OAUTH_ACCESS_TOKEN=dummy"}}
	azure := cloud{"azblob://state?storage_account=rig", "azblob://state?storage_account=rig&endpoint=http://" + emulator + "/rig&metadata_host=" + emulator,
		nil, []string{"AZURE_STORAGE_KEY=ZHVtbXk="}}
	for name, c := range map[string]struct {
		cloud
		chain []string
	}{
		"AWS metadata": {aws, []string{"AWS_EC2_METADATA_DISABLED", "AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + server}},
		"AWS SSO":      {aws, []string{"AWS_PROFILE=sso", "AWS_ENDPOINT_URL_SSO=http://" + server}},
		"AWS STS": {aws, []string{"AWS_ROLE_ARN=arn:aws:iam::123456789012:role/rig", "AWS_WEB_IDENTITY_TOKEN_FILE=" + w.write("token", "dummy"),
			"AWS_ENDPOINT_URL_STS=http://" + server}},
		"Google metadata": {google, []string{"GCE_METADATA_HOST=" + server}},
		"Google OAuth":    {google, []string{"GCE_METADATA_HOST=" + outside, "GOOGLE_CREDENTIALS=" + string(serviceAccount)}},
		"Azure metadata":  {azure, []string{"AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential", "IDENTITY_ENDPOINT=http://" + server, "IDENTITY_HEADER=dummy"}},
		"Azure OAuth": {azure, []string{"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential", "AZURE_AUTHORITY_HOST=https://" + server,
			"AZURE_TENANT_ID=adfs", "AZURE_CLIENT_ID=dummy", "AZURE_CLIENT_SECRET=dummy"}},
	} {
		t.Log(name)
		user := w.with(c.chain...)
		user.plunge("login", "plunge+"+c.real).exits(1).says("there are no credentials for the store")
		require.NotZero(t, asked.Swap(0))

		user = user.with(c.emulating...)
		user.plunge("login", "plunge+"+c.emulated).refused("EmulatorCredentialsError")
		require.Zero(t, reached.Load())
		user.with(c.variables...).plunge("login", "plunge+"+c.emulated).exits(1).says("the store has refused the credentials")
		require.NotZero(t, reached.Swap(0))

		// The doctor goes on to the metadata though there is no cluster.
		split := "PLUNGE_BACKEND_URL=plunge+k8s://state?metadata=" + url.QueryEscape(c.emulated)
		require.Equal(t, "EmulatorCredentialsError", user.with(split, "PATH="+binaries.Dir).doctor(1)["metadata_credentials"].Error)
		require.Zero(t, asked.Load()+reached.Load()+left.Load())
	}
	w.with(aws.variables...).plunge("login", "plunge+"+strings.Replace(aws.emulated, "?", "?role=arn:aws:iam::123456789012:role/rig&", 1)).
		refused("EmulatorCredentialsError").says("assumes no role")

	// A URL's profile is not passed over for the environment's keys.
	withProfile := aws.emulated + "&profile=sso"
	w.with(aws.variables...).plunge("login", "plunge+"+withProfile).refused("EmulatorCredentialsError").says(`the profile "sso"`)
	split := "PLUNGE_BACKEND_URL=plunge+k8s://state?metadata=" + url.QueryEscape(withProfile)
	require.Equal(t, "EmulatorCredentialsError", w.with(aws.variables...).with(split, "PATH="+binaries.Dir).doctor(1)["metadata_credentials"].Error)

	connection := "AZURE_STORAGE_CONNECTION_STRING=AccountName=other;AccountKey=ZHVtbXk=;BlobEndpoint=http://" + emulator + "/other"
	w.with(connection).plunge("login", "plunge+"+azure.real).refused("BackendMismatchError").says("storage account rig")
	require.Zero(t, asked.Load()+reached.Load()+left.Load())
}

package rig

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Moto starts a mock of AWS, and returns its URL.
func Moto(t testing.TB) string {
	t.Helper()
	moto := start(t, filepath.Join(Part(t, "moto"), "bin/moto_server"), "--host", "127.0.0.1", "--port", "0")
	address := regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)
	moto.await(func() bool { return address.MatchString(moto.said()) })
	return address.FindStringSubmatch(moto.said())[1]
}

// PostToMoto makes one call of an AWS service, which must succeed, and returns the reply.
// moto finds the service by the signature's scope, and checks no more of the signature.
func PostToMoto(t testing.TB, url, service, body string, header http.Header) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = header
	header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", body, reply)
	return string(reply)
}

// CallMoto makes a call of one of AWS's JSON APIs, such as the target Logs_20140328.DescribeLogGroups of the service logs.
func CallMoto(t testing.TB, url, service, target string, request map[string]any) (reply map[string]any) {
	t.Helper()
	body, err := json.Marshal(request)
	require.NoError(t, err)
	text := PostToMoto(t, url, service, string(body), http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {target}})
	if text != "" {
		require.NoError(t, json.Unmarshal([]byte(text), &reply), "%s", text)
	}
	return reply
}

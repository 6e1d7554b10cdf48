package storeurl

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// fixesIn returns the fix of each setting in a ContractRefusedError.
func fixesIn(t *testing.T, err error) map[string]string {
	t.Helper()
	refused, ok := errors.AsType[*refusal.Error](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, refusal.ContractRefused, refused.Name)
	fixes := map[string]string{}
	for _, item := range refused.Items {
		fixes[item.Subject] = item.Facts[len(item.Facts)-1].Value
	}
	return fixes
}

func words(t *testing.T, command string) []string {
	t.Helper()
	split, err := shellquote.Split(command)
	require.NoError(t, err)
	return split
}

func testS3BucketChecks(t *testing.T, server rig.Store, _ *rig.Proxy) {
	client, bucket := rig.S3Client(server.Server), new("bare")
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket})
	require.NoError(t, err)
	access := server.Via(server.Server, "it's")
	access.Setenv(t)
	text := strings.Replace(access.URL, "://"+rig.Bucket, "://bare", 1)
	open := func(query, variable string) error {
		_, _, err := tryOpen(t, text+query, Request{Waivers: variable})
		return err
	}
	putRules := func(argument string) {
		var rules types.BucketLifecycleConfiguration
		require.NoError(t, json.Unmarshal([]byte(argument), &rules))
		_, err := client.PutBucketLifecycleConfiguration(t.Context(), &s3.PutBucketLifecycleConfigurationInput{Bucket: bucket, LifecycleConfiguration: &rules})
		require.NoError(t, err)
	}

	fixes := fixesIn(t, open("", ""))
	require.Len(t, fixes, 3)
	flags := " --bucket bare --endpoint-url " + server.Server + " --region us-east-1 "
	require.Equal(t, "aws s3api put-bucket-versioning"+flags+"--versioning-configuration Status=Enabled", fixes["versioning"])
	require.Contains(t, fixes["public_access_block"], "aws s3api put-public-access-block"+flags)
	require.Len(t, fixesIn(t, open("&allow_insecure=Versioning", "")), 2)
	require.NoError(t, open("&allow_insecure=+VERSIONING+,,lifecycle", " Public_Access_Block , blob_versioning"))

	putRules(`{"Rules": [
		{"ID": "logs", "Status": "Enabled", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 7}},
		{"ID": "tidy", "Status": "Enabled", "Filter": {"Prefix": "it"}, "Expiration": {"Days": 90}}]}`)
	err = open("", "versioning,lifecycle,public_access_block")
	require.ErrorContains(t, err, `"tidy"`)
	require.ErrorContains(t, err, "cannot be waived")
	fix := words(t, fixesIn(t, err)["lifecycle"])
	putRules(fix[len(fix)-1])
	require.NoError(t, open("", "versioning,public_access_block"))
	now, err := client.GetBucketLifecycleConfiguration(t.Context(), &s3.GetBucketLifecycleConfigurationInput{Bucket: bucket})
	require.NoError(t, err)
	require.Len(t, now.Rules, 3)
	require.Equal(t, types.ExpirationStatusEnabled, now.Rules[0].Status, "the fix keeps the other rules")

	putRules(`{"Rules": [
		{"ID": "scratch", "Status": "Enabled", "Filter": {"Tag": {"Key": "scratch", "Value": "true"}}, "Expiration": {"Days": 1}},
		{"ID": "old", "Status": "Enabled", "Filter": {"Prefix": ""}, "NoncurrentVersionExpiration": {"NoncurrentDays": 30}}]}`)
	require.NoError(t, open("", "versioning,public_access_block"), "no record has a tag")
}

func testUnreadableSettings(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Query().Has("lifecycle") {
			rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	})
	access := server.Via(proxy.URL, "unreadable")
	access.Setenv(t)
	_, _, err := tryOpen(t, access.URL, Request{Changes: true})
	require.Contains(t, fixesIn(t, err)["lifecycle"], "s3:GetLifecycleConfiguration")

	backend, warnings, err := tryOpen(t, access.URL, Request{})
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "lifecycle could not be read")
	_, err = backend.Records().Create(t.Context(), "key", []byte("x"))
	require.Len(t, fixesIn(t, err), 1, "a command that was taken for a reader cannot write")
	require.Empty(t, rig.Writes(proxy.Take()))

	_, warnings, err = tryOpen(t, access.URL, Request{Changes: true, Waivers: "lifecycle"})
	require.NoError(t, err)
	require.Empty(t, warnings)
}

// moto checks neither the owner nor the encryption.
func testS3Wire(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	access := server.Via(proxy.URL, "wire")
	access.URL += "&bucket_owner=123456789012&ssetype=AWS:KMS&kmskeyid=alias/state&prefix=outer-"
	records := recordsAt(t, access)
	_, err := records.Get(t.Context(), "absent")
	require.ErrorIs(t, err, stores.ErrNotFound)
	reads := proxy.Take()
	require.Len(t, reads, 5, "a listing, three settings and a key")
	writes, first, second := writeAll(t, records, proxy)
	for _, r := range append(reads, writes...) {
		require.Equal(t, "123456789012", r.Header.Get("X-Amz-Expected-Bucket-Owner"), r.URL)
	}
	require.Len(t, writes, 3)
	require.Equal(t, "/state/outer-wire/.pulumi/records/stacks/key", writes[0].URL.Path)
	require.Equal(t, "*", writes[0].Header.Get("If-None-Match"))
	require.EqualValues(t, `"`+first+`"`, writes[1].Header.Get("If-Match"))
	require.Equal(t, "aws:kms", writes[1].Header.Get("X-Amz-Server-Side-Encryption"))
	require.Equal(t, "alias/state", writes[1].Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
	require.Equal(t, http.MethodDelete, writes[2].Method)
	require.EqualValues(t, `"`+second+`"`, writes[2].Header.Get("If-Match"))
}

func without(method, header string) rig.Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == method {
			r.Header.Del(header)
		}
		pass.ServeHTTP(w, r)
	}
}

func rejecting(method, header string) rig.Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == method && r.Header.Get(header) != "" {
			rig.S3Error(http.StatusNotImplemented, "NotImplemented")(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}
}

func objectsUnder(t *testing.T, server rig.Store, prefix string) (keys []string) {
	listing, err := rig.S3Client(server.Server).ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new(rig.Bucket), Prefix: &prefix})
	require.NoError(t, err)
	for _, object := range listing.Contents {
		keys = append(keys, strings.TrimPrefix(*object.Key, prefix))
	}
	return keys
}

// minio/minio 21677.
func testIgnoredConditions(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	for problem, fault := range map[string]rig.Fault{
		"lets a create of a key that exists through": without(http.MethodPut, "If-None-Match"),
		"lets an update at an old version through":   without(http.MethodPut, "If-Match"),
		"does not take a create":                     rejecting(http.MethodPut, "If-None-Match"),
		"does not take an update":                    rejecting(http.MethodPut, "If-Match"),
	} {
		proxy.Set(fault)
		access := server.Via(proxy.URL, "ignored")
		access.URL += "&allow_insecure=versioning,lifecycle,public_access_block"
		records := recordsAt(t, access)
		require.Empty(t, rig.Writes(proxy.Take()), "opening writes nothing")
		_, err := records.Create(t.Context(), "stacks/key", []byte("state"))
		require.Contains(t, fixesIn(t, err)["conditional_writes"], problem)
		require.Empty(t, objectsUnder(t, server, "ignored/"))
		proxy.Take()
	}
}

func testNoConditionalDelete(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	for folder, fault := range map[string]rig.Fault{"ignores": without(http.MethodDelete, "If-Match"), "rejects": rejecting(http.MethodDelete, "If-Match")} {
		proxy.Set(fault)
		access := server.Via(proxy.URL, folder)
		access.Setenv(t)
		parsed, err := Parse(access.URL, "/")
		require.NoError(t, err)
		b, err := parsed.newClient(t.Context(), Options{}, nil)
		require.NoError(t, err)
		for _, key := range []string{".pulumi/records/stacks/key", ".pulumi/records/runs/lease", ".pulumi/locks/plunge.json"} {
			old, err := b.store.Create(t.Context(), key, []byte("old"))
			require.NoError(t, err)
			present, err := b.store.Update(t.Context(), key, []byte("present"), old)
			require.NoError(t, err)
			require.ErrorIs(t, b.store.Delete(t.Context(), key, old), stores.ErrConflict)
			require.NoError(t, b.store.Delete(t.Context(), key, present))
		}
		require.Equal(t, []string{".pulumi/records/stacks/key"}, objectsUnder(t, server, folder+"/"), "stock Pulumi meets no tombstone, and leases leave none")

		reader := recordsAt(t, server.Via(server.Server, folder))
		entries, err := reader.List(t.Context(), "")
		require.NoError(t, err)
		require.Empty(t, entries)
		_, err = reader.Get(t.Context(), "stacks/key")
		require.ErrorIs(t, err, stores.ErrNotFound)
		_, err = reader.Create(t.Context(), "stacks/key", []byte("again"))
		require.NoError(t, err)
	}
}

// pulumi/pulumi 23478, 23764 and 24219; and Ceph's ETags.
func testS3Imitations(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		for name := range r.Header {
			if name == "X-Amz-Trailer" || strings.Contains(name, "Checksum") {
				rig.S3Error(http.StatusBadRequest, "XAmzContentSHA256Mismatch")(w, r, pass)
				return
			}
		}
		if tag := r.Header.Get("If-Match"); strings.HasPrefix(tag, `"`) {
			rig.S3Error(http.StatusPreconditionFailed, "PreconditionFailed")(w, r, pass)
			return
		} else if tag != "" {
			r.Header.Set("If-Match", `"`+tag+`"`)
		}
		pass.ServeHTTP(w, r)
	})
	access := server.Via(strings.TrimPrefix(proxy.URL, "http://"), "imitation")
	access.URL += "&awssdk=v2&disableSSL=true"
	records := recordsAt(t, access)
	writes, _, _ := writeAll(t, records, proxy)
	require.Len(t, writes, 3)
	_, err := records.Get(t.Context(), "stacks/proof-first")
	require.NoError(t, err)

	access.URL += "&request_checksum_calculation=when_supported"
	_, err = recordsAt(t, access).Create(t.Context(), "stacks/other", []byte("x"))
	require.ErrorContains(t, err, "XAmzContentSHA256Mismatch", "the URL's own choice stands")
}

// With the endpoint in the environment the usual chain applies, and the server still has to prove itself.
func testS3ProfileAndRole(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	profiles := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profiles, []byte("[profile ci]\nregion = eu-west-1\naws_access_key_id = profile\naws_secret_access_key = x\n"), 0o600))
	access := server.Via(proxy.URL, "")
	access.Env = append(access.Env, "AWS_CONFIG_FILE="+profiles, "AWS_ENDPOINT_URL_S3="+proxy.URL, "AWS_ENDPOINT_URL_STS="+server.Server)
	for query, signer := range map[string]string{
		"profile=ci": "Credential=profile/\\d+/eu-west-1/",
		"profile=ci&role=arn:aws:iam::123456789012:role/deploy": "Credential=ASIA",
	} {
		access.URL = "plunge+s3://state/chain?" + query
		_, err := recordsAt(t, access).Create(t.Context(), fmt.Sprint("stacks/", len(query)), []byte("x"))
		require.NoError(t, err)
		first := rig.Writes(proxy.Take())[0]
		require.Contains(t, first.URL.Path, "/probes/")
		require.Regexp(t, signer, first.Header.Get("Authorization"))
		require.Empty(t, first.Header.Get("X-Amz-Checksum-Crc32"))
	}
}

// SeaweedFS checks signatures, so only the profile's keys can write.
func testS3ProfileWithEndpoint(t *testing.T, server rig.Store, proxy *rig.Proxy) {
	access := server.Via(proxy.URL, "profile")
	access.Setenv(t)
	profiles := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(profiles, fmt.Appendf(nil, "[other]\naws_access_key_id = %s\naws_secret_access_key = %s\n",
		os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")), 0o600))
	access.URL += "&profile=other"
	access.Env = []string{"AWS_SHARED_CREDENTIALS_FILE=" + profiles, "AWS_ACCESS_KEY_ID=ambient", "AWS_SECRET_ACCESS_KEY=ambient", "AWS_SESSION_TOKEN=ambient"}
	_, err := recordsAt(t, access).Create(t.Context(), "stacks/key", []byte("x"))
	require.NoError(t, err)
	for _, r := range proxy.Take() {
		require.NotContains(t, fmt.Sprint(r.Header), "ambient")
	}
}

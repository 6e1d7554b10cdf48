package rig

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"
)

// Bucket is the name of the bucket, container, database or namespace that each [Store] has.
const Bucket = "state"

// Store is a server that can hold a store.
type Store struct {
	Server string
	// Via says how to reach the store in a folder of the bucket, at the server's address or a proxy's.
	Via func(address, folder string) Access
}

// Access is a store's URL and its environment.
type Access struct {
	// URL has the waivers that the server needs. Inner is what stock Pulumi takes.
	URL, Inner string
	Env        []string
}

// Setenv gives the test's own process the environment.
func (a Access) Setenv(t testing.TB) {
	for _, setting := range a.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// Stores starts each of the servers, by name.
var Stores = map[string]func(testing.TB) Store{
	"moto": MotoStore, "seaweedfs": SeaweedFS, "gcs": FakeGCS, "azurite": Azurite, "postgres": Postgres,
	"kubernetes": func(t testing.TB) Store { return Kubernetes(t).Store(Admin) },
}

const dummyKey = "rig-dummy"

func s3Store(server, waivers string) Store {
	return Store{Server: server, Via: func(address, folder string) Access {
		inner := fmt.Sprintf("s3://%s/%s?endpoint=%s&region=us-east-1&s3ForcePathStyle=true", Bucket, folder, address)
		return Access{URL: "plunge+" + inner + waivers, Inner: inner, Env: []string{
			"AWS_ACCESS_KEY_ID=" + dummyKey, "AWS_SECRET_ACCESS_KEY=" + dummyKey, "AWS_EC2_METADATA_DISABLED=true",
			"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		}}
	}}
}

// S3Client is a client for a test's own requests.
func S3Client(server string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &server, Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, ""),
	})
}

// MotoStore is moto, with a bucket that passes every check. moto checks a condition and then writes, with no
// lock between, so its writes go through a proxy that lets one pass at a time.
func MotoStore(t testing.TB) Store {
	t.Helper()
	proxy := NewProxy(t, Moto(t))
	var turn sync.RWMutex
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		lock := sync.Locker(&turn)
		if r.Method == http.MethodGet {
			lock = turn.RLocker()
		}
		lock.Lock()
		defer lock.Unlock()
		pass.ServeHTTP(w, r)
	})
	client, bucket := S3Client(proxy.URL), aws.String(Bucket)
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket})
	require.NoError(t, err)
	_, err = client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	require.NoError(t, err)
	_, err = client.PutBucketLifecycleConfiguration(t.Context(), &s3.PutBucketLifecycleConfigurationInput{
		Bucket: bucket, LifecycleConfiguration: &types.BucketLifecycleConfiguration{Rules: []types.LifecycleRule{{
			ID: new("old"), Status: types.ExpirationStatusEnabled, Filter: &types.LifecycleRuleFilter{Prefix: new("")},
			NoncurrentVersionExpiration: &types.NoncurrentVersionExpiration{NoncurrentDays: aws.Int32(30)},
		}}},
	})
	require.NoError(t, err)
	_, err = client.PutPublicAccessBlock(t.Context(), &s3.PutPublicAccessBlockInput{
		Bucket: bucket, PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
			BlockPublicAcls: new(true), IgnorePublicAcls: new(true), BlockPublicPolicy: new(true), RestrictPublicBuckets: new(true),
		},
	})
	require.NoError(t, err)
	return s3Store(proxy.URL, "")
}

// SeaweedFS is a second S3, which checks signatures. Each further writer that meets on a key waits seconds
// longer for its lock, so its writes go through a proxy that lets them race two at a time.
func SeaweedFS(t testing.TB) Store {
	t.Helper()
	dir, port := t.TempDir(), freePort(t)
	identities := filepath.Join(dir, "s3.json")
	require.NoError(t, os.WriteFile(identities, fmt.Appendf(nil,
		`{"identities": [{"name": "rig", "credentials": [{"accessKey": %[1]q, "secretKey": %[1]q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, dummyKey), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64",
		"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(dir, "filer"), "-s3.localSocket=" + filepath.Join(dir, "s3"),
	}
	for part, port := range map[string]string{"s3": port, "master": freePort(t), "volume": freePort(t), "filer": freePort(t)} {
		grpc := freePort(t)
		args = append(args, "-"+part+".port="+port, "-"+part+".port.grpc="+grpc)
		// No flag moves these.
		t.Cleanup(func() { _ = os.Remove("/tmp/seaweedfs-" + part + "-grpc-" + grpc + ".sock") })
	}
	server := "http://127.0.0.1:" + port
	client := S3Client(server)
	start(t, filepath.Join(Part(t, "seaweedfs"), "bin/weed"), args...).await(func() bool {
		// It answers before it has a volume to write to.
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(Bucket)})
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("yes")})
		return err == nil
	})
	proxy := NewProxy(t, server)
	var racing sync.Map
	proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodGet {
			places, _ := racing.LoadOrStore(r.URL.Path, make(chan struct{}, 2))
			places.(chan struct{}) <- struct{}{}
			defer func() { <-places.(chan struct{}) }()
		}
		pass.ServeHTTP(w, r)
	})
	return s3Store(proxy.URL, "&allow_insecure=versioning,lifecycle,public_access_block")
}

func listens(port string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	}
}

// FakeGCS is fake-gcs-server, which ignores the condition of a delete, and keeps few of a bucket's settings.
func FakeGCS(t testing.TB) Store {
	t.Helper()
	port := freePort(t)
	server := "http://127.0.0.1:" + port
	// With no port in its public host, stock Pulumi can read through a proxy too.
	start(t, filepath.Join(Part(t, "gcs"), "fake-gcs-server"), "-scheme=http", "-host=127.0.0.1", "-port="+port,
		"-backend=memory", "-public-host=127.0.0.1", "-log-level=error").await(listens(port))
	response, err := http.Post(server+"/storage/v1/b?project=rig", "application/json", strings.NewReader(`{"name": "`+Bucket+`"}`))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	return Store{Server: server, Via: func(address, folder string) Access {
		inner := "gs://" + Bucket + "/" + folder
		return Access{
			URL:   "plunge+" + inner + "?allow_insecure=object_versioning,noncurrent_lifecycle,public_access_prevention,uniform_bucket_level_access",
			Inner: inner, Env: []string{"STORAGE_EMULATOR_HOST=" + strings.TrimPrefix(address, "http://"), "GOOGLE_OAUTH_ACCESS_TOKEN=" + dummyKey},
		}
	}}
}

// Azurite is Microsoft's emulator of Blob Storage, which has no management API.
func Azurite(t testing.TB) Store {
	t.Helper()
	const account = "rig"
	port, key := freePort(t), base64.StdEncoding.EncodeToString([]byte(dummyKey))
	server := "http://127.0.0.1:" + port
	start(t, "env", "AZURITE_ACCOUNTS="+account+":"+key, filepath.Join(Part(t, "azurite"), "node_modules/.bin/azurite-blob"),
		"--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry",
	).await(listens(port))
	credential, err := container.NewSharedKeyCredential(account, key)
	require.NoError(t, err)
	client, err := container.NewClientWithSharedKeyCredential(server+"/"+account+"/"+Bucket, credential, nil)
	require.NoError(t, err)
	_, err = client.Create(t.Context(), nil)
	require.NoError(t, err)
	return Store{Server: server, Via: func(address, folder string) Access {
		inner := fmt.Sprintf("azblob://%s/%s?protocol=http&domain=%s", Bucket, folder, strings.TrimPrefix(address, "http://"))
		return Access{
			URL: "plunge+" + inner + "&allow_insecure=blob_versioning,lifecycle_management,public_access", Inner: inner,
			Env: []string{"AZURE_STORAGE_ACCOUNT=" + account, "AZURE_STORAGE_KEY=" + key},
		}
	}}
}

// Store is a namespace of the cluster as one user sees it, with the metadata in a directory.
func (c *Cluster) Store(user string) Store {
	c.t.Helper()
	status := c.Call(http.MethodPost, "/api/v1/namespaces", map[string]any{"metadata": map[string]string{"name": Bucket}}, nil)
	require.Contains(c.t, []int{http.StatusCreated, http.StatusConflict}, status)
	return Store{Server: c.URL, Via: func(address, folder string) Access {
		dir := filepath.Join(c.dir, "metadata", folder)
		require.NoError(c.t, os.MkdirAll(dir, 0o700))
		return Access{
			URL: fmt.Sprintf("plunge+k8s://%s/%s?metadata=file://%s", Bucket, folder, dir), Inner: "file://" + dir,
			Env: []string{"KUBECONFIG=" + c.kubeconfigAt(address, user)},
		}
	}}
}

package storeurl

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/storetest"
)

func tryOpen(t *testing.T, text string, request Request) (diy.Backend, []string, error) {
	t.Helper()
	parsed, err := Parse(text, "/")
	if err != nil {
		return diy.Backend{}, nil, err
	}
	return new(Opener).Open(t.Context(), parsed, request)
}

// recordsAt opens a store as a changing command does.
func recordsAt(t *testing.T, access rig.Access) stores.Store {
	t.Helper()
	access.Setenv(t)
	backend, _, err := tryOpen(t, access.URL, Request{Changes: true})
	require.NoError(t, err)
	return backend.Records()
}

func TestEachServer(t *testing.T) {
	for name, start := range rig.Stores {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			t.Run("Conformance", func(t *testing.T) {
				records := recordsAt(t, server.Via(server.Server, "conformance"))
				storetest.Run(t, func(t *testing.T) stores.Store { return stores.Within(records, "stacks/"+path.Base(t.Name())+"/") })
			})
			t.Run("Faults", func(t *testing.T) { testFaults(t, server) })
			t.Run("MissingBucket", func(t *testing.T) { testMissingBucket(t, server) })
			for name, test := range particulars[name] {
				t.Run(name, func(t *testing.T) { test(t, server, rig.NewProxy(t, server.Server)) })
			}
		})
	}
}

// testFaults has no two writers on a key, so any conflict is a false one.
func testFaults(t *testing.T, server rig.Store) {
	proxy := rig.NewProxy(t, server.Server)
	records := recordsAt(t, server.Via(proxy.URL, "faults"))
	flaky, hitAll := rig.Flaky()
	proxy.Set(flaky)
	const writers = 48
	live := func(i int) error {
		kept, removed := fmt.Sprintf("stacks/kept/%02d", i), fmt.Sprintf("runs/removed/%d", i)
		for _, key := range []string{kept, removed} {
			version, err := records.Create(t.Context(), key, []byte("first"))
			if err == nil {
				version, err = records.Update(t.Context(), key, []byte("last of "+key), version)
			}
			if err == nil && key == removed {
				err = records.Delete(t.Context(), key, version)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		if object, err := records.Get(t.Context(), kept); err != nil || string(object.Body) != "last of "+kept {
			return fmt.Errorf("%s holds %q: %w", kept, object.Body, err)
		}
		listed, err := records.List(t.Context(), kept)
		if err == nil && len(listed) != 1 {
			err = fmt.Errorf("%s lists as %v", kept, listed)
		}
		return err
	}
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error { return live(i) })
	}
	require.NoError(t, group.Wait())
	require.True(t, hitAll())

	entries, err := recordsAt(t, server.Via(server.Server, "faults")).List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, entries, writers, "only the kept keys are left, and no probe")
}

func testMissingBucket(t *testing.T, server rig.Store) {
	access := server.Via(server.Server, "missing")
	access.Setenv(t)
	text := strings.Replace(access.URL, "/"+rig.Bucket, "/absent", 1)
	_, _, err := tryOpen(t, text, Request{})
	require.ErrorContains(t, err, "the store does not exist")
	require.Regexp(t, `create it with: (aws|gcloud|az|kubectl|createdb) .*absent`, err.Error())

	// As if it had gone after the store was opened.
	parsed, err := Parse(text, "/")
	require.NoError(t, err)
	b, err := parsed.newClient(t.Context(), Options{}, nil)
	require.NoError(t, err)
	_, err = b.store.Get(t.Context(), "key")
	require.ErrorContains(t, err, "the store does not exist")
	_, err = b.store.List(t.Context(), "")
	require.ErrorContains(t, err, "the store does not exist")
}

// writeAll makes one write of each kind, and returns the requests that they took.
func writeAll(t *testing.T, records stores.Store, proxy *rig.Proxy) (writes []*http.Request, first, second stores.Version) {
	t.Helper()
	_, err := records.Create(t.Context(), "stacks/proof-first", []byte("x"))
	require.NoError(t, err)
	proxy.Take()
	first, err = records.Create(t.Context(), "stacks/key", []byte("first"))
	require.NoError(t, err)
	second, err = records.Update(t.Context(), "stacks/key", []byte("second"), first)
	require.NoError(t, err)
	require.NoError(t, records.Delete(t.Context(), "stacks/key", second))
	return rig.Writes(proxy.Take()), first, second
}

// particulars are the tests that need one kind of server, and share it with the rest.
var particulars = map[string]map[string]func(*testing.T, rig.Store, *rig.Proxy){
	"moto": {
		"BucketChecks": testS3BucketChecks, "UnreadableSettings": testUnreadableSettings, "Wire": testS3Wire,
		"IgnoredConditions": testIgnoredConditions, "NoConditionalDelete": testNoConditionalDelete, "Imitations": testS3Imitations,
		"ProfileAndRole": testS3ProfileAndRole,
	},
	"seaweedfs":  {"ProfileWithEndpoint": testS3ProfileWithEndpoint},
	"gcs":        {"BucketChecks": testGCSBucketChecks, "Wire": testGCSWire, "ListIsolation": testListIsolation},
	"azurite":    {"BucketChecks": testAzureBucketChecks, "Credentials": testAzureCredentials},
	"kubernetes": {"Secrets": testSecrets, "Sizes": testSecretSizes, "Paging": testSecretPaging, "ExecPlugin": testExecPlugin},
	"postgres": {
		"Rows": testPostgresRows, "Versions": testPostgresVersions, "Listing": testPostgresListing, "Tables": testPostgresTables,
		"Credentials": testPostgresCredentials, "Rights": testPostgresRights, "TLS": testPostgresTLS, "Connections": testPostgresConnections,
		"ServerSettings": testPostgresServerSettings,
	},
}

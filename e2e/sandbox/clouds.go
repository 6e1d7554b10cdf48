package sandbox

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// This file keeps every call of a cloud on loopback, whether a provider makes it or one of plunge's listers.

// Region is where a provider puts its objects if the program names no region.
const Region = "us-east-1"

// startFence returns the URL of a proxy that passes nothing on, and fails the test. Every cloud's API is reached by
// HTTPS, and Go sends no request for loopback to a proxy. So this gets exactly the calls that would leave the machine.
func startFence(t testing.TB) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a command has tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	})).URL
}

func serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// UseAWSAt sets the variables that send every call of AWS to a server of the test.
func UseAWSAt(env map[string]string, url string) {
	env["AWS_ENDPOINT_URL"], env["AWS_REGION"] = url, Region
	env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"] = "test", "test"
}

// UseSimulatedCloud sets the variables that give the simulated provider that cloud, and that have the AWS lister list it.
// It returns the index that the lister asks.
func UseSimulatedCloud(t testing.TB, env map[string]string, cloud simcloud.Cloud) *simcloud.Index {
	index := &simcloud.Index{Cloud: cloud}
	UseAWSAt(env, serve(t, index).URL)
	env[simcloud.DirVariable], env["SIMCLOUD_REGION"] = string(cloud), Region
	return index
}

// UseSimulatedGoogle sets the variables that have the Google lister list that cloud.
// Without them the lister has no project, and so calls nothing.
func UseSimulatedGoogle(t testing.TB, env map[string]string, cloud simcloud.Cloud) {
	inventory := serve(t, simcloud.Inventory{Cloud: cloud})
	env["GOOGLE_PROJECT"], env["GOOGLE_OAUTH_ACCESS_TOKEN"] = simcloud.Project, "dummy"
	env["GOOGLE_CLOUD_ASSET_CUSTOM_ENDPOINT"], env["GCE_METADATA_HOST"] = inventory.URL+"/v1/", inventory.Listener.Addr().String()
}

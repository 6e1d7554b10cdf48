package twin

import (
	"net/http/httptest"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These setups come after simulated, and have its provider stand for others too.

// alsoAsGoogle gives the side a Google project, which plunge lists on a server of the test.
func alsoAsGoogle(s *side) {
	inventory := httptest.NewServer(simcloud.Inventory{Cloud: s.simcloud()})
	s.t.Cleanup(inventory.Close)
	s.env["GOOGLE_PROJECT"], s.env["GOOGLE_OAUTH_ACCESS_TOKEN"] = simcloud.Project, "dummy"
	s.env["GOOGLE_CLOUD_ASSET_CUSTOM_ENDPOINT"], s.env["GCE_METADATA_HOST"] = inventory.URL+"/v1/", inventory.Listener.Addr().String()
	alsoAs("gcp")(s)
}

// alsoAsAzure stands for both of Azure's providers. No server of the test lists their objects, so listing is off.
func alsoAsAzure(s *side) {
	s.env["PLUNGE_LISTERS"] = "false"
	alsoAs("azure")(s)
	alsoAs("azure-native")(s)
}

package twin

import "github.com/plunge-iac/plunge/e2e/sandbox"

// These setups come after simulated, and have its provider stand for others too.

// alsoAsGoogle gives the side a Google project, which plunge lists on a server of the test.
func alsoAsGoogle(s *side) {
	sandbox.UseSimulatedGoogle(s.t, s.env, s.simcloud())
	alsoAs("gcp")(s)
}

// alsoAsAzure stands for both of Azure's providers. No server of the test lists their objects, so listing is off.
func alsoAsAzure(s *side) {
	s.env["PLUNGE_LISTERS"] = "false"
	alsoAs("azure")(s)
	alsoAs("azure-native")(s)
}

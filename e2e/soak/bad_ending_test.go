package soak

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// The soak's checks pass a stack that is sound. Once the stack has been spoilt in each way that they look for, they name each.
func TestTheChecksCatchABadEnding(t *testing.T) {
	t.Parallel()
	s, r := newSite(t, "bad-ending", rig.Postgres(t)), firstRelease()
	s.create(r)
	sound := s.observeEnding(r)
	require.Empty(t, slices.Concat(sound.flaws(), sound.needlessLosses(sound.observation)))
	objectOf := func(name string) simcloud.Object {
		return sound.objects[slices.IndexFunc(sound.objects, func(live object) bool { return live.owner() == name })].Object
	}

	// A provider dies in a create, and no job runs after that.
	require.NoError(t, s.cloud.SetRules(simcloud.Rules{Faults: []simcloud.Fault{{Method: "Create", Effect: simcloud.Crash}}}))
	other := firstRelease()
	other.zones["cart-network"]++
	s.inspector.checkOut(other.program(""))
	output, code := s.inspector.run(up.args...)
	require.NotZero(t, code, output)

	twin := objectOf("mail-network")
	twin.ID = "twin"
	require.NoError(t, s.cloud.Put(twin))
	require.NoError(t, s.cloud.Remove(objectOf("pay-topic")))
	require.NoError(t, s.cloud.Remove(objectOf("pay-logs")))
	require.NoError(t, s.cloud.Put(objectOf("pay-logs")))
	stale := objectOf("search-topic")
	stale.Zone = "zone-earlier"
	require.NoError(t, s.cloud.Put(stale))

	bad := s.observeEnding(r)
	found := strings.Join(slices.Concat(bad.flaws(), bad.needlessLosses(sound.observation)), "\n")
	for _, flaw := range []string{
		"a duplicate: mail-network", "an orphan: no record has twin", "a record without its object: pay-topic", "not deployed: pay-topic",
		"deleted for no reason: pay-logs", "not of this release: search-topic", "the preview is not empty",
		"a pending operation: creating cart-network",
	} {
		require.Contains(t, found, flaw)
	}
}

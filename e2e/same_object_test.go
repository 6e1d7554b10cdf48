package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	permission  = "aws:lambda/permission:Permission"
	dnsRecord   = "aws:route53/record:Record"
	azureSubnet = "azure:network/subnet:Subnet"
)

// places lists where the cloud has its objects.
func (w *world) places() (places []string) {
	objects, err := w.cloud.Objects()
	require.NoError(w.t, err)
	for _, object := range objects {
		places = append(places, object.Region+" "+object.ID)
	}
	return slices.Sorted(slices.Values(places))
}

func TestObjectsThatOnlyShareAnIDAreEachDeleted(t *testing.T) {
	t.Parallel()
	on := func(function string) obj { return res(permission, obj{"name": "AllowInvoke", "zone": function}) }
	account := func(region string) obj { return res("pulumi:providers:aws", obj{"region": region}) }
	record := func(provider string) obj {
		return res(dnsRecord, obj{"name": "www"}, obj{"provider": "${" + provider + "}"})
	}
	w := deployed(t, obj{
		"removed": on("first"), "moved": on("second"), "kept": on("fourth"),
		"east": account("east"), "west": account("west"), "in-east": record("east"), "in-west": record("west"),
	})
	w.program(obj{"moved": on("third"), "kept": on("fourth"), "east": account("east"), "west": account("west"), "in-west": record("west")})
	require.NotContains(t, w.ok("up", "--yes").stderr, "was not deleted")
	require.Equal(t, []string{region + "/fourth AllowInvoke", region + "/third AllowInvoke", "west www"}, w.places())
}

func TestAnObjectThatTwoStatesShareIsKept(t *testing.T) {
	t.Parallel()
	w := everyCloud(t)
	const path = "/subscriptions/s/resourceGroups/Shop/subnets/"
	w.program(obj{
		"subnet": res(azureSubnet, obj{"name": path + "Front"}), "before": res(azureSubnet, obj{"name": path + "Back"}),
		"old": res(dnsRecord, obj{"name": "www", "value": "1"}), "replaced": res(dnsRecord, obj{"name": "api", "zone": "a"}),
	})
	w.ok("stack", "init", w.stack)
	w.up()
	// The password stands for an input that the cloud never reports, such as allowOverwrite.
	w.program(obj{
		"subnet": res(azureSubnet, obj{"name": strings.ToLower(path + "Front")}), "after": res(azureSubnet, obj{"name": path + "BACK"}),
		"new": res(dnsRecord, obj{"name": "www", "value": "2", "password": "overwrite"}), "replaced": res(dnsRecord, obj{"name": "api", "zone": "b"}),
	})
	calls := w.watch()
	require.Equal(t, 4, strings.Count(w.ok("up", "--yes").stderr, "was not deleted"))
	require.Empty(t, calls("Delete"))
	require.Len(t, w.ids(), 4)
	w.ok("destroy", "--yes")
	require.Empty(t, w.ids())
}

func TestAnObjectWhoseMarkerNamesTheResourceThatKeepsIt(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.install("aws", "1.0.0")
	events := res(topic, obj{"name": "events"})
	w.adopt(obj{"first": events, "second": events})
	w.ok("claim", "--all", "--yes", "--stack", w.stack)
	require.Equal(t, spelt(topic+"::first"), w.objects()["events"].Tags["plunge-urn"])
	w.program(obj{"first": events})
	w.ok("up", "--yes", "--stack", w.stack).says("events was not deleted")
	require.Equal(t, []string{"events"}, w.ids())
}

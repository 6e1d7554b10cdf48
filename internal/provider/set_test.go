package provider

import (
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestAStatesProviderIsTheLastThatWasConfiguredWithItsID(t *testing.T) {
	set := newSet()
	add := func(name, id string) *Instance {
		p := set.New(&fakePlugin{})
		p.NoteConfigured(&rpc.ConfigureRequest{Urn: new(providerURN("aws", name)), Id: &id}, "")
		return p
	}
	of := func(name, id string) *Instance {
		var state records.State
		state.Provider = providerURN("aws", name) + "::" + id
		return set.Of(&state)
	}
	inPreview, inUpdate, replacement := add("main", "old"), add("main", "old"), add("main", "new")
	set.New(&fakePlugin{})

	require.Same(t, inUpdate, of("main", "old"), "its replacement may be for another account")
	require.Same(t, replacement, of("main", "new"))
	require.Same(t, replacement, of("renamed", "new"), "an alias changes the URN")
	require.Nil(t, of("main", "unknown"))
	require.Nil(t, set.Of(&records.State{}))

	all := set.All()
	require.Len(t, all, 3, "one that is not configured is left out")
	require.Same(t, inPreview, all[0])
	all[0] = nil
	require.Same(t, inPreview, set.All()[0], "callers filter the list in place")
}

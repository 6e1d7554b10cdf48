package recorded

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
)

func TestTextIsOnlyEverAStringThatIsNoSecret(t *testing.T) {
	properties := object{
		"name": "orders", "size": 3.0, "metadata": object{"name": "web", "labels": object{"app": "shop"}},
		"password": encrypted(), "shown": object{sig.Key: sig.Secret, "plaintext": `{"name":"hunter2"}`},
	}
	for path, want := range map[string]string{
		"name": "orders", "metadata.name": "web", "metadata.labels.app": "shop",
		"": "", "missing": "", "missing.name": "", "name.name": "", "size": "", "metadata": "",
		"password": "", "shown": "", "shown.name": "",
	} {
		require.Equal(t, want, Text(properties, path), path)
	}
	require.Empty(t, Text(nil, "metadata.name"))
}

func TestAPropertyCanBeSetThroughItsParentMap(t *testing.T) {
	properties := object{"name": "old", "metadata": object{}}
	for _, path := range []string{"name", "metadata.name"} {
		holder, name := HolderOf(properties, path)
		holder[name] = path
	}
	for _, path := range []string{"missing.name", "name.name"} {
		holder, _ := HolderOf(properties, path)
		require.Nil(t, holder, path)
	}
	require.Equal(t, object{"name": "name", "metadata": object{"name": "metadata.name"}}, properties)
}

func TestOnlyThePropertiesThatMayHaveMarkersArePicked(t *testing.T) {
	require.Equal(t, object{"tags": "a", "tagsAll": "b", "__plunge": "c"},
		TagProperties(markers.FamilyOf(queueType), object{"tags": "a", "tagsAll": "b", "__plunge": "c", "name": "d", "password": encrypted()}))
	require.Equal(t, object{"metadata": "a"},
		TagProperties(markers.FamilyOf("kubernetes:core/v1:Secret"), object{"metadata": "a", "data": encrypted()}))
	require.Empty(t, TagProperties(markers.FamilyOf(queueType), object{"name": "a"}))
}

func TestMarkersAreReadWithoutTheSecretsKeyAndWithoutChangingTheState(t *testing.T) {
	ours := markers.Tags{"plunge-stack": "shop/dev", "plunge-urn": "orders"}
	marked := func(team any) object { return object{"plunge-stack": "shop/dev", "plunge-urn": "orders", "team": team} }
	hidden := object{"tags": object{"plunge-stack": "shop/dev", "plunge-urn": "orders"}}
	for name, c := range map[string]struct {
		resourceType tokens.Type
		stored       object
		want         markers.Tags
		secret       bool
	}{
		"among the tags":           {queueType, object{"tags": marked("sales")}, ours, false},
		"beside a secret tag":      {queueType, object{"tags": marked(encrypted())}, ours, false},
		"hidden, with other tags":  {queueType, object{"tags": object{"team": "sales"}, "__plunge": hidden}, ours, false},
		"hidden, with no others":   {queueType, object{"__plunge": hidden}, ours, false},
		"in Kubernetes labels":     {"kubernetes:core/v1:Secret", object{"metadata": object{"labels": marked("sales")}}, ours, false},
		"no properties":            {queueType, nil, markers.Tags{}, false},
		"only the program's tags":  {queueType, object{"tags": object{"team": "sales"}}, markers.Tags{}, false},
		"a secret that is no tag":  {queueType, object{"password": encrypted()}, markers.Tags{}, false},
		"all tags are one secret":  {queueType, object{"tags": encrypted()}, markers.Tags{}, true},
		"the metadata is a secret": {"kubernetes:core/v1:Secret", object{"metadata": encrypted()}, markers.Tags{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			before, err := json.Marshal(c.stored)
			require.NoError(t, err)
			tags, secret := Markers(c.resourceType, c.stored)
			require.Equal(t, c.want, tags)
			require.Equal(t, c.secret, secret)
			after, err := json.Marshal(c.stored)
			require.NoError(t, err)
			require.JSONEq(t, string(before), string(after))
		})
	}
}

package deletevet

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
)

func TestJudge(t *testing.T) {
	names := []resource.URN{"urn:pulumi:dev::shop::aws:a:B::now", "urn:pulumi:old::shop::aws:a:B::before"}
	marked := func(stack, urn string) Object {
		return Object{Markers: markers.Tags{markers.StackKey: stack, markers.URNKey: urn}}
	}
	for why, c := range map[string]struct {
		object Object
		want   Action
	}{
		"names this stack and resource": {marked("shop/dev", "aws:a:B::now"), Delete},
		"this stack and resource":       {marked("shop/old", "aws:a:B::before"), Delete},
		"names another stack":           {marked("shop/prod", "aws:a:B::now"), Refuse},
		"another resource":              {marked("shop/dev", "aws:a:B::before"), Refuse},
		"only part":                     {marked("shop/dev", ""), Refuse},
		"carries none":                  {Object{}, Refuse},
		"cannot be read: denied":        {Object{Unreadable: errors.New("denied"), Gone: true}, Refuse},
		"record owns":                   {Object{RecordOwned: true}, Delete},
		"gone":                          {Object{Gone: true}, Forget},
	} {
		c.object.Stack, c.object.URNs = "shop/dev", names
		verdict := Judge(c.object)
		require.Equal(t, c.want, verdict.Action, why)
		require.Contains(t, verdict.Why, why)
	}
}

func TestOtherOwner(t *testing.T) {
	const urn = "urn:pulumi:dev::shop::gcp:a:B::now"
	labels := func(urn resource.URN) markers.Tags {
		tags, err := markers.Placement{Digests: true}.For(urn)
		require.NoError(t, err)
		return tags
	}
	imported := labels(urn + "-imported")
	for _, c := range []struct {
		tags markers.Tags
		want string
	}{
		{nil, ""}, {labels(urn), ""}, {imported, ""}, {markers.Tags{markers.StackKey: "shop/dev"}, ""},
		{labels(urn + "2"), "its marker names another resource of this stack"},
		{labels("urn:pulumi:prod::shop::gcp:a:B::now"), "its marker names another stack"},
		{markers.Tags{markers.StackKey: "shop/prod"}, "its marker names another stack"},
		{markers.Tags{markers.StackKey: "shop/prod", markers.URNKey: imported.URN()}, "its marker names another stack"},
	} {
		require.Equal(t, c.want, OtherOwner(Object{Stack: "shop/dev", URNs: []resource.URN{urn}, ImportedAs: imported.URN(), Markers: c.tags}), c.tags)
	}
}

func TestAnObjectOfAnotherStore(t *testing.T) {
	const urn = "urn:pulumi:dev::shop::aws:a:B::now"
	for store, want := range map[string]Action{"": Delete, "own": Delete, "former": Delete, "other": Refuse} {
		object := Object{
			Stack: "shop/dev", URNs: []resource.URN{urn}, Stores: []string{"own", "", "former"}, ImportedAs: "aws:a:B::now",
			Markers: markers.Tags{markers.StackKey: "shop/dev", markers.URNKey: "aws:a:B::now"}.WithStore(store),
		}
		require.Equal(t, want, Judge(object).Action, store)
		require.Equal(t, want == Refuse, OtherOwner(object) != "", store)
		delete(object.Markers, markers.URNKey)
		require.Equal(t, want == Refuse, OtherOwner(object) != "", "part of a marker, of store %q", store)
	}
}

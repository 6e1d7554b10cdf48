package deletevet

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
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
		c.object.Stack, c.object.Names = "shop/dev", names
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
		require.Equal(t, c.want, OtherOwner(Object{Stack: "shop/dev", Names: []resource.URN{urn}, ImportedAs: imported.URN(), Markers: c.tags}), c.tags)
	}
}

func TestSameObject(t *testing.T) {
	state := func(id, provider string, outputs map[string]any) Managed {
		return Managed{State: &records.State{ResourceV3: apitype.ResourceV3{Type: "aws:a:B", ID: resource.ID(id), Provider: provider, Outputs: outputs}}}
	}
	under := func(token tokens.Type, provider string, inputs map[string]any) Managed {
		managed := state("x", provider, nil)
		managed.State.Type, managed.Provider = token, &records.State{ResourceV3: apitype.ResourceV3{Inputs: inputs}}
		return managed
	}
	for token, want := range map[tokens.Type]bool{"aws:a:B": true, "other:a:B": false} {
		require.Equal(t, want, SameObject(under(token, "p", nil), under(token, "q", map[string]any{"region": "a"})))
		require.False(t, SameObject(under(token, "p", map[string]any{"region": "b"}), under(token, "q", map[string]any{"region": "a"})))
		require.True(t, SameObject(under(token, "p", map[string]any{"version": "1"}), under(token, "q", map[string]any{"version": "2"})))
	}
	arn := func(text string) map[string]any { return map[string]any{"arn": text} }
	require.True(t, SameObject(state("x", "p", nil), state("x", "p", nil)))
	require.True(t, SameObject(state("x", "p", arn("1")), state("x", "q", arn("1"))))
	require.False(t, SameObject(state("x", "p", arn("1")), state("x", "p", arn("2"))))
	require.False(t, SameObject(state("x", "p", map[string]any{"region": "a"}), state("x", "p", map[string]any{"region": "b"})))
	require.False(t, SameObject(state("x", "p", nil), state("x", "q", nil)))
	require.False(t, SameObject(state("x", "p", nil), state("y", "p", nil)))
	uid := func(text string) map[string]any { return map[string]any{"metadata": map[string]any{"uid": text}} }
	require.True(t, SameObject(state("x", "p", uid("1")), state("x", "q", uid("1"))))
	require.True(t, SameObject(state("x", "p", uid("1")), state("x", "p", uid("2"))))
	require.False(t, SameObject(state("x", "p", uid("1")), state("x", "q", uid("2"))))
	require.True(t, SameObject(state("/subscriptions/s/x", "p", nil), state("/subscriptions/s/x", "q", nil)))
	require.False(t, SameObject(state("none", "p", nil), state("none", "p", nil)))
}

package deletevet

import (
	"cmp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

// object is "<type> <ID> <provider's ID>", with its outputs, inputs and provider's configuration as JSON.
func object(t *testing.T, identity string, properties ...string) Description {
	words := strings.Fields(identity)
	described := Description{Type: tokens.Type(words[0]), ID: words[1], ProviderID: words[2]}
	for i, text := range properties {
		parsed := &structpb.Struct{}
		require.NoError(t, parsed.UnmarshalJSON([]byte(text)))
		*[]**structpb.Struct{&described.Outputs, &described.Inputs, &described.ProviderConfig}[i] = parsed
	}
	return described
}

func TestCompare(t *testing.T) {
	o := func(identity string, properties ...string) Description { return object(t, identity, properties...) }
	under := func(provider, config string) Description { return o("aws:a:B x "+provider, `{}`, `{}`, config) }
	for name, c := range map[string]struct {
		a, b Description
		want Likeness
	}{
		"another ID":              {o("aws:a:B x p"), o("aws:a:B y p"), Different},
		"another type":            {o("aws:a:B x p", `{"arn": "1"}`), o("aws:a:C x p", `{"arn": "1"}`), Different},
		"no identity":             {o("random:a:B none p"), o("random:a:B none p"), Different},
		"one provider":            {o("aws:a:B x p"), o("aws:a:B x p"), SameIDAndPlace},
		"an unknown provider":     {o("aws:a:B x p"), o("aws:a:B x q"), SameID},
		"one ARN":                 {o("aws:a:B x p", `{"arn": "1"}`), o("aws:a:B x q", `{"arn": "1"}`), Same},
		"two ARNs":                {o("aws:a:B x p", `{"arn": "1"}`), o("aws:a:B x p", `{"arn": "2"}`), Different},
		"the ARNs of two targets": {o("aws:a:B x p", `{"arn": "1"}`, `{"arn": "1"}`), o("aws:a:B x p", `{"arn": "2"}`, `{"arn": "2"}`), SameIDAndPlace},
		"an ARN that is the ID":   {o("aws:a:B x p", `{"arn": "x"}`, `{"arn": "x"}`), o("aws:a:B x q", `{"arn": "x"}`, `{"arn": "x"}`), Same},
		"two dynamic providers":   {o("pulumi-nodejs:dynamic:Resource x p", `{"__provider": "a"}`), o("pulumi-nodejs:dynamic:Resource x p", `{"__provider": "b"}`), Different},
		"two patches of one object": {
			o("kubernetes:a:BPatch x p", `{"__fieldManager": "a", "metadata": {"uid": "1"}}`), o("kubernetes:a:BPatch x p", `{"__fieldManager": "b", "metadata": {"uid": "1"}}`), Different,
		},
		"two regions":                {o("aws:a:B x p", `{"region": "a"}`), o("aws:a:B x p", `{"region": "b"}`), Different},
		"two clusters":               {o("kubernetes:a:B x p", `{"metadata": {"uid": "1"}}`), o("kubernetes:a:B x q", `{"metadata": {"uid": "2"}}`), Different},
		"Azure's letter case":        {o("azure:a:B /subscriptions/S/x p"), o("azure:a:B /SUBSCRIPTIONS/s/X q"), Same},
		"an Azure tenant's path":     {o("azure-native:a:B /providers/Microsoft.Management/x p"), o("azure-native:a:B /providers/microsoft.management/X q"), Same},
		"a parameter like Azure's":   {o("aws:a:B /subscriptions/a p"), o("aws:a:B /subscriptions/A p"), Different},
		"Google's path":              {o("gcp:a:B projects/a/x p"), o("gcp:a:B projects/a/x q"), Same},
		"a provider's newer version": {under("p", `{"version": "1", "region": "a"}`), under("q", `{"version": "2", "region": "a", "skipMetadataApiCheck": true}`), SameIDAndPlace},
		"two accounts":               {under("p", `{"region": "a", "profile": "dev"}`), under("q", `{"region": "a", "profile": "prod"}`), SameID},
		"other variables":            {under("p", `{}`), under("q", `{"__internal": {"envVarMappings": {"A": "B"}}}`), SameID},
	} {
		require.Equal(t, c.want, Compare(c.a, c.b), name)
		require.Equal(t, c.want, Compare(c.b, c.a), name)
	}
}

func TestIsOneObject(t *testing.T) {
	for name, c := range map[string]struct {
		id, going, staying, goingNow, otherProvider string
		inPlace, want                               bool
	}{
		"permissions of two functions":       {id: "sid", going: `{"sid": "sid", "function": "a"}`, staying: `{"sid": "sid", "function": "b"}`},
		"a policy that was written over":     {id: "b", going: `{"policy": "1"}`, staying: `{"policy": "2"}`, goingNow: `{"policy": "2"}`, want: true},
		"equal inputs":                       {id: "7", going: `{"a": "1", "__defaults": ["a"]}`, staying: `{"a": "1", "tags": {}}`, goingNow: `{"time": "1"}`, want: true},
		"an input that the cloud never sees": {id: "z_www", going: `{"name": "www"}`, staying: `{"name": "www", "overwrite": true}`, inPlace: true, want: true},
		"nothing to go by":                   {id: "id", going: `{}`, staying: `{}`},
		"replaced for a write-only input":    {id: "7", going: `{"key": "a", "version": 1}`, staying: `{"key": "b", "version": 2}`, goingNow: `{"key": "a", "version": 2}`, want: true},
		"one ID for every resource":          {id: "id", going: `{"path": "a"}`, staying: `{"path": "b"}`, inPlace: true},
		"alike in two accounts":              {id: "x", going: `{"a": "1"}`, staying: `{"a": "1"}`, otherProvider: "2", inPlace: true},
		"written through another provider":   {id: "x", going: `{"a": "1"}`, staying: `{"a": "2"}`, goingNow: `{"a": "2"}`, otherProvider: "2", want: true},
	} {
		pair := Pair{
			Going: object(t, "aws:a:B "+c.id+" p", c.going, c.going), GoingNow: object(t, "aws:a:B "+c.id+" p", cmp.Or(c.goingNow, c.going), c.going),
			Staying: object(t, "aws:a:B "+c.id+" p"+c.otherProvider, c.staying, c.staying), UpdatesInPlace: func() bool { return c.inPlace },
		}
		pair.StayingNow = pair.Staying
		require.Equal(t, c.want, pair.IsOneObject(), name)
	}
}

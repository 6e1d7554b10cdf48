package readers

import (
	"errors"
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

type obj = map[string]any

var (
	network = records.Stack{Project: "network", Name: "prod"}
	shop    = records.Stack{Project: "shop", Name: "prod"}
)

const (
	referenceURN = resource.URN("urn:pulumi:prod::shop::pulumi:pulumi:StackReference::network")
	serverURN    = resource.URN("urn:pulumi:prod::shop::test:index:Server::web")
)

// secret has JSON as its ciphertext, which decrypt gives back.
func secret(json string) obj { return obj{sig.Key: sig.Secret, "ciphertext": json} }

func decrypt(ciphertext string) (string, error) { return ciphertext, nil }

func referenceTo(name string, outputs obj) *records.State {
	return &records.State{ResourceV3: apitype.ResourceV3{
		URN: referenceURN, Type: referenceType, Custom: true, External: true, ID: resource.ID(name), Inputs: obj{"name": name}, Outputs: obj{"outputs": outputs},
	}}
}

var exports = obj{"vpc": "vpc-0123456789", "subnets": []any{"subnet-a", "subnet-b"}, "port": 80.0, "env": "prod", "password": secret(`"hunter2"`)}

// entryFor is that of a reader whose server has one input, and whose own output is the port.
func entryFor(input any, depends bool, decrypt records.Decrypt) Entry {
	server := &records.State{ResourceV3: apitype.ResourceV3{URN: serverURN, Inputs: obj{"in": input}}}
	if depends {
		server.PropertyDependencies = map[resource.PropertyKey][]resource.URN{"in": {referenceURN}}
	}
	root := &records.State{ResourceV3: apitype.ResourceV3{URN: shop.RootURN(), Type: resource.RootStackType, Outputs: obj{"own": 80.0}}}
	return Of(shop, []*records.State{root, referenceTo(network.QualifiedName(), exports), server}, decrypt)[network]
}

func TestWhichStackAReferenceNames(t *testing.T) {
	for name, want := range map[string]string{
		"organization/network/prod": "network/prod", "dev": "shop/dev", "organization/dev": "shop/dev",
		"prod": "", "acme/network/prod": "", "acme/dev": "", "organization/../prod": "", "organization/a/b/c": "", "": "",
	} {
		got, ok := Referenced(shop, referenceTo(name, nil))
		require.Equal(t, want != "", ok, name)
		require.True(t, !ok || got.String() == want, "%s gives %s", name, got)
	}
}

func TestAnInputIsTracedToItsOutputs(t *testing.T) {
	digests := func(text string) []string { return []string{digest(network, text)} }
	fails := func(string) (string, error) { return "", errors.New("no key") }
	for name, c := range map[string]struct {
		input   any
		depends bool
		decrypt records.Decrypt
		want    Use
	}{
		"a whole value":            {"vpc-0123456789", true, nil, Use{Outputs: []string{"vpc"}, Digests: digests("vpc-0123456789")}},
		"one of a list":            {obj{"ids": []any{"subnet-b"}}, true, nil, Use{Outputs: []string{"subnets"}, Digests: digests("subnet-b")}},
		"inside a text":            {"http://host:80/products", true, nil, Use{Outputs: []string{"port"}, Digests: digests("80")}},
		"an awaited value":         {"vpc-0123456789", false, nil, Use{Outputs: []string{"vpc"}, Digests: digests("vpc-0123456789")}},
		"equal by chance":          {"prod", false, nil, Use{}},
		"no longer exported":       {"vpc-old", true, nil, Use{Digests: digests("vpc-old"), MayUseAny: true}},
		"a secret has no digest":   {secret(`"user:hunter2@db"`), true, decrypt, Use{Outputs: []string{"password"}}},
		"nor if it is made public": {"hunter2", true, decrypt, Use{Outputs: []string{"password"}}},
		"nor if it is not traced":  {secret(`"other"`), true, decrypt, Use{MayUseAny: true}},
		"a secret with no key":     {secret(`"hunter2"`), true, nil, Use{MayUseAny: true}},
		"a secret, and a bad key":  {secret(`"hunter2"`), true, fails, Use{MayUseAny: true}},
	} {
		t.Run(name, func(t *testing.T) {
			want := []Use{{Resource: shop.RootURN(), Outputs: []string{"port"}, Digests: digests("80")}}
			if c.want.Resource = serverURN; c.want.Outputs != nil || c.want.MayUseAny {
				want = append(want, c.want)
			}
			entry := entryFor(c.input, c.depends, c.decrypt)
			require.Equal(t, want, entry.Uses)
			decoded, err := Decode(network, shop, entry.Encode())
			require.NoError(t, err)
			require.Equal(t, entry, decoded)
		})
	}
	alone := Of(shop, []*records.State{referenceTo(network.QualifiedName(), exports)}, nil)
	require.Equal(t, []Use{{Resource: referenceURN, MayUseAny: true}}, alone[network].Uses)
}

func TestAnEntryThatCannotBeRead(t *testing.T) {
	for body, want := range map[string]string{"{": "is damaged", "{}": "is damaged", `{"format":2,"uses":1}`: "a newer plunge"} {
		_, err := Decode(network, shop, []byte(body))
		require.ErrorContains(t, err, want)
	}
}

func TestWhichOutputsHaveChanged(t *testing.T) {
	const unknown = plugin.UnknownStringValue
	changed, unsure := Change{Kind: protocol.OutputChanged}, Change{Kind: protocol.OutputChanged, IsUnsure: true}
	for i, c := range []struct {
		old, next any
		decrypt   records.Decrypt
		want      Change
	}{
		{"a", "a", nil, Change{}}, {nil, "a", nil, Change{}}, {"a", nil, nil, Change{Kind: protocol.OutputRemoved}},
		{"a", "b", nil, changed}, {1.0, "1", nil, changed}, {obj{}, "a", nil, changed}, {[]any{"a"}, []any{"a", "b"}, nil, changed},
		{obj{"a": 1.0}, obj{"a": 1.0, "b": 2.0}, nil, changed}, {obj{"a": 1.0}, obj{}, nil, changed},
		{"a", unknown, nil, unsure}, {[]any{"a", "b"}, []any{"a", unknown}, nil, unsure}, {[]any{"a", "b"}, []any{"c", unknown}, nil, changed},
		{secret(`"a"`), secret(`"b"`), nil, Change{}}, {secret(`"a"`), secret(`"b"`), decrypt, changed},
		{secret(`"a"`), secret(` "a"`), decrypt, Change{}}, {"a", secret(`"a"`), decrypt, Change{}}, {"key=abc", "key=[secret]", nil, Change{}},
		{obj{sig.Key: sig.AssetSig, "hash": "1", "text": "a"}, obj{sig.Key: sig.AssetSig, "hash": "1", "text": "<contents elided>"}, nil, Change{}},
	} {
		require.Equal(t, c.want, ChangedOutputs(obj{"o": c.old}, obj{"o": c.next}, c.decrypt)["o"], "case %d", i)
	}
}

func TestWhichUsesAnObjectsLossBreaks(t *testing.T) {
	object := func(id string, change func(*records.State)) *records.State {
		state := &records.State{ResourceV3: apitype.ResourceV3{URN: "urn:pulumi:prod::network::test:index:Net::main", Custom: true, ID: resource.ID(id)}}
		change(state)
		return state
	}
	const vpc = "vpc-0123456789"
	asIs := func(*records.State) {}
	for name, c := range map[string]struct {
		entry   Entry
		state   *records.State
		outputs obj
		want    string
	}{
		"by its ID":              {entryFor(vpc, true, nil), object(vpc, asIs), exports, "delete false"},
		"once its output's gone": {entryFor(vpc, true, nil), object(vpc, asIs), nil, "delete false"},
		"by its ARN":             {entryFor(vpc, true, nil), object("x", func(s *records.State) { s.Outputs = obj{"arn": vpc} }), nil, "delete false"},
		"by a secret output":     {entryFor(secret(`"hunter2"`), true, decrypt), object("hunter2", asIs), exports, "delete false"},
		"by what is not traced":  {entryFor("dnBj", true, nil), object(vpc, asIs), exports, "delete true"},
		"an old object":          {entryFor(vpc, true, nil), object(vpc, func(s *records.State) { s.Delete = true }), nil, "replace false"},
		"another object":         {entryFor(vpc, true, nil), object("subnet-a", asIs), exports, ""},
		"one with a shorter ID":  {entryFor(vpc, true, nil), object("vpc-012345", asIs), exports, ""},
		"one that isn't exposed": {entryFor("dnBj", true, nil), object("private", asIs), exports, ""},
		"one that is retained":   {entryFor(vpc, true, nil), object(vpc, func(s *records.State) { s.RetainOnDelete = true }), exports, ""},
		"one that is only read":  {entryFor(vpc, true, nil), object(vpc, func(s *records.State) { s.External = true }), exports, ""},
	} {
		var changes Changes
		changes.AddLosses([]*records.State{c.state, c.state}, protocol.ObjectDeleted, nil)
		got := ""
		for _, risk := range AtRisk([]Entry{c.entry}, changes, c.outputs, decrypt) {
			require.Equal(t, []any{shop, serverURN, string(c.state.URN)}, []any{risk.Reader, risk.Resource, risk.Uses}, name)
			got += fmt.Sprint(risk.Change, " ", risk.IsUseUnsure)
		}
		require.Equal(t, c.want, got, name)
	}
}

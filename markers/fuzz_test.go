package markers

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// A resource's markers name it, and no resource of another stack or type.
func FuzzValues(f *testing.F) {
	f.Add("orders", false, true)
	f.Add("a+2Bb%41$ 日本::x", true, false)
	f.Add(strings.Repeat("x", 238)+"aws:"+strings.Repeat("$", 90), false, true)
	f.Fuzz(func(t *testing.T, name string, raw, noSpaces bool) {
		urn := resource.URN("urn:pulumi:dev::shop::aws:iam/role:Role::" + name)
		placement := Placement{Property: "tags", Raw: raw, NoSpaces: noSpaces}
		tags, err := placement.For(urn)
		if err != nil || !utf8.ValidString(name) {
			return
		}
		inputs := &structpb.Struct{}
		require.True(t, placement.Write(inputs, tags))
		read := placement.Read(inputs)
		require.True(t, read.NamesResource(urn))
		require.False(t, read.NamesResource(resource.URN("urn:pulumi:prod::shop::aws:iam/role:Role::"+name)))
		require.False(t, read.NamesResource(resource.URN("urn:pulumi:dev::shop::aws:iam/user:User::"+name)))
		require.False(t, read.NamesResource(urn+"x"))
		for _, value := range tags {
			require.LessOrEqual(t, utf8.RuneCountInString(value), 256)
		}
	})
}

// Whatever a program or a cloud has in an object's tags, what is written there is what is read.
func FuzzProperties(f *testing.F) {
	const secret = `"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270"`
	f.Add(`{"tags":{"team":"a","plunge-urn":"+zz%","plunge-urn-3":"stale","plunge-stack":"shop/dev"}}`)
	f.Add(`{"tags":{` + secret + `,"value":{"plunge-urn":{` + secret + `,"value":"x"}}}}`)
	f.Add(`{"tags":[{"key":"plunge-stack","value":1},null]}`)
	f.Add(`{"tags":"04da6b54-80e4-46f7-96ec-b56ff0331ba9"}`)
	const urn = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::fuzzed"
	f.Fuzz(func(t *testing.T, text string) {
		inputs := &structpb.Struct{}
		if protojson.Unmarshal([]byte(text), inputs) != nil {
			return
		}
		placement := Placement{Property: "tags"}
		require.NotPanics(t, func() { placement.Read(inputs).NamesResource(urn) })
		tags, err := placement.For(urn)
		require.NoError(t, err)
		if placement.Write(inputs, tags) {
			require.Equal(t, tags, placement.Read(inputs))
		}
	})
}

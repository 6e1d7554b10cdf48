package markers

import (
	"net/url"
	"slices"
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

// The markers of one resource name no other, unless that one may be given the very same markers. On Azure, where a marker has
// only one spelling, no two resources may.
func FuzzTwoResources(f *testing.F) {
	for _, names := range [][2]string{{"a+41", "aA"}, {"a+2B", "a+"}, {"a+2b", "a+"}, {"a+24$", "a$$"}, {"a+3A", "a:"}, {"a+20 ", "a  "}, {"é", "+C3+A9"}} {
		for variant := range uint8(12) {
			f.Add(names[0], names[1], variant)
		}
	}
	types := []string{"azure:core/resourceGroup:ResourceGroup", "my:index:Site$azure-native:storage:Account", "aws:sqs/queue:Queue", "aws-native:sqs:Queue"}
	onAWS := []Placement{{Raw: true}, {}, {NoSpaces: true}}
	f.Fuzz(func(t *testing.T, name, otherName string, variant uint8) {
		qualifiedType := types[int(variant)%len(types)]
		urnOf := func(name string) resource.URN {
			return resource.URN("urn:pulumi:dev::shop::" + qualifiedType + "::" + name)
		}
		placements := onAWS
		if strings.Contains(qualifiedType, "azure") {
			placements = []Placement{azureTags}
		}
		placement := placements[int(variant)/len(types)%len(placements)]
		tags, err := placement.For(urnOf(name))
		if err != nil || !utf8.ValidString(name) {
			return
		}
		require.True(t, tags.NamesResource(urnOf(name)))
		if !placement.Raw || len(placements) == 1 {
			require.Equal(t, urnOf(name), tags.Resource())
		}
		// The fuzzer would seldom come upon the other spellings of a name by itself.
		unescaped, _ := url.PathUnescape(strings.ReplaceAll(name, "+", "%"))
		for _, other := range []string{otherName, unescaped, Placement{}.escape(name)} {
			if other == name || !tags.NamesResource(urnOf(other)) {
				continue
			}
			require.True(t, slices.ContainsFunc(placements, func(p Placement) bool {
				tail := urnTail(urnOf(other))
				if !p.Raw {
					tail = p.escape(tail)
				}
				return withPlainPrefixes(tail) == withPlainPrefixes(tags.URN())
			}), "the marker %q of %q also names %q", tags.URN(), name, other)
		}
	})
}

// Anyone can write a tag. Whatever it holds, the resource that it is said to name is text, and is one that it does name.
func FuzzTags(f *testing.F) {
	f.Add("shop/dev", "aws+3Asqs/queue:Queue::caf+C3", "+A9")
	f.Add("shop/dev", "aws:sqs/queue:Queue::+FF", "")
	f.Add("shop::x/dev", "a:b:C::name", "")
	f.Add("/", "::", "%")
	f.Fuzz(func(t *testing.T, stack, first, second string) {
		tags := Tags{StackKey: stack, URNKey: first, URNKey + "-2": second}
		require.NotPanics(t, func() { tags.CameFromNeighbor() })
		if urn := tags.Resource(); urn != "" {
			require.True(t, utf8.ValidString(string(urn)), "%q", urn)
			require.True(t, tags.NamesResource(urn), "%q", urn)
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

package records

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// No name leads a key out of its stack's folder, or onto another name's key.
func FuzzKey(f *testing.F) {
	f.Add("shop", "dev", "urn:pulumi:dev::shop::a:b:C::orders", "urn:pulumi:dev::shop::a:b:C::Orders")
	f.Add("..", "a/b", "../../secrets", "")
	f.Add("a.b", "-", "urn:pulumi:::::::", "日本\x00")
	safe := regexp.MustCompile(`^(resource|output|snippet|extension)s/[a-z0-9][a-z0-9-]{31,72}$`)
	f.Fuzz(func(t *testing.T, project, name, one, other string) {
		stack := Stack{Project: project, Name: name}
		if stack.Check() != nil {
			return
		}
		segments := strings.Split(stack.Prefix(), "/")
		require.Len(t, segments, 4)
		require.NotContains(t, segments, "..")
		for _, kind := range []Kind{KindResource, KindOutput, KindSnippet, KindExtension} {
			rest, inside := strings.CutPrefix(stack.Key(kind, one), stack.Prefix())
			require.True(t, inside)
			require.Regexp(t, safe, rest)
			require.Equal(t, one == other, stack.Key(kind, one) == stack.Key(kind, other))
		}
	})
}

// Every store takes every key. Two records share one only if they are of one stack, one kind and one name, and a listing of
// one stack shows none of another's.
func FuzzKeysOfTwoStacks(f *testing.F) {
	f.Add("shop", "dev", uint8(0), "a", "shop", "dev2", uint8(0), "a")
	f.Add("shop", "dev", uint8(1), "a", "shop", "dev", uint8(2), "a")
	f.Add("a-b", "c", uint8(4), "\xff", "a", "b-c", uint8(4), "\ufffd")
	kinds := []Kind{KindResource, KindOutput, KindSnippet, KindExtension, KindReleased}
	f.Fuzz(func(t *testing.T, project, stack string, kind uint8, name, otherProject, otherStack string, otherKind uint8, otherName string) {
		one, other := Stack{project, stack}, Stack{otherProject, otherStack}
		if one.Check() != nil || other.Check() != nil {
			return
		}
		kind, otherKind = kind%uint8(len(kinds)), otherKind%uint8(len(kinds))
		key := one.Key(kinds[kind], name)
		require.NoError(t, stores.CheckKey(key))
		require.Equal(t, one == other && kind == otherKind && name == otherName, key == other.Key(kinds[otherKind], otherName))
		require.Equal(t, one == other && kinds[kind] != KindReleased, strings.HasPrefix(key, other.Prefix()))
		for _, single := range []Kind{KindSecrets, KindConfig, KindSnapshot, KindHandover} {
			require.NotEqual(t, key, other.Key(single, ""))
		}
	})
}

// Any text in a resource's name, its ID or its properties is read back as it was stored.
func FuzzText(f *testing.F) {
	f.Add("orders", "<a href=\"x\">&\u2028\x00</a>")
	f.Add("日本::\\", "1e3")
	f.Add("\ufffd", "null")
	f.Fuzz(func(t *testing.T, name, text string) {
		if !utf8.ValidString(name) || !utf8.ValidString(text) {
			return
		}
		urn := resource.URN("urn:pulumi:dev::shop::a:b:C::" + name)
		properties := map[string]any{text: text, "nested" + text: []any{map[string]any{name: text}}}
		record := &Record{Kind: KindResource, URN: urn, Ownership: &Ownership{By: ByRecord}, States: []*State{{
			ResourceV3: apitype.ResourceV3{URN: urn, Type: "a:b:C", Custom: true, ID: resource.ID(text), Outputs: properties},
		}}}
		stored, err := record.Encode()
		require.NoError(t, err)
		require.True(t, utf8.Valid(stored))
		read, err := Decode(dev, dev.Key(KindResource, string(urn)), stored)
		require.NoError(t, err)
		require.Equal(t, record.States[0].ResourceV3, read.States[0].ResourceV3)
	})
}

// Any bytes are a record that survives being stored again, or are refused by name.
func FuzzDecode(f *testing.F) {
	const head, a = `{"format":1,"writeId":"w",`, `"urn":"urn:pulumi:dev::shop::a:b:C::a"`
	f.Add(head + `"kind":"resource",` + a + `,"ownership":{"by":"marker"},"states":[{` + a + `,"type":"a:b:C","custom":true,"id":"1","future":[1],` +
		`"outputs":{"n":1e3},"provider":"urn:pulumi:dev::shop::pulumi:providers:a::p::id","dependencies":["urn:pulumi:dev::shop::a:b:C::b"]}]}`)
	f.Add(head + `"kind":"resource",` + a + `,"ownership":{"by":"record"},"pendingOperations":[{"type":"creating","resource":{` + a + `}}],"claim":{"run":"r"}}`)
	f.Add(head + `"kind":"output","name":"arn","value":{"a":[null]}}`)
	f.Add(head + `"kind":"secrets","secrets":{"type":"passphrase","state":{"salt":"s"}}}`)
	f.Add(head + `"kind":"snippet","snippet":{"uuid":"u"}}`)
	f.Add(head + `"kind":"snapshot","features":["x"],"fields":{"future":1}}`)
	f.Add(`{"format":2}`)
	f.Fuzz(func(t *testing.T, body string) {
		var loose Record
		_ = json.Unmarshal([]byte(body), &loose)
		key := loose.KeyIn(dev)
		record, err := Decode(dev, key, []byte(body))
		if err != nil {
			require.True(t, refusal.Is(err, refusal.DamagedRecord) || refusal.Is(err, refusal.NewerRecordFormat), err)
			return
		}
		stored, err := record.Encode()
		require.NoError(t, err)
		again, err := Decode(dev, key, stored)
		require.NoError(t, err)
		require.True(t, Same(record, again, func(ciphertext string) (string, error) { return ciphertext, nil }))
		require.NotPanics(t, func() { _, _ = Assemble(dev, []*Record{record}) })
	})
}

func FuzzParseDeployment(f *testing.F) {
	const a = `"urn":"urn:pulumi:dev::shop::a:b:C::a","type":"a:b:C"`
	f.Add(`{"resources":[{` + a + `,"parent":"x","provider":"::"}],"future":1}`)
	f.Add(`{"pending_operations":[{"type":"creating","resource":{` + a + `}},{}],"snippets":[{"uuid":"u"}],"extensions":{"e":1}}`)
	f.Add(`{"resources":[null]}`)
	f.Fuzz(func(t *testing.T, body string) {
		snapshot, err := ParseDeployment(apitype.UntypedDeployment{Version: 3, Deployment: []byte(body)})
		if err != nil {
			return
		}
		written, err := snapshot.Deployment()
		require.NoError(t, err)
		again, err := ParseDeployment(written)
		require.NoError(t, err)
		rewritten, err := again.Deployment()
		require.NoError(t, err)
		require.Equal(t, string(written.Deployment), string(rewritten.Deployment))
	})
}

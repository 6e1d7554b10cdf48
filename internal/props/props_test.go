package props

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

// shorthand spells out the wrappers in a test's JSON.
var shorthand = strings.NewReplacer(
	"SECRET", `"`+sig.Key+`": "`+sig.Secret+`", "value"`,
	"OUTPUT", `"`+sig.Key+`": "`+sig.OutputValue+`"`,
	"ASSET", `"`+sig.Key+`": "`+sig.AssetSig+`"`,
	"UNKNOWN", `"`+plugin.UnknownStringValue+`"`,
)

func valueOf(t *testing.T, text string) *structpb.Value {
	t.Helper()
	value := new(structpb.Value)
	require.NoError(t, protojson.Unmarshal([]byte(shorthand.Replace(text)), value))
	return value
}

func mapOf(t *testing.T, text string) *structpb.Struct { return valueOf(t, text).GetStructValue() }

// requireJSON compares the result of AsInterface, AsMap or AsSlice with JSON in shorthand.
func requireJSON(t *testing.T, want string, got any, about string) {
	t.Helper()
	encoded, err := json.Marshal(got)
	require.NoError(t, err)
	require.JSONEq(t, shorthand.Replace(want), string(encoded), about)
}

func TestKindsOfValue(t *testing.T) {
	type kinds struct{ object, absent, empty, unknown, secret, hasSecret bool }
	for text, want := range map[string]kinds{
		`null`:                                 {absent: true},
		`""`:                                   {},
		`[]`:                                   {empty: true},
		`{}`:                                   {object: true, empty: true},
		`{"__defaults": []}`:                   {object: true, empty: true},
		`{"a": 1}`:                             {object: true},
		`{ASSET, "text": "x"}`:                 {},
		`UNKNOWN`:                              {unknown: true},
		`{OUTPUT}`:                             {unknown: true},
		`{OUTPUT, "value": {"a": 1}}`:          {object: true},
		`{OUTPUT, "value": 1, "secret": true}`: {secret: true, hasSecret: true},
		`{SECRET: UNKNOWN}`:                    {unknown: true, secret: true, hasSecret: true},
		`{SECRET: {"a": 1}}`:                   {object: true, secret: true, hasSecret: true},
		`[{"a": {SECRET: "x"}}]`:               {hasSecret: true},
	} {
		v := valueOf(t, text)
		require.Equal(t, want, kinds{Object(v) != nil, IsAbsent(v), IsEmpty(v), IsUnknown(v), IsSecret(v), HasSecret(v)}, text)
	}
}

func TestReadingAPath(t *testing.T) {
	for _, c := range []struct {
		properties, at, text string
		wrapped              bool
	}{
		{`{"a": {"b": "x"}}`, `"x"`, "x", false},
		{`{"a": {"b": 1}}`, `1`, "", false},
		{`{"a": {SECRET: {"b": "x"}}}`, `"x"`, "x", false},
		{`{"a": {"b": {SECRET: {OUTPUT, "value": "x"}}}}`, `"x"`, "x", true},
		{`{"a": UNKNOWN}`, `UNKNOWN`, "", false},
		{`{"a": "no map"}`, `null`, "", false},
		{`{}`, `null`, "", false},
	} {
		properties := mapOf(t, c.properties)
		requireJSON(t, c.at, At(properties, "a.b").AsInterface(), c.properties)
		require.Equal(t, c.text, Text(properties, "a.b"), c.properties)
		require.Equal(t, c.wrapped, IsWrapped(properties, "a.b"), c.properties)
	}
	require.Empty(t, Text(nil, "a.b"))
}

func TestChangingAPath(t *testing.T) {
	for _, c := range []struct{ before, placed, removed string }{
		{`{}`, `{"a": {"b": "new"}}`, `{}`},
		{`{"a": null}`, `{"a": {"b": "new"}}`, `{"a": null}`},
		{`{"a": {"b": 1, "c": 2}}`, `{"a": {"b": "new", "c": 2}}`, `{"a": {"c": 2}}`},
		{`{"a": {SECRET: {"b": 1}}}`, `{"a": {SECRET: {"b": "new"}}}`, `{"a": {SECRET: {}}}`},
		{`{"a": {"b": {SECRET: 1}}}`, `{"a": {"b": {SECRET: "new"}}}`, `{"a": {}}`},
		{`{"a": UNKNOWN}`, `{"a": UNKNOWN}`, `{"a": UNKNOWN}`},
		{`{"a": [1]}`, `{"a": [1]}`, `{"a": [1]}`},
	} {
		properties := mapOf(t, c.before)
		if place := Place(properties, "a.b"); place != nil {
			place.Kind = structpb.NewStringValue("new").Kind
		}
		requireJSON(t, c.placed, properties.AsMap(), c.before)

		properties = mapOf(t, c.before)
		Remove(properties, "a.b")
		requireJSON(t, c.removed, properties.AsMap(), c.before)
	}
}

func TestInsertInPlace(t *testing.T) {
	for _, c := range []struct{ list, items, want string }{
		{`[1, 2]`, `["a"]`, `["a", 1, 2]`},
		{`[1, 2]`, `[null, "a", null, "b"]`, `[1, "a", 2, "b"]`},
		{`[]`, `[null, null, "a"]`, `["a"]`},
	} {
		got := InsertInPlace(valueOf(t, c.list).GetListValue().Values, valueOf(t, c.items).GetListValue().Values)
		requireJSON(t, c.want, (&structpb.ListValue{Values: got}).AsSlice(), c.items)
	}
}

func TestHasUnknownLooksEverywhere(t *testing.T) {
	for text, want := range map[string]bool{
		`{"a": [1, {"b": UNKNOWN}]}`: true, `{"a": {SECRET: [{OUTPUT}]}}`: true,
		`{"a": [1, {OUTPUT, "value": 2}]}`: false, `{}`: false,
	} {
		require.Equal(t, want, HasUnknown(mapOf(t, text)), text)
	}
}

func TestNames(t *testing.T) {
	require.Equal(t, []string{"a", "b", "c"}, Names(mapOf(t, `{"c": 1, "a": {"inner": 1}}`), nil, mapOf(t, `{"b": 1, "c": 1}`)))
}

func TestKeepSecrets(t *testing.T) {
	for _, c := range []struct{ inputs, outputs, want string }{
		{`{"a": {SECRET: 1}, "b": 1}`, `{"a": 2, "b": 2}`, `{"a": {SECRET: 2}, "b": 2}`},
		{`{"a": {SECRET: 1}}`, `{"a": {SECRET: 2}}`, `{"a": {SECRET: 2}}`},
		{`{"a": {SECRET: 1}}`, `{}`, `{}`},
		{`{"a": {"b": {SECRET: 1}}}`, `{"a": {"b": 2, "c": 3}}`, `{"a": {"b": {SECRET: 2}, "c": 3}}`},
		{`{"a": [1, {SECRET: 2}]}`, `{"a": [2, 1]}`, `{"a": {SECRET: [2, 1]}}`},
	} {
		outputs := mapOf(t, c.outputs)
		KeepSecrets(outputs, mapOf(t, c.inputs))
		requireJSON(t, c.want, outputs.AsMap(), c.inputs)
	}
}

func TestPlainIsACopyWithNoWrappers(t *testing.T) {
	const wrapped = `{"a": {SECRET: {"b": [{OUTPUT, "value": 1}]}}, "c": "x"}`
	properties := mapOf(t, wrapped)
	plain := Plain(properties)
	requireJSON(t, `{"a": {"b": [1]}, "c": "x"}`, plain.AsMap(), "the copy")

	Remove(plain, "a.b")
	Place(plain, "c").Kind = structpb.NewNullValue().Kind
	requireJSON(t, wrapped, properties.AsMap(), "the original")
}

func TestSettings(t *testing.T) {
	for config, want := range map[string]string{
		`{"block": {"keys": ["a", "b"]}}`:             `["a", "b"]`,
		`{"block": [{"keys": "a"}, {"keys": ["b"]}]}`: `["a", "b"]`,
		`{"block": "{\"keys\": [\"a\"]}"}`:            `["a"]`,
		`{"block": {SECRET: " [{\"keys\": \"a\"}]"}}`: `["a"]`,
		`{"block": {"keys": [{SECRET: "a"}]}}`:        `["a"]`,
		`{"block": {"keys": "{not JSON"}}`:            `["{not JSON"]`,
		`{"block": {"keys": null}}`:                   `[]`,
		`{"block": UNKNOWN}`:                          `[]`,
	} {
		requireJSON(t, want, (&structpb.ListValue{Values: Settings(mapOf(t, config), "block.keys")}).AsSlice(), config)
	}
}

package diffs

import (
	"cmp"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// These are values as JSON, in the form in which the engine sends them to a provider.
const (
	unknown     = `"` + plugin.UnknownStringValue + `"`
	undecodable = `{"` + resource.SigKey + `": "no such signature"}`
	reference   = `{"` + resource.SigKey + `": "` + resource.ResourceReferenceSig +
		`", "urn": "urn:pulumi:dev::shop::a:b:C::c", "name": "c", "type": "a:b:C", "id": "c-1"}`
)

func secret(value string) string {
	return `{"` + resource.SigKey + `": "` + resource.SecretSig + `", "value": ` + value + `}`
}

// parsed returns the properties that text spells in JSON, or nil if text is empty.
func parsed(t *testing.T, text string) *structpb.Struct {
	t.Helper()
	if text == "" {
		return nil
	}
	properties := &structpb.Struct{}
	require.NoError(t, properties.UnmarshalJSON([]byte(text)))
	return properties
}

func requireSame(t *testing.T, want, got proto.Message) {
	t.Helper()
	require.JSONEq(t, protojson.Format(want), protojson.Format(got))
}

func TestFillFromInputsComparesInputsAsTheEngineDoes(t *testing.T) {
	for name, c := range map[string]struct {
		olds, news string
		names      []string
		paths      kinds
	}{
		"the same inputs":       {olds: `{"a": 1, "b": {"c": [1, 2]}}`, news: `{"a": 1, "b": {"c": [1, 2]}}`},
		"no inputs":             {},
		"a null for no value":   {olds: `{}`, news: `{"a": null}`},
		"a value made secret":   {olds: `{"a": "x"}`, news: `{"a": ` + secret(`"x"`) + `}`},
		"no old inputs":         {"", `{"a": 1}`, []string{"a"}, kinds{"a": rpc.PropertyDiff_ADD}},
		"a changed secret":      {`{"a": ` + secret(`"x"`) + `}`, `{"a": ` + secret(`"y"`) + `}`, []string{"a"}, kinds{"a": rpc.PropertyDiff_UPDATE}},
		"a value made unknown":  {`{"a": "x"}`, `{"a": ` + unknown + `}`, []string{"a"}, kinds{"a": rpc.PropertyDiff_UPDATE}},
		"a new unknown value":   {`{}`, `{"a": ` + unknown + `}`, []string{"a"}, kinds{"a": rpc.PropertyDiff_ADD}},
		"a list that has grown": {`{"a": [1]}`, `{"a": [1, 2]}`, []string{"a"}, kinds{"a[1]": rpc.PropertyDiff_ADD}},
		"each kind of change": {
			`{"same": 1, "edited": 1, "removed": 1}`, `{"same": 1, "edited": 2, "added": 1}`, []string{"added", "edited", "removed"},
			kinds{"added": rpc.PropertyDiff_ADD, "edited": rpc.PropertyDiff_UPDATE, "removed": rpc.PropertyDiff_DELETE},
		},
		"nested changes": {
			`{"tags": {"env": "dev", "a.b": "x"}}`, `{"tags": {"env": "prod"}}`, []string{"tags"},
			kinds{"tags.env": rpc.PropertyDiff_UPDATE, `tags["a.b"]`: rpc.PropertyDiff_DELETE},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
			if len(c.paths) > 0 {
				want = detailed(c.paths)
				want.Diffs = c.names
				for _, change := range want.DetailedDiff {
					change.InputDiff = true
				}
			}
			response := &rpc.DiffResponse{}
			require.NoError(t, FillFromInputs(response, parsed(t, c.olds), parsed(t, c.news)))
			requireSame(t, want, response)
		})
	}
}

func TestInputsThatCannotBeDecodedAreNotTakenToBeUnchanged(t *testing.T) {
	good, bad := parsed(t, `{}`), parsed(t, `{"a": `+undecodable+`}`)
	for name, request := range map[string]*rpc.DiffRequest{"old": {OldInputs: bad, News: good}, "new": {OldInputs: good, News: bad}} {
		t.Run(name, func(t *testing.T) {
			response := &rpc.DiffResponse{}
			require.Error(t, FillFromInputs(response, request.OldInputs, request.News))
			requireSame(t, &rpc.DiffResponse{}, response)
			require.Equal(t, rpc.DiffResponse_DIFF_UNKNOWN, Resolved(response, request).Changes)
		})
	}
}

func TestCompletedGoesByTheProviderIfItHasAnswered(t *testing.T) {
	one, two := parsed(t, `{"a": 1}`), parsed(t, `{"a": 2}`)
	none := Resolved(&rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, &rpc.DiffRequest{OldInputs: one, News: two})
	requireSame(t, &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, none)
	requireSame(t, listed([]string{"b"}), Resolved(listed([]string{"b"}), &rpc.DiffRequest{OldInputs: one, News: one}))
}

func TestCompletedComparesWithTheOldInputsAndNotTheOutputs(t *testing.T) {
	request := &rpc.DiffRequest{Olds: parsed(t, `{"a": 1, "arn": "x"}`), OldInputs: parsed(t, `{"a": 1}`), News: parsed(t, `{"a": 1}`)}
	require.Equal(t, rpc.DiffResponse_DIFF_NONE, Resolved(&rpc.DiffResponse{}, request).Changes)
}

func TestCompletedFillsInACopyAndKeepsWhatTheProviderSaid(t *testing.T) {
	answer := func() *rpc.DiffResponse {
		return &rpc.DiffResponse{Replaces: []string{"zone"}, Stables: []string{"arn"}, DeleteBeforeReplace: true}
	}
	want := answer()
	want.Changes, want.Diffs, want.HasDetailedDiff = rpc.DiffResponse_DIFF_SOME, []string{"zone"}, true
	want.DetailedDiff = map[string]*rpc.PropertyDiff{"zone": {Kind: rpc.PropertyDiff_DELETE, InputDiff: true}}

	diff := answer()
	requireSame(t, want, Resolved(diff, &rpc.DiffRequest{OldInputs: parsed(t, `{"zone": "a"}`), News: parsed(t, `{}`)}))
	requireSame(t, answer(), diff)
}

func TestKeepIgnoredTakesWhatIgnoreChangesNamesFromTheSource(t *testing.T) {
	// want is left out where the target is to stay as it is.
	for name, c := range map[string]struct {
		ignoreChanges        []string
		target, source, want string
	}{
		"nothing is ignored":    {target: `{"a": 1, "b": ` + unknown + `}`, source: `{"a": 2}`},
		"a changed value":       {[]string{"a"}, `{"a": 1, "b": 1}`, `{"a": 2, "b": 2, "c": 2}`, `{"a": 2, "b": 1}`},
		"only the source has":   {[]string{"a"}, `{}`, `{"a": 2}`, `{"a": 2}`},
		"only the target has":   {[]string{"a"}, `{"a": 1, "b": 1}`, `{}`, `{"b": 1}`},
		"there is no source":    {[]string{"a"}, `{"a": 1, "b": 1}`, "", `{"b": 1}`},
		"several paths":         {[]string{"a", "c"}, `{"a": 1, "b": 1, "c": 1}`, `{"a": 2, "b": 2, "c": 2}`, `{"a": 2, "b": 1, "c": 2}`},
		"one tag":               {[]string{`tags["a.b"]`}, `{"tags": {"a.b": 1, "c": 1}}`, `{"tags": {"a.b": 2, "c": 2}}`, `{"tags": {"a.b": 2, "c": 1}}`},
		"everything":            {[]string{"*"}, `{"a": 1, "b": 1}`, `{"a": 2, "c": 2}`, `{"a": 2, "c": 2}`},
		"a field of each rule":  {[]string{"r[*].a"}, `{"r": [{"a": 1, "b": 1}, {"a": 1}]}`, `{"r": [{"a": 2}, {"a": 3}]}`, `{"r": [{"a": 2, "b": 1}, {"a": 3}]}`},
		"after an invalid path": {[]string{"", "b[x", "a"}, `{"a": 1, "b": 1}`, `{"a": 2, "b": 2}`, `{"a": 2, "b": 1}`},
		"past a list's end":     {[]string{"r[1]", "a"}, `{"a": 1, "r": [1]}`, `{"a": 2, "r": [2, 2]}`, `{"a": 2, "r": [1]}`},

		"a secret in the source":      {[]string{"a"}, `{"a": 1}`, `{"a": ` + secret(`2`) + `}`, `{"a": ` + secret(`2`) + `}`},
		"part of a secret":            {[]string{"a.b"}, `{"a": {"b": 1}}`, `{"a": ` + secret(`{"b": 2}`) + `}`, `{"a": {"b": ` + secret(`2`) + `}}`},
		"into a secret":               {[]string{"a.b"}, `{"a": ` + secret(`{"b": 1}`) + `}`, `{"a": {"b": 2}}`, `{"a": ` + secret(`{"b": 2}`) + `}`},
		"values that are not ignored": {ignoreChanges: []string{"a"}, target: `{"s": ` + secret(`1`) + `, "r": ` + reference + `, "n": null}`, source: `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			target, source := parsed(t, c.target), parsed(t, c.source)
			require.NoError(t, KeepIgnored(target, source, c.ignoreChanges))
			requireSame(t, parsed(t, cmp.Or(c.want, c.target)), target)
			require.True(t, proto.Equal(parsed(t, c.source), source), "the source has changed")
		})
	}
}

func TestKeepIgnoredChangesNothingIfEitherSideCannotBeDecoded(t *testing.T) {
	const good, bad = `{"a": 1}`, `{"a": 2, "b": ` + undecodable + `}`
	for name, c := range map[string]struct{ target, source string }{"the target": {bad, good}, "the source": {good, bad}} {
		t.Run(name, func(t *testing.T) {
			target := parsed(t, c.target)
			require.Error(t, KeepIgnored(target, parsed(t, c.source), []string{"a"}))
			requireSame(t, parsed(t, c.target), target)
		})
	}
}

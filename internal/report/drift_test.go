package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/report"
)

// properties reads JSON in which SECRET(x) is a secret.
func properties(t *testing.T, text string) *structpb.Struct {
	text = strings.NewReplacer("SECRET(", fmt.Sprintf(`{%q: %q, "value": `, sig.Key, sig.Secret), ")", "}").Replace(text)
	var parsed structpb.Struct
	require.NoError(t, parsed.UnmarshalJSON([]byte("{"+text+"}")))
	return &parsed
}

func TestDrift(t *testing.T) {
	t.Parallel()
	none, unknown := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, &rpc.DiffResponse{}
	some := func(names ...string) *rpc.DiffResponse {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Diffs: names}
	}
	detailed := func(path string) *rpc.DiffResponse {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Diffs: []string{"other"}, DetailedDiff: map[string]*rpc.PropertyDiff{path: {}}}
	}
	for name, c := range map[string]struct {
		was, is, wasOut, isOut string
		ignored                []string
		diff                   *rpc.DiffResponse
		want                   string
	}{
		"a change":                      {was: `"a": 1, "b": 1`, is: `"a": 2, "b": 2`, diff: some("a"), want: `a 1>2`},
		"the provider sees none":        {was: `"a": "{ }"`, is: `"a": "{}"`, diff: none},
		"added and removed keys":        {was: `"m": {"x": 1}`, is: `"m": {"y.z": "<"}`, diff: some("m"), want: `m.x 1>; m["y.z"] >"<"`},
		"a list grows":                  {was: `"l": [1]`, is: `"l": [1, 2]`, diff: detailed("l"), want: `l [1]>[1,2]`},
		"a set in its own order":        {was: `"l": [1, 2]`, is: `"l": [1, 3]`, diff: detailed("l[7]"), want: `l[1] 2>3`},
		"only an output shows it":       {wasOut: `"all": {}`, isOut: `"all": {"x": 1}`, diff: some("all"), want: `all.x >1`},
		"a diff that names nothing":     {was: `"a": 1`, is: `"a": 2`, diff: some(), want: `a 1>2`},
		"a name that no side has":       {was: `"a": 1`, is: `"a": 2`, diff: some("A"), want: `a 1>2`},
		"a property that is the same":   {was: `"a": 1`, is: `"a": 1`, isOut: `"status": 1`, diff: some("a")},
		"no diff: inputs decide":        {was: `"a": 1`, is: `"a": 2`, isOut: `"status": 1`, diff: unknown, want: `a 1>2`},
		"no diff: ignoreChanges":        {was: `"m": {"x": 1, "y": 1}`, is: `"m": {"x": 2, "y": 2}`, ignored: []string{"m.x"}, diff: unknown, want: `m.y 1>2`},
		"empty is absent":               {was: `"m": {"__defaults": ["x"]}, "l": [], "n": null, "__meta": "1"`, diff: unknown},
		"markers are judged apart":      {is: `"tags": [{"key": "plunge-stack", "value": "s"}, {"key": "plunge-urn", "value": "u"}]`, diff: some("tags")},
		"false is not absent":           {is: `"b": false`, diff: unknown, want: `b >false`},
		"becoming secret is no change":  {was: `"a": "x"`, is: `"a": SECRET("x")`, diff: unknown},
		"secret in the record":          {was: `"a": SECRET("x")`, is: `"a": "y"`, diff: some("a"), want: `a secret`},
		"secret in the reply":           {was: `"a": "x"`, is: `"a": SECRET("y")`, diff: some("a"), want: `a secret`},
		"secret only as an output":      {was: `"a": "x"`, is: `"a": "y"`, wasOut: `"a": SECRET("x")`, diff: some("a"), want: `a secret`},
		"additionalSecretOutputs":       {is: `"extra": {"k": "y"}`, diff: some("extra"), want: `extra secret`},
		"keys inside a secret":          {was: `"m": SECRET({"k": 1})`, is: `"m": {"j": 2}`, diff: detailed("m.j"), want: `m secret`},
		"a secret's neighbour":          {was: `"m": {"k": SECRET(1), "j": 1}`, is: `"m": {"k": 1, "j": 2}`, diff: some("m"), want: `m.j 1>2`},
		"a secret moves in a list":      {was: `"l": [{"v": SECRET("x")}, {"v": "y"}]`, is: `"l": [{"v": "y"}, {"v": "z"}]`, diff: detailed("l[1].v"), want: `l secret`},
		"a map of secrets is replaced":  {was: `"m": {"k": SECRET("x")}`, is: `"m": "x"`, diff: some("m"), want: `m secret`},
		"a secret is repeated":          {was: `"a": SECRET("hun\"ter2")`, is: `"a": "hun\"ter2", "url": "db://u:hun\"ter2@h"`, diff: some("url"), want: `url secret`},
		"a secret is repeated as a key": {was: `"a": SECRET("hunter2")`, is: `"a": "hunter2", "m": {"hunter2": 1}`, diff: some("m"), want: `m.[secret] >1`},
	} {
		t.Run(name, func(t *testing.T) {
			inputs := report.Sides{Recorded: properties(t, c.was), Live: properties(t, c.is)}
			comparison := report.Comparison{
				Inputs: inputs, Outputs: report.Sides{Recorded: properties(t, c.wasOut), Live: properties(t, c.isOut)},
				Ignored: c.ignored, SecretOutputs: []resource.PropertyKey{"extra"}, Secrets: mask.New(mask.SecretsIn(inputs.Recorded, inputs.Live)),
			}
			var got []string
			for _, p := range comparison.Drift(c.diff) {
				values := fmt.Sprintf("%s>%s", p.Recorded, p.Live)
				if p.Secret {
					values = strings.Trim(values, ">") + "secret"
				}
				got = append(got, p.Path+" "+values)
			}
			require.Equal(t, c.want, strings.Join(got, "; "))
			require.True(t, c.want == "" || comparison.Differs())
		})
	}
}

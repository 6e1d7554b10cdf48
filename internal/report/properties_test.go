package report

import (
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/records"
)

func TestCompareStates(t *testing.T) {
	type object = map[string]any
	secret := func(standIn string) object { return object{sig.Key: sig.Secret, "ciphertext": standIn} }
	for name, c := range map[string]struct {
		old, next any
		want      []string
	}{
		"the same":                  {object{"k": secret("1")}, object{"k": secret("1")}, nil},
		"deep inside":               {object{"k": []any{"a", "b"}}, object{"k": []any{"a", "c"}, "n": 1}, []string{`v.k[1] "b" "c" false`, `v.n  1 false`}},
		"a list that grows":         {[]any{"a"}, []any{"a", "b"}, []string{`v ["a"] ["a","b"] false`}},
		"an internal property":      {object{"__defaults": 1}, object{}, nil},
		"a secret that changes":     {secret("1"), secret("2"), []string{`v "[secret]" "[secret]" false`}},
		"a secret that is unopened": {secret(Unopened + "1"), secret(Unopened + "2"), []string{`v "[secret]" "[secret]" true`}},
		"a value that turns secret": {object{"k": "open"}, secret("1"), []string{`v "[secret]" "[secret]" false`}},
		"a list that gets a secret": {[]any{"open"}, []any{"x", secret("1")}, []string{`v "[secret]" "[secret]" false`}},
		"a secret that is repeated": {"x", "user:hunter2", []string{`v "x" "[secret]" false`}},
	} {
		state := func(value any) *records.State {
			return &records.State{ResourceV3: apitype.ResourceV3{Inputs: object{"v": value}, Outputs: object{"v": value}}}
		}
		var got []string
		for _, change := range CompareStates(state(c.old), state(c.next), mask.New([]string{"hunter2"})) {
			require.Equal(t, InInputs, change.In, "an output that repeats an input is left out")
			got = append(got, fmt.Sprint(change.Path, " ", string(change.Old), " ", string(change.New), " ", change.MayBeSame))
		}
		require.Equal(t, c.want, got, name)
	}
}

package records

import (
	"encoding/json"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestADecodedStateSharesEqualStringsAndNothingThatCanBeChanged(t *testing.T) {
	long := `"` + strings.Repeat("x", 1000) + `"`
	text := `{"urn": "urn:pulumi:dev::shop::a:b:C::c", "custom": true, "type": "a:b:C",
		"inputs":  {"rules": [{"body": ` + long + `}, "one"], "changed": "before", "shape": {"a": "b"}, "onlyIn": "x"},
		"outputs": {"rules": [{"body": ` + long + `}, "two", "three"], "changed": "after", "shape": ["b"], "onlyOut": null}}`
	var state State
	require.NoError(t, json.Unmarshal([]byte(text), &state))
	again, err := json.Marshal(state)
	require.NoError(t, err)
	require.JSONEq(t, text, string(again))

	input, output := state.Inputs["rules"].([]any)[0].(map[string]any), state.Outputs["rules"].([]any)[0].(map[string]any)
	require.Same(t, unsafe.StringData(input["body"].(string)), unsafe.StringData(output["body"].(string)))
	output["body"] = "edited"
	require.Len(t, input["body"], 1000)
}

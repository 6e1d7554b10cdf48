package secrecy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestHideLikeEncryptsWhatHasBecomeASecret(t *testing.T) {
	for name, c := range map[string]struct{ was, is, want any }{
		"a text":                {"a", encrypted("x"), encrypted(`"a"`)},
		"deep inside":           {object{"k": []any{"x", "a"}, "l": "b"}, object{"k": []any{"x", encrypted("x")}}, object{"k": []any{"x", encrypted(`"a"`)}, "l": "b"}},
		"a map that had one":    {object{"k": "a", "l": encrypted("b")}, encrypted("x"), object{"k": encrypted(`"a"`), "l": encrypted("b")}},
		"a secret that changes": {encrypted("a"), encrypted("x"), encrypted("a")},
		"no secret":             {"a", "b", "a"},
	} {
		old := &records.Record{States: []*records.State{stateWith(object{"v": c.was}, object{"v": c.was})}}
		// Only the inputs of an operation are known when it begins.
		next := &records.Record{Pending: []records.Operation{{Resource: stateWith(object{"v": c.is}, nil)}}}
		hidden, err := HideLike(old, next, func(plaintext string) (string, error) { return encrypted(plaintext)["ciphertext"].(string), nil })
		require.NoError(t, err)
		require.Equal(t, stateWith(object{"v": c.want}, object{"v": c.want}), hidden.States[0], name)
		require.Equal(t, c.was, old.States[0].Inputs["v"], "the old record is shared, and must not change")
	}
}

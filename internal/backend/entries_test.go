package backend

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/limits"
)

func TestAStepThatIsTooLargeMayNotBeginUnlessItIsADelete(t *testing.T) {
	// As a record would indent it, this is a quarter of the limit on a request, and so past the limit on a step.
	const depth = 4000
	wide := strings.Repeat("[", depth) + strings.Repeat("0,", limits.Size/4/(2*depth)) + "0" + strings.Repeat("]", depth)
	require.NoError(t, limits.Check([]byte(wide)))
	urn := state("wide").URN
	resource := fmt.Sprintf(`{"urn":%q,"type":"my:index:Site","inputs":{"value":%s}}`, urn, wide)
	beginning := func(operation string) string {
		return fmt.Sprintf(`{"version":1,"kind":0,"operation":{"type":%q,"resource":%s}}`, operation, resource)
	}
	for name, c := range map[string]struct {
		entry      string
		isTooLarge bool
	}{
		"a create":                        {beginning("creating"), true},
		"an update":                       {beginning("updating"), true},
		"a delete, which is the way out":  {beginning("deleting"), false},
		"a result, whose object is there": {`{"version":1,"kind":1,"state":` + resource + `}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			var decoded batchEntry
			require.NoError(t, json.Unmarshal([]byte(c.entry), &decoded))
			if !c.isTooLarge {
				require.NoError(t, decoded.entry.Problem)
				return
			}
			require.ErrorIs(t, decoded.entry.Problem, limits.ErrExceeded)
			require.ErrorContains(t, decoded.entry.Problem, string(urn))
		})
	}
}

package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATableIsNamedAsInSQL(t *testing.T) {
	for text, want := range map[string]string{
		"": `"pulumi_state"`, "My_State$1": `"my_state$1"`, "Infra.State": `"infra"."state"`, "ÉTAT": `"État"`, "order": `"order"`,
		`"My.State"`: `"My.State"`, `infra."a""; DROP TABLE b; --"`: `"infra"."a""; DROP TABLE b; --"`,
	} {
		parsed, err := parseTable(text)
		require.NoError(t, err, text)
		require.Equal(t, want, parsed.sql())
	}
	for _, text := range []string{"a; DROP TABLE b", "my-state", "1st", "a.b.c", "a.", `""`, `"a"b"`, "a\n", "\"a\x00\""} {
		_, err := parseTable(text)
		require.ErrorContains(t, err, "which is not a table's name", text)
	}
}

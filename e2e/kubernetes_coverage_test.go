package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
)

// The figures in the docs are those that the real provider's schema gives. Package catalogen checks those of the other providers.
func TestKubernetesCoverage(t *testing.T) {
	t.Parallel()
	body, err := os.ReadFile(filepath.Join(rig.Part(t, "kubernetes"), "schema.json"))
	require.NoError(t, err)
	schema := parse[struct {
		Resources map[tokens.Type]struct {
			InputProperties struct {
				Metadata struct {
					Ref string `json:"$ref"`
				}
			}
		}
	}](t, string(body))
	catalog, err := markers.FamilyOf("kubernetes").Parse(nil)
	require.NoError(t, err)
	var marked, findable int
	for token, resource := range schema.Resources {
		described, _ := catalog.Type(token)
		if !strings.Contains(described.WhyNot, "not a stored object") {
			require.Equal(t, strings.HasSuffix(resource.InputProperties.Metadata.Ref, ":ObjectMeta") && !strings.HasSuffix(string(token), "Patch"), described.WhyNot == "", token)
		}
		if described.WhyNot != "" {
			continue
		}
		if marked++; listers.TypeOfToken(string(token)).WhyNotFindable(true, false) == "" {
			findable++
		}
	}
	docs, err := os.ReadFile("../docs/markers.md")
	require.NoError(t, err)
	row := fmt.Sprintf("| %d | %d | 0 | %d |", len(schema.Resources), marked, findable)
	require.Regexp(t, "(?m)^\\| `kubernetes` \\|[^|]*"+regexp.QuoteMeta(row), string(docs), "docs/markers.md should have %s", row)
}

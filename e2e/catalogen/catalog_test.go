package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
)

var keptAnswers = flag.String("answers", "", "as for the generator")

// This is what shows a type's form to be right: the real providers read each type's ID again, and the result has to be the catalog.
func TestTheCatalogIsCurrentAndTheDocsCountIt(t *testing.T) {
	for _, part := range []string{"cfn-lint", "bridge", "terraform-aws", "terraform-azurerm", "terraform-google"} {
		rig.Part(t, part)
	}
	modules, answers := filepath.Join(rig.Part(t, "sdks"), "node_modules"), t.TempDir()
	if *keptAnswers != "" {
		answers = *keptAnswers
	}
	require.NoError(t, run("", "../../internal/catalog/types.jsonl", answers))

	described := map[string][]byte{"aws-native": awsNativeMetadata(t, modules), "azure-native": azureNativeSchema(t, modules)}
	for pkg, terraform := range map[string]string{"aws": "aws", "azure": "azurerm", "gcp": "google"} {
		var err error
		described[pkg], err = os.ReadFile(filepath.Join(answers, terraform+"-mapping.json"))
		require.NoError(t, err)
	}
	docs, err := os.ReadFile("../../docs/markers.md")
	require.NoError(t, err)
	for pkg, target := range map[string]float64{"aws": 0.80, "aws-native": 0.85, "azure": 0.80, "azure-native": 0.65, "gcp": 0.90} {
		c := count(t, pkg, described[pkg])
		findable := c.shown[catalog.ByProvider] + c.shown[catalog.BySchema]
		for _, row := range []string{
			fmt.Sprintf("| %d | %d | %d | %d |", c.types, c.marked, c.named, findable),
			fmt.Sprintf("| %d | %d | %d | %d |", c.shown[catalog.ByProvider], c.shown[catalog.BySchema], c.listed, c.importable),
		} {
			assert.True(t, regexp.MustCompile("(?m)^\\| `"+pkg+"` (\\|[^|]*)?"+regexp.QuoteMeta(row)+"$").Match(docs), "docs/markers.md should have, for %s: %s", pkg, row)
		}
		t.Logf("%s: the name gives the ID of %d of the %d named types", pkg, c.namedByID, c.named)
		assert.Equal(t, pkg != "azure-native", c.namedByID > 0, pkg)
		assert.GreaterOrEqual(t, float64(findable), target*float64(c.marked), pkg)
	}
}

type counts struct {
	types, marked, named, namedByID, listed, importable int
	// shown counts the findable types.
	shown map[catalog.Evidence]int
}

func count(t *testing.T, pkg string, source []byte) counts {
	family := markers.FamilyOf(tokens.Type(pkg))
	types, err := family.Parse(source)
	require.NoError(t, err)
	c := counts{shown: map[catalog.Evidence]int{}}
	for _, described := range types.All() {
		kind, shown := listers.Type{Package: pkg, Native: described.Native}, catalog.Of(described.Native).Shown
		if c.types++; described.WhyNot != "" {
			if shown != "" && kind.IsReadableByName() {
				c.importable++
			}
			continue
		}
		c.marked++
		_, whyRandom := autoname.RuleFor(family, described, kind.IsListable() || kind.IsReadableByName())
		if whyRandom == "" {
			c.named++
		}
		if nameGivesID(kind, described) && !catalog.Of(described.Native).Name.Reserved {
			c.namedByID++
			assert.Empty(t, whyRandom, "%s has no stable name, though its name gives its ID", described.Native)
		}
		// This is the worst case, in which the program leaves the name to the provider wherever it can. azure-native names every type.
		hasRandomName := whyRandom != "" && (described.Name.Path != "" || pkg == "azure-native")
		if shown != "" && kind.WhyNotFindable(true, hasRandomName) == "" {
			if c.shown[shown]++; kind.IsListable() {
				c.listed++
			}
		}
	}
	return c
}

// nameGivesID reports whether a type's ID is known before its create, and changes with the input that its provider names. For aws-native that
// input has to be in the primary identifier, since no provider has confirmed the forms of its ARNs.
func nameGivesID(kind listers.Type, described markers.Type) bool {
	if kind.Package == "aws-native" {
		return described.Name.Identifies
	}
	idWith := func(name string) string {
		return kind.IDFor(func(path ...string) string {
			if strings.Join(path, ".") == described.Name.Path {
				return name
			}
			return "other"
		}, listers.Scope{Partition: "aws", Region: "region", Zone: "zone", Account: "account"})
	}
	return described.Name.Path != "" && idWith("one") != idWith("two")
}

var (
	tagsAsMap   = regexp.MustCompile(`\n    (\w*[tT]ags)\??: pulumi.Input<\{\s+\[key: string\]: pulumi.Input<string>`)
	tagsAsPairs = regexp.MustCompile(`\n    (\w*[tT]ags)\??: pulumi.Input<pulumi.Input<inputs\.[\w.]*Tag\w*>\[\]`)
)

// awsNativeMetadata stands in for the provider's metadata.json, which no package registry has. It follows the SDK's declarations, which do not say
// that some types' tags cannot be read back, so it counts a few more types as marked than the provider does.
func awsNativeMetadata(t *testing.T, modules string) []byte {
	reference, err := readAWSReference(modules, rig.Part(t, "cfn-lint"))
	require.NoError(t, err)
	resources, err := readSDK(modules, "aws-native")
	require.NoError(t, err)
	types := map[string]any{}
	for _, r := range resources {
		schema, ok := reference.cloudFormation[squashed(r.module+r.name)]
		if !ok {
			continue
		}
		described := map[string]any{"cf": schema.Type}
		for style, pattern := range map[string]*regexp.Regexp{"stringMap": tagsAsMap, "keyValueArray": tagsAsPairs} {
			if property := firstGroup(pattern, r.declarations); property != "" && (described["tagsProperty"] == nil || property == "tags") {
				described["tagsStyle"], described["tagsProperty"] = style, property
			}
		}
		var identifier []string
		for _, property := range schema.PrimaryIdentifier {
			identifier = append(identifier, r.inputLike(property))
		}
		described["primaryIdentifier"] = identifier
		for _, name := range []string{r.inputLike(r.name + "Name"), r.inputLike("name")} {
			if name != "" && !slices.Contains(r.required, name) {
				described["autoNamingSpec"] = map[string]string{"sdkName": name}
			}
		}
		if described["autoNamingSpec"] == nil {
			described["autoNamingSpec"] = map[string]string{}
			described["primaryIdentifier"] = []string{"none"}
		}
		types[r.token] = described
	}
	return resourcesAsJSON(t, types)
}

// azureNativeSchema is the part of the provider's schema that says which types have tags, as the SDK declares them.
func azureNativeSchema(t *testing.T, modules string) []byte {
	resources, err := readSDK(modules, "azure-native")
	require.NoError(t, err)
	types := map[string]any{}
	for _, r := range resources {
		described := map[string]any{}
		tags := map[string]any{"tags": map[string]any{"additionalProperties": map[string]string{"type": "string"}}}
		if slices.Contains(allGroups(tagsAsMap, r.declarations), "tags") {
			described["inputProperties"] = tags
		}
		if strings.Contains(r.declarations, "readonly tags:") {
			described["properties"] = tags
		}
		types[r.token] = described
	}
	return resourcesAsJSON(t, types)
}

func resourcesAsJSON(t *testing.T, types map[string]any) []byte {
	body, err := json.Marshal(map[string]any{"resources": types})
	require.NoError(t, err)
	return body
}

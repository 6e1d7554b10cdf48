package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachLineIsAnEntry(t *testing.T) {
	require.Greater(t, len(lines()), 5000)
	for native, line := range lines() {
		var entry Entry
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&entry), line)
		require.Equal(t, native, entry.Type)
		assert.True(t, Of(native).LeftWith == "" || slices.Contains(LeavingInputs, Of(native).LeftWith), native)
	}
}

// A type that is misspelt, or that its provider has dropped, would make an exception do nothing.
func TestEachExceptionIsOfSomeType(t *testing.T) {
	// The SDKs that the catalog is built from no longer have these, but earlier versions of their providers do.
	earlier := strings.Fields("kubernetes:batch/*:Job azure-native:resources:DeploymentScript")
	for _, x := range slices.Concat(formExceptions, otherExceptions) {
		for pattern := range strings.FieldsSeq(x.types) {
			covers := slices.Contains(earlier, pattern)
			for native := range lines() {
				covers = covers || exception{types: pattern}.covers(native)
			}
			assert.True(t, covers, pattern)
		}
	}
}

func TestATypeIsFoundByEachOfItsTokens(t *testing.T) {
	for token, want := range map[string]string{
		"aws:ec2/vpc:Vpc":                               "aws_vpc",
		"aws:index/vpc:Vpc":                             "aws_vpc",
		"aws:cloudwatch/logGroup:LogGroup":              "aws_cloudwatch_log_group",
		"azure:core/resourceGroup:ResourceGroup":        "azurerm_resource_group",
		"gcp:storage/bucket:Bucket":                     "google_storage_bucket",
		"aws-native:sqs:Queue":                          "AWS::SQS::Queue",
		"azure-native:storage/v20230101:StorageAccount": "azure-native:storage:StorageAccount",
	} {
		entry, isKnown := OfToken(token)
		assert.True(t, isKnown, token)
		assert.Equal(t, want, entry.Type)
	}
}

func TestATypeThatIsNewerThanTheCatalogGetsThePatterns(t *testing.T) {
	assert.Equal(t, Entry{Type: "aws_new_thing"}, Of("aws_new_thing"))
	assert.NotEmpty(t, Of("aws_new_thing_accepter").NeverMarked)
}

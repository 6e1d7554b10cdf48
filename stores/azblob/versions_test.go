package azblob

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/past"
)

func TestWhichRulesRemoveEarlierVersions(t *testing.T) {
	const removes = `"actions": {"version": {"delete": {"daysAfterCreationGreaterThan": 7}}}`
	var rules []*armstorage.ManagementPolicyRule
	require.NoError(t, json.Unmarshal([]byte(`[
		{"name": "ours", "definition": {"filters": {"prefixMatch": ["state/"]}, `+removes+`}},
		{"name": "off", "enabled": false, "definition": {`+removes+`}},
		{"name": "elsewhere", "definition": {"filters": {"prefixMatch": ["logs/"]}, `+removes+`}},
		{"name": "cools", "definition": {"actions": {"version": {"tierToCool": {"daysAfterCreationGreaterThan": 1}}}}}]`), &rules))
	now := time.Now().UTC()
	require.Equal(t, []past.Rule{{Name: `the rule "ours"`, WrittenBefore: now.AddDate(0, 0, -7)}}, retentionRules(rules, "state/dev/", now))
}

func TestABlobFromBeforeVersioningIsDatedByItsWrite(t *testing.T) {
	modified := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for id, want := range map[string]past.Version{
		"2026-01-02T03:04:05.5000000Z": {ID: "2026-01-02T03:04:05.5000000Z", Written: modified.Add(time.Second / 2)},
		"2026-02-01T00:00:00.0000000Z": {ID: "2026-02-01T00:00:00.0000000Z", Written: modified, Unversioned: true},
		"":                             {ID: "etag:0x1", Written: modified, Unversioned: true, Current: true},
	} {
		item := &container.BlobItem{VersionID: &id, Properties: &container.BlobProperties{LastModified: &modified, ETag: new(azcore.ETag("0x1"))}}
		require.Equal(t, want, versionIn(item))
	}
}

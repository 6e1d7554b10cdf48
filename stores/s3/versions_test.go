package s3

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/past"
)

func TestWhichRulesRemoveEarlierVersions(t *testing.T) {
	var rules []types.LifecycleRule
	require.NoError(t, json.Unmarshal([]byte(`[
		{"ID": "both", "Status": "Enabled", "NoncurrentVersionExpiration": {"NoncurrentDays": 7, "NewerNoncurrentVersions": 3}},
		{"ID": "part", "Status": "Enabled", "Filter": {"And": {"Prefix": "dev/outputs/", "ObjectSizeLessThan": 99}}, "NoncurrentVersionExpiration": {"NoncurrentDays": 1}},
		{"ID": "off", "Status": "Disabled", "NoncurrentVersionExpiration": {"NoncurrentDays": 1}},
		{"ID": "elsewhere", "Status": "Enabled", "Prefix": "prod/", "NoncurrentVersionExpiration": {"NoncurrentDays": 1}},
		{"ID": "markers", "Status": "Enabled", "Expiration": {"ExpiredObjectDeleteMarker": true}}]`), &rules))
	now := time.Now().UTC()
	require.Equal(t, []past.Rule{
		{Name: `the rule "both"`, EndedBefore: now.AddDate(0, 0, -7), Newer: 3},
		{Name: `the rule "part"`, EndedBefore: now.AddDate(0, 0, -1)},
	}, retentionRules(rules, "dev/", now))
}

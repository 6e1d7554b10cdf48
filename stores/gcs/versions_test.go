package gcs

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/past"
)

func TestWhichRulesRemoveEarlierVersions(t *testing.T) {
	var rules []*jsonapi.BucketLifecycleRule
	require.NoError(t, json.Unmarshal([]byte(`[
		{"action": {"type": "Delete"}, "condition": {"daysSinceNoncurrentTime": 7, "noncurrentTimeBefore": "2026-01-02"}},
		{"action": {"type": "Delete"}, "condition": {"numNewerVersions": 3, "matchesPrefix": ["prod/", "d"]}},
		{"action": {"type": "Delete"}, "condition": {"isLive": false, "age": 9, "createdBefore": "2026-01-31"}},
		{"action": {"type": "Delete"}, "condition": {"isLive": false}},
		{"action": {"type": "Delete"}, "condition": {"isLive": false, "matchesPrefix": ["prod/"]}},
		{"action": {"type": "SetStorageClass"}, "condition": {"isLive": false}}]`), &rules))
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	require.Equal(t, []past.Rule{
		{Name: "rule 1", EndedBefore: day(2)}, {Name: "rule 2", Newer: 3}, {Name: "rule 3", WrittenBefore: day(11)}, {Name: "rule 4"},
	}, retentionRules(rules, "dev/", day(20)))
}

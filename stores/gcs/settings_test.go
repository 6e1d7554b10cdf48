package gcs

import (
	"encoding/json"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/remote"
)

func TestLifecycle(t *testing.T) {
	const passes = remote.Severity(-1)
	verdict := func(lifecycle string) []remote.Finding {
		var parsed jsonapi.BucketLifecycle
		require.NoError(t, json.Unmarshal([]byte(lifecycle), &parsed))
		return judgeLifecycle(parsed.Rule, remote.Address{Bucket: "b", Records: "team/.pulumi/records/"})
	}
	for condition, want := range map[string]remote.Severity{
		`"isLive": false, "age": 3`: passes,
		`"numNewerVersions": 3`:     passes,
		`"daysSinceNoncurrentTime": 3, "matchesPrefix": ["x/", "team/"]`:     passes,
		`"isLive": false, "matchesPrefix": ["team/.pulumi/records/stacks/"]`: remote.Fails,
		`"isLive": false, "matchesSuffix": [".json"]`:                        remote.Fails,
		`"isLive": false, "matchesStorageClass": ["COLDLINE"]`:               remote.Fails,
		`"isLive": false, "sizeAboveBytes": "1000000"`:                       remote.Fails,
		`"age": 3, "matchesPrefix": ["logs/"]`:                               remote.Fails,
		`"age": 0`:                                                           remote.Destroys,
		`"age": 3, "isLive": true`:                                           remote.Destroys,
		`"age": 3, "matchesPrefix": ["x/", "team/.pulumi/records/runs/"]`:    remote.Destroys,
	} {
		const other = `{"action":{"storageClass":"NEARLINE","type":"SetStorageClass"},"condition":{"age":0,"isLive":false}}`
		findings := verdict(`{"rule": [` + other + `, {"action": {"type": "Delete"}, "condition": {` + condition + `}}]}`)
		if want == passes {
			require.Empty(t, findings, condition)
			continue
		}
		require.Len(t, findings, 1, condition)
		require.Equal(t, want, findings[0].Severity, condition)
		fix, err := shellquote.Split(findings[0].Fix)
		require.NoError(t, err)
		require.Contains(t, fix[2], other)
		require.Empty(t, verdict(fix[2]), condition)
	}
}

func TestInheritedPreventionIsNotEnough(t *testing.T) {
	findings := judge(&jsonapi.Bucket{IamConfiguration: &jsonapi.BucketIamConfiguration{
		PublicAccessPrevention: "inherited", UniformBucketLevelAccess: &jsonapi.BucketIamConfigurationUniformBucketLevelAccess{},
	}, Versioning: &jsonapi.BucketVersioning{}}, remote.Address{})
	require.Len(t, findings, 4)
}

func TestARuleThatNoRecordCanMatchIsAccepted(t *testing.T) {
	for condition, matches := range map[string]bool{
		`"matchesSuffix": [".log", ".tar.gz", "_SUCCESS", "-backup", "/", "config.yaml", ".json.bak"]`: false,
		`"matchesSuffix": [".json"], "matchesPrefix": ["logs/", "team/.pulumi/records/"]`:              false,
		`"daysSinceCustomTime": 3`:         false,
		`"customTimeBefore": "2030-01-01"`: false,
		`"sizeAboveBytes": "5368709120"`:   false,
		`"sizeBelowBytes": "1"`:            false,

		`"matchesSuffix": [".log", ".json"]`:                       true,
		`"matchesSuffix": ["prod.json"], "matchesPrefix": ["tea"]`: true,
		`"matchesSuffix": [".gz"]`:                                 true,
		`"matchesSuffix": [".yaml"]`:                               true,
		`"matchesSuffix": ["/secrets"]`:                            true,
		`"matchesSuffix": ["0"]`:                                   true,
		`"matchesSuffix": [""]`:                                    true,
		`"sizeBelowBytes": "4096"`:                                 true,
		// A record keeps the class that was the bucket's default when it was written.
		`"matchesStorageClass": ["COLDLINE"]`: true,
	} {
		var rules []*jsonapi.BucketLifecycleRule
		require.NoError(t, json.Unmarshal([]byte(`[{"action": {"type": "Delete"}, "condition": {"age": 1, `+condition+`}},
			{"action": {"type": "Delete"}, "condition": {"daysSinceNoncurrentTime": 30}}]`), &rules))
		findings := judgeLifecycle(rules, remote.Address{Bucket: "b", Root: "team/", Records: "team/.pulumi/records/"})
		if !matches {
			require.Empty(t, findings, condition)
			continue
		}
		require.Len(t, findings, 1, condition)
		require.Equal(t, remote.Destroys, findings[0].Severity, condition)
	}
}

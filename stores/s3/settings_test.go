package s3

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

func TestLifecycle(t *testing.T) {
	const (
		old     = `"NoncurrentVersionExpiration": {"NoncurrentDays": 5}`
		current = `"Expiration": {"Days": 5}`
		passes  = remote.Severity(-1)
	)
	judge := func(configuration string) []remote.Finding {
		var parsed types.BucketLifecycleConfiguration
		require.NoError(t, json.Unmarshal([]byte(configuration), &parsed))
		return commands{bucket: "b"}.judgeLifecycle(parsed.Rules, "team/.pulumi/records/")
	}
	for rule, want := range map[string]remote.Severity{
		old:                                  passes,
		old + `, "Filter": {}`:               passes,
		old + `, "Prefix": "tea"`:            passes,
		old + `, "Status": "Disabled"`:       remote.Fails,
		old + `, "Filter": {"Prefix": "x/"}`: remote.Fails,
		old + `, "Expiration": {"ExpiredObjectDeleteMarker": true}`:                        passes,
		old + `, "Filter": {"Prefix": "team/.pulumi/records/stacks/"}`:                     remote.Fails,
		old + `, "Filter": {"Tag": {"Key": "k", "Value": "v"}}`:                            remote.Fails,
		old + `, "Filter": {"And": {"Prefix": "team/", "ObjectSizeGreaterThan": 9}}`:       remote.Fails,
		current + `, "Filter": {"Prefix": "team/.pulumi/history/"}`:                        remote.Fails,
		current + `, "Status": "Disabled"`:                                                 remote.Fails,
		current + `, ` + old:                                                               remote.Destroys,
		current + `, "Prefix": "team/"`:                                                    remote.Destroys,
		current + `, "Filter": {"Prefix": "team/.pulumi/records/stacks/shop/"}`:            remote.Destroys,
		current + `, "Filter": {"And": {"Prefix": "team/", "ObjectSizeLessThan": 100000}}`: remote.Destroys,
		`"Expiration": {"Date": "2030-01-01T00:00:00Z"}`:                                   remote.Destroys,
	} {
		findings := judge(`{"Rules": [{"ID": "it's", "Status": "Enabled", ` + rule + `}]}`)
		if want == passes {
			require.Empty(t, findings, rule)
			continue
		}
		require.Len(t, findings, 1, rule)
		require.Equal(t, want, findings[0].Severity, rule)
		fix, err := shellquote.Split(findings[0].Fix)
		require.NoError(t, err)
		require.NotContains(t, fix[len(fix)-1], "null")
		require.Contains(t, fix[len(fix)-1], `"it's"`)
		require.Empty(t, judge(fix[len(fix)-1]), rule)
	}
}

// ansible/ansible 53751.
func TestTheFixHasNoRuleOfTheOldForm(t *testing.T) {
	var rules types.BucketLifecycleConfiguration
	require.NoError(t, json.Unmarshal([]byte(`{"Rules": [{"Status": "Enabled", "Prefix": "logs/", "Expiration": {"Days": 5}}]}`), &rules))
	fix, err := shellquote.Split(commands{}.judgeLifecycle(rules.Rules, ".pulumi/records/")[0].Fix)
	require.NoError(t, err)
	require.Contains(t, fix[len(fix)-1], `{"Expiration":{"Days":5},"Filter":{"Prefix":"logs/"},"Status":"Enabled"}`)
}

func TestTheOtherSettings(t *testing.T) {
	var c commands
	require.Len(t, c.judgeVersioning(types.BucketVersioningStatusSuspended), 1)
	for off := range 5 {
		on := func(flag int) *bool { return new(flag != off) }
		findings := c.judgePublicAccess(&types.PublicAccessBlockConfiguration{
			BlockPublicAcls: on(1), IgnorePublicAcls: on(2), BlockPublicPolicy: on(3), RestrictPublicBuckets: on(4),
		})
		require.Len(t, findings, min(off, 1))
	}
}

func TestARuleThatNoRecordCanMatchIsAccepted(t *testing.T) {
	const records = "team/.pulumi/records/"
	for filter, matches := range map[string]bool{
		`"Tag": {"Key": "temporary", "Value": "true"}`:                    false,
		`"And": {"Prefix": "team/", "Tags": [{"Key": "k", "Value": ""}]}`: false,
		`"ObjectSizeGreaterThan": 5368709120`:                             false,
		`"And": {"Prefix": "team/", "ObjectSizeLessThan": 1}`:             false,
		`"ObjectSizeGreaterThan": 1048576`:                                true,
		// Some servers fill in the parts of a filter that are not set.
		`"Tag": {"Key": "", "Value": ""}, "ObjectSizeLessThan": 0`: true,
		`"And": {"Tags": [{}], "ObjectSizeGreaterThan": 0}`:        true,
	} {
		var rules []types.LifecycleRule
		require.NoError(t, json.Unmarshal([]byte(`[
			{"ID": "theirs", "Status": "Enabled", "Filter": {`+filter+`}, "Expiration": {"Days": 1},
				"Transitions": [{"StorageClass": "GLACIER"}], "NoncurrentVersionExpiration": {"NoncurrentDays": 1}},
			{"ID": "old", "Status": "Enabled", "Filter": {}, "NoncurrentVersionExpiration": {"NoncurrentDays": 30}}]`), &rules))
		require.Equal(t, matches, len(commands{}.judgeLifecycle(rules, records)) > 0, filter)
		require.Equal(t, matches, len(judgeArchiving(rules, records)) > 0, filter)
		require.Equal(t, matches, len(retentionRules(rules[:1], records, time.Now())) > 0, filter)
		require.Equal(t, matches, strings.Contains(commands{}.judgeLifecycle(rules[:1], records)[0].Fix, "Disabled"), filter)
	}
}

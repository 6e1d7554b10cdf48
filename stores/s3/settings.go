package s3

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// These name the bucket settings that are checked. A user waives a check by putting its name in allow_insecure.
const (
	versioning        = "versioning"
	lifecycle         = "lifecycle"
	publicAccessBlock = "public_access_block"
)

// inspections returns the checks of the bucket's settings. Here and below, records is the prefix of the records' keys.
func (s *service) inspections(c commands, records string) []remote.Inspection {
	return []remote.Inspection{{
		Settings: []string{versioning}, Access: c.allow("s3:GetBucketVersioning"),
		Inspect: func(ctx context.Context) ([]remote.Finding, error) {
			output, err := s.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner})
			if err != nil {
				return nil, s.classify(err)
			}
			return c.judgeVersioning(output.Status), nil
		},
	}, {
		Settings: []string{lifecycle}, MayDestroy: true, Access: c.allow("s3:GetLifecycleConfiguration"),
		Inspect: func(ctx context.Context) ([]remote.Finding, error) {
			rules, err := s.lifecycleRules(ctx)
			return append(c.judgeLifecycle(rules, records), judgeArchiving(rules, records)...), err
		},
	}, {
		Settings: []string{publicAccessBlock}, Access: c.allow("s3:GetBucketPublicAccessBlock"),
		Inspect: func(ctx context.Context) ([]remote.Finding, error) {
			output, err := s.client.GetPublicAccessBlock(ctx, &s3.GetPublicAccessBlockInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner})
			if codeOf(err) == "NoSuchPublicAccessBlockConfiguration" {
				return c.judgePublicAccess(nil), nil
			}
			if err != nil {
				return nil, s.classify(err)
			}
			return c.judgePublicAccess(output.PublicAccessBlockConfiguration), nil
		},
	}}
}

func (s *service) lifecycleRules(ctx context.Context) ([]types.LifecycleRule, error) {
	output, err := s.client.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner})
	if codeOf(err) == "NoSuchLifecycleConfiguration" {
		return nil, nil
	}
	if err != nil {
		return nil, s.classify(err)
	}
	return output.Rules, nil
}

// commands builds the AWS CLI commands that findings suggest, for one bucket.
type commands struct {
	bucket string
	flags  []string
}

// run returns the text of an `aws s3api` command for the user to run. It runs nothing itself.
func (c commands) run(operation string, args ...string) string {
	return refusal.Command(slices.Concat([]string{"aws", "s3api", operation, "--bucket", c.bucket}, c.flags, args)...)
}

func (c commands) allow(action string) string {
	return fmt.Sprintf("allow these credentials %s on arn:aws:s3:::%s", action, c.bucket)
}

func (c commands) judgeVersioning(status types.BucketVersioningStatus) []remote.Finding {
	if status == types.BucketVersioningStatusEnabled {
		return nil
	}
	return []remote.Finding{{
		Setting: versioning, Problem: "it is not enabled, so a record that is overwritten or deleted is gone",
		Fix: c.run("put-bucket-versioning", "--versioning-configuration", "Status=Enabled"),
	}}
}

func (c commands) judgePublicAccess(block *types.PublicAccessBlockConfiguration) []remote.Finding {
	if block != nil && aws.ToBool(block.BlockPublicAcls) && aws.ToBool(block.IgnorePublicAcls) &&
		aws.ToBool(block.BlockPublicPolicy) && aws.ToBool(block.RestrictPublicBuckets) {
		return nil
	}
	return []remote.Finding{{
		Setting: publicAccessBlock, Problem: "not all four of its flags are on, so the records could be made public",
		Fix: c.run("put-public-access-block", "--public-access-block-configuration",
			"BlockPublicAcls=true,IgnorePublicAcls=true,BlockPublicPolicy=true,RestrictPublicBuckets=true"),
	}}
}

// judgeLifecycle checks that no lifecycle rule can expire a current record, and that some rule expires the earlier
// versions of all the records, which would otherwise pile up. The command that it suggests repeats all the bucket's
// rules, since S3 replaces the whole list.
func (c commands) judgeLifecycle(rules []types.LifecycleRule, records string) []remote.Finding {
	var destructive []string
	var expiresOld bool
	fixed := slices.Clone(rules)
	for i, rule := range rules {
		scope := scopeOf(rule)
		if rule.Filter == nil {
			// S3 takes no list that mixes the old form of a prefix with filters, and the added rule has one.
			fixed[i].Prefix, fixed[i].Filter = nil, &types.LifecycleRuleFilter{Prefix: &scope.prefix} //nolint:staticcheck // that old form
		}
		switch current, old := rule.Expiration, rule.NoncurrentVersionExpiration; {
		case rule.Status != types.ExpirationStatusEnabled:
		case current != nil && (aws.ToInt32(current.Days) > 0 || current.Date != nil) && scope.mayReach(records):
			destructive = append(destructive, fmt.Sprintf("the rule %q, which the fix disables", aws.ToString(rule.ID)))
			fixed[i].Status = types.ExpirationStatusDisabled
		case old != nil && scope.covers(records):
			expiresOld = true
		}
	}
	if !expiresOld {
		// The ID comes from the prefix, so that each store in a bucket has a rule of its own, and a later fix replaces it.
		id := fmt.Sprintf("plunge-%08x", crc32.ChecksumIEEE([]byte(records)))
		fixed = slices.DeleteFunc(fixed, func(rule types.LifecycleRule) bool { return aws.ToString(rule.ID) == id })
		fixed = append(fixed, types.LifecycleRule{
			ID: &id, Status: types.ExpirationStatusEnabled, Filter: &types.LifecycleRuleFilter{Prefix: &records},
			NoncurrentVersionExpiration: &types.NoncurrentVersionExpiration{NoncurrentDays: aws.Int32(remote.KeepDays)},
			// Each run that writes creates and deletes a lease, a record that shows that it is alive. That leaves a
			// delete marker, and those slow a listing down.
			Expiration: &types.LifecycleExpiration{ExpiredObjectDeleteMarker: new(true)},
		})
	}
	return remote.LifecycleFindings(lifecycle, destructive, expiresOld,
		c.run("put-bucket-lifecycle-configuration", "--lifecycle-configuration", cliJSON(types.BucketLifecycleConfiguration{Rules: fixed})))
}

// judgeArchiving warns of a rule that may move current records to an archive. It is only a warning, since an archived
// record can be restored, and S3 may skip small objects. Such a rule seldom affects stock Pulumi, which rewrites its
// checkpoint with each update, but a record can stay unchanged for years.
func judgeArchiving(rules []types.LifecycleRule, records string) []remote.Finding {
	archives := func(to types.Transition) bool {
		return to.StorageClass == types.TransitionStorageClassGlacier || to.StorageClass == types.TransitionStorageClassDeepArchive
	}
	for _, rule := range rules {
		if rule.Status == types.ExpirationStatusEnabled && slices.ContainsFunc(rule.Transitions, archives) && scopeOf(rule).mayReach(records) {
			return []remote.Finding{{
				Setting: lifecycle, Severity: remote.Advice,
				Problem: fmt.Sprintf("the rule %q may archive current records, and their stack cannot be read until they are restored", aws.ToString(rule.ID)),
				Fix:     "keep that rule off " + records,
			}}
		}
	}
	return nil
}

// scope is what a rule's filter asks of an object. A size of zero is no bound.
type scope struct {
	prefix       string
	tagged       bool
	above, below int64
}

func scopeOf(rule types.LifecycleRule) scope {
	// Some servers fill in a tag that is not set, with an empty key.
	isSet := func(tag types.Tag) bool { return aws.ToString(tag.Key) != "" }
	filter := rule.Filter
	switch {
	case filter == nil:
		return scope{prefix: aws.ToString(rule.Prefix)} //nolint:staticcheck // where an old rule has it
	case filter.And != nil:
		and := filter.And
		return scope{
			prefix: aws.ToString(and.Prefix), tagged: slices.ContainsFunc(and.Tags, isSet),
			above: aws.ToInt64(and.ObjectSizeGreaterThan), below: aws.ToInt64(and.ObjectSizeLessThan),
		}
	}
	return scope{
		prefix: aws.ToString(filter.Prefix), tagged: filter.Tag != nil && isSet(*filter.Tag),
		above: aws.ToInt64(filter.ObjectSizeGreaterThan), below: aws.ToInt64(filter.ObjectSizeLessThan),
	}
}

// covers reports whether every record is in the scope.
func (s scope) covers(records string) bool {
	return !s.tagged && s.above == 0 && s.below == 0 && remote.Covers(s.prefix, records)
}

// mayReach reports whether any record can be in the scope. A record has no tags.
func (s scope) mayReach(records string) bool {
	return !s.tagged && remote.MayHaveSize(s.above, s.below) && remote.MayReach(s.prefix, records)
}

// cliJSON encodes one of the SDK's values as the AWS CLI takes it: with the same names, and no nulls.
func cliJSON(value any) string {
	// These types hold nothing that fails to encode.
	encoded, _ := json.Marshal(value)
	var tree any
	_ = json.Unmarshal(encoded, &tree)
	dropNulls(tree)
	encoded, _ = json.Marshal(tree)
	return string(encoded)
}

func dropNulls(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for name, member := range tree {
			if member == nil {
				delete(tree, name)
			}
			dropNulls(member)
		}
	case []any:
		for _, element := range tree {
			dropNulls(element)
		}
	}
}

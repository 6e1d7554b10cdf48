package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// The names of the checks on a bucket. A user waives one by naming it in allow_insecure or PLUNGE_ALLOW_INSECURE.
const (
	objectVersioning       = "object_versioning"
	noncurrentLifecycle    = "noncurrent_lifecycle"
	publicAccessPrevention = "public_access_prevention"
	uniformAccess          = "uniform_bucket_level_access"
	listIsolation          = "list_isolation"
)

// inspections returns the checks on the bucket. They use the JSON API's own types, so that a suggested fix can repeat
// the lifecycle rules in the JSON that gcloud accepts.
func (s service) inspections(address remote.Address) []remote.Inspection {
	return []remote.Inspection{{
		Settings: []string{objectVersioning, noncurrentLifecycle, publicAccessPrevention, uniformAccess}, MayDestroy: true,
		Access: refusal.Command("gcloud", "storage", "buckets", "add-iam-policy-binding", "gs://"+address.Bucket,
			"--role=roles/storage.legacyBucketReader", "--member=PRINCIPAL"),
		Inspect: func(ctx context.Context) ([]remote.Finding, error) {
			bucket, err := s.readBucket(ctx)
			if err != nil {
				return nil, err
			}
			return judge(bucket, address), nil
		},
	}, {
		Settings: []string{listIsolation},
		Inspect:  func(ctx context.Context) ([]remote.Finding, error) { return s.findOtherStore(ctx, address), nil },
	}}
}

func updateCommand(bucket, flag string) string {
	return refusal.Command("gcloud", "storage", "buckets", "update", "gs://"+bucket, flag)
}

func judge(bucket *jsonapi.Bucket, address remote.Address) (findings []remote.Finding) {
	fails := func(setting, problem, flag string) {
		findings = append(findings, remote.Finding{Setting: setting, Problem: problem, Fix: updateCommand(address.Bucket, flag)})
	}
	if bucket.Versioning == nil || !bucket.Versioning.Enabled {
		fails(objectVersioning, "it is not enabled, so a record that is overwritten or deleted is gone", "--versioning")
	}
	var rules []*jsonapi.BucketLifecycleRule
	if bucket.Lifecycle != nil {
		rules = bucket.Lifecycle.Rule
	}
	findings = append(findings, judgeLifecycle(rules, address)...)
	iam := bucket.IamConfiguration
	if iam == nil || iam.PublicAccessPrevention != "enforced" {
		fails(publicAccessPrevention, "it is not enforced, so the records could be made public", "--public-access-prevention")
	}
	if iam == nil || iam.UniformBucketLevelAccess == nil || !iam.UniformBucketLevelAccess.Enabled {
		fails(uniformAccess, "it is not enabled, so a record's own ACL could share it", "--uniform-bucket-level-access")
	}
	return findings
}

// judgeLifecycle checks that no lifecycle rule deletes the store's current objects, and that some rule expires the
// noncurrent versions of all its records. The command that it suggests repeats every harmless rule, since gcloud
// replaces the whole list.
func judgeLifecycle(rules []*jsonapi.BucketLifecycleRule, address remote.Address) []remote.Finding {
	var destructive []string
	var expiresOld bool
	var fixed jsonapi.BucketLifecycle
	for i, rule := range rules {
		if when := conditionOf(rule); deletes(rule) {
			if !noncurrentOnly(when) && mayReachStore(when, address) {
				destructive = append(destructive, fmt.Sprintf("rule %d, which the fix removes", i+1))
				continue
			}
			expiresOld = expiresOld || applies(when, remote.Covers, address.Records) && !skipsSomeVersions(when)
		}
		fixed.Rule = append(fixed.Rule, rule)
	}
	if !expiresOld {
		fixed.Rule = append(fixed.Rule, &jsonapi.BucketLifecycleRule{
			Action:    &jsonapi.BucketLifecycleRuleAction{Type: storage.DeleteAction},
			Condition: &jsonapi.BucketLifecycleRuleCondition{DaysSinceNoncurrentTime: remote.KeepDays, MatchesPrefix: []string{address.Records}},
		})
	}
	// These types hold nothing that fails to encode.
	encoded, _ := json.Marshal(fixed)
	return remote.LifecycleFindings(noncurrentLifecycle, destructive, expiresOld,
		refusal.Command("printf", "%s", string(encoded))+" >plunge-lifecycle.json && "+updateCommand(address.Bucket, "--lifecycle-file=plunge-lifecycle.json"))
}

func conditionOf(rule *jsonapi.BucketLifecycleRule) (when jsonapi.BucketLifecycleRuleCondition) {
	if rule.Condition != nil {
		return *rule.Condition
	}
	return when
}

func deletes(rule *jsonapi.BucketLifecycleRule) bool {
	return rule.Action != nil && strings.EqualFold(rule.Action.Type, storage.DeleteAction)
}

// applies reports whether a rule has no prefix, or has one that passes the test to for the folder named by records. The
// test is [remote.Covers] to ask about every key in the folder, or [remote.MayReach] to ask about any key in it.
func applies(when jsonapi.BucketLifecycleRuleCondition, to func(prefix, records string) bool, records string) bool {
	return len(when.MatchesPrefix) == 0 || slices.ContainsFunc(when.MatchesPrefix, func(prefix string) bool { return to(prefix, records) })
}

// mayReach reports whether a key in the folder can meet a rule's conditions. mayEndIn reports whether such a key can
// have a given suffix.
func mayReach(when jsonapi.BucketLifecycleRuleCondition, folder string, mayEndIn func(suffix string) bool) bool {
	return applies(when, remote.MayReach, folder) && !needsCustomTime(when) && remote.MayHaveSize(when.SizeAboveBytes, when.SizeBelowBytes) &&
		(len(when.MatchesSuffix) == 0 || slices.ContainsFunc(when.MatchesSuffix, mayEndIn))
}

// mayReachStore reports whether a rule can match a record or one of the DIY backend's files, such as a checkpoint. The
// files count only if the rule's prefixes also reach the records, as a prefix for the whole store does.
func mayReachStore(when jsonapi.BucketLifecycleRuleCondition, address remote.Address) bool {
	return mayReach(when, address.Records, remote.RecordMayEndIn) ||
		applies(when, remote.MayReach, address.Records) && mayReach(when, address.Root+".pulumi/stacks/", remote.FileMayEndIn)
}

// needsCustomTime reports whether a rule is only for objects that have a custom time, which plunge never sets.
func needsCustomTime(when jsonapi.BucketLifecycleRuleCondition) bool {
	return when.DaysSinceCustomTime > 0 || slices.Contains(when.ForceSendFields, sinceCustomTime) || when.CustomTimeBefore != ""
}

func noncurrentOnly(when jsonapi.BucketLifecycleRuleCondition) bool {
	return when.IsLive != nil && !*when.IsLive || when.NumNewerVersions > 0 || when.NoncurrentTimeBefore != "" ||
		when.DaysSinceNoncurrentTime > 0 || slices.Contains(when.ForceSendFields, sinceNoncurrentTime)
}

// skipsSomeVersions reports whether a rule has a condition that some noncurrent versions under its prefix will never
// meet.
func skipsSomeVersions(when jsonapi.BucketLifecycleRuleCondition) bool {
	return len(when.MatchesSuffix)+len(when.MatchesStorageClass) > 0 || needsCustomTime(when) || when.IsLive != nil && *when.IsLive ||
		when.SizeAboveBytes+when.SizeBelowBytes > 0 || when.MatchesPattern+when.CreatedBefore+when.NoncurrentTimeBefore != ""
}

// searchTime bounds the search for another store, which in a large bucket is not worth waiting for.
const searchTime = 3 * time.Second

// findOtherStore warns if these credentials can list another store's records in the same bucket. It searches the keys
// before this store's and those after. A listing that fails counts as having found none.
func (s service) findOtherStore(ctx context.Context, address remote.Address) []remote.Finding {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	folder := strings.TrimPrefix(address.Records, address.Root)
	// "0" is the character after "/".
	for _, side := range []storage.Query{{EndOffset: address.Records}, {StartOffset: strings.TrimSuffix(address.Records, "/") + "0"}} {
		// A stack has a record named "secrets", so such a key is the sign of a store.
		side.MatchGlob = "**" + folder + "stacks/*/*/secrets"
		page, err := s.page(ctx, &side, "")
		if errors.Is(err, remote.ErrDenied) {
			break
		}
		for _, listed := range page.Entries {
			if root, _, found := strings.Cut(listed.Key, folder); found && root != address.Root {
				return []remote.Finding{{
					Setting: listIsolation, Severity: remote.Advice,
					Problem: fmt.Sprintf("these credentials can also list the store at gs://%s/%s", address.Bucket, root),
					Fix:     "give each store a bucket or a managed folder of its own",
				}}
			}
		}
	}
	return nil
}

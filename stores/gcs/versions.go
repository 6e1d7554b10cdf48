package gcs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

var _ remote.Versioned = service{}

func (s service) Retention(ctx context.Context, prefix string, now time.Time) (past.Retention, error) {
	bucket, err := s.readBucket(ctx)
	if err != nil {
		return past.Retention{}, err
	}
	retention := past.Retention{Versioning: bucket.Versioning != nil && bucket.Versioning.Enabled}
	if bucket.Lifecycle != nil {
		retention.Rules = retentionRules(bucket.Lifecycle.Rule, prefix, now)
	}
	return retention, nil
}

// retentionRules returns the rules that may delete earlier versions under prefix. To be safe, it assumes that the
// conditions which it does not read, such as a storage class, are met.
func retentionRules(rules []*jsonapi.BucketLifecycleRule, prefix string, now time.Time) (found []past.Rule) {
	for i, rule := range rules {
		when := conditionOf(rule)
		if !deletes(rule) || when.IsLive != nil && *when.IsLive || !mayReach(when, prefix, remote.RecordMayEndIn) {
			continue
		}
		var age int64
		if when.Age != nil {
			age = *when.Age
		}
		found = append(found, past.Rule{
			Name: fmt.Sprintf("rule %d", i+1), Newer: int(when.NumNewerVersions),
			EndedBefore: cutOff(now, when.DaysSinceNoncurrentTime, when.NoncurrentTimeBefore), WrittenBefore: cutOff(now, age, when.CreatedBefore),
		})
	}
	return found
}

// cutOff is the earlier of an age and a date, since a version has to meet both. If both are absent, it is the
// zero time, which a [past.Rule] takes for no condition.
func cutOff(now time.Time, days int64, date string) time.Time {
	byAge := past.DaysBefore(now, float64(days))
	if byDate, err := time.Parse(time.DateOnly, date); err == nil && (byAge.IsZero() || byDate.Before(byAge)) {
		return byDate
	}
	return byAge
}

func (s service) VersionPage(ctx context.Context, prefix, token string) (page []past.Version, next string, err error) {
	objects, next, err := s.listObjects(ctx, &storage.Query{Prefix: prefix, Versions: true}, token, "Created", "Deleted")
	for _, object := range objects {
		page = append(page, past.Version{
			Key: object.Name, ID: string(versionOf(object.Generation)), Size: object.Size,
			Written: object.Created, Ended: object.Deleted, Current: object.Deleted.IsZero(),
		})
	}
	return page, next, err
}

// Order puts the oldest version first. It sorts by time, since a later generation need not have a greater number.
func (service) Order(listed []past.Version) {
	slices.SortFunc(listed, func(a, b past.Version) int { return cmp.Or(a.Written.Compare(b.Written), strings.Compare(a.ID, b.ID)) })
}

func (s service) GetVersion(ctx context.Context, key, id string) ([]byte, error) {
	generation, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil, err
	}
	reader, err := s.bucket.Object(key).Generation(generation).NewReader(ctx)
	if err != nil {
		return nil, s.classifyForKey(ctx, key, err, stores.ErrNotFound)
	}
	return remote.ReadBody(reader)
}

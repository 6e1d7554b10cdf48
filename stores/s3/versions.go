package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

var _ remote.Versioned = (*service)(nil)

// nullVersion is the ID of what was written while versioning was off or suspended.
const nullVersion = "null"

func (s *service) Retention(ctx context.Context, prefix string, now time.Time) (past.Retention, error) {
	versioning, err := s.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner})
	if err != nil || versioning.Status != types.BucketVersioningStatusEnabled {
		return past.Retention{}, s.classify(err)
	}
	rules, err := s.lifecycleRules(ctx)
	return past.Retention{Versioning: true, Rules: retentionRules(rules, prefix, now)}, err
}

// retentionRules returns the rules that may delete earlier versions under prefix. To be safe, a rule that can apply to
// some of the records is taken to apply to all.
func retentionRules(rules []types.LifecycleRule, prefix string, now time.Time) (found []past.Rule) {
	for _, rule := range rules {
		if old := rule.NoncurrentVersionExpiration; old != nil && rule.Status == types.ExpirationStatusEnabled && scopeOf(rule).mayReach(prefix) {
			found = append(found, past.Rule{
				Name:        fmt.Sprintf("the rule %q", aws.ToString(rule.ID)),
				EndedBefore: past.DaysBefore(now, float64(aws.ToInt32(old.NoncurrentDays))), Newer: int(aws.ToInt32(old.NewerNoncurrentVersions)),
			})
		}
	}
	return found
}

func (s *service) GetVersion(ctx context.Context, key, id string) ([]byte, error) {
	output, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner, Key: &key, VersionId: &id})
	if code := codeOf(err); code == "NoSuchKey" || code == "NoSuchVersion" {
		return nil, stores.ErrNotFound
	}
	if err != nil {
		return nil, s.classify(err)
	}
	return remote.ReadBody(output.Body)
}

// Order reverses the listing, since S3 gives each key's newest version first.
func (*service) Order(listed []past.Version) { slices.Reverse(listed) }

func (s *service) VersionPage(ctx context.Context, prefix, token string) (_ []past.Version, next string, _ error) {
	// S3 continues a listing from a key and a version ID, so the token holds both, as a URL query.
	from, _ := url.ParseQuery(token)
	output, err := s.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{
		Bucket: s.bucket, ExpectedBucketOwner: s.owner, Prefix: &prefix, KeyMarker: orNil(from.Get("key")), VersionIdMarker: orNil(from.Get("id")),
	})
	if err != nil {
		return nil, "", s.classify(err)
	}
	if aws.ToBool(output.IsTruncated) {
		if aws.ToString(output.NextKeyMarker) == "" {
			return nil, "", errCutShort
		}
		next = url.Values{"key": {*output.NextKeyMarker}, "id": {aws.ToString(output.NextVersionIdMarker)}}.Encode()
	}
	writes, markers := map[string][]past.Version{}, []past.Version{}
	for _, v := range output.Versions {
		write := toVersion(v.Key, v.VersionId, v.LastModified, v.IsLatest)
		write.Size = aws.ToInt64(v.Size)
		writes[write.Key] = append(writes[write.Key], write)
	}
	for _, m := range output.DeleteMarkers {
		marker := toVersion(m.Key, m.VersionId, m.LastModified, m.IsLatest)
		marker.Removal = true
		markers = append(markers, marker)
	}
	page, err := s.mergeDeleteMarkers(ctx, writes, markers)
	return page, next, err
}

func toVersion(key, id *string, modified *time.Time, latest *bool) past.Version {
	version := past.Version{Key: aws.ToString(key), ID: aws.ToString(id), Written: aws.ToTime(modified), Current: aws.ToBool(latest)}
	if version.ID == "" || version.ID == nullVersion {
		version.ID, version.Unversioned = nullVersion, true
	}
	return version
}

// mergeDeleteMarkers puts each delete marker in its place among its key's writes. The SDK returns the two in separate
// lists, each with a key's newest first. The result keeps that order within a key; the keys come in any order.
func (s *service) mergeDeleteMarkers(ctx context.Context, writes map[string][]past.Version, markers []past.Version) ([]past.Version, error) {
	places := make([]int, len(markers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(remote.Connections)
	for i, marker := range markers {
		group.Go(func() (err error) {
			places[i], err = s.markerPosition(ctx, marker, writes[marker.Key])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Begin with the oldest marker, so that no insertion shifts a position that is still to be used.
	for i, marker := range slices.Backward(markers) {
		writes[marker.Key] = slices.Insert(writes[marker.Key], min(places[i], len(writes[marker.Key])), marker)
	}
	var page []past.Version
	for _, versions := range writes {
		page = append(page, versions...)
	}
	return page, nil
}

// markerPosition returns how many of a key's writes are newer than a delete marker. S3's times are in whole seconds, so
// where they are equal it asks S3 which version comes next after the marker.
func (s *service) markerPosition(ctx context.Context, marker past.Version, writes []past.Version) (int, error) {
	if marker.Current {
		return 0, nil
	}
	isOlder := func(write past.Version) bool { return write.Written.Before(marker.Written) }
	if slices.ContainsFunc(writes, func(write past.Version) bool { return !write.Current && write.Written.Equal(marker.Written) }) {
		rest, err := s.client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{
			Bucket: s.bucket, ExpectedBucketOwner: s.owner, Prefix: &marker.Key, KeyMarker: &marker.Key, VersionIdMarker: &marker.ID,
		})
		if err != nil {
			return 0, s.classify(err)
		}
		// A server that lists the marker again has ignored VersionIdMarker.
		if slices.ContainsFunc(rest.DeleteMarkers, func(m types.DeleteMarkerEntry) bool { return aws.ToString(m.VersionId) == marker.ID }) {
			return 0, errors.New("the store cannot list on from a version, so the order of the writes within a second is not known")
		}
		// The first write listed after the marker is the newest one that is older than it.
		isOlder = func(write past.Version) bool {
			return len(rest.Versions) > 0 && aws.ToString(rest.Versions[0].Key) == write.Key && aws.ToString(rest.Versions[0].VersionId) == write.ID
		}
	}
	if place := slices.IndexFunc(writes, isOlder); place >= 0 {
		return place, nil
	}
	return len(writes), nil
}

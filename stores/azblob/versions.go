package azblob

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

var _ remote.Versioned = service{}

const (
	// originKey is the metadata key that says whether a write created the blob or replaced it. Azure does not record
	// deletes, so this shows whether the blob existed just before the write. It is part of the stored format.
	originKey = "plunge"
	// byETag is the prefix of a made-up version ID. A blob that was written before versioning was turned on has no ID,
	// so its ETag is used.
	byETag = "etag:"
	// stampGap is how much later than Last-Modified, which is in whole seconds, the time in a version's ID can be if
	// one write set both. A larger gap means that the blob was written while versioning was off.
	stampGap = 2 * time.Second
)

func (s service) Retention(ctx context.Context, prefix string, now time.Time) (past.Retention, error) {
	m := s.management
	clients, err := m.clients()
	if err != nil {
		return past.Retention{}, err
	}
	properties, err := m.properties(ctx, clients)
	if err != nil || !valueOf(properties.IsVersioningEnabled) {
		return past.Retention{}, classify(err)
	}
	rules, err := m.rules(ctx, clients)
	return past.Retention{Versioning: true, Rules: retentionRules(rules, s.name+"/"+prefix, now)}, classify(err)
}

// retentionRules returns the rules that delete previous versions under prefix. prefix begins with the container's name.
func retentionRules(rules []*armstorage.ManagementPolicyRule, prefix string, now time.Time) (found []past.Rule) {
	for _, pointer := range rules {
		rule := valueOf(pointer)
		if old := valueOf(actionsOf(rule).Version).Delete; old != nil && applies(rule, remote.MayReach, prefix) {
			found = append(found, past.Rule{
				Name: fmt.Sprintf("the rule %q", valueOf(rule.Name)), WrittenBefore: past.DaysBefore(now, float64(valueOf(old.DaysAfterCreationGreaterThan))),
			})
		}
	}
	return found
}

func (s service) VersionPage(ctx context.Context, prefix, token string) (page []past.Version, next string, err error) {
	items, next, err := s.list(ctx, prefix, token, container.ListBlobsInclude{Metadata: true, Versions: true})
	for _, item := range items {
		page = append(page, versionIn(item))
	}
	return page, next, err
}

func versionIn(item *container.BlobItem) past.Version {
	properties := valueOf(item.Properties)
	version := past.Version{
		Key: valueOf(item.Name), ID: valueOf(item.VersionID), Size: valueOf(properties.ContentLength),
		Current: valueOf(item.IsCurrentVersion), Origin: past.Origin(valueOf(item.Metadata[originKey])),
	}
	// A version's ID is the time of its write. A blob from before versioning gets one only when it is next changed.
	modified := valueOf(properties.LastModified)
	var err error
	if version.Written, err = time.Parse(time.RFC3339, version.ID); err != nil || version.Written.Sub(modified) > stampGap {
		version.Written, version.Unversioned = modified, true
	}
	if version.ID == "" {
		version.ID, version.Current = byETag+string(versionOf(properties.ETag)), true
	}
	return version
}

// Order sorts versions oldest first by their IDs, which are timestamps. An ID that begins with [byETag] sorts after
// every timestamp, which is right: a blob with no version ID is the current one.
func (service) Order(listed []past.Version) {
	slices.SortStableFunc(listed, func(a, b past.Version) int { return strings.Compare(a.ID, b.ID) })
}

func (s service) GetVersion(ctx context.Context, key, id string) (_ []byte, err error) {
	client, options := s.client.NewBlobClient(key), &blob.DownloadStreamOptions{}
	if etag, unversioned := strings.CutPrefix(id, byETag); unversioned {
		options.AccessConditions = ifMatch(stores.Version(etag))
	} else if client, err = client.WithVersionID(id); err != nil {
		return nil, err
	}
	response, err := client.DownloadStream(ctx, options)
	if bloberror.HasCode(err, bloberror.BlobNotFound, bloberror.ConditionNotMet) {
		return nil, stores.ErrNotFound
	}
	if err != nil {
		return nil, s.classify(err)
	}
	return remote.ReadBody(response.Body)
}

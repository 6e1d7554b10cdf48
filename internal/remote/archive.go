package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/stores"
)

// Versioned is a [Service] that can keep a key's earlier versions. Each call is one try.
type Versioned interface {
	// Retention reads the versioning and lifecycle settings that apply to the keys that begin with prefix. The rules'
	// ages are counted back from now.
	Retention(ctx context.Context, prefix string, now time.Time) (past.Retention, error)
	// VersionPage lists some versions of the keys that begin with prefix. The first page's token is empty.
	VersionPage(ctx context.Context, prefix, token string) (versions []past.Version, next string, err error)
	// Order sorts a whole listing in place, so that each key's oldest version comes first.
	Order(listed []past.Version)
	GetVersion(ctx context.Context, key, id string) ([]byte, error)
}

// Archive returns the store's earlier versions, or nil if its kind of service keeps none.
func (s *Store) Archive() past.Archive {
	if service, ok := s.bucket.Service.(Versioned); ok {
		return archive{s, service}
	}
	return nil
}

type archive struct {
	store   *Store
	service Versioned
}

func (a archive) Retention(ctx context.Context, prefix string, now time.Time) (retention past.Retention, err error) {
	// This has a retrier of its own. A server may answer 500 for a setting that it lacks, and that must not count as an
	// outage of the store.
	tries := retrier{patience: a.store.options.Patience}
	err = tries.do(ctx, func(ctx context.Context) (err error) {
		retention, err = a.service.Retention(ctx, a.store.options.Root+prefix, now)
		return err
	})
	retention.Traced = a.store.bucket.NeedsTombstones
	return retention, err
}

func (a archive) Versions(ctx context.Context, prefix string) (versions []past.Version, err error) {
	root := a.store.options.Root
	versions, err = readPages(ctx, &a.store.reads, func(ctx context.Context, token string) ([]past.Version, string, error) {
		return a.service.VersionPage(ctx, root+prefix, token)
	})
	if err != nil {
		return nil, err
	}
	a.service.Order(versions)
	for i := range versions {
		versions[i].Key = strings.TrimPrefix(versions[i].Key, root)
	}
	versions = slices.DeleteFunc(versions, func(version past.Version) bool { return strings.HasSuffix(version.Key, "/") })
	return versions, a.markTombstones(ctx, versions)
}

// markTombstones sets Removal on the versions that are tombstones. It reads only those that have a tombstone's size.
func (a archive) markTombstones(ctx context.Context, versions []past.Version) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Connections)
	for i, version := range versions {
		if version.Size != int64(len(tombstone)) {
			continue
		}
		group.Go(func() error {
			body, err := a.Read(ctx, version)
			// A version that has expired since the listing is passed over. If it is needed as a record, reading it will
			// fail then.
			if err != nil && !errors.Is(err, stores.ErrNotFound) {
				return fmt.Errorf("read version %s of %s: %w", version.ID, version.Key, err)
			}
			versions[i].Removal = string(body) == tombstone
			return nil
		})
	}
	return group.Wait()
}

func (a archive) Read(ctx context.Context, version past.Version) (body []byte, err error) {
	err = a.store.reads.do(ctx, func(ctx context.Context) (err error) {
		body, err = a.service.GetVersion(ctx, a.store.options.Root+version.Key, version.ID)
		return err
	})
	return body, err
}

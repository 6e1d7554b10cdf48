package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/stores"
)

// Options say how a [Store] uses its bucket.
type Options struct {
	// Root is put in front of each key to name its object in the bucket. It need not be a valid key itself.
	Root string
	// Patience is how long to keep trying while the service fails, before a call returns the error.
	Patience time.Duration
	// Notify, if set, is told once of each outage that lasts.
	Notify func(text string)
	// Probes is the prefix of the scratch keys that [Store.Prove] writes.
	Probes string
	// Use says how a key is used, which decides whether deleting it involves a tombstone. It is given the key without Root.
	Use func(key string) Use
}

// Store implements [stores.Store].
type Store struct {
	bucket  *Bucket
	options Options
	service *tombstones
	// Reads and writes have a retrier each, since a store may be down for writes alone.
	reads, writes retrier

	// proof is the attempt of [Store.Prove] that is under way or has reached a verdict, or nil.
	proof atomic.Pointer[proof]
}

// New returns the store in a bucket. It sends nothing yet. The caller should read before it writes: a read gives up
// early on a service that has never answered, while a write always keeps trying for the whole of [Options.Patience].
func New(bucket *Bucket, options Options) *Store {
	use := func(key string) Use { return options.Use(strings.TrimPrefix(key, options.Root)) }
	return &Store{
		bucket: bucket, options: options, service: &tombstones{Service: bucket.Service, use: use, traced: bucket.NeedsTombstones},
		reads:  retrier{patience: options.Patience, notify: options.Notify},
		writes: retrier{patience: options.Patience, notify: options.Notify, answered: true},
	}
}

func (s *Store) Get(ctx context.Context, key string) (object stores.Object, err error) {
	if err := stores.CheckKey(key); err != nil {
		return object, err
	}
	err = s.reads.do(ctx, func(ctx context.Context) (err error) {
		object, err = s.service.Get(ctx, s.options.Root+key)
		return err
	})
	return object, err
}

func (s *Store) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	if err := s.checkWrite(ctx, key); err != nil {
		return "", err
	}
	return s.put(ctx, key, body, "")
}

func (s *Store) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if err := s.checkChange(ctx, key, seen); err != nil {
		return "", err
	}
	return s.put(ctx, key, body, seen)
}

func (s *Store) Delete(ctx context.Context, key string, seen stores.Version) error {
	if err := s.checkChange(ctx, key, seen); err != nil {
		return err
	}
	return s.remove(ctx, s.service, key, seen)
}

// checkChange is checkWrite for an update or a delete. It turns down an empty version, which the service would take for
// a create, or for a delete with no condition.
func (s *Store) checkChange(ctx context.Context, key string, seen stores.Version) error {
	if seen == "" {
		return stores.ErrConflict
	}
	return s.checkWrite(ctx, key)
}

// checkWrite checks the key, and has a custom endpoint pass [Store.Prove] before anything is written to it.
func (s *Store) checkWrite(ctx context.Context, key string) error {
	if err := stores.CheckKey(key); err != nil || !s.bucket.Custom {
		return err
	}
	_, err := s.Prove(ctx)
	return err
}

// put writes a key. If a reply was lost and the next try met a conflict, it reads the key to see whether its own write
// landed.
func (s *Store) put(ctx context.Context, key string, body []byte, seen stores.Version) (version stores.Version, err error) {
	inDoubt, err := s.write(ctx, func(ctx context.Context) (err error) {
		version, err = s.service.Put(ctx, s.options.Root+key, body, seen)
		return err
	})
	if err == nil && version == "" {
		return "", errors.New("the store has given no version for a write")
	}
	if !inDoubt {
		return version, err
	}
	now, err := s.Get(ctx, key)
	if err == nil && bytes.Equal(now.Body, body) {
		return now.Version, nil
	}
	return "", lostReplyError(err)
}

// remove deletes a key. If a reply was lost and the next try met a conflict, the delete counts as done if the key is
// gone.
func (s *Store) remove(ctx context.Context, service Service, key string, seen stores.Version) error {
	inDoubt, err := s.write(ctx, func(ctx context.Context) error { return service.Delete(ctx, s.options.Root+key, seen) })
	if !inDoubt {
		return err
	}
	if _, err = s.Get(ctx, key); errors.Is(err, stores.ErrNotFound) {
		return nil
	}
	return lostReplyError(err)
}

// write tries a write until it is answered. Repeating is safe, since every write has a condition, apart from the delete
// of a scratch key. inDoubt is set if it met a conflict after a try that may have landed, in which case the conflict may
// be with its own earlier try.
func (s *Store) write(ctx context.Context, try func(context.Context) error) (inDoubt bool, err error) {
	var unanswered bool
	err = s.writes.do(ctx, func(ctx context.Context) error {
		err := try(ctx)
		unanswered = unanswered || errors.Is(err, ErrUnavailable) || ctx.Err() != nil
		return err
	})
	return unanswered && errors.Is(err, stores.ErrConflict), err
}

// lostReplyError is the error of a write that was in doubt, when reading the key back did not show the write.
func lostReplyError(readErr error) error {
	if readErr != nil && !errors.Is(readErr, stores.ErrNotFound) {
		return fmt.Errorf("read back a write whose reply was lost: %w", readErr)
	}
	return stores.ErrOvertaken
}

var errSamePage = errors.New("the store gives the same page of a listing again and again")

// maxListingPasses is how often a listing is begun before [ErrStaleToken] is returned.
const maxListingPasses = 3

func (s *Store) List(ctx context.Context, prefix string) (entries []stores.Entry, err error) {
	for range maxListingPasses {
		if entries, err = s.listPages(ctx, prefix); !errors.Is(err, ErrStaleToken) {
			break
		}
	}
	slices.SortFunc(entries, func(a, b stores.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}

// listPages makes one pass over a listing.
func (s *Store) listPages(ctx context.Context, prefix string) (entries []stores.Entry, err error) {
	all, err := readPages(ctx, &s.reads, func(ctx context.Context, token string) ([]Listed, string, error) {
		page, err := s.service.Page(ctx, s.options.Root+prefix, token)
		return page.Entries, page.Next, err
	})
	for _, listed := range all {
		// A cloud's web console stands for a folder by an object whose name ends in a slash.
		if key := strings.TrimPrefix(listed.Key, s.options.Root); key != "" && !strings.HasSuffix(key, "/") {
			entries = append(entries, stores.Entry{Key: key, Version: listed.Version})
		}
	}
	return entries, err
}

// readPages returns the items of all the pages of a listing, or nothing and an error. It retries each page by itself.
// fetch gets an empty token for the first page, and returns an empty one with the last.
func readPages[Item any](
	ctx context.Context, tries *retrier, fetch func(ctx context.Context, token string) (page []Item, next string, err error),
) (all []Item, _ error) {
	for token := ""; ; {
		var page []Item
		var next string
		if err := tries.do(ctx, func(ctx context.Context) (err error) {
			page, next, err = fetch(ctx, token)
			return err
		}); err != nil {
			return nil, err
		}
		all = append(all, page...)
		switch next {
		case "":
			return all, nil
		case token:
			return nil, errSamePage
		}
		token = next
	}
}

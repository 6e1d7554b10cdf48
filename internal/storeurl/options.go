package storeurl

import (
	"os"
	"path/filepath"
	"time"

	"github.com/plunge-iac/plunge/internal/cache"
)

// DefaultTimeout is how long a store's failures are retried, unless [Options] says otherwise.
const DefaultTimeout = time.Minute

// Options are a process's settings for the stores that are behind a network. The zero value has the defaults.
type Options struct {
	// Timeout, if set, returns how long failures are retried. It is a function so that a bad setting fails only a
	// command that opens such a store.
	Timeout func() (time.Duration, error)
	// CacheFolder is where copies of a bucket's records are kept. By default that is in the user's cache folder.
	CacheFolder string
	NoCache     bool
}

func (o Options) timeout() (time.Duration, error) {
	if o.Timeout == nil {
		return DefaultTimeout, nil
	}
	return o.Timeout()
}

// cacheFor returns the local cache of the records in a bucket or a table. A copy is used if a listing shows that its version is still
// current, so Open gives other stores no cache: a directory's listing has no versions, and a cluster's versions repeat
// when it is rebuilt.
func (o Options) cacheFor(u URL) cache.Store {
	if o.NoCache {
		return cache.Store{}
	}
	if o.CacheFolder != "" {
		return cache.In(o.CacheFolder, u.Place())
	}
	users, err := os.UserCacheDir()
	if err != nil {
		return cache.Store{}
	}
	return cache.In(filepath.Join(users, "plunge", "records"), u.Place())
}

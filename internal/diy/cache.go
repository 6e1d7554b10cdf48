package diy

import "github.com/plunge-iac/plunge/internal/cache"

// InBucket returns the backend as one in a bucket, with the host's copies of its records.
func (b Backend) InBucket(copies cache.Store) Backend {
	b.inBucket, b.cache = true, copies
	return b
}

// Cache is the zero value for a store whose records are read each time.
func (b Backend) Cache() cache.Store { return b.cache }

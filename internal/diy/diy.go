// Package diy keeps the files by which stock Pulumi's DIY backend knows a stack: its checkpoint, which
// is the stack list, its tags and its locks. plunge's own state is in the records beside them.
package diy

import (
	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Organization is the only one that a DIY backend has.
const Organization = "organization"

const (
	metaKey      = ".pulumi/meta.yaml"
	stacksPrefix = ".pulumi/stacks/"
	tagsSuffix   = ".pulumi-tags"
)

// RecordsPrefix begins the keys of plunge's records in a store.
const RecordsPrefix = ".pulumi/records/"

// Backend is the DIY backend at the root of a store, and the records that go with it.
type Backend struct {
	store, records stores.Store
	// allRecords is records without the wrappers, which keep a session to some stacks. Only stacks' names are read from it.
	allRecords stores.Store
	// fits is set only where the two are apart.
	fits    func(record []byte) bool
	archive past.Archive
	cache   cache.Store
	// inBucket is set where the store is no disk.
	inBucket bool
	// location says where the store is. Its ID is first derived from that.
	location string
}

// New wraps a store that is rooted where a DIY backend is.
func New(store stores.Store) Backend { return Backend{store: store, records: store, allRecords: store} }

// NewSplit has the records in a store that DIY cannot use, which holds only those that fit.
func NewSplit(metadata, records stores.Store, fits func(record []byte) bool) Backend {
	return Backend{store: metadata, records: records, allRecords: records, fits: fits}
}

// IsSplit reports whether the records lie apart from DIY's files.
func (b Backend) IsSplit() bool { return b.fits != nil }

// Limit returns the test of whether the store can hold a record, or nil if it can hold any.
func (b Backend) Limit() (fits func(record []byte) bool) { return b.fits }

// Records is the part of the store that holds plunge's records.
func (b Backend) Records() stores.Store { return stores.Within(b.records, RecordsPrefix) }

// WrapRecords returns the backend with a wrapper around the store of its records, which sees their whole keys.
func (b Backend) WrapRecords(wrap func(stores.Store) stores.Store) Backend {
	b.records = wrap(b.records)
	return b
}

// QualifiedName is how the CLI names a stack from any directory.
func QualifiedName(stack records.Stack) string { return stack.QualifiedName() }

func baseKey(stack records.Stack) string { return stacksPrefix + stack.String() }

// WithArchive returns the backend with the earlier versions of its store's keys.
func (b Backend) WithArchive(archive past.Archive) Backend {
	b.archive = archive
	return b
}

// Archive is nil for a store that keeps no versions.
func (b Backend) Archive() past.Archive { return b.archive }

// InBucket returns the backend as one in a bucket, with the host's copies of its records.
func (b Backend) InBucket(copies cache.Store) Backend {
	b.inBucket, b.cache = true, copies
	return b
}

// Cache is the zero value for a store whose records are read each time.
func (b Backend) Cache() cache.Store { return b.cache }

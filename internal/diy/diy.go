// Package diy reads and writes the files by which stock Pulumi's DIY backend knows a stack: its checkpoint, its tags
// and its locks. plunge keeps them beside its own records, so that stock Pulumi still lists the stack and reads its
// outputs, but cannot update it. The store's ID is kept here too.
//
// A store is the place that holds these files as bytes under keys, such as a folder or a bucket. Records are the small
// files, one for each resource and a few more, in which plunge keeps a stack's state in place of one checkpoint.
//
// The package must not know what is inside a record, how a run works, or which cloud or service a store is in.
package diy

import (
	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Organization is the name of the only organization that a DIY backend has.
const Organization = "organization"

const (
	metaKey      = ".pulumi/meta.yaml"
	stacksPrefix = ".pulumi/stacks/"
	tagsSuffix   = ".pulumi-tags"
)

// RecordsPrefix begins the keys of plunge's records in a store.
const RecordsPrefix = ".pulumi/records/"

// Backend is one store, seen as a DIY backend with plunge's records in it. The methods that set an option return a
// copy.
type Backend struct {
	store, records stores.Store
	// allRecords is records without the wrappers of [Backend.WrapRecords], one of which refuses requests for stacks
	// that the command may not use. It is used only to list the stacks' names.
	allRecords stores.Store
	// fits reports whether the records' store can hold a record. It is nil unless the backend is split.
	fits    func(record []byte) bool
	archive past.Archive
	cache   cache.Store
	// inBucket is set if the store is a bucket or a PostgreSQL table, and not a folder on a disk.
	inBucket bool
	// location identifies where the store is. A store that has no ID yet derives one from it.
	location string
}

// New returns the backend in a store whose root is that of a DIY backend, so that its keys begin with ".pulumi/".
func New(store stores.Store) Backend { return Backend{store: store, records: store, allRecords: store} }

// NewSplit returns a backend whose records are in a store of their own that stock Pulumi cannot use, such as a
// Kubernetes cluster. DIY's files and the store's ID are in metadata. fits reports whether a record is small enough
// for the records' store.
func NewSplit(metadata, records stores.Store, fits func(record []byte) bool) Backend {
	return Backend{store: metadata, records: records, allRecords: records, fits: fits}
}

// IsSplit reports whether the records and DIY's files are in different stores.
func (b Backend) IsSplit() bool { return b.fits != nil }

// SizeCheck returns the test of whether the store can hold a record, or nil if it can hold any.
func (b Backend) SizeCheck() (fits func(record []byte) bool) { return b.fits }

// Records is the part of the store that holds plunge's records.
func (b Backend) Records() stores.Store { return stores.Within(b.records, RecordsPrefix) }

// WrapRecords returns the backend with a wrapper around the store of its records. The keys that the wrapper sees still
// begin with [RecordsPrefix].
func (b Backend) WrapRecords(wrap func(stores.Store) stores.Store) Backend {
	b.records = wrap(b.records)
	return b
}

// WrapAll returns the backend with a wrapper around the stores of both DIY's files and the records. The archive and
// the cache are not wrapped.
func (b Backend) WrapAll(wrap func(stores.Store) stores.Store) Backend {
	b.store, b.records, b.allRecords = wrap(b.store), wrap(b.records), wrap(b.allRecords)
	return b
}

func baseKey(stack records.Stack) string { return stacksPrefix + stack.String() }

// WithArchive returns the backend with access to the earlier object versions that its bucket has kept.
func (b Backend) WithArchive(archive past.Archive) Backend {
	b.archive = archive
	return b
}

// Archive returns the earlier versions of the store's keys, or nil for a store that keeps none.
func (b Backend) Archive() past.Archive { return b.archive }

// WithBucketCache returns the backend marked as being in a bucket. copies is the host's local cache of its records.
func (b Backend) WithBucketCache(copies cache.Store) Backend {
	b.inBucket, b.cache = true, copies
	return b
}

// IsInBucket reports whether the records are in a bucket or a PostgreSQL table, and not in a folder or a cluster.
func (b Backend) IsInBucket() bool { return b.inBucket }

// Cache returns the local cache of the records. It is the zero value for a store that has none.
func (b Backend) Cache() cache.Store { return b.cache }

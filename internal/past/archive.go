// Package past rebuilds a stack's records as they were at an earlier time, for `plunge stack export --at`. plunge keeps
// a stack's state as many small objects, called records, and a bucket with versioning keeps their earlier versions.
//
// [ReadTimeline] lists those versions, and [Timeline.At] picks the one that each key held. It refuses if one may have been
// lost, since a state that lacks a record would orphan a cloud resource. docs/restore.md has the reasoning.
//
// It must not know which cloud the bucket is in, or what is inside a record.
package past

import (
	"context"
	"time"
)

// Archive gives access to the earlier versions of a store's keys. Only a store in a bucket has one.
type Archive interface {
	// Retention reads the versioning and lifecycle settings that apply to the keys under prefix. The rules' ages are
	// counted back from now.
	Retention(ctx context.Context, prefix string, now time.Time) (Retention, error)
	// Versions lists all versions of the keys that begin with prefix. Each key's versions are in order, the oldest
	// first.
	Versions(ctx context.Context, prefix string) ([]Version, error)
	// Read returns stores.ErrNotFound for a version that has gone since it was listed.
	Read(ctx context.Context, version Version) ([]byte, error)
}

// Version is one write to a key, or its removal.
type Version struct {
	Key, ID string
	Size    int64
	// Written is when it was written, by the store's clock.
	Written time.Time
	// Ended is when it was replaced or removed. It is zero for the current version, and wherever the service does not
	// say. Cloud Storage says; S3 and Azure do not.
	Ended time.Time
	// Current is set if no write or removal has followed it.
	Current bool
	// Removal is set for an S3 delete marker, and for a tombstone: a fixed body that plunge writes over a record to
	// say that it is deleted.
	Removal bool
	// Unversioned is set if versioning was off when it was written.
	Unversioned bool
	// Origin is set only in a bucket that has [Retention.Traced].
	Origin Origin
}

// Origin says whether a write created its key or replaced an earlier version. plunge stores it in the version's
// metadata, so it is empty for a version that another tool wrote.
type Origin string

// The origins.
const (
	Created  Origin = "created"
	Replaced Origin = "replaced"
)

// Retention says which versions a bucket keeps.
type Retention struct {
	Versioning bool
	// Traced is set for a service that does not record when a key was deleted, such as Azure. There plunge leaves
	// traces of its own: each version has an [Origin], and a tombstone is written before each delete.
	Traced bool
	Rules  []Rule
}

// Rule is a lifecycle rule, which removes the earlier versions that meet all its conditions. A field that is zero is no
// condition.
type Rule struct {
	// Name is a phrase that names the rule in a message, such as "rule 2".
	Name string
	// EndedBefore and WrittenBefore limit the rule to versions that were replaced or removed, or written, before then.
	EndedBefore, WrittenBefore time.Time
	// Newer is how many later versions the key must have for a version to be removed.
	Newer int
}

// DaysBefore turns a rule's age in days into a time. It returns the zero time if days is not positive.
func DaysBefore(now time.Time, days float64) time.Time {
	if days <= 0 {
		return time.Time{}
	}
	// No version is older than this, and a Duration holds little more.
	const century = 36_500
	return now.Add(-time.Duration(min(days, century) * float64(24*time.Hour)))
}

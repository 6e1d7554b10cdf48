// Package past rebuilds what a stack's keys held at an earlier time, from the object versions that a bucket has kept.
// It refuses whenever a version that it needs may have been lost. docs/restore.md has the reasoning.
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
	// Ended is when it was replaced or removed. It is zero if the service does not say.
	Ended time.Time
	// Current is set if no write or removal has followed it.
	Current bool
	// Removal is set for a delete marker or a tombstone.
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
	Name                       string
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

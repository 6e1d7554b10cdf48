package diy

import (
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/records"
)

// WithArchive returns the backend with the earlier versions of its store's keys.
func (b Backend) WithArchive(archive past.Archive) Backend {
	b.archive = archive
	return b
}

// Archive is nil for a store that keeps no versions.
func (b Backend) Archive() past.Archive { return b.archive }

// CheckpointKeys are all the keys that a stack's checkpoint may have. The first begins the others.
func CheckpointKeys(name records.Stack) (keys []string) {
	for _, extension := range checkpointExtensions {
		keys = append(keys, baseKey(name)+extension)
	}
	return keys
}

package diy

import (
	"bytes"
	"context"
	"fmt"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// DamagedCheckpoint is a file at a checkpoint's key that cannot be parsed.
type DamagedCheckpoint struct {
	Cause error

	file Checkpoint
}

// Key is where the file is in the store.
func (d DamagedCheckpoint) Key() string { return d.file.Key }

// IsEmpty reports whether the file holds nothing at all.
func (d DamagedCheckpoint) IsEmpty() bool { return len(bytes.Trim(d.file.body, " \t\r\n\x00")) == 0 }

// DamagedCheckpoints returns those of a stack's checkpoint files that cannot be parsed. After [Backend.Checkpoint] has
// failed, it shows whether a file's content or the store was the cause.
func (b Backend) DamagedCheckpoints(ctx context.Context, name records.Stack) (damaged []DamagedCheckpoint, _ error) {
	for _, key := range CheckpointKeys(name) {
		file, err := b.getUnparsed(ctx, key)
		if err != nil {
			return nil, err
		}
		if file == nil {
			continue
		}
		if err := file.parse(); err != nil {
			damaged = append(damaged, DamagedCheckpoint{Cause: err, file: *file})
		}
	}
	return damaged, nil
}

// MoveToBackups moves a damaged checkpoint's bytes to DIY's backups, unless the file has changed since it was read.
func (b Backend) MoveToBackups(ctx context.Context, name records.Stack, damaged DamagedCheckpoint) (backup string, _ error) {
	if err := b.BackUp(ctx, name, &damaged.file); err != nil {
		return "", err
	}
	err := b.store.Delete(ctx, damaged.file.Key, damaged.file.version)
	if err == nil && !b.inBucket {
		err = b.removeOne(ctx, damaged.file.Key+attributesSuffix)
	}
	// After a conflict another run has moved it, and the caller reads whatever is there now.
	if err != nil && !stores.LostRace(err) {
		return "", fmt.Errorf("remove %s: %w", damaged.file.Key, err)
	}
	return damaged.file.BackupKey(name), nil
}

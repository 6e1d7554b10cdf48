package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/plunge-iac/plunge/stores"
)

const (
	scratchFolder = ".pulumi/.plunge"
	// Keys share a fixed set of lock files, since removing a lock file safely needs another lock.
	lockFiles = 64
	lockPoll  = time.Millisecond
	// pruneRetries bounds how often a create may lose its folder to a delete's pruning.
	pruneRetries = 100
)

func (s *store) scratchDir() (string, error) {
	dir := filepath.Join(s.root, filepath.FromSlash(scratchFolder))
	return dir, s.makeFolder(dir)
}

func (s *store) writeScratch(body []byte) (string, error) {
	dir, err := s.scratchDir()
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "write-"+rand.Text())
	// The umask decides who may read, as it does for DIY's files beside ours.
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	_, err = f.Write(body)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(name))
	}
	return name, nil
}

func (s *store) lock(ctx context.Context, key string) (unlock func(), err error) {
	dir, err := s.scratchDir()
	if err != nil {
		return nil, err
	}
	// Lower case, since two spellings are one file where the file system folds case.
	shard := crc32.ChecksumIEEE([]byte(strings.ToLower(key))) % lockFiles
	lock := flock.New(filepath.Join(dir, fmt.Sprintf("lock-%02d", shard)), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("lock %s: %w", key, err)
	}
	return func() { _ = lock.Close() }, nil
}

func (s *store) link(scratch, name string) (err error) {
	for range pruneRetries {
		if err = s.makeFolder(filepath.Dir(name)); err == nil {
			err = os.Link(scratch, name)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// makeFolder creates dir and its parents durably, but never the root: a missing root is a missing bucket.
func (s *store) makeFolder(dir string) error {
	if dir == s.root {
		return s.checkRoot()
	}
	if isFolder(dir) {
		return nil
	}
	if err := s.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.syncFolderOf(dir)
}

// syncFolderOf makes a change to name durable. If another process has pruned the folder since,
// the nearest one that remains holds the outcome.
func (s *store) syncFolderOf(name string) error {
	dir := filepath.Dir(name)
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != s.root {
		return s.syncFolderOf(dir)
	}
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if err != nil {
		return fmt.Errorf("%w: %w", stores.ErrNotDurable, err)
	}
	return nil
}

func (s *store) pruneEmptyFolders(dir string) {
	for dir != s.root && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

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
	// pruneRetries is how often a create tries again when a concurrent delete removes its folder for being empty.
	pruneRetries = 100
)

// withScratchPath calls use with a path in the scratch folder. If that folder is missing, it creates it and calls use
// again.
func (s *store) withScratchPath(name string, use func(path string) error) error {
	path := filepath.Join(s.root, filepath.FromSlash(scratchFolder), name)
	if err := use(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return use(path)
}

func (s *store) writeScratch(body []byte) (string, error) {
	var f *os.File
	err := s.withScratchPath("write-"+rand.Text(), func(path string) (err error) {
		// The umask decides who may read, as it does for DIY's files beside ours.
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return "", err
	}
	_, err = f.Write(body)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

func (s *store) lock(ctx context.Context, key string) (unlock func(), err error) {
	// The key is put in lower case, since on some file systems two keys that differ only in case are one file.
	shard := crc32.ChecksumIEEE([]byte(strings.ToLower(key))) % lockFiles
	select {
	case s.lockQueues[shard] <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var lock *flock.Flock
	if err := s.withScratchPath(fmt.Sprintf("lock-%02d", shard), func(path string) (err error) {
		lock = flock.New(path, flock.SetPermissions(0o666))
		_, err = lock.TryLockContext(ctx, lockPoll)
		return err
	}); err != nil {
		<-s.lockQueues[shard]
		return nil, fmt.Errorf("lock %s: %w", key, err)
	}
	return func() {
		_ = lock.Close()
		<-s.lockQueues[shard]
	}, nil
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

// makeFolder creates dir and its parents, and syncs them. It never creates the store's root, since a missing root has
// to be an error.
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

// syncFolderOf makes a change to name durable by syncing its folder. If another process has removed that folder since,
// it syncs the nearest parent that remains.
func (s *store) syncFolderOf(name string) error {
	dir := filepath.Dir(name)
	shared, _ := s.syncs.LoadOrStore(dir, &sharedSync{})
	err := shared.(*sharedSync).await(func() error {
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
	if errors.Is(err, fs.ErrNotExist) && dir != s.root {
		return s.syncFolderOf(dir)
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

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
	// scratchFolder, below the store's root, holds the temporary files of writes and the lock files. It holds no keys.
	scratchFolder = ".pulumi/.plunge"
	// lockFiles is how many lock files all keys share. With one for each key, they would have to be removed, and
	// removing a lock file safely needs another lock.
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

// writeScratch writes body to a new file in the scratch folder, syncs it, and returns its path.
func (s *store) writeScratch(body []byte) (string, error) {
	var f *os.File
	err := s.withScratchPath("write-"+rand.Text(), func(path string) (err error) {
		// The umask decides who may read, as it does for the files that Pulumi's DIY backend writes.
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

// lock waits until no other update or delete of key is under way, in this process or another, and keeps them out until
// unlock is called. Reads and creates take no lock: a create cannot replace a file that exists.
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

// link hard-links scratch to name, creating name's folders first. It tries again if a concurrent delete removes one of
// those folders between the two steps.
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

// makeFolder creates dir and its parents, and syncs them. It never creates the store's root, since that would replace
// a store that has gone missing with an empty one.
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
// it syncs the nearest parent that remains. A failure is reported as [stores.ErrNotDurable].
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

// pruneEmptyFolders removes dir and then each of its parents below the root, stopping at the first that is not empty.
// It uses rmdir because os.Remove would also remove a file or a symbolic link at that path.
func (s *store) pruneEmptyFolders(dir string) {
	for dir != s.root && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// Package file is the store behind plunge+file://. It keeps each key as a file in a directory, for the processes of one
// machine. Like every store, it must not know what it holds.
//
// A key's version is a hash of its file's content. New content is first written to a temporary "scratch" file and
// synced to disk, so a reader never sees half of it. A create hard-links that file to the key's path, and fails if the
// path exists. An update renames it over the key's file. An update or a delete first compares the version under a file
// lock (flock), which the kernel releases if the process is killed.
package file

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/stores"
)

type store struct {
	root string
	// lockQueues has one slot for each lock file. This process's writers wait for the slot, so that only one of them
	// polls the file.
	lockQueues [lockFiles]chan struct{}
	// syncs maps a folder's path to its *sharedSync.
	syncs sync.Map
}

// Open returns the store in an existing directory. It writes nothing.
// The store keeps its locks and scratch files in .pulumi/.plunge, which no key may name.
func Open(dir string) (stores.Store, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &store{root: root}
	for i := range s.lockQueues {
		s.lockQueues[i] = make(chan struct{}, 1)
	}
	if err := s.checkRoot(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *store) Get(ctx context.Context, key string) (stores.Object, error) {
	name, err := s.path(ctx, key)
	if err != nil {
		return stores.Object{}, err
	}
	body, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err := s.checkRoot(); err != nil {
			return stores.Object{}, err
		}
		return stores.Object{}, fmt.Errorf("%s: %w", key, stores.ErrNotFound)
	}
	if err != nil {
		return stores.Object{}, err
	}
	return stores.Object{Body: body, Version: versionOf(body)}, nil
}

func (s *store) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return s.write(ctx, key, body, func(scratch, name string) error {
		err := s.link(scratch, name)
		if err == nil {
			// A failure here only leaves a file in the scratch folder, which nothing reads.
			_ = os.Remove(scratch)
		}
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s: %w", key, stores.ErrConflict)
		}
		return err
	})
}

func (s *store) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	return s.write(ctx, key, body, func(scratch, name string) error {
		return s.ifAtVersion(ctx, key, seen, func() error { return os.Rename(scratch, name) })
	})
}

func (s *store) Delete(ctx context.Context, key string, seen stores.Version) error {
	name, err := s.path(ctx, key)
	if err != nil {
		return err
	}
	if err := s.ifAtVersion(ctx, key, seen, func() error { return os.Remove(name) }); err != nil {
		return err
	}
	if err := s.syncFolderOf(name); err != nil {
		return err
	}
	s.pruneEmptyFolders(filepath.Dir(name))
	return nil
}

// List leaves each entry's Version empty, since finding it would mean reading every file.
func (s *store) List(ctx context.Context, prefix string) ([]stores.Entry, error) {
	if err := errors.Join(ctx.Err(), s.checkRoot()); err != nil {
		return nil, err
	}
	var entries []stores.Entry
	start, _ := path.Split(prefix)
	err := fs.WalkDir(os.DirFS(s.root), path.Clean(start), func(key string, d fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil // the prefix's folder does not exist, or a delete removed a folder during the walk
		case err != nil:
			return err
		case key == scratchFolder:
			return fs.SkipDir
		case d.Type()&fs.ModeSymlink != 0 && isFolder(filepath.Join(s.root, key)):
			return fmt.Errorf("%s is a link to a folder, which a listing would miss; move the folder into the store", key)
		case !d.IsDir() && strings.HasPrefix(key, prefix):
			entries = append(entries, stores.Entry{Key: key})
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b stores.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, err
}

// write puts body in a scratch file, calls place to link or rename that file to name, which is the path of key's file,
// and then syncs the folder that holds name.
func (s *store) write(
	ctx context.Context, key string, body []byte, place func(scratch, name string) error,
) (stores.Version, error) {
	name, err := s.path(ctx, key)
	if err != nil {
		return "", err
	}
	scratch, err := s.writeScratch(body)
	if err != nil {
		return "", err
	}
	if err := place(scratch, name); err != nil {
		_ = os.Remove(scratch)
		return "", err
	}
	return versionOf(body), s.syncFolderOf(name)
}

// ifAtVersion locks key and, if its version is still seen, calls change under that lock. It returns
// [stores.ErrConflict] if the key has another version or is gone.
func (s *store) ifAtVersion(ctx context.Context, key string, seen stores.Version, change func() error) error {
	unlock, err := s.lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	current, err := s.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) || err == nil && current.Version != seen {
		return fmt.Errorf("%s: %w", key, stores.ErrConflict)
	}
	if err != nil {
		return err
	}
	return change()
}

// path returns the path of key's file. It fails if the key is not allowed, or if ctx is done.
func (s *store) path(ctx context.Context, key string) (string, error) {
	if err := errors.Join(ctx.Err(), stores.CheckKey(key)); err != nil {
		return "", err
	}
	if strings.HasPrefix(key+"/", scratchFolder+"/") {
		return "", fmt.Errorf("key %q is in the store's own folder", key)
	}
	return filepath.Join(s.root, filepath.FromSlash(key)), nil
}

// checkRoot fails unless the store's directory exists. Without it, a directory that was moved or removed would look
// like a store with no keys.
func (s *store) checkRoot() error {
	info, err := os.Stat(s.root)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	if !info.IsDir() {
		return fmt.Errorf("open the store: %s is not a directory", s.root)
	}
	return nil
}

func versionOf(body []byte) stores.Version {
	sum := sha256.Sum256(body)
	return stores.Version(hex.EncodeToString(sum[:16]))
}

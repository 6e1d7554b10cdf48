// Package cache keeps copies of records on the local disk, so that a run downloads only those that have changed.
// Records are the small objects that hold a stack's state in a store, which is the bucket behind a backend. Listing the
// store gives each record's key and version (such as an ETag), and a copy is used only if it is of the listed version.
// A copy is the stored bytes: its secrets are ciphertext, but the rest is as readable as it is in the store.
//
// It must not know what a record contains, and it makes no request to a store. Nothing here can fail a run, and
// nothing takes a lock: a copy that is lost, damaged or half written is simply a miss.
package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/plunge-iac/plunge/stores"
)

// unusedFor is how long the copies of a stack that no run reads are kept.
const unusedFor = 30 * 24 * time.Hour

// Store is the cache of one store's records. The zero value caches nothing.
type Store struct{ dir, place string }

// In returns a store's cache under the folder dir, or one that caches nothing if dir is empty. place is a string that
// identifies the store, made from its URL, so that several stores can share the folder.
func In(dir, place string) Store { return Store{dir, place} }

// Stack returns the cache of one stack's records. name must be unique in the store, so it includes the project.
func (s Store) Stack(name string) Stack {
	if s.dir == "" {
		return Stack{}
	}
	return Stack{filepath.Join(s.dir, nameOf(s.place+"\x00"+name))}
}

// Stack is the cache of one stack's records: a folder with a file for each key. The zero value caches nothing.
type Stack struct{ dir string }

// isOurs reports whether nameOf could have made a file's name. No other file is ever removed, since the user may have
// chosen a folder that has files of their own.
var isOurs = regexp.MustCompile(`^copy-[0-9a-f]{32}$`).MatchString

// nameOf hashes text into a name that is safe on any file system. It names both a stack's folder and a key's file.
func nameOf(text string) string { return fmt.Sprintf("copy-%.16x", sha256.Sum256([]byte(text))) }

// seal returns a file's first line, which is a checksum of the key, the version and the body. A file that is damaged,
// or is the copy of another version, fails to match it.
func seal(entry stores.Entry, body []byte) []byte {
	return fmt.Appendf(nil, "%x\n", sha256.Sum256(fmt.Appendf(nil, "%q %q %x", entry.Key, entry.Version, sha256.Sum256(body))))
}

// Get returns the cached body of a key at a version, or nil on a miss. An entry with no version is always a miss,
// since nothing shows that the copy is current.
func (s Stack) Get(entry stores.Entry) []byte {
	if s.dir == "" || entry.Version == "" {
		return nil
	}
	file, _ := os.ReadFile(filepath.Join(s.dir, nameOf(entry.Key)))
	if _, body, _ := bytes.Cut(file, []byte("\n")); bytes.HasPrefix(file, seal(entry, body)) {
		return body
	}
	return nil
}

// Put caches a body that was read from the store or written to it, in place of the key's copy of any other version.
// A nil body removes the key's copy.
func (s Stack) Put(entry stores.Entry, body []byte) {
	if s.dir == "" {
		return
	}
	path := filepath.Join(s.dir, nameOf(entry.Key))
	// Remove the old file rather than truncate it, which makes some file systems flush it to disk.
	if _ = os.Remove(path); body != nil {
		_ = os.WriteFile(path, append(seal(entry, body), body...), 0o600)
	}
}

// Open creates the stack's folder, without which Put keeps nothing, and marks the stack as used by setting the folder's
// modification time. listing must cover the whole stack, because Open removes the copies of keys that are not in it.
// It also removes the folders of other stacks, of any store, that have been unused for 30 days. There is nothing to close.
//
// It returns how many of the listed keys have no copy of any version, or zero if nothing is cached.
func (s Stack) Open(listing []stores.Entry) (uncached int) {
	if s.dir == "" {
		return 0
	}
	_ = os.MkdirAll(s.dir, 0o700)
	_ = os.Chtimes(s.dir, time.Time{}, time.Now())
	listed := make(map[string]bool, len(listing))
	for _, entry := range listing {
		listed[nameOf(entry.Key)] = true
	}
	uncached = len(listed)
	prune(s.dir, func(file os.DirEntry) bool {
		if listed[file.Name()] {
			uncached--
		}
		return !listed[file.Name()]
	})
	prune(filepath.Dir(s.dir), func(stack os.DirEntry) bool {
		info, err := stack.Info()
		return err == nil && time.Since(info.ModTime()) > unusedFor
	})
	return uncached
}

// prune removes the cache's own entries of a folder for which goes is true.
func prune(dir string, goes func(os.DirEntry) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if goes(entry) && isOurs(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

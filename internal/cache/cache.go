// Package cache keeps copies of records on the host's disk, so that a run reads only those whose version
// in a listing is new. A copy is the stored bytes, so its secrets are ciphertext.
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

// In returns a store's cache under the folder dir. place identifies the store, so that several can share the folder.
func In(dir, place string) Store { return Store{dir, place} }

// Stack returns the copies of one stack's records.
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

func nameOf(text string) string { return fmt.Sprintf("copy-%.16x", sha256.Sum256([]byte(text))) }

// seal returns a file's first line, which is a checksum of the key, the version and the body. A file that is damaged,
// or is the copy of another version, fails to match it.
func seal(entry stores.Entry, body []byte) []byte {
	return fmt.Appendf(nil, "%x\n", sha256.Sum256(fmt.Appendf(nil, "%q %q %x", entry.Key, entry.Version, sha256.Sum256(body))))
}

// Get returns the cached body of a key at a version, or nil on a miss.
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

// Put caches the body of a key at a version. A nil body removes the key's copy.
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

// Open creates the stack's folder, so call it before any Put. listing is of the whole stack. Open removes the copies of
// keys that are not in it, and those of other stacks that have long been unused.
func (s Stack) Open(listing []stores.Entry) {
	if s.dir == "" {
		return
	}
	_ = os.MkdirAll(s.dir, 0o700)
	_ = os.Chtimes(s.dir, time.Time{}, time.Now())
	listed := make(map[string]bool, len(listing))
	for _, entry := range listing {
		listed[nameOf(entry.Key)] = true
	}
	prune(s.dir, func(file os.DirEntry) bool { return !listed[file.Name()] })
	prune(filepath.Dir(s.dir), func(stack os.DirEntry) bool {
		info, err := stack.Info()
		return err == nil && time.Since(info.ModTime()) > unusedFor
	})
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

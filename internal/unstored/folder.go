package unstored

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/plunge-iac/plunge/records"
)

// Folder is the directory that holds a machine's saved results.
type Folder string

// lockOf is the path of the lock that a run holds on its file for as long as it lives. Other commands leave a locked file
// alone, since that run may yet store the results itself.
func lockOf(path string) string {
	return filepath.Join(filepath.Dir(path)+"-locks", filepath.Base(path))
}

// Draft is the file of a run that is still going.
type Draft struct {
	Path string
	lock *flock.Flock
}

// NewDraft chooses a name for a run's file. Other commands leave the file alone until [Draft.Release].
func (f Folder) NewDraft(stack records.Stack) (*Draft, error) {
	path := filepath.Join(string(f), fmt.Sprintf("%s-%s-%s-%s.json",
		stack.Project, stack.Name, time.Now().UTC().Format("20060102T150405Z"), rand.Text()[:6]))
	if err := os.MkdirAll(filepath.Dir(lockOf(path)), 0o700); err != nil {
		return nil, err
	}
	draft := &Draft{Path: path, lock: flock.New(lockOf(path))}
	// Where the file system has no locks, the results must be saved all the same.
	_, _ = draft.lock.TryLock()
	return draft, nil
}

// Discard removes the file, whose results have reached the store after all.
func (d *Draft) Discard() {
	// A file that stays is recovered by the next run, to no effect. The folder goes only if it is empty.
	_ = os.Remove(d.Path)
	_ = os.Remove(filepath.Dir(d.Path))
}

// Release leaves the file, if there is one, to later commands.
func (d *Draft) Release() {
	_ = os.Remove(d.lock.Path())
	_ = d.lock.Close()
}

func isDraft(path string) bool {
	lock := flock.New(lockOf(path), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Save writes the file to its path, whole or not at all.
func (f *File) Save() error {
	body, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	write := func() error {
		if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
			return err
		}
		return atomic.WriteFile(f.Path, bytes.NewReader(body))
	}
	if write() != nil {
		// Another run may have removed the folder while it was empty.
		return write()
	}
	return nil
}

// MarkRecovered notes that a file's results are in the store, so that [Folder.Waiting] no longer lists it. It
// overwrites the file of the same base name in this folder, and does nothing if there is none. It never writes to a
// file elsewhere.
func (f Folder) MarkRecovered(file *File) error {
	marked := *file
	marked.Path, marked.Recovered = filepath.Join(string(f), filepath.Base(file.Path)), true
	if _, err := os.Stat(marked.Path); err != nil || file.Recovered {
		return nil //nolint:nilerr // it is not one of the folder's
	}
	_ = os.Remove(lockOf(marked.Path))
	return marked.Save()
}

// Damaged is a file that has the name of a stack's results, and cannot be read.
type Damaged struct {
	Path  string
	Cause error
}

// keepRecovered is how long a file is kept after its recovery. The failed run has printed a `plunge stack recover`
// command, which should still work after a later update has recovered the file by itself.
const keepRecovered = 7 * 24 * time.Hour

// draftName matches the names that [Folder.NewDraft] chooses. Its group is the project and the stack.
var draftName = regexp.MustCompile(`^(.+)-\d{8}T\d{6}Z-\w{6}\.json$`)

// Waiting lists, oldest first, the files that ended runs have left for a stack of that name, in any store, and that
// have not been recovered. It removes those that were recovered long ago.
func (f Folder) Waiting(stack records.Stack) (files []*File, damaged []Damaged, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		path := filepath.Join(string(f), entry.Name())
		// A file that the user has named may be for any stack.
		namedFor := draftName.FindStringSubmatch(entry.Name())
		if filepath.Ext(path) != ".json" || namedFor != nil && namedFor[1] != stack.Project+"-"+stack.Name || isDraft(path) {
			continue
		}
		var file *File
		body, err := os.ReadFile(path)
		if err == nil {
			file, err = Parse(path, body)
		}
		switch {
		case err == nil && file.Recovered:
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepRecovered {
				// The next command tries again.
				_ = os.Remove(path)
			}
		case err == nil && file.Stack == stack:
			files = append(files, file)
		case err != nil && !errors.Is(err, fs.ErrNotExist) && namedFor != nil:
			damaged = append(damaged, Damaged{path, err})
		}
	}
	return files, damaged, err
}

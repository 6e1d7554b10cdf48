package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/plunge-iac/plunge/internal/stubs"
)

const (
	scratchPattern = "plunge-run-*"
	scratchLock    = "owner.lock"
)

// Scratch is a private folder that lasts as long as one plunge process.
type Scratch struct {
	dir  string
	lock *flock.Flock
}

// NewScratch makes the folder, and removes those that killed processes have left.
func NewScratch() (*Scratch, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	removeAbandoned(temp)
	dir, err := os.MkdirTemp(temp, scratchPattern)
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder (TMPDIR says where): %w", err)
	}
	// The lock gets its name only once it is held, so no sweep takes a folder that is being made.
	s := &Scratch{dir: dir, lock: flock.New(filepath.Join(dir, "new.lock"))}
	if err = s.lock.Lock(); err == nil {
		err = os.Rename(s.lock.Path(), filepath.Join(dir, scratchLock))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// removeAbandoned removes the scratch folders in temp whose owners no longer hold their locks.
func removeAbandoned(temp string) {
	entries, _ := os.ReadDir(temp)
	for _, entry := range entries {
		if ours, _ := filepath.Match(scratchPattern, entry.Name()); !ours || !entry.IsDir() {
			continue
		}
		dir := filepath.Join(temp, entry.Name())
		lock := flock.New(filepath.Join(dir, scratchLock), flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := lock.TryLock(); abandoned {
			// What cannot be removed now is tried again by the next run.
			_ = errors.Join(os.RemoveAll(dir), lock.Close())
		}
	}
}

// Close removes the folder.
func (s *Scratch) Close() error { return errors.Join(os.RemoveAll(s.dir), s.lock.Close()) }

func (s *Scratch) folder(name string) (string, error) {
	dir := filepath.Join(s.dir, name)
	return dir, os.MkdirAll(dir, 0o700)
}

func (s *Scratch) stubsFolder(name string) (string, error) {
	dir := filepath.Join(s.dir, name)
	return dir, stubs.MakeFolder(dir)
}

// PulumiStub makes a folder in which `pulumi` is this plunge, and returns it.
func (s *Scratch) PulumiStub() (string, error) {
	dir, err := s.stubsFolder("bin")
	if err != nil {
		return "", err
	}
	return dir, stubs.Link(filepath.Join(dir, "pulumi"))
}

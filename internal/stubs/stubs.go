// Package stubs makes and recognises stubs: links to the plunge binary under the name of another program, such as
// pulumi or a provider. Whatever starts that program then starts plunge.
//
// It deals only in files. What plunge does when it is started as a stub is for packages cli and plugins.
package stubs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plunge-iac/plunge/internal/environ"
)

// markerFile is in each folder of stubs, whichever plunge made it.
const markerFile = ".plunge-stubs"

// LookPast returns the first executable of that name on PATH that is not a stub.
func LookPast(env environ.Env, name string) (string, bool) {
	for _, dir := range env.Path() {
		// As with exec.LookPath, a relative entry is not trusted.
		if path := filepath.Join(dir, name); filepath.IsAbs(dir) && IsExecutable(path) && !IsStub(path) {
			return path, true
		}
	}
	return "", false
}

// IsExecutable reports whether path is a file that someone may run.
func IsExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// IsStub reports whether path is a stub: of this plunge, or in a folder that any plunge has marked.
func IsStub(path string) bool {
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), markerFile)); err == nil {
		return true
	}
	self, _ := os.Executable()
	target, _ := filepath.EvalSymlinks(path)
	return target == self
}

// KeepPulumi returns a folder under parent in which `pulumi` is this plunge. The folder outlasts the process, and is the
// same each time.
func KeepPulumi(parent string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// A folder for each plunge, so that no job changes which one another job runs.
	dir := filepath.Join(parent, fmt.Sprintf("%.8x", sha256.Sum256([]byte(self))))
	if err := MakeFolder(dir); err != nil {
		return "", err
	}
	if err := os.Symlink(self, filepath.Join(dir, "pulumi")); !errors.Is(err, fs.ErrExist) {
		return dir, err
	}
	return dir, nil
}

// Link makes path a stub. If something is there, it is replaced in one step.
func Link(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Symlink(self, path+".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// MakeFolder makes a folder for stubs, and marks it so that any plunge knows them for what they are.
func MakeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, markerFile), nil, 0o600)
}

// Mirror fills a new folder with links to the entries of another, except those named.
func Mirror(from, to string, except ...string) error {
	entries, err := os.ReadDir(from)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	errs := []error{os.MkdirAll(to, 0o700)}
	for _, entry := range entries {
		if !slices.Contains(except, entry.Name()) {
			errs = append(errs, os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
	return errors.Join(errs...)
}

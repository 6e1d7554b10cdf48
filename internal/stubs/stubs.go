// Package stubs makes and recognises stubs: links to the plunge binary under the name of another program, such as
// pulumi, a provider or a language host. Whatever starts that program then starts plunge.
//
// It deals only in files. It must not know what plunge does when it is started as a stub, which packages cli,
// plugins and providerstub decide.
package stubs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/plunge-iac/plunge/internal/environ"
)

// markerFile names the empty file that marks everything in its folder as a stub. Without it, a plunge would take a stub
// that leads to another copy of plunge for the real program.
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

// IsStub reports whether path leads to the running plunge binary, or is in a folder that any copy of plunge has marked
// with MakeFolder.
func IsStub(path string) bool {
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), markerFile)); err == nil {
		return true
	}
	self, _ := os.Executable()
	target, _ := filepath.EvalSymlinks(path)
	return target == self
}

// LastingPulumiStub makes or reuses a folder under parent in which `pulumi` is a stub, and returns it for the caller to put on
// PATH. The folder outlasts the process, because a shell set up by `plunge shellenv` goes on using it. Its path is the
// same in each run of the same binary, so a program that copies PATH into a resource's inputs sees no diff.
func LastingPulumiStub(parent string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// The folder is named after the binary's path, so that copies of plunge that share parent, as CI jobs on one machine
	// may, never replace each other's stub.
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

// Mirror makes the folder to, and fills it with a symbolic link to each entry of the folder from that is not named in
// except. The caller can then put stubs or files of its own in a likeness of the Pulumi home, or of a plugin's folder,
// without changing the original. If from does not exist, it counts as empty.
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

// RealLink names the link, beside a plugin's stub, to the executable that the stub stands for.
func RealLink(stub string) string {
	return filepath.Join(filepath.Dir(stub), "."+filepath.Base(stub)+".real")
}

// Real returns the executable that a plugin's stub stands for. name is the one by which the stub was started.
func Real(name string) (string, error) {
	stub, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	real, err := os.Readlink(RealLink(stub))
	if err != nil {
		return "", fmt.Errorf("find the plugin that this stub stands for: %w", err)
	}
	return real, nil
}

package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/blang/semver"

	"github.com/plunge-iac/plunge/internal/protocol"
)

// Pulumi is the stock CLI.
type Pulumi struct {
	Path    string
	Version string
}

const (
	installHint = "install Pulumi " + protocol.MinimumCLI + " or later (https://www.pulumi.com/docs/install/), and put it on PATH"
	// checkedVariable spares the stubs of one job from asking the same CLI for its version again.
	checkedVariable = "PLUNGE_INTERNAL_CLI"
	// stubsMark is a file in each folder of stubs, whichever plunge made it.
	stubsMark = ".plunge-stubs"
)

// StockPath is where the stock CLI is on PATH, past our stubs.
func StockPath() (path string, found bool) { return lookPastStubs("pulumi") }

// FindPulumi finds the stock CLI on PATH, past our stubs, and checks its version.
func FindPulumi(ctx context.Context) (Pulumi, error) {
	path, ok := StockPath()
	if !ok {
		return Pulumi{}, fmt.Errorf("plunge runs the stock `pulumi`, and there is none on PATH; %s", installHint)
	}
	if version, checked, _ := strings.Cut(os.Getenv(checkedVariable), " "); checked == path {
		return Pulumi{Path: path, Version: version}, nil
	}
	output, err := versionOf(ctx, path)
	if err != nil {
		return Pulumi{}, fmt.Errorf("`%s version` failed (%w); %s", path, err, installHint)
	}
	found := Pulumi{Path: path, Version: strings.TrimSpace(string(output))}
	// A build from source may have no version. If it is too old, the host refuses its first update.
	if version, err := semver.ParseTolerant(found.Version); err == nil {
		if version.Pre = nil; version.LT(semver.MustParse(protocol.MinimumCLI)) {
			return Pulumi{}, fmt.Errorf("%s is Pulumi %s, which is too old for plunge; %s", path, found.Version, installHint)
		}
	}
	return found, os.Setenv(checkedVariable, found.Version+" "+path)
}

// Exec replaces this process with the CLI, which gets none of plunge's settings.
func (p Pulumi) Exec(args []string) error {
	return syscall.Exec(p.Path, append([]string{p.Path}, args...), os.Environ())
}

// try runs the CLI with arguments that print help, to see whether it accepts them. The error is its complaint.
func (p Pulumi) try(ctx context.Context, args []string) error {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	_, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(failed.Stderr)), "error: "))
	}
	if err != nil {
		return fmt.Errorf("%s does not accept this command line: %w", p.Path, err)
	}
	return nil
}

func lookPastStubs(name string) (string, bool) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// As with exec.LookPath, a relative entry is not trusted.
		if path := filepath.Join(dir, name); filepath.IsAbs(dir) && isExecutable(path) && !isStub(path) {
			return path, true
		}
	}
	return "", false
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func isStub(path string) bool {
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), stubsMark)); err == nil {
		return true
	}
	self, _ := os.Executable()
	target, _ := filepath.EvalSymlinks(path)
	return target == self
}

// PutStubOnPath makes `pulumi` mean plunge for the processes that this one starts.
func PutStubOnPath(scratch *Scratch) error {
	dir, err := scratch.stubsFolder("bin")
	if err != nil {
		return err
	}
	if err := linkStub(filepath.Join(dir, "pulumi")); err != nil {
		return err
	}
	return os.Setenv("PATH", pathWith(dir))
}

// PutKeptStubOnPath is [PutStubOnPath] with the folder that [KeepStub] returns.
func PutKeptStubOnPath(parent string) error {
	if strings.ContainsRune(parent, filepath.ListSeparator) {
		return fmt.Errorf("a folder in %q cannot be on PATH", parent)
	}
	dir, err := KeepStub(parent)
	if err != nil || strings.HasPrefix(os.Getenv("PATH"), dir+string(filepath.ListSeparator)) {
		return err
	}
	return os.Setenv("PATH", pathWith(dir))
}

// KeepStub returns a lasting folder, under parent, in which `pulumi` is this plunge.
func KeepStub(parent string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// A folder for each plunge, so that no job changes which one another job runs.
	dir := filepath.Join(parent, fmt.Sprintf("%.8x", sha256.Sum256([]byte(self))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, stubsMark), nil, 0o600); err != nil {
		return "", err
	}
	if err := os.Symlink(self, filepath.Join(dir, "pulumi")); !errors.Is(err, fs.ErrExist) {
		return dir, err
	}
	return dir, nil
}

func pathWith(dir string) string { return dir + string(filepath.ListSeparator) + os.Getenv("PATH") }

// linkStub makes path the plunge binary under another name, in one step even if something is there.
func linkStub(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Symlink(self, path+".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

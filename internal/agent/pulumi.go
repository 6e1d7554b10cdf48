package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/blang/semver"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/stubs"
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
)

// StockPath is where the stock CLI is on PATH, past our stubs.
func StockPath() (path string, found bool) { return stubs.LookPast("pulumi") }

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

// PutStubOnPath makes `pulumi` mean plunge for the processes that this one starts.
func PutStubOnPath(scratch *Scratch) error {
	dir, err := scratch.stubsFolder("bin")
	if err != nil {
		return err
	}
	if err := stubs.Link(filepath.Join(dir, "pulumi")); err != nil {
		return err
	}
	return os.Setenv("PATH", pathWith(dir))
}

// PutKeptStubOnPath is [PutStubOnPath] with the folder that [KeepStub] returns.
func PutKeptStubOnPath(parent string) error {
	if strings.ContainsRune(parent, filepath.ListSeparator) {
		return fmt.Errorf("a folder in %q cannot be on PATH", parent)
	}
	dir, err := stubs.KeepPulumi(parent)
	if err != nil || strings.HasPrefix(os.Getenv("PATH"), dir+string(filepath.ListSeparator)) {
		return err
	}
	return os.Setenv("PATH", pathWith(dir))
}

func pathWith(dir string) string { return dir + string(filepath.ListSeparator) + os.Getenv("PATH") }

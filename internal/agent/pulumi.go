package agent

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/blang/semver"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// Pulumi is the stock CLI.
type Pulumi struct {
	Path    string
	Version string
}

const installHint = "install Pulumi " + protocol.MinimumCLI + " or later (https://www.pulumi.com/docs/install/), and put it on PATH"

// FindPulumi finds the stock CLI on PATH, past our stubs, and checks its version.
func FindPulumi(ctx context.Context, s settings.Settings) (Pulumi, error) {
	path, ok := stubs.LookPast(s.Env, "pulumi")
	if !ok {
		return Pulumi{}, fmt.Errorf("plunge runs the stock `pulumi`, and there is none on PATH; %s", installHint)
	}
	if s.Inherited.CLIPath == path {
		return Pulumi{Path: path, Version: s.Inherited.CLIVersion}, nil
	}
	output, err := versionOf(ctx, s.Env, path)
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
	return found, nil
}

// Exec replaces this process with the CLI, which then runs without plunge.
func (p Pulumi) Exec(env environ.Env, args []string) error {
	return syscall.Exec(p.Path, append([]string{p.Path}, args...), env)
}

// try runs the CLI with arguments that print help, to see whether it accepts them. The error is its complaint.
func (p Pulumi) try(ctx context.Context, env environ.Env, args []string) error {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Env = env
	_, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(failed.Stderr)), "error: "))
	}
	if err != nil {
		return fmt.Errorf("%s does not accept this command line: %w", p.Path, err)
	}
	return nil
}

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/manual"
	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// The tests of the archive and of `go install` follow the tutorial too. This one needs no release build, so run it after changing a message.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	newMachine(t).onPath(binaries.Dir).followTutorial()
}

func TestTheREADMEsSession(t *testing.T) {
	t.Parallel()
	// The README's sh blocks are for a real bucket and a real stack.
	newMachine(t).onPath(binaries.Dir).follow(append(stepsOf(t, "../README.md", "console"), manual.Step{Command: "exit"}))
}

// A login to the user's real home, with --local, is refused by the same rule as this one.
func TestThePlaygroundKeepsStockPulumiToItself(t *testing.T) {
	t.Parallel()
	m := newMachine(t).onPath(binaries.Dir)
	outside := sandbox.Mkdir(t, m.root, "outside")
	m.shell("plunge-playground pulumi login file://" + outside).fails().says("only one of")
	require.Empty(t, sandbox.FilesByPath(t, outside))

	stock := m.shell("command -v pulumi").exits(0).stdout
	require.Equal(t, stock, m.shell(`eval "$(plunge shellenv)" && plunge-playground sh -c 'command -v pulumi'`).exits(0).stdout)
}

func (m machine) followTutorial() { m.follow(stepsOf(m.t, "../docs/tutorial.md", "console", "sh")) }

func stepsOf(t *testing.T, path string, languages ...string) []manual.Step {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	steps := manual.Steps(string(page), languages...)
	require.Greater(t, len(steps), 10)
	return steps
}

// follow types each command into one shell, and compares its output with the page's. A command must succeed, unless the page goes on
// to show its exit code. The machine has a login, a store, a cloud and an AWS provider of its own, none of which may be touched.
func (m machine) follow(steps []manual.Step) {
	t := m.t
	trap := sandbox.Write(t, m.root, "own/pulumi-resource-aws", "#!/bin/sh\necho 'the real provider was started' >&2; exit 1\n")
	m = m.onPath(filepath.Dir(trap)).onPath(rig.Part(t, "yaml"))
	own := func() map[string]string { return sandbox.FilesByPath(t, m.home, m.store, m.dir, string(m.cloud)) }
	before := own()

	shell := m.openShell()
	for i, step := range steps {
		output, code := shell.run(step.Command)
		require.True(t, step.Matches(output), "$ %s\nThe page shows:\n%s\n\nThe output is:\n%s", step.Command, strings.Join(step.Shown, "\n"), output)
		showsCode := i+1 < len(steps) && steps[i+1].Command == "echo $?"
		require.Equal(t, showsCode, code != "0", "$ %s\nexits %s:\n%s", step.Command, code, output)
	}

	require.Equal(t, before, own())
	require.Zero(t, m.index.Listings())
	left, err := os.ReadDir(m.env["TMPDIR"])
	require.NoError(t, err)
	for _, entry := range left {
		require.NotContains(t, entry.Name(), "playground")
	}
}

// typedShell is a bash that is given one command at a time. A shell that such a command starts reads the commands after it.
type typedShell struct {
	t        *testing.T
	keyboard io.Writer
	screen   *bufio.Scanner
	// playground is the machine, with the playground's cloud in place of its own. That tells the playground's processes from others.
	playground *world
}

func (m machine) openShell() typedShell {
	cmd := m.command("/bin/bash")
	keyboard, err := cmd.StdinPipe()
	require.NoError(m.t, err)
	screen, err := cmd.StdoutPipe()
	require.NoError(m.t, err)
	cmd.Stderr, cmd.SysProcAttr = cmd.Stdout, &syscall.SysProcAttr{Setsid: true}
	require.NoError(m.t, cmd.Start())
	shell := typedShell{t: m.t, keyboard: keyboard, screen: bufio.NewScanner(screen), playground: m.world.with()}
	hung := time.AfterFunc(5*patience, func() { _ = screen.Close() })
	m.t.Cleanup(func() {
		hung.Stop()
		_ = keyboard.Close()
		shell.playground.checkNothingIsLeft()
		_ = cmd.Wait()
	})
	return shell
}

// jobNotice is what bash says when it notices that a background job has ended, which may be during any later command.
var jobNotice = regexp.MustCompile(`^(\[\d+\][+-]?|\S*bash: line \d+: +\d+) +(Done|Killed) `)

// run returns a command's output and its exit code.
func (s typedShell) run(command string) (output, code string) {
	const end = "end of the command:"
	// The second line keeps $? for the next command, and turns on the job control that a shell has on a terminal.
	_, err := fmt.Fprintf(s.keyboard, "%s\ncode=$?; echo \"%s$code:$%s\"; set -m; (exit $code)\n", command, end, simcloud.DirVariable)
	require.NoError(s.t, err)
	for s.screen.Scan() {
		line, facts, hasEnded := strings.Cut(s.screen.Text(), end)
		if !jobNotice.MatchString(line) {
			output += line + "\n"
		}
		if hasEnded {
			code, cloud, _ := strings.Cut(facts, ":")
			if command == "plunge-playground" {
				s.playground.cloud = simcloud.Cloud(cloud)
			}
			return output, code
		}
	}
	require.FailNow(s.t, "the shell has ended, or hangs", "$ %s\n%s", command, output)
	return "", ""
}

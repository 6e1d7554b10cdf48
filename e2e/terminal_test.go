package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/canary"
)

// terminal is plunge in the foreground of a pseudo-terminal.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	pty    *os.File
	screen lockedBuffer
	closed chan struct{}
	// seen is how much of the screen await has gone past.
	seen int
}

func (w *world) terminal(args ...string) *terminal {
	w.t.Helper()
	term := &terminal{t: w.t, cmd: w.with("TERM=xterm").command(binary("plunge"), args...), closed: make(chan struct{})}
	var err error
	term.pty, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 50, Cols: 160})
	require.NoError(w.t, err)
	go func() {
		defer close(term.closed)
		for chunk := make([]byte, 4096); ; {
			n, err := term.pty.Read(chunk)
			_, _ = term.screen.Write(chunk[:n])
			// Programs ask a terminal where its cursor is, and wait for the answer.
			for range bytes.Count(chunk[:n], []byte("\x1b[6n")) {
				_, _ = term.pty.WriteString("\x1b[1;1R")
			}
			if err != nil {
				return
			}
		}
	}()
	w.t.Cleanup(func() {
		if term.cmd.ProcessState == nil {
			_ = syscall.Kill(-term.cmd.Process.Pid, syscall.SIGKILL)
			w.t.Logf("unfinished: %v\n%q", term.cmd.Args, term.screen.String())
		}
		_ = term.pty.Close()
	})
	return term
}

func (term *terminal) await(text string) {
	term.t.Helper()
	eventually(term.t, "the screen to show "+text, func() bool {
		at := strings.Index(term.screen.String()[term.seen:], text)
		if at >= 0 {
			term.seen += at + len(text)
		}
		return at >= 0
	})
}

func (term *terminal) send(keys string) {
	_, err := term.pty.WriteString(keys)
	require.NoError(term.t, err)
}

func (term *terminal) wait() result {
	_ = term.cmd.Wait()
	<-term.closed
	return result{t: term.t, stdout: term.screen.String(), code: term.cmd.ProcessState.ExitCode()}
}

func (term *terminal) succeeds() result {
	term.t.Helper()
	return term.wait().exits(0)
}

func TestPromptsColoursAndTheProgressTree(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with("PULUMI_CONFIG_PASSPHRASE")
	w.install("aws", "1.0.0")
	w.program(obj{"a": res(queue, obj{"password": obj{"fn::secret": "hunter2"}})})

	term := w.terminal("stack", "init", "dev")
	term.await("Enter your passphrase to protect")
	term.send("open sesame\r")
	term.await("Re-enter your passphrase")
	term.send("open sesame\r")
	require.NotContains(t, term.succeeds().stdout, "open sesame")

	term = w.terminal("up")
	term.await("Enter your passphrase to unlock")
	term.send("wrong\r")
	term.await("incorrect passphrase")
	term.await("Enter your passphrase to unlock")
	term.send("open sesame\r")
	term.await("Do you want to perform this update?")
	term.send("yes\r")
	term.succeeds().says("└─ ", "\x1b[38;5;2m", "2 created")

	// One answer serves the CLI, and plunge's comparison of secrets.
	before := w.stored()
	term = w.terminal("run", "--", "/bin/sh", "-c", "pulumi up --yes")
	term.await("Enter your passphrase to unlock")
	term.send("open sesame\r")
	term.succeeds()
	require.Equal(t, before, w.stored())

	require.NotContains(t, w.terminal("stack", "ls").succeeds().stdout, "passphrase")
	term = w.terminal("preview")
	term.await("Enter your passphrase to unlock")
	term.send("\x03")
	term.wait().fails()

	w.plunge("preview").fails().says("PULUMI_CONFIG_PASSPHRASE")
	w.with("PULUMI_CONFIG_PASSPHRASE_FILE="+w.write("phrase", "open sesame\r\n")).ok("destroy", "--yes")
}

func TestAStackCreatedAtThePromptGetsAPassphrase(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	term := w.terminal("up", "--yes", "--stack", "dev")
	term.await("If you would like to create this stack now")
	term.send("\r")
	term.succeeds()
	w.ok("stack", "select", "dev")
	require.Equal(t, "passphrase", w.export().SecretsProviders.Type)
}

// slowSecond starts a program whose second create hangs, and whose third has not begun.
func slowSecond(t *testing.T) (*world, func(...string) []string) {
	w := newWorld(t)
	w.program(obj{
		"first": res(queue), "second": res(queue, obj{"value": "${first.arn}"}), "third": res(queue, obj{"value": "${second.arn}"}),
	})
	w.faults(simcloud.Fault{Method: "Create", Name: "second", Effect: simcloud.HoldReply})
	return w, w.watch()
}

func TestCtrlCOnceLetsTheStepFinish(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"the progress tree": {"up", "--yes"},
		// Here the terminal is not raw, so the kernel signals the whole group.
		"a script": {"run", "--", "/bin/bash", "-c", "pulumi up --yes --non-interactive; exit $?"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, calls := slowSecond(t)
			term := w.terminal(command...)
			w.awaitCall(calls, "Create second")
			term.send("\x03")
			term.await("^C received; cancelling")
			w.faults()
			require.NotContains(t, term.wait().fails().stdout, "terminating\x1b")
			require.Equal(t, []string{"first-1", "second-1"}, w.ids())
			require.Len(t, w.record(w.urn(queue, "second")).States, 1)
			require.Empty(t, w.export().PendingOperations)
		})
	}
}

func TestCtrlCTwiceStopsAtOnce(t *testing.T) {
	t.Parallel()
	w, calls := slowSecond(t)
	term := w.terminal("up", "--yes", "--non-interactive")
	w.awaitCall(calls, "Create second")
	term.send("\x03")
	term.await("^C received; cancelling")
	term.send("\x03")
	term.wait().fails().says("^C received; terminating")
	w.endOrphanedLanguageHost()
	require.Len(t, w.record(w.urn(queue, "first")).States, 1)
	require.NotContains(t, calls("Create"), "Create third")
}

// pulumi/actions 928: SIGINT, then SIGTERM, then a kill, to the process or to its group.
func TestEachSignalReachesPulumiOnce(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(*process, syscall.Signal){"process": (*process).signal, "group": (*process).signalGroup} {
		for _, command := range [][]string{{"up"}, {"run", "--", "/bin/sh", "-c", "exec pulumi up"}} {
			t.Run(name+" "+command[0], func(t *testing.T) {
				t.Parallel()
				w := bareWorld(t)
				// This CLI reports each signal, and tells by a last one that it has had all before it.
				w.write("bin/pulumi", `#!/bin/bash
[ "$1" = version ] && exec echo v3.277.0
trap 'echo got INT' INT; trap 'echo got TERM' TERM; trap 'echo got HUP' HUP
echo ready; while :; do sleep 0.05 & wait $!; done`)
				run := w.with("PATH=" + w.dir + "/bin:" + w.env["PATH"]).start(command...)
				run.await("ready")
				for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
					// A signal to the group kills the canaries, but they can be listed for a moment longer.
					var killed []int
					if name == "group" {
						killed = w.canaries()
					}
					send(run, sig)
					run.await(map[syscall.Signal]string{syscall.SIGINT: "got INT", syscall.SIGTERM: "got TERM", syscall.SIGHUP: "got HUP"}[sig])
					w.awaitCanaries(len(command)/4+1, killed)
				}
				send(run, syscall.SIGKILL)
				require.Equal(t, "ready\ngot INT\ngot TERM\ngot HUP\n", run.wait().stdout)
				eventually(t, "the processes to end", func() bool { return len(w.running()) == 0 })
				w.ok("stack", "ls") // and the next command sweeps up
			})
		}
	}
}

// canaries lists the IDs of plunge's canary processes.
func (w *world) canaries() (pids []int) {
	for pid, commandLine := range w.running() {
		if strings.Contains(commandLine, canary.Name) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// awaitCanaries waits until each of n plunge processes has dealt with a signal, and has a canary for the next.
func (w *world) awaitCanaries(n int, killed []int) {
	eventually(w.t, "plunge's canaries", func() bool {
		return len(slices.DeleteFunc(w.canaries(), func(pid int) bool { return slices.Contains(killed, pid) })) == n
	})
}

func TestACancelledJobKeepsItsFinishedSteps(t *testing.T) {
	t.Parallel()
	w, calls := slowSecond(t)
	run := w.start("up", "--yes")
	w.awaitCall(calls, "Create second")
	run.signal(syscall.SIGINT)
	run.await("^C received; cancelling")
	run.signal(syscall.SIGTERM)
	run.await("SIGTERM received; terminating")
	_ = run.cmd.Process.Kill()
	run.wait().fails()
	w.endOrphanedLanguageHost()

	w.faults()
	calls = w.watch()
	w.up()
	require.NotContains(t, calls("Create"), "Create first")
}

func TestASignalThatEndsTheScriptReachesItsPulumi(t *testing.T) {
	t.Parallel()
	w, calls := slowSecond(t)
	run := w.start("run", "--", "/bin/sh", "-c", "pulumi up --yes; echo went on")
	w.awaitCall(calls, "Create second")
	run.signal(syscall.SIGTERM)
	run.await("SIGTERM received; cancelling")
	w.faults()
	require.NotContains(t, run.wait().fails().all(), "went on")
	require.Len(t, w.record(w.urn(queue, "second")).States, 1)
}

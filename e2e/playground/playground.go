// Package playground runs a shell, or one command, in a temporary home that has a Pulumi project and a simulated cloud.
//
// The simulated provider goes by the name aws, since plunge marks only the objects of providers that it knows. So it is
// installed only in that home, where it cannot take the place of a user's real provider, and the shell is given none of
// the user's logins or credentials. Of plunge's inside, the package must know only how to tell a stub from stock Pulumi.
package playground

import (
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// The names of the links by which the playground's own program is started inside it.
const (
	ProviderName = "pulumi-resource-aws"
	CloudName    = "cloud"
)

const usage = `Opens a bash shell in which Pulumi deploys to a simulated cloud, for trying plunge with no cloud account.

Usage:
  plunge-playground                      open the shell
  plunge-playground <command> [args]     run one command or script in place of the shell

The shell starts in a small Pulumi project, in a temporary home that is removed when you leave. It is given none of
your logins, credentials or providers: "aws" is a simulation there, which keeps its objects in that home. Inside it, run
"cloud" to look at those objects. pulumi and plunge must be on PATH.

Stock Pulumi is logged in to a folder in that home, and refuses "pulumi login --local" and "pulumi login <url>". The
playground is not a sandbox, though: a command that names one of your own files or folders reaches it, and stock Pulumi
takes "file://~" for your real home.
`

const greeting = `This is plunge's playground. "aws" is a simulated cloud here, and your own logins and credentials are not set.
Type "exit" to leave, which removes all that you have made here.
`

//go:embed Pulumi.yaml
var program []byte

// Main opens the playground, and returns the exit code of its shell or command.
func Main(args []string) int {
	if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if args[0] == "--help" || args[0] == "-h" {
			fmt.Print(usage)
			return 0
		}
		fmt.Fprintf(os.Stderr, "plunge-playground: there is no flag %s\n\n%s", args[0], usage)
		return 1
	}
	err := open(args)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(exit.ExitCode(), 1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "plunge-playground:", err)
		return 1
	}
	return 0
}

func open(command []string) error {
	// This comes first, so that the programs are looked for on the PATH that the shell gets.
	if err := os.Setenv("PATH", withoutStubs(os.Getenv("PATH"))); err != nil {
		return err
	}
	for _, needed := range []string{"pulumi", "plunge"} {
		if _, err := exec.LookPath(needed); err != nil {
			return fmt.Errorf("%s is not on PATH; install it, and start the playground again", needed)
		}
	}
	folder, err := os.MkdirTemp("", "playground-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	h := home(folder)
	if err := h.furnish(); err != nil {
		return err
	}

	// plunge looks for lost objects with AWS's tagging API, which this answers for the simulated cloud.
	index := httptest.NewServer(&simcloud.Index{Cloud: h.cloud()})
	defer index.Close()
	deadEnd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "plunge's playground does not reach the network", http.StatusForbidden)
	}))
	defer deadEnd.Close()

	if len(command) == 0 {
		fmt.Print(greeting)
		// A start-up file could set the user's credentials again.
		command = []string{"bash", "--noprofile", "--norc"}
	}
	cmd, err := commandFrom(command)
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Env = h.project(), h.environment(os.Environ(), index.URL, deadEnd.URL)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return runToItsEnd(cmd)
}

// commandFrom finds the program before the folder changes, so that a relative path means what the user meant by it.
func commandFrom(command []string) (*exec.Cmd, error) {
	path, err := exec.LookPath(command[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	return exec.Command(path, command[1:]...), err
}

// runToItsEnd outlasts the signals that would end this process, so that the home is still removed.
func runToItsEnd(cmd *exec.Cmd) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return err
		case received := <-signals:
			// The terminal sends Ctrl-C to the command itself. An interactive shell ignores SIGTERM, but not SIGHUP.
			if received != syscall.SIGINT {
				_ = cmd.Process.Signal(syscall.SIGHUP)
			}
		}
	}
}

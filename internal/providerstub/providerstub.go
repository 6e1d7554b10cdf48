// Package providerstub is what plunge does when the engine starts it under a provider's name. It starts the real provider as
// the engine would have, and gives the engine a port of the plunge that runs this Pulumi, in place of the provider's own.
//
// The engine waits for that each time it starts a provider. So the stub runs while the program is still initialising, and ends
// the process before most of the libraries have been set up: see package earlystub. For that reason this package must import
// none of them, and not net/http either, which Go initialises late.
package providerstub

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/stubs"
)

const (
	// Prefix begins the name of a provider's executable, and so of its stub.
	Prefix = "pulumi-resource-"
	// AgentVariable holds the URL and the token of the plunge that runs the CLI, with a space between them.
	AgentVariable = "PLUNGE_INTERNAL_AGENT"
	// Route is where, at that URL, a stub reports its provider.
	Route = "/plunge/stub"
)

// Serves reports whether an executable of that name is a provider that gets this kind of stub. The providers of dynamic
// resources do not, since they run the user's own code.
func Serves(name string) bool {
	provider, isProvider := strings.CutPrefix(filepath.Base(name), Prefix)
	return isProvider && provider != "pulumi-nodejs" && provider != "pulumi-python"
}

// Report is how a stub tells the agent that its provider is listening. The reply is a series of [Message] values, and stays
// open for as long as the provider may run.
type Report struct {
	Launch Launch `json:"launch"`
	Port   int    `json:"port"`
}

// Message is one thing that the agent tells a stub.
type Message struct {
	// Port comes first, and is the one to give the engine.
	Port int `json:"port,omitempty"`
	// Stdout and Stderr are the output of a process that serves the engine in place of the stub's own.
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// Group is that process's group. The stub kills it if the reply ends without a Stop, since the agent can then no longer do so.
	Group int `json:"group,omitempty"`
	// Stop has the stub stop its provider. So does the end of the reply.
	Stop bool `json:"stop,omitempty"`
}

// Run runs the stub until its provider has ended, and returns how that ended. args begin with the stub's path.
func Run(args []string, env environ.Env) child.Exit {
	exit, err := run(args, env)
	if err != nil {
		fmt.Fprintln(os.Stderr, "plunge: error:", err)
		return child.Exit{Code: 1}
	}
	return exit
}

func run(args []string, env environ.Env) (child.Exit, error) {
	real, findErr := stubs.Real(args[0])
	dir, dirErr := os.Getwd()
	users, envErr := env.WithoutOverlay()
	if err := errors.Join(findErr, dirErr, envErr); err != nil {
		return child.Exit{}, err
	}
	// The engine signals the whole process group, so the provider gets each signal itself. The stub only has to survive them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	dismissed := make(chan struct{})
	launch := Launch{Path: real, Args: args[1:], Env: users, Dir: dir}
	cmd := launch.Command()
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	cmd.Stdout = &FirstLine{Rest: os.Stdout, Handle: func(line string) {
		port, err := strconv.Atoi(strings.TrimSpace(line))
		if err != nil {
			// The line is no port, so the provider has failed or was not started as a server. Pass its output on.
			fmt.Print(line)
			return
		}
		messages, err := report(env.Get(AgentVariable), Report{Launch: launch, Port: port})
		if err != nil {
			fmt.Fprintln(os.Stderr, "plunge:", err)
			close(dismissed)
			return
		}
		go func() {
			defer close(dismissed)
			relay(messages)
		}()
	}}
	done, err := child.Start(cmd)
	if err != nil {
		return child.Exit{}, err
	}
	select {
	case <-done:
	case <-dismissed:
		// The engine is gone, and cannot stop the provider. If this stub leads its process group, as it does when the engine
		// starts it, stop the whole group, so that the provider's children end too.
		target := cmd.Process.Pid
		if syscall.Getpgrp() == os.Getpid() {
			target = -os.Getpid()
		}
		child.Stop(target, done)
	}
	return child.ExitOf(cmd.ProcessState), nil
}

// report tells the agent of a provider, and prints the port that the agent answers with, for the engine to read. It returns
// the agent's further messages. The connection lasts as long as this process.
func report(agent string, provider Report) (*json.Decoder, error) {
	reply, err := post(agent, provider)
	if err != nil {
		return nil, err
	}
	messages := json.NewDecoder(reply)
	var first Message
	if err := messages.Decode(&first); err != nil {
		return nil, fmt.Errorf("wrap %s: %w", provider.Launch.Path, err)
	}
	_, err = fmt.Println(first.Port)
	return messages, err
}

// post sends the agent a report, and returns the body of its reply.
func post(agent string, provider Report) (io.Reader, error) {
	url, token, _ := strings.Cut(agent, " ")
	body, err := json.Marshal(provider)
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		// In HTTP/1.0 a reply's body is simply all that follows its header.
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", Route, token, len(body), body)
	}
	if err != nil {
		return nil, fmt.Errorf("reach the plunge that runs this Pulumi: %w", err)
	}
	reply := bufio.NewReader(conn)
	status, err := reply.ReadString('\n')
	for line := status; err == nil && line != "\r\n"; {
		line, err = reply.ReadString('\n')
	}
	if !strings.HasPrefix(status, "HTTP/1.0 200 ") {
		cause, _ := io.ReadAll(reply)
		return nil, fmt.Errorf("wrap %s: %s %s", provider.Launch.Path, strings.TrimSpace(status), cause)
	}
	return reply, nil
}

// relay passes on the output in the agent's messages, and returns when the provider has to stop.
func relay(messages *json.Decoder) {
	for group := 0; ; {
		var message Message
		err := messages.Decode(&message)
		if err != nil && group > 0 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		if err != nil || message.Stop {
			return
		}
		group = cmp.Or(message.Group, group)
		// If the engine has stopped reading, nobody wants the output.
		_, _ = os.Stdout.Write(message.Stdout)
		_, _ = os.Stderr.Write(message.Stderr)
	}
}

// Launch says how to start a provider.
type Launch struct {
	Path string `json:"path"`
	// Args end with the engine's address.
	Args []string `json:"args"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
}

// IsLike reports whether two launches differ in nothing but the engine's address.
func (l Launch) IsLike(other Launch) bool {
	butLast := func(args []string) []string { return args[:max(0, len(args)-1)] }
	values := func(env environ.Env) map[string]string { return maps.Collect(env.All()) }
	return l.Path == other.Path && l.Dir == other.Dir && slices.Equal(butLast(l.Args), butLast(other.Args)) && maps.Equal(values(l.Env), values(other.Env))
}

// Command returns the command that starts the provider.
func (l Launch) Command() *exec.Cmd {
	cmd := exec.Command(l.Path, l.Args...)
	// A child of the provider's may hold its output open for ever.
	cmd.Env, cmd.Dir, cmd.WaitDelay = l.Env, l.Dir, child.StopGrace
	return cmd
}

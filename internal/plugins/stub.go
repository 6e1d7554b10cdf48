package plugins

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/settings"
)

const (
	// StubRoute is the route, on the agent's port, at which stubs report.
	StubRoute = "/plunge/stub"
)

// launch says how to start a provider.
type launch struct {
	Path string `json:"path"`
	// Args end with the engine's address.
	Args []string `json:"args"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
}

// stubRequest is how a stub tells the agent that its provider is listening. The reply's first line is the port for the
// engine, and the reply stays open for as long as the provider may run.
type stubRequest struct {
	Launch launch `json:"launch"`
	Port   int    `json:"port"`
}

// RunProviderStub is plunge under a provider's name. It starts the real provider as the engine would
// have, and gives the engine the agent's port in place of the provider's.
func RunProviderStub(ctx context.Context, args []string, s settings.Settings) (child.Exit, error) {
	if args[0] == listerName {
		return child.Exit{}, runLister(ctx)
	}
	real, err := findRealPlugin(args[0])
	if err != nil {
		return child.Exit{}, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return child.Exit{}, err
	}
	// The engine signals the whole process group, so the provider gets each signal itself. The stub only has to survive them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)

	dismissed := make(chan struct{})
	l := launch{Path: real, Args: args[1:], Env: s.Env, Dir: dir}
	cmd := l.command()
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	cmd.Stdout = &firstLine{rest: os.Stdout, handle: func(line string) {
		port, err := strconv.Atoi(strings.TrimSpace(line))
		if err != nil {
			// The line is no port, so the provider has failed or was not started as a server. Pass its output on.
			fmt.Print(line)
			return
		}
		lifeline, err := register(ctx, s.Agent, stubRequest{Launch: l, Port: port})
		if err != nil {
			fmt.Fprintln(os.Stderr, "plunge:", err)
			close(dismissed)
			return
		}
		go func() {
			_, _ = lifeline.ReadByte()
			close(dismissed)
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

// findRealPlugin returns the executable that this stub stands for.
func findRealPlugin(name string) (string, error) {
	stub, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	real, err := os.Readlink(realLink(stub))
	if err != nil {
		return "", fmt.Errorf("find the plugin that this stub stands for: %w", err)
	}
	return real, nil
}

// register reports a provider to the agent, and prints on stdout the port that the agent answers with, for the engine to
// read. It returns the rest of the reply. A read from that blocks until the agent says "stop" or goes away, and either
// means that the provider has to stop.
func register(ctx context.Context, agent settings.Agent, request stubRequest) (*bufio.Reader, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, agent.URL+StubRoute, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Authorization", "Bearer "+agent.Token)
	response, err := new(http.Transport).RoundTrip(post) //nolint:bodyclose // the reply lasts as long as this process
	if err != nil {
		return nil, fmt.Errorf("reach the plunge that runs this Pulumi: %w", err)
	}
	reply := bufio.NewReader(response.Body)
	line, err := reply.ReadString('\n')
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("wrap %s: %s %s", request.Launch.Path, response.Status, line)
	}
	_, err = fmt.Print(line)
	return reply, err
}

func (l launch) command() *exec.Cmd {
	cmd := exec.Command(l.Path, l.Args...)
	// A child of the provider's may hold its output open for ever.
	cmd.Env, cmd.Dir, cmd.WaitDelay = l.Env, l.Dir, child.StopGrace
	return cmd
}

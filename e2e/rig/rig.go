// Package rig gives a test the real programs that ./get has installed, and starts the servers among them. It also
// decides which tier a test belongs to, from what the test asks for. It must not know how plunge works, so it imports
// none of the product's packages.
package rig

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience bounds a wait for something that is sure to happen.
const patience = 3 * time.Minute

// server is a program that runs until its test ends.
type server struct {
	t     testing.TB
	name  string
	ended chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func start(t testing.TB, program string, args ...string) *server {
	t.Helper()
	return startCommand(t, exec.Command(program, args...))
}

func startCommand(t testing.TB, cmd *exec.Cmd) *server {
	t.Helper()
	s := &server{t: t, name: filepath.Base(cmd.Path), ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s, s, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(s.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-s.ended
	})
	return s
}

func (s *server) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.Write(p)
}

func (s *server) said() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output.String()
}

func (s *server) await(ready func() bool) {
	s.t.Helper()
	for deadline := time.After(patience); !ready(); {
		select {
		case <-s.ended:
			s.t.Fatalf("%s ended:\n%s", s.name, s.said())
		case <-deadline:
			s.t.Fatalf("%s did not become ready:\n%s", s.name, s.said())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// freePort is for a program that cannot pick its own. The program may take seconds to bind it, so the port
// is below those that the kernel hands out, and its UDP twin keeps other tests from picking it meanwhile.
func freePort(t testing.TB) string {
	t.Helper()
	const lowest, count = 20_000, 12_000
	for range 100 {
		port := strconv.Itoa(lowest + rand.IntN(count))
		twin, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = twin.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Package rig starts, for a test, the real programs that ./get has installed.
package rig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds a wait for something that is sure to happen.
const patience = 3 * time.Minute

var parts sync.Map

// Part returns the folder of a part of the rig. Without it the test is skipped, or under CI fails.
func Part(t testing.TB, name string) string {
	t.Helper()
	dir := find(name)
	if dir == "" {
		Skip(t, "the rig has no "+name+"; e2e/rig/get "+name+" gets it")
	}
	return dir
}

// Release returns the folder of the last release's plunge and plunged. They are built from the repository's history.
// A copy of the source that has no history cannot have them, so there the test is skipped even under CI.
func Release(t testing.TB) string {
	t.Helper()
	dir := find("release")
	if dir == "" {
		noteSkip(t, "the rig has no release; e2e/rig/get release builds it, from a checkout with the whole history")
	}
	return dir
}

// find returns "" for a part that the cache lacks.
func find(name string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	once, _ := parts.LoadOrStore(name, sync.OnceValue(func() string {
		get := exec.Command(filepath.Join(filepath.Dir(thisFile), "get"), "--find", name)
		get.Env = startingEnvironment
		output, _ := get.Output()
		return strings.TrimSpace(string(output))
	}))
	return once.(func() string)()
}

// startingEnvironment still finds the cache after a test has set HOME.
var startingEnvironment = os.Environ()

// Skip notes the test in PLUNGE_SKIP_LOG, which `make test` prints.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	noteSkip(t, why)
}

func noteSkip(t testing.TB, why string) {
	t.Helper()
	if log, err := os.OpenFile(os.Getenv("PLUNGE_SKIP_LOG"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintf(log, "  %s: %s\n", t.Name(), why)
		_ = log.Close()
	}
	t.Skip(why)
}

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
	s := &server{t: t, name: filepath.Base(program), ended: make(chan struct{})}
	cmd := exec.Command(program, args...)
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
